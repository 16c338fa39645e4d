#pragma once

#include "experiments/results/intervals/validation_record.hpp"
#include "experiments/results/statistics.hpp"

#include <cmath>
#include <map>
#include <memory>
#include <set>

namespace schedlab {

inline constexpr double interval_coverage = 0.9;
// With fewer independent observations than this, a conformal interval of that coverage is infinite.
inline constexpr std::size_t min_problem_count = 9;
// With fewer problems of a machine's own than this, its interval would depend on the one or two worst.
inline constexpr std::size_t min_own_problem_count = 19;

// The simulated makespan that predicts a real one. Each has its own errors.
enum class Predictor : std::uint8_t { draws, mean_run, sampled_run };

// Bounds that hold with the probability `interval_coverage`, as differences of natural logarithms.
struct ErrorBounds {
  double half_width = 0; // Bounds the error of the predicted makespan.
  // combine_resolutions() of two policies' values bounds the error of the ratio of their makespans on one instance.
  double resolution = 0;
  bool uses_shipped_records = false;

  // Returns the value of Result::interval_source.
  const char* get_source() const { return uses_shipped_records ? "shipped" : "machine"; }
  Interval get_interval(Seconds makespan) const {
    return {makespan * std::exp(-half_width), makespan * std::exp(half_width)};
  }
};

inline double combine_resolutions(double first, double second) { return std::hypot(first, second); }

// Estimates the error of simulations from validation records, by normalised conformal prediction. docs/fidelity.md
// describes the method. It caches its fits, so it is not thread-safe.
class ErrorModel {
public:
  // `shipped_records` are used only if `own_records` have fewer than `min_own_problem_count` problems.
  ErrorModel(ValidationRecords own_records, const ValidationRecords& shipped_records);

  // Uses no record of `problem`. Returns nothing if the other records have fewer than `min_problem_count` problems.
  std::optional<ErrorBounds> estimate_bounds(const ProblemKey& problem, Predictor predictor,
                                             const CaseFeatures& features);

private:
  struct Fit;
  std::shared_ptr<const Fit> fit_records(const ProblemKey& omitted_problem, Predictor predictor) const;

  ValidationRecords records_; // The machine's own records, and then the shipped ones.
  std::size_t own_record_count_;
  std::set<ProblemKey> problems_;
  std::map<std::pair<ProblemKey, Predictor>, std::shared_ptr<const Fit>> fits_; // By the omitted problem.
};

} // namespace schedlab
