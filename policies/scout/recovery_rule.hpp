#pragma once

#include "dry_runner.hpp"

namespace schedlab::scout {

// The most dry runs that select_recovery_rule() makes.
inline constexpr int recovery_dry_run_count = 5;

// Returns the rule that minimises the sum of two makespans of `plan`: with the expected durations, and with those of a
// scenario in which the estimates are wrong. Returns nothing if that is the plan's own rule. `run` is the dry run of
// `plan`.
std::optional<DispatchRule> select_recovery_rule(const ProblemModel& model, DryRunner& runner, ExecutionPlan plan,
                                                 const DryRun& run, Random& random);

} // namespace schedlab::scout
