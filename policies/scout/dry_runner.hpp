#pragma once

#include "plan_executor.hpp"

#include <schedlab/dry_run.hpp>

namespace schedlab::scout {

// Makes dry runs with the fitted durations of a ProblemModel, and estimates their cost.
class DryRunner {
public:
  // The arguments must outlive this object, which keeps a copy of the current durations of `model`.
  DryRunner(const Context& context, const ProblemModel& model)
      : context_(context), model_(model), durations_(model.get_durations()) {}

  // These two return a makespan of `never` if it clearly exceeds `limit`, or if the policy fails.
  DryRun run_policy(const PolicyFactory& make_policy, Seconds limit);
  DryRun run_plan(const ExecutionPlan& plan, Seconds limit);

  // Multiplies the durations of each cell of the DurationTable by its entry of `factors`.
  void scale_durations(std::span<const double> factors) { durations_.scale_cells(factors); }
  // These two return deterministic estimates of the time of all dry runs, and of the last one.
  Seconds get_total_cost() const { return total_cost_; }
  Seconds get_last_cost() const { return last_cost_; }
  // Returns the message of the last dry run that failed.
  const std::string& get_last_error() const { return last_error_; }

private:
  const Context& context_;
  const ProblemModel& model_;
  DurationTable durations_;
  Seconds total_cost_ = 0;
  Seconds last_cost_ = 0;
  std::string last_error_;
};

// Gives `plan` the start times of its dry run `run`, unless its forecast has some.
void set_missing_starts(ExecutionPlan& plan, const DryRun& run);

// Returns the estimated time that `run` has taken to compute.
Seconds estimate_dry_run_cost(const ProblemModel& model, const DryRun& run);

} // namespace schedlab::scout
