#pragma once

#include <schedlab/graph.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace schedlab {

// Returns the maximum of `times[task]` over `tasks`, or 0 if there are none.
inline Seconds get_max_time(std::span<const Task> tasks, std::span<const Seconds> times) {
  Seconds max_time = 0;
  for (const Task task : tasks) {
    max_time = std::max(max_time, times[task]);
  }
  return max_time;
}

// Returns the earliest start of `task`, given the `ends` of its predecessors.
inline Seconds get_earliest_start(const Graph& graph, Task task, std::span<const Seconds> ends) {
  return std::max(graph.get_release_time(task), get_max_time(graph.predecessors(task), ends));
}

// Returns, by task, the length of the longest path that ends with it, including the release time at which it starts.
// `durations` is indexed by task, and task ids are in topological order.
inline std::vector<Seconds> compute_longest_paths_to(const Graph& graph, std::vector<Seconds> durations) {
  for (const Task task : graph.tasks()) {
    durations[task] += get_earliest_start(graph, task, durations);
  }
  return durations;
}

} // namespace schedlab
