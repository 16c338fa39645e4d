#pragma once

#include <schedlab/context.hpp>

namespace schedlab {

// Returns the workers that can run at least one task, ascending. A policy that counts or averages over these, and not
// over all workers, makes the same decisions when a worker that can run nothing is added to the machine.
std::vector<Worker> find_usable_workers(const Context& context);

// Returns the minimum estimate of `task` over the workers that can run it.
Seconds estimate_min_duration(const Context& context, Task task);

// Returns, by link, how many devices with a usable worker load from their node's RAM over that link.
std::vector<unsigned> count_devices_by_link(const Context& context);

// Tracks the workers that are down, for a policy that assigns a task to a worker before that worker is offered.
class AvailableWorkers {
public:
  explicit AvailableWorkers(const Context& context) : context_(context) {}

  // Must be called from Policy::worker_down() and worker_up(). Returns the workers that are down, whose tasks the
  // policy should assign again.
  const std::vector<Worker>& update_down_workers();
  // Returns the candidates of `task` that are up, or all of them if none is. The next call invalidates the result.
  std::span<const Worker> list_candidates(Task task) {
    return down_workers_.empty() ? context_.candidates(task) : filter_candidates(task);
  }

private:
  std::span<const Worker> filter_candidates(Task task);

  const Context& context_;
  std::vector<Worker> down_workers_;
  std::vector<Worker> candidates_;
};

} // namespace schedlab
