#include "experiments/runner/stages/validate.hpp"

#include "experiments/runner/cluster/shard.hpp"
#include "experiments/runner/input_cache.hpp"
#include "experiments/runner/stages/problem_traits_json.hpp"
#include "policies/loader/load_policy.hpp"
#include "policies/loader/schedule_file.hpp"
#include "real/execution/hardware.hpp"
#include "sched/engine/feature_check.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/backtrace.hpp"
#include "sched/support/child_call.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/host.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/shared_libraries.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LocalHashes, hardware, models)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, name, default_value, help)

namespace {

// The reply of the child process that validates one workload on one machine.
struct ProblemReport {
  LocalHashes local; // Empty unless the machine is `local`.
  ProblemTraits traits;
  std::vector<Parameter> workload_parameters; // Empty unless the workload is a plugin.
  Features required_features = Features::none;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProblemReport, local, traits, workload_parameters, required_features)

class InputErrorList {
public:
  void add(const std::string& message) {
    if (std::ranges::find(messages_, message) == messages_.end()) {
      messages_.push_back(message);
    }
    constexpr std::size_t max_error_count = 5;
    if (messages_.size() >= max_error_count) {
      throw_if_any();
    }
  }
  void throw_if_any() const {
    if (!messages_.empty()) {
      throw InputError(fmt::to_string(fmt::join(messages_, "\n")));
    }
  }

private:
  std::vector<std::string> messages_;
};

// Detects invalid policy parameter values with a one-task simulation, because a policy parses them only in its
// constructor. Any other failure of that simulation is ignored here; the policy's own runs record it.
void check_parameter_values(const Sweep& sweep, const std::vector<PolicyChoice>& policies, unsigned jobs,
                            InputErrorList& errors) {
  std::vector<std::size_t> policy_indices;
  for (std::size_t index = 0; index < policies.size(); ++index) {
    if (!sweep.policies[index].spec.values.empty()) {
      policy_indices.push_back(index);
    }
  }
  constexpr Seconds probe_timeout = 5;
  run_in_children(
      policy_indices.size(), jobs, std::min(sweep.time_limit, probe_timeout),
      [&](std::size_t index) {
        set_backtrace_enabled(false);
        InputCache inputs;
        return execute_run({Spec::parse("independent:tasks=1"), Spec::parse("textbook:workers=1")},
                           policies[policy_indices[index]], inputs)
            .status;
      },
      [&](std::size_t index, const ChildOutcome& outcome) {
        const Spec& spec = sweep.policies[policy_indices[index]].spec;
        for (const auto& [key, value] : spec.values) {
          if (to_lower_case(outcome.text).find(to_lower_case(fmt::format(": {}: ", key))) != std::string::npos) {
            errors.add(outcome.text);
          }
        }
      });
}

// Hashes the workers of `machine` and the models that `graph` uses. It omits the dates and the other models in the
// calibration cache, which do not affect the run.
LocalHashes hash_local_machine(Machine machine, const Graph& graph) {
  std::string hardware = machine.description;
  for (const WorkerInfo& worker : machine.worker_list) {
    hardware += fmt::format("\n{} {} {}", worker.name, machine[worker.worker_class].name, machine[worker.memory].name);
  }
  // The links between several cards depend on which cards they are. Single cards of one model are interchangeable, as
  // the jobs of a cluster need.
  if (machine.provenance.contains(get_card_name(1))) {
    hardware += '\n' + machine.provenance.at("bus_ids");
  }
  std::set<std::pair<std::string, std::uint64_t>> used_sizes;
  for (const Kernel kernel : graph.kernels()) {
    used_sizes.emplace(graph[kernel].model, graph[kernel].size);
  }
  for (WorkerClassInfo& worker_class : machine.class_list) {
    for (auto& model : worker_class.kernels) {
      std::erase_if(model.second,
                    [&](const Timing& timing) { return !used_sizes.contains({model.first, timing.size}); });
    }
    std::erase_if(worker_class.kernels, [](const auto& model) { return model.second.empty(); });
  }
  machine.provenance.clear();
  return {compute_digest(hardware), compute_digest(format_json_line(machine_to_json(machine)))};
}

struct ProblemCheck {
  std::size_t run; // The index of the first run with this workload and machine.
  bool needs_models = false;
  bool has_real_runs = false;
  std::set<std::string> schedule_files{}; // The policies that are fixed schedules.
};

// By the indices of a workload and a machine.
using RequiredFeatures = std::map<std::pair<std::size_t, std::size_t>, Features>;

void check_policy_features(const RunList& runs, const std::vector<std::size_t>& run_indices,
                           const std::vector<PolicyChoice>& policies, const RequiredFeatures& required) {
  InputErrorList errors;
  for (const std::size_t run : run_indices) {
    const RunList::Coordinates coordinates = runs.get_coordinates(run);
    if (const auto entry = required.find({coordinates.workload, coordinates.machine}); entry != required.end()) {
      const RunSpec run_spec = runs[run];
      try {
        require_features(policies[coordinates.policy], entry->second, run_spec.settings);
      } catch (const InputError& error) {
        errors.add(fmt::format("{} on {}: {}", run_spec.workload.label, run_spec.machine.label, error.what()));
      }
    }
  }
  errors.throw_if_any();
}

ProblemReport check_problem(RunSpec run_spec, const ProblemCheck& problem, LocalAccess local_access,
                            InputCache& inputs) {
  const Workload& workload = inputs.load_workload(run_spec);
  ProblemReport report{.traits = {.unused_workload_keys = workload.unused_keys}};
  if (is_plugin(run_spec.workload.spec.name)) {
    report.workload_parameters = get_plugin_workload_loader().list_parameters(run_spec.workload.spec);
  }
  const bool is_local_machine = is_local(run_spec.machine.spec);
  if (is_local_machine && local_access == LocalAccess::ignore) {
    const Options validated_options(run_spec.machine.spec, list_local_parameters());
    return report;
  }
  // A simulation always needs models; with a real run, `needs_models` alone decides.
  run_spec.backend = BackendKind::real;
  const bool needs_models = problem.needs_models && (!is_local_machine || local_access == LocalAccess::measure);
  const Machine& machine = inputs.load_machine(run_spec, needs_models);
  try {
    const Costs& costs = inputs.load_costs(run_spec, needs_models);
    require_models(run_spec, costs, needs_models);
    for (const std::string& file : problem.schedule_files) {
      resolve_schedule(read_schedule_file(file), workload.graph, machine,
                       [&](Task task, Worker worker) { return costs.get_eligibility().can_run(task, worker); });
    }
    report.traits = compute_problem_traits(run_spec, workload, costs);
    report.required_features = get_required_features(workload.graph, machine);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (message.starts_with(run_spec.workload.label)) {
      throw;
    }
    throw InputError(fmt::format("{} on {}: {}", run_spec.workload.label, run_spec.machine.label, message));
  }
  if (is_local_machine) {
    report.local = hash_local_machine(machine, workload.graph);
  }
  return report;
}

void check_hardware(const RunSpec& run_spec) {
  static std::set<std::string>
      checked_machines; // The cases of a suite share a few machines, and each check starts CUDA.
  if (checked_machines.contains(run_spec.machine.spec.text())) {
    return;
  }
  const FileLock machine_lock = acquire_host_lock();
  const auto acquire_hardware = [&] {
    const Workload workload = load_workload(run_spec.workload.spec, run_spec.settings.seed);
    const Machine machine = load_machine(run_spec.machine.spec, workload.graph);
    const Hardware hardware(machine);
    return "";
  };
  if (const ChildOutcome outcome = run_in_child(acquire_hardware, default_time_limit);
      outcome.termination == ChildOutcome::Termination::input_error) {
    throw InputError(fmt::format("machine {} does not match this host, as a real run requires: {}",
                                 run_spec.machine.label, outcome.text));
  }
  checked_machines.insert(run_spec.machine.spec.text());
}

} // namespace

Validation validate_runs(const RunList& runs, const std::vector<std::size_t>& run_indices, LocalAccess local_access,
                         unsigned jobs) {
  const Sweep& sweep = runs.get_sweep();
  Validation validation;
  InputErrorList errors;
  for (const Input& policy : sweep.policies) {
    try {
      LoadedPolicy loaded = load_policy_with_parameters(policy.spec);
      validation.plugin_parameters[{InputKind::policy, validation.policies.size()}] =
          std::move(loaded.plugin_parameters);
      validation.policies.push_back(std::move(loaded.choice));
      validation.policies.back().uses_estimates |= sweep.always_calibrate;
    } catch (const InputError& error) {
      errors.add(error.what());
    }
  }
  errors.throw_if_any();
  const auto may_have_links = [](const Input& machine) { return to_lower_case(machine.spec.name) != "textbook"; };
  if (runs.get_simulation_count() != 0 && has_module("simgrid") &&
      std::ranges::any_of(sweep.machines, may_have_links)) {
    preload_simulator();
  }
  check_parameter_values(sweep, validation.policies, jobs, errors);

  std::map<std::pair<std::size_t, std::size_t>, ProblemCheck> problems;
  for (const std::size_t run : run_indices) {
    const RunList::Coordinates coordinates = runs.get_coordinates(run);
    ProblemCheck& problem =
        problems.try_emplace({coordinates.workload, coordinates.machine}, ProblemCheck{run}).first->second;
    problem.has_real_runs = problem.has_real_runs || coordinates.backend == BackendKind::real;
    problem.needs_models = problem.needs_models || coordinates.backend == BackendKind::sim ||
                           validation.policies[coordinates.policy].uses_estimates;
    if (const std::string& policy = sweep.policies[coordinates.policy].spec.name; is_schedule_file(policy)) {
      problem.schedule_files.insert(policy);
    }
  }
  std::vector<ProblemCheck> unmeasured_checks;
  std::vector<ProblemCheck> local_checks;
  // By machine index, one real run whose machine must match this host's hardware.
  std::map<std::size_t, std::size_t> hardware_checks;
  for (const auto& [indices, problem] : problems) {
    validation.traits[indices] = {}; // These defaults remain if the check crashes or times out.
    const bool is_local_machine = is_local(sweep.machines[indices.second].spec);
    (is_local_machine && local_access != LocalAccess::ignore ? local_checks : unmeasured_checks).push_back(problem);
    if (!is_local_machine && problem.has_real_runs && local_access != LocalAccess::ignore) {
      hardware_checks.try_emplace(indices.second, problem.run);
    }
  }
  Progress progress("checking", problems.size());
  InputCache inputs; // Only the children fill their copies of it.
  const auto check = [&](const ProblemCheck& problem) {
    return check_problem(runs[problem.run], problem, local_access, inputs);
  };
  RequiredFeatures required_features;
  const auto record = [&](const ProblemCheck& problem, const CallOutcome<ProblemReport>& outcome) {
    progress.advance();
    if (outcome.termination == ChildOutcome::Termination::input_error) {
      errors.add(outcome.text);
    } else if (outcome.termination == ChildOutcome::Termination::returned) {
      const RunList::Coordinates coordinates = runs.get_coordinates(problem.run);
      ProblemReport report = outcome.get_reply();
      validation.traits[{coordinates.workload, coordinates.machine}] = std::move(report.traits);
      validation.plugin_parameters[{InputKind::workload, coordinates.workload}] = std::move(report.workload_parameters);
      if (report.required_features != Features::none) {
        required_features[{coordinates.workload, coordinates.machine}] = report.required_features;
      }
      if (!report.local.hardware.empty()) {
        validation.local[{coordinates.workload, coordinates.machine}] = std::move(report.local);
      }
    }
  };
  const auto check_in_worker = [&](std::size_t index) {
    set_backtrace_enabled(false);
    const RunSpec run_spec = runs[unmeasured_checks[index].run];
    const auto make_reply = [&] { return encode_message(check(unmeasured_checks[index])); };
    // A query of a platform's routes would make it the only platform of the worker.
    if (has_loading_side_effects(run_spec) || inputs.load_machine(run_spec, false).network == Network::platform) {
      return JobOutcome{run_in_child(make_reply, never)};
    }
    return JobOutcome{{ChildOutcome::Termination::returned, make_reply()}};
  };
  // A check that crashes or times out is not an input error. The affected runs record their own failures.
  run_in_workers(
      {unmeasured_checks.size(), check_in_worker,
       [&](std::size_t index, ChildOutcome outcome) { record(unmeasured_checks[index], {std::move(outcome)}); }},
      jobs, sweep.time_limit);
  errors.throw_if_any();
  for (const auto& [machine, run] : hardware_checks) {
    check_hardware(runs[run]);
  }
  for (const ProblemCheck& problem : local_checks) {
    list_kernel_libraries(); // This fills the function's cache, which the child processes inherit.
    const FileLock machine_lock = acquire_host_lock();
    const auto outcome = call_in_child([&] { return check(problem); }, never);
    record(problem, outcome);
    errors.throw_if_any();
    outcome.value("measuring this machine");
  }
  check_policy_features(runs, run_indices, validation.policies, required_features);
  return validation;
}

void count_key_usage(const RunList& runs, const std::vector<std::size_t>& run_indices, const Validation& validation,
                     KeyUsage& usage) {
  for (const std::size_t run : run_indices) {
    usage.add_run(runs[run], validation.get_traits(runs.get_coordinates(run)), &runs.get_sweep());
  }
}

void check_key_usage(const RunList& runs, const std::vector<std::size_t>& run_indices, const Validation& validation,
                     unsigned jobs) {
  KeyUsage usage;
  count_key_usage(runs, run_indices, validation, usage);
  if (run_indices.size() < runs.size() &&
      !usage.list_errors().empty()) { // The key may affect the runs of another shard.
    const std::vector<std::size_t> all_runs = list_shard_runs(runs, {});
    check_key_usage(runs, all_runs, validate_runs(runs, all_runs, LocalAccess::ignore, jobs), jobs);
    return;
  }
  usage.report();
}

} // namespace schedlab
