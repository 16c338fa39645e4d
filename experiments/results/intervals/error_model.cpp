#include "experiments/results/intervals/error_model.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace schedlab {
namespace {

// A candidate for the typical error of a case: the norm of a constant term and one term for each feature.
struct ScaleFunction {
  double cpu_coefficient;
  double stall_coefficient;
  double spread_coefficient;

  double evaluate(const CaseFeatures& features) const {
    const auto square = [](double value) { return value * value; };
    return std::sqrt(1 + square(cpu_coefficient * features.cpu_share) +
                     square(stall_coefficient * features.stall_share) +
                     square(spread_coefficient * features.simulated_spread));
  }
};

// The coefficients range from no effect to one that dominates the constant term. Only draws have a spread.
std::vector<ScaleFunction> list_scale_functions(Predictor predictor) {
  constexpr std::array share_coefficients{0.0, 1.0, 2.0, 4.0, 8.0, 16.0};
  constexpr std::array spread_coefficients{0.0, 10.0, 30.0, 100.0, 300.0};
  std::vector<ScaleFunction> functions;
  functions.reserve(share_coefficients.size() * share_coefficients.size() * spread_coefficients.size());
  for (const double spread :
       std::span(spread_coefficients).first(predictor == Predictor::draws ? spread_coefficients.size() : 1)) {
    for (const double cpu : share_coefficients) {
      for (const double stall : share_coefficients) {
        functions.push_back({cpu, stall, spread});
      }
    }
  }
  return functions;
}

struct CaseError {
  const ValidationRecord* record;
  double log_error;
  bool is_own;
};
using ProblemErrors = std::vector<CaseError>;

// The sufficient statistics of a Laplace likelihood for one scale function. Each problem has a total weight of 1.
struct LikelihoodSums {
  double normalised_error = 0;
  double log_scale = 0;
};

LikelihoodSums compute_likelihood_sums(const ProblemErrors& errors, const ScaleFunction& function) {
  constexpr double min_error = 1e-6; // Keeps the likelihood of exact predictions finite.
  LikelihoodSums sums;
  for (const CaseError& error : errors) {
    const double scale = function.evaluate(error.record->features);
    sums.normalised_error +=
        std::max(std::abs(error.log_error), min_error) / scale / static_cast<double>(errors.size());
    sums.log_scale += std::log(scale) / static_cast<double>(errors.size());
  }
  return sums;
}

// Returns the weight of each scale function in their average: its relative likelihood, times its best factor.
std::vector<double> compute_function_weights(std::span<const LikelihoodSums> sums, std::size_t problem_count) {
  const auto count = static_cast<double>(problem_count);
  std::vector<double> weights;
  weights.reserve(sums.size());
  for (const LikelihoodSums& sum : sums) {
    weights.push_back(-count * std::log(sum.normalised_error / count) - sum.log_scale);
  }
  const double max_log_likelihood = std::ranges::max(weights);
  double total_likelihood = 0;
  for (double& weight : weights) {
    weight = std::exp(weight - max_log_likelihood);
    total_likelihood += weight;
  }
  for (std::size_t index = 0; index < weights.size(); ++index) {
    weights[index] *= sums[index].normalised_error / count / total_likelihood;
  }
  return weights;
}

double compute_error_scale(std::span<const ScaleFunction> functions, std::span<const double> weights,
                           const CaseFeatures& features) {
  double scale = 0;
  for (std::size_t index = 0; index < functions.size(); ++index) {
    scale += weights[index] * functions[index].evaluate(features);
  }
  return scale;
}

// A distribution of normalised errors in which each problem has the same weight.
class ScoreDistribution {
public:
  void add_problem(const std::vector<double>& scores) {
    problem_count_ += scores.empty() ? 0 : 1;
    for (const double score : scores) {
      scores_.push_back({score, 1 / static_cast<double>(scores.size())});
    }
  }
  // The case that is predicted counts as one more score, which is infinite.
  std::optional<double> compute_conformal_quantile() {
    if (problem_count_ < min_problem_count) {
      return std::nullopt;
    }
    return find_score(interval_coverage * problem_count_ * (1 + 1 / static_cast<double>(scores_.size())));
  }
  std::optional<double> compute_empirical_quantile() { return find_score(interval_coverage * problem_count_); }

private:
  std::optional<double> find_score(double cumulative_weight) {
    constexpr double rounding_tolerance = 1e-9;
    std::ranges::sort(scores_, {}, &Sample::value);
    for (const Sample& score : scores_) {
      cumulative_weight -= score.weight;
      if (cumulative_weight <= rounding_tolerance) {
        return score.value;
      }
    }
    return std::nullopt;
  }

  std::vector<Sample> scores_;
  double problem_count_ = 0;
};

// The normalised errors of cases, and of the ratios of two policies' makespans on one instance.
struct ScoreSet {
  ScoreDistribution cases;
  ScoreDistribution pairs;

  void add_problem(std::span<const CaseError> errors, std::span<const double> scales) {
    std::vector<double> case_scores;
    std::vector<double> pair_scores;
    case_scores.reserve(errors.size());
    for (std::size_t index = 0; index < errors.size(); ++index) {
      const CaseError& error = errors[index];
      case_scores.push_back(std::abs(error.log_error) / scales[index]);
      for (std::size_t other = 0; other < index; ++other) {
        if (errors[other].record->get_instance() == error.record->get_instance() &&
            errors[other].record->policy != error.record->policy && errors[other].is_own == error.is_own) {
          pair_scores.push_back(std::abs(error.log_error - errors[other].log_error) /
                                combine_resolutions(scales[index], scales[other]));
        }
      }
    }
    cases.add_problem(case_scores);
    pairs.add_problem(pair_scores);
  }
};

Seconds get_predicted_makespan(const ValidationRecord& record, Predictor predictor) {
  return predictor == Predictor::draws      ? record.predicted
         : predictor == Predictor::mean_run ? record.mean_run
                                            : record.sampled_run;
}

} // namespace

struct ErrorModel::Fit {
  std::function<double(const CaseFeatures&)> compute_scale{};
  ErrorBounds unit_bounds{}; // The bounds of a case whose scale is 1.
};

ErrorModel::ErrorModel(ValidationRecords own_records, const ValidationRecords& shipped_records)
    : records_(std::move(own_records)), own_record_count_(records_.size()) {
  std::ranges::copy_if(shipped_records, std::back_inserter(records_),
                       [&](const ValidationRecord& record) { return !std::ranges::contains(records_, record); });
  for (const ValidationRecord& record : records_) {
    problems_.insert(record.problem);
  }
}

std::shared_ptr<const ErrorModel::Fit> ErrorModel::fit_records(const ProblemKey& omitted_problem,
                                                               Predictor predictor) const {
  std::map<ProblemKey, ProblemErrors> problems;
  Fit fit;
  for (std::size_t index = 0; index < records_.size(); ++index) {
    if (index == own_record_count_ && problems.size() >= min_own_problem_count) {
      break;
    }
    if (const ValidationRecord& record = records_[index]; record.problem != omitted_problem) {
      const bool is_own = index < own_record_count_;
      problems[record.problem].push_back(
          {&record, std::log(record.real / get_predicted_makespan(record, predictor)), is_own});
      fit.unit_bounds.uses_shipped_records = !is_own;
    }
  }
  if (problems.size() < min_problem_count) {
    return nullptr;
  }
  const std::vector<ScaleFunction> functions = list_scale_functions(predictor);
  std::vector<LikelihoodSums> totals(functions.size());
  for (const auto& [problem, errors] : problems) {
    for (std::size_t index = 0; index < totals.size(); ++index) {
      const LikelihoodSums sums = compute_likelihood_sums(errors, functions[index]);
      totals[index].normalised_error += sums.normalised_error;
      totals[index].log_scale += sums.log_scale;
    }
  }
  fit.compute_scale = [functions, weights = compute_function_weights(totals, problems.size())](
                          const CaseFeatures& features) { return compute_error_scale(functions, weights, features); };

  // Each problem is scored with scales that were fitted to the other problems, as a new problem will be.
  ScoreSet all_scores;
  ScoreSet own_scores;
  for (const auto& [problem, errors] : problems) {
    std::vector<LikelihoodSums> other_totals = totals;
    for (std::size_t index = 0; index < totals.size(); ++index) {
      const LikelihoodSums sums = compute_likelihood_sums(errors, functions[index]);
      other_totals[index].normalised_error -= sums.normalised_error;
      other_totals[index].log_scale -= sums.log_scale;
    }
    const std::vector<double> weights = compute_function_weights(other_totals, problems.size() - 1);
    std::vector<double> scales;
    scales.reserve(errors.size());
    for (const CaseError& error : errors) {
      scales.push_back(compute_error_scale(functions, weights, error.record->features));
    }
    all_scores.add_problem(errors, scales);
    const auto own_count = static_cast<std::size_t>(std::ranges::count(errors, true, &CaseError::is_own));
    own_scores.add_problem(std::span(errors).first(own_count), scales);
  }
  // The machine's own errors are a lower limit, so that the records of a more predictable machine cannot hide them.
  ErrorBounds& bounds = fit.unit_bounds;
  bounds.half_width = std::max(all_scores.cases.compute_conformal_quantile().value(),
                               own_scores.cases.compute_empirical_quantile().value_or(0));
  bounds.resolution = std::max(all_scores.pairs.compute_conformal_quantile().value_or(bounds.half_width),
                               own_scores.pairs.compute_empirical_quantile().value_or(0));
  return std::make_shared<const Fit>(std::move(fit));
}

std::optional<ErrorBounds> ErrorModel::estimate_bounds(const ProblemKey& problem, Predictor predictor,
                                                       const CaseFeatures& features) {
  const std::pair key(problems_.contains(problem) ? problem : ProblemKey(), predictor);
  auto entry = fits_.find(key);
  if (entry == fits_.end()) {
    entry = fits_.emplace(key, fit_records(problem, predictor)).first;
  }
  if (entry->second == nullptr) {
    return std::nullopt;
  }
  const Fit& fit = *entry->second;
  const double scale = fit.compute_scale(features);
  return ErrorBounds{scale * fit.unit_bounds.half_width, scale * fit.unit_bounds.resolution,
                     fit.unit_bounds.uses_shipped_records};
}

} // namespace schedlab
