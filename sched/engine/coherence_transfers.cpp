// The members of CoherenceManager that request and complete transfers.

#include "sched/engine/coherence.hpp"

#include <cassert>
#include <utility>

namespace schedlab {

void CoherenceManager::fetch(Replica& target, TransferCause cause) {
  if (target.state >= ReplicaState::incoming) {
    if (cause != TransferCause::prefetch) {
      TransferQueues::promote_prefetch(target, cause);
    }
    return;
  }
  DatumState& state = data_[target.datum];
  Replica* source =
      state.valid_count == 1 ? &state.replicas.front() : find_best_source(target.datum, target.memory).first;
  if (source == nullptr) {
    return;
  }
  if (const Memory hop = topology_.find_last_hop(source->memory, target.memory); hop != source->memory) {
    source = &get_replica(target.datum, hop);
    fetch(*source, cause);
  }
  assert((target.is_allocated() || !machine_[target.memory].is_device()) && "a transfer's destination is allocated");
  set_state(target, ReplicaState::incoming);
  target.source = source;
  target.cause = cause;
  ++source->reader_count;
  ++state.transfer_count;
  if (source->is_valid()) {
    queues_.push(target);
  }
}

void CoherenceManager::issue_transfers() {
  queues_.issue_ready_transfers([&](std::uint32_t id, std::uint32_t channel, const Replica& target) {
    executor_.issue_transfer({id, channel, get_location(*target.source), get_location(target), target.bytes});
  });
}

const Replica* CoherenceManager::finish_transfer(std::uint32_t id, Seconds start, Seconds end) {
  Replica* const destination = queues_.finish_transfer(id);
  if (destination == nullptr) {
    return nullptr;
  }
  Replica& target = *destination;
  Replica& source = *target.source;
  DatumState& state = data_[target.datum];
  assert(target.state == ReplicaState::incoming && source.is_valid() && "a source stays valid during its transfer");
  assert(source.reader_count > 0 && state.transfer_count > 0);
  transferred_bytes_ += target.bytes;
  if (sink_ != nullptr) {
    sink_->on_transfer({target.datum, source.memory, target.memory, target.cause, start, end, target.request_time});
  }
  --source.reader_count;
  --state.transfer_count;
  set_state(target, ReplicaState::valid);
  queue_replica_event(target, true);
  if (target.reader_count > 0) {
    for (Replica& staged : state.replicas) {
      if (staged.state == ReplicaState::incoming && staged.source == &target) {
        queues_.push(staged);
      }
    }
  }
  if (source.is_evicting) {
    continue_eviction(source);
  }
  return destination;
}

void CoherenceManager::prefetch(Datum datum, Memory memory) {
  const DatumState& state = data_[datum];
  if (state.writer_count > 0 || state.valid_count == 0 || state.owner != no_worker ||
      (can_lose_data() && loss_states_[memory].is_down)) {
    return;
  }
  Replica& target = get_replica(datum, memory);
  DeviceAllocator* allocator = find_allocator(memory);
  if (allocator == nullptr) {
    fetch(target, TransferCause::prefetch);
    return;
  }
  if (target.bytes > machine_[memory].capacity) {
    return;
  }
  allocator->add_prefetch_request(target);
  if (target.is_evicting) {
    update_residency(target);
  } else if (target.state == ReplicaState::absent) {
    set_state(target, ReplicaState::requested);
    if (std::exchange(is_prefetching_[memory], 1) == 0) {
      prefetching_memories_.push_back(memory);
    }
  }
}

void CoherenceManager::serve_prefetches() {
  // The loop uses an index because a policy may prefetch while it selects a victim.
  for (std::size_t index = 0; index < prefetching_memories_.size();) {
    const Memory memory = prefetching_memories_[index];
    DeviceAllocator& allocator = *allocators_[memory];
    while (Replica* request = allocator.get_first_request()) {
      if (allocator.get_lock_owner() != no_worker || !try_allocate(*request, true)) {
        break;
      }
      fetch(*request, TransferCause::prefetch);
    }
    if (allocator.get_first_request() == nullptr) {
      is_prefetching_[memory] = 0;
      prefetching_memories_.erase(prefetching_memories_.begin() + static_cast<std::ptrdiff_t>(index));
    } else {
      ++index;
    }
  }
}

void CoherenceManager::write_back_datum(Datum datum) {
  const Memory home = graph_[datum].home;
  fetch(get_replica(datum, home == no_memory ? Memory{0} : machine_.ram(home)), TransferCause::write_back);
}

} // namespace schedlab
