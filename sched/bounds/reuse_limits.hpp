#pragma once

#include <schedlab/graph.hpp>

#include <cmath>
#include <map>
#include <vector>

namespace schedlab {

// A Loomis-Whitney inequality for the tasks of one kernel: any n of them read values of at least
// `coefficient` * n^(1 - 1 / dimension_count) bytes in total. Here a datum keeps its value while tasks of that kernel,
// or commuting tasks, update it. docs/policies.md has the proofs.
struct ReuseLimit {
  std::vector<Task> tasks;
  double coefficient = 0;
  double dimension_count = 0;
  Bytes size_divisor = 0;                   // The greatest common divisor of the values' sizes.
  std::map<Memory, double> initial_bytes{}; // The values that start in each memory.
  std::vector<double> created_bytes{};      // By task of the graph: the values that it produces.

  // Both functions return a lower bound on the bytes per task that a set of memories must hold initially, receive or
  // create. The first applies if it executes at most `max_task_count` of `tasks`, which must be positive.
  double compute_compulsory_bytes(double max_task_count) const {
    return coefficient * std::pow(max_task_count, -1 / dimension_count);
  }
  // The second applies if it holds at most `capacity` bytes of the values before each arrival, which must be positive.
  double compute_reload_bytes(double capacity) const {
    return (dimension_count - 1) * capacity /
           std::pow(dimension_count * capacity / coefficient, dimension_count / (dimension_count - 1));
  }
};

// Derives the limits of the four kernels that read the most bytes, from the operands that their tasks share.
std::vector<ReuseLimit> find_reuse_limits(const Graph& graph);

} // namespace schedlab
