#include "real/topology/placement.hpp"

#include "real/topology/cards.hpp"
#include "real/topology/cores.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

// Returns the free cores of the kind that `class_name` names, or else of the fastest kind that has `worker_count`.
std::vector<std::size_t> find_class_cores(const Machine& machine, const std::string& class_name,
                                          std::size_t worker_count, const std::vector<std::size_t>& free_cores) {
  const Cores& cores = Cores::get_instance();
  const std::vector<std::string>& kind_names = cores.get_kind_names();
  const bool names_a_kind = std::ranges::contains(kind_names, class_name);
  std::vector<std::string> free_counts;
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
    std::vector<std::size_t> kind_cores;
    std::ranges::copy_if(free_cores, std::back_inserter(kind_cores),
                         [&](std::size_t core) { return cores.get_kind(core) == kind; });
    if (kind_cores.size() >= worker_count && (!names_a_kind || kind_names[kind] == class_name)) {
      return kind_cores;
    }
    free_counts.push_back(fmt::format("{} {}", kind_cores.size(), kind_names[kind]));
  }
  throw InputError(fmt::format("class {} of machine {} needs {} cores of one kind, and the free cores are {}; use "
                               "`local`, or `schedlab calibrate`",
                               class_name, machine.name, worker_count, fmt::join(free_counts, " and ")));
}

} // namespace

std::size_t get_split(const Machine& machine) {
  const auto split = machine.provenance.find("split");
  return split == machine.provenance.end()
             ? 1
             : static_cast<std::size_t>(std::max(1.0, std::min(parse_number(split->second), 1024.0)));
}

void require_cores(std::size_t cpu_count, std::size_t gpu_count) {
  if (cpu_count + gpu_count > Cores::get_instance().get_core_count()) {
    throw InputError(fmt::format("{} CPU workers and {} GPUs need a core each, and there are {}: {}", cpu_count,
                                 gpu_count, Cores::get_instance().get_core_count(),
                                 Cores::get_instance().get_summary()));
  }
}

// A GPU's driver thread takes the last free core local to its card, because core 0 handles interrupts.
CorePartition reserve_gpu_cores(std::span<const int> cards, std::size_t split, std::size_t gpu_count) {
  CorePartition partition{.free_cores = Cores::get_instance().find_local_cores("")};
  std::vector<std::size_t>& free_cores = partition.free_cores;
  for (std::size_t gpu = 0; gpu < gpu_count; ++gpu) {
    const auto near_cores = Cores::get_instance().find_local_cores(get_card(cards[gpu / split]).bus_id);
    const auto core =
        std::ranges::find_first_of(free_cores.rbegin(), free_cores.rend(), near_cores.begin(), near_cores.end());
    partition.gpu_cores.push_back(core != free_cores.rend() ? *core : free_cores.back());
    std::erase(free_cores, partition.gpu_cores.back());
  }
  return partition;
}

std::vector<Placement> place_workers(const Machine& machine) {
  const std::size_t split = get_split(machine);
  const std::vector<std::vector<Worker>> gpus = list_gpus(machine);
  const std::size_t gpu_count = gpus.size();
  const std::vector<int> cards = select_cards((gpu_count + split - 1) / split);
  require_cores(machine.count(WorkerKind::cpu), gpu_count);
  CorePartition partition = reserve_gpu_cores(cards, split, gpu_count);

  std::vector<Placement> placements(machine.workers().size());
  std::map<WorkerClass, std::vector<Worker>> cpu_workers_by_class;
  for (std::size_t gpu = 0; gpu < gpu_count; ++gpu) {
    for (const Worker worker : gpus[gpu]) {
      placements[worker] = {partition.gpu_cores[gpu], cards[gpu / split]};
    }
  }
  for (const Worker worker : machine.workers()) {
    if (machine.kind(worker) == WorkerKind::cpu) {
      cpu_workers_by_class[machine.class_of(worker)].push_back(worker);
    }
  }
  for (const auto& [worker_class, workers] : cpu_workers_by_class) {
    auto class_cores = find_class_cores(machine, machine[worker_class].name, workers.size(), partition.free_cores);
    for (const Worker worker : workers) {
      placements[worker].core = class_cores.back();
      std::erase(partition.free_cores, class_cores.back());
      class_cores.pop_back();
    }
  }
  return placements;
}

} // namespace schedlab
