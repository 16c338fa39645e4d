#include "sched/cost/gpu_streams.hpp"

#include <fmt/format.h>

namespace schedlab {

std::vector<Worker> find_first_streams(const Machine& machine) {
  std::vector<Worker> first_streams;
  first_streams.reserve(machine.workers().size());
  std::vector<Worker> first_by_memory(machine.memories().size(), no_worker);
  for (const Worker worker : machine.workers()) {
    Worker& first = first_by_memory[machine.memory(worker)];
    const bool is_stream = machine[machine.class_of(worker)].stream_count > 1;
    first = is_stream ? std::min(first, worker) : first;
    first_streams.push_back(is_stream ? first : worker);
  }
  return first_streams;
}

std::vector<std::vector<Worker>> list_gpus(const Machine& machine) {
  const std::vector<Worker> first_streams = find_first_streams(machine);
  std::vector<std::vector<Worker>> gpus;
  std::vector<std::size_t> gpu_indices(first_streams.size());
  for (const Worker worker : machine.workers()) {
    if (machine.kind(worker) == WorkerKind::cuda) {
      if (first_streams[worker] == worker) {
        gpu_indices[worker] = gpus.size();
        gpus.emplace_back();
      }
      gpus[gpu_indices[first_streams[worker]]].push_back(worker);
    }
  }
  return gpus;
}

void add_streams(Machine& machine) {
  std::vector<WorkerInfo> workers;
  for (const WorkerInfo& worker : machine.worker_list) {
    workers.push_back(worker);
    for (unsigned stream = 1; stream < machine[worker.worker_class].stream_count; ++stream) {
      workers.push_back({fmt::format("{}.{}", worker.name, stream), worker.worker_class, worker.memory});
    }
  }
  machine.worker_list = std::move(workers);
}

void remove_streams(Machine& machine) {
  const std::vector<Worker> first_streams = find_first_streams(machine);
  std::vector<WorkerInfo> workers;
  for (const Worker worker : machine.workers()) {
    if (first_streams[worker] == worker) {
      workers.push_back(machine[worker]);
    }
  }
  machine.worker_list = std::move(workers);
}

} // namespace schedlab
