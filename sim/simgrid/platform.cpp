#include "sim/simgrid/platform.hpp"

#include "sim/binding_links.hpp"
#include "sim/network_signature.hpp"
#include "sim/simgrid/guard.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <csignal>

namespace schedlab::sim {
namespace {

// SimGrid installs handlers that print its actors on Ctrl-C and on a crash; the process keeps its own.
s4u::Engine* start_simgrid() {
  struct sigaction interrupt{};
  struct sigaction crash{};
  stack_t signal_stack{};
  ::sigaltstack(nullptr, &signal_stack);
  ::sigaction(SIGINT, nullptr, &interrupt);
  ::sigaction(SIGSEGV, nullptr, &crash);
  xbt_log_control_set("root.thresh:error");
  auto* engine = new s4u::Engine("schedlab");
  ::sigaction(SIGINT, &interrupt, nullptr);
  ::sigaction(SIGSEGV, &crash, nullptr);
  ::sigaltstack(&signal_stack, nullptr);
  return engine;
}

} // namespace

Platform& Platform::get_instance(const Machine& machine) {
  static auto* platform = new Platform(machine); // Never destroyed: SimGrid's teardown is slow and unnecessary.
  if (platform->signature_ != make_network_signature(machine)) {
    throw InputError("SimGrid allows one platform in a process, and this process has already simulated another");
  }
  return *platform;
}

Platform::Platform(const Machine& machine) : engine_(start_simgrid()), signature_(make_network_signature(machine)) {
  if (machine.network == Network::platform) {
    file_ = std::make_unique<PlatformFile>(*engine_, machine);
    hosts_ = file_->get_hosts();
    clock_ = std::make_unique<Clock>(*engine_);
  } else {
    build_network(machine);
    engine_->seal_platform();
    rate_solver_ = std::make_unique<RateSolver>(*engine_, machine, hosts_);
  }
}

void Platform::step_until(double deadline) const {
  if (const auto error = capture_simgrid_error([&] { clock_->advance(deadline); })) {
    throw RunError("SimGrid cannot continue with this platform: " + *error);
  }
}

void Platform::build_network(const Machine& machine) {
  // SimGrid's defaults model TCP. With these settings, an uncontended transfer takes latency + size / bandwidth.
  s4u::Engine::set_config("network/model:CM02");
  s4u::Engine::set_config("network/crosstraffic:0");
  s4u::Engine::set_config("network/TCP-gamma:-1");
  s4u::Engine::set_config("network/latency-factor:1e-200");

  s4u::NetZone& zone = *make_zone(*engine_);
  for (const Memory memory : machine.memories()) {
    hosts_.push_back(add_host(zone, fmt::format("memory{}", std::size_t{memory}))->seal());
  }
  // CM02 shares a link in inverse proportion to each route's latency, and counts a latency of 0 as 1. So the links get
  // no latency, and a transfer waits for it before it starts. A route with a weight gets a latency of 1 / weight, whose
  // delay the latency factor cancels. A factor of exactly 0 would also cancel the weight.
  std::map<double, s4u::Link*> weight_links;
  for (const Link& link : machine.links) {
    if (link.weight != 1 && !weight_links.contains(link.weight)) {
      s4u::Link* added =
          add_link(zone, fmt::format("weight{}", weight_links.size()), std::numeric_limits<float>::max());
      added->set_latency(1 / link.weight)->set_sharing_policy(s4u::Link::SharingPolicy::FATPIPE)->seal();
      weight_links[link.weight] = added;
    }
  }
  std::vector<s4u::Link*> links;
  links.reserve(machine.links.size());
  for (const Link& link : machine.links) {
    links.push_back(add_link(zone, fmt::format("link{}", links.size()), link.bandwidth)->seal());
  }
  const std::vector<bool> is_binding = find_binding_links(machine);
  for (const Route& route : machine.routes) {
    std::vector<s4u::LinkInRoute> route_links;
    for (const std::uint32_t link : route.links) {
      if (is_binding[link]) {
        route_links.emplace_back(links[link]);
      }
    }
    if (const double weight = machine.links[route.links.front()].weight; weight != 1) {
      route_links.emplace_back(weight_links.at(weight));
    }
    add_route(zone, hosts_[route.from], hosts_[route.to], route_links);
  }
  zone.seal();
}

} // namespace schedlab::sim

extern "C" void schedlab_prepare_platform(const schedlab::Machine& machine) {
  schedlab::sim::Platform::get_instance(machine);
}

extern "C" void schedlab_survey_platform(const schedlab::Machine& machine, schedlab::PlatformSurvey& survey) {
  survey = schedlab::sim::Platform::get_instance(machine).get_file().get_survey();
}

extern "C" void schedlab_attach_platform(const schedlab::Machine& machine, schedlab::PlatformPaths& paths) {
  using namespace schedlab;
  auto get_file = [network = std::make_shared<const Machine>(machine),
                   file = static_cast<sim::PlatformFile*>(nullptr)]() mutable -> sim::PlatformFile& {
    if (file == nullptr) {
      file = &sim::Platform::get_instance(*network).get_file();
    }
    return *file;
  };
  paths.find_path = [get_file](Memory from, Memory to) mutable { return get_file().find_path(from, to); };
  paths.get_factors = [get_file]() mutable -> const NetworkFactors& { return get_file().get_factors(); };
}
