// The rule that a simulation's durations agree with the machine and the costs that its trace embeds.
#include "sched/machine/topology.hpp"
#include "traces/check/checker.hpp"
#include "traces/embedded_durations.hpp"

#include <schedlab/error.hpp>

namespace schedlab::check {
namespace {

void check_task_durations(const CheckContext& context, const Machine& machine) {
  const Trace& trace = context.trace;
  const EmbeddedDurations model(trace);
  for (const TaskExecution& execution : list_executions(trace)) {
    const Worker worker = execution.record->worker;
    if (execution.end < execution.start || model.is_consistent(execution, machine.class_of(worker))) {
      continue;
    }
    const DurationRange range = model.get_range(execution, machine.class_of(worker));
    if (range.min == never) {
      context.report_violation(Rule::placement, "{} ran on {}, which its costs forbid", context(execution),
                               context(worker));
      continue;
    }
    context.report_violation(Rule::duration, "{} takes {:.10g} s on {}{}{}, and the trace's costs give {} s",
                             context(execution), model.compute_nominal_duration(execution), context(worker),
                             execution.helpers.empty() ? "" : fmt::format(" with {} cores", execution.get_core_count()),
                             trace.pstate_changes.empty() ? "" : " when scaled to the initial pstate",
                             range.min == range.max ? fmt::format("{:.10g}", range.min)
                                                    : fmt::format("{:.10g} to {:.10g}", range.min, range.max));
  }
}

// Contention only lengthens a transfer, so its uncontended time is a lower bound. A platform's routes need SimGrid.
void check_transfer_durations(const CheckContext& context, const Machine& machine) {
  const Trace& trace = context.trace;
  std::map<std::pair<Memory, Memory>, Path> paths;
  for (const Route& route : machine.routes) {
    paths[{route.from, route.to}] = machine.path(route);
  }
  for (std::size_t index = 0; index < trace.transfers.size(); ++index) {
    const TransferRecord& transfer = trace.transfers[index];
    const TraceDatum& instance = trace.data[transfer.datum];
    const TraceDatum& datum = instance.origin == no_datum ? instance : trace.data[instance.origin];
    Seconds min_duration = 0;
    if (machine.network == Network::ideal) {
      // Version 0.2.0 added no latency to a stated time.
      min_duration = datum.delay >= 0 ? datum.delay / get_ideal_rate(machine, transfer.from, transfer.to)
                                      : machine.ideal_path.time(datum.bytes);
    } else if (const auto path = paths.find({transfer.from, transfer.to}); path != paths.end()) {
      min_duration = path->second.time(datum.bytes);
    }
    const Seconds duration = transfer.end - transfer.start;
    if (transfer.start >= 0 && duration >= 0 &&
        duration < min_duration - get_duration_tolerance(machine, duration, transfer.end)) {
      context.report_violation(
          Rule::duration, "transfer {} of {} takes {:.10g} s from {} to {}, and needs at least {:.10g} s", index,
          context(transfer.datum), duration, context(transfer.from), context(transfer.to), min_duration);
    }
  }
}

} // namespace

void check_durations(const CheckContext& context) {
  const auto& machine = context.trace.machine;
  if (!machine || !has_modelled_durations(context.trace)) {
    return;
  }
  try {
    check_task_durations(context, *machine);
  } catch (const InputError& error) {
    context.report_violation(Rule::duration, "the trace's costs do not apply to its machine: {}", error.what());
  }
  check_transfer_durations(context, *machine);
}

} // namespace schedlab::check
