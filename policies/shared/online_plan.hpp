#pragma once

#include "policies/shared/job_context.hpp"

#include <set>

namespace schedlab {

// The plan of a static policy in a run with cores, RAM, release times, jobs or failures. It grows by one job at a time.
// Each worker, and each host whose RAM is limited, has a queue of its planned tasks. All queues follow one total order,
// which is consistent with the dependencies, so the first task in that order can always start.
class OnlinePlan {
public:
  struct Position {
    Seconds start; // -never for a task that runs again after a failure, which precedes all others.
    std::uint64_t sequence_number;
    Task task;
    auto operator<=>(const Position&) const = default;
  };
  using Queue = std::set<Position>;

  struct Entry {
    Position position{};
    std::vector<Worker> workers{}; // The first is the worker to which the task is committed.
    Seconds duration = 0;
    Seconds input_delay = 0; // From the task's release or its last predecessor's end until its inputs have arrived.
    Seconds end = 0;         // Predicted, until the task has finished.
    bool is_queued = false;
  };

  explicit OnlinePlan(const Context& context);

  const Entry& operator[](Task task) const { return entries_[task]; }
  const CoreGroups& get_core_groups() const { return core_groups_; }
  // Returns the first task in the queue of `worker`, or no_task.
  Task get_first_task(Worker worker) const { return queues_[worker].empty() ? no_task : queues_[worker].begin()->task; }
  // Returns whether `task` is first in each queue that has it.
  bool is_first_in_all_queues(Task task) const;

  // Returns the reservations for the plan of a job with `task_count` tasks. It predicts the times of the queued tasks
  // again from the current state, unless that would cost more than a constant time per planned task.
  const Reservations& update_reservations(std::size_t task_count);
  // Adds the tasks of `job`, with the slots of its recorded schedule. `order` lists them by start time.
  void add_job(const JobContext& job, std::span<const Task> order, std::span<const Seconds> input_delays);
  // Removes a task that is being committed from its queues.
  void dequeue_task(Task task);
  // Returns a task that was dequeued to the front of its queues.
  void requeue_task(Task task);
  void record_end(Task task) { entries_[task].end = context_.now(); }

private:
  Memory get_host(Task task) const {
    return context_.machine().ram(context_.machine().memory(entries_[task].workers[0]));
  }
  // Calls `visit` with the index in queues_ of each queue to which `task` belongs.
  template <class Visit> void for_each_queue(Task task, Visit visit) const;
  void enqueue_task(Task task, Position position);
  Seconds compute_ready_time(Task task) const;
  void reserve_slot(Task task, Seconds start);
  void reserve_committed_tasks();

  const Context& context_;
  CoreGroups core_groups_;
  Reservations reservations_;
  std::vector<Entry> entries_; // By task.
  std::vector<Queue> queues_;  // By worker, and then by memory.
  std::size_t queued_count_ = 0;
  std::size_t planned_since_update_ = 0;
  std::uint64_t next_sequence_number_ = 0;
};

} // namespace schedlab
