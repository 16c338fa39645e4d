#include "real/execution/hardware.hpp"

#include "real/topology/cores.hpp"
#include "real/topology/placement.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

void check_model(const Machine& machine, const std::string& key, const std::string& actual_model) {
  if (const auto measured = machine.provenance.find(key);
      measured != machine.provenance.end() && measured->second != actual_model) {
    throw InputError(fmt::format("machine {} was measured on the {} '{}', and this one is '{}'; use `local`, or "
                                 "`schedlab calibrate`",
                                 machine.name, key, measured->second, actual_model));
  }
}

// Throws an InputError unless the CPU workers of `machine` share its RAM, and each GPU has its own memory on that node.
void require_single_node(const Machine& machine) {
  const auto reject = [&](const std::string& reason) {
    throw InputError(fmt::format("machine {} can only be simulated: {}", machine.name, reason));
  };
  if (machine.network != Network::links) {
    reject("a real run needs a machine whose network consists of links");
  }
  std::vector<unsigned> worker_counts(machine.memories().size());
  for (const Worker worker : machine.workers()) {
    const Memory memory = machine.memory(worker);
    const std::string& worker_name = machine[worker].name;
    if (machine.kind(worker) == WorkerKind::cpu) {
      if (memory != 0) {
        reject(fmt::format("CPU worker {} uses memory {}, which is not the first node's RAM", worker_name,
                           machine[memory].name));
      }
    } else if (machine[memory].host != 0) {
      reject(fmt::format("GPU {} uses memory {}, which is not a device memory of the first node", worker_name,
                         machine[memory].name));
    } else if (++worker_counts[memory] > machine[machine.class_of(worker)].stream_count) {
      reject(fmt::format("GPU {} shares memory {} with another GPU", worker_name, machine[memory].name));
    }
  }
  for (const Memory memory : machine.memories()) {
    if (memory != 0 && worker_counts[memory] == 0) {
      reject(fmt::format("memory {} has no worker", machine[memory].name));
    }
  }
}

// The key "gpu" names each model once, so it does not say which card is of which model.
void check_card_models(const Machine& machine, const std::vector<int>& cards) {
  if (!machine.provenance.contains(get_card_name(0))) {
    check_model(machine, "gpu", join_card_models(cards));
  }
  for (std::size_t index = 0; index < cards.size(); ++index) {
    check_model(machine, get_card_name(index), get_card(cards[index]).model);
  }
}

} // namespace

Hardware::Hardware(const Machine& machine)
    : resources_(machine.workers().size()), is_synchronous_(machine.provenance.contains("synchronous")) {
  require_single_node(machine);
  if (!machine.overheads.is_zero()) {
    throw InputError(fmt::format("machine {}: task_overhead and dispatch_interval model a workflow system in "
                                 "simulation, so a real run cannot have them",
                                 machine.name));
  }
  if (machine.count(WorkerKind::cpu) > 0) {
    check_model(machine, "cpu", Cores::get_instance().get_model());
  }
  const std::vector<Placement> placements = place_workers(machine);
  const std::vector<Worker> first_streams = find_first_streams(machine);
  for (const Worker worker : machine.workers()) {
    resources_[worker].thread_owner = first_streams[worker];
    resources_[worker].core = placements[worker].core;
    resources_[worker].card = placements[worker].card;
  }
  if (machine.count(WorkerKind::cuda) > 0) {
    open_gpus(machine);
  }
}

void Hardware::open_gpus(const Machine& machine) {
  std::map<int, std::vector<Worker>> workers_by_card;
  std::vector<int> cards;
  std::vector<int> card_by_memory(machine.memories().size(), -1);
  for (const Worker worker : machine.workers()) {
    if (const int card = resources_[worker].card; card >= 0 && resources_[worker].thread_owner == worker) {
      if (workers_by_card[card].empty()) {
        cards.push_back(card);
      }
      workers_by_card[card].push_back(worker);
      card_by_memory[machine.memory(worker)] = card;
    }
  }
  check_card_models(machine, cards);
  for (const auto& [card, workers] : workers_by_card) {
    std::vector<Bytes> capacities(get_split(machine));
    const Bytes free_bytes = probe_card(card).free_bytes;
    Bytes remaining_bytes = free_bytes;
    for (std::size_t index = 0; index < workers.size(); ++index) {
      capacities[index] = machine[machine.memory(workers[index])].capacity;
      if (capacities[index] > remaining_bytes) {
        throw InputError(
            fmt::format("the GPU memory capacities of machine {} exceed the {} free on card {}; lower gpu_memory",
                        machine.name, format_bytes(free_bytes), card));
      }
      remaining_bytes -= capacities[index];
    }
    auto gpus = get_gpu_driver().open_card(card, capacities);
    for (std::size_t index = 0; index < workers.size(); ++index) {
      resources_[workers[index]].gpu = std::move(gpus[index]);
    }
  }
  for (WorkerResources& resources : resources_) {
    if (resources.card >= 0 && !resources.gpu) {
      resources.gpu = resources_[resources.thread_owner].gpu->open_stream();
    }
  }
  for (const Route& route : machine.routes) {
    const int from_card = card_by_memory[route.from];
    const int to_card = card_by_memory[route.to];
    if (from_card >= 0 && to_card >= 0 && !get_gpu_driver().enable_peer_access(from_card, to_card)) {
      throw InputError(fmt::format("machine {} has a direct route from {} to {}, and card {} cannot get peer access to "
                                   "card {}; use `local`, or `schedlab calibrate`",
                                   machine.name, machine[route.from].name, machine[route.to].name, to_card, from_card));
    }
  }
  pinning_card_ = cards.front();
}

std::size_t Hardware::get_thread_count() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      IdRange<Worker>(resources_.size()), [&](Worker worker) { return resources_[worker].thread_owner == worker; }));
}

std::shared_ptr<void> Hardware::pin_slab(const Slab& slab) const {
  return has_gpus() ? get_gpu_driver().pin_memory(pinning_card_, slab.get_bytes()) : nullptr;
}

void Hardware::pin_program(const Program& program) {
  if (!has_gpus()) {
    return;
  }
  for (const auto& slab : program.slabs) {
    if (std::byte* start = slab->get_bytes().data(); !pinned_ranges_.contains(start)) {
      pinned_ranges_[start] = {start + slab->get_bytes().size(), slab, pin_slab(*slab)};
    }
  }
  std::vector<const Storage*> storages;
  storages.reserve(program.data.size());
  for (const Storage& storage : program.data) {
    storages.push_back(&storage);
  }
  pin_storages(std::move(storages));
}

void Hardware::pin_storages(std::vector<const Storage*> storages) {
  std::erase_if(storages,
                [](const Storage* storage) { return !storage->needs_pinning || storage->get_byte_count() == 0; });
  // The tiles of a matrix interleave, and a transfer must lie within one pinned range, so overlapping ranges are
  // merged.
  std::ranges::sort(storages, {}, &Storage::host);
  for (auto next = storages.begin(); next != storages.end();) {
    const auto first = next;
    std::byte* end = (*first)->host;
    do {
      end = std::max(end, (*next)->host + (*next)->get_extent());
      ++next;
    } while (next != storages.end() && (*next)->host < end);
    pin_range((*first)->host, end, static_cast<std::size_t>(next - first));
  }
}

void Hardware::pin_range(std::byte* start, std::byte* end, std::size_t datum_count) {
  for (auto next = pinned_ranges_.lower_bound(end);
       next != pinned_ranges_.begin() && std::prev(next)->second.end > start;) {
    const auto other = std::prev(next);
    if (other->first <= start && other->second.end >= end) {
      other->second.datum_count += datum_count;
      return;
    }
    start = std::min(start, other->first);
    end = std::max(end, other->second.end);
    datum_count += other->second.datum_count;
    pinned_ranges_.erase(other);
  }
  pinned_ranges_[start] = {end, nullptr, get_gpu_driver().pin_memory(pinning_card_, {start, end}), datum_count};
}

bool Hardware::requires_repinning(const Storage& storage) const {
  std::byte* end = storage.host + storage.get_extent();
  const auto next = pinned_ranges_.lower_bound(end);
  if (next == pinned_ranges_.begin()) {
    return false;
  }
  const auto& [other_start, other] = *std::prev(next);
  return other.end > storage.host && (other_start > storage.host || other.end < end);
}

void Hardware::release_unused_slabs() {
  std::erase_if(pinned_ranges_, [](const auto& range) { return range.second.slab.use_count() == 1; });
}

void Hardware::unpin_storage(const Storage& storage) {
  const auto next = pinned_ranges_.upper_bound(storage.host);
  if (next == pinned_ranges_.begin() || std::prev(next)->second.end <= storage.host) { // A failed repinning dropped it.
    return;
  }
  if (const auto range = std::prev(next); --range->second.datum_count == 0) {
    pinned_ranges_.erase(range);
  }
}

} // namespace schedlab
