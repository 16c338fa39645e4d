#pragma once

#include "sched/engine/event_sink.hpp"

namespace schedlab {

// Stores every event in a Record, from which a trace is made.
class EventRecorder final : public EventSink {
public:
  // `record` must outlive this object.
  EventRecorder(Record& record, std::size_t task_count, std::size_t worker_count)
      : record_(record), finished_counts_(worker_count) {
    record.tasks.resize(task_count);
  }

  void on_task_ready(Task task, Seconds time) override { get_execution(task).ready = time; }
  void on_task_committed(Task task, Worker worker, Seconds time) override {
    TaskRecord& execution = get_execution(task);
    execution.worker = worker;
    execution.committed = time;
  }
  void on_task_taken_back(Task task) override;
  void on_task_allocated(Task task, Seconds time) override { get_execution(task).reserved = time; }
  void on_task_launched(Task task, Seconds time) override { get_execution(task).launched = time; }
  void on_task_finished(Task task, Seconds start, Seconds end, Seconds time) override;
  void on_transfer(const TransferRecord& transfer) override { record_.transfers.push_back(transfer); }
  void on_eviction(const EvictionRecord& eviction) override { record_.evictions.push_back(eviction); }
  void on_private_datum(Datum /*id*/, const PrivateDatum& datum) override { record_.private_data.push_back(datum); }
  void on_private_use(const PrivateUse& use) override;
  void on_decision(const Decision& decision) override { record_.decisions.push_back(decision); }
  void on_reason(Task task, Seconds time, std::string_view text) override {
    record_.reasons.push_back({task, time, std::string(text)});
  }
  void on_cores_acquired(Task task, std::span<const Worker> helpers) override {
    open_helpers_[task].assign(helpers.begin(), helpers.end());
  }
  void on_task_aborted(Task task, Seconds start, Seconds time) override;
  void on_worker_state(Worker worker, bool is_up, Seconds time) override;
  void on_replica_lost(const ReplicaRecord& change) override { record_.lost_replicas.push_back(change); }
  void on_reload(const ReplicaRecord& change) override { record_.reloads.push_back(change); }
  void on_pstate_change(const PstateChange& change) override { record_.pstate_changes.push_back(change); }

private:
  // Consecutive entries of Record::private_uses.
  struct UseRange {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  bool has_completed(Task task) const { return record_.tasks[task].noticed >= 0; }
  // Returns the record of the current execution of `task`.
  TaskRecord& get_execution(Task task) { return has_completed(task) ? repetitions_[task] : record_.tasks[task]; }
  void close_execution(TaskRecord& execution, Seconds start, Seconds end, Seconds time);
  void add_attempt(Task task, Seconds start, Seconds end, Seconds time, bool has_failed);
  void clear_execution(Task task);

  Record& record_;
  std::vector<std::uint32_t> finished_counts_; // By worker.
  // These three describe executions that have not ended.
  std::map<Task, TaskRecord> repetitions_;
  std::map<Task, std::vector<Worker>> open_helpers_;
  std::map<Task, UseRange> open_uses_;
  std::map<Worker, std::size_t> last_outage_indices_;
};

} // namespace schedlab
