#include "traces/analysis/causes.hpp"
#include "traces/analysis/executions.hpp"

#include <algorithm>

namespace schedlab {
namespace {

Activity find_last_activity(const Trace& trace, const CauseIndex& causes) {
  Activity last;
  for (const TaskExecution& execution : list_executions(trace)) {
    last = execution.end >= last.end ? make_activity(execution) : last;
  }
  for (std::uint32_t index = 0; index < trace.transfers.size() && trace.run.settings.write_back; ++index) {
    const Activity transfer = causes.get_transfer_activity(index);
    last = transfer.end > last.end && transfer.start >= 0 && transfer.start < transfer.end ? transfer : last;
  }
  return last;
}

void add_step_duration(const Trace& trace, const Activity& step, RealisedPath& path) {
  const Seconds duration = step.end - step.start;
  if (step.kind == Activity::Kind::transfer) {
    path.transfer_time += duration;
    path.by_link[format_link_name(trace, trace.transfers[step.index])] += duration;
  } else if (step.attempt != no_index) {
    path.attempt_time += duration;
  } else {
    path.kernel_time += duration;
    path.by_kernel[trace.kernels[trace.tasks[step.index].kernel].name] += duration;
  }
}

// Attributes the time from the end of `cause` to the start of `step`. The engine acts only at events, and as soon as it
// detects them, so any further time until it acts counts as waiting.
void add_gap(const CauseIndex& causes, const Activity& cause, const Activity& step, RealisedPath& path) {
  const Trace& trace = causes.get_trace();
  const Seconds from = std::max(cause.end, causes.get_release_time(step));
  const Seconds detection_time =
      cause.kind == Activity::Kind::task ? get_detection_time(*get_activity_execution(trace, cause).record) : from;
  const Seconds action_time = step.kind == Activity::Kind::task
                                  ? causes.get_state_times(get_activity_execution(trace, step)).reserved
                                  : causes.find_last_event(step.start);
  const Activity served = trace.outages.empty() ? Activity{} : causes.find_served_activity(step);
  Seconds down_time = 0;
  if (served.kind == Activity::Kind::task) {
    get_activity_execution(trace, served).visit_workers([&](Worker worker) {
      down_time = std::max(down_time, causes.get_outages(worker).get_length_within(from, step.start));
    });
  }
  const Seconds waiting_time =
      std::max(0.0, compute_overlap(from, step.start, detection_time, action_time) - down_time);
  path.release_time += from - cause.end;
  path.down_time += down_time;
  path.waiting_time += waiting_time;
  path.overhead_time += step.start - from - waiting_time - down_time;
}

} // namespace

std::string format_link_name(const Trace& trace, const TransferRecord& transfer) {
  return trace.memories[transfer.from].name + " -> " + trace.memories[transfer.to].name;
}

Seconds get_run_duration(const Trace& trace) {
  Seconds last = trace.makespan;
  for (const TraceTask& task : trace.tasks) {
    last = std::max(last, task.end);
  }
  for (const TraceAttempt& attempt : trace.attempts) {
    last = std::max(last, attempt.record.end);
  }
  return last;
}

RealisedPath find_realised_path(const Trace& trace) { return find_realised_path(CauseIndex(trace)); }

RealisedPath find_realised_path(const CauseIndex& causes) {
  const Trace& trace = causes.get_trace();
  RealisedPath path;
  std::vector<bool> is_visited(count_execution_indices(trace)); // Only an illegal trace can contain a cycle.
  Activity step = find_last_activity(trace, causes);
  path.waiting_time = std::max(0.0, get_run_duration(trace) - step.end);
  while (step.kind != Activity::Kind::none) {
    path.steps.push_back(step);
    add_step_duration(trace, step, path);
    if (step.kind == Activity::Kind::task) {
      is_visited[get_execution_index(trace, step)] = true;
    }
    Activity cause = causes.find_cause(step);
    cause = cause.kind == Activity::Kind::task && is_visited[get_execution_index(trace, cause)] ? Activity{} : cause;
    add_gap(causes, cause, step, path);
    step = cause;
  }
  std::ranges::reverse(path.steps);
  return path;
}

} // namespace schedlab
