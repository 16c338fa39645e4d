#pragma once

#include <schedlab/policy.hpp>

namespace schedlab {

// Base class with one queue per worker. A task is queued on the worker that released it or, if that worker cannot run
// it, on its eligible workers round-robin.
class WorkStealing : public Policy {
public:
  static constexpr bool uses_estimates = false;
  static constexpr bool needs_whole_graph = false;
  static constexpr Features features = Features::all;

  explicit WorkStealing(Context& context) : Policy(context) {
    for ([[maybe_unused]] const Worker worker : machine().workers()) {
      queues_.emplace_back(context);
    }
  }

protected:
  enum class End : std::uint8_t { first, last };

  void push_task(Task task, Worker released_by, double priority) {
    const auto workers = context().candidates(task);
    const bool is_local = released_by != no_worker && context().can_run(task, released_by);
    const Worker owner = is_local ? released_by : workers[round_robin_counter_++ % workers.size()];
    if (queues_[owner].empty()) {
      nonempty_workers_.push_back(owner);
    }
    queues_[owner].push(task, priority);
  }

  std::optional<Task> pop_task(Worker owner, Worker worker, End end) {
    TaskQueue& queue = queues_[owner];
    const auto task = end == End::first ? queue.pop_runnable_on(worker) : queue.pop_last_runnable_on(worker);
    if (task && queue.empty()) {
      std::erase(nonempty_workers_, owner);
    }
    return task;
  }

  // Returns the worker with minimal `distance` whose queue has a task that `thief` can run, or no_worker.
  template <class Distance> Worker find_nearest_victim(Worker thief, Distance distance) const {
    Worker best = no_worker;
    for (const Worker owner : nonempty_workers_) {
      if ((best == no_worker || distance(owner) < distance(best)) && queues_[owner].peek_runnable_on(thief)) {
        best = owner;
      }
    }
    return best;
  }

  // Returns the distance from `from` to `to` on the ring of worker ids.
  std::size_t get_ring_distance(Worker from, Worker to) const {
    return to >= from ? to - from : to + queues_.size() - from;
  }

private:
  std::vector<TaskQueue> queues_;
  std::vector<Worker> nonempty_workers_; // The workers whose queues are not empty.
  std::size_t round_robin_counter_ = 0;
};

} // namespace schedlab
