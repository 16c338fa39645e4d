#include "sched/machine/resize.hpp"

#include "sched/cost/gpu_streams.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

// Removes the items for which `is_kept` is false. Returns the new index of each item, or no_index if it was removed.
template <class Item>
std::vector<std::uint32_t> compact_items(std::vector<Item>& items, const std::vector<bool>& is_kept) {
  std::vector<Item> kept;
  std::vector<std::uint32_t> new_indices(items.size(), no_index);
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (is_kept[index]) {
      new_indices[index] = static_cast<std::uint32_t>(kept.size());
      kept.push_back(std::move(items[index]));
    }
  }
  items = std::move(kept);
  return new_indices;
}

// Returns `original` with its numeric suffix replaced by the first unused one from `number`, and adds it to
// `used_names`.
std::string make_unique_name(const std::string& original, std::size_t number, std::set<std::string>& used_names) {
  const std::string stem = original.substr(0, original.find_last_not_of("0123456789") + 1);
  while (!used_names.insert(stem + std::to_string(number)).second) {
    ++number;
  }
  return stem + std::to_string(number);
}

// Returns the links between devices and their RAM that more than one device uses.
std::set<std::uint32_t> find_shared_links(const Machine& machine) {
  std::set<std::uint32_t> shared;
  std::map<std::uint32_t, Memory> first_devices;
  for (const Route& route : machine.routes) {
    if (machine[route.from].host == route.to || machine[route.to].host == route.from) {
      const Memory device = machine[route.from].is_device() ? route.from : route.to;
      for (const std::uint32_t link : route.links) {
        if (first_devices.try_emplace(link, device).first->second != device) {
          shared.insert(link);
        }
      }
    }
  }
  return shared;
}

Memory clone_device(Machine& machine, Memory original, const std::string& name, const std::set<std::uint32_t>& shared) {
  const auto clone = Memory(machine.memory_list.size());
  const Memory ram = machine[original].host;
  machine.memory_list.push_back({name, machine[original].capacity, ram});
  std::vector<Route> routes;
  std::ranges::copy_if(machine.routes, std::back_inserter(routes), [&](const Route& route) {
    return (route.from == ram && route.to == original) || (route.from == original && route.to == ram);
  });
  std::map<std::uint32_t, std::uint32_t> cloned_links;
  for (Route& route : routes) {
    (route.from == original ? route.from : route.to) = clone;
    for (std::uint32_t& link : route.links) {
      if (!shared.contains(link)) {
        const auto [entry, is_new] = cloned_links.try_emplace(link, machine.links.size());
        if (is_new) {
          machine.links.push_back(machine.links[link]);
          machine.links.back().name += " of " + name;
        }
        link = entry->second;
      }
    }
    machine.routes.push_back(std::move(route));
  }
  return clone;
}

} // namespace

void resize_workers(Machine& machine, WorkerKind kind, std::size_t count) {
  remove_streams(machine);
  std::map<Memory, std::vector<Worker>> workers_by_node;
  std::set<std::string> names;
  for (const Worker worker : machine.workers()) {
    names.insert(machine[worker].name);
    if (machine.kind(worker) == kind) {
      workers_by_node[machine.ram(machine.memory(worker))].push_back(worker);
    }
  }
  const char* noun = kind == WorkerKind::cpu ? "CPU workers" : "GPUs";
  if (workers_by_node.empty() && count > 0) {
    throw InputError(
        fmt::format("machine {} has no {} to clone, so their count ({}) must be 0", machine.name, noun, count));
  }
  const auto shared = find_shared_links(machine);
  std::size_t min_original_count = count;
  std::vector<WorkerInfo> workers;
  for (const Worker worker : machine.workers()) {
    if (machine.kind(worker) != kind) {
      workers.push_back(machine[worker]);
      continue;
    }
    const auto& originals = workers_by_node[machine.ram(machine.memory(worker))];
    min_original_count = std::min(min_original_count, originals.size());
    if (originals.size() <= count || worker < originals[count]) {
      workers.push_back(machine[worker]);
    }
    for (std::size_t index = originals.size(); worker == originals.back() && index < count; ++index) {
      WorkerInfo clone = machine[originals[index % originals.size()]];
      clone.name = make_unique_name(clone.name, index, names);
      if (machine[clone.memory].is_device()) {
        clone.memory = clone_device(machine, clone.memory, clone.name, shared);
      }
      workers.push_back(std::move(clone));
    }
  }
  machine.worker_list = std::move(workers);
  add_streams(machine);
  if (min_original_count < count) {
    machine.extrapolated.push_back(fmt::format("{} {} where there were {}", count, noun, min_original_count));
  }
}

void remove_unused_components(Machine& machine) {
  std::vector<bool> is_class_used(machine.class_list.size());
  std::vector<bool> is_memory_used;
  is_memory_used.reserve(machine.memory_list.size());
  for (const MemoryInfo& memory : machine.memory_list) {
    is_memory_used.push_back(!memory.is_device());
  }
  for (const WorkerInfo& worker : machine.worker_list) {
    is_class_used[worker.worker_class] = true;
    is_memory_used[worker.memory] = true;
  }
  std::erase_if(machine.routes,
                [&](const Route& route) { return !is_memory_used[route.from] || !is_memory_used[route.to]; });
  std::vector<bool> is_link_used(machine.links.size());
  for (const Route& route : machine.routes) {
    for (const std::uint32_t link : route.links) {
      is_link_used[link] = true;
    }
  }
  const auto new_class = compact_items(machine.class_list, is_class_used);
  const auto new_memory = compact_items(machine.memory_list, is_memory_used);
  const auto new_link = compact_items(machine.links, is_link_used);
  for (WorkerInfo& worker : machine.worker_list) {
    worker.worker_class = WorkerClass{new_class[worker.worker_class]};
    worker.memory = Memory{new_memory[worker.memory]};
  }
  for (MemoryInfo& memory : machine.memory_list) {
    memory.host = memory.is_device() ? Memory{new_memory[memory.host]} : no_memory;
  }
  for (StateProfile& profile : machine.state_profiles) {
    profile.host = Memory{new_memory[profile.host]};
  }
  for (Route& route : machine.routes) {
    route.from = Memory{new_memory[route.from]};
    route.to = Memory{new_memory[route.to]};
    std::ranges::transform(route.links, route.links.begin(), [&](std::uint32_t link) { return new_link[link]; });
  }
}

} // namespace schedlab
