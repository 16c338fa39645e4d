#pragma once

#include <schedlab/ids.hpp>

#include <vector>

namespace schedlab {

// The RAM that planned tasks hold on one host, as a step function of time. Beyond `max_step_count` steps, the earliest
// are merged at their maximum, so an operation takes bounded time and never underestimates the use.
class RamTimeline {
public:
  static constexpr std::size_t max_step_count = 512;

  explicit RamTimeline(Bytes capacity) : capacity_(capacity) {}

  // Returns the earliest start, not before `ready`, from which `bytes` are free for `duration`.
  Seconds first_fit(Seconds ready, Seconds duration, Bytes bytes) const;
  void occupy(Seconds start, Seconds end, Bytes bytes);

private:
  // The use from `start` to the next step's start. The last step's use is 0.
  struct Step {
    Seconds start;
    Bytes bytes;
  };

  // Returns the index of the step that starts at `time`, which it creates if necessary.
  std::size_t split_step(Seconds time);

  Bytes capacity_;
  std::vector<Step> steps_; // The use before the first step is 0.
};

} // namespace schedlab
