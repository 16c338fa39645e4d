#include "experiments/results/keys.hpp"

#include "sched/engine/settings_table.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

namespace schedlab {
namespace {

void append_settings(std::string& key, const Result& result, std::span<const std::string> omitted_keys) {
  const RunSettings settings = normalize_settings(result.settings, result.backend);
  for (const Setting& setting : std::span(get_setting_table()).subspan(1)) {
    key += '\n';
    key += setting.format_value(std::ranges::contains(omitted_keys, setting.name) ? RunSettings() : settings);
  }
}

} // namespace

std::string canonicalize_label(std::string_view label) {
  Spec spec = parse_spec_or_name(label);
  const bool is_path = spec.name.find_first_of("./") != std::string::npos;
  spec.name = is_path ? std::filesystem::path(spec.name).lexically_normal().string() : to_lower_case(spec.name);
  for (auto& [key, value] : spec.values) {
    key = to_lower_case(key);
  }
  std::ranges::sort(spec.values);
  return spec.text();
}

bool is_naturally_less(const std::string& left, const std::string& right) {
  // strverscmp() is slow over the long prefixes that slots share.
  auto start = static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
  while (start > 0 && std::isdigit(static_cast<unsigned char>(left[start - 1])) != 0) {
    --start;
  }
  return ::strverscmp(left.c_str() + start, right.c_str() + start) < 0;
}

ValueOrder::ValueOrder(const std::string& value)
    : text(value), quantity(value.empty() || value == not_applicable ? -never : never) {
  if (quantity == never && value.find_first_of("0123456789") < 2) { // A failed parse is slow, because it throws.
    quantity = parse_any_quantity(value).value_or(never);
  }
}

ResultKeys::Label& ResultKeys::parse_label(const std::string& label) {
  const auto [entry, is_new] = labels_.try_emplace(label);
  if (is_new) {
    entry->second.canonical = canonicalize_label(label);
    entry->second.spec = parse_spec_or_name(entry->second.canonical);
    Spec unlabelled = entry->second.spec;
    extract_label(unlabelled);
    entry->second.unlabelled = unlabelled.text();
  }
  return entry->second;
}

std::string ResultKeys::make_slot(const Result& result, std::string Label::* spelling) {
  std::string key = fmt::format("{}\n{}\n{}", get_enum_name(result.backend), parse_label(result.workload).*spelling,
                                parse_label(result.machine).*spelling);
  append_settings(key, result, {});
  return fmt::format("{}\n{}\n{}\n{}", key, result.settings.seed, result.repeat, parse_label(result.policy).*spelling);
}

const Spec& ResultKeys::get_normal_spec(const Result& result, const InputField& field) {
  Label& label = parse_label(result.*field.label);
  std::optional<Spec>& normal_spec = label.normal_specs[std::to_underlying(field.kind)];
  return normal_spec ? *normal_spec : normal_spec.emplace(normalize_spec(field.kind, label.spec));
}

std::string ResultKeys::get_content(const Result& result, const InputField& field,
                                    std::span<const std::string> omitted_keys) {
  const Spec& spec = get_normal_spec(result, field);
  const std::string& hash = result.provenance.*field.hash;
  std::string content = hash.empty() || is_defined_by_code(field.kind, spec.name) ? spec.name : hash;
  for (const auto& [key, value] : spec.values) {
    if (omitted_keys.empty() || !std::ranges::contains(omitted_keys, fmt::format("{}.{}", field.name, key))) {
      content.append(",").append(key).append("=").append(value);
    }
  }
  return content;
}

std::string ResultKeys::get_scenario(const Result& result, std::span<const std::string> omitted_keys) {
  std::string key =
      fmt::format("{}\n{}\n{}", get_enum_name(result.backend), get_content(result, workload_field, omitted_keys),
                  get_content(result, machine_field, omitted_keys));
  append_settings(key, result, omitted_keys);
  return key;
}

std::string ResultKeys::get_value(const Result& result, const std::string& key) {
  if (key == "backend") {
    return get_enum_name(result.backend);
  }
  if (key == "repeat") {
    return std::to_string(result.repeat);
  }
  if (const auto* setting = std::ranges::find(get_setting_table(), key, &Setting::name);
      setting != get_setting_table().end()) {
    // The other settings have a default that describes a run to which they do not apply.
    const bool has_no_meaning = (key == "estimate_error" || key == "duration_distribution") &&
                                !find_disabling_reason(key, result.settings, result.backend).empty();
    return has_no_meaning ? std::string(not_applicable)
                          : setting->format_value(normalize_settings(result.settings, result.backend));
  }
  const std::size_t dot = key.find('.');
  const std::string_view parameter = std::string_view(key).substr(dot + 1);
  for (const auto& [kind, input, member, hash, path] : input_fields) {
    if (key == input) {
      return get_canonical_label(result.*member);
    }
    if (dot != std::string::npos && std::string_view(key).substr(0, dot) != input) {
      continue;
    }
    const Spec& spec = parse_label(result.*member).spec;
    if (dot != std::string::npos && parameter == "name") {
      return spec.name;
    }
    for (const auto& [name, text] : spec.values) {
      if (name == parameter) {
        return text;
      }
    }
  }
  return {};
}

std::vector<std::pair<std::string, std::string>> ResultKeys::list_parameters(const Result& result) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const auto& [kind, input, member, hash, path] : input_fields) {
    for (const auto& [name, text] : parse_label(result.*member).spec.values) {
      parameters.emplace_back(fmt::format("{}.{}", input, name), text);
    }
  }
  return parameters;
}

std::string ResultKeys::require_known_key(std::span<const Result> results, const std::string& key) {
  std::vector<std::string> known{"backend", "repeat"};
  for (const Setting& setting : get_setting_table()) {
    known.emplace_back(setting.name);
  }
  std::vector<std::string> candidates;
  for (const auto& [kind, input, member, hash, path] : input_fields) {
    known.emplace_back(input);
    std::set<std::string> parameters{"name"};
    for (const Result& result : results) {
      for (const auto& [name, text] : parse_label(result.*member).spec.values) {
        parameters.insert(name);
      }
    }
    for (const std::string& name : parameters) {
      known.push_back(fmt::format("{}.{}", input, name));
      if (name == key) {
        candidates.push_back(known.back());
      }
    }
  }
  if (std::ranges::contains(known, key)) {
    return key;
  }
  if (candidates.size() == 1) {
    return candidates.front();
  }
  throw InputError(candidates.empty()
                       ? format_unknown_name("key", key, known)
                       : fmt::format("the key '{}' is ambiguous; use {}", key, fmt::join(candidates, " or ")));
}

} // namespace schedlab
