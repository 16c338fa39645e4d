#pragma once

#include "traces/analysis.hpp"
#include "traces/analysis/interval_set.hpp"

namespace schedlab {

// The times at which an execution passed each state before its start, in ascending order.
struct TaskStateTimes {
  Seconds ready;
  Seconds committed;
  Seconds reserved;
  Seconds launched;
};

inline Seconds get_detection_time(const TaskRecord& record) { return std::max(record.noticed, record.end); }

// Infers from the times in a trace which activity each task and transfer waited for last.
class CauseIndex {
public:
  explicit CauseIndex(const Trace& trace);

  const Trace& get_trace() const { return trace_; }
  Activity get_task_activity(Task task) const;
  Activity get_transfer_activity(std::uint32_t index) const;
  // Returns the last activity that `activity` waited for. If there is none, or `activity` waited for its release after
  // that, the result has Kind::none and ends at 0.
  Activity find_cause(const Activity& activity) const;
  // Returns `activity` if it is an execution, and otherwise the first execution that reads the transferred value, if
  // any.
  Activity find_served_activity(const Activity& activity) const;
  // Returns the release time of the task that `activity` serves, or 0 if `activity` started before that.
  Seconds get_release_time(const Activity& activity) const;
  TaskStateTimes get_state_times(const TaskExecution& execution) const;
  // Returns the execution that ended last among those that precede `execution` on one of its workers.
  Activity get_previous_activity(const TaskExecution& execution) const;
  // Returns the worker on which get_previous_activity() precedes `execution`.
  Worker get_last_free_worker(const TaskExecution& execution) const;
  const IntervalSet& get_outages(Worker worker) const { return outages_[worker]; }
  // Returns the last transfer of `datum` into `memory` that ended by `time`.
  Activity find_last_arrival(Datum datum, Memory memory, Seconds time) const;

  // Returns the first task that reads the transferred value, possibly after further hops, or no_task.
  Task find_consumer(std::uint32_t transfer_index) const;
  // Returns the tasks that may have triggered a transfer, and had ended by `request_time`: the datum's writer, the
  // consumer's last predecessor, and the latest task in the memory that the transfer serves. Each may be no_task.
  std::array<Task, 3> find_triggers(std::uint32_t transfer_index, Seconds request_time) const;
  // Returns the last transfer that ended by `time`, or null.
  const TransferRecord* find_last_transfer(Seconds time) const;
  // Returns the latest end of a task or transfer that is at most `time`, or 0.
  Seconds find_last_end(Seconds time) const;
  // Like find_last_end(), but includes the times at which a worker goes down or up.
  Seconds find_last_event(Seconds time) const;
  // Returns the predecessor that ended last, or no_task if `task` has none or one never ran.
  Task get_last_predecessor(Task task) const { return last_predecessors_[task]; }

  // Returns a key shared by transfers that run one at a time: those on one serial link, or else between the same two
  // memories.
  std::uint64_t get_channel(const TransferRecord& transfer) const;

private:
  // Indices of executions or transfers, sorted by key and then by time.
  class Timeline {
  public:
    void add_entry(std::uint64_t key, Seconds time, std::uint32_t index) { entries_.push_back({key, time, index}); }
    void sort_entries();
    // Both searches include `time` itself, and return no_index if `key` has no such entry.
    std::uint32_t find_last_until(std::uint64_t key, Seconds time) const;
    std::uint32_t find_first_from(std::uint64_t key, Seconds time) const;

  private:
    struct Entry {
      std::uint64_t key;
      Seconds time;
      std::uint32_t index;
    };
    std::vector<Entry> entries_;
  };

  struct PreviousExecution {
    std::uint32_t index = no_index;
    Worker worker = no_worker;
  };

  void index_executions(const std::vector<bool>& is_transferred);
  // An index of no_index gives Kind::none, or no_task.
  Activity get_execution_activity(std::uint32_t index) const;
  Task get_execution_task(std::uint32_t index) const;
  std::uint32_t find_consuming_execution(std::uint32_t transfer_index) const;
  std::array<std::uint32_t, 3> find_triggering_executions(std::uint32_t transfer_index, Seconds request_time) const;
  Activity find_task_cause(const TaskExecution& execution) const;
  Activity find_transfer_cause(std::uint32_t index) const;

  const Trace& trace_;
  std::vector<PreviousExecution> previous_executions_;  // By execution.
  std::vector<Task> last_predecessors_;                 // By task.
  std::map<std::uint64_t, std::uint32_t> serial_links_; // By pair of memories.
  std::vector<IntervalSet> outages_;                    // By worker.
  std::vector<Seconds> outage_events_;
  std::vector<Seconds> ends_;
  Timeline tasks_in_memory_; // The first four timelines hold executions, and the others hold transfers.
  Timeline attempts_by_task_;
  Timeline writers_;
  Timeline readers_;
  Timeline arrivals_;
  Timeline all_transfers_;
  Timeline departures_;
  Timeline transfers_by_datum_;
  Timeline transfers_by_channel_;
  Timeline transfers_by_evicting_memory_; // A replica can be evicted once no transfer reads or writes it.
};

} // namespace schedlab
