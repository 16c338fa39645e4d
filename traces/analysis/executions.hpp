#pragma once

#include "traces/analysis.hpp"

// The analyses number executions densely: first the tasks, whether or not they ran, and then Trace::attempts.
namespace schedlab {

inline std::size_t count_execution_indices(const Trace& trace) { return trace.tasks.size() + trace.attempts.size(); }

inline std::uint32_t get_execution_index(const Trace& trace, const TaskExecution& execution) {
  return static_cast<std::uint32_t>(execution.get_index(trace));
}
// `activity` must be of the kind `task`.
inline std::uint32_t get_execution_index(const Trace& trace, const Activity& activity) {
  return get_execution_index(trace, TaskExecution{.task = Task{activity.index}, .attempt = activity.attempt});
}

inline TaskExecution get_indexed_execution(const Trace& trace, std::uint32_t index) {
  if (index < trace.tasks.size()) {
    return get_execution(trace, Task{index});
  }
  const auto position = static_cast<std::uint32_t>(index - trace.tasks.size());
  const TraceAttempt& attempt = trace.attempts[position];
  return {attempt.task,       position,        &attempt.record,   attempt.record.start,
          attempt.record.end, attempt.helpers, attempt.has_failed};
}

// `activity` must be of the kind `task`.
inline TaskExecution get_activity_execution(const Trace& trace, const Activity& activity) {
  return get_indexed_execution(trace, get_execution_index(trace, activity));
}

inline Activity make_activity(const TaskExecution& execution) {
  return {Activity::Kind::task, execution.task, execution.start, execution.end, execution.attempt};
}

inline Memory get_execution_memory(const Trace& trace, const TaskExecution& execution) {
  return trace.workers[execution.record->worker].memory;
}
inline std::span<const Datum> get_execution_reads(const Trace& trace, const TaskExecution& execution) {
  return execution.attempt == no_index ? trace.tasks[execution.task].reads : trace.attempts[execution.attempt].reads;
}
inline std::span<const Datum> get_execution_writes(const Trace& trace, const TaskExecution& execution) {
  return execution.attempt == no_index ? trace.tasks[execution.task].writes : trace.attempts[execution.attempt].writes;
}

} // namespace schedlab
