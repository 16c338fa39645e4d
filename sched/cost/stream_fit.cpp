#include "sched/cost/stream_fit.hpp"

#include "sched/cost/gpu_streams.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace schedlab {

namespace {

// A round, reduced to the time for which each multiset of kernels was running.
struct StreamRound {
  std::map<std::vector<std::size_t>, Seconds> times;
  std::vector<Seconds> solo_durations; // These two are sums by kernel.
  std::vector<double> call_counts;
};

StreamRound summarise_round(std::span<const StreamObservation> observations, std::size_t kernel_count) {
  StreamRound round{{}, std::vector<Seconds>(kernel_count), std::vector<double>(kernel_count)};
  std::vector<std::tuple<Seconds, bool, std::size_t>> events;
  for (const auto& [kernel, start, end, solo_duration] : observations) {
    if (end > start && solo_duration > 0) {
      events.insert(events.end(), {{start, true, kernel}, {end, false, kernel}});
      round.solo_durations[kernel] += solo_duration;
      ++round.call_counts[kernel];
    }
  }
  std::ranges::sort(events);
  std::vector<std::size_t> running_kernels;
  Seconds previous_time = 0;
  for (const auto& [time, is_start, kernel] : events) {
    round.times[running_kernels] += time - std::exchange(previous_time, time);
    const auto position = std::ranges::lower_bound(running_kernels, kernel);
    is_start ? running_kernels.insert(position, kernel) : running_kernels.erase(position);
  }
  return round;
}

// A GPU serves its streams unevenly, so the error is that of each kernel's total progress in a round.
double compute_sharing_error(std::span<const Timing> timings, std::span<const StreamRound> rounds) {
  // Without it, all occupancies could be divided by a factor that multiplies all sensitivities.
  constexpr double prior_weight = 0.01;
  double error = 0;
  for (const Timing& timing : timings) {
    error += prior_weight * std::pow(timing.sensitivity - 1, 2);
  }
  std::vector<Seconds> progress;
  for (const StreamRound& round : rounds) {
    progress.assign(timings.size(), 0);
    for (const auto& [kernels, time] : round.times) {
      double occupancy = 0;
      for (const std::size_t kernel : kernels) {
        occupancy += timings[kernel].occupancy;
      }
      for (const std::size_t kernel : kernels) {
        progress[kernel] += time / compute_stream_slowdown(timings[kernel], occupancy - timings[kernel].occupancy);
      }
    }
    for (std::size_t kernel = 0; kernel < timings.size(); ++kernel) {
      if (round.call_counts[kernel] > 0) {
        constexpr double outlier_scale = 0.1; // The loss is linear above this relative error.
        const double residual = std::log(progress[kernel] / round.solo_durations[kernel]);
        error += round.call_counts[kernel] * 2 * outlier_scale * (std::hypot(residual, outlier_scale) - outlier_scale);
      }
    }
  }
  return error;
}

} // namespace

void fit_stream_sharing(std::span<Timing> timings, std::span<const std::vector<StreamObservation>> rounds) {
  std::vector<StreamRound> summaries;
  summaries.reserve(rounds.size());
  for (const auto& observations : rounds) {
    summaries.push_back(summarise_round(observations, timings.size()));
  }
  double min_error = compute_sharing_error(timings, summaries);
  // Multiplies the two parameters of `timing` by the factors if that lowers the error.
  const auto try_step = [&](Timing& timing, double occupancy_factor, double sensitivity_factor) {
    constexpr double min_value = 1e-3;
    const double occupancy =
        std::exchange(timing.occupancy, std::clamp(timing.occupancy * occupancy_factor, min_value, 1.0));
    const double sensitivity =
        std::exchange(timing.sensitivity, std::max(timing.sensitivity * sensitivity_factor, min_value));
    if (const double error = compute_sharing_error(timings, summaries); error < min_error * (1 - 1e-5)) {
      min_error = error;
      return true;
    }
    timing.occupancy = occupancy;
    timing.sensitivity = sensitivity;
    return false;
  };
  // A pattern search, because the maximum in the slowdown has no derivative.
  constexpr int step_count = 8;
  for (int step = 0; step < step_count; ++step) {
    const double factor = std::exp(std::ldexp(0.25, -step));
    for (bool has_improved = true; std::exchange(has_improved, false);) {
      for (Timing& timing : timings) {
        for (const double change : {factor, 1 / factor}) {
          has_improved |=
              try_step(timing, change, 1) || try_step(timing, 1, change) || try_step(timing, change, 1 / change);
        }
      }
    }
  }
}

} // namespace schedlab
