#pragma once

#include "sched/bounds/bound_costs.hpp"

#include <optional>

namespace schedlab {

// Returns the optimum of the area LP with the constraints of all paths, or nothing if the solver reaches its pivot
// limit. The LP has a start and an end for each task and a row for each edge. `time_unit` must be near the mean
// duration.
std::optional<Seconds> solve_precedence_program(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                                                Seconds time_unit);

} // namespace schedlab
