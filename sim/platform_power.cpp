#include "sim/platform_power.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <ranges>

namespace schedlab {
namespace {

// Parses from `min_count` to `max_count` wattages that are separated by colons.
std::vector<Watts> parse_wattages(std::string_view text, std::size_t min_count, std::size_t max_count,
                                  std::string_view format) {
  std::vector<Watts> values;
  for (const auto part : std::views::split(text, ':')) {
    values.push_back(parse_number(trim_whitespace(std::string_view(part))));
    if (values.back() < 0) {
      throw InputError(fmt::format("a wattage ({}) must not be negative", values.back()));
    }
  }
  if (values.size() < min_count || values.size() > max_count) {
    throw InputError(fmt::format("expected {}, found '{}'", format, trim_whitespace(text)));
  }
  return values;
}

void set_host_wattages(MemoryInfo& memory, std::string_view text) {
  auto entries = std::views::split(text, ',');
  if (const auto count = std::ranges::distance(entries); count != std::ssize(memory.pstates)) {
    throw InputError(
        fmt::format("its entry count ({}) must equal the host's pstate count ({})", count, memory.pstates.size()));
  }
  std::size_t pstate = 0;
  for (const auto entry : entries) {
    const auto values = parse_wattages(std::string_view(entry), 2, 3, "Idle:Epsilon:AllCores or Idle:AllCores");
    memory.pstates[pstate].wattage = {values.front(), values[values.size() - 2], values.back()};
    ++pstate;
  }
}

} // namespace

std::pair<Watts, Watts> parse_link_wattages(std::string_view text) {
  const auto values = parse_wattages(text, 2, 2, "Idle:Busy");
  return {values.front(), values.back()};
}

MemoryInfo make_host_memory(const PlatformHost& host) {
  MemoryInfo memory{host.name};
  if (host.speeds.size() > 1 || host.properties.contains("wattage_per_state")) {
    memory.initial_pstate = host.pstate;
    memory.core_count = host.cores;
    memory.pstates.reserve(host.speeds.size());
    for (const double speed : host.speeds) { // Only a host that runs no tasks may have an initial speed of 0.
      memory.pstates.push_back({host.get_speed() > 0 ? speed / host.get_speed() : 1});
    }
  }
  for (const auto& [key, text] : host.properties) {
    try {
      if (key == "ram") {
        memory.ram_capacity = parse_bytes(trim_whitespace(text));
      } else if (key == "wattage_per_state") {
        set_host_wattages(memory, text);
      } else if (key == "wattage_off" && host.properties.contains("wattage_per_state")) {
        memory.off_power = parse_wattages(text, 1, 1, "one wattage").front();
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("property {} of host '{}': {}", key, host.name, error.what()));
    }
  }
  return memory;
}

} // namespace schedlab
