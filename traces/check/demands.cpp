// The rules on what a task demands besides its data: cores, RAM and a release time.
#include "traces/check/checker.hpp"

#include <algorithm>
#include <tuple>

namespace schedlab::check {
namespace {

void check_core_set(const CheckContext& context, const TaskExecution& execution) {
  const Trace& trace = context.trace;
  const TaskDemand& demand = trace.get_details(execution.task).demand;
  const std::uint32_t core_count = execution.get_core_count();
  if (core_count < demand.min_cores || core_count > demand.max_cores) {
    context.report_violation(Rule::cores, "{} has a core count of {}, and requires {}", context(execution), core_count,
                             demand.min_cores == demand.max_cores
                                 ? fmt::to_string(demand.min_cores)
                                 : fmt::format("{} to {}", demand.min_cores, demand.max_cores));
  }
  if (execution.helpers.empty()) {
    return;
  }
  const Memory memory = trace.workers[execution.record->worker].memory;
  std::vector<Worker> workers;
  execution.visit_workers([&](Worker worker) {
    workers.push_back(worker);
    if (trace.workers[worker].kind != "cpu" || trace.workers[worker].memory != memory) {
      context.report_violation(Rule::cores, "{} ran on {}, which is not a CPU worker of {}", context(execution),
                               context(worker), context(memory));
    }
  });
  std::ranges::sort(workers);
  if (const auto duplicate = std::ranges::adjacent_find(workers); duplicate != workers.end()) {
    context.report_violation(Rule::cores, "{} lists {} twice", context(execution), context(*duplicate));
  }
}

void check_ram(const CheckContext& context, std::span<const TaskExecution> executions) {
  const Trace& trace = context.trace;
  // Simultaneous changes apply in this order. A zero-duration task coexists only with tasks that span its instant.
  enum class ChangeKind : std::uint8_t { release, transient, allocation };
  std::vector<std::tuple<Memory, Seconds, ChangeKind, const TaskExecution*>> changes;
  for (const TaskExecution& execution : executions) {
    const Memory ram = trace.get_ram(trace.workers[execution.record->worker].memory);
    if (trace.memories[ram].ram_capacity == unlimited || trace.get_details(execution.task).demand.memory == 0) {
      continue;
    }
    if (execution.start < execution.end) {
      changes.emplace_back(ram, execution.start, ChangeKind::allocation, &execution);
      changes.emplace_back(ram, execution.end, ChangeKind::release, &execution);
    } else {
      changes.emplace_back(ram, execution.start, ChangeKind::transient, &execution);
    }
  }
  std::ranges::sort(changes);
  __extension__ using Sum = unsigned __int128; // Many demands of the largest size would overflow 64 bits.
  Sum held_bytes = 0;
  for (const auto& [ram, time, kind, execution] : changes) {
    const Bytes bytes = trace.get_details(execution->task).demand.memory;
    if (kind == ChangeKind::release) {
      held_bytes -= bytes;
      continue;
    }
    if (held_bytes + bytes > trace.memories[ram].ram_capacity) {
      context.report_violation(Rule::ram,
                               "at {}, {} raises the demand for RAM on {} to {} bytes, over its capacity of {}", time,
                               context(*execution), context(ram), held_bytes + bytes, trace.memories[ram].ram_capacity);
    }
    held_bytes += kind == ChangeKind::allocation ? bytes : 0;
  }
}

void check_release_time(const CheckContext& context, const TaskExecution& execution) {
  const TaskDetails& details = context.trace.get_details(execution.task);
  const Seconds release_time =
      std::max(details.release_time, details.job == no_job ? 0 : context.trace.jobs[details.job].release_time);
  for (const auto& [event, time] :
       {std::pair("starts", execution.start), std::pair("is committed", execution.record->committed),
        std::pair("is ready", execution.record->ready)}) {
    if (time >= 0 && time < release_time) {
      context.report_violation(Rule::release, "{} {} at {}, before its release time of {}", context(execution), event,
                               time, release_time);
      return;
    }
  }
}

// A policy knows nothing of a job before it arrives, so it cannot prefetch the job's data.
void check_transfer_release_times(const CheckContext& context) {
  const Trace& trace = context.trace;
  std::vector<Seconds> arrival_times(trace.data.size(), never);
  for (const Task task : IdRange<Task>(trace.tasks.size())) {
    for (const auto* data : {&trace.tasks[task].reads, &trace.tasks[task].writes}) {
      for (const Datum datum : *data) {
        arrival_times[datum] = std::min(arrival_times[datum], trace.jobs[trace.get_details(task).job].release_time);
      }
    }
  }
  for (std::size_t index = 0; index < trace.transfers.size(); ++index) {
    const TransferRecord& transfer = trace.transfers[index];
    if (const Seconds arrival = arrival_times[transfer.datum];
        arrival != never && transfer.start >= 0 && transfer.start < arrival) {
      context.report_violation(Rule::release, "transfer {} of {} starts at {}, before its job arrives at {}", index,
                               context(transfer.datum), transfer.start, arrival);
    }
  }
}

} // namespace

void check_demands(const CheckContext& context) {
  const Trace& trace = context.trace;
  if (trace.task_details.empty() && trace.attempts.empty()) {
    return;
  }
  const std::vector<TaskExecution> executions = list_executions(trace);
  for (const TaskExecution& execution : executions) {
    check_core_set(context, execution);
    check_release_time(context, execution);
  }
  check_ram(context, executions);
  if (!trace.jobs.empty()) {
    check_transfer_release_times(context);
  }
}

} // namespace schedlab::check
