#pragma once

#include "list_scheduler.hpp"

namespace schedlab::scout {

// The time of one unit of ListScheduler::get_effort(), measured on an AMD EPYC.
inline constexpr Seconds seconds_per_effort = 2e-8;
// In units of ListScheduler::get_effort(): one pass over 100,000 tasks on 24 workers, or many passes over fewer tasks.
inline constexpr double default_tuning_effort = 1.5e7;

// Returns parameter sets for different kinds of problem, the most promising first.
std::vector<PlannerParameters> make_initial_parameters(const ProblemModel& model);
// Mutates a few weights at random. It may also record the memories of `schedule` in `previous_memories`.
void mutate_weights(PlannerParameters& parameters, const ProblemModel& model, const Schedule& schedule, Random& random);
// Mutates the rank or the worker of a few random tasks, usually on the critical path of `schedule`.
void mutate_tasks(PlannerParameters& parameters, const ProblemModel& model, const Schedule& schedule, Random& random);

// Returns `parameters` with every task pinned to its worker and start time in `schedule`, so that mutations have local
// effects.
PlannerParameters pin_to_schedule(PlannerParameters parameters, const Schedule& schedule);

// Returns parameters under which the planner makes a random neighbour of `schedule`, which may come from any policy.
// The order of `schedule` must be topological, and agree with each worker's order.
PlannerParameters mutate_schedule(const PlannerParameters& parameters, const ProblemModel& model,
                                  const Schedule& schedule, Random& random);

struct TuningResult {
  PlannerParameters parameters;
  Schedule schedule;
};

// Selects the best of `initial_parameters`, and improves it by random local search until `max_effort` is spent. It
// makes at least one pass.
TuningResult tune_parameters(const ProblemModel& model, ListScheduler& scheduler, Random& random,
                             const std::vector<PlannerParameters>& initial_parameters, double max_effort);

} // namespace schedlab::scout
