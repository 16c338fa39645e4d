#pragma once

#include "experiments/results/result.hpp"

#include <filesystem>

namespace schedlab {

// Returns whether collect_results() reads `source` as a trace, and not as a results directory or a JSON Lines file.
bool is_trace_path(const std::filesystem::path& source);

// Reads results directories, JSON Lines files and traces, and gives each result a distinct slot. A duplicate of a run
// is dropped, a conflicting real run becomes another repeat, and a conflicting simulation has its source appended to
// its policy label. Result::trace becomes relative to the working directory. Throws an InputError for a source without
// results. Sets Result::ratio_to_optimum.
std::vector<Result> collect_results(const std::vector<std::string>& sources);

// Throws an InputError if `output` is one of `sources`, a results file of one, or a trace or input file of `results`.
void require_distinct_from_sources(const std::filesystem::path& output, const std::vector<std::string>& sources,
                                   const std::vector<Result>& results);

} // namespace schedlab
