#pragma once

#include "sched/cost/costs.hpp"
#include "sched/cost/workflow_overheads.hpp"

namespace schedlab {

// The least that a task can take under any core count: its duration on the most cores, and its load, in core-seconds,
// on the fewest. Both include `task_overhead`.
class BoundCosts {
public:
  // The arguments must outlive this object.
  BoundCosts(const Graph& graph, const Costs& costs, Seconds task_overhead);
  BoundCosts(const Graph& graph, const Costs& costs)
      : BoundCosts(graph, costs, costs.get_machine().overheads.task_overhead) {}

  // Whether the class's workers are streams. Their loads then fit the capacity of each GPU, not only that of the class.
  bool has_streams(WorkerClass worker_class) const { return costs_.get_machine()[worker_class].stream_count > 1; }

  const Eligibility& get_eligibility() const { return costs_.get_eligibility(); }
  // Whether the durations and loads of a kernel's tasks differ only by their scales.
  bool is_plain() const { return is_plain_; }

  // Both functions take the task's cost on the class, in seconds.
  Seconds compute_duration(Task task, WorkerClass worker_class, Seconds cost) const {
    if (is_plain_) {
      return cost;
    }
    const TaskDemand& demand = graph_.get_demand(task);
    return cost * demand.get_duration_factor(std::min(demand.max_cores, max_core_counts_[worker_class])) +
           get_overhead(task);
  }
  Seconds compute_load(Task task, Seconds cost) const {
    if (is_plain_) {
      return cost;
    }
    const TaskDemand& demand = graph_.get_demand(task);
    return (cost * demand.get_duration_factor(demand.min_cores) + get_overhead(task)) * demand.min_cores;
  }
  // Returns the factor by which a task's share of its class's capacity differs from its minimum duration.
  double get_interference_factor(Task task, WorkerClass worker_class) const {
    if (const std::vector<double>& factors = class_factors_[worker_class]; !factors.empty()) {
      return factors[graph_.kernel(task)];
    }
    // Interference is measured between single-core tasks, so it does not count in a graph that has others.
    return graph_.has_multicore_tasks() ? 1 : costs_.get_interference_factor(task, worker_class);
  }

  // These three are for mean durations.
  Seconds get_min_duration(Task task, WorkerClass worker_class) const {
    return compute_duration(task, worker_class, costs_.get_min_duration(task, worker_class));
  }
  Seconds get_min_load(Task task, WorkerClass worker_class) const {
    return compute_load(task,
                        costs_.get_min_duration(task, worker_class) * get_interference_factor(task, worker_class));
  }
  // Returns the ratio of get_min_load() to get_min_duration().
  double get_load_factor(Task task, WorkerClass worker_class) const {
    const Seconds duration = is_plain_ ? 0 : get_min_duration(task, worker_class);
    return duration > 0 && duration != never ? get_min_load(task, worker_class) / duration
                                             : get_interference_factor(task, worker_class);
  }

  // Tasks of one kernel with equal keys have durations and loads that differ only by a common factor.
  using ShapeKey = std::tuple<std::uint32_t, std::uint32_t, bool, double, double>;
  ShapeKey get_shape_key(Task task) const {
    const TaskDemand& demand = graph_.get_demand(task);
    return {demand.min_cores, demand.max_cores, demand.is_moldable, demand.serial_fraction,
            task_overhead_ == 0 ? 0 : graph_.scale(task)};
  }

private:
  std::vector<double> compute_stream_factors(WorkerClass worker_class) const;
  Seconds get_overhead(Task task) const { return has_workflow_overheads(graph_, task) ? task_overhead_ : 0; }

  const Graph& graph_;
  const Costs& costs_;
  Seconds task_overhead_;
  bool is_plain_;
  std::vector<std::uint32_t> max_core_counts_;     // By class: its most workers on one memory.
  std::vector<std::vector<double>> class_factors_; // By class and kernel, for the classes with streams.
};

} // namespace schedlab
