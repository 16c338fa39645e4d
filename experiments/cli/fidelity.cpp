#include "experiments/replay/fidelity.hpp"

#include "experiments/cli/fidelity_tables.hpp"
#include "experiments/cli/result_tables.hpp"
#include "experiments/cli/sweep_arguments.hpp"
#include "experiments/results/collect.hpp"
#include "experiments/runner/execute.hpp"
#include "experiments/runner/validation_store.hpp"
#include "real/topology/cores.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/files.hpp"
#include "sched/support/host.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <unistd.h>

#include <set>

namespace schedlab::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t default_repeat_count = 3;

// Refuses the flags that the chosen mode does not read.
void check_mode_flags(const Arguments& arguments) {
  const auto reject = [&](const std::string& flag, std::string_view mode) {
    if (arguments.has(flag)) {
      throw InputError(fmt::format("{} has no effect with {}", flag, mode));
    }
  };
  if (arguments.has("--real-only")) {
    for (const char* flag : {"--from", "--draws", "--jobs", "--model", "--save", "--stored-only"}) {
      reject(flag, "--real-only, which runs no simulation");
    }
  } else if (arguments.has("--from")) {
    for (const Argument& argument : list_sweep_arguments({})) {
      // CONFIG and --policy name the plugins that may be loaded.
      if (argument.name != "CONFIG" && argument.name != "--policy" && argument.name != "--draws") {
        reject(argument.name, "--from, which takes the cases and their settings from the stored runs");
      }
    }
  } else {
    reject("--model", "new real runs; it requires --from");
  }
}

std::vector<Result> execute_real_runs(std::vector<Sweep> sweeps, const fs::path& temporary_directory) {
  std::vector<RunList> run_lists;
  for (Sweep& sweep : sweeps) {
    if (!std::ranges::contains(sweep.backends, BackendKind::real)) {
      throw InputError("backend (--backend) sim has no effect: fidelity makes real runs, and simulates their traces");
    }
    if (sweep.traces == TraceMode::none) {
      throw InputError("traces cannot be false: fidelity simulates the traces of its real runs");
    }
    sweep.backends = {BackendKind::real};
    sweep.always_calibrate = true;
    sweep.draw_count = 0;
    sweep.output_directory = sweep.output_directory.empty() ? temporary_directory : sweep.output_directory;
    run_lists.emplace_back(std::move(sweep));
  }
  std::vector<Result> results;
  std::set<std::string> traces;
  std::vector<std::vector<Result>> results_by_sweep = execute_interleaved(run_lists);
  for (std::size_t index = 0; index < run_lists.size(); ++index) {
    for (Result& result : results_by_sweep[index]) {
      result.trace =
          result.trace.empty() ? "" : (run_lists[index].get_sweep().output_directory / result.trace).string();
      if (result.trace.empty() || traces.insert(result.trace).second) { // Two cases may list the same run.
        results.push_back(std::move(result));
      }
    }
  }
  return results;
}

// Returns FidelityOptions::models. Each value of --model is NEW or OLD=NEW.
std::map<std::string, std::string> parse_models(const Arguments& arguments, const std::vector<Result>& results) {
  std::set<std::string> names;
  std::ranges::transform(results, std::inserter(names, names.end()), get_machine_name);
  std::map<std::string, std::string> models;
  for (const std::string& text : arguments.get_values("--model")) {
    const std::size_t separator = fs::exists(text) ? std::string::npos : text.find('=');
    const std::string name = separator == std::string::npos ? "" : text.substr(0, separator);
    if (!name.empty() && !names.contains(name)) {
      throw InputError("--model: " + format_unknown_name("machine", name, {names.begin(), names.end()}));
    }
    if (!models.emplace(name, text.substr(separator + 1)).second) {
      throw InputError(
          fmt::format("--model {}: these runs already have a model; write OLD=NEW for each machine", text));
    }
  }
  if (models.contains("") && models.size() > names.size()) {
    throw InputError(fmt::format("--model {} has no effect: every machine has a model of its own", models.at("")));
  }
  return models;
}

void add_stored_records(const std::string& machine_name, FidelityOptions& options) {
  const Spec spec{machine_name, {}};
  merge_records(options.stored_records,
                load_machine_records(spec, is_local(spec) ? Machine() : load_machine(spec, Graph())));
}

// Returns the entries of FidelityCase::hardware that the cases must have to be saved in `target`.
std::map<std::string, std::string> read_target_hardware(const std::string& target) {
  if (is_local({target, {}})) {
    return {{"host", get_host_name()}, {"cpu", Cores::get_instance().get_model()}};
  }
  const Machine machine = read_machine(target);
  load_machine_records({target, {}}, machine);
  require_writable(target);
  if (!is_calibrated(machine)) {
    throw InputError(fmt::format("--save {}: the machine was not measured by `schedlab calibrate`", target));
  }
  return machine.provenance;
}

void save_cases(const std::string& target, const std::vector<FidelityCase>& cases) {
  for (const auto& [key, expected] : read_target_hardware(target)) {
    for (const FidelityCase& fidelity_case : cases) {
      if (const auto actual = fidelity_case.hardware.find(key);
          actual != fidelity_case.hardware.end() && actual->second != expected) {
        throw InputError(fmt::format("--save {}: its {} is '{}', but that of the real runs on {} is '{}'", target, key,
                                     expected, fidelity_case.machine, actual->second));
      }
    }
  }
  const ValidationRecords records = list_validation_records(cases);
  if (records.empty()) {
    throw InputError(fmt::format("--save {}: no case with a workload's own kernels was evaluated", target));
  }
  std::set<ProblemKey> problems;
  std::ranges::transform(save_records(target, records), std::inserter(problems, problems.end()),
                         &ValidationRecord::problem);
  fmt::print(stderr, "{}: stored {} validation records; it now has records of {} problems\n", target, records.size(),
             problems.size());
}

FidelityOptions parse_fidelity_options(const Arguments& arguments, const std::vector<Sweep>& sweeps) {
  FidelityOptions options{
      .draws = sweeps.front().draw_count,
      .jobs = static_cast<unsigned>(get_integer_argument(arguments, "--jobs", 1, max_jobs, count_usable_cores())),
      .uses_other_cases = !arguments.has("--stored-only")};
  for (const Sweep& sweep : sweeps) {
    if (sweep.draw_count != options.draws) {
      throw InputError(
          fmt::format("draws must be the same for all cases, but is {} and {}", options.draws, sweep.draw_count));
    }
    for (const Input& policy : sweep.policies) {
      options.policies[policy.label] = policy.spec;
    }
  }
  return options;
}

std::vector<Result> read_real_runs(const Arguments& arguments, FidelityOptions& options) {
  std::vector<Result> results = collect_results(arguments.get_values("--from"));
  for (const std::string& policy : arguments.get_values("--policy")) {
    if (!std::ranges::contains(results, Spec::parse(policy).text(), &Result::policy)) {
      throw InputError(fmt::format("--policy {} has no effect: no run in --from has that policy", policy));
    }
  }
  options.models = parse_models(arguments, results);
  for (const auto& [name, file] : options.models) {
    add_stored_records(file, options);
  }
  return results;
}

std::vector<Result> make_real_runs(std::vector<Sweep> sweeps, const fs::path& temporary_directory,
                                   FidelityOptions& options) {
  std::set<std::string> machine_names;
  for (const Sweep& sweep : sweeps) {
    for (const Input& machine : sweep.machines.empty() ? std::vector<Input>{Spec{"local", {}}} : sweep.machines) {
      if (machine_names.insert(machine.spec.name).second) {
        add_stored_records(machine.spec.name, options);
      }
    }
  }
  return execute_real_runs(std::move(sweeps), temporary_directory);
}

int run_fidelity_command(const Arguments& arguments) {
  check_mode_flags(arguments);
  std::vector<Sweep> sweeps = parse_sweeps(arguments, {.backends = {BackendKind::real},
                                                       .repeat_count = default_repeat_count,
                                                       .draw_count = default_draw_count,
                                                       .traces = TraceMode::compressed});
  if ((arguments.has("--traces") || arguments.has("--compress")) &&
      std::ranges::all_of(sweeps, [](const Sweep& sweep) { return sweep.output_directory.empty(); })) {
    throw InputError("traces (--traces, --compress) requires --out DIR, the directory that stores them");
  }
  FidelityOptions options = parse_fidelity_options(arguments, sweeps);
  if (arguments.has("--real-only")) {
    if (std::ranges::any_of(sweeps, [](const Sweep& sweep) { return sweep.output_directory.empty(); })) {
      throw InputError("--real-only requires --out DIR, which stores the traces for `fidelity --from DIR`");
    }
    const std::vector<Result> results = execute_real_runs(std::move(sweeps), {});
    fmt::print("{}", format_results(results, arguments.has("--json") ? Format::json : Format::text));
    return std::ranges::all_of(results, &Result::ok) ? 0 : 1;
  }
  // A missing SimGrid and an unusable --save are reported before the real runs start.
  preload_simulator();
  std::ranges::for_each(arguments.get_values("--save"), read_target_hardware);
  const fs::path temporary_directory =
      get_cache_directory() / fmt::format("fidelity-{}-{}", get_host_name(), ::getpid());
  const std::shared_ptr<void> cleanup_guard(nullptr, [&](void*) {
    std::error_code ignored;
    fs::remove_all(temporary_directory, ignored);
  });
  const std::vector<Result> results = arguments.has("--from")
                                          ? read_real_runs(arguments, options)
                                          : make_real_runs(std::move(sweeps), temporary_directory, options);
  const std::vector<FidelityCase> cases = evaluate_fidelity(results, options);
  (arguments.has("--json") ? print_fidelity_json : print_fidelity_table)(cases);
  std::fflush(stdout);
  for (const std::string& target : arguments.get_values("--save")) {
    save_cases(target, cases);
  }
  return std::ranges::all_of(cases, &FidelityCase::ok) ? 0 : 1;
}

const RegisterCommand fidelity_registration(
    {"fidelity", "Run on real hardware and in simulation, and report the prediction error",
     list_sweep_arguments(
         {{"--real-only", "Execute only the real runs, and store them in --out; does not need SimGrid", Arity::none},
          {"--from", "Evaluate the stored real runs in this directory or trace file, instead of executing new ones",
           Arity::many},
          {"--model",
           "NEW or OLD=NEW: with --from, simulate on the machine file NEW, for all runs or those on the machine OLD",
           Arity::many},
          {"--save", "Store the cases as validation records of this machine file, or of local", Arity::many},
          {"--stored-only",
           "Compute the intervals from stored validation records alone, as `run` does, without the other cases",
           Arity::none},
          {"-j,--jobs", "The number of cases simulated concurrently (default: one per core)"},
          make_json_flag()}),
     run_fidelity_command});

} // namespace
} // namespace schedlab::cli
