#pragma once

#include <schedlab/ids.hpp>

#include <algorithm>
#include <vector>

namespace schedlab {

inline Seconds compute_overlap(Seconds from, Seconds to, Seconds other_from, Seconds other_to) {
  return std::max(0.0, std::min(to, other_to) - std::max(from, other_from));
}

// A union of intervals, whose length within any range can be queried after finalize().
class IntervalSet {
public:
  void add_interval(Seconds from, Seconds to) {
    if (from < to) {
      intervals_.push_back({from, to});
    }
  }
  void finalize() {
    std::ranges::sort(intervals_, {}, &Interval::from);
    std::vector<Interval> merged;
    for (const Interval& interval : intervals_) {
      if (merged.empty()) {
        merged.push_back(interval);
      } else if (Interval& last = merged.back(); interval.from <= last.to) {
        last.to = std::max(last.to, interval.to);
      } else {
        merged.push_back({interval.from, interval.to, last.preceding_length + (last.to - last.from)});
      }
    }
    intervals_ = std::move(merged);
  }
  Seconds get_length_within(Seconds from, Seconds to) const { return get_length_until(to) - get_length_until(from); }
  // Returns the length of the union of this set and `other` within [from, to].
  Seconds get_length_within(Seconds from, Seconds to, const IntervalSet& other) const {
    Seconds total = other.get_length_within(from, to);
    for (auto interval = std::ranges::upper_bound(intervals_, from, {}, &Interval::to);
         interval != intervals_.end() && interval->from < to; ++interval) {
      const Seconds first = std::max(from, interval->from);
      const Seconds last = std::min(to, interval->to);
      total += last - first - other.get_length_within(first, last);
    }
    return total;
  }
  template <class Visit> void visit_intervals(Visit visit) const {
    for (const Interval& interval : intervals_) {
      visit(interval.from, interval.to);
    }
  }
  // Calls visit(first, last) for each part of [from, to] outside the set.
  template <class Visit> void visit_gaps(Seconds from, Seconds to, Visit visit) const {
    for (auto interval = std::ranges::upper_bound(intervals_, from, {}, &Interval::to);
         interval != intervals_.end() && interval->from < to; ++interval) {
      if (from < interval->from) {
        visit(from, interval->from);
      }
      from = interval->to;
    }
    if (from < to) {
      visit(from, to);
    }
  }

private:
  struct Interval {
    Seconds from;
    Seconds to;
    Seconds preceding_length = 0; // The total length of the preceding intervals.
  };

  Seconds get_length_until(Seconds time) const {
    const auto after = std::ranges::upper_bound(intervals_, time, {}, &Interval::from);
    if (after == intervals_.begin()) {
      return 0;
    }
    const Interval& interval = *std::prev(after);
    return interval.preceding_length + (std::min(time, interval.to) - interval.from);
  }

  std::vector<Interval> intervals_;
};

} // namespace schedlab
