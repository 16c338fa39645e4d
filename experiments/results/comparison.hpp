#pragma once

#include "experiments/results/metrics.hpp"
#include "experiments/results/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace schedlab {

class PairedResults;

struct CompareOptions {
  std::string baseline{};        // A label or a spec. If empty, it is `eager`, or else the first built-in by name.
  std::vector<std::string> by{}; // The grouping keys, as for ResultKeys::get_value(). Back ends are never pooled.
  double confidence = 0.95;
  double tie = 1e-9;               // Values within this fraction of each other tie.
  std::string metric = "makespan"; // The key of a Metric.
  bool resolves_defaults = false;  // Whether a run that does not set a key of `by` is grouped by its default value.

  bool is_tie(double left, double right) const { return std::abs(left - right) <= tie * std::max(left, right); }
};

// The mean difference between the simulated makespans of two policies, in natural logarithms.
struct PolicyDifference {
  double log_ratio = 0;
  double resolution = 0; // The model's error in `log_ratio`.

  bool is_resolved() const { return std::abs(log_ratio) > resolution; }
};

// The statistics of one policy in one group. PairedResults defines instances and pairs.
struct PolicySummary {
  std::string policy;           // Its label.
  std::size_t run_count = 0;    // Includes failed runs. Results with the same effective inputs count as one run.
  std::size_t sample_count = 0; // The independent samples among the runs that completed.
  std::size_t failed_count = 0;
  std::size_t missing_count = 0; // The number of the group's instances for which the policy has no result.

  // These are means over the completed runs, and are empty if no run completed.
  std::optional<Estimate> makespan; // It has an interval only where seeds and repeats alone vary.
  std::optional<double> lower_bound;
  std::optional<Estimate> ratio_to_bound; // A geometric mean.
  std::optional<double> bytes_transferred;
  std::optional<double> utilisation;

  // These compare the policy with the baseline, over the pairs in which both runs have a value of the metric.
  // `speedup` is the geometric mean of the factor by which this policy is better. It is empty if exactly one value of
  // some pair is zero.
  std::optional<Estimate> speedup;
  std::size_t wins = 0;
  std::size_t ties = 0;
  std::size_t losses = 0;

  // The data of a performance profile: for each instance with a value of the metric, the factor by which that is worse
  // than the group's best value for the instance.
  std::vector<double> ratios_to_best;

  std::optional<Estimate> mean; // Of CompareOptions::metric.
  std::size_t null_count = 0;   // The completed runs in which the metric is null.
  std::string spec;
  std::string family; // The label without the parameters that CompareOptions::by names.

  std::optional<Estimate> ratio_to_optimum{}; // A geometric mean, over the instances that have a proven optimum.
  std::size_t optimum_count = 0;              // The number of runs on those instances.

  // These two are set only if the metric is the makespan, and the results have resolutions.
  std::optional<PolicyDifference> baseline_difference{};
  // The label of the best policy, or else of the next better one, if the model cannot resolve the difference from it.
  std::string unresolved_from{};

  // Returns whether `mean` covers every instance of the group.
  bool is_complete() const { return failed_count + missing_count + null_count == 0; }
};

struct ComparisonGroup {
  BackendKind backend;
  std::vector<std::string> values; // The values of the keys in CompareOptions::by.
  std::string baseline;
  std::size_t instance_count = 0;
  std::vector<PolicySummary> policies; // Sorted best first. Those that are not complete come last.
  std::string version; // The label from label_input_versions(). A group never mixes two versions of an input.
};

struct Comparison {
  std::vector<ComparisonGroup> groups;
  std::vector<std::string> notes; // Caveats to print with the figures.
};

// Returns notes on the synthetic kernels, extrapolated models and shipped validation records that `results` depend on.
std::vector<std::string> describe_assumptions(std::span<const Result> results);

// Returns find_metric(key). Throws an InputError if that is null in every completed run of `results`.
const Metric& find_applicable_metric(std::span<const Result> results, std::string_view key);

// Throws an InputError for an unknown baseline, key or metric.
Comparison compare(const PairedResults& paired, const CompareOptions& options);
Comparison compare(std::span<const Result> results, const CompareOptions& options);

} // namespace schedlab
