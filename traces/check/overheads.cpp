// The rule that a simulation charges the workflow overheads of its embedded machine.
#include "traces/check/checker.hpp"
#include "traces/embedded_durations.hpp"

#include <algorithm>

namespace schedlab::check {
namespace {

bool is_exempt_from_overheads(const Trace& trace, const TaskExecution& execution) {
  const TraceTask& task = trace.tasks[execution.task];
  return task.scale == 0 && trace.kernels[task.kernel].name == "barrier";
}

// The overhead begins once the task is launched and its workers are free.
void check_task_overhead(const CheckContext& context, const Machine& machine) {
  const Seconds task_overhead = machine.overheads.task_overhead;
  for (const std::vector<TaskExecution>& executions : list_executions_by_worker(context.trace)) {
    Seconds free_time = 0;
    for (const TaskExecution& execution : executions) {
      const Seconds delay =
          execution.start - std::max({free_time, execution.record->ready, execution.record->launched});
      if (!is_exempt_from_overheads(context.trace, execution) &&
          delay < task_overhead - get_duration_tolerance(machine, task_overhead, execution.start)) {
        context.report_violation(Rule::overhead, "{} starts {:.10g} s after it could have, and task_overhead is {} s",
                                 context(execution), delay, task_overhead);
      }
      free_time = execution.end;
    }
  }
}

void check_dispatch_interval(const CheckContext& context, const Machine& machine) {
  const Seconds interval = machine.overheads.dispatch_interval;
  std::vector<TaskExecution> executions = list_executions(context.trace);
  std::erase_if(executions,
                [&](const TaskExecution& execution) { return is_exempt_from_overheads(context.trace, execution); });
  std::ranges::stable_sort(executions, {}, &TaskExecution::start);
  for (std::size_t index = 1; index < executions.size(); ++index) {
    const Seconds gap = executions[index].start - executions[index - 1].start;
    if (gap < interval - get_duration_tolerance(machine, interval, executions[index].start)) {
      context.report_violation(Rule::overhead, "{} starts {:.10g} s after {}, and dispatch_interval is {} s",
                               context(executions[index]), gap, context(executions[index - 1]), interval);
    }
  }
}

} // namespace

void check_overheads(const CheckContext& context) {
  const std::optional<Machine>& machine = context.trace.machine;
  if (!machine || context.trace.run.backend != "sim") {
    return;
  }
  if (machine->overheads.task_overhead > 0) {
    check_task_overhead(context, *machine);
  }
  if (machine->overheads.dispatch_interval > 0) {
    check_dispatch_interval(context, *machine);
  }
}

} // namespace schedlab::check
