#include "experiments/cli/sweep_arguments.hpp"

#include "sched/engine/settings_table.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab::cli {
namespace {

std::string flag_to_config_key(const std::string& flag) {
  std::string key = flag.substr(2);
  std::ranges::replace(key, '-', '_');
  return key;
}

// Returns the flags that override the config key of the same name.
std::vector<Argument> list_config_flags() {
  std::vector<Argument> declarations{
      {"--workload", "The workload: NAME, FILE or GLOB, optionally followed by :key=value,key=value", Arity::many},
      {"--machine", "The machine, in the syntax of --workload; real runs default to local", Arity::many},
      {"--policy", "The policy, in the syntax of --workload; a FILE is a .cpp or .so plugin", Arity::many},
      {"--backend", "The back end: sim (default) or real", Arity::many}};
  for (const Setting& setting : get_setting_table()) {
    const char* range = setting.name == "seed" ? "; N or FIRST..LAST" : "";
    declarations.push_back({setting.get_flag(),
                            fmt::format("{}{} (default {})", setting.help, range, setting.format_value({})),
                            Arity::many});
  }
  declarations.insert(
      declarations.end(),
      {{"--repeats", "The number of executions of each real run (default 1)"},
       {"--draws", "The number of further simulations, with sampled durations and drift, whose median is the predicted "
                   "makespan (default 0; 19 in fidelity)"},
       {"--time-limit", fmt::format("The wall-clock timeout of each run (default {}s)", default_time_limit)},
       {"--out", "The results directory; a rerun executes only the missing runs"}});
  return declarations;
}

Sweep apply_config_flags(Sweep sweep, const Arguments& arguments) {
  for (const Argument& flag : list_config_flags()) {
    try {
      if (arguments.has(flag.name)) {
        sweep.set(flag_to_config_key(flag.name), arguments.get_values(flag.name));
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", flag.name, error.what()));
    }
  }
  if (arguments.has("--compress")) {
    sweep.traces = TraceMode::compressed;
  } else if (arguments.has("--traces")) {
    sweep.traces = TraceMode::plain;
  }
  return sweep;
}

} // namespace

std::vector<Argument> list_sweep_arguments(const std::vector<Argument>& others) {
  std::vector<Argument> declarations = list_config_flags();
  declarations.insert(declarations.begin(),
                      {"CONFIG", "A JSON config file. Flags override its keys; repeat a flag to sweep its values"});
  declarations.push_back({"--traces", "Store each run's trace in the --out directory", Arity::none});
  declarations.push_back(
      {"--compress", "Store each run's trace in the --out directory, compressed with zstd", Arity::none});
  declarations.insert(declarations.end(), others.begin(), others.end());
  return declarations;
}

Sweep parse_sweep(const Arguments& arguments) {
  return apply_config_flags(arguments.has("CONFIG") ? read_config(arguments.get_value("CONFIG")) : Sweep(), arguments);
}

std::vector<Sweep> parse_sweeps(const Arguments& arguments, const Sweep& defaults) {
  std::vector<Sweep> sweeps =
      arguments.has("CONFIG") ? read_cases(arguments.get_value("CONFIG"), defaults) : std::vector{defaults};
  for (Sweep& sweep : sweeps) {
    sweep = apply_config_flags(std::move(sweep), arguments);
  }
  return sweeps;
}

} // namespace schedlab::cli
