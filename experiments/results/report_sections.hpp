#pragma once

#include "experiments/results/comparison.hpp"
#include "sched/support/json.hpp"

namespace schedlab {

// Returns the report's sections that compare policies, with their figures as SVG, in the form that charts.js reads.
// Appends the caveats of the comparison and of the page's limits to `notes`.
Json make_report_sections(std::span<const Result> results, const CompareOptions& options,
                          std::vector<std::string>& notes);

} // namespace schedlab
