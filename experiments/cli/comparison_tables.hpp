#pragma once

#include "experiments/cli/result_tables.hpp"
#include "experiments/results/pairwise.hpp"
#include "experiments/results/pivot.hpp"

// Like format_comparison(), each of these ends a table with its notes and the failed runs, unless it is JSON or CSV.
namespace schedlab::cli {

// `key` is the user's spelling of Pivot::key. JSON has an object for each cell, and CSV a line for each row.
std::string format_pivot(const Pivot& pivot, const std::string& key, std::span<const Result> results, Format format);
std::string format_pairwise(const PairwiseComparison& pairwise, std::span<const Result> results,
                            const CompareOptions& options, Format format);
// Lists the `max_row_count` largest losses of `policy`.
std::string format_losses(const PairedResults& paired, const CompareOptions& options, const std::string& policy,
                          std::size_t max_row_count, Format format);

} // namespace schedlab::cli
