#pragma once

#include "experiments/results/comparison.hpp"
#include "experiments/results/pairing.hpp"

namespace schedlab {

// Returns the difference of the simulated makespans of two policies, over the instances that both completed. Returns
// nothing if there is no such instance, or if one of those results has no resolution. `find_other_run` returns the
// second policy's run of an instance, or null.
std::optional<PolicyDifference>
compute_policy_difference(std::span<const PairedRun* const> runs,
                          const std::function<const PairedRun*(std::size_t)>& find_other_run);

// Sets PolicySummary::unresolved_from in `policies`, which are ranked. `runs_by_label` has the runs of each.
void mark_unresolved_policies(std::span<PolicySummary> policies,
                              const std::map<std::string, std::span<const PairedRun* const>>& runs_by_label);

// Returns a note that names the first pairs that mark_unresolved_policies() has marked, or nothing if there is none.
std::optional<std::string> describe_unresolved_policies(std::span<const ComparisonGroup> groups);

} // namespace schedlab
