#pragma once

#include "sched/bounds/bound_costs.hpp"

namespace schedlab {

// Returns vectors of bytes by task. For each vector, the intermediate values that enter a set of memories are at least
// its sum over the tasks that run there. A task is charged a share of some values that it reads, and their writers
// are credited the same amount. If `output_bytes` (see TaskTraffic) is not empty, one vector equalizes the sum of both
// per second of CPU load. The others charge the edges along which the GPU speed-up rises, and those where it falls.
std::vector<std::vector<double>> compute_net_inflows(const Graph& graph, const Machine& machine,
                                                     const BoundCosts& costs, std::span<const double> output_bytes);

} // namespace schedlab
