#include "sched/engine/settings_table.hpp"

#include "sched/cost/duration_distribution.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

using Choices = std::initializer_list<std::string_view>;

// Each list is in the order of its enumeration.
const Choices duration_choices{"mean", "sampled"};
const Choices distribution_choices{"lognormal", "gamma", "uniform"};
const Choices estimate_choices{"exact", "biased", "noisy", "blind"};
const Choices priority_choices{"automatic", "workload", "bottom_level", "none"};
const Choices failure_model_choices{"keep_data", "lose_data"};

template <auto member, const Choices& choices>
Setting make_enum_setting(std::string_view name, std::string_view help, bool omits_default = false) {
  return {name,
          help,
          true,
          [](const RunSettings& settings) { return std::string(choices.begin()[static_cast<int>(settings.*member)]); },
          [](RunSettings& settings, const Options& options, std::string_view key) {
            using Enumeration = std::remove_reference_t<decltype(settings.*member)>;
            settings.*member = Enumeration(std::ranges::find(choices, options.choice(key, choices)) - choices.begin());
          },
          omits_default};
}

template <auto member> std::string format_member(const RunSettings& settings) {
  return fmt::to_string(settings.*member);
}

} // namespace

void parse_option_value(const std::string& value, const std::string& origin,
                        const std::function<void(const Options&, std::string_view key)>& read) {
  try {
    read(Options({"", {{"", value}}}, {{""}}), "");
  } catch (const InputError& error) {
    constexpr std::string_view empty_prefix = ": : ";
    throw InputError(origin + (origin.empty() ? "" : ": ") + (error.what() + empty_prefix.size()));
  }
}

const std::array<Setting, 9>& get_setting_table() {
  static const std::array<Setting, 9> table{
      {{"seed", "Seed of workload generators, sampled durations and random policies", false,
        format_member<&RunSettings::seed>,
        [](RunSettings& settings, const Options& options, std::string_view key) {
          settings.seed = static_cast<std::uint64_t>(options.integer(key, 0, (std::int64_t{1} << 53U) - 1));
        }},
       make_enum_setting<&RunSettings::durations, duration_choices>("durations",
                                                                    "Durations of simulated tasks: mean or sampled"),
       {"duration_cv", "Coefficient of variation of sampled durations, for costs with no measured spread", false,
        format_member<&RunSettings::duration_cv>,
        [](RunSettings& settings, const Options& options, std::string_view key) {
          settings.duration_cv = options.number(key, 0, max_duration_cv);
        }},
       make_enum_setting<&RunSettings::duration_distribution, distribution_choices>(
           "duration_distribution",
           "Distribution of sampled durations with no measured spread: lognormal, gamma or uniform"),
       make_enum_setting<&RunSettings::estimates, estimate_choices>(
           "estimates", "Duration estimates that a policy receives: exact, biased, noisy or blind"),
       {"estimate_error", "Relative size of the bias or noise", false, format_member<&RunSettings::estimate_error>,
        [](RunSettings& settings, const Options& options, std::string_view key) {
          settings.estimate_error = options.number(key, 0, 1000);
        }},
       make_enum_setting<&RunSettings::priorities, priority_choices>(
           "priorities", "Task priorities: automatic, workload, bottom_level or none"),
       {"write_back", "Whether the makespan includes the write-back of modified data: true or false", false,
        format_member<&RunSettings::write_back>,
        [](RunSettings& settings, const Options& options, std::string_view key) {
          settings.write_back = options.flag(key);
        }},
       make_enum_setting<&RunSettings::failure_model, failure_model_choices>(
           "failure_model", "Whether a failure destroys the data in a memory: keep_data or lose_data", true)}};
  return table;
}

void validate_settings(const RunSettings& settings) {
  if (settings.duration_distribution == DurationDistribution::uniform && settings.duration_cv > max_uniform_cv) {
    throw InputError(fmt::format("duration_cv ({}) must be at most 1/sqrt(3) = {:.5f} for duration_distribution "
                                 "uniform, or durations would be negative; use lognormal or gamma",
                                 settings.duration_cv, max_uniform_cv));
  }
}

std::string format_json_scalar(const JsonView& value) {
  const Json& json = value.json();
  if (json.is_boolean()) {
    return value.flag() ? "true" : "false";
  }
  if (json.is_number_unsigned()) {
    return fmt::to_string(json.get<std::uint64_t>());
  }
  return json.is_number() ? fmt::to_string(json.get<double>()) : value.text();
}

void Setting::assign(RunSettings& settings, const std::string& value, const std::string& origin) const {
  parse_option_value(value, origin,
                     [&](const Options& options, std::string_view key) { read(settings, options, key); });
}

void Setting::assign(RunSettings& settings, const JsonView& value) const {
  const std::string value_text = format_json_scalar(value);
  try {
    if (value_text != format_value(settings)) { // Most stored settings are the default, so this skips the parser.
      assign(settings, value_text);
    }
  } catch (const InputError& error) {
    value.reject(error.what());
  }
}

Json Setting::to_json(const RunSettings& settings) const {
  return is_string ? Json(format_value(settings)) : Json::parse(format_value(settings));
}

std::string Setting::get_flag() const {
  std::string flag = fmt::format("--{}", name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

void settings_to_json(const RunSettings& settings, Json& object) {
  for (const Setting& setting : get_setting_table()) {
    if (!setting.omits_default || setting.format_value(settings) != setting.format_value({})) {
      object[std::string(setting.name)] = setting.to_json(settings);
    }
  }
}

RunSettings settings_from_json(const JsonView& object) {
  RunSettings settings;
  for (const Setting& setting : get_setting_table()) {
    if (const auto value = object.find(setting.name)) {
      setting.assign(settings, *value);
    }
  }
  try {
    validate_settings(settings);
  } catch (const InputError& error) {
    object.reject(error.what());
  }
  return settings;
}

} // namespace schedlab
