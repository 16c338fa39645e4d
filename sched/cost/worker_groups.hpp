#pragma once

#include <schedlab/machine.hpp>

#include <map>
#include <vector>

namespace schedlab {

// Maps (worker class, location) to its workers, in ascending order.
using WorkerGroups = std::map<std::pair<WorkerClass, Memory>, std::vector<Worker>>;

// Groups the workers of `machine` by class and by the memory that `get_location(worker)` returns.
template <class GetLocation> WorkerGroups group_workers(const Machine& machine, GetLocation get_location) {
  WorkerGroups groups;
  for (const Worker worker : machine.workers()) {
    groups[{machine.class_of(worker), get_location(worker)}].push_back(worker);
  }
  return groups;
}

inline WorkerGroups group_workers_by_memory(const Machine& machine) {
  return group_workers(machine, [&](Worker worker) { return machine.memory(worker); });
}

// Groups the workers of `machine` by class and by the RAM of their node.
inline WorkerGroups group_workers_by_node(const Machine& machine) {
  return group_workers(machine, [&](Worker worker) { return machine.ram(machine.memory(worker)); });
}

} // namespace schedlab
