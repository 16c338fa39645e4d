#include "sim/rate_cache.hpp"

#include <algorithm>

namespace schedlab::sim {

namespace {

// Longer lists of concurrent transfers hardly ever recur.
constexpr std::size_t max_cached_route_count = 16;
// Bounds the cache to about 20 MB.
constexpr std::size_t max_cached_solution_count = 1U << 16U;

// Appends `value` in LEB128, so that most keys fit in a string's inline buffer.
void append_varint(std::pmr::string& key, std::size_t value) {
  for (; value >= 0x80; value >>= 7U) {
    key.push_back(static_cast<char>(value | 0x80U));
  }
  key.push_back(static_cast<char>(value));
}

} // namespace

void update_route_list(RouteList& active, const RouteList& finished, const RouteList& started) {
  for (const char32_t route : finished) {
    active.erase(std::ranges::find(active, route));
  }
  active += started;
}

RateCache::RateCache(const Machine& machine, Solve solve)
    : solve_(std::move(solve)), route_count_(machine.routes.size()),
      route_indices_(machine.memories().size(), machine.memories().size()) {
  for (std::uint32_t index = 0; index < route_count_; ++index) {
    route_indices_.add(machine.routes[index].from, machine.routes[index].to) = index;
  }
}

std::span<const RouteRate> RateCache::apply_changes(RouteList& active, const RouteList& finished,
                                                    const RouteList& started) {
  const std::span<const RouteRate> rates = find_rates(active, finished, started);
  update_route_list(active, finished, started);
  return rates;
}

std::span<const RouteRate> RateCache::find_rates(const RouteList& active, const RouteList& finished,
                                                 const RouteList& started) {
  if (active.size() + started.size() > max_cached_route_count) {
    solved_rates_ = solve_(active, finished, started);
    return solved_rates_;
  }
  // The key preserves the order of the routes, on which SimGrid's rounding errors depend.
  cache_key_.clear();
  for (const RouteList* list : {&active, &finished, &started}) {
    append_varint(cache_key_, list->size());
    for (const char32_t route : *list) {
      append_varint(cache_key_, route);
    }
  }
  if (const auto cached = cache_->rates.find(cache_key_); cached != cache_->rates.end()) {
    return cached->second;
  }
  solved_rates_ = solve_(active, finished, started);
  if (cache_->rates.size() == max_cached_solution_count) {
    cache_ = std::make_unique<Cache>();
  }
  cache_->rates[cache_key_].assign(solved_rates_.begin(), solved_rates_.end());
  return solved_rates_;
}

} // namespace schedlab::sim
