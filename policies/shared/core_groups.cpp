#include <schedlab/core_groups.hpp>

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

namespace schedlab {
namespace {

using CoreGroupKey = std::tuple<Memory, WorkerClass, Worker>;

// A GPU worker is a core group by itself, because a task's cores are CPU workers.
CoreGroupKey get_core_group_key(const Machine& machine, Worker worker) {
  return {machine.memory(worker), machine.class_of(worker),
          machine.kind(worker) == WorkerKind::cpu ? no_worker : worker};
}

} // namespace

CoreGroups::CoreGroups(const Machine& machine) {
  std::map<CoreGroupKey, std::uint32_t> indices;
  indices_.reserve(machine.workers().size());
  for (const Worker worker : machine.workers()) {
    const auto [entry, is_new] =
        indices.try_emplace(get_core_group_key(machine, worker), static_cast<std::uint32_t>(groups_.size()));
    groups_.resize(indices.size());
    groups_[entry->second].push_back(worker);
    indices_.push_back(entry->second);
  }
}

bool has_limited_ram(const Machine& machine) {
  return std::ranges::any_of(machine.memory_list,
                             [](const MemoryInfo& memory) { return memory.ram_capacity != unlimited; });
}

std::size_t count_up_workers(const Context& context, std::span<const Worker> workers) {
  return static_cast<std::size_t>(std::ranges::count_if(workers, [&](Worker worker) { return context.is_up(worker); }));
}

std::vector<std::span<const Worker>> split_by_core_group(const Machine& machine, std::span<const Worker> workers) {
  const auto is_same_group = [&](Worker left, Worker right) {
    return get_core_group_key(machine, left) == get_core_group_key(machine, right);
  };
  std::vector<std::span<const Worker>> runs;
  std::ranges::copy(std::views::chunk_by(workers, is_same_group), std::back_inserter(runs));
  return runs;
}

} // namespace schedlab
