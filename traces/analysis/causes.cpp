#include "traces/analysis/causes.hpp"

#include "traces/analysis/executions.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace schedlab {
namespace {

std::uint64_t make_key(std::uint32_t first, std::uint32_t second) { return std::uint64_t{first} << 32U | second; }

// Selects the activity with the latest end that is at most `max_end`. A tie goes to the first candidate.
struct LatestActivity {
  Seconds max_end;
  Activity best{};

  void add_candidate(const Activity& candidate) {
    if (candidate.kind != Activity::Kind::none && candidate.end <= max_end &&
        (candidate.end > best.end || best.kind == Activity::Kind::none)) {
      best = candidate;
    }
  }
};

Task find_last_predecessor(const Trace& trace, const TraceTask& task) {
  Task last = no_task;
  for (const Task predecessor : task.deps) {
    if (!trace.tasks[predecessor].has_run()) {
      return no_task;
    }
    last = last == no_task || trace.tasks[predecessor].end >= trace.tasks[last].end ? predecessor : last;
  }
  return last;
}

// Returns the last of the sorted `times` that is at most `time`, or 0.
Seconds find_last_time(const std::vector<Seconds>& times, Seconds time) {
  const auto after = std::ranges::upper_bound(times, time);
  return after == times.begin() ? 0 : *std::prev(after);
}

} // namespace

void CauseIndex::Timeline::sort_entries() {
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::tie(entry.key, entry.time, entry.index); });
}

std::uint32_t CauseIndex::Timeline::find_last_until(std::uint64_t key, Seconds time) const {
  const auto after = std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return std::tie(entry.key, entry.time) <= std::tie(key, time); });
  return after != entries_.begin() && std::prev(after)->key == key ? std::prev(after)->index : no_index;
}

std::uint32_t CauseIndex::Timeline::find_first_from(std::uint64_t key, Seconds time) const {
  const auto first = std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return std::tie(entry.key, entry.time) < std::tie(key, time); });
  return first != entries_.end() && first->key == key ? first->index : no_index;
}

// Zero-duration activities are omitted from the timelines in which they could form a cycle. They delay nothing.
CauseIndex::CauseIndex(const Trace& trace)
    : trace_(trace), previous_executions_(count_execution_indices(trace)), outages_(trace.workers.size()) {
  last_predecessors_.reserve(trace.tasks.size());
  for (const TraceTask& task : trace.tasks) {
    last_predecessors_.push_back(find_last_predecessor(trace, task));
  }
  if (trace.machine) {
    for (const Route& route : trace.machine->routes) {
      if (trace.machine->links[route.links.front()].serial) {
        serial_links_[make_key(route.from, route.to)] = route.links.front();
      }
    }
  }
  std::vector<bool> has_evictions(trace.memories.size());
  for (const EvictionRecord& eviction : trace.evictions) {
    has_evictions[eviction.memory] = has_evictions[eviction.memory] || !eviction.discarded;
  }
  std::vector<bool> is_transferred(trace.data.size());
  for (std::uint32_t index = 0; index < trace.transfers.size(); ++index) {
    const TransferRecord& transfer = trace.transfers[index];
    is_transferred[transfer.datum] = true;
    if (transfer.start >= 0 && transfer.end > transfer.start) {
      ends_.push_back(transfer.end);
      arrivals_.add_entry(make_key(transfer.datum, transfer.to), transfer.end, index);
      all_transfers_.add_entry(0, transfer.end, index);
      departures_.add_entry(make_key(transfer.datum, transfer.from), transfer.start, index);
      transfers_by_datum_.add_entry(transfer.datum, transfer.end, index);
      transfers_by_channel_.add_entry(get_channel(transfer), transfer.end, index);
      for (const Memory memory : {transfer.from, transfer.to}) {
        if (has_evictions[memory]) {
          transfers_by_evicting_memory_.add_entry(memory, transfer.end, index);
        }
      }
    }
  }
  index_executions(is_transferred);
  for (const Outage& outage : trace.outages) {
    outages_[outage.worker].add_interval(outage.down, outage.up);
    outage_events_.insert(outage_events_.end(), {outage.down, outage.up});
  }
  std::ranges::for_each(outages_, &IntervalSet::finalize);
  std::ranges::sort(outage_events_);
  std::ranges::sort(ends_);
  for (Timeline* timeline :
       {&tasks_in_memory_, &attempts_by_task_, &writers_, &readers_, &arrivals_, &all_transfers_, &departures_,
        &transfers_by_datum_, &transfers_by_channel_, &transfers_by_evicting_memory_}) {
    timeline->sort_entries();
  }
}

void CauseIndex::index_executions(const std::vector<bool>& is_transferred) {
  const auto worker_executions = list_executions_by_worker(trace_);
  for (const Worker worker : IdRange<Worker>(worker_executions.size())) {
    const std::vector<TaskExecution>& executions = worker_executions[worker];
    for (std::size_t position = 1; position < executions.size(); ++position) {
      PreviousExecution& previous = previous_executions_[get_execution_index(trace_, executions[position])];
      if (executions[position - 1].end >= get_execution_activity(previous.index).end) {
        previous = {get_execution_index(trace_, executions[position - 1]), worker};
      }
    }
  }
  for (const TaskExecution& execution : list_executions(trace_)) {
    const std::uint32_t index = get_execution_index(trace_, execution);
    const Memory memory = get_execution_memory(trace_, execution);
    ends_.push_back(execution.end);
    if (execution.end > execution.start) {
      tasks_in_memory_.add_entry(memory, execution.end, index);
      if (execution.attempt != no_index) {
        attempts_by_task_.add_entry(execution.task, execution.end, index);
      }
    }
    for (const Datum datum :
         execution.has_failed ? std::span<const Datum>() : get_execution_writes(trace_, execution)) {
      writers_.add_entry(datum, execution.end, index);
    }
    for (const Datum datum : get_execution_reads(trace_, execution)) {
      if (is_transferred[datum]) {
        readers_.add_entry(make_key(datum, memory), execution.start, index);
      }
    }
  }
}

std::uint64_t CauseIndex::get_channel(const TransferRecord& transfer) const {
  const auto serial = serial_links_.find(make_key(transfer.from, transfer.to));
  return serial == serial_links_.end() ? make_key(transfer.from, transfer.to) : make_key(no_index, serial->second);
}

Activity CauseIndex::get_task_activity(Task task) const {
  return task == no_task || !trace_.tasks[task].has_run()
             ? Activity{}
             : Activity{Activity::Kind::task, task, trace_.tasks[task].start, trace_.tasks[task].end};
}

Activity CauseIndex::get_transfer_activity(std::uint32_t index) const {
  return index == no_index
             ? Activity{}
             : Activity{Activity::Kind::transfer, index, trace_.transfers[index].start, trace_.transfers[index].end};
}

const TransferRecord* CauseIndex::find_last_transfer(Seconds time) const {
  const std::uint32_t last = all_transfers_.find_last_until(0, time);
  return last == no_index ? nullptr : &trace_.transfers[last];
}

Seconds CauseIndex::find_last_end(Seconds time) const { return find_last_time(ends_, time); }

Seconds CauseIndex::find_last_event(Seconds time) const {
  return std::max(find_last_end(time), find_last_time(outage_events_, time));
}

Activity CauseIndex::find_last_arrival(Datum datum, Memory memory, Seconds time) const {
  return get_transfer_activity(arrivals_.find_last_until(make_key(datum, memory), time));
}

Activity CauseIndex::get_execution_activity(std::uint32_t index) const {
  return index == no_index ? Activity{} : make_activity(get_indexed_execution(trace_, index));
}

Task CauseIndex::get_execution_task(std::uint32_t index) const {
  return index == no_index || index < trace_.tasks.size() ? Task{index}
                                                          : trace_.attempts[index - trace_.tasks.size()].task;
}

Activity CauseIndex::get_previous_activity(const TaskExecution& execution) const {
  return get_execution_activity(previous_executions_[get_execution_index(trace_, execution)].index);
}

Worker CauseIndex::get_last_free_worker(const TaskExecution& execution) const {
  const Worker worker = previous_executions_[get_execution_index(trace_, execution)].worker;
  return worker == no_worker ? execution.record->worker : worker;
}

// Another tool's trace may record only the start. A task that waited for a transfer then counts as committed when it
// became ready, and any other task as committed at its start.
TaskStateTimes CauseIndex::get_state_times(const TaskExecution& execution) const {
  const TaskRecord& task = *execution.record;
  const auto infer_ready_time = [&] {
    return std::max({get_task_activity(get_last_predecessor(execution.task)).end,
                     get_execution_activity(attempts_by_task_.find_last_until(execution.task, task.start)).end,
                     trace_.get_details(execution.task).release_time});
  };
  const Seconds ready = std::min(task.ready >= 0 ? task.ready : infer_ready_time(), task.start);
  if (task.committed >= 0 && task.reserved >= 0 && task.launched >= 0) {
    const Seconds committed = std::clamp(task.committed, ready, task.start);
    const Seconds reserved = std::clamp(task.reserved, committed, task.start);
    return {ready, committed, reserved, std::clamp(task.launched, reserved, task.start)};
  }
  const Activity cause = find_task_cause(execution);
  return cause.kind == Activity::Kind::transfer && cause.end > ready
             ? TaskStateTimes{ready, ready, ready, cause.end}
             : TaskStateTimes{ready, task.start, task.start, task.start};
}

std::uint32_t CauseIndex::find_consuming_execution(std::uint32_t transfer_index) const {
  constexpr int max_hop_count = 3;
  const Datum datum = trace_.transfers[transfer_index].datum;
  const Seconds transfer_start = trace_.transfers[transfer_index].start;
  std::uint32_t first = no_index;
  Seconds first_start = never;
  for (int hop = 0; hop < max_hop_count && transfer_index != no_index; ++hop) {
    const TransferRecord& transfer = trace_.transfers[transfer_index];
    const std::uint32_t reader = readers_.find_first_from(make_key(datum, transfer.to), transfer.end);
    if (const Seconds start = get_execution_activity(reader).start; reader != no_index && start < first_start) {
      first = reader;
      first_start = start;
    }
    transfer_index = departures_.find_first_from(make_key(datum, transfer.to), transfer.end);
  }
  // A task that reads a later value is not a consumer of this transfer.
  const std::uint32_t writer = first == no_index ? no_index : writers_.find_last_until(datum, first_start);
  return writer != no_index && writer != first && get_execution_activity(writer).end > transfer_start ? no_index
                                                                                                      : first;
}

Task CauseIndex::find_consumer(std::uint32_t transfer_index) const {
  return get_execution_task(find_consuming_execution(transfer_index));
}

Activity CauseIndex::find_served_activity(const Activity& activity) const {
  return activity.kind == Activity::Kind::task ? activity
                                               : get_execution_activity(find_consuming_execution(activity.index));
}

Seconds CauseIndex::get_release_time(const Activity& activity) const {
  const Task task{trace_.task_details.empty() ? no_index : find_served_activity(activity).index};
  const Seconds release_time = trace_.get_details(task).release_time;
  const Job job = trace_.get_details(task).job;
  // A prefetch may precede its task's release, but not the arrival of the job.
  const Seconds arrival_time = job == no_job ? 0 : trace_.jobs[job].release_time;
  return release_time <= activity.start ? release_time : arrival_time <= activity.start ? arrival_time : 0;
}

std::array<std::uint32_t, 3> CauseIndex::find_triggering_executions(std::uint32_t transfer_index,
                                                                    Seconds request_time) const {
  const TransferRecord& transfer = trace_.transfers[transfer_index];
  const std::uint32_t reader =
      transfer.cause == TransferCause::write_back ? no_index : find_consuming_execution(transfer_index);
  const Task predecessor = reader == no_index ? no_task : get_last_predecessor(get_execution_task(reader));
  const Memory served_memory = transfer.cause == TransferCause::write_back ? transfer.from
                               : reader == no_index
                                   ? transfer.to
                                   : get_execution_memory(trace_, get_indexed_execution(trace_, reader));
  return {writers_.find_last_until(transfer.datum, transfer.start),
          predecessor != no_task && trace_.tasks[predecessor].end <= request_time ? +predecessor : no_index,
          tasks_in_memory_.find_last_until(served_memory, request_time)};
}

std::array<Task, 3> CauseIndex::find_triggers(std::uint32_t transfer_index, Seconds request_time) const {
  const auto [writer, predecessor, latest] = find_triggering_executions(transfer_index, request_time);
  return {get_execution_task(writer), get_execution_task(predecessor), get_execution_task(latest)};
}

Activity CauseIndex::find_cause(const Activity& activity) const {
  const Activity cause = activity.kind == Activity::Kind::task
                             ? find_task_cause(get_activity_execution(trace_, activity))
                             : find_transfer_cause(activity.index);
  return cause.end < get_release_time(activity) ? Activity{} : cause;
}

Activity CauseIndex::find_task_cause(const TaskExecution& execution) const {
  const TaskRecord& task = *execution.record;
  const Memory memory = get_execution_memory(trace_, execution);
  LatestActivity latest{task.start};
  latest.add_candidate(get_task_activity(get_last_predecessor(execution.task)));
  latest.add_candidate(get_execution_activity(attempts_by_task_.find_last_until(execution.task, task.start)));
  latest.add_candidate(get_previous_activity(execution));
  const auto add_last_writer = [&](Datum datum) {
    if (const Activity writer = get_execution_activity(writers_.find_last_until(datum, task.start));
        writer.end > writer.start) {
      latest.add_candidate(writer);
    }
  };
  for (const Datum datum : get_execution_reads(trace_, execution)) {
    latest.add_candidate(find_last_arrival(datum, memory, task.start));
    if (!trace_.attempts.empty()) {
      add_last_writer(datum); // It may be a recomputation.
    }
  }
  for (const Datum datum : get_execution_writes(trace_, execution)) {
    latest.add_candidate(get_transfer_activity(transfers_by_datum_.find_last_until(datum, task.start)));
    add_last_writer(datum); // A commuting writer is not a predecessor.
  }
  if (task.reserved > task.committed) {
    latest.add_candidate(get_transfer_activity(transfers_by_evicting_memory_.find_last_until(memory, task.reserved)));
    latest.add_candidate(get_execution_activity(tasks_in_memory_.find_last_until(memory, task.reserved)));
  }
  if (trace_.get_details(execution.task).demand.memory > 0 &&
      trace_.memories[trace_.get_ram(memory)].ram_capacity != unlimited) {
    // A policy may hold the task until another one frees its RAM.
    latest.add_candidate(get_execution_activity(tasks_in_memory_.find_last_until(memory, task.committed)));
  }
  return latest.best;
}

Activity CauseIndex::find_transfer_cause(std::uint32_t index) const {
  const TransferRecord& transfer = trace_.transfers[index];
  LatestActivity latest{transfer.start};
  latest.add_candidate(find_last_arrival(transfer.datum, transfer.from, transfer.start));
  for (const std::uint32_t trigger : find_triggering_executions(index, transfer.start)) {
    latest.add_candidate(get_execution_activity(trigger));
  }
  if (!trace_.attempts.empty()) {
    latest.add_candidate(
        get_execution_activity(attempts_by_task_.find_last_until(find_consumer(index), transfer.start)));
  }
  if (!trace_.machine || trace_.machine->network != Network::ideal) {
    latest.add_candidate(
        get_transfer_activity(transfers_by_channel_.find_last_until(get_channel(transfer), transfer.start)));
  }
  latest.add_candidate(
      get_transfer_activity(transfers_by_evicting_memory_.find_last_until(transfer.to, transfer.start)));
  return latest.best;
}

} // namespace schedlab
