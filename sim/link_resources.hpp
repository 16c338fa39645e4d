#pragma once

#include "sim/rate_cache.hpp"
#include "sim/shared_resources.hpp"
#include "sim/timing_precision.hpp"

namespace schedlab::sim {

// Advances the transfers on a machine's links at the rates that SimGrid gives them. Its arithmetic is that of SimGrid's
// lazy update, so the times equal those of a SimGrid simulation that starts at 0.
class LinkResources final : public SharedResources {
public:
  // `completions` must outlive this object.
  LinkResources(std::shared_ptr<RateCache> rates, Completions& completions)
      : rates_(std::move(rates)), completions_(completions), flows_(rates_->get_route_count()) {}

  void start_transfer(std::uint32_t channel, Datum datum, Memory from, Memory to, Bytes bytes) override;
  Step advance(Seconds due_time, Seconds deadline) override;
  bool has_completion_until(Seconds time) const override { return next_end_ <= time; }

private:
  // The transfer in progress on one route.
  struct Flow {
    std::uint32_t channel = 0;
    double remaining_bytes = 0; // At `update_time`.
    double rate = 0;
    Seconds update_time = 0;
    Seconds end = never;
    std::uint64_t update_number = 0; // Orders flows with equal ends.
  };

  void step_until(Seconds deadline);
  void update_rates();
  void find_next_end();

  std::shared_ptr<RateCache> rates_;
  Completions& completions_;
  std::vector<Flow> flows_; // By route.
  // The routes that had a flow at the last update_rates(), and the changes since.
  RouteList active_routes_;
  RouteList finished_routes_;
  RouteList started_routes_;
  std::uint64_t update_count_ = 0;
  std::uint32_t next_route_ = 0; // The route whose flow ends at next_end_.
  Seconds next_end_ = never;
  Seconds clock_ = 0;
  TimingPrecision precision_;
};

} // namespace schedlab::sim
