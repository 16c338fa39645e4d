#include "sched/engine/coherence.hpp"

#include <fmt/format.h>

#include <bit>
#include <cassert>
#include <ranges>
#include <utility>

namespace schedlab {
namespace {

// Only the most recent replicas are compared, because a datum may be valid on thousands of hosts.
constexpr int max_compared_source_count = 16;

} // namespace

CoherenceManager::CoherenceManager(const Problem& problem, Executor& executor, EventSink* sink,
                                   const SelectVictim& select_victim)
    : graph_(problem.graph), machine_(problem.machine), topology_(machine_), executor_(executor), sink_(sink),
      replicas_(graph_.data().size(), machine_.memory_list.size()), data_(graph_.data().size()),
      residencies_(data_.size()), is_prefetching_(machine_.memory_list.size()), queues_(machine_) {
  for (const Memory memory : machine_.memories()) {
    const MemoryInfo& info = machine_[memory];
    allocators_.push_back(info.is_device()
                              ? std::make_unique<DeviceAllocator>(memory, info.capacity, replicas_, select_victim)
                              : nullptr);
  }
  if (machine_.has_failures() && problem.settings.failure_model == FailureModel::lose_data) {
    loss_states_.resize(machine_.memory_list.size());
  }
  for (const Datum datum : graph_.data()) {
    add_datum(datum);
  }
}

Datum CoherenceManager::allocate_datum_id() {
  if (free_datum_ids_.empty()) {
    data_.emplace_back();
    residencies_.emplace_back();
    return Datum(data_.size() - 1);
  }
  const Datum datum = free_datum_ids_.back();
  free_datum_ids_.pop_back();
  return datum;
}

void CoherenceManager::free_datum_id(Datum datum) {
  assert(data_[datum].replicas.empty() && has_no_transfers(datum));
  for (const Memory memory : machine_.memories()) {
    if (Replica* replica = replicas_.find(datum, memory)) {
      replica->datum = no_datum;
    }
  }
  data_[datum] = {};
  free_datum_ids_.push_back(datum);
}

void CoherenceManager::add_datum(Datum datum) {
  data_[datum].origin = datum;
  residencies_[datum] = {graph_[datum].bytes};
  const Memory memory = graph_[datum].home;
  if (memory == no_memory) {
    return;
  }
  if (memory >= allocators_.size()) {
    throw InputError(fmt::format("datum {} starts in memory {}, but the memory count of machine {} is {}",
                                 graph_[datum].name, std::size_t{memory}, machine_.name, allocators_.size()));
  }
  Replica& replica = get_replica(datum, memory);
  if (DeviceAllocator* allocator = find_allocator(memory); allocator != nullptr && !allocator->try_allocate(replica)) {
    throw InputError(fmt::format(
        "the data that start in {} do not fit there: datum {} needs {} contiguous bytes, and {} bytes are free",
        machine_[memory].name, graph_[datum].name, replica.bytes, allocator->get_free_bytes()));
  }
  replica.is_announced = true;
  set_state(replica, ReplicaState::valid);
}

void CoherenceManager::remove_datum(Datum datum) {
  const auto first = private_instances_.lower_bound({datum, Worker{0}});
  const auto last = private_instances_.upper_bound({datum, no_worker});
  for (const auto& [key, instance] : std::ranges::subrange(first, last)) {
    discard_instance(instance);
    free_datum_id(instance);
  }
  private_instances_.erase(first, last);
  set_state(get_replica(datum, Memory{0}), ReplicaState::absent);
  free_datum_id(datum);
}

bool CoherenceManager::try_begin_host_access(Datum datum, bool writes) {
  Replica& replica = get_replica(datum, Memory{0});
  if (!writes) {
    fetch(replica, TransferCause::write_back);
    return replica.state != ReplicaState::incoming;
  }
  if (!has_no_transfers(datum)) {
    return false;
  }
  add_writer(datum);
  begin_write(replica);
  end_write(replica);
  add_writer(datum); // Prefetches are ignored until the application has written the value.
  return true;
}

Replica& CoherenceManager::get_replica(Datum datum, Memory memory) {
  Replica* replica = replicas_.find(datum, memory);
  if (replica == nullptr) {
    replica = &replicas_.add(datum, memory);
  }
  if (replica->datum == no_datum) { // It is new, or its id has been reused.
    replica->datum = datum;
    replica->memory = memory;
    replica->is_private_instance = data_[datum].owner != no_worker;
    replica->is_announced = false;
    replica->bytes = graph_[data_[datum].origin].bytes;
  }
  return *replica;
}

Datum CoherenceManager::get_private_instance(Datum origin, Worker owner) {
  const auto [entry, added] = private_instances_.try_emplace({origin, owner});
  if (added) {
    entry->second = allocate_datum_id();
    DatumState& state = data_[entry->second];
    state.origin = origin;
    state.owner = owner;
    if (sink_ != nullptr) {
      sink_->on_private_datum(entry->second, {origin, owner});
    }
  }
  return entry->second;
}

BufferLocation CoherenceManager::get_location(const Replica& replica) const {
  const DatumState& state = data_[replica.datum];
  return {state.origin, state.owner, replica.memory, replica.offset};
}

std::vector<BufferLocation> CoherenceManager::list_valid_replicas() const {
  std::vector<BufferLocation> locations;
  for (const Datum datum : graph_.data()) {
    for (const Replica& replica : data_[datum].replicas) {
      if (replica.is_valid()) {
        locations.push_back(get_location(replica));
      }
    }
  }
  return locations;
}

std::pair<Replica*, Seconds> CoherenceManager::find_best_source(Datum datum, Memory to) const {
  DatumState& state = data_[datum];
  std::pair<Replica*, Seconds> best{nullptr, 0};
  int compared_count = 0;
  for (Replica& source : state.replicas) {
    if (!source.is_valid() || (++compared_count > max_compared_source_count && best.second != never)) {
      break;
    }
    const Seconds time = compute_transfer_time(state.origin, source.bytes, source.memory, to);
    if (best.first == nullptr || time <= best.second) {
      best = {&source, time};
    }
  }
  return best;
}

// Equals find_best_source().second. On a small machine it reads only the datum's Residency, to avoid cache misses.
Seconds CoherenceManager::compute_min_transfer_time(Datum datum, Memory to) const {
  if (allocators_.size() > max_compared_source_count) {
    return find_best_source(datum, to).second;
  }
  const Residency& residency = residencies_[datum];
  Seconds min_time = residency.valid_mask == 0 ? 0 : never;
  for (std::uint32_t mask = residency.valid_mask; mask != 0; mask &= mask - 1) {
    min_time = std::min(min_time, compute_transfer_time(datum, residency.bytes, Memory(std::countr_zero(mask)), to));
  }
  return min_time;
}

// `bytes` is the size of `datum`. A direct route over links needs nothing else from the graph.
inline Seconds CoherenceManager::compute_transfer_time(Datum datum, Bytes bytes, Memory from, Memory to) const {
  if (machine_.network == Network::links) {
    if (const Path& path = topology_.get_path(from, to); path.bandwidth > 0) {
      return path.time(bytes);
    }
  }
  return topology_.compute_transfer_time(graph_[datum], from, to);
}

Bytes CoherenceManager::get_free_bytes(Memory memory) const {
  const DeviceAllocator* allocator = find_allocator(memory);
  return allocator != nullptr ? allocator->get_free_bytes() : unlimited;
}

// Every state change of a replica goes through this function, which keeps all lists and counts consistent.
void CoherenceManager::set_state(Replica& replica, ReplicaState state) {
  DatumState& datum = data_[replica.datum];
  auto& replicas = datum.replicas;
  if (replica.state != ReplicaState::absent) {
    replicas.erase(replicas.iterator_to(replica));
    --(replica.is_valid() ? datum.valid_count : datum.invalid_count);
  } else {
    replica.request_time = now_;
    if (can_lose_data()) [[unlikely]] {
      track_replica(replica);
    }
  }
  if (state != ReplicaState::absent) {
    replicas.insert(state == ReplicaState::valid ? replicas.begin() : replicas.end(), replica);
    ++(state == ReplicaState::valid ? datum.valid_count : datum.invalid_count);
  }
  if (DeviceAllocator* allocator = find_allocator(replica.memory)) {
    allocator->set_state(replica, state);
  } else {
    replica.state = state;
  }
  update_residency(replica);
}

void CoherenceManager::update_residency(const Replica& replica) {
  if (!replica.is_private_instance && replica.memory < Residency::mask_width) {
    const auto set_bit = [&](std::uint32_t& mask, bool value) {
      mask = (mask & ~(1U << replica.memory)) | static_cast<std::uint32_t>(value) << replica.memory;
    };
    set_bit(residencies_[replica.datum].held_mask, replica.is_held());
    set_bit(residencies_[replica.datum].expected_mask, replica.is_expected());
    set_bit(residencies_[replica.datum].valid_mask, replica.is_valid());
  }
}

void CoherenceManager::queue_replica_event(Replica& replica, bool has_arrived) {
  if (replica.is_announced != has_arrived && !replica.is_private_instance) {
    replica.is_announced = has_arrived;
    replica_events_.push_back({replica.datum, replica.memory, has_arrived});
  }
}

void CoherenceManager::pin(Replica& replica) {
  ++replica.pin_count;
  if (DeviceAllocator* allocator = find_allocator(replica.memory)) {
    const bool was_evicting = replica.is_evicting;
    allocator->add_pin(replica);
    if (was_evicting) {
      update_residency(replica);
      queue_replica_event(replica, true);
    }
  }
}

void CoherenceManager::unpin(Replica& replica) {
  assert(replica.pin_count > 0);
  --replica.pin_count;
  if (replica.pin_count == 0 && replica.state == ReplicaState::allocated) {
    set_state(replica, ReplicaState::absent);
  }
  if (DeviceAllocator* allocator = find_allocator(replica.memory)) {
    allocator->remove_pin(replica);
  }
}

bool CoherenceManager::try_allocate(Replica& replica, bool is_prefetch) {
  if (replica.is_allocated()) {
    return true;
  }
  DeviceAllocator* allocator = find_allocator(replica.memory);
  if (allocator != nullptr &&
      !allocator->try_allocate(replica, is_prefetch, [this](Replica& victim) { evict_replica(victim); })) {
    return false;
  }
  set_state(replica, ReplicaState::allocated);
  return true;
}

bool CoherenceManager::evict_all(Memory memory) {
  return allocators_[memory]->evict_all([this](Replica& victim) { evict_replica(victim); });
}

void CoherenceManager::evict_replica(Replica& replica) {
  allocators_[replica.memory]->begin_eviction(replica);
  update_residency(replica);
  queue_replica_event(replica, false);
  continue_eviction(replica);
}

// Deallocates a replica under eviction once no transfer reads it. The last valid replica is written back first.
void CoherenceManager::continue_eviction(Replica& replica) {
  if (replica.reader_count > 0) {
    return;
  }
  if (data_[replica.datum].valid_count == 1) {
    fetch(get_replica(replica.datum, machine_[replica.memory].host), TransferCause::write_back);
    return;
  }
  if (sink_ != nullptr) {
    sink_->on_eviction({replica.datum, replica.memory, now_, false});
  }
  const bool is_prefetched_again = replica.pending_prefetch_count > 0;
  set_state(replica, ReplicaState::absent);
  if (is_prefetched_again) {
    prefetch(replica.datum, replica.memory);
  }
}

// Cancels the prefetches of the old value that are not allocated. The others are promoted, because the writer waits for
// them.
void CoherenceManager::add_writer(Datum datum) {
  DatumState& state = data_[datum];
  ++state.writer_count;
  for (auto next = state.replicas.begin(); state.invalid_count > 0 && next != state.replicas.end();) {
    Replica& other = *next++;
    if (other.state == ReplicaState::requested) {
      set_state(other, ReplicaState::absent);
    } else if (other.state == ReplicaState::incoming) {
      TransferQueues::promote_prefetch(other, TransferCause::demand);
    }
  }
}

void CoherenceManager::begin_write(Replica& replica) {
  assert(has_no_transfers(replica.datum) && "no transfer of a datum is in flight while it is written");
  if (!replica.is_valid()) {
    set_state(replica, ReplicaState::valid);
  }
  auto& replicas = data_[replica.datum].replicas;
  for (auto next = replicas.begin(); next != replicas.end() && next->is_valid();) {
    Replica& other = *next++;
    if (&other != &replica) {
      queue_replica_event(other, false);
      set_state(other, machine_[other.memory].is_device() ? ReplicaState::outdated : ReplicaState::absent);
    }
  }
}

void CoherenceManager::end_write(Replica& replica) {
  DatumState& state = data_[replica.datum];
  assert(state.writer_count > 0 && replica.is_valid());
  --state.writer_count;
  queue_replica_event(replica, true);
  while (&state.replicas.back() != &replica) {
    set_state(state.replicas.back(), ReplicaState::absent);
  }
}

void CoherenceManager::discard_instance(Datum datum) {
  auto& replicas = data_[datum].replicas;
  while (!replicas.empty()) {
    if (sink_ != nullptr) {
      sink_->on_eviction({datum, replicas.front().memory, now_, true});
    }
    set_state(replicas.front(), ReplicaState::absent);
  }
}

} // namespace schedlab
