#include "experiments/runner/sweep.hpp"

#include "experiments/results/keys.hpp"
#include "experiments/runner/prediction.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <glob.h>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view wildcards = "*?[";

void check_run_count(double run_count) {
  if (run_count > max_sweep_runs) {
    throw InputError(fmt::format("a sweep of {:.0f} runs is above the limit of {}", run_count, max_sweep_runs));
  }
}

template <class Value, class Key> void remove_duplicates(std::vector<Value>& values, Key key) {
  std::set<std::decay_t<std::invoke_result_t<Key, Value&>>> seen;
  std::erase_if(values, [&](Value& value) { return !seen.insert(std::invoke(key, value)).second; });
}

// Returns the sorted names of the files that match `pattern`. A relative pattern gives names relative to
// `base_directory`.
std::vector<std::string> expand_glob(const std::string& pattern, const fs::path& base_directory) {
  std::error_code ignored;
  if (pattern.find_first_of(wildcards) == std::string::npos || fs::exists(base_directory / pattern, ignored)) {
    return {pattern};
  }
  const std::string prefix = fs::path(pattern).is_absolute() ? "" : (base_directory / "").string();
  std::string escaped;
  for (const char character : prefix) {
    escaped += character == '\\' || wildcards.find(character) != std::string_view::npos ? std::string{'\\', character}
                                                                                        : std::string{character};
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, ::globfree);
  ::glob((escaped + pattern).c_str(), GLOB_MARK, nullptr, &matches);
  std::vector<std::string> names;
  for (const std::string_view path : std::span(matches.gl_pathv, matches.gl_pathc)) {
    if (!path.ends_with('/')) {
      names.emplace_back(path.substr(prefix.size()));
    }
  }
  if (names.empty()) {
    throw InputError(fmt::format("no file matches {}{}", prefix, pattern));
  }
  return names;
}

template <class Kind> bool has_name(const std::vector<Kind>& kinds, const std::string& name) {
  return std::ranges::count(kinds, to_lower_case(name), &Kind::name) != 0;
}

// Returns whether `name` is a file path. A name without '.' or '/' is a path only if no built-in input has that name.
bool is_path(const std::string& key, const std::string& name, const fs::path& base_directory) {
  if (name.find_first_of("./") != std::string::npos) {
    return true;
  }
  std::error_code ignored;
  const bool is_file = fs::is_regular_file(base_directory / name, ignored) || fs::is_regular_file(name, ignored);
  return is_file && key != "policy" &&
         !(key == "workload" ? has_name(get_workload_kinds(), name) : has_name(list_machine_kinds(), name));
}

std::vector<Input> expand_paths(const std::string& key, const std::vector<Spec>& specs,
                                const fs::path& base_directory) {
  std::vector<Input> inputs;
  for (const Spec& spec : specs) {
    for (const std::string& name : expand_glob(spec.name, base_directory)) {
      Input& input = inputs.emplace_back(Spec{name, spec.values});
      if (is_path(key, name, base_directory)) {
        input.spec.name = (base_directory / name).string();
      }
    }
    check_run_count(static_cast<double>(inputs.size()));
  }
  remove_duplicates(inputs, [](const Input& input) { return canonicalize_label(input.label); });
  return inputs;
}

RunSettings parse_setting(const Setting& setting, const std::string& text) {
  RunSettings settings;
  setting.assign(settings, text);
  return settings;
}

// The first setting of the table varies fastest.
std::vector<RunSettings> combine_settings(const Sweep& sweep, BackendKind backend) {
  std::vector<RunSettings> combinations(std::ranges::contains(sweep.backends, backend) ? 1 : 0);
  for (const Setting& setting : get_setting_table()) {
    if (const auto swept = sweep.settings.find(setting.name); swept != sweep.settings.end()) {
      check_run_count(static_cast<double>(combinations.size()) * static_cast<double>(swept->second.size()));
      const std::vector<RunSettings> partial_combinations = std::exchange(combinations, {});
      for (const std::string& value : swept->second) {
        for (const RunSettings& partial : partial_combinations) {
          setting.assign(combinations.emplace_back(partial), value);
        }
      }
    }
  }
  for (RunSettings& settings : combinations) {
    settings = normalize_settings(settings, backend);
    validate_settings(settings);
  }
  remove_duplicates(combinations, [](const RunSettings& settings) {
    std::string key;
    for (const Setting& setting : get_setting_table()) {
      key += setting.format_value(settings) + '\n';
    }
    return key;
  });
  return combinations;
}

} // namespace

SeedSet::SeedSet(const std::vector<std::string>& texts) {
  std::set<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (const std::string& text : texts) {
    const std::size_t dots = text.find("..");
    const std::uint64_t first = parse_setting(get_setting_table().front(), text.substr(0, dots)).seed;
    const std::uint64_t last =
        dots == std::string::npos ? first : parse_setting(get_setting_table().front(), text.substr(dots + 2)).seed;
    if (last < first) {
      throw InputError(fmt::format("the range of seeds {} is empty", text));
    }
    ranges.emplace(first, last);
  }
  std::uint64_t next_seed = 0; // The smallest seed above all ranges added so far.
  for (const auto& [first, last] : ranges) {
    if (last >= next_seed) {
      first_seeds_[size_] = std::max(first, next_seed);
      size_ += last + 1 - std::max(first, next_seed);
      next_seed = last + 1;
    }
  }
}

std::uint64_t SeedSet::operator[](std::size_t index) const {
  const auto& [start, first] = *std::prev(first_seeds_.upper_bound(index));
  return first + (index - start);
}

void Sweep::set_inputs(const std::string& key, const std::vector<Spec>& specs, const fs::path& base_directory) {
  (key == "workload" ? workloads : key == "machine" ? machines : policies) = expand_paths(key, specs, base_directory);
}

void Sweep::set(const std::string& key, const std::vector<std::string>& values, const fs::path& base_directory) {
  const auto* setting = std::ranges::find(get_setting_table(), key, &Setting::name);
  if (key == "seed") {
    seeds = SeedSet(values);
  } else if (setting != get_setting_table().end()) {
    remove_duplicates(settings[key] = values,
                      [&](const std::string& text) { return setting->format_value(parse_setting(*setting, text)); });
  } else if (key == "workload" || key == "machine" || key == "policy") {
    std::vector<Spec> specs;
    std::ranges::transform(values, std::back_inserter(specs), Spec::parse);
    set_inputs(key, specs, base_directory);
  } else if (key == "backend") {
    backends.clear();
    std::ranges::transform(values, std::back_inserter(backends), parse_backend);
    remove_duplicates(backends, std::identity());
  } else if (values.size() != 1) {
    throw InputError(fmt::format("expected one value, but got {}", values.size()));
  } else if (key == "out") {
    output_directory = base_directory / values[0];
  } else {
    parse_option_value(values[0], {}, [&](const Options& option, std::string_view value) {
      if (key == "repeats") {
        repeat_count = static_cast<std::uint32_t>(option.integer(value, 1, max_sweep_runs));
      } else if (key == "draws") {
        draw_count = static_cast<unsigned>(option.integer(value, 1, max_draw_count));
      } else if (key == "traces") {
        const std::string choice = option.choice(value, {"true", "false", "zst"});
        traces = choice == "true" ? TraceMode::plain : choice == "zst" ? TraceMode::compressed : TraceMode::none;
      } else if (time_limit = option.seconds(value); time_limit == 0) {
        option.reject(value, "must be above zero");
      }
    });
  }
}

RunList::RunList(Sweep sweep)
    : sweep_(std::move(sweep)), simulated_settings_(combine_settings(sweep_, BackendKind::sim)),
      real_settings_(combine_settings(sweep_, BackendKind::real)) {
  const bool has_real_runs = std::ranges::count(sweep_.backends, BackendKind::real) != 0;
  if (sweep_.machines.empty() && has_real_runs) {
    sweep_.machines.emplace_back(Spec{"local", {}});
  }
  for (const auto& [inputs, singular, plural] :
       {std::tuple{&sweep_.workloads, "workload", "workloads"}, std::tuple{&sweep_.machines, "machine", "machines"},
        std::tuple{&sweep_.policies, "policy", "policies"}}) {
    if (inputs->empty()) {
      throw InputError(
          fmt::format("no {0} is given: use --{0}, or \"{1}\" in a config; `schedlab list {1}` lists the choices",
                      singular, plural));
    }
  }
  if (sweep_.repeat_count > 1 && !has_real_runs) {
    throw InputError(fmt::format("repeats ({}) applies only to real runs, because a simulation is deterministic; sweep "
                                 "seeds instead, as in --seed 1..10 --durations sampled --duration-cv 0.2",
                                 sweep_.repeat_count));
  }
  const double combinations = static_cast<double>(sweep_.workloads.size()) *
                              static_cast<double>(sweep_.machines.size()) *
                              static_cast<double>(sweep_.policies.size()) * static_cast<double>(sweep_.seeds.size());
  const double simulation_count = combinations * static_cast<double>(simulated_settings_.size());
  const double real_run_count = combinations * static_cast<double>(real_settings_.size()) * sweep_.repeat_count;
  check_run_count(simulation_count + real_run_count);
  simulation_count_ = static_cast<std::size_t>(simulation_count);
  real_run_count_ = static_cast<std::size_t>(real_run_count);
}

RunList::Coordinates RunList::get_coordinates(std::size_t index) const {
  Coordinates coordinates{.backend = index < simulation_count_ ? BackendKind::sim : BackendKind::real};
  std::size_t remainder = index < simulation_count_ ? index : index - simulation_count_;
  const auto take_digit = [&remainder](std::size_t base) { return std::exchange(remainder, remainder / base) % base; };
  const std::size_t policy_offset = take_digit(sweep_.policies.size());
  const std::uint64_t seed = sweep_.seeds[take_digit(sweep_.seeds.size())];
  const std::vector<RunSettings>& combinations =
      coordinates.backend == BackendKind::sim ? simulated_settings_ : real_settings_;
  coordinates.settings = combinations[take_digit(combinations.size())];
  coordinates.settings.seed = seed;
  coordinates.machine = take_digit(sweep_.machines.size());
  coordinates.workload = take_digit(sweep_.workloads.size());
  coordinates.policy = (policy_offset + remainder) % sweep_.policies.size();
  coordinates.repeat = static_cast<std::uint32_t>(remainder + 1);
  return coordinates;
}

RunSpec RunList::operator[](std::size_t index) const {
  const Coordinates coordinates = get_coordinates(index);
  return {sweep_.workloads[coordinates.workload],
          sweep_.machines[coordinates.machine],
          sweep_.policies[coordinates.policy],
          coordinates.backend,
          coordinates.settings,
          coordinates.repeat,
          coordinates.backend == BackendKind::sim ? sweep_.draw_count : 0};
}

} // namespace schedlab
