#pragma once

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>

#include <vector>

namespace schedlab {

// Returns, by datum, the task that writes its final value; no_task if there is none or several tasks commute.
std::vector<Task> find_final_writers(const Graph& graph);

// Returns, by memory, the minimum latency and the maximum bandwidth of the routes into it. The bandwidth is 0 if there
// is no such route.
std::vector<Path> find_best_inbound_paths(const Machine& machine);

// The bytes that are charged to each task, on whichever worker it runs. Both members are indexed by task.
struct TaskTraffic {
  std::vector<double> input_bytes;  // The initial values in memory 0 that it reads, divided among their readers.
  std::vector<double> output_bytes; // The final values that it writes.
};
TaskTraffic compute_task_traffic(const Graph& graph);

// Returns, by memory, an upper bound on the total rate of the transfers whose `endpoint` is that memory.
std::vector<double> compute_max_transfer_rates(const Machine& machine, Memory Route::* endpoint);

} // namespace schedlab
