// The rules that depend only on tasks and times, and the entry point of the checker.
#include "traces/check/checker.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace schedlab {
namespace check {
namespace {

// Returns whether every task and transfer has a start, and an end that is not earlier.
bool check_completeness(const CheckContext& context) {
  const Trace& trace = context.trace;
  const auto completed_count = static_cast<std::size_t>(std::ranges::count_if(trace.tasks, &TraceTask::has_run));
  const bool has_failed = trace.run.status != "ok";
  if (has_failed) {
    context.report_violation(Rule::incomplete, "the run failed after {} of {} tasks: {}", completed_count,
                             trace.tasks.size(), trace.run.status);
  }
  if (trace.stated_task_count && *trace.stated_task_count != trace.tasks.size()) {
    context.report_violation(Rule::missing_task, "the run had {} tasks, and the trace lists {}",
                             *trace.stated_task_count, trace.tasks.size());
  }
  bool is_complete = completed_count == trace.tasks.size();
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    const TraceTask& task = trace.tasks[id];
    if (!task.has_run() && !has_failed) {
      context.report_violation(Rule::missing_task, "{} never ran: it lacks a worker, a start or an end", context(id));
    } else if (task.has_run() && task.end < task.start) {
      context.report_violation(Rule::time, "{} ends at {}, before it starts at {}", context(id), task.end, task.start);
      is_complete = false;
    } else if (task.has_run() && task.start < task.ready) {
      context.report_violation(Rule::time, "{} starts at {}, before it is ready at {}", context(id), task.start,
                               task.ready);
    }
  }
  for (std::uint32_t index = 0; index < trace.attempts.size(); ++index) {
    const TaskRecord& record = trace.attempts[index].record;
    if (record.end < record.start || record.start < record.ready) {
      context.report_violation(Rule::time, "{} is ready at {}, starts at {} and ends at {}",
                               context(trace.attempts[index].task, index), record.ready, record.start, record.end);
      is_complete = false;
    }
  }
  for (std::size_t index = 0; index < trace.transfers.size(); ++index) {
    const TransferRecord& transfer = trace.transfers[index];
    const bool is_finished = transfer.start >= 0 && transfer.end >= 0;
    if (is_finished && transfer.end < transfer.start) {
      context.report_violation(Rule::time, "transfer {} of {} ends at {}, before it starts at {}", index,
                               context(transfer.datum), transfer.end, transfer.start);
    } else if (!is_finished && !has_failed) {
      context.report_violation(Rule::time, "transfer {} of {} has no {}", index, context(transfer.datum),
                               transfer.start < 0 ? "start" : "end");
    }
    is_complete &= is_finished && transfer.start <= transfer.end;
  }
  return is_complete;
}

void check_makespan(const CheckContext& context) {
  const Trace& trace = context.trace;
  Seconds last_end = 0;
  for (const TraceTask& task : trace.tasks) {
    last_end = std::max(last_end, task.end);
  }
  for (const TraceAttempt& attempt : trace.attempts) {
    last_end = std::max(last_end, attempt.has_failed ? 0 : attempt.record.end);
  }
  if (trace.run.settings.write_back) {
    for (const TransferRecord& transfer : trace.transfers) {
      last_end = std::max(last_end, transfer.end);
    }
  }
  if (last_end != trace.makespan) {
    context.report_violation(Rule::time, "the makespan is given as {}, and the last {} ends at {}", trace.makespan,
                             trace.run.settings.write_back ? "task or transfer" : "task", last_end);
  }
}

void check_routes(const CheckContext& context) {
  const Trace& trace = context.trace;
  const bool has_routes = trace.machine && trace.machine->network == Network::links;
  std::set<std::pair<Memory, Memory>> routes;
  if (has_routes) {
    for (const Route& route : trace.machine->routes) {
      routes.emplace(route.from, route.to);
    }
  }
  for (std::size_t index = 0; index < trace.transfers.size(); ++index) {
    const TransferRecord& transfer = trace.transfers[index];
    if (transfer.from == transfer.to || (has_routes && !routes.contains({transfer.from, transfer.to}))) {
      context.report_violation(Rule::placement, "transfer {} goes from {} to {}, where there is no route", index,
                               context(transfer.from), context(transfer.to));
    }
  }
}

void check_execution(const CheckContext& context, const TaskExecution& execution, TieConstraints& tie_constraints) {
  const Trace& trace = context.trace;
  const TraceTask& task = trace.tasks[execution.task];
  const Worker worker = execution.record->worker;
  const KernelInfo& kernel = trace.kernels[task.kernel];
  const std::string& kind = trace.workers[worker].kind;
  if (task.pinned != no_worker && task.pinned != worker) {
    context.report_violation(Rule::placement, "{} is pinned to worker {}, and ran on {}", context(execution),
                             +task.pinned, context(worker));
  }
  if ((kind == "cpu" && !kernel.on_cpu) || (kind == "cuda" && !kernel.on_cuda)) {
    context.report_violation(Rule::placement, "{} ran on {}, for which its kernel has no code", context(execution),
                             context(worker));
  }
  for (const Task predecessor : task.deps) {
    if (!trace.tasks[predecessor].has_run()) {
      context.report_violation(Rule::dependency, "{} ran, and its predecessor {} did not", context(execution),
                               context(predecessor));
    } else if (trace.tasks[predecessor].end > execution.start) {
      context.report_violation(Rule::dependency, "{} starts at {}, before its predecessor {} ends at {}",
                               context(execution), execution.start, context(predecessor), trace.tasks[predecessor].end);
    }
    if (execution.attempt == no_index) {
      tie_constraints.add_constraint({&predecessor, 1}, {&execution.task, 1});
    }
  }
}

void check_worker(const CheckContext& context, Worker worker, std::span<const TaskExecution> executions,
                  TieConstraints& tie_constraints) {
  const TaskExecution* latest = nullptr;   // The execution with the latest end so far.
  const TaskExecution* previous = nullptr; // The last that is in Trace::tasks, and whose `order` is on this worker.
  for (const TaskExecution& execution : executions) {
    const bool has_order =
        context.trace.has_task_order && execution.attempt == no_index && execution.record->worker == worker;
    if (latest != nullptr && latest->end > execution.start) {
      context.report_violation(Rule::overlap, "on {}, {} starts at {} while {} runs until {}", context(worker),
                               context(execution), execution.start, context(*latest), latest->end);
    } else if (has_order && previous != nullptr) {
      if (previous->start == execution.end && previous->record->order == execution.record->order) {
        context.report_violation(Rule::overlap, "on {}, {} and {} have the same time and order", context(worker),
                                 context(*previous), context(execution));
      }
      tie_constraints.add_constraint({&previous->task, 1}, {&execution.task, 1});
    }
    previous = has_order ? &execution : previous;
    if (latest == nullptr || execution.end >= latest->end) {
      latest = &execution;
    }
  }
}

} // namespace
} // namespace check

Verdict check_trace(const Trace& trace) {
  Verdict verdict = check_references(trace);
  if (!verdict.is_legal()) {
    return verdict;
  }
  const check::CheckContext context{trace, verdict};
  const bool is_complete = check::check_completeness(context);
  check::TieConstraints tie_constraints(trace);
  for (const TaskExecution& execution : list_executions(trace)) {
    check::check_execution(context, execution, tie_constraints);
  }
  for (const auto [worker, executions] : std::views::enumerate(list_executions_by_worker(trace))) {
    check::check_worker(context, static_cast<Worker>(worker), executions, tie_constraints);
  }
  check::check_demands(context);
  check::check_failures(context);
  check::check_overheads(context);
  check::check_routes(context);
  // The effect of unfinished tasks on the data is unknown.
  if (is_complete) {
    check::check_data(context, tie_constraints);
  }
  if (is_complete && trace.run.status == "ok") {
    check::check_makespan(context);
    check::check_energy(context);
  }
  tie_constraints.check_acyclic(context);
  check::check_durations(context);
  return verdict;
}

} // namespace schedlab
