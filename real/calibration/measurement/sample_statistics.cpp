#include "real/calibration/measurement/sample_statistics.hpp"

#include "sched/cost/kernel_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace schedlab::measure {

double compute_relative_error(const Timing& timing) {
  return timing.mean == 0 ? 0 : timing.deviation / std::sqrt(static_cast<double>(timing.samples)) / timing.mean;
}

Timing fit_samples(std::uint64_t size, std::span<const Sample> samples) {
  std::vector<Observation> observations(samples.size());
  std::ranges::transform(samples, observations.begin(), &Sample::observed);
  return fit_timing(size, std::move(observations));
}

double estimate_drift(std::span<const std::vector<Seconds>> rounds, const Timing& timing) {
  double excess_variance = 0;
  double round_count = 0;
  for (const std::vector<Seconds>& durations : rounds) {
    if (durations.size() > 1) {
      const Timing round_timing = summarize_samples(0, durations);
      excess_variance += std::pow(round_timing.mean - timing.mean, 2) -
                         round_timing.deviation * round_timing.deviation / static_cast<double>(round_timing.samples);
      ++round_count;
    }
  }
  return excess_variance > 0 && timing.mean > 0
             ? std::min(std::sqrt(excess_variance / round_count), timing.deviation) / timing.mean
             : 0;
}

void add_warnings(const Machine& machine, const std::string& label, KernelMeasurement& result) {
  const std::span<const Sample> samples = result.samples;
  const Timing& timing = result.timing;
  constexpr Seconds min_checked_duration = 20e-6;
  if (timing.mean < min_checked_duration) {
    return;
  }
  if (const std::size_t outlier_count = samples.size() - timing.samples;
      compute_relative_error(timing) > 0.05 || outlier_count > samples.size() / 10) {
    result.warnings.push_back(
        fmt::format("{}: the machine was noisy; the mean is uncertain by {:.1f}%, and {} of {} samples were outliers",
                    label, 100 * compute_relative_error(timing), outlier_count, samples.size()));
  }
  if (constexpr double max_drift = 0.15; timing.drift > max_drift) {
    result.warnings.push_back(fmt::format("{}: the machine was noisy; the duration varied by {:.0f}% between rounds",
                                          label, 100 * timing.drift));
  }
  std::map<Worker, std::vector<Seconds>> by_worker;
  for (const Sample& sample : samples) {
    by_worker[sample.worker].push_back(remove_interference(timing, sample.observed));
  }
  // Compares one worker's lower quartile with another's upper quartile, so that noise causes no warning.
  std::pair<Seconds, Worker> slowest{0, no_worker};
  std::pair<Seconds, Worker> fastest{never, no_worker};
  for (auto& [worker, durations] : by_worker) {
    if (durations.size() >= 4) {
      std::ranges::sort(durations);
      slowest = std::max(slowest, {durations[durations.size() / 4], worker});
      fastest = std::min(fastest, {durations[durations.size() * 3 / 4], worker});
    }
  }
  if (slowest.first > 1.25 * fastest.first) {
    result.warnings.push_back(fmt::format("{}: workers of one class disagree; {} takes at least {:.0f}% longer than {}",
                                          label, machine[slowest.second].name,
                                          100 * (slowest.first / fastest.first - 1), machine[fastest.second].name));
  }
}

} // namespace schedlab::measure
