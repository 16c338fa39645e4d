#pragma once

#include "experiments/results/result.hpp"

#include <span>

namespace schedlab {

// Returns the results that satisfy `conditions`. Each has the form KEY=VALUE, with a key as for
// ResultKeys::get_value(). Conditions on one key are alternatives. A quantity matches in any unit, and a workload,
// machine or policy by its label or its spec. Throws an InputError for a condition that matches no result.
std::vector<Result> filter_results(std::vector<Result> results, std::span<const std::string> conditions);

} // namespace schedlab
