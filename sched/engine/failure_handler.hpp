#pragma once

#include "sched/engine/arrival_queue.hpp"
#include "sched/engine/recovery.hpp"
#include "sched/machine/failure_source.hpp"

namespace schedlab {

// Applies a machine's failures and repairs: it aborts tasks, destroys data, and notifies the policy.
class FailureHandler {
public:
  // The arguments must outlive this object.
  FailureHandler(EngineState& state, ArrivalQueue& arrivals);

  // Returns `never` if no timer is needed for a further event.
  Seconds get_next_time() const { return current_event_ ? never : source_.get_next_time(); }
  // Applies the events up to `time`.
  void process_events(Seconds time);
  // Returns false if `task`, which has no unfinished predecessor, must wait for a recomputation. It is released again
  // afterwards.
  bool try_make_ready(Task task);
  // Returns false, after notifying the policy, if the task that it has just committed must wait for a recomputation.
  bool try_commit_task(Task task);
  // Returns whether this was the task's first completion. `work` is its duration times its core count.
  bool finish_task(Task task, Seconds work);

  // Called when no task runs. Returns whether a repair may enable progress, and throws a RunError if workers are down
  // for good.
  bool awaits_repair();

private:
  bool try_apply_failure(const FailureEvent& event);
  void apply_repair(const FailureEvent& event);
  void set_worker_state(Worker worker, bool is_up);
  bool try_clear_worker(Worker worker);
  bool try_clear_pipeline(Worker worker);
  void withdraw_task(Task task);
  void requeue_task(Task task, Seconds start);
  void reopen_task(Task task);
  void count_repetition(Task task);
  void recover_data(std::span<const Memory> lost_memories);
  void notify_aborted_tasks();

  EngineState& state_;
  ArrivalQueue& arrivals_;
  FailureSource source_;
  std::optional<FailureEvent> current_event_; // A failure that waits for the back end to report a task's end.
  std::optional<Recovery> recovery_;          // Empty under FailureModel::keep_data.
  std::vector<TaskEvent> aborted_tasks_;      // The policy has not been notified of these.
  std::vector<Seconds>
      completed_work_; // By task: the core-seconds of its latest completion; negative before the first.
  std::vector<std::uint32_t> repetition_counts_; // By task.
  std::size_t down_worker_count_ = 0;
  std::size_t idle_dispatch_count_ = 0; // Calls of awaits_repair() since a task last finished.
};

} // namespace schedlab
