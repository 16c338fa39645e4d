#include "sim/simgrid/platform_file.hpp"

#include "sim/platform_power.hpp"
#include "sim/platform_text.hpp"
#include "sim/simgrid/guard.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab::sim {
namespace {

// Loads the platform, and returns its hosts in the file's order.
std::vector<s4u::Host*> load_hosts(s4u::Engine& engine, const StagedPlatform& staged, const std::string& name) {
  static std::vector<s4u::Host*> created_hosts;
  // SimGrid announces a host again when it seals the zone.
  s4u::Host::on_creation_cb([seen = std::set<const s4u::Host*>()](s4u::Host& host) mutable {
    if (seen.insert(&host).second) {
      created_hosts.push_back(&host);
    }
  });
  // This does not change the model. SimGrid's default, lazy updates, doubles the solver's time if most flows share a
  // link.
  simgrid::config::set_default<std::string>("network/optim", "Full");
  if (const auto error = capture_simgrid_error([&] {
        engine.load_platform(staged.get_path().string());
        engine.seal_platform();
      })) {
    const std::string cause = staged.translate_error(*error);
    throw InputError(fmt::format("{}: {}{}", name, cause.starts_with("line ") ? "" : "SimGrid refuses it: ", cause));
  }
  return created_hosts;
}

std::string get_role(const s4u::Host& host) {
  const char* role = host.get_property("role");
  if (role == nullptr) {
    role = host.get_englobing_zone()->get_property("role");
  }
  return role == nullptr ? "" : role;
}

PlatformHost survey_host(const s4u::Host& host) {
  PlatformHost result{.name = host.get_name(),
                      .pstate = static_cast<std::uint32_t>(host.get_pstate()),
                      .cores = static_cast<unsigned>(host.get_core_count()),
                      .role = get_role(host)};
  result.speeds.reserve(host.get_pstate_count());
  for (unsigned long pstate = 0; pstate < host.get_pstate_count(); ++pstate) {
    result.speeds.push_back(host.get_pstate_speed(pstate));
  }
  for (const char* key : host_property_keys) {
    if (const char* text = host.get_property(key)) {
      result.properties[key] = text;
    }
  }
  return result;
}

} // namespace

PlatformFile::PlatformFile(s4u::Engine& engine, const Machine& machine) : name_(machine.name) {
  const StagedPlatform staged(machine);
  for (const s4u::Host* host : load_hosts(engine, staged, name_)) {
    survey_.hosts.push_back(survey_host(*host));
  }
  for (const s4u::Link* link : engine.get_all_links()) {
    if (const char* text = link->get_property("wattage_range")) {
      try {
        const auto [idle_power, busy_power] = parse_link_wattages(text);
        survey_.link_idle_powers.push_back(idle_power);
        link_power_ranges_[link] = busy_power - idle_power;
      } catch (const InputError& error) {
        throw InputError(
            fmt::format("{}: property wattage_range of link '{}': {}", name_, link->get_name(), error.what()));
      }
    }
  }
  try {
    network_ = std::make_unique<NetworkModel>();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name_, error.what()));
  }
  survey_.ignored_settings.assign(staged.get_ignored_settings().begin(), staged.get_ignored_settings().end());
  std::ranges::copy_if(staged.get_applied_settings(), std::back_inserter(survey_.ignored_settings),
                       [&](const std::string& key) { return network_->ignores_setting(key); });
  has_profiles_ = staged.has_profiles();
  std::map<const s4u::NetZone*, Memory> clusters;
  for (const Memory memory : machine.memories()) {
    s4u::Host* host = hosts_.emplace_back(engine.host_by_name_or_null(machine[memory].name));
    if (host == nullptr) {
      throw InputError(fmt::format("{}: its platform has no host '{}'", name_, machine[memory].name));
    }
    const s4u::NetZone* zone = host->get_englobing_zone();
    cluster_representatives_.push_back(staged.get_flat_clusters().contains(zone->get_name())
                                           ? clusters.try_emplace(zone, memory).first->second
                                           : no_memory);
  }
}

std::optional<Path> PlatformFile::find_path(Memory from, Memory to) {
  if (cluster_representatives_[from] == no_memory || cluster_representatives_[to] == no_memory || from == to) {
    return query_path(hosts_[from], hosts_[to]);
  }
  const auto [entry, is_new] = paths_between_clusters_.try_emplace(
      std::uint64_t{cluster_representatives_[from]} << 32U | cluster_representatives_[to]);
  if (is_new) {
    entry->second = query_path(hosts_[from], hosts_[to]);
  }
  return entry->second;
}

std::optional<Path> PlatformFile::query_path(const s4u::Host* from, const s4u::Host* to) const {
  std::vector<s4u::Link*> route;
  std::vector<s4u::Link*> reverse_route;
  Seconds latency = 0;
  const auto error = capture_simgrid_error([&] {
    from->route_to(to, route, &latency);
    if (network_->has_cross_traffic()) {
      to->route_to(from, reverse_route, nullptr);
    }
  });
  if (error || (route.empty() && latency == 0)) {
    return std::nullopt;
  }
  Path path = network_->compute_path(route, reverse_route, latency);
  path.energy_per_byte = network_->compute_energy_per_byte(route, reverse_route, link_power_ranges_);
  return path;
}

const s4u::Link* PlatformFile::find_failed_link(Memory from, Memory to) const {
  std::vector<s4u::Link*> links;
  capture_simgrid_error([&] {
    hosts_[from]->route_to(hosts_[to], links, nullptr);
    if (network_->has_cross_traffic()) {
      hosts_[to]->route_to(hosts_[from], links, nullptr);
    }
  });
  const auto failed_link =
      std::ranges::find_if(links, [](const s4u::Link* link) { return !link->is_on() || link->get_bandwidth() <= 0; });
  return failed_link == links.end() ? nullptr : *failed_link;
}

} // namespace schedlab::sim
