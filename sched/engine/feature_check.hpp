#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab {

// Returns the features that a policy must handle in every run of `graph` on `machine`.
Features get_required_features(const Graph& graph, const Machine& machine);

// Returns a description of each of `features`, separated by commas.
std::string describe_features(Features features);

// Throws an InputError that names `policy` and each of the `required` features that it does not handle.
// `settings` can add Features::data_loss to those.
void require_features(const PolicyChoice& policy, Features required, const RunSettings& settings);

} // namespace schedlab
