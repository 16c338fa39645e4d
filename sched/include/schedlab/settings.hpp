#pragma once

#include <cstdint>

namespace schedlab {

// The source of a simulated task's duration.
enum class Durations : std::uint8_t {
  mean,
  sampled, // Sampled as a pure function of (seed, task, worker class).
};

// The distribution from which Durations::sampled samples a stated cost. Its mean is the stated cost.
enum class DurationDistribution : std::uint8_t { lognormal, gamma, uniform };

// The duration estimates that a policy receives.
enum class Estimates : std::uint8_t {
  exact,  // The model's means.
  biased, // Each (kernel, class) is scaled by 1 + estimate_error or its inverse, selected by the seed.
  noisy,  // Each (task, class) is scaled by a factor with mean 1 and standard deviation estimate_error.
  blind,  // Every estimate is the same: the mean over the graph of the tasks' minimum durations.
};

enum class Priorities : std::uint8_t {
  automatic, // The workload's priorities if it has any, or else bottom_level.
  workload,
  bottom_level, // The longest path to an exit task, with each task's minimum estimate.
  none,
};

// What a failure destroys besides the running tasks.
enum class FailureModel : std::uint8_t {
  keep_data, // Nothing.
  lose_data, // The contents of a memory whose workers are all down. Lost values are recomputed from their producers.
};

struct RunSettings {
  std::uint64_t seed = 1;
  Durations durations = Durations::mean;
  Estimates estimates = Estimates::exact;
  double estimate_error = 0.2;
  Priorities priorities = Priorities::automatic;
  bool write_back = false; // Whether the makespan includes the write-back of modified data.
  double duration_cv = 0;  // The coefficient of variation of a stated cost under Durations::sampled.
  DurationDistribution duration_distribution = DurationDistribution::lognormal;
  FailureModel failure_model = FailureModel::keep_data;
};

} // namespace schedlab
