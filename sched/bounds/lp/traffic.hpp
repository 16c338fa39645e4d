#pragma once

#include "sched/bounds/linear_bounds.hpp"

namespace schedlab {

// Raises `bounds.traffic` and `bounds.reloads`, which must equal `bounds.area`, by extending the area LP with the
// transfers that every schedule needs. docs/policies.md has the proofs.
void compute_traffic_bounds(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                            bool includes_write_back, LinearBounds& bounds);

} // namespace schedlab
