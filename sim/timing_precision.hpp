#pragma once

#include <algorithm>

namespace schedlab::sim {

// The interval within which an event counts as reached, proportional to the clock. SimGrid's own precision is absolute:
// it merges distinct events of a short run, and once it is below one ulp of the clock, a lazy model misses completions.
class TimingPrecision {
public:
  double get_value() const { return value_; }
  // Returns whether the value has changed. A step of zero length must then complete the activities that the previous
  // value missed.
  bool update(double now) {
    if (now <= expiry_) {
      return false;
    }
    expiry_ = 2 * now;
    value_ = std::max(value_, now * relative_precision);
    return true;
  }

private:
  // A step ends within 1 ulp of its event. This is at least 2 ulps until the clock has doubled.
  static constexpr double relative_precision = 0x1p-50;

  double value_ = 1e-290; // SimGrid needs a precision above 0.
  double expiry_ = 0;     // The time after which value_ is too small.
};

} // namespace schedlab::sim
