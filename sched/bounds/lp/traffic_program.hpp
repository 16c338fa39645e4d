#pragma once

#include "sched/bounds/bound_costs.hpp"
#include "sched/bounds/lp/linear_program.hpp"
#include "sched/bounds/mandatory_transfers.hpp"

#include <functional>

namespace schedlab {

// Similar tasks, each charged the minimum duration and the minimum of each charge among them.
struct TaskBucket {
  Task shortest_task;
  double input_bytes; // These two are from TaskTraffic.
  double output_bytes;
  std::vector<double> charges;
  double task_count;
};

// States that a region receives at least the sum of `get_bytes` over its tasks, minus `initial_bytes`. `get_bytes` must
// not decrease when a charge grows.
struct InflowConstraint {
  std::size_t region;
  std::function<double(const TaskBucket&)> get_bytes;
  double initial_bytes = 0;
};

// The interval from time 0 to `length`. Its constraints apply to the tasks that start and the transfers that end in it.
struct SchedulePrefix {
  Seconds length;
  std::vector<InflowConstraint> constraints;
};

// The area LP, with a load for each class on each memory, and with flows over the routes that share the links. Initial
// values must reach their readers, and final values that exceed a device's capacity must leave it.
class TrafficProgram {
public:
  // The arguments must outlive this object. `area` is the plain LP's optimum, and must be positive.
  TrafficProgram(const Graph& graph, const Machine& machine, const BoundCosts& costs, bool includes_write_back,
                 Seconds area);

  // A region is a memory, the devices of a node, or a node. Each lists its memories in ascending order.
  const std::vector<std::vector<Memory>>& get_regions() const { return regions_; }
  const TaskTraffic& get_task_traffic() const { return traffic_; }

  // Groups tasks at the finest resolution that needs at most `max_column_count` columns. Returns no buckets if even the
  // coarsest needs more. Each of `charges` is indexed by task.
  std::vector<TaskBucket> bucket_tasks(std::span<const std::vector<double>> charges,
                                       std::size_t max_column_count) const;

  // Returns a lower bound on the makespan, which is 0 if the LP proves nothing.
  Seconds compute_bound(std::span<const TaskBucket> buckets, std::span<const InflowConstraint> constraints = {},
                        const std::optional<SchedulePrefix>& prefix = {}) const;

private:
  using Site = std::pair<Memory, WorkerClass>;

  // The rows of the transfers in one interval. The vectors are indexed by memory.
  struct FlowRows {
    std::vector<int> input_rows;
    std::vector<int> output_rows; // Empty for a prefix.
    std::vector<std::vector<std::pair<int, const InflowConstraint*>>> inflow_rows;
  };

  FlowRows add_flows(LinearProgram& program, LinearProgram::Entries& makespan,
                     std::span<const InflowConstraint> constraints, std::optional<Seconds> prefix_length) const;
  void add_charges(LinearProgram::Entries& column, const FlowRows& rows, const TaskBucket& bucket, Memory memory) const;

  const Graph& graph_;
  const Machine& machine_;
  const BoundCosts& costs_;
  bool includes_write_back_;
  // The solver's tolerances are absolute, so the unit of time is the area, and the unit of data is what the fastest
  // link transfers in that time.
  Seconds time_unit_;
  double unit_bytes_;
  TaskTraffic traffic_;
  std::map<Site, double> worker_counts_;
  std::vector<std::vector<Memory>> regions_;
};

} // namespace schedlab
