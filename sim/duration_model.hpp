#pragma once

#include <schedlab/ids.hpp>

#include <functional>
#include <optional>

namespace schedlab {

// One transfer of a real run.
struct RecordedTransfer {
  Seconds delay; // From when it could have started to its start.
  Seconds duration;
  bool is_serialized; // Whether it queues on a serial link. False if `delay` already includes that wait.
};

// The source of a simulation's times. By default all come from the machine's calibration; each member that is set
// replaces one part of that with recorded or perturbed values.
struct DurationModel {
  // Returns the final duration of a task on a worker, or a negative value to use the model.
  std::function<Seconds(Task, Worker)> recorded_duration{};
  // A result that is not negative replaces the calibrated mean or sample of a task, or of each partial value of a
  // merge. Unlike `recorded_duration`, which takes precedence, interference is applied to it.
  std::function<Seconds(Task, Worker)> base_duration{};
  // Returns the delay before a task's start, which replaces the machine's Delays.
  std::function<Seconds(Task)> recorded_delay{};
  // Returns the times of a transfer, or nothing to use the network model.
  std::function<std::optional<RecordedTransfer>(Datum, Memory from, Memory to)> recorded_transfer{};
  std::optional<Seconds> recorded_decision_cost{};
  // Seeds the sampled durations, while the policy keeps the run's seed. It also enables Timing::episode_factors.
  std::optional<std::uint64_t> duration_seed{};
  // Slows kernels and transfers by this many standard deviations of the machine's measured drift.
  double drift = 0;
  // Reproduces the traces of version 0.2.0. It delivered events separately if their times differed by rounding. On a
  // machine with link weights, it added 1 ns / weight to the latency of each transfer.
  bool has_version_0_2_timing = false;
};

} // namespace schedlab
