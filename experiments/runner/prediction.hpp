#pragma once

#include "experiments/results/intervals/error_model.hpp"
#include "sched/engine/backend.hpp"
#include "sim/duration_model.hpp"

namespace schedlab {

inline constexpr unsigned default_draw_count = 19;
inline constexpr unsigned max_draw_count = 10'000;

// Returns whether `schedlab calibrate` measured `machine`. Only its simulations predict real runs.
bool is_calibrated(const Machine& machine);

// Throws a RunError if the simulation fails.
Record simulate_to_completion(const Problem& problem, const DurationModel& model);

struct DrawSummary {
  Seconds median = 0;
  double spread = 0; // The standard deviation of the logarithms of the makespans.
};

// Simulates `problem` `draw_count` times, each with its own sampled durations and its own quantile of the drift.
DrawSummary simulate_draws(Problem problem, unsigned draw_count);

// Sets the prediction interval and the resolution of `result`, whose simulation of `problem` gave `record`. If
// `draw_count` is above 0, the interval is centred on the median of that many draws.
void set_prediction(Result& result, const Problem& problem, const Record& record, unsigned draw_count,
                    ErrorModel& error_model);

} // namespace schedlab
