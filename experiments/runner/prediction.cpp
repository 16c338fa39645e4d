#include "experiments/runner/prediction.hpp"

#include "sched/cost/kernel_model.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

#include <boost/math/distributions/normal.hpp>
#include <fmt/format.h>

namespace schedlab {

bool is_calibrated(const Machine& machine) {
  const auto method = machine.provenance.find("method");
  return method != machine.provenance.end() && method->second.starts_with("schedlab ") &&
         method->second.contains(" calibrate");
}

Record simulate_to_completion(const Problem& problem, const DurationModel& model) {
  Record record = simulate(problem, model);
  if (!record.failure.empty()) {
    throw RunError(record.failure);
  }
  return record;
}

DrawSummary simulate_draws(Problem problem, unsigned draw_count) {
  problem.keep_events = false;
  problem.settings.durations = Durations::sampled;
  std::vector<Seconds> makespans;
  makespans.reserve(draw_count);
  double log_mean = 0;
  for (unsigned draw = 0; draw < draw_count; ++draw) {
    DurationModel model;
    model.duration_seed = draw + 1;
    model.drift = boost::math::quantile(boost::math::normal(), (draw + 0.5) / draw_count);
    makespans.push_back(simulate_to_completion(problem, model).makespan);
    log_mean += std::log(makespans.back()) / draw_count;
  }
  double sum_of_squares = 0;
  for (const Seconds makespan : makespans) {
    sum_of_squares += std::pow(std::log(makespan) - log_mean, 2);
  }
  return {compute_median(makespans), std::isfinite(log_mean) ? std::sqrt(sum_of_squares / draw_count) : 0};
}

void set_prediction(Result& result, const Problem& problem, const Record& record, unsigned draw_count,
                    ErrorModel& error_model) {
  const ProblemKey key = make_problem_key(result, problem.machine);
  CaseFeatures features = compute_case_features(problem.machine, record.busy, record.makespan);
  std::optional<ErrorBounds> bounds = error_model.estimate_bounds(
      key, problem.settings.durations == Durations::mean ? Predictor::mean_run : Predictor::sampled_run, features);
  if (bounds) {
    result.predicted_makespan = result.makespan;
    result.resolution = bounds.value().resolution; // `compare` ranks by `makespan`, even if there are draws.
  }
  if (draw_count > 0) {
    const DrawSummary draws = simulate_draws(problem, draw_count);
    result.draw_count = draw_count;
    result.predicted_makespan = draws.median;
    features.simulated_spread = draws.spread;
    bounds = error_model.estimate_bounds(key, Predictor::draws, features);
    if (!bounds) {
      result.notes.push_back(fmt::format("there is no prediction interval, which needs validation records of {} other "
                                         "problems; `schedlab fidelity --save` stores them",
                                         min_problem_count));
    }
  }
  if (bounds) {
    const Interval interval = bounds.value().get_interval(result.predicted_makespan.value());
    result.prediction_low = interval.low;
    result.prediction_high = interval.high;
    result.interval_source = bounds.value().get_source();
  }
}

} // namespace schedlab
