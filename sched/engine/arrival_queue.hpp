#pragma once

#include "sched/engine/engine_state.hpp"

#include <queue>

namespace schedlab {

// Reveals each job to the policy at its release time, delays tasks until theirs, and records the end of each job.
class ArrivalQueue {
public:
  // `state` must outlive this object.
  explicit ArrivalQueue(EngineState& state);

  // Returns the time of the next arrival of a job or of a delayed task, or `never`.
  Seconds get_next_time() const;
  // Announces the jobs that have arrived by `time`, and appends the tasks that were delayed until then to
  // EngineState::released_tasks.
  void process_arrivals(Seconds time);
  // Returns whether the release time of event.task is after `time`, in which case the task is queued.
  bool try_delay_task(const TaskEvent& event, Seconds time);

  void finish_task(Task task, Seconds end);
  // A finished task must run again.
  void reopen_task(Task task);

private:
  using Entry = std::tuple<Seconds, Task, Worker>;

  EngineState& state_;
  const Graph& graph_;
  std::size_t arrived_job_count_ = 0;
  std::vector<std::uint32_t> unfinished_task_counts_; // By job.
  std::vector<Seconds> latest_ends_;                  // By job.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> delayed_tasks_;
};

} // namespace schedlab
