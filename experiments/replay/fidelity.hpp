#pragma once

#include "experiments/results/intervals/error_model.hpp"
#include "experiments/runner/prediction.hpp"

#include <schedlab/options.hpp>

#include <map>
#include <optional>

namespace schedlab {

// One case, with several real runs and several simulations.
struct FidelityCase {
  std::string status = "ok"; // "ok", or the reason why the case could not be evaluated.
  std::string workload;
  std::string machine;
  std::string policy;
  std::vector<Seconds> real{}; // Makespans, ascending.
  ValidationRecord record{};
  bool has_synthetic_kernels = false;
  // The processors of the real runs: the entries `cpu` and `gpu` of Machine::provenance, and `host`.
  std::map<std::string, std::string> hardware{};

  // Both are empty if there are too few records of other problems.
  std::optional<ErrorBounds> bounds{};          // Of ValidationRecord::predicted.
  std::optional<ErrorBounds> mean_run_bounds{}; // Of ValidationRecord::mean_run.

  // The predicted makespan minus the real one, by cause. Starting from the simulation, the decisions of the median real
  // run are imposed, then its kernel durations, and then its transfer durations. The remainder is attributed to
  // overheads.
  struct ErrorBreakdown {
    Seconds decisions = 0;
    Seconds kernels = 0;
    Seconds transfers = 0;
    Seconds overheads = 0;
  } split{};

  bool ok() const { return status == "ok"; }
  double get_error() const { return record.predicted / record.real - 1; }
  // Returns the range of the real makespans relative to their median, or nothing for a single run.
  std::optional<double> get_real_spread() const {
    return real.size() > 1 ? std::optional((real.back() - real.front()) / record.real) : std::nullopt;
  }
  // Returns the prediction interval of the draws, or of one simulation with mean durations.
  std::optional<Interval> get_interval(Predictor predictor) const;
  bool is_covered_by(const Interval& interval) const {
    return interval.low <= record.real && record.real <= interval.high;
  }
};

struct FidelityOptions {
  unsigned draws = default_draw_count;
  unsigned jobs = 1;
  // Policy specs by label. A trace never causes a plugin to be loaded, so a user's policy must be listed here.
  std::map<std::string, Spec> policies{};
  // Machine files that replace the models in the traces, by get_machine_name(). The key "" applies to all others.
  std::map<std::string, std::string> models{};
  ValidationRecords stored_records{}; // Those of the machines of the cases.
  bool uses_other_cases = true;       // Whether the cases also serve as each other's validation records.
};

// Returns the name of the machine of `result`, without its directories and keys.
std::string get_machine_name(const Result& result);

// Simulates each case among the real runs in `results`, from their traces.
std::vector<FidelityCase> evaluate_fidelity(const std::vector<Result>& results, const FidelityOptions& options);

// Returns the records of the evaluated cases, except those with synthetic kernels, which have no error of their own.
ValidationRecords list_validation_records(const std::vector<FidelityCase>& cases);

struct CoverageSummary {
  std::size_t interval_count = 0;
  std::size_t covered_count = 0;
  std::optional<double> median_half_width{}; // Relative to the predicted makespan.
};

struct FidelitySummary {
  std::size_t case_count = 0;
  double median_error = 0; // The three errors are absolute values.
  double p90_error = 0;
  double worst_error = 0;
  std::optional<double> median_real_spread;
  std::size_t pair_count = 0; // Pairs of policies on one workload and machine whose real makespans differ by over 5%.
  std::size_t concordant_pair_count = 0;
  std::size_t resolved_pair_count =
      0; // Pairs of policies that `compare` resolves from simulations with mean durations.
  std::size_t concordant_resolved_pair_count = 0;
  CoverageSummary coverage;
  CoverageSummary mean_run_coverage;
  bool uses_shipped_records = false;
};

FidelitySummary summarise_fidelity(const std::vector<FidelityCase>& cases);

} // namespace schedlab
