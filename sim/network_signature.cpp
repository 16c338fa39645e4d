#include "sim/network_signature.hpp"

#include <fmt/format.h>

namespace schedlab::sim {

std::string make_network_signature(const Machine& machine) {
  std::string text = fmt::format("{} {}", machine.platform, machine.memory_list.size());
  if (machine.network == Network::platform) {
    for (const MemoryInfo& memory : machine.memory_list) {
      text += ' ' + memory.name;
    }
    for (const auto& profile : machine.profiles) {
      text += profile.second;
    }
  }
  for (const Link& link : machine.links) {
    text += fmt::format(" {},{},{}", link.bandwidth, link.latency, link.weight);
  }
  for (const Route& route : machine.routes) {
    text += fmt::format(" {}>{}:{}", std::size_t{route.from}, std::size_t{route.to}, fmt::join(route.links, ","));
  }
  return text;
}

} // namespace schedlab::sim
