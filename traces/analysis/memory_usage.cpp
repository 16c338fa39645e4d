#include "traces/analysis.hpp"

#include "traces/analysis/executions.hpp"
#include "traces/host_access.hpp"

#include <algorithm>
#include <tuple>

namespace schedlab {
namespace {

struct UsageChange {
  // Simultaneous changes apply in this order: zero-duration activities, evictions, and then lasting activities.
  enum Kind : std::uint8_t { instant_write, instant_transfer, eviction, write, transfer };

  Seconds time;
  Kind kind;
  Datum datum;
  Memory memory;
};

std::vector<UsageChange> list_replica_changes(const Trace& trace) {
  std::vector<UsageChange> changes;
  for (const Datum datum : IdRange<Datum>(trace.data.size())) {
    if (trace.data[datum].home != no_memory) {
      changes.push_back({0, UsageChange::instant_write, datum, trace.data[datum].home});
    }
  }
  for (const HostAccess& access : trace.host_accesses) {
    if (access.writes) {
      changes.push_back(
          {access.time, UsageChange::instant_write, access.datum, get_host_access_memory(trace, access.datum)});
    }
  }
  for (const TaskExecution& execution : list_executions(trace)) {
    const auto kind = execution.end > execution.start ? UsageChange::write : UsageChange::instant_write;
    for (const Datum datum : get_execution_writes(trace, execution)) {
      changes.push_back({execution.start, kind, datum, get_execution_memory(trace, execution)});
    }
  }
  for (const auto& [datum, memory, time] : trace.lost_replicas) {
    changes.push_back({time, UsageChange::eviction, datum, memory});
  }
  for (const auto& [datum, memory, time] : trace.reloads) {
    changes.push_back({time, UsageChange::transfer, datum, memory});
  }
  for (const TransferRecord& transfer : trace.transfers) {
    if (transfer.start >= 0) {
      changes.push_back({transfer.start,
                         transfer.end > transfer.start ? UsageChange::transfer : UsageChange::instant_transfer,
                         transfer.datum, transfer.to});
    }
  }
  for (const EvictionRecord& eviction : trace.evictions) {
    changes.push_back({eviction.time, UsageChange::eviction, eviction.datum, eviction.memory});
  }
  std::ranges::stable_sort(changes, {}, [](const UsageChange& change) { return std::tie(change.time, change.kind); });
  return changes;
}

} // namespace

std::vector<std::vector<MemoryUsage>> compute_memory_usage(const Trace& trace) {
  std::vector<std::vector<MemoryUsage>> usage(trace.memories.size(), {{0, 0}});
  std::vector<std::vector<Memory>> replica_memories(trace.data.size());
  for (const UsageChange& change : list_replica_changes(trace)) {
    const auto get_allocated_bytes = [&](Memory memory) -> Bytes& {
      auto& steps = usage[memory];
      if (steps.back().time < change.time) {
        steps.push_back({change.time, steps.back().bytes});
      }
      return steps.back().bytes;
    };
    const Bytes bytes = trace.data[change.datum].bytes;
    auto& memories = replica_memories[change.datum];
    const bool is_write = change.kind == UsageChange::write || change.kind == UsageChange::instant_write;
    std::erase_if(memories, [&](Memory memory) {
      const bool is_released = memory == change.memory ? change.kind == UsageChange::eviction : is_write;
      if (is_released) {
        get_allocated_bytes(memory) -= bytes;
      }
      return is_released;
    });
    if (change.kind != UsageChange::eviction && std::ranges::find(memories, change.memory) == memories.end()) {
      memories.push_back(change.memory);
      get_allocated_bytes(change.memory) += bytes;
    }
  }
  for (auto& steps : usage) {
    const auto has_same_bytes = [](const MemoryUsage& a, const MemoryUsage& b) { return a.bytes == b.bytes; };
    steps.erase(std::unique(steps.begin(), steps.end(), has_same_bytes), steps.end());
  }
  return usage;
}

std::size_t count_evictions(const Trace& trace) {
  return static_cast<std::size_t>(std::ranges::count(trace.evictions, false, &EvictionRecord::discarded));
}

Memory get_node(const Trace& trace, Memory memory) {
  return trace.machine && memory < trace.machine->memories().size() ? trace.machine->ram(memory)
                                                                    : trace.get_ram(memory);
}

} // namespace schedlab
