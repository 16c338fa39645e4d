#pragma once

#include <schedlab/context.hpp>

namespace schedlab {

// Partitions a machine's workers by memory and class. The cores of one task belong to one core group.
class CoreGroups {
public:
  explicit CoreGroups(const Machine& machine);

  std::size_t get_count() const { return groups_.size(); }
  std::uint32_t get_index(Worker worker) const { return indices_[worker]; }
  // Both functions return the workers of a core group in ascending order.
  std::span<const Worker> operator[](std::size_t index) const { return groups_[index]; }
  std::span<const Worker> get_group_of(Worker worker) const { return groups_[indices_[worker]]; }

private:
  std::vector<std::vector<Worker>> groups_;
  std::vector<std::uint32_t> indices_; // By worker.
};

// Returns whether any host has a finite MemoryInfo::ram_capacity.
bool has_limited_ram(const Machine& machine);

// Returns how many of `workers` are up.
std::size_t count_up_workers(const Context& context, std::span<const Worker> workers);

// Splits `workers` into runs of consecutive elements that have the same memory and class.
std::vector<std::span<const Worker>> split_by_core_group(const Machine& machine, std::span<const Worker> workers);

} // namespace schedlab
