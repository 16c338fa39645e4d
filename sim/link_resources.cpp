#include "sim/link_resources.hpp"

#include <algorithm>

namespace schedlab::sim {

void LinkResources::start_transfer(std::uint32_t channel, Datum /*datum*/, Memory from, Memory to, Bytes bytes) {
  const std::uint32_t route = rates_->find_route(from, to);
  flows_[route] = {.channel = channel, .remaining_bytes = static_cast<double>(bytes), .update_time = clock_};
  started_routes_.push_back(route);
}

SharedResources::Step LinkResources::advance(Seconds due_time, Seconds deadline) {
  const Seconds previous_clock = clock_;
  step_until(std::max(std::min(due_time, deadline), clock_));
  if (precision_.update(clock_)) {
    step_until(clock_);
  }
  return {clock_, due_time <= clock_, clock_ != previous_clock};
}

void LinkResources::step_until(Seconds deadline) {
  if (!finished_routes_.empty() || !started_routes_.empty()) {
    update_rates();
  }
  if (const Seconds target = std::min(deadline, next_end_); target != never) {
    clock_ += target - clock_;
  }
  while (next_end_ - clock_ < precision_.get_value()) {
    flows_[next_route_].end = never;
    completions_.channels.push_back(flows_[next_route_].channel);
    finished_routes_.push_back(next_route_);
    find_next_end();
  }
}

void LinkResources::update_rates() {
  for (const auto [route, rate] : rates_->apply_changes(active_routes_, finished_routes_, started_routes_)) {
    Flow& flow = flows_[route];
    flow.remaining_bytes = std::max(0.0, flow.remaining_bytes - flow.rate * (clock_ - flow.update_time));
    flow.rate = rate;
    flow.update_time = clock_;
    flow.end = clock_ + flow.remaining_bytes / rate;
    flow.update_number = update_count_++;
  }
  finished_routes_.clear();
  started_routes_.clear();
  find_next_end();
}

void LinkResources::find_next_end() {
  next_end_ = never;
  for (const char32_t route : active_routes_) {
    const Flow& flow = flows_[route];
    if (flow.end < next_end_ || (flow.end == next_end_ && flow.update_number < flows_[next_route_].update_number)) {
      next_end_ = flow.end;
      next_route_ = route;
    }
  }
}

} // namespace schedlab::sim
