#pragma once

#include <schedlab/machine.hpp>
#include <schedlab/random.hpp>

#include <numeric>
#include <optional>
#include <span>

namespace schedlab {

// A size is predicted only if it lies within this factor of a measured one.
inline constexpr double max_size_ratio = 1.5;
inline constexpr std::size_t min_sizes_for_curve = 3;

struct Prediction {
  Seconds mean = 0;
  const Timing* nearest = nullptr; // Supplies the distribution.
  bool fitted = false;
  double held_out_error = 0; // If fitted: the median relative error of leave-one-out validation.
};

// Returns the timing at `size`, or else a power law through its two neighbors. Returns nothing if there are fewer than
// min_sizes_for_curve timings, or none within max_size_ratio of `size`.
std::optional<Prediction> predict_duration(std::span<const Timing> timings, std::uint64_t size);

// Samples the measured distribution, as a factor with mean 1.
double sample_measured_factor(const Timing& timing, Random& random);

// Returns the factor on a kernel's measured duration with no interference, no other stream and a warm cache.
inline double compute_min_factor(const Timing& timing) {
  return std::accumulate(timing.cache_savings.begin(), timing.cache_savings.end(), timing.uncontended_factor,
                         std::minus{}) /
         timing.stream_slowdown;
}

// Returns 0 if `values` is empty.
double compute_median(std::vector<double> values);

// Returns the duration above which a sample is an outlier. `samples` must not be empty.
Seconds compute_outlier_limit(std::vector<Seconds> samples);

// Returns `timing` with its distribution replaced by that of `samples`, excluding outliers.
Timing summarize_samples(std::uint64_t size, std::vector<Seconds> samples, Timing timing = {});

} // namespace schedlab
