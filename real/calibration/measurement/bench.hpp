#pragma once

#include "real/execution/execute.hpp"

#include <schedlab/random.hpp>

namespace schedlab::measure {

// Runs a graph of pinned tasks on the real back end, in ascending id order on each worker. Throws a RunError if the run
// fails. `machine` must have the workers of `hardware`, with any lookahead.
Record run_in_order(const Graph& graph, const Program& program, const Machine& machine, Hardware& hardware,
                    Clock::time_point* origin = nullptr);

Machine set_lookahead(Machine machine, unsigned lookahead);
// Returns the index of a kernel, with a probability that is proportional to its entry of `task_counts`.
std::size_t sample_kernel(std::span<const std::size_t> task_counts, Random& random);
// Of a GPU with several streams, only the first is listed.
std::vector<Worker> list_class_workers(const Machine& machine, WorkerClass worker_class);
// Keeps the task's stream busy for `duration`, so that later launches are queued.
void occupy_gpu(const CudaTask& task, Seconds duration);

} // namespace schedlab::measure
