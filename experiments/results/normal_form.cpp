#include "experiments/results/normal_form.hpp"

#include "sched/engine/policy_registry.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/machine/textbook.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace schedlab {
namespace {

// The values of these built-in keys are case-sensitive names of hosts.
constexpr std::array verbatim_keys{std::string_view("home"), std::string_view("match")};
// Giving this built-in key has an effect even with its default value: it makes a generator draw a cost matrix.
constexpr std::string_view presence_key = "processors";

template <class Kind> const Kind* find_kind(const std::vector<Kind>& kinds, const std::string& name) {
  const auto match = std::ranges::find(kinds, to_lower_case(name), &Kind::name);
  return match == kinds.end() ? nullptr : &*match;
}

std::vector<Parameter> get_declared_parameters(InputKind kind, const std::string& name) {
  if (kind == InputKind::workload) {
    const WorkloadKind* workload = find_kind(get_workload_kinds(), name);
    return workload != nullptr ? workload->parameters : list_graph_file_parameters();
  }
  if (kind == InputKind::policy) {
    const PolicyKind* policy = find_kind(get_policy_kinds(), name);
    return policy != nullptr ? policy->parameters : std::vector<Parameter>();
  }
  if (is_textbook_spec({name, {}})) {
    return list_textbook_parameters();
  }
  if (is_local({name, {}})) {
    return list_local_parameters();
  }
  return to_lower_case(name).ends_with(".xml") ? list_platform_parameters() : list_override_parameters();
}

std::string normalize_value(const std::string& key, const std::string& text, bool is_plugin_key) {
  if (text.empty() || (!is_plugin_key && std::ranges::contains(verbatim_keys, key))) {
    return text;
  }
  if (const auto quantity = parse_any_quantity(text)) {
    // 15 digits absorb the rounding error of a unit's factor. An integer such as a seed keeps all its digits.
    const bool is_integer = *quantity == std::floor(*quantity) && std::abs(*quantity) <= 0x1p53;
    return is_integer ? fmt::format("{:.0f}", *quantity) : fmt::format("{:.15g}", *quantity);
  }
  if (is_plugin_key || text.contains(':')) { // A colon follows a case-sensitive kernel name.
    return text;
  }
  const std::string word = to_lower_case(text);
  return word == "true" || word == "yes" ? "1" : word == "false" || word == "no" ? "0" : word;
}

} // namespace

Spec parse_spec_or_name(std::string_view text) {
  try {
    return Spec::parse(text);
  } catch (const InputError&) {
    return {std::string(text), {}};
  }
}

std::string extract_label(Spec& spec) {
  std::string label;
  std::erase_if(spec.values, [&](const auto& entry) {
    const bool is_label = to_lower_case(entry.first) == label_key;
    label = is_label ? entry.second : label;
    return is_label;
  });
  return label;
}

// The parsers' units are disjoint, so the text alone determines the quantity.
std::optional<double> parse_any_quantity(const std::string& text) {
  using Parse = double (*)(std::string_view);
  const Parse parse_size = [](std::string_view size) { return static_cast<double>(parse_bytes(size)); };
  for (const Parse parse : {&parse_number, &parse_seconds, parse_size, &parse_bandwidth}) {
    try {
      return parse(text);
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

bool is_defined_by_code(InputKind kind, const std::string& name) {
  if (kind == InputKind::workload) {
    return find_kind(get_workload_kinds(), name) != nullptr;
  }
  return kind == InputKind::machine ? to_lower_case(name) == "textbook" : !std::filesystem::path(name).has_extension();
}

std::string find_default_value(InputKind kind, const std::string& name, std::string_view key) {
  if (is_plugin(name) || key == presence_key) {
    return {};
  }
  const std::vector<Parameter> parameters = get_declared_parameters(kind, name);
  const auto parameter = std::ranges::find(parameters, key, &Parameter::name);
  return parameter == parameters.end() ? "" : parameter->default_value;
}

Spec normalize_spec(InputKind kind, Spec spec, std::span<const Parameter> plugin_parameters) {
  extract_label(spec);
  if (spec.values.empty()) {
    return spec;
  }
  const bool is_plugin_spec = is_plugin(spec.name);
  const std::vector<Parameter> declared = is_plugin_spec
                                              ? std::vector(plugin_parameters.begin(), plugin_parameters.end())
                                              : get_declared_parameters(kind, spec.name);
  for (auto& [key, value] : spec.values) {
    key = to_lower_case(key);
    value = normalize_value(key, value, is_plugin_spec);
  }
  for (const Parameter& parameter : declared) {
    const std::string key = to_lower_case(parameter.name);
    std::erase_if(spec.values, [&](const auto& entry) {
      return entry.first == key && !parameter.default_value.empty() && (is_plugin_spec || key != presence_key) &&
             entry.second == normalize_value(key, parameter.default_value, is_plugin_spec);
    });
  }
  std::ranges::sort(spec.values);
  return spec;
}

std::string_view find_disabling_reason(std::string_view name, const RunSettings& settings, BackendKind backend) {
  if (name == "estimate_error") {
    const bool has_error = settings.estimates == Estimates::biased || settings.estimates == Estimates::noisy;
    return has_error ? "" : "it applies only with --estimates biased or noisy";
  }
  if (name != "durations" && name != "duration_cv" && name != "duration_distribution") {
    return {};
  }
  if (backend == BackendKind::real) {
    return "it applies only to simulations, not to real runs";
  }
  if (name != "durations" && settings.durations == Durations::mean) {
    return "it applies only with --durations sampled";
  }
  return name == "duration_distribution" && settings.duration_cv == 0 ? "it applies only with a --duration-cv above 0"
                                                                      : "";
}

RunSettings normalize_settings(RunSettings settings, BackendKind backend) {
  const auto reset_if_disabled = [&](std::string_view name, auto member) {
    if (!find_disabling_reason(name, settings, backend).empty()) {
      settings.*member = RunSettings().*member;
    }
  };
  reset_if_disabled("durations", &RunSettings::durations);
  reset_if_disabled("duration_cv", &RunSettings::duration_cv);
  reset_if_disabled("duration_distribution", &RunSettings::duration_distribution);
  reset_if_disabled("estimate_error", &RunSettings::estimate_error);
  return settings;
}

} // namespace schedlab
