#pragma once

#include "real/program/program.hpp"
#include "real/topology/synthetic_step.hpp"
#include "sched/cost/costs.hpp"

namespace schedlab {

// Returns synthetic kernels for a graph without code. Each task busy-waits for its modelled duration, checks that its
// predecessors have finished and that its inputs hold the checksums of sequential execution, and updates the checksums
// of its outputs. The arguments must outlive the result. If `can_lose_data`, only results are verified at the end.
std::shared_ptr<Program> make_synthetic_program(const Graph& graph, const Costs& costs, bool can_lose_data = false);

void launch_synthetic_kernel(const CudaTask& task, std::span<const SyntheticStep> steps, Seconds duration,
                             unsigned char* finished_flag);

} // namespace schedlab
