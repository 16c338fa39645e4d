#pragma once

#include "sched/cost/costs.hpp"

namespace schedlab {

struct NamedBound {
  std::string name;
  std::string description;
  Seconds value;
};

// Computes every lower bound on the makespan, for mean durations. It loads the LP solver, and can take seconds.
// Without `has_link_contention`, they also hold for an executor in which every transfer has its route's full bandwidth.
std::vector<NamedBound> compute_all_bounds(const Graph& graph, const Machine& machine, const Costs& costs,
                                           bool includes_write_back = false, bool has_link_contention = true);
Seconds get_tightest_bound(std::span<const NamedBound> bounds);

} // namespace schedlab
