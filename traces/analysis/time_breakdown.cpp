// The idle time of workers and the waiting time of tasks, by cause.
#include "traces/analysis/causes.hpp"
#include "traces/analysis/executions.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// The intervals during which the policy held a ready task that a given worker could run.
class HeldTaskIntervals {
public:
  explicit HeldTaskIntervals(const Trace& trace) : trace_(trace), pinned_(trace.workers.size()) {}

  void add_task(const TraceTask& task, Seconds from, Seconds to) {
    if (task.pinned < pinned_.size()) {
      pinned_[task.pinned].add_interval(from, to);
      return;
    }
    if (const std::vector<Seconds>& costs = trace_.kernels[task.kernel].costs; std::ranges::contains(costs, never)) {
      for (const Worker worker : IdRange<Worker>(pinned_.size())) {
        const bool has_class = trace_.machine && worker < trace_.machine->workers().size();
        if (const std::size_t column = has_class ? +trace_.machine->class_of(worker) : +worker;
            column < costs.size() && costs[column] != never) {
          pinned_[worker].add_interval(from, to);
        }
      }
      return;
    }
    if (trace_.kernels[task.kernel].on_cpu) {
      for_cpus_.add_interval(from, to);
    }
    if (trace_.kernels[task.kernel].on_cuda) {
      for_gpus_.add_interval(from, to);
    }
  }
  void finalize() {
    for_cpus_.finalize();
    for_gpus_.finalize();
    std::ranges::for_each(pinned_, &IntervalSet::finalize);
  }
  Seconds get_length_within(Worker worker, Seconds from, Seconds to) const {
    const IntervalSet& unpinned = trace_.workers[worker].kind == "cuda" ? for_gpus_ : for_cpus_;
    return from < to ? std::clamp(pinned_[worker].get_length_within(from, to, unpinned), 0.0, to - from) : 0;
  }

private:
  const Trace& trace_;
  IntervalSet for_cpus_;
  IntervalSet for_gpus_;
  std::vector<IntervalSet> pinned_; // By worker: tasks that are pinned, or whose costs forbid other workers.
};

HeldTaskIntervals collect_held_intervals(const CauseIndex& causes, Seconds run_end) {
  const Trace& trace = causes.get_trace();
  HeldTaskIntervals intervals(trace);
  for (const TaskExecution& execution : list_executions(trace)) {
    const TaskStateTimes times = causes.get_state_times(execution);
    intervals.add_task(trace.tasks[execution.task], times.ready, times.committed);
  }
  for (const TraceTask& task : trace.tasks) {
    if (!task.has_run() && task.ready >= 0) {
      intervals.add_task(task, task.ready, task.committed >= 0 ? task.committed : run_end);
    }
  }
  intervals.finalize();
  return intervals;
}

// What precedes a start on one worker, from the end of the worker's previous execution.
struct IdleGap {
  Worker worker;
  Seconds from;
  Seconds detection_time; // Of the previous execution's end.
  TaskStateTimes next;
  Seconds cores_free; // When the next execution's last worker became free; from next.committed to next.reserved.
  Seconds start;
};

// Splits the part of `gap` in which its worker is up by the state of the next execution. The time until that is
// committed is passed to add_uncommitted(from, to), and all other time to add_time(cause, duration).
void split_idle_gap(const CauseIndex& causes, const IdleGap& gap, const auto& add_time, const auto& add_uncommitted) {
  const IntervalSet& outages = causes.get_outages(gap.worker);
  add_time(IdleCause::down, std::max(0.0, outages.get_length_within(gap.from, gap.start)));
  outages.visit_gaps(gap.from, gap.start, [&](Seconds from, Seconds to) {
    const Seconds offer_time = std::clamp(gap.detection_time, from, to);
    add_uncommitted(offer_time, std::clamp(gap.next.committed, offer_time, to));
    add_time(IdleCause::cores, compute_overlap(offer_time, to, gap.next.committed, gap.cores_free));
    add_time(IdleCause::memory, compute_overlap(offer_time, to, gap.cores_free, gap.next.reserved));
    add_time(IdleCause::data, compute_overlap(offer_time, to, gap.next.reserved, gap.next.launched));
    add_time(IdleCause::overhead, offer_time - from + compute_overlap(offer_time, to, gap.next.launched, to));
  });
}

} // namespace

const char* get_enum_name(IdleCause cause) {
  constexpr std::array names{"no ready task",
                             "waiting for data",
                             "waiting for memory",
                             "left idle by the policy",
                             "overheads",
                             "waiting for other cores",
                             "down"};
  return names.at(static_cast<std::size_t>(cause));
}

const char* get_enum_name(WaitCause cause) {
  constexpr std::array names{"its worker ran other tasks",
                             "its worker idled before an earlier task",
                             "its worker was down",
                             "the policy held it",
                             "memory or a lock",
                             "input transfers",
                             "overheads"};
  return names.at(static_cast<std::size_t>(cause));
}

std::vector<IdleTimes> compute_idle_times(const Trace& trace) { return compute_idle_times(CauseIndex(trace)); }

std::vector<IdleTimes> compute_idle_times(const CauseIndex& causes) {
  const Trace& trace = causes.get_trace();
  const Seconds run_end = get_run_duration(trace);
  const HeldTaskIntervals held_intervals = collect_held_intervals(causes, run_end);
  std::vector<IdleTimes> idle;
  idle.reserve(trace.workers.size());
  for (const std::vector<TaskExecution>& executions : list_executions_by_worker(trace)) {
    const auto worker = static_cast<Worker>(idle.size());
    IdleTimes& totals = idle.emplace_back();
    const auto add_time = [&](IdleCause cause, Seconds time) { totals[static_cast<std::size_t>(cause)] += time; };
    const auto add_uncommitted = [&](Seconds from, Seconds to) {
      const Seconds withheld_time = held_intervals.get_length_within(worker, from, to);
      add_time(IdleCause::policy, withheld_time);
      add_time(IdleCause::no_ready_task, to - from - withheld_time);
    };
    Seconds previous_end = 0;
    Seconds detection_time = 0;
    for (const TaskExecution& execution : executions) {
      const TaskStateTimes times = causes.get_state_times(execution);
      const Seconds cores_free = execution.helpers.empty() ? 0 : causes.get_previous_activity(execution).end;
      split_idle_gap(causes,
                     {worker, previous_end, detection_time, times,
                      std::clamp(cores_free, times.committed, times.reserved), execution.start},
                     add_time, add_uncommitted);
      previous_end = execution.end;
      detection_time = get_detection_time(*execution.record);
    }
    split_idle_gap(causes,
                   {worker, previous_end, detection_time, {run_end, run_end, run_end, run_end}, run_end, run_end},
                   add_time, add_uncommitted);
  }
  return idle;
}

std::vector<WaitTimes> compute_wait_times(const CauseIndex& causes) {
  const Trace& trace = causes.get_trace();
  const std::vector<TaskExecution> executions = list_executions(trace);
  std::vector<IntervalSet> busy_intervals(trace.workers.size());
  for (const TaskExecution& execution : executions) {
    execution.visit_workers(
        [&](Worker worker) { busy_intervals[worker].add_interval(execution.start, execution.end); });
  }
  std::ranges::for_each(busy_intervals, &IntervalSet::finalize);

  std::vector<WaitTimes> waits(count_execution_indices(trace));
  for (const TaskExecution& execution : executions) {
    WaitTimes& wait = waits[get_execution_index(trace, execution)];
    const auto add_wait = [&](WaitCause cause, Seconds time) { wait[static_cast<std::size_t>(cause)] += time; };
    const TaskStateTimes times = causes.get_state_times(execution);
    const Activity previous = causes.get_previous_activity(execution);
    const Worker worker = causes.get_last_free_worker(execution);
    const Seconds free_time = std::clamp(previous.end, times.ready, execution.start);
    const Seconds busy_time = busy_intervals[worker].get_length_within(times.ready, free_time);
    const Seconds down_time = causes.get_outages(worker).get_length_within(times.ready, free_time);
    add_wait(WaitCause::worker_busy, busy_time);
    add_wait(WaitCause::worker_down, down_time);
    add_wait(WaitCause::worker_idle, std::max(0.0, free_time - times.ready - busy_time - down_time));
    const Seconds detection_time =
        previous.kind == Activity::Kind::none ? 0 : get_detection_time(*get_activity_execution(trace, previous).record);
    split_idle_gap(
        causes, {worker, free_time, detection_time, times, times.committed, execution.start},
        [&](IdleCause cause, Seconds time) {
          add_wait(cause == IdleCause::down     ? WaitCause::worker_down
                   : cause == IdleCause::memory ? WaitCause::memory
                   : cause == IdleCause::data   ? WaitCause::data
                                                : WaitCause::overhead,
                   time);
        },
        [&](Seconds from, Seconds to) { add_wait(WaitCause::policy, to - from); });
  }
  return waits;
}

} // namespace schedlab
