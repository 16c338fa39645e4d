#include "experiments/runner/run.hpp"

#include "experiments/results/measures.hpp"
#include "experiments/runner/input_cache.hpp"
#include "experiments/runner/optimum/optimum.hpp"
#include "experiments/runner/prediction.hpp"
#include "experiments/runner/validation_store.hpp"
#include "policies/loader/load_policy.hpp"
#include "policies/loader/optimal_policy.hpp"
#include "policies/loader/schedule_file.hpp"
#include "real/calibration/local.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/support/heap.hpp"
#include "sched/support/host.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/shell.hpp"
#include "sched/support/text.hpp"
#include "traces/trace.hpp"

#include <schedlab/error.hpp>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <numeric>
#include <set>

namespace schedlab {
namespace {

bool needs_models(const RunSpec& run_spec, bool policy_uses_estimates) {
  return run_spec.backend == BackendKind::sim || policy_uses_estimates;
}

// The validation records are of measured kernels, so a workload with stated costs gets an interval only on request.
bool has_prediction(const RunSpec& run_spec, const Graph& graph, const Machine& machine) {
  const auto is_measured = [&](Kernel kernel) { return graph[kernel].source == CostSource::model; };
  return run_spec.backend == BackendKind::sim && is_calibrated(machine) &&
         (run_spec.draw_count > 0 || std::any_of(graph.kernels().begin(), graph.kernels().end(), is_measured));
}

void add_shipped_model_notes(Machine& machine, const Spec& spec) {
  const std::vector<std::filesystem::path> shipped_files = list_shipped_machine_files();
  const auto is_named = [&](const std::filesystem::path& file) { return file.stem() == to_lower_case(spec.name); };
  // Listing the files of a machine parses it again, which only a cluster file requires.
  const std::vector<std::filesystem::path> used_files =
      std::ranges::any_of(shipped_files, is_named) ? std::vector<std::filesystem::path>() : list_machine_files(spec);
  for (const std::filesystem::path& file : shipped_files) {
    if (is_named(file) || std::ranges::contains(used_files, file)) {
      machine.notes.push_back(fmt::format("the shipped model {} describes one particular node, and other nodes of its "
                                          "type differ; `schedlab calibrate` measures yours",
                                          file.stem().string()));
    }
  }
}

std::string format_current_utc_time() {
  using namespace std::chrono;
  const auto microsecond_count = duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(std::time_t{microsecond_count / 1'000'000}),
                     microsecond_count % 1'000'000);
}

RunInfo make_run_info(const Result& result, bool modelled_durations) {
  return {.backend = get_enum_name(result.backend),
          .workload = result.workload,
          .machine = result.machine,
          .policy = result.policy,
          .settings = result.settings,
          .verified = result.backend == BackendKind::real ? std::optional(result.verified) : std::nullopt,
          .stand_ins = result.stand_ins,
          .extrapolated = result.extrapolated,
          .modelled_durations = modelled_durations};
}

// Calls run_problem(), after giving the whole problem to a policy whose schedule is fixed offline.
Result plan_and_run_problem(const RunSpec& run_spec, const Workload& workload, Problem problem,
                            ErrorModel* error_model) {
  const Spec& policy = run_spec.policy.spec;
  if (is_optimal_policy(policy)) {
    const auto start_time = std::chrono::steady_clock::now();
    const Optimum optimum = solve_optimum(policy, run_spec.machine.spec, problem);
    const std::chrono::duration<double> solver_time = std::chrono::steady_clock::now() - start_time;
    problem.policy = optimum.policy;
    Result result = run_problem(run_spec, workload, std::move(problem));
    result.setup_time += solver_time.count();
    add_optimum_keys(result, optimum);
    return result;
  }
  if (is_schedule_file(policy.name) && problem.graph.has_jobs()) {
    problem.policy = load_schedule_policy(policy, &problem);
  }
  return run_problem(run_spec, workload, std::move(problem), nullptr, error_model);
}

// `call_function` runs its argument, in this process or in another, and returns a ChildOutcome.
template <class Caller>
Result execute_with(const RunSpec& run_spec, const InputCheck& check, const Caller& call_function) {
  const PolicyChoice policy = load_policy(run_spec.policy.spec);
  const ChildOutcome outcome = call_function([&] {
    InputCache inputs;
    return format_result_line(execute_run(run_spec, policy, inputs, check));
  });
  if (outcome.termination == ChildOutcome::Termination::input_error) {
    throw InputError(outcome.text);
  }
  if (outcome.termination != ChildOutcome::Termination::returned) {
    discard_trace(run_spec.trace); // The run may have ended while it was loading its inputs.
  }
  return parse_child_result(run_spec, outcome, {.policy_hash = policy.digest});
}

} // namespace

bool is_recorded_machine(const Spec& spec) { return to_lower_case(spec.name) == "recorded"; }

void discard_trace(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    return;
  }
  std::error_code error;
  if (std::filesystem::is_symlink(file, ignored)) {
    std::filesystem::resize_file(file, 0, error);
  } else {
    std::filesystem::remove(file, error);
  }
  if (error) {
    throw RunError(fmt::format("{}: cannot remove the previous trace: {}", file.string(), error.message()));
  }
}

Result make_blank_result(const RunSpec& run_spec) {
  return {.workload = run_spec.workload.label,
          .machine = run_spec.machine.label,
          .policy = run_spec.policy.label,
          .backend = run_spec.backend,
          .settings = run_spec.settings,
          .repeat = run_spec.repeat};
}

Result relabel_result(Result stored, const RunSpec& run_spec, const Provenance& identity) {
  stored.workload = run_spec.workload.label;
  stored.machine = run_spec.machine.label;
  stored.policy = run_spec.policy.label;
  stored.trace.clear();
  stored.provenance.workload_path = identity.workload_path;
  stored.provenance.machine_path = identity.machine_path;
  stored.provenance.policy_path = identity.policy_path;
  stored.provenance.date = format_current_utc_time(); // It must replace any older result with these labels.
  return stored;
}

Machine load_run_machine(const RunSpec& run_spec, const Workload& workload, bool policy_uses_estimates) {
  const Spec& spec = run_spec.machine.spec;
  if (is_local(spec)) {
    return load_local_machine(spec, workload, needs_models(run_spec, policy_uses_estimates));
  }
  Machine machine = load_machine(spec, workload.graph);
  if (machine.network == Network::links) {
    add_shipped_model_notes(machine, spec);
  }
  return machine;
}

void require_models(const RunSpec& run_spec, const Costs& costs, bool policy_uses_estimates) {
  if (costs.get_missing_models().empty() || !needs_models(run_spec, policy_uses_estimates)) {
    return;
  }
  std::string message = fmt::format("{} cannot run on {}:", run_spec.workload.label, run_spec.machine.label);
  constexpr std::size_t max_reason_count = 20;
  std::set<std::string_view> reasons; // Variants of one kernel have the same reason.
  for (const MissingModel& model : costs.get_missing_models()) {
    if (reasons.insert(model.reason).second && reasons.size() <= max_reason_count) {
      message += "\n  " + model.reason;
    }
  }
  if (reasons.size() > max_reason_count) {
    message += fmt::format("\n  and {} more", reasons.size() - max_reason_count);
  }
  if (costs.get_machine().network != Network::links) {
    throw InputError(message + "\nThis machine has no kernel timings, and runs only costs stated in seconds or flops. "
                               "Use a calibrated machine, such as h100, or h100:nodes=N for a cluster");
  }
  throw InputError(fmt::format("{}\nTo measure the missing kernels, run this on that hardware:\n"
                               "  schedlab calibrate --workload {} --machine {} -o calibrated.json",
                               message, quote_shell_word(run_spec.workload.spec.text()),
                               quote_shell_word(run_spec.machine.spec.text())));
}

Result run_problem(const RunSpec& run_spec, const Workload& workload, Problem problem, Backend* backend,
                   ErrorModel* error_model) {
  const std::unique_ptr<Backend> default_backend = make_backend(run_spec.backend, {.make_program = workload.program});
  backend = backend != nullptr ? backend : default_backend.get();
  const bool uses_recorded_bound = !backend->has_modelled_durations();
  problem.keep_events = uses_recorded_bound || !run_spec.trace.empty() || run_spec.receive_trace;
  const RunOutcome outcome = backend->run(problem);
  const Record& record = outcome.record;
  Result result = make_blank_result(run_spec);
  result.verified = outcome.is_verified;
  result.stand_ins = outcome.has_synthetic_kernels;
  if (record.failure.empty()) {
    set_derived_metrics(result, problem, record, uses_recorded_bound);
  } else {
    result.status = record.failure;
  }
  result.tasks = problem.graph.tasks().size();
  result.makespan = record.makespan;
  result.setup_time = record.planning_time;
  result.bytes_transferred = record.bytes_transferred;
  result.utilisation = compute_utilisation(std::accumulate(record.busy.begin(), record.busy.end(), 0.0),
                                           record.makespan, problem.machine.workers().size());
  result.extrapolated = problem.machine.extrapolated;
  result.extrapolated.insert(result.extrapolated.end(), problem.costs.get_fitted_models().begin(),
                             problem.costs.get_fitted_models().end());
  result.notes = workload.notes;
  result.notes.insert(result.notes.end(), problem.machine.notes.begin(), problem.machine.notes.end());
  if (!run_spec.trace.empty() || run_spec.receive_trace) {
    Trace trace = make_trace(problem.graph, problem.machine, record, make_run_info(result, !uses_recorded_bound));
    if (!run_spec.trace.empty()) {
      write_trace(trace, run_spec.trace);
      result.trace = run_spec.trace.string();
    }
    if (run_spec.receive_trace) {
      run_spec.receive_trace(std::move(trace));
    }
  }
  if (error_model != nullptr && result.ok() && result.makespan > 0) {
    set_prediction(result, problem, record, run_spec.draw_count, *error_model);
  }
  return result;
}

Result execute_run(const RunSpec& run_spec, PolicyChoice policy, InputCache& inputs, const InputCheck& check) {
  const Workload& workload = inputs.load_workload(run_spec);
  const Costs& costs = inputs.load_costs(run_spec, policy.uses_estimates);
  require_models(run_spec, costs, policy.uses_estimates);
  if (check) {
    check(workload, costs);
  }
  discard_trace(run_spec.trace); // If this run is killed, no stale trace of an earlier run may remain.
  const std::string policy_name = policy.name;
  Result result = plan_and_run_problem(
      run_spec, workload, {workload.graph, costs.get_machine(), costs, std::move(policy), run_spec.settings},
      has_prediction(run_spec, workload.graph, costs.get_machine()) ? &inputs.load_error_model(run_spec) : nullptr);
  result.setup_time += inputs.get_build_time();
  result.policy_name = to_lower_case(policy_name) == to_lower_case(run_spec.policy.spec.name) ? "" : policy_name;
  return result;
}

void set_provenance(Result& result, Provenance identity) {
  result.provenance = std::move(identity);
  result.provenance.schedlab = get_version();
  result.provenance.host = get_host_name();
  result.provenance.date = format_current_utc_time();
}

Result parse_child_result(const RunSpec& run_spec, const ChildOutcome& outcome, Provenance identity) {
  using Termination = ChildOutcome::Termination;
  Result result =
      outcome.termination == Termination::returned ? parse_result(outcome.text) : make_blank_result(run_spec);
  if (outcome.termination == Termination::died || outcome.termination == Termination::timed_out) {
    result.status = fmt::format("the run of policy {} {}{}", run_spec.policy.label, outcome.text,
                                outcome.termination == Termination::timed_out ? "; --time-limit raises it" : "");
  } else if (outcome.termination != Termination::returned) {
    result.status = fmt::format("the run of policy {} failed: {}", run_spec.policy.label, outcome.text);
  }
  set_provenance(result, std::move(identity));
  return result;
}

Result run_isolated(const RunSpec& run_spec, Seconds time_limit, const InputCheck& check) {
  return execute_with(run_spec, check, [&](const auto& function) {
    const auto run = [&] {
      if (run_spec.backend == BackendKind::sim) {
        reduce_heap_page_faults();
      }
      return function();
    };
    return run_in_child(run, time_limit);
  });
}

Result run_in_process(const RunSpec& run_spec, const InputCheck& check) {
  return execute_with(run_spec, check, capture_outcome);
}

} // namespace schedlab
