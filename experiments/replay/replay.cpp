#include "experiments/replay/replay.hpp"

#include "experiments/replay/constrained_plan.hpp"
#include "experiments/replay/recorded_durations.hpp"
#include "experiments/replay/recorded_machine.hpp"
#include "experiments/replay/recorded_times.hpp"
#include "experiments/replay/replay_policies.hpp"
#include "experiments/runner/stages/key_usage.hpp"
#include "policies/loader/load_policy.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"
#include "traces/embedded_durations.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

// Returns the part of `label` before its parameters. Another tool's label need not parse as a spec.
std::string get_label_name(const std::string& label) { return to_lower_case(label.substr(0, label.find(':'))); }

// Returns `label` as a spec if it names one of the built-in `kinds`.
template <class Kind> std::optional<Spec> find_builtin_spec(const std::string& label, const std::vector<Kind>& kinds) {
  return std::ranges::count(kinds, get_label_name(label), &Kind::name) > 0 ? std::optional(Spec::parse(label))
                                                                           : std::nullopt;
}

bool is_same_graph(const Graph& a, const Graph& b) {
  const auto is_same_access = [](const Access& x, const Access& y) { return x.datum == y.datum && x.mode == y.mode; };
  const auto is_same_task = [&](Task task) {
    return a[a.kernel(task)].name == b[b.kernel(task)].name && a.get_demand(task) == b.get_demand(task) &&
           a.get_release_time(task) == b.get_release_time(task) &&
           std::ranges::equal(a.predecessors(task), b.predecessors(task)) &&
           std::ranges::equal(a.accesses(task), b.accesses(task), is_same_access);
  };
  return a.tasks().size() == b.tasks().size() && a.data().size() == b.data().size() &&
         std::ranges::all_of(a.tasks(), is_same_task) &&
         std::ranges::all_of(a.data(), [&](Datum datum) { return a[datum].bytes == b[datum].bytes; });
}

// Returns the workload of a real replay, with its code, or nothing if the recorded graph runs on synthetic kernels.
std::optional<Workload> rebuild_workload(const Trace& trace, const Graph& recorded, const ReplayRequest& request) {
  const std::string& label = trace.run.workload;
  const auto spec = request.workload ? request.workload : find_builtin_spec(label, get_workload_kinds());
  if (!spec) {
    if (is_plugin(get_label_name(label))) {
      throw InputError(fmt::format("the recorded workload {} is a plugin, which is never loaded from a trace; "
                                   "if you trust it, name it with --workload",
                                   label));
    }
    return std::nullopt;
  }
  Workload rebuilt = load_workload(*spec, trace.run.settings.seed);
  if (!is_same_graph(rebuilt.graph, recorded)) {
    throw InputError(fmt::format("workload {} does not build the graph that the trace records", spec->text()));
  }
  return rebuilt;
}

// Returns, for each recorded worker, the worker of `machine` with the same name, or else with the same index. Returns
// nothing if they cannot run `recorded_plan` with the core sets of `trace`.
std::optional<std::vector<Worker>> map_workers(const Trace& trace, const Plan& recorded_plan, const Machine& recorded,
                                               const Machine& machine, const Costs& costs) {
  std::map<std::string, Worker> workers_by_name;
  for (const Worker worker : machine.workers()) {
    workers_by_name[machine[worker].name] = worker;
  }
  if (recorded_plan.size() != workers_by_name.size()) {
    return std::nullopt;
  }
  const bool has_same_names = std::ranges::all_of(
      recorded.worker_list, [&](const WorkerInfo& info) { return workers_by_name.contains(info.name); });
  std::vector<Worker> targets;
  targets.reserve(recorded_plan.size());
  for (const Worker worker : recorded.workers()) {
    targets.push_back(has_same_names ? workers_by_name[recorded[worker].name] : worker);
  }
  for (const Worker worker : recorded.workers()) {
    const Worker target = targets[worker];
    const auto can_help = [&](Worker helper) {
      return machine.memory(targets[helper]) == machine.memory(target) &&
             machine.class_of(targets[helper]) == machine.class_of(target);
    };
    const auto can_run = [&](Task task) {
      return costs.get_eligibility().can_run(task, target) &&
             std::ranges::all_of(trace.get_details(task).helpers, can_help);
    };
    if (machine.kind(target) != recorded.kind(worker) || !std::ranges::all_of(recorded_plan[worker], can_run)) {
      return std::nullopt;
    }
  }
  return targets;
}

bool has_same_memories(const Machine& a, const Machine& b) {
  const auto is_same_worker = [](const WorkerInfo& x, const WorkerInfo& y) {
    return x.name == y.name && x.memory == y.memory;
  };
  return std::ranges::equal(a.memory_list, b.memory_list, {}, &MemoryInfo::capacity, &MemoryInfo::capacity) &&
         std::ranges::equal(a.worker_list, b.worker_list, is_same_worker);
}

RunSpec make_replay_run_spec(const Trace& trace, const ReplayRequest& request) {
  RunSpec run{.backend = request.backend, .settings = trace.run.settings, .trace = request.trace};
  run.workload.label = trace.run.workload;
  run.workload.spec.name = trace.run.workload;
  run.machine.label = trace.run.machine;
  run.machine.spec.name = trace.run.machine;
  if (request.machine) {
    run.machine = *request.machine;
  }
  if (request.backend == BackendKind::real) { // Real kernels take their own time.
    const RunSettings defaults;
    run.settings.durations = defaults.durations;
    run.settings.duration_cv = defaults.duration_cv;
    run.settings.duration_distribution = defaults.duration_distribution;
  }
  const std::string& policy = trace.run.policy;
  run.policy.label = request.policy                  ? request.policy->text()
                     : policy.starts_with("replay(") ? policy
                                                     : "replay(" + policy + ")";
  return run;
}

// The results of analysing a trace in the parent process.
struct TraceAnalysis {
  Workload workload; // The recorded graph.
  TraceEdits edits{};
  std::optional<ScriptParameters> script{}; // Set if the logged decisions reproduce the task records.
};

// The run of a replay. It may start SimGrid or CUDA, so it belongs in a child process.
class Replay {
public:
  Replay(const Trace& trace, const ReplayRequest& request, const TraceAnalysis& analysis)
      : trace_(trace), request_(request), analysis_(analysis), edits_(analysis.edits),
        run_(make_replay_run_spec(trace, request)),
        rebuilt_workload_(request.backend == BackendKind::real
                              ? rebuild_workload(trace, analysis.workload.graph, request)
                              : std::nullopt),
        workload_(rebuilt_workload_ ? *rebuilt_workload_ : analysis.workload), recorded_(get_recorded_machine(trace)) {}

  Result run() {
    std::optional<PolicyChoice> policy;
    if (request_.policy) {
      policy = load_policy(*request_.policy);
    }
    Machine machine = load_target_machine(policy && policy->uses_estimates);
    if (!machine.has_failures()) {
      run_.settings.failure_model = RunSettings().failure_model;
    }
    const bool runs_script =
        analysis_.script && !policy && (!request_.machine || machine_to_json(machine) == machine_to_json(recorded_));
    Result result = runs_script ? run_script(*analysis_.script) : run_policy(std::move(policy), machine);
    result.notes.insert(result.notes.begin(), notes_.begin(), notes_.end());
    return result;
  }

private:
  Result run_script(const ScriptParameters& parameters) {
    const Costs costs(workload_.graph, recorded_);
    SimulatedBackend backend(make_script_durations(trace_, parameters));
    notes_.push_back(fmt::format("the logged decisions are repeated, and all {} tasks took their recorded time",
                                 trace_.tasks.size()));
    return run_problem(run_, workload_, {workload_.graph, recorded_, costs, make_script_policy(trace_), run_.settings},
                       &backend);
  }

  // Runs `policy`, or else the schedule that the trace states.
  Result run_policy(std::optional<PolicyChoice> policy, Machine& machine) {
    const bool is_simulated = request_.backend == BackendKind::sim;
    const bool is_what_if = policy || request_.machine || edits_.is_schedule_edited || edits_.are_times_edited;
    RecordedDurations durations(trace_, workload_.graph, recorded_, edits_, is_what_if);
    durations.apply_to(machine);
    const bool uses_recorded_durations = is_simulated && durations.differs_from_model();
    if (uses_recorded_durations && (is_what_if || trace_.run.backend != "sim")) {
      machine.extrapolated.push_back(
          fmt::format("durations come from a trace of {} on the {} back end", trace_.run.policy, trace_.run.backend));
    }
    const Costs costs(workload_.graph, machine);
    if (!policy) {
      policy = choose_recorded_policy(machine, costs);
    }
    if (!follows_plan_) {
      require_models(run_, costs, policy->uses_estimates);
    }

    Problem problem{workload_.graph, machine, costs, std::move(*policy), run_.settings};
    DurationModel model;
    if (uses_recorded_durations) {
      model.recorded_duration = [&](Task task, Worker worker) {
        const RecordedDurations::Duration duration = durations.get_duration(task, worker);
        if (duration.value < 0 && costs.get_mean_duration(task, worker) == never) {
          require_models(run_, costs, true);
        }
        return duration.is_base ? -1 : duration.value;
      };
      model.base_duration = [&](Task task, Worker worker) { return durations.get_duration(task, worker).value; };
    }
    const bool uses_recorded_delays = is_simulated && !is_what_if && request_.delays != DelaySource::model;
    TransferCounts transfer_counts;
    if (uses_recorded_delays) {
      use_recorded_starts(trace_, problem.policy, model, transfer_counts);
    }
    SimulatedBackend simulated_backend(std::move(model));
    Result result = run_problem(run_, workload_, std::move(problem), is_simulated ? &simulated_backend : nullptr);

    std::ranges::copy(durations.describe_sources(), std::back_inserter(notes_));
    if (uses_recorded_delays) {
      notes_.emplace_back("each task is delayed until its recorded start");
      if (transfer_counts.recorded + transfer_counts.modelled > 0) {
        notes_.push_back(fmt::format("{} transfers took their recorded time, and {} had none and took the model's",
                                     transfer_counts.recorded, transfer_counts.modelled));
      }
    } else if (is_simulated) {
      notes_.emplace_back(uses_recorded_durations
                              ? "transfers and delays come from the machine's model"
                              : "durations, transfers and delays come from the machine's model, as in a direct run");
    }
    return result;
  }

  Machine load_target_machine(bool policy_uses_estimates) const {
    if (!request_.machine) {
      return recorded_;
    }
    Machine machine = is_recorded_machine(*request_.machine)
                          ? apply_overrides(recorded_, Options(*request_.machine, list_override_parameters()))
                          : load_run_machine(run_, workload_, policy_uses_estimates);
    require_effective_machine_keys(*request_.machine, machine, workload_.graph);
    return machine;
  }

  PolicyChoice choose_recorded_policy(const Machine& machine, const Costs& costs) {
    if (const std::string_view feature = find_unplannable_feature(trace_, machine); !feature.empty()) {
      const auto spec = find_builtin_spec(trace_.run.policy, get_policy_kinds());
      if (!spec || !request_.machine || edits_.is_schedule_edited) {
        throw InputError(fmt::format(
            "a fixed placement and order cannot be replayed with {}; name a policy with --policy", feature));
      }
      return choose_policy_again(*spec, fmt::format("a fixed placement cannot be replayed with {}", feature));
    }
    if (const auto targets = map_workers(trace_, edits_.plan, recorded_, machine, costs)) {
      follows_plan_ = true;
      if (has_task_constraints(trace_)) {
        notes_.emplace_back(edits_.is_schedule_edited
                                ? "the edited placement and order are followed"
                                : "placement, order and core sets are kept; any prefetches and victims are new");
        return make_constrained_plan_policy(trace_, edits_.plan, edits_.is_schedule_edited, *targets);
      }
      Plan plan(targets->size());
      for (const Worker worker : recorded_.workers()) {
        plan[(*targets)[worker]] = edits_.plan[worker];
      }
      if (edits_.is_schedule_edited) {
        notes_.emplace_back("the placement or order was edited, so it runs as a static plan with its own prefetches");
        return make_static_policy(std::move(plan), costs.get_missing_models().empty());
      }
      const bool uses_recorded_transfers = has_same_memories(recorded_, machine);
      if (!uses_recorded_transfers) {
        notes_.emplace_back("placement and order are kept; the memories differ, so prefetches and victims are new");
      } else if (request_.machine) {
        notes_.emplace_back("placement, order, prefetches and victims are kept");
      }
      return make_plan_policy(trace_, std::move(plan), uses_recorded_transfers);
    }
    if (!request_.machine) {
      reject_ineligible_task(costs);
    }
    const auto spec = find_builtin_spec(trace_.run.policy, get_policy_kinds());
    if (!spec || edits_.is_schedule_edited) {
      throw InputError(fmt::format("the {} placement does not fit machine {}; name a policy with --policy",
                                   edits_.is_schedule_edited ? "edited" : "recorded", machine.name));
    }
    return choose_policy_again(*spec, "the recorded placement does not fit this machine");
  }

  PolicyChoice choose_policy_again(const Spec& spec, std::string_view cause) {
    notes_.push_back(fmt::format("{}, so {} ran again", cause, spec.text()));
    run_.policy = spec;
    return choose_builtin_policy(spec);
  }

  void reject_ineligible_task(const Costs& costs) const {
    for (const Task id : workload_.graph.tasks()) {
      if (const TraceTask& task = trace_.tasks[id]; !costs.get_eligibility().can_run(id, task.worker)) {
        throw InputError(fmt::format("tasks[{}].worker: {} cannot run on worker {} ({})", +id, task.name, +task.worker,
                                     trace_.workers[task.worker].name));
      }
    }
  }

  const Trace& trace_;
  const ReplayRequest& request_;
  const TraceAnalysis& analysis_;
  const TraceEdits& edits_;
  RunSpec run_;
  std::optional<Workload> rebuilt_workload_;
  const Workload& workload_;
  Machine recorded_;
  bool follows_plan_ = false;
  std::vector<std::string> notes_;
};

void validate_request(const Trace& trace, const ReplayRequest& request) {
  if (request.workload && request.backend == BackendKind::sim) {
    throw InputError("--workload names the code of a real replay; a simulation takes its graph from the trace");
  }
  if (request.delays != DelaySource::automatic && request.backend == BackendKind::real) {
    throw InputError("--delays has no effect with --backend real, whose overheads and transfers take their own time");
  }
  if (request.delays == DelaySource::recorded && (request.policy || request.machine)) {
    throw InputError(fmt::format("--delays recorded cannot be combined with {}: the recorded delays hold only for the "
                                 "recorded schedule and machine",
                                 request.policy ? "--policy" : "--machine"));
  }
  if (const auto completed_count = static_cast<std::size_t>(std::ranges::count_if(trace.tasks, &TraceTask::has_run));
      completed_count < trace.tasks.size() && !request.policy) {
    throw InputError(fmt::format("the trace is incomplete: only {} of its {} tasks ran; with --policy, that policy "
                                 "runs them all",
                                 completed_count, trace.tasks.size()));
  }
}

// Appends warnings about the trace to `notes`.
TraceAnalysis analyse_trace(const Trace& trace, const ReplayRequest& request, std::vector<std::string>& notes) {
  const Verdict verdict = check_trace(trace);
  TraceAnalysis analysis{{make_graph_from_trace(trace)}};
  const Graph& graph = analysis.workload.graph;
  const bool is_simulated = request.backend == BackendKind::sim;
  ScriptFit fit =
      is_simulated && has_modelled_durations(trace) ? fit_script(trace, graph, false, request.time_limit) : ScriptFit();
  analysis.edits = find_trace_edits(trace, verdict, fit);
  const TraceEdits& edits = analysis.edits;
  if (is_simulated && !edits.are_timed_workers_known) {
    throw InputError("the placement was edited, and the trace has no \"recorded_workers\" to tell on which class of "
                     "worker each duration was measured; add that list, with each task's original `worker`");
  }
  // The times of an edited schedule are those of the recorded one, so its violations are expected.
  if (!verdict.is_legal() && !edits.is_schedule_edited) {
    notes.push_back(verdict.format_warning());
  }
  if (request.policy) {
    if (edits.is_schedule_edited) {
      notes.emplace_back("the edited placement and order have no effect, because --policy makes its own");
    }
    return analysis;
  }
  if (edits.is_schedule_edited && has_core_sets(trace)) {
    throw InputError("an edited placement or order cannot be replayed with tasks that have several cores; name a "
                     "policy with --policy");
  }
  require_acyclic_plan(trace, edits.plan);
  if (edits.is_schedule_edited || edits.are_times_edited) {
    if (request.delays == DelaySource::recorded) {
      throw InputError("--delays recorded cannot apply to an edited trace: the recorded delays hold only for the "
                       "recorded schedule and durations");
    }
    return analysis;
  }
  const bool expects_script = is_simulated && !request.machine && !trace.decisions.empty();
  if (expects_script && !fit.is_exact) {
    fit = fit_script(trace, graph, true, request.time_limit);
  }
  if (fit.is_exact) {
    analysis.script = fit.parameters;
  } else if (expects_script && trace.outages.empty() && trace.pstate_changes.empty()) {
    notes.emplace_back("the recorded decisions do not lead to the recorded run, so its placement and order are "
                       "followed instead");
  }
  return analysis;
}

} // namespace

Result replay_trace(const Trace& trace, const ReplayRequest& request) {
  validate_request(trace, request);
  std::vector<std::string> notes;
  const TraceAnalysis analysis = analyse_trace(trace, request, notes);
  const ChildOutcome outcome =
      run_in_child([&] { return format_result_line(Replay(trace, request, analysis).run()); }, request.time_limit);
  if (outcome.termination == ChildOutcome::Termination::input_error) {
    throw InputError(outcome.text);
  }
  Result result = parse_child_result(make_replay_run_spec(trace, request), outcome);
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  return result;
}

} // namespace schedlab
