#include "traces/figure/latex.hpp"

#include "traces/export/layout.hpp"

#include <algorithm>
#include <array>

namespace schedlab {

std::string escape_latex(const std::string& text) {
  // Braces keep a cell's first bracket or star from being read as part of the line break before it.
  // clang-format off
  static constexpr auto replacements = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\\", "\\textbackslash{}"}, {"~", "\\textasciitilde{}"}, {"^", "\\textasciicircum{}"}, {"<", "\\textless{}"},
      {">", "\\textgreater{}"}, {"|", "\\textbar{}"}, {"[", "{[}"}, {"*", "{*}"}, {"&", "\\&"}, {"%", "\\%"},
      {"$", "\\$"}, {"#", "\\#"}, {"_", "\\_"}, {"{", "\\{"}, {"}", "\\}"}, {"--", "-{}-{}"}, {"\x7f", " "},
      {"µ", "$\\mu$"}, {"×", "$\\times$"}, {"−", "$-$"}, {"→", "$\\to$"}, {"…", "\\dots{}"}, {"†", "$\\dagger$"},
      {"∞", "$\\infty$"}, {"≤", "$\\leq$"}, {"≥", "$\\geq$"},
      {"α", "$\\alpha$"}, {"β", "$\\beta$"}, {"γ", "$\\gamma$"}, {"δ", "$\\delta$"}, {"ε", "$\\epsilon$"},
      {"ζ", "$\\zeta$"}, {"η", "$\\eta$"}, {"θ", "$\\theta$"}, {"ι", "$\\iota$"}, {"κ", "$\\kappa$"},
      {"λ", "$\\lambda$"}, {"μ", "$\\mu$"}, {"ν", "$\\nu$"}, {"ξ", "$\\xi$"}, {"π", "$\\pi$"}, {"ρ", "$\\rho$"},
      {"σ", "$\\sigma$"}, {"τ", "$\\tau$"}, {"υ", "$\\upsilon$"}, {"φ", "$\\phi$"}, {"χ", "$\\chi$"},
      {"ψ", "$\\psi$"}, {"ω", "$\\omega$"}, {"Γ", "$\\Gamma$"}, {"Δ", "$\\Delta$"}, {"Θ", "$\\Theta$"},
      {"Λ", "$\\Lambda$"}, {"Π", "$\\Pi$"}, {"Σ", "$\\Sigma$"}, {"Φ", "$\\Phi$"}, {"Ψ", "$\\Psi$"},
      {"Ω", "$\\Omega$"}});
  // clang-format on
  const std::string sanitized = sanitize_text(text);
  std::string escaped;
  for (std::string_view rest = sanitized; !rest.empty();) {
    const auto* match = std::ranges::find_if(
        replacements, [&](const auto& replacement) { return rest.starts_with(replacement.first); });
    escaped += match == replacements.end() ? rest.substr(0, 1) : match->second;
    rest.remove_prefix(match == replacements.end() ? 1 : match->first.size());
  }
  return escaped;
}

} // namespace schedlab
