#pragma once

#include "sched/engine/problem.hpp"
#include "traces/trace.hpp"

#include <schedlab/plan.hpp>

namespace schedlab {

// Returns whether a task of `trace` has a job, a release time, several cores or a memory demand.
bool has_task_constraints(const Trace& trace);
// Returns whether a task of `trace` ran on several cores.
bool has_core_sets(const Trace& trace);

// Returns the feature of `trace` or of `target` that a fixed placement and order cannot express, or an empty string.
std::string_view find_unplannable_feature(const Trace& trace, const Machine& target);

// Returns a policy that follows `plan`, and gives each task its recorded cores. Unless `is_edited`, tasks also obtain
// RAM in the recorded order. `targets` maps each recorded worker to a worker of the run; it is the identity if empty.
// `trace` must outlive the policy.
PolicyChoice make_constrained_plan_policy(const Trace& trace, Plan plan, bool is_edited = false,
                                          std::vector<Worker> targets = {});

} // namespace schedlab
