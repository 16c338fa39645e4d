#pragma once

#include "sched/workload/workload.hpp"

#include <schedlab/random.hpp>

namespace schedlab {

enum class Heterogeneity : std::uint8_t {
  unrelated, // Each task has its own cost on each processor.
  related,   // A task's cost is multiplied by a slowdown of each processor.
  identical,
};

// The ranges of the search. Costs are integers from 1, so a makespan is never zero and a ratio is never rounding error.
struct InstanceSpace {
  static constexpr int max_slowdown = 10;

  std::size_t max_task_count = 10;
  std::size_t min_worker_count = 2;
  std::size_t max_worker_count = 4;
  int max_cost = 100;  // In seconds.
  int max_delay = 100; // In seconds.
  Heterogeneity heterogeneity = Heterogeneity::unrelated;
};

// A task graph with its processors, for the textbook machine. It is trivially copyable, so processes can share it.
struct Instance {
  static constexpr std::size_t task_capacity = 32;
  static constexpr std::size_t worker_capacity = 16;
  static constexpr int no_edge = -1;

  std::size_t task_count = 0;
  std::size_t worker_count = 0;
  bool has_cost_matrix = false; // Otherwise only the first column of `costs` is used, for every processor.
  std::array<std::array<int, worker_capacity>, task_capacity> costs{};
  std::array<int, worker_capacity> slowdowns{};
  std::array<std::array<int, task_capacity>, task_capacity> delays{}; // By task, and then by earlier task.

  std::size_t get_column_count() const { return has_cost_matrix ? worker_count : 1; }
  int get_cost(std::size_t task, std::size_t worker) const {
    return costs[task][has_cost_matrix ? worker : 0] * slowdowns[worker];
  }
};

Instance make_random_instance(const InstanceSpace& space, Random& random);
// Changes a cost, a delay, an edge, the order of the tasks, or the number of tasks or processors.
void mutate_instance(Instance& instance, const InstanceSpace& space, Random& random);

// If `bridges_edges`, the predecessors of `task` become predecessors of its successors.
Instance remove_task(const Instance& instance, std::size_t task, bool bridges_edges);
Instance remove_worker(Instance instance, std::size_t worker);

// Returns a cost matrix with the tasks t1, t2, ... and the processors P1, P2, ... An edge has one byte for each second
// of its delay, for the policies that compare sizes.
Workload make_instance_workload(const Instance& instance);

} // namespace schedlab
