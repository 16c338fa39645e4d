#pragma once

#include <schedlab/machine.hpp>

namespace schedlab {

// Returns the duration of a task that starts on `worker` at `time` in the simulation with the index `draw`. The worker
// keeps one of the timing's episode factors for each `episode_duration`. That replaces its share of the variance of
// `sample`, which was drawn independently around `mean`.
Seconds apply_episode(const Timing& timing, Seconds episode_duration, Worker worker, Seconds time, std::uint64_t draw,
                      Seconds mean, Seconds sample);

} // namespace schedlab
