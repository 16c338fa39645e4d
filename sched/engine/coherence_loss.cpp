// The members of CoherenceManager that destroy and restore values after a failure.

#include "sched/engine/coherence.hpp"

#include <cassert>

namespace schedlab {

CoherenceManager::Loss CoherenceManager::lose_memories(std::span<const Memory> memories,
                                                       const std::function<bool(Datum)>& has_initial_value) {
  Loss loss;
  std::vector<Datum> affected_data;
  for (const Memory memory : memories) {
    LossState& loss_state = loss_states_[memory];
    loss_state.is_down = true;
    for (Replica* replica : std::exchange(loss_state.replicas, {})) {
      const DatumState& state = data_[replica->datum];
      const bool was_valid = replica->is_valid();
      if (was_valid && !replica->is_private_instance && graph_[replica->datum].home == memory &&
          has_initial_value(replica->datum)) {
        loss_state.replicas.push_back(replica);
      } else if (replica->state != ReplicaState::absent) {
        affected_data.push_back(replica->datum);
        if (drop_replica(*replica)) {
          loss.interrupted.push_back(state.origin);
        }
        const bool is_scratch = replica->is_private_instance && graph_[state.origin].merge == no_kernel;
        if (was_valid && state.valid_count == 0 && !is_scratch) {
          (replica->is_private_instance ? loss.lost_partials : loss.lost_values).push_back(state.origin);
        }
      }
    }
  }
  // A remaining replica may have waited for a cancelled transfer, or for a value that no longer exists.
  for (const Datum datum : affected_data) {
    std::vector<Replica*> waiting_replicas;
    for (Replica& replica : data_[datum].replicas) {
      if (replica.is_evicting || (replica.state == ReplicaState::requested && data_[datum].valid_count == 0)) {
        waiting_replicas.push_back(&replica);
      }
    }
    for (Replica* replica : waiting_replicas) {
      replica->is_evicting ? continue_eviction(*replica) : set_state(*replica, ReplicaState::absent);
    }
  }
  return loss;
}

[[gnu::noinline]] void CoherenceManager::track_replica(Replica& replica) {
  loss_states_[replica.memory].replicas.push_back(&replica);
}

void CoherenceManager::abort_write(Replica& replica, bool keeps_value) {
  for (const Replica& other : data_[replica.datum].replicas) {
    if (other.state == ReplicaState::outdated && sink_ != nullptr) {
      sink_->on_replica_lost({other.datum, other.memory, now_});
    }
  }
  if (keeps_value) {
    end_write(replica);
    return;
  }
  remove_writer(replica.datum);
  if (!replica.is_announced) { // It was allocated for this write, and has never had a value.
    set_state(replica, ReplicaState::absent);
  }
  drop_datum(replica.datum);
}

void CoherenceManager::drop_datum(Datum datum) {
  while (!data_[datum].replicas.empty()) {
    drop_replica(data_[datum].replicas.front());
  }
}

void CoherenceManager::reload_datum(Datum datum) {
  assert(data_[datum].replicas.empty());
  Replica& replica = get_replica(datum, machine_.ram(graph_[datum].home));
  set_state(replica, ReplicaState::valid);
  queue_replica_event(replica, true);
  executor_.reload_datum(get_location(replica));
  if (sink_ != nullptr) {
    sink_->on_reload({datum, replica.memory, now_});
  }
}

bool CoherenceManager::drop_replica(Replica& replica) {
  assert(replica.pin_count == 0 && "no task has pinned a replica that is dropped");
  const bool is_incoming = replica.state == ReplicaState::incoming;
  const bool had_readers = cancel_transfers_from(replica);
  if (is_incoming) {
    cancel_transfer(replica);
  } else {
    if (replica.is_valid() && sink_ != nullptr) {
      sink_->on_replica_lost({replica.datum, replica.memory, now_});
    }
    queue_replica_event(replica, false);
    set_state(replica, ReplicaState::absent);
  }
  return is_incoming || had_readers;
}

bool CoherenceManager::cancel_transfers_from(const Replica& source) {
  std::vector<Replica*> targets;
  for (auto other = data_[source.datum].replicas.begin(); targets.size() < source.reader_count; ++other) {
    if (other->state == ReplicaState::incoming && other->source == &source) {
      targets.push_back(&*other);
    }
  }
  for (Replica* target : targets) {
    cancel_transfers_from(*target);
    cancel_transfer(*target);
  }
  return !targets.empty();
}

void CoherenceManager::cancel_transfer(Replica& target) {
  if (target.source->is_valid()) {
    if (const std::optional<std::uint32_t> id = queues_.cancel_transfer(target)) {
      executor_.cancel_transfer(id.value());
    }
  }
  --target.source->reader_count;
  --data_[target.datum].transfer_count;
  set_state(target, target.pin_count > 0 ? ReplicaState::allocated : ReplicaState::absent);
}

} // namespace schedlab
