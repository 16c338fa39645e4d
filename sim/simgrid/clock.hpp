#pragma once

#include "sim/simgrid/versions.hpp"
#include "sim/timing_precision.hpp"

namespace schedlab::sim {

// Advances SimGrid with a TimingPrecision.
class Clock {
public:
  // The platform of `engine` must be sealed. A precision that its file sets becomes the minimum.
  explicit Clock(s4u::Engine& engine);

  // Advances to the next event, or to `deadline` if that is earlier. `deadline` may be `never`.
  void advance(double deadline);
  // Returns whether a running activity has an event by `deadline`, which must be within rounding error of the clock.
  // It does not advance the clock, and usually does not solve for the activities' rates.
  bool has_event_until(double deadline) const;

private:
  void apply_precision() const;

  s4u::Engine& engine_;
  double min_precision_;
  TimingPrecision precision_;
  std::vector<simgrid::kernel::resource::Model*> models_;
  std::set<s4u::Activity*> vetoed_activities_{nullptr};
};

} // namespace schedlab::sim
