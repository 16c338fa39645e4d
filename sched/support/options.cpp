#include "sched/support/text.hpp"

#include <schedlab/error.hpp>
#include <schedlab/options.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace schedlab {

Spec Spec::parse(std::string_view text) {
  // A path may contain colons and equals signs: the values start at the last colon before the first key.
  std::size_t colon = std::string_view::npos;
  for (std::size_t offset = text.find(':'); offset != std::string_view::npos; offset = text.find(':', offset + 1)) {
    const std::string_view key = text.substr(offset + 1, text.find('=', offset) - offset - 1);
    if (key.find_first_of("/:") == std::string_view::npos &&
        (text.find('=', offset) != std::string_view::npos || key.find('.') == std::string_view::npos)) {
      colon = offset;
      break;
    }
  }
  Spec spec{std::string(trim_whitespace(text.substr(0, colon))), {}};
  if (spec.name.empty()) {
    throw InputError(fmt::format("'{}' has no name; write NAME or NAME:key=value,key=value", text));
  }
  for (std::size_t start = colon; start < text.size();) {
    const std::size_t end = text.find(',', start + 1);
    const std::string_view pair = trim_whitespace(text.substr(start + 1, end - start - 1));
    start = end;
    if (pair.empty()) {
      continue;
    }
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      throw InputError(fmt::format("{}: '{}' is not of the form key=value", text, pair));
    }
    spec.values.emplace_back(trim_whitespace(pair.substr(0, equals)), trim_whitespace(pair.substr(equals + 1)));
  }
  return spec;
}

std::string Spec::text() const {
  std::string result = name;
  char separator = ':';
  for (const auto& [key, value] : values) {
    result += fmt::format("{}{}={}", std::exchange(separator, ','), key, value);
  }
  return result;
}

Options::Options(const Spec& spec, std::vector<Parameter> declared)
    : spec_{spec.name, {}}, declared_(std::move(declared)) {
  std::vector<std::string> names;
  names.reserve(declared_.size());
  for (const Parameter& parameter : declared_) {
    names.push_back(parameter.name);
  }
  for (const auto& [key, value] : spec.values) {
    const auto name = std::ranges::find(names, to_lower_case(key), to_lower_case);
    if (name == names.end() && to_lower_case(key) == "label") {
      if (value.empty()) {
        reject(key, "must not be empty");
      }
      continue; // Any spec may have this key, which only tables and figures read.
    }
    if (name == names.end()) {
      throw InputError(fmt::format("{}: {}", spec.name, format_unknown_name("key", key, names)));
    }
    if (has(*name)) {
      reject(key, "given twice");
    }
    spec_.values.emplace_back(*name, value);
  }
}

bool Options::has(std::string_view key) const {
  return std::ranges::any_of(spec_.values, [key](const auto& pair) { return pair.first == key; });
}

const std::string& Options::text(std::string_view key) const {
  for (const auto& [name, value] : spec_.values) {
    if (name == key) {
      return value;
    }
  }
  const auto parameter = std::ranges::find(declared_, key, &Parameter::name);
  if (parameter == declared_.end()) {
    reject(key, "read, but not declared as a parameter");
  }
  return parameter->default_value;
}

void Options::reject(std::string_view key, std::string_view cause) const {
  throw InputError(fmt::format("{}: {}: {}", spec_.name, key, cause));
}

template <class Parse> auto Options::parsed(std::string_view key, Parse parse) const {
  const std::string& value = text(key);
  try {
    return parse(value);
  } catch (const InputError& error) {
    reject(key, error.what());
  }
}

std::string Options::choice(std::string_view key, std::initializer_list<std::string_view> choices) const {
  const auto* match = std::ranges::find(choices, to_lower_case(text(key)), to_lower_case);
  if (match == choices.end()) {
    reject(key, format_unknown_name("value", text(key), {choices.begin(), choices.end()}));
  }
  return std::string(*match);
}

bool Options::flag(std::string_view key) const {
  const std::string value = choice(key, {"true", "false", "yes", "no", "1", "0"});
  return value == "true" || value == "yes" || value == "1";
}

std::int64_t Options::integer(std::string_view key, std::int64_t low, std::int64_t high) const {
  const double value = parsed(key, parse_number);
  if (value != std::floor(value)) {
    reject(key, fmt::format("'{}' is not an integer", text(key)));
  }
  if (value < static_cast<double>(low) || value > static_cast<double>(high)) {
    reject(key, fmt::format("'{}' is outside the range from {} to {}", text(key), low, high));
  }
  if (std::abs(value) > 0x1p53) {
    reject(key, fmt::format("'{}' exceeds 2^53, the limit of exact integers", text(key)));
  }
  return static_cast<std::int64_t>(value);
}

double Options::number(std::string_view key, double low, double high) const {
  const double value = parsed(key, parse_number);
  if (value < low) {
    reject(key, fmt::format("'{}' is below the minimum of {}", text(key), low));
  }
  if (value > high) {
    reject(key, fmt::format("'{}' exceeds the maximum of {}", text(key), high));
  }
  return value;
}

Bytes Options::bytes(std::string_view key) const { return parsed(key, parse_bytes); }
Seconds Options::seconds(std::string_view key) const { return parsed(key, parse_seconds); }
double Options::bandwidth(std::string_view key) const { return parsed(key, parse_bandwidth); }

} // namespace schedlab
