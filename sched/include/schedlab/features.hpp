#pragma once

#include <cstdint>

namespace schedlab {

// The properties of a run that a policy must declare to handle. Combine them with `|`.
enum class Features : std::uint8_t {
  none = 0,
  multicore_tasks = 1,
  memory_demands = 2,
  release_times = 4, // A task may become ready later than its last predecessor finishes.
  jobs = 8,          // The graph starts empty, and grows before each call of Policy::job_arrived().
  failures = 16,     // Workers go down and up, and an aborted task becomes ready again.
  data_loss = 32,    // Under FailureModel::lose_data, a finished task can become ready again.
  all = 63,
};

constexpr Features operator|(Features left, Features right) {
  return static_cast<Features>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

// Returns whether `set` includes all of `features`.
constexpr bool has_features(Features set, Features features) { return (set | features) == set; }

} // namespace schedlab
