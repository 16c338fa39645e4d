#pragma once

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>

namespace schedlab {

// The spans are indexed by task. `heads` has each task's earliest start, and `min_durations` its minimum duration.

// Returns the maximum over t of t plus the sum of `amounts` over the tasks that cannot start before t. An amount is
// the time for which the task would occupy the whole of a resource.
Seconds compute_suffix_bound(std::span<const Seconds> heads, std::span<const Seconds> amounts);

// Returns the bound from the byte-seconds of RAM that the tasks hold, or 0 if a host's RAM is unlimited.
Seconds compute_ram_bound(const Graph& graph, const Machine& machine, std::span<const Seconds> heads,
                          std::span<const Seconds> min_durations);

// Returns the bound from the spacing of task starts by WorkflowOverheads::dispatch_interval.
Seconds compute_dispatch_bound(const Graph& graph, const Machine& machine, std::span<const Seconds> heads,
                               std::span<const Seconds> min_durations);

// Returns the time by which the workers that are up have supplied `priced_work`, under the failures of `seed`.
// `prices` is as for compute_priced_work().
Seconds compute_availability_bound(const Machine& machine, std::uint64_t seed, std::span<const double> prices,
                                   Seconds priced_work);

} // namespace schedlab
