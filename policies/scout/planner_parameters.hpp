#pragma once

#include "problem_model.hpp"

namespace schedlab::scout {

// The weights of one planning pass. scout tries many sets and keeps the best.
struct PlannerWeights {
  // Task ordering.
  double mean_duration_fraction = 0;  // A task's duration in its rank: 0 for the minimum, 1 for the mean.
  double transfer_weight = 0.5;       // The weight of transfer times in ranks.
  double top_level_weight = 0;        // The weight of a task's top level (its earliest start), which lowers its rank.
  double dfs_position_weight = 0;     // The weight of ProblemModel::get_dfs_position(), which lowers its rank.
  double block_capacity_fraction = 0; // A block's size limit over the block capacity; 0 disables blocks.
  double block_work_divisor = 1;      // A block's work is at most remaining work / (this × device count).

  // Worker selection.
  double slack_fraction = 0;         // The fraction of a task's slack within which a later end is discounted.
  double inefficiency_weight = 0;    // The weight of duration × class price in excess of the task's work.
  double read_transfer_weight = 0;   // The weight of link time for the data that the task only reads.
  double update_transfer_weight = 0; // The weight of link time for the data that the task modifies.
  double block_affinity_weight = 0;  // The penalty for leaving the block's device, per second of minimal duration.
  double colocation_weight = 0;      // The reward for sharing a memory with the other inputs of the task's successors.
  double previous_placement_weight = 0; // The reward for using the memories of the successors in a previous pass.

  // With expensive transfers, a greedy pass spreads tasks over too many memories. These penalties multiply the transfer
  // time of a task's outputs.
  double device_penalty = 0;       // Applies on every device.
  double other_device_penalty = 0; // Applies on every device except the first.
  double other_node_penalty = 0;   // Applies on every node except the first.
};

struct PlannerParameters : PlannerWeights {
  // Each vector is indexed by task, or is empty.
  std::vector<Seconds> rank_offsets{};     // Added to the task's rank.
  std::vector<Worker> pinned_workers{};    // The worker that the task must use, or no_worker.
  std::vector<Memory> previous_memories{}; // The task's memory in a previous pass.
  std::vector<Seconds> start_times{};      // If present, these order the tasks instead of ranks and blocks.
};

// A topological order.
struct TaskOrder {
  std::vector<Task> tasks;
  std::vector<Memory> block_memories{}; // By task: the device of its block. Empty if blocks are disabled.
};

// Returns the tasks by descending rank.
TaskOrder order_by_rank(const ProblemModel& model, const PlannerParameters& parameters);
// Regroups `by_rank` into blocks, so that each device keeps a block of data resident while it streams the inputs of
// their updates.
TaskOrder order_by_blocks(const ProblemModel& model, const PlannerParameters& parameters,
                          std::span<const Task> by_rank);

} // namespace schedlab::scout
