#pragma once

#include "sim/rate_cache.hpp"
#include "sim/simgrid/versions.hpp"

namespace schedlab::sim {

// Obtains the rates of concurrent transfers from SimGrid's network model. SimGrid's clock stays at 0.
class RateSolver {
public:
  // `hosts` is indexed by memory. `engine` must have a sealed platform with the routes of `machine`.
  RateSolver(s4u::Engine& engine, const Machine& machine, std::span<s4u::Host* const> hosts);

  // Implements RateCache::Solve.
  std::vector<RouteRate> compute_rates(const RouteList& active, const RouteList& finished, const RouteList& started);

private:
  struct RouteState {
    s4u::Host* from;
    s4u::Host* to;
    s4u::CommPtr comm{};
    simgrid::kernel::resource::Action* action = nullptr;
  };

  void restore_communications(const RouteList& active);
  void solve(const RouteList& finished, const RouteList& started);
  void start_communication(std::uint32_t route);

  s4u::Engine& engine_;
  simgrid::kernel::resource::Model* model_ = nullptr; // Null until a communication has started.
  std::vector<RouteState> routes_;
  RouteList communicating_routes_; // The routes that have a communication in SimGrid, in the order of their starts.
  std::vector<RouteRate> solved_rates_;
};

} // namespace schedlab::sim
