#pragma once

#include "sched/engine/failure_handler.hpp"

namespace schedlab {

// The steps that cores, RAM, arrivals, failures and energy add to the engine's loop. A run that has none of them has no
// FeatureHandler.
class FeatureHandler {
public:
  // `state` must outlive this object.
  explicit FeatureHandler(EngineState& state);

  // `task` has left the pipeline of `worker`. Returns whether this was its first completion.
  bool finish_task(Task task, Worker worker, Seconds start, Seconds end);
  void finish_transfer(const Replica& target);
  // Returns whether the timer that has fired is this object's, rather than the policy's.
  bool handle_timer();

  // Applies the arrivals and failures that are due, and leaves the tasks in EngineState::released_tasks that become
  // ready. No failure applies once `is_complete`.
  void begin_dispatch(bool is_complete);
  // Passes a task that the policy has selected to the pipeline of `worker`.
  void commit_task(Task task, Worker worker);
  // Called when no task runs. Returns whether a later arrival or repair may enable progress.
  bool awaits_event();

private:
  void filter_released_tasks();

  EngineState& state_;
  ArrivalQueue arrivals_;
  std::optional<FailureHandler> failures_;
  std::vector<Seconds> timer_times_; // Of the pending timers, in descending order.
  Seconds due_time_ = 0;             // The current time, or that of a timer that has fired early by a rounding error.
};

} // namespace schedlab
