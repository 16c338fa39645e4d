#pragma once

#include "sched/engine/pair_table.hpp"

#include <schedlab/machine.hpp>

#include <memory>
#include <memory_resource>
#include <span>
#include <unordered_map>

namespace schedlab::sim {

// Indices into Machine::routes, in order.
using RouteList = std::u32string;

struct RouteRate {
  std::uint32_t route;
  double bytes_per_second;
};

// Removes the `finished` routes from `active`, and appends the `started` ones.
void update_route_list(RouteList& active, const RouteList& finished, const RouteList& started);

// Memoizes the rates that SimGrid gives concurrent transfers. A run repeats few combinations of routes, and the rates
// depend on neither the sizes of the transfers nor the time.
class RateCache {
public:
  // Returns the new rates of the transfers that a change of `active` can affect. Each route has at most one transfer.
  using Solve = std::function<std::vector<RouteRate>(const RouteList& active, const RouteList& finished,
                                                     const RouteList& started)>;

  RateCache(const Machine& machine, Solve solve);

  std::size_t get_route_count() const { return route_count_; }
  // The machine must have that route.
  std::uint32_t find_route(Memory from, Memory to) const { return *route_indices_.find(from, to); }

  // Calls update_route_list(), and returns the result of Solve, which is valid until the next call.
  std::span<const RouteRate> apply_changes(RouteList& active, const RouteList& finished, const RouteList& started);

private:
  // A monotonic resource places each node, key and value together in memory.
  struct Cache {
    std::pmr::monotonic_buffer_resource resource;
    std::pmr::unordered_map<std::pmr::string, std::pmr::vector<RouteRate>> rates{&resource};
  };

  std::span<const RouteRate> find_rates(const RouteList& active, const RouteList& finished, const RouteList& started);

  Solve solve_;
  std::size_t route_count_;
  PairTable<std::uint32_t> route_indices_;
  std::vector<RouteRate> solved_rates_;
  std::pmr::string cache_key_;
  std::unique_ptr<Cache> cache_ = std::make_unique<Cache>();
};

} // namespace schedlab::sim
