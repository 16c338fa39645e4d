#pragma once

#include "sched/bounds/bound_costs.hpp"

namespace schedlab {

// Returns a lower bound on a makespan that includes write-backs: the longest path with minimum durations, followed by
// the last hop of a final value to its home memory. Transfers on a SimGrid platform count as 0.
Seconds compute_write_back_path(const Graph& graph, const Machine& machine, const BoundCosts& costs);

} // namespace schedlab
