#pragma once

#include "sched/support/json.hpp"

#include <schedlab/options.hpp>
#include <schedlab/settings.hpp>

#include <array>
#include <functional>

namespace schedlab {

// Parses `value` like a value of a spec, by calling `read(options, key)`. An InputError gives `origin`, if any, and the
// cause.
void parse_option_value(const std::string& value, const std::string& origin,
                        const std::function<void(const Options&, std::string_view key)>& read);

// One member of RunSettings, with its name in flags, configs and stored files.
struct Setting {
  std::string_view name;
  std::string_view help;
  bool is_string; // JSON quotes its value.
  std::string (*format_value)(const RunSettings&);
  void (*read)(RunSettings&, const Options&, std::string_view name);
  bool omits_default = false; // settings_to_json() writes it only if it is not the default.

  // Throws an InputError that gives the cause, after `origin` if any.
  void assign(RunSettings& settings, const std::string& value, const std::string& origin = {}) const;
  void assign(RunSettings& settings, const JsonView& value) const;
  Json to_json(const RunSettings& settings) const;
  // Returns the command-line flag, such as "--estimate-error".
  std::string get_flag() const;
};

// Returns all settings. The first is the seed.
const std::array<Setting, 9>& get_setting_table();

// Throws an InputError if the values, each valid alone, contradict each other.
void validate_settings(const RunSettings& settings);

// Returns a JSON string, number or boolean in its command-line spelling.
std::string format_json_scalar(const JsonView& value);

// Adds a member to `object` for each setting.
void settings_to_json(const RunSettings& settings, Json& object);
// An absent setting keeps its default.
RunSettings settings_from_json(const JsonView& object);

} // namespace schedlab
