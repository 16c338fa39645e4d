#pragma once

#include "sched/engine/record.hpp"

namespace schedlab {

// Receives what happens in a run, in order. Calls come from the engine's serial section, and must not call the engine.
class EventSink {
public:
  virtual void on_task_ready(Task task, Seconds time) = 0;
  virtual void on_task_committed(Task task, Worker worker, Seconds time) = 0;
  virtual void on_task_taken_back(Task task) = 0;
  // All operands of `task` are allocated in its worker's memory.
  virtual void on_task_allocated(Task task, Seconds time) = 0;
  virtual void on_task_launched(Task task, Seconds time) = 0;
  // `time` is when the engine learns of the task's end.
  virtual void on_task_finished(Task task, Seconds start, Seconds end, Seconds time) = 0;
  virtual void on_transfer(const TransferRecord& transfer) = 0;
  virtual void on_eviction(const EvictionRecord& eviction) = 0;
  virtual void on_private_datum(Datum id, const PrivateDatum& datum) = 0;
  virtual void on_private_use(const PrivateUse& use) = 0;
  virtual void on_decision(const Decision& decision) = 0;

  virtual void on_reason(Task /*task*/, Seconds /*time*/, std::string_view /*text*/) {}
  // The remaining events never occur in an open problem.
  // `helpers` are the workers of `task` other than the one to which it was committed.
  virtual void on_cores_acquired(Task /*task*/, std::span<const Worker> /*helpers*/) {}
  // A committed or launched task is waiting again. `start` is `never` unless it had started.
  virtual void on_task_aborted(Task /*task*/, Seconds /*start*/, Seconds /*time*/) {}
  virtual void on_worker_state(Worker /*worker*/, bool /*is_up*/, Seconds /*time*/) {}
  virtual void on_replica_lost(const ReplicaRecord& /*change*/) {}
  virtual void on_reload(const ReplicaRecord& /*change*/) {}
  virtual void on_pstate_change(const PstateChange& /*change*/) {}

protected:
  ~EventSink() = default;
};

} // namespace schedlab
