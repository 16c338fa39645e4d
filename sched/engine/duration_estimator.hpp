#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab {

// Returns the meaning of Priorities::automatic for `graph`, and any other value unchanged.
Priorities resolve_priorities(Priorities priorities, const Graph& graph);

// Computes the durations and priorities that a policy sees under a run's settings.
class DurationEstimator {
public:
  explicit DurationEstimator(const Problem& problem);

  // `worker_class` must be eligible for `task`.
  Seconds estimate_duration(Task task, WorkerClass worker_class) const {
    return equals_mean_ && problem_.costs.get_missing_models().empty()
               ? problem_.costs.get_mean_duration(task, worker_class)
               : estimate_on_cores(task, worker_class, problem_.graph.get_demand(task).min_cores);
  }
  Seconds estimate_on_cores(Task task, WorkerClass worker_class, std::uint32_t core_count) const;
  // Returns the estimate of Costs::get_mean_duration().
  Seconds estimate_cost(Task task, WorkerClass worker_class) const;
  double get_priority(Task task) const {
    return priorities_ == Priorities::workload ? problem_.graph.priority(task) : compute_priority(task);
  }

private:
  double compute_priority(Task task) const;

  const Problem& problem_;
  bool equals_mean_; // Whether each estimate is the mean duration of the model.
  Priorities priorities_;
  Seconds blind_estimate_ = 0;
  mutable std::vector<Seconds> bottom_levels_; // Computed on first use.
};

} // namespace schedlab
