#pragma once

#include "experiments/cli/table.hpp"
#include "experiments/results/comparison.hpp"
#include "sched/support/json.hpp"

namespace schedlab::cli {

inline constexpr const char* version_key = "input_version";

// Returns a table with one row per run. The keys that all runs share are in its heading.
std::string format_results(std::span<const Result> results, Format format);
// Returns a table with one row for each job of each run.
std::string format_job_results(std::span<const Result> results, Format format);
// Formats the planned runs of a dry run, as text or JSON.
std::string format_plan(std::span<const Result> plan, Format format);
// Formats `comparison`, followed by its notes and the failed runs. JSON and CSV contain only the table.
std::string format_comparison(const Comparison& comparison, std::span<const Result> results,
                              const CompareOptions& options, Format format);

inline std::string format_key_value(const std::string& value) { return value.empty() ? "(default)" : value; }
// Starts `table` with a row for each of `results`, in the columns that distinguish them. Returns a description of the
// keys that they share.
std::string add_identifying_columns(std::span<const Result> results, Table& table);
// Returns the specs, the back end, the settings and the repeat of `run`.
Json identify_run(const Result& run);
// Returns flat `objects` as JSON Lines or CSV.
std::string serialize_rows(const std::vector<Json>& objects, Format format);

// Returns one message for each policy and cause of failure, with the first failed run and the number of others.
std::vector<std::string> describe_failures(std::span<const Result> results);

} // namespace schedlab::cli
