#pragma once

#include "real/calibration/measurement/measure.hpp"

namespace schedlab::measure {

// These two sample the kernels of `bench` on `worker_class`, and fit a timing to each. `task_counts` gives the
// workload's number of tasks of each kernel. The sizes of the timings are 0.
std::vector<KernelMeasurement> time_cpu_kernels(KernelBench& bench, std::span<const std::size_t> task_counts,
                                                const Machine& machine, WorkerClass worker_class);
std::vector<KernelMeasurement> time_gpu_kernels(KernelBench& bench, std::span<const std::size_t> task_counts,
                                                const Machine& machine, WorkerClass worker_class, LinkSamples& links);

} // namespace schedlab::measure
