#include "experiments/replay/trace_edits.hpp"

#include "traces/embedded_durations.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace schedlab {
namespace {

// Lists the completed tasks of each worker in ascending order of get_key(task), and then of task index.
template <class GetWorker, class GetKey> Plan build_plan(const Trace& trace, GetWorker get_worker, GetKey get_key) {
  Plan plan(trace.workers.size());
  for (const Task task : IdRange<Task>(trace.tasks.size())) {
    if (trace.tasks[task].has_run()) {
      plan[get_worker(task)].push_back(task);
    }
  }
  for (std::vector<Task>& tasks : plan) {
    std::ranges::stable_sort(tasks, {}, get_key);
  }
  return plan;
}

// Returns the placement and order of the run, from the parts of `trace` that an edit of its task records leaves
// unchanged. Returns nothing if `trace` has no such part.
std::optional<Plan> find_recorded_plan(const Trace& trace) {
  const std::size_t task_count = trace.tasks.size();
  if (trace.recorded_workers.size() == task_count && task_count > 0) {
    return build_plan(
        trace,
        [&](Task task) {
          return trace.recorded_workers[task] == no_worker ? trace.tasks[task].worker : trace.recorded_workers[task];
        },
        [&](Task task) { return std::tie(trace.tasks[task].start, trace.tasks[task].end, trace.tasks[task].order); });
  }
  std::vector<const Decision*> last_commits(task_count);
  for (const Decision& decision : trace.decisions) {
    if (decision.kind == Decision::Kind::commit && decision.what < task_count &&
        decision.where < trace.workers.size()) {
      last_commits[decision.what] = &decision;
    }
  }
  for (const Task task : IdRange<Task>(task_count)) {
    if (trace.tasks[task].has_run() && last_commits[task] == nullptr) {
      return std::nullopt;
    }
  }
  return build_plan(
      trace, [&](Task task) { return last_commits[task]->where; }, [&](Task task) { return last_commits[task]; });
}

// Returns a task and the next one on its worker that it depends on, directly or through other workers' orders.
std::optional<std::pair<Task, Task>> find_order_conflict(const Trace& trace, const Plan& plan) {
  std::vector<Task> previous_tasks(trace.tasks.size(), no_task);
  for (const std::vector<Task>& tasks : plan) {
    for (std::size_t index = 1; index < tasks.size(); ++index) {
      previous_tasks[tasks[index]] = tasks[index - 1];
    }
  }
  // A depth-first search. A task's edges are its dependencies, and then its predecessor on its worker.
  enum class State : std::uint8_t { unvisited, on_stack, visited };
  std::vector<State> states(trace.tasks.size(), State::unvisited);
  std::vector<std::pair<Task, std::size_t>> stack; // Each task, with the number of its edges followed so far.
  const auto push_task = [&](Task task) {
    if (task != no_task && states[task] == State::unvisited) {
      states[task] = State::on_stack;
      stack.emplace_back(task, 0);
    }
  };
  for (const Task root : IdRange<Task>(trace.tasks.size())) {
    for (push_task(root); !stack.empty();) {
      const Task task = stack.back().first;
      const std::size_t edge_index = stack.back().second++;
      const std::vector<Task>& dependencies = trace.tasks[task].deps;
      if (edge_index > dependencies.size()) {
        states[task] = State::visited;
        stack.pop_back();
        continue;
      }
      const Task next = edge_index < dependencies.size() ? dependencies[edge_index] : previous_tasks[task];
      if (next == no_task || states[next] != State::on_stack) {
        push_task(next);
        continue;
      }
      // Dependencies lead to lower indices, so a cycle has an edge of a worker's order that leads to a higher one.
      for (const auto& [member, edge_count] : std::views::reverse(stack)) {
        if (edge_count > trace.tasks[member].deps.size() && previous_tasks[member] > member) {
          return std::pair(previous_tasks[member], member);
        }
      }
      return std::pair(next, task);
    }
  }
  return std::nullopt;
}

// Returns whether the `order` fields of each worker's tasks in `plan` are 0, 1, 2 and so on.
bool has_consecutive_orders(const Trace& trace, const Plan& plan) {
  return std::ranges::all_of(plan, [&](const std::vector<Task>& tasks) {
    return std::ranges::equal(tasks, std::views::iota(std::size_t{0}, tasks.size()), {},
                              [&](Task task) { return std::size_t{trace.tasks[task].order}; });
  });
}

// Sets `plan` and `is_schedule_edited`, and sets `timed_workers` to the recorded placement.
void find_schedule_edits(const Trace& trace, const Plan& recorded_plan, TraceEdits& edits) {
  std::vector<bool> is_order_edited(trace.tasks.size());
  std::vector<bool> has_edited_order(trace.workers.size());
  bool has_moved_task = false;
  edits.timed_workers.assign(trace.tasks.size(), no_worker);
  for (const Worker worker : IdRange<Worker>(recorded_plan.size())) {
    for (std::size_t index = 0; index < recorded_plan[worker].size(); ++index) {
      const Task task = recorded_plan[worker][index];
      const TraceTask& record = trace.tasks[task];
      edits.timed_workers[task] = worker;
      has_moved_task |= record.worker != worker;
      if (trace.has_task_order && record.order != index) {
        is_order_edited[task] = true;
        has_edited_order[record.worker] = true;
      }
    }
  }
  const auto get_worker = [&](Task task) { return trace.tasks[task].worker; };
  const auto get_times = [&](Task task) { return std::pair(trace.tasks[task].start, trace.tasks[task].end); };
  edits.plan = has_moved_task ? build_plan(trace, get_worker, get_times) : list_tasks_by_worker(trace);

  const bool has_edited_orders = std::ranges::contains(has_edited_order, true);
  if (trace.has_task_order && (has_edited_orders || has_moved_task)) {
    // A task that is given another's `order` is inserted before it.
    const Plan ordered_plan = build_plan(trace, get_worker, [&](Task task) {
      return std::tuple(trace.tasks[task].order, !is_order_edited[task], get_times(task));
    });
    // A moved task whose `order` is unchanged keeps a value that belongs to its former worker, unless the values
    // still form a complete schedule.
    if (has_consecutive_orders(trace, ordered_plan) &&
        (has_edited_orders || !find_order_conflict(trace, ordered_plan))) {
      edits.plan = ordered_plan;
    }
    for (const Worker worker : IdRange<Worker>(ordered_plan.size())) {
      if (has_edited_order[worker]) {
        edits.plan[worker] = ordered_plan[worker];
      }
    }
  }
  edits.is_schedule_edited = edits.plan != recorded_plan;
}

// Like find_schedule_edits(), for a run in which a task may have been committed several times.
void find_edits_with_attempts(const Trace& trace, TraceEdits& edits) {
  edits.plan = list_tasks_by_worker(trace);
  std::ranges::transform(trace.tasks, std::back_inserter(edits.timed_workers), &TraceTask::worker);
  std::set<std::pair<std::uint32_t, std::uint32_t>> commits;
  for (const Decision& decision : trace.decisions) {
    if (decision.kind == Decision::Kind::commit) {
      commits.emplace(decision.what, decision.where);
    }
  }
  for (const auto [worker, executions] : std::views::enumerate(list_executions_by_worker(trace))) {
    std::uint32_t order = 0;
    for (const TaskExecution& execution : executions) {
      if (execution.record->worker == static_cast<Worker>(worker)) {
        edits.is_schedule_edited |= (trace.has_task_order && execution.record->order != order) ||
                                    (!commits.empty() && !commits.contains({execution.task, execution.record->worker}));
        ++order;
      }
    }
  }
}

// Sets `is_modelled`. A duration that the costs do not explain was edited, and holds on the task's present worker.
void find_duration_edits(const Trace& trace, const Machine& machine, bool is_placement_known,
                         const ScriptFit& model_fit, TraceEdits& edits) {
  const EmbeddedDurations model(trace);
  for (const Task task : IdRange<Task>(trace.tasks.size())) {
    const TraceTask& record = trace.tasks[task];
    edits.is_modelled[task] = true;
    if (!record.has_run()) {
      continue;
    }
    const auto is_consistent = [&](WorkerClass worker_class) {
      return model.is_consistent(get_execution(trace, task), worker_class);
    };
    const WorkerClass recorded_class = machine.class_of(edits.timed_workers[task]);
    const WorkerClass present_class = machine.class_of(record.worker);
    if (model_fit.is_complete ? !model_fit.has_other_duration[task] : is_consistent(recorded_class)) {
      continue;
    }
    edits.timed_workers[task] = record.worker;
    if (present_class != recorded_class && is_consistent(present_class)) {
      continue;
    }
    const auto was_timed_on = [&](WorkerClass other) {
      return model.get_range(get_execution(trace, task), other).max != never && is_consistent(other);
    };
    if (!is_placement_known && std::any_of(machine.classes().begin(), machine.classes().end(), was_timed_on)) {
      edits.is_schedule_edited = true;
    } else {
      edits.is_modelled[task] = false;
      edits.are_times_edited = true;
    }
  }
}

} // namespace

TraceEdits find_trace_edits(const Trace& trace, const Verdict& verdict, const ScriptFit& model_fit) {
  TraceEdits edits{.are_times_edited = verdict.has_violation(Rule::overlap) || verdict.has_violation(Rule::dependency),
                   .is_modelled = std::vector<bool>(trace.tasks.size())};
  if (trace.recorded_busy_time) {
    constexpr double max_relative_error = 1e-9;
    edits.are_times_edited |=
        std::abs(compute_busy_time(trace) - *trace.recorded_busy_time) > max_relative_error * *trace.recorded_busy_time;
  }
  const bool has_attempts = !trace.attempts.empty();
  const std::optional<Plan> recorded_plan = has_attempts ? std::nullopt : find_recorded_plan(trace);
  if (has_attempts) {
    find_edits_with_attempts(trace, edits);
  } else {
    find_schedule_edits(trace, recorded_plan ? *recorded_plan : list_tasks_by_worker(trace), edits);
  }
  if (!recorded_plan && !has_attempts && trace.machine) {
    // Without a record of the placement, a moved task shows as a gap in `order`, or as an illegal execution.
    const bool has_moved_task = (trace.has_task_order && !has_consecutive_orders(trace, edits.plan)) ||
                                verdict.has_violation(Rule::overlap) || verdict.has_violation(Rule::stale_read);
    edits.is_schedule_edited |= has_moved_task;
    edits.are_timed_workers_known =
        !has_moved_task || has_modelled_durations(trace) || trace.machine->class_list.size() == 1;
  }
  if (trace.machine && has_modelled_durations(trace)) {
    find_duration_edits(trace, *trace.machine, recorded_plan.has_value() || has_attempts, model_fit, edits);
  }
  return edits;
}

void require_acyclic_plan(const Trace& trace, const Plan& plan) {
  if (const auto conflict = find_order_conflict(trace, plan)) {
    const TraceTask& earlier = trace.tasks[conflict->first];
    const TraceTask& later = trace.tasks[conflict->second];
    throw InputError(fmt::format("tasks[{}].order: {} is ordered before {} on {}, but cannot start until {} has ended",
                                 +conflict->first, earlier.name, later.name, trace.workers[earlier.worker].name,
                                 later.name));
  }
}

} // namespace schedlab
