#include "sim/simgrid/network_model.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace schedlab::sim {
namespace {

// The fraction of a transfer's rate with which its acknowledgements load each link of the reverse route.
constexpr double cross_traffic_ratio = 0.05;

// Parses one number, or a list of thresholds and values such as "65472:0.94;15424:0.69".
SizeFactor read_factor(const std::string& key) {
  const std::string text = get_factor_text(key);
  SizeFactor factor;
  try {
    if (text.find(':') == std::string::npos) {
      factor.base = parse_number(text);
      return factor;
    }
    std::istringstream entries(text);
    for (std::string entry; std::getline(entries, entry, ';');) {
      if (!entry.empty()) {
        const std::size_t colon = entry.find(':');
        factor.ranges.emplace_back(parse_number(entry.substr(0, colon)),
                                   parse_number(entry.substr(colon + 1, entry.find(':', colon + 1) - colon - 1)));
      }
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("setting {}: {}", key, error.what()));
  }
  std::ranges::sort(factor.ranges);
  return factor;
}

double compute_bottleneck(const std::vector<s4u::Link*>& route, const std::vector<s4u::Link*>& reverse_route) {
  double bandwidth = never;
  for (const auto* links : {&route, &reverse_route}) {
    for (const s4u::Link* link : *links) {
      const auto forward = static_cast<double>(std::ranges::count(route, link));
      const double backward = cross_traffic_ratio * static_cast<double>(std::ranges::count(reverse_route, link));
      const double unshared_load = forward > 0 ? 1 : cross_traffic_ratio;
      const bool is_shared = link->get_sharing_policy() != s4u::Link::SharingPolicy::FATPIPE;
      bandwidth = std::min(bandwidth, link->get_bandwidth() / (is_shared ? forward + backward : unshared_load));
    }
  }
  return bandwidth;
}

} // namespace

NetworkModel::NetworkModel()
    : is_ptask_(simgrid::config::get_value<std::string>("host/model") == "ptask_L07"),
      has_cross_traffic_(!is_ptask_ && simgrid::config::get_value<bool>("network/crosstraffic")),
      tcp_window_(simgrid::config::get_value<double>("network/TCP-gamma")) {
  if (is_ptask_) {
    factors_.latency = {.base = 0, .ranges = {{0, 1}}}; // A transfer of 0 bytes takes no time.
  } else {
    const FactorKeys keys = get_factor_keys();
    factors_ = {read_factor(keys.latency), read_factor(keys.bandwidth)};
  }
}

bool NetworkModel::ignores_setting(const std::string& key) const {
  const bool is_factor = key.ends_with("-factor");
  if (is_ptask_) {
    return is_factor || key == "network/model" || key == "network/crosstraffic" || key == "network/weight-S";
  }
  // Later versions have one pair of factors under two names.
  const FactorKeys keys = get_factor_keys();
  return is_factor && simgrid::config::is_default(key.contains("lat") ? keys.latency.c_str() : keys.bandwidth.c_str());
}

Path NetworkModel::compute_path(const std::vector<s4u::Link*>& route, const std::vector<s4u::Link*>& reverse_route,
                                Seconds latency) const {
  // A route without links, as in a Vivaldi zone, has a latency and no bandwidth limit.
  const double window_limit = tcp_window_ > 0 && latency > 0 && !route.empty() ? tcp_window_ / (2 * latency) : never;
  return {latency * factors_.latency.get_value(never),
          std::min(compute_bottleneck(route, reverse_route), window_limit) * factors_.bandwidth.get_value(never)};
}

// A link's power is linear in its load, so the energy of a transfer does not depend on its rate.
Joules NetworkModel::compute_energy_per_byte(const std::vector<s4u::Link*>& route,
                                             const std::vector<s4u::Link*>& reverse_route,
                                             const LinkPowerRanges& power_ranges) const {
  Joules energy = 0;
  for (const auto& [links, load] : {std::pair(&route, 1.0), std::pair(&reverse_route, cross_traffic_ratio)}) {
    for (const s4u::Link* link : *links) {
      // The load of a fat pipe is the maximum of its flows, not their sum.
      const bool is_hidden = links == &reverse_route &&
                             link->get_sharing_policy() == s4u::Link::SharingPolicy::FATPIPE &&
                             std::ranges::contains(route, link);
      if (const auto range = power_ranges.find(link);
          range != power_ranges.end() && !is_hidden && link->get_bandwidth() > 0) {
        energy += range->second * load / link->get_bandwidth();
      }
    }
  }
  return energy / factors_.bandwidth.get_value(never);
}

} // namespace schedlab::sim
