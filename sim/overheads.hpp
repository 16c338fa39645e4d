#pragma once

#include "sched/cost/interference.hpp"
#include "sched/engine/problem.hpp"
#include "sim/duration_model.hpp"

#include <utility>

namespace schedlab::sim {

// Adds the calibrated overheads of real workers to kernel and transfer times: the engine's serial section, each GPU's
// driver thread, the wake-up of sleeping workers, and interference. Without calibration, all of them are 0.
class Overheads {
public:
  struct Interval {
    Seconds start;
    Seconds end;
  };

  Overheads(const Problem& problem, const DurationModel& durations);

  // Queues `task` on `worker`, and returns whether it is first in the queue. If `is_recorded`, `duration` is final and
  // no interference is applied.
  bool launch_task(Task task, Worker worker, Seconds now, Seconds duration, bool is_recorded);
  // Begins the worker's first task. Its interference is not known yet, so the result has its earliest end.
  Interval begin_next_task(Worker worker, Seconds now);
  // On a GPU whose speed varies, begin_next_task() only sets the start. This must be called then.
  bool has_variable_speed(Worker worker) const { return interference_.get_gpu_speeds().is_tracked(worker); }
  void start_gpu_task(Worker worker, Seconds now);
  // Calls `visit(stream, interval)` for each running task of the GPU of `worker` whose end has changed.
  template <class Visit> void update_gpu_tasks(Worker worker, Seconds now, Visit visit) {
    for (const Worker stream : interference_.get_gpu_speeds().get_streams(worker)) {
      if (WorkerState& state = workers_[stream]; state.is_running_on_gpu) {
        if (const Seconds end = compute_end(stream, now); std::exchange(state.planned_end, end) != end) {
          visit(stream, Interval{state.start, end});
        }
      }
    }
  }
  // Must be called at time `end`. Returns the later end that interference has caused, or else `end`.
  Seconds get_revised_end(Worker worker, Seconds end) const {
    return workers_[worker].queue.front().timing == nullptr ? end : revise_end(worker, end);
  }
  // Returns whether another task is queued on `worker`.
  bool end_task(Worker worker, Seconds now);
  std::size_t get_queue_size(Worker worker) const { return workers_[worker].queue.size(); }
  // Empties the queue of `worker`, and returns the start of its first task, which may be after `now`.
  Seconds abort_tasks(Worker worker, Seconds now);
  // Makes `factor` divide the durations on `worker` from `now` on, except recorded ones. Returns the new interval of
  // its first task, if that has changed. The end is `never` at speed 0.
  std::optional<Interval> set_speed_factor(Worker worker, double factor, Seconds now);

  // Returns the start of a task that would start at `time` without Machine::overheads. Call it once for each attempt.
  Seconds reserve_start_time(Task task, Seconds time) {
    return machine_.overheads.is_zero() ? time : add_workflow_overheads(task, time);
  }

  InterferenceTracker& get_interference_tracker() { return interference_; }

  // Returns the worker whose thread submits a transfer, or no_worker.
  Worker get_driver(Memory from, Memory to) const { return drivers_[to] != no_worker ? drivers_[to] : drivers_[from]; }
  // Returns the earliest start of a transfer that the engine issues at `now`.
  Seconds submit_transfer(Worker driver, Seconds now);
  // Returns when the engine receives a completion that an idle thread would report at `now`.
  Seconds collect_completion(Worker worker, Seconds now);

private:
  struct LaunchedTask {
    Task task;
    Seconds duration; // What remains of it at WorkerState::resume_time, at speed factor 1.
    bool is_recorded;
    Seconds earliest_start = 0;
    Seconds gap = 0;
    Seconds earliest_end = 0;
    const Timing* timing = nullptr; // Null if no interference applies.
  };

  struct WorkerState {
    std::vector<LaunchedTask> queue;
    Worker thread_owner = no_worker; // The members that describe a thread are valid only in the state of this worker.
    bool is_running_on_gpu = false;
    Seconds planned_end = 0;                // Valid if is_running_on_gpu.
    int pending_job_count = 0;              // Tasks and transfers that its thread has yet to report.
    std::vector<Worker> contending_workers; // Their threads slow this worker's thread.
    double speed_factor = 1;
    Seconds start = 0;
    Seconds resume_time = 0; // The later of `start` and the last change of speed.
    Seconds end = -never;    // The end of the previous task.
    Seconds thread_free_time = 0;
    Seconds active_until = 0;
  };

  WorkerState& get_thread(Worker worker) { return workers_[workers_[worker].thread_owner]; }
  Seconds add_workflow_overheads(Task task, Seconds time);
  Seconds compute_end(Worker worker, Seconds now) const;
  Seconds revise_end(Worker worker, Seconds end) const;
  double compute_thread_concurrency(Worker worker) const;
  Seconds begin_job(Worker worker);
  Seconds get_thread_ready_time(Worker worker, Seconds now) const;
  void occupy_thread(Worker worker, Seconds from, Seconds duration);

  const Problem& problem_;
  const DurationModel& durations_;
  const Machine& machine_;
  InterferenceTracker interference_;
  Seconds decision_cost_ = 0;
  Seconds engine_free_time_ = 0;
  Seconds last_start_ = -never; // On any worker.
  std::vector<WorkerState> workers_;
  std::vector<Worker> drivers_; // By memory.
};

} // namespace schedlab::sim
