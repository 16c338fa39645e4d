#pragma once

#include "real/calibration/measurement/measure.hpp"

namespace schedlab::measure {

// Runs the kernels of `bench` on several streams of one GPU of `worker_class`. Sets the occupancy, sensitivity and
// submission time of `measurements`, which hold their timings alone. `task_counts` gives the workload's proportions.
void measure_stream_sharing(KernelBench& bench, std::span<const std::size_t> task_counts, const Machine& machine,
                            WorkerClass worker_class, std::span<KernelMeasurement> measurements);

} // namespace schedlab::measure
