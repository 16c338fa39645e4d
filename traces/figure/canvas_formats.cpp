#include "traces/export/layout.hpp"
#include "traces/figure/canvas.hpp"
#include "traces/figure/latex.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <set>

namespace schedlab::figure {
namespace {

std::string format_coordinate(double value) { return fmt::format("{:.7g}", std::round(value * 100) / 100 + 0.0); }

// Returns the lengths of the dashes and the gaps, alternately.
std::vector<double> get_dash_pattern(Dash dash) {
  return dash == Dash::dashed        ? std::vector{6.0, 2.5}
         : dash == Dash::dotted      ? std::vector{1.5, 2.0}
         : dash == Dash::dash_dotted ? std::vector{6.0, 2.0, 1.5, 2.0}
                                     : std::vector<double>();
}

// Keeps line breaks, and replaces the characters that XML forbids.
std::string escape_xml(const std::string& text) {
  std::string escaped;
  for (const auto line : std::views::split(text, '\n')) {
    escaped += line.begin() == text.begin() ? "" : "\n";
    const std::string sanitized = sanitize_text({line.begin(), line.end()});
    for (std::string_view rest = sanitized; !rest.empty();) {
      const bool is_noncharacter = rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF");
      escaped += is_noncharacter  ? " "
                 : rest[0] == '<' ? "&lt;"
                 : rest[0] == '>' ? "&gt;"
                 : rest[0] == '&' ? "&amp;"
                                  : rest.substr(0, 1);
      rest.remove_prefix(is_noncharacter ? 3 : 1);
    }
  }
  return escaped;
}

} // namespace

class Canvas::SvgWriter {
public:
  std::string operator()(const Path& path) const {
    std::string data;
    for (const Point& point : path.points) {
      data += fmt::format("{}{} {}", data.empty() ? 'M' : ' ', format_coordinate(point.x), format_coordinate(point.y));
    }
    return fmt::format("<path d=\"{}{}\"{}/>\n", data, path.paint.fill.empty() ? "" : "z", format_paint(path.paint));
  }
  std::string operator()(const Rectangle& box) const {
    return fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\"{}/>\n", format_coordinate(box.corner.x),
                       format_coordinate(box.corner.y), format_coordinate(box.size.x), format_coordinate(box.size.y),
                       format_paint(box.paint));
  }
  std::string operator()(const Circle& circle) const {
    return fmt::format("<circle cx=\"{}\" cy=\"{}\" r=\"{}\"{}/>\n", format_coordinate(circle.centre.x),
                       format_coordinate(circle.centre.y), format_coordinate(circle.radius),
                       format_paint(circle.paint));
  }
  std::string operator()(const Text& text) const {
    const Font& font = text.font;
    std::string attributes = fmt::format(
        fmt::runtime(font.is_vertical ? R"svg(transform="translate({} {}) rotate(-90)")svg" : R"(x="{}" y="{}")"),
        format_coordinate(text.baseline.x), format_coordinate(text.baseline.y));
    if (font.anchor != Anchor::start) {
      attributes += fmt::format(R"( text-anchor="{}")", font.anchor == Anchor::middle ? "middle" : "end");
    }
    attributes += font.size == default_font_size ? "" : fmt::format(R"( font-size="{}")", font.size);
    attributes += font.colour == black ? "" : fmt::format(R"( fill="{}")", font.colour);
    attributes += font.is_bold ? R"( font-weight="bold")" : "";
    return fmt::format("<text {}>{}</text>\n", attributes, escape_xml(text.text));
  }
  std::string operator()(const TooltipStart& tooltip) const {
    return fmt::format("<g><title>{}</title>\n", escape_xml(tooltip.text));
  }
  std::string operator()(TooltipEnd /*end*/) const { return "</g>\n"; }

private:
  static std::string format_paint(const Paint& paint) {
    std::string text = fmt::format(R"( fill="{}")", paint.fill.empty() ? "none" : paint.fill);
    text += paint.stroke.empty() ? "" : fmt::format(R"( stroke="{}")", paint.stroke);
    text += paint.width == 1 ? "" : fmt::format(R"( stroke-width="{}")", paint.width);
    if (paint.dash != Dash::solid) {
      text += fmt::format(R"( stroke-dasharray="{}")", fmt::join(get_dash_pattern(paint.dash), " "));
    }
    return text;
  }
};

class Canvas::TikzWriter {
public:
  std::string operator()(const Path& path) {
    std::string data;
    for (std::size_t index = 0; index < path.points.size(); ++index) {
      constexpr std::size_t points_per_line = 6; // TeX limits the length of an input line.
      data += (index == 0 ? "" : index % points_per_line == 0 ? "\n  -- " : " -- ") + format_point(path.points[index]);
    }
    return fmt::format("\\path[{}] {}{};\n", format_paint(path.paint), data,
                       path.paint.fill.empty() ? "" : " -- cycle");
  }
  std::string operator()(const Rectangle& box) {
    return fmt::format("\\path[{}] {} rectangle +{};\n", format_paint(box.paint), format_point(box.corner),
                       format_point(box.size));
  }
  std::string operator()(const Circle& circle) {
    return fmt::format("\\path[{}] {} circle[radius={}];\n", format_paint(circle.paint), format_point(circle.centre),
                       format_length(circle.radius));
  }
  std::string operator()(const Text& text) {
    const Font& font = text.font;
    return fmt::format("\\node[anchor=base{},text={}{}] at {} {{\\fontsize{{{:.3g}}}{{10}}{}\\selectfont {}}};\n",
                       font.anchor == Anchor::start ? " west"
                       : font.anchor == Anchor::end ? " east"
                                                    : "",
                       use_colour(font.colour), font.is_vertical ? ",rotate=90" : "", format_point(text.baseline),
                       font.size * points_per_unit, font.is_bold ? "\\bfseries" : "", escape_latex(text.text));
  }
  std::string operator()(const TooltipStart& /*tooltip*/) const { return {}; }
  std::string operator()(TooltipEnd /*end*/) const { return {}; }

  std::string format_colour_definitions() const {
    std::string text;
    for (const std::string& colour : colours_) {
      text += fmt::format("\\definecolor{{c{}}}{{HTML}}{{{:06X}}}\n", colour, std::stoul(colour, nullptr, 16));
    }
    return text;
  }
  static std::string format_point(Point point) {
    return fmt::format("({},{})", format_coordinate(point.x), format_coordinate(point.y));
  }

private:
  static std::string format_length(double length) { return format_coordinate(length * points_per_unit) + "pt"; }
  std::string use_colour(const std::string& colour) { return 'c' + *colours_.insert(colour.substr(1)).first; }

  std::string format_paint(const Paint& paint) {
    std::string text = paint.fill.empty() ? "" : "fill=" + use_colour(paint.fill);
    if (!paint.stroke.empty()) {
      text += fmt::format("{}draw={},line width={}", text.empty() ? "" : ",", use_colour(paint.stroke),
                          format_length(paint.width));
    }
    const std::vector<double> pattern = get_dash_pattern(paint.dash);
    for (std::size_t index = 0; index < pattern.size(); ++index) {
      text += (index == 0 ? ",dash pattern=on " : index % 2 == 0 ? " on " : " off ") + format_length(pattern[index]);
    }
    return text;
  }

  std::set<std::string> colours_;
};

std::string Canvas::format_svg() const {
  std::string text = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}pt\" height=\"{1}pt\" viewBox=\"0 0 {2} {3}\" "
      "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"{4}\" fill=\"{5}\" stroke-linejoin=\"round\">\n"
      "<rect width=\"{2}\" height=\"{3}\" fill=\"#fff\"/>\n",
      format_coordinate(width * points_per_unit), format_coordinate(height * points_per_unit), format_coordinate(width),
      format_coordinate(height), default_font_size, black);
  for (const auto& shape : shapes_) {
    text += std::visit(SvgWriter(), shape);
  }
  return text + "</svg>\n";
}

std::string Canvas::format_tikz() const {
  TikzWriter writer;
  std::string body;
  for (const auto& shape : shapes_) {
    body += std::visit(writer, shape);
  }
  return fmt::format("% Requires \\usepackage{{tikz}}.\n"
                     "\\begin{{tikzpicture}}[x={0:.5f}pt,y=-{0:.5f}pt,inner sep=0pt,outer sep=0pt,line join=round]\n"
                     "{1}\\useasboundingbox (0,0) rectangle {2};\n{3}\\end{{tikzpicture}}%\n",
                     points_per_unit, writer.format_colour_definitions(), TikzWriter::format_point({width, height}),
                     body);
}

} // namespace schedlab::figure
