#include <schedlab/ram_timeline.hpp>
#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab {

Seconds RamTimeline::first_fit(Seconds ready, Seconds duration, Bytes bytes) const {
  Seconds start = ready;
  auto step = std::ranges::upper_bound(steps_, ready, {}, &Step::start);
  step -= step == steps_.begin() ? 0 : 1;
  for (; step != steps_.end() && (step->start <= start || is_clearly_less(step->start, start + duration)); ++step) {
    if (step->bytes > 0 && step->bytes + bytes > capacity_) {
      start = std::next(step)->start;
    }
  }
  return start;
}

std::size_t RamTimeline::split_step(Seconds time) {
  auto step = std::ranges::lower_bound(steps_, time, {}, &Step::start);
  if (step == steps_.end() || step->start != time) {
    step = steps_.insert(step, {time, step == steps_.begin() ? 0 : std::prev(step)->bytes});
  }
  return static_cast<std::size_t>(step - steps_.begin());
}

void RamTimeline::occupy(Seconds start, Seconds end, Bytes bytes) {
  if (bytes == 0 || capacity_ == unlimited || end <= start) {
    return;
  }
  const std::size_t first = split_step(start);
  const std::size_t last = split_step(end);
  for (std::size_t index = first; index < last; ++index) {
    steps_[index].bytes += bytes;
  }
  while (steps_.size() > max_step_count) {
    steps_[0].bytes = std::max(steps_[0].bytes, steps_[1].bytes);
    steps_.erase(steps_.begin() + 1);
  }
}

} // namespace schedlab
