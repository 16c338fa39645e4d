#pragma once

#include "sched/engine/device_allocator.hpp"
#include "sched/engine/event_sink.hpp"
#include "sched/engine/problem.hpp"
#include "sched/engine/transfer_queues.hpp"
#include "sched/machine/topology.hpp"

#include <map>
#include <memory>

namespace schedlab {

// Keeps the replicas of each datum coherent, and requests the transfers between them. A DeviceAllocator manages the
// capacity of each device memory.
class CoherenceManager {
public:
  // An arrival or departure of which the policy has not been notified yet.
  struct ReplicaEvent {
    Datum datum;
    Memory memory;
    bool has_arrived;
  };

  CoherenceManager(const Problem& problem, Executor& executor, EventSink* sink, const SelectVictim& select_victim);

  Datum allocate_datum_id();
  // Gives a datum of the graph its initial replica.
  void add_datum(Datum datum);
  // Frees the ids of `datum` and its private instances. A host write must be in progress.
  void remove_datum(Datum datum);
  // Prepares the replica in memory 0 for an access by the application. Returns false if that must wait for a transfer.
  // A read requests the value. A write does not: it invalidates the other replicas, and lasts until remove_writer().
  bool try_begin_host_access(Datum datum, bool writes);
  bool has_undispatched_changes() const { return queues_.has_changes() || !replica_events_.empty(); }

  void set_time(Seconds now) { now_ = now; }
  const Topology& get_topology() const { return topology_; }

  // Returns null if `memory` is not a device.
  DeviceAllocator* find_allocator(Memory memory) const { return allocators_[memory].get(); }

  Replica& get_replica(Datum datum, Memory memory);
  // These four require a datum of the graph, not a private instance.
  bool holds(Datum datum, Memory memory) const {
    return test_residency(residencies_[datum].held_mask, datum, memory, &Replica::is_held);
  }
  bool expects(Datum datum, Memory memory) const {
    return test_residency(residencies_[datum].expected_mask, datum, memory, &Replica::is_expected);
  }
  Bytes get_missing_bytes(Datum datum, Memory memory) const {
    return residencies_[datum].bytes * static_cast<Bytes>(!holds(datum, memory));
  }
  // Returns the time of the shortest transfer from a valid replica, or 0 if `datum` has no value or `to` expects it.
  Seconds estimate_transfer_time(Datum datum, Memory to) const {
    return expects(datum, to) ? 0 : compute_min_transfer_time(datum, to);
  }
  BufferLocation get_location(const Replica& replica) const;
  std::vector<BufferLocation> list_valid_replicas() const;
  Bytes get_free_bytes(Memory memory) const;
  Datum get_private_instance(Datum origin, Worker owner);

  // For each operand, a task pins, allocates and fetches its replica, waits for has_no_transfers() if it writes, and
  // finally unpins.
  void pin(Replica& replica);
  void unpin(Replica& replica);
  // Allocates `replica`, evicting as needed. Returns false if that must wait for an event, or if the device is
  // fragmented.
  bool try_allocate(Replica& replica, bool is_prefetch = false);
  // Requests the transfer into `target`, which must be allocated if it is on a device. Does nothing if the datum has no
  // value.
  void fetch(Replica& target, TransferCause cause);
  void add_writer(Datum datum);
  void remove_writer(Datum datum) { --data_[datum].writer_count; }
  bool has_writer(Datum datum) const { return data_[datum].writer_count > 0; }
  bool has_no_transfers(Datum datum) const { return data_[datum].transfer_count == 0; }
  void begin_write(Replica& replica);
  void end_write(Replica& replica);
  // Ends a write that has had no effect. Unless `keeps_value`, the datum has no replica afterwards.
  void abort_write(Replica& replica, bool keeps_value);
  // Drops every replica of a private instance.
  void discard_instance(Datum datum);

  // Evicts every evictable replica of a device, and returns whether the device is now empty.
  bool evict_all(Memory memory);

  void prefetch(Datum datum, Memory memory);
  bool has_prefetch_requests() const { return !prefetching_memories_.empty(); }
  void serve_prefetches();
  void write_back_datum(Datum datum);
  void issue_transfers();
  // Returns the destination, or null if the transfer was cancelled.
  const Replica* finish_transfer(std::uint32_t id, Seconds start, Seconds end);
  Bytes get_transferred_bytes() const { return transferred_bytes_; }
  bool has_active_transfers() const { return !queues_.is_idle(); }

  std::vector<ReplicaEvent>& get_replica_events() { return replica_events_; }

  // The data of the graph that the loss of memories has affected. The lists may have duplicates.
  struct Loss {
    std::vector<Datum> lost_values;   // No valid replica remains.
    std::vector<Datum> lost_partials; // The same, for one of the partial values of its reduction.
    std::vector<Datum> interrupted;   // A transfer of it or of one of its partial values was cancelled.
  };
  // Whether the run has failures under FailureModel::lose_data.
  bool can_lose_data() const { return !loss_states_.empty(); }
  // Drops the replicas in `memories`, which no task may have pinned, except in its home that of a datum for which
  // `has_initial_value` holds. Prefetches to the memories are ignored until restore_memory().
  Loss lose_memories(std::span<const Memory> memories, const std::function<bool(Datum)>& has_initial_value);
  void restore_memory(Memory memory) { loss_states_[memory].is_down = false; }
  // Drops every replica of `datum`, and cancels its transfers. No task may have pinned one.
  void drop_datum(Datum datum);
  // Gives a datum that has no replica its initial value, in the RAM of its home.
  void reload_datum(Datum datum);

private:
  struct LossState {
    std::vector<Replica*> replicas; // A superset of the memory's replicas that are not absent.
    bool is_down = false;
  };

  struct DatumState {
    IntrusiveList<Replica, &Replica::datum_hook> replicas; // Valid ones first, and no absent ones.
    Datum origin = no_datum;
    Worker owner = no_worker;
    std::uint32_t valid_count = 0; // These two count `replicas`, which saves the cache misses of traversing it.
    std::uint32_t invalid_count = 0;
    std::uint32_t transfer_count = 0; // Queued or issued.
    std::uint32_t writer_count = 0;   // Committed tasks that will modify it and have begun to allocate.
  };

  // A cache-friendly summary of a datum's replicas: policies query it for hundreds of queued tasks per decision.
  struct Residency {
    static constexpr std::uint32_t mask_width = 32;
    Bytes bytes;
    std::uint32_t held_mask = 0; // Bit i stands for memory i.
    std::uint32_t expected_mask = 0;
    std::uint32_t valid_mask = 0;
  };

  bool test_residency(std::uint32_t mask, Datum datum, Memory memory, bool (Replica::*predicate)() const) const {
    if (memory < Residency::mask_width) [[likely]] {
      return (mask >> memory & 1U) != 0;
    }
    const Replica* replica = replicas_.find(datum, memory);
    return replica != nullptr && (replica->*predicate)();
  }

  void free_datum_id(Datum datum);
  void set_state(Replica& replica, ReplicaState state);
  void update_residency(const Replica& replica);
  void queue_replica_event(Replica& replica, bool has_arrived);
  void evict_replica(Replica& replica);
  void continue_eviction(Replica& replica);
  // These two return whether they have cancelled a transfer.
  bool cancel_transfers_from(const Replica& source);
  bool drop_replica(Replica& replica);
  void cancel_transfer(Replica& target);
  void track_replica(Replica& replica);
  Seconds compute_min_transfer_time(Datum datum, Memory to) const;
  // Returns the valid replica with the shortest transfer to `to`, and that time. It is null if `datum` has no value.
  std::pair<Replica*, Seconds> find_best_source(Datum datum, Memory to) const;
  Seconds compute_transfer_time(Datum datum, Bytes bytes, Memory from, Memory to) const;

  const Graph& graph_;
  const Machine& machine_;
  Topology topology_;
  Executor& executor_;
  EventSink* sink_; // Null if nothing observes the run.
  Seconds now_ = 0;
  Bytes transferred_bytes_ = 0;

  PairTable<Replica> replicas_;
  mutable std::vector<DatumState> data_;
  std::vector<Residency> residencies_;
  std::vector<Datum> free_datum_ids_;
  std::map<std::pair<Datum, Worker>, Datum> private_instances_;
  std::vector<std::unique_ptr<DeviceAllocator>> allocators_; // By memory; null for a RAM.
  std::vector<Memory> prefetching_memories_; // Devices that may have prefetch requests, in the order of the first.
  std::vector<std::uint8_t> is_prefetching_; // By memory: whether it is in prefetching_memories_.
  TransferQueues queues_;
  std::vector<ReplicaEvent> replica_events_;
  std::vector<LossState> loss_states_; // By memory, if can_lose_data().
};

} // namespace schedlab
