#include "sched/machine/host_states.hpp"

#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/worker_groups.hpp"

#include <schedlab/error.hpp>
#include <schedlab/machine.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

constexpr unsigned max_lookahead = 64;

template <class Named> void check_names(const std::vector<Named>& items, std::string_view kind) {
  std::set<std::string_view> names;
  for (const Named& item : items) {
    if (!names.insert(item.name).second) {
      throw InputError(fmt::format("two {} are named '{}'", kind, item.name));
    }
  }
}

void check_workers(const Machine& machine) {
  if (machine.worker_list.empty()) {
    throw InputError("the machine has no workers");
  }
  for (const WorkerClassInfo& info : machine.class_list) {
    if (info.lookahead < 1 || info.lookahead > max_lookahead) {
      throw InputError(
          fmt::format("class {}: lookahead ({}) must be from 1 to {}", info.name, info.lookahead, max_lookahead));
    }
    if (!(info.speed > 0)) {
      throw InputError(fmt::format("class {}: speed ({}) must be above 0", info.name, info.speed));
    }
  }
  for (const WorkerInfo& worker : machine.worker_list) {
    if (worker.worker_class >= machine.class_list.size()) {
      throw InputError(
          fmt::format("worker {}: class index ({}) is out of range", worker.name, std::size_t{worker.worker_class}));
    }
    if (worker.memory >= machine.memory_list.size()) {
      throw InputError(
          fmt::format("worker {}: memory index ({}) is out of range", worker.name, std::size_t{worker.memory}));
    }
  }
}

void check_gpus(const Machine& machine) {
  bool has_streams = false;
  for (const WorkerClassInfo& info : machine.class_list) {
    if (info.stream_count < 1 || info.stream_count > max_stream_count) {
      throw InputError(
          fmt::format("class {}: streams ({}) must be from 1 to {}", info.name, info.stream_count, max_stream_count));
    }
    if (info.kind != WorkerKind::cuda && (info.stream_count > 1 || info.power_limit)) {
      throw InputError(fmt::format("class {}: streams and power_limit need the kind cuda", info.name));
    }
    if (info.power_limit && !(info.idle_power && info.idle_power < info.power_limit)) {
      throw InputError(
          fmt::format("class {}: power_limit ({}) needs an idle_power below it", info.name, info.power_limit.value()));
    }
    has_streams = has_streams || info.stream_count > 1;
  }
  std::set<Memory> memories_with_streams;
  for (const auto& [key, workers] : has_streams ? group_workers_by_memory(machine) : WorkerGroups()) {
    const WorkerClassInfo& info = machine[key.first];
    if (info.stream_count > 1 && (workers.size() != info.stream_count || !machine[key.second].is_device() ||
                                  !memories_with_streams.insert(key.second).second)) {
      throw InputError(
          fmt::format("class {0} has {1} streams, so memory {2} must be a device with {1} workers, all of that class, "
                      "and it has {3}; the key streams= adds them",
                      info.name, info.stream_count, machine[key.second].name, workers.size()));
    }
  }
}

void check_memories(const Machine& machine) {
  if (machine.memory_list.empty() || machine.memory_list.front().is_device()) {
    throw InputError("the first memory must be a RAM");
  }
  for (const MemoryInfo& memory : machine.memory_list) {
    if (memory.is_device() && (memory.host >= machine.memory_list.size() || machine[memory.host].is_device())) {
      throw InputError(fmt::format("the host of memory {} must be a RAM", memory.name));
    }
    if (memory.is_device() && memory.ram_capacity != unlimited) {
      throw InputError(fmt::format("memory {} is a device, so it has a 'capacity' and no 'ram'", memory.name));
    }
    if (!memory.is_device() && memory.capacity != unlimited) {
      throw InputError(fmt::format("memory {} has a capacity, so it needs a host to write back to; the key 'ram' "
                                   "limits the memory of a host's tasks",
                                   memory.name));
    }
  }
}

void check_routes(const Machine& machine) {
  for (const Link& link : machine.links) {
    if (!(link.bandwidth > 0)) {
      throw InputError(fmt::format("link {}: bandwidth ({}) must be above 0", link.name, link.bandwidth));
    }
    if (link.latency < 0) {
      throw InputError(fmt::format("link {}: latency ({}) must not be negative", link.name, link.latency));
    }
    if (!(link.weight >= 0.01 && link.weight <= 100)) {
      throw InputError(fmt::format("link {}: weight ({}) must be from 0.01 to 100", link.name, link.weight));
    }
  }
  std::set<std::pair<Memory, Memory>> pairs;
  for (const Route& route : machine.routes) {
    const auto reject_route = [&](std::string_view cause) {
      throw InputError(
          fmt::format("the route from {} to {} {}", machine[route.from].name, machine[route.to].name, cause));
    };
    if (route.from == route.to) {
      reject_route("is a self-loop");
    }
    if (route.links.empty()) {
      reject_route("has no links");
    }
    if (!pairs.emplace(route.from, route.to).second) {
      reject_route("is given twice");
    }
  }
  for (const Memory memory : machine.memories()) {
    const Memory host = machine[memory].host;
    if (machine.network == Network::links && host != no_memory &&
        !(pairs.contains({memory, host}) && pairs.contains({host, memory}))) {
      throw InputError(fmt::format("memory {} needs a route to and from {}", machine[memory].name, machine[host].name));
    }
  }
}

} // namespace

std::size_t Machine::count(WorkerKind kind) const {
  return static_cast<std::size_t>(std::ranges::count_if(
      worker_list, [&](const WorkerInfo& worker) { return class_list[worker.worker_class].kind == kind; }));
}

Path Machine::path(const Route& route) const {
  Path result{0, never};
  for (const std::uint32_t link : route.links) {
    // A route that crosses a link twice loads it twice.
    const auto crossings = static_cast<double>(std::ranges::count(route.links, link));
    result.latency += links[link].latency;
    result.bandwidth = std::min(result.bandwidth, links[link].bandwidth / crossings);
    if (const auto& idle_power = links[link].idle_power) {
      result.energy_per_byte += (links[link].busy_power - *idle_power) / links[link].bandwidth;
    }
  }
  return result;
}

bool Machine::has_pstates() const {
  return std::ranges::any_of(memory_list, [](const MemoryInfo& memory) { return memory.pstates.size() > 1; });
}

bool Machine::has_power_model() const {
  return platform_link_power.has_value() || std::ranges::any_of(memory_list, &MemoryInfo::has_wattages) ||
         std::ranges::any_of(class_list, [](const WorkerClassInfo& info) { return info.idle_power.has_value(); }) ||
         std::ranges::any_of(links, [](const Link& link) { return link.idle_power.has_value(); });
}

void Machine::validate() const {
  try {
    check_memories(*this);
    check_workers(*this);
    check_gpus(*this);
    check_routes(*this);
    check_host_states(*this);
    if (!ideal_rates.empty() &&
        (ideal_rates.size() != memory_list.size() * memory_list.size() || std::ranges::min(ideal_rates) <= 0)) {
      throw InputError(fmt::format("the ideal network needs a rate above 0 for each ordered pair of its {} memories",
                                   memory_list.size()));
    }
    check_names(class_list, "classes");
    check_names(worker_list, "workers");
    check_names(memory_list, "memories");
    check_names(links, "links");
  } catch (const InputError& error) {
    throw InputError(fmt::format("machine {}: {}", name, error.what()));
  }
}

} // namespace schedlab
