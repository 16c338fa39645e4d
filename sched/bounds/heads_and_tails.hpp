#pragma once

#include "sched/bounds/bound_costs.hpp"

namespace schedlab {

// Lower bounds on the time before and after each task on each worker class.
class HeadsAndTails {
public:
  struct Times {
    Seconds head = never;     // From time 0 to the task's start.
    Seconds duration = never; // `never` if the task cannot run on the class.
    Seconds tail = never;     // From the task's end to the makespan.
    double load_factor = 1;   // See BoundCosts::get_load_factor().
  };

  // With `prices` (see compute_class_prices()), a head also includes the priced work of the task's predecessors, and a
  // tail that of its successors. With `has_link_contention`, the values of one task share the links of its memory.
  HeadsAndTails(const Graph& graph, const Machine& machine, const BoundCosts& costs, bool has_link_contention,
                std::span<const double> prices = {});

  // Returns the times of `task`, indexed by worker class.
  std::span<const Times> operator[](Task task) const {
    return std::span(times_).subspan(task * class_count_, class_count_);
  }
  // Returns the maximum over tasks of the minimum over classes of head + duration + tail.
  Seconds compute_longest_path() const;

private:
  std::size_t class_count_;
  std::vector<Times> times_;
};

} // namespace schedlab
