#pragma once

#include "sched/machine/platform_paths.hpp"
#include "sim/simgrid/versions.hpp"

namespace schedlab::sim {

// The difference between the busy and the idle power of each link that states wattages.
using LinkPowerRanges = std::map<const s4u::Link*, Watts>;

// Predicts the time of an uncontended transfer under the network model that SimGrid is configured with.
class NetworkModel {
public:
  // Reads the configuration, so the platform must be loaded.
  NetworkModel();

  const NetworkFactors& get_factors() const { return factors_; }
  // Whether a transfer also loads the links of the reverse route.
  bool has_cross_traffic() const { return has_cross_traffic_; }
  // Whether the setting `key` belongs to another network model, and so has no effect.
  bool ignores_setting(const std::string& key) const;
  // Returns the path of the largest transfers over a route whose links have a total of `latency`.
  Path compute_path(const std::vector<s4u::Link*>& route, const std::vector<s4u::Link*>& reverse_route,
                    Seconds latency) const;
  // Returns Path::energy_per_byte of the largest transfers.
  Joules compute_energy_per_byte(const std::vector<s4u::Link*>& route, const std::vector<s4u::Link*>& reverse_route,
                                 const LinkPowerRanges& power_ranges) const;

private:
  bool is_ptask_; // The host model ptask_L07 replaces the network model, and has no factors or cross traffic.
  bool has_cross_traffic_;
  double tcp_window_;
  NetworkFactors factors_;
};

} // namespace schedlab::sim
