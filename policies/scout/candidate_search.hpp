#pragma once

#include "dry_runner.hpp"
#include "tuning.hpp"

namespace schedlab::scout {

// A way to run the graph: a plan, or a dynamic baseline.
struct Candidate {
  std::string origin;                  // For a baseline, its spec.
  std::optional<ExecutionPlan> plan{}; // Empty for a dynamic baseline.
  DryRun run{};                        // It has no executions if the planner's model has predicted the makespan.
};

struct SearchResult {
  Candidate best;
  PlannerWeights weights; // The best weights for the planner, even if another candidate is better.
  Seconds pass_cost;      // The estimated time of one pass of the planner.
  // If set, it should replace the rule of the plan once the run deviates from the dry run.
  std::optional<DispatchRule> recovery_rule{};
};

// Returns the candidate with the shortest dry run that the search finds. `budget` limits its estimated planning time;
// if it is empty, it follows the expected makespan. The search may calibrate the durations of `model`.
SearchResult search_candidates(Context& context, ProblemModel& model, DryRunner& runner, std::optional<Seconds> budget);

// Appends the tasks of `schedule` to `committed_tasks`.
ExecutionPlan make_execution_plan(Plan committed_tasks, const Schedule& schedule, DispatchRule rule = {});

} // namespace schedlab::scout
