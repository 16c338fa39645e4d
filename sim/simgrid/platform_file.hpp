#pragma once

#include "sim/simgrid/network_model.hpp"
#include "sim/simulate.hpp"

#include <unordered_map>

namespace schedlab::sim {

// A user's platform as SimGrid has loaded it, with the network model that the file asks for or else SimGrid's own.
class PlatformFile {
public:
  // Throws an InputError with SimGrid's message if the platform is invalid.
  PlatformFile(s4u::Engine& engine, const Machine& machine);

  // Returns the host of each memory.
  const std::vector<s4u::Host*>& get_hosts() const { return hosts_; }
  const PlatformSurvey& get_survey() const { return survey_; }
  bool has_profiles() const { return has_profiles_; }
  const NetworkFactors& get_factors() const { return network_->get_factors(); }
  // Returns the current path of a large uncontended transfer, or nothing if there is no route.
  std::optional<Path> find_path(Memory from, Memory to);
  // Returns a link of the route that is off or has bandwidth 0, or null.
  const s4u::Link* find_failed_link(Memory from, Memory to) const;

private:
  std::optional<Path> query_path(const s4u::Host* from, const s4u::Host* to) const;

  std::string name_;
  PlatformSurvey survey_;
  std::unique_ptr<NetworkModel> network_;
  std::vector<s4u::Host*> hosts_;
  std::vector<Memory> cluster_representatives_; // By memory: the first of its flat cluster, or no_memory.
  std::unordered_map<std::uint64_t, std::optional<Path>> paths_between_clusters_;
  LinkPowerRanges link_power_ranges_;
  bool has_profiles_ = false;
};

} // namespace schedlab::sim
