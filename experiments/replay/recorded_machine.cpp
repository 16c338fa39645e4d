#include "experiments/replay/recorded_machine.hpp"

#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <map>

namespace schedlab {
namespace {

// Adds a link for each pair of memories that had a transfer, and between memory 0 and each other memory.
void infer_links(const Trace& trace, Machine& machine) {
  struct Traffic {
    double bytes = 0;
    Seconds time = 0;
  };
  std::map<std::pair<Memory, Memory>, Traffic> traffic_by_pair;
  for (std::uint32_t memory = 1; memory < trace.memories.size(); ++memory) {
    traffic_by_pair[{Memory{0}, Memory{memory}}];
    traffic_by_pair[{Memory{memory}, Memory{0}}];
  }
  Traffic total;
  for (const TransferRecord& transfer : trace.transfers) {
    if (transfer.start >= 0 && transfer.end > transfer.start && transfer.from != transfer.to) {
      for (Traffic* traffic : {&traffic_by_pair[{transfer.from, transfer.to}], &total}) {
        traffic->bytes += static_cast<double>(trace.data[transfer.datum].bytes);
        traffic->time += transfer.end - transfer.start;
      }
    }
  }
  constexpr double unconstrained_bandwidth = 1e18;
  for (const auto& [memories, traffic] : traffic_by_pair) {
    const Traffic& measured = traffic.bytes > 0 ? traffic : total;
    const auto link = static_cast<std::uint32_t>(machine.links.size());
    machine.links.push_back(
        {fmt::format("link{}", link), measured.bytes > 0 ? measured.bytes / measured.time : unconstrained_bandwidth});
    machine.routes.push_back({memories.first, memories.second, {link}});
  }
  machine.extrapolated.emplace_back(
      total.bytes > 0 || traffic_by_pair.empty()
          ? "the trace holds no machine: each link has the mean rate of its recorded transfers, or else of all"
          : "the trace holds no machine and times no transfer, so copies are taken to be free");
}

Machine infer_machine(const Trace& trace) {
  Machine machine{.name = "recorded", .description = "Inferred from a trace"};
  for (const TraceMemory& memory : trace.memories) {
    const bool is_device = !machine.memory_list.empty() && memory.capacity != unlimited;
    machine.memory_list.push_back(is_device ? MemoryInfo{memory.name, memory.capacity, Memory{0}}
                                            : MemoryInfo{.name = memory.name, .ram_capacity = memory.ram_capacity});
  }
  std::map<std::string, WorkerClass> classes;
  for (const TraceWorker& worker : trace.workers) {
    const WorkerKind kind = worker.kind == "cuda" ? WorkerKind::cuda : WorkerKind::cpu;
    const auto [entry, is_new] = classes.try_emplace(worker.kind, WorkerClass(classes.size()));
    if (is_new) {
      machine.class_list.push_back({.name = worker.kind, .kind = kind});
    }
    if (kind == WorkerKind::cuda && worker.memory != 0) {
      machine.memory_list[worker.memory].host = Memory{0};
    }
    machine.worker_list.push_back({worker.name, entry->second, worker.memory});
  }
  infer_links(trace, machine);
  machine.validate();
  return machine;
}

} // namespace

Machine get_recorded_machine(const Trace& trace) {
  if (!trace.machine) {
    return infer_machine(trace);
  }
  Machine machine = *trace.machine;
  attach_platform(machine);
  return machine;
}

} // namespace schedlab
