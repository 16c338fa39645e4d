#pragma once

#include "experiments/results/result.hpp"

#include <span>

namespace schedlab {

// Sets Result::ratio_to_optimum in each result that has the workload, machine and durations of a result with a proven
// optimum.
void set_ratios_to_optimum(std::span<Result> results);

// Returns notes on the results that have no proven optimum, or that contradict one.
std::vector<std::string> describe_optima(std::span<const Result> results);

} // namespace schedlab
