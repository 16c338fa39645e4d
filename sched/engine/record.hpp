#pragma once

#include "sched/cost/energy.hpp"

#include <schedlab/graph.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace schedlab {

struct TaskRecord {
  Seconds ready = -1; // A time is negative if a failed run never reached that stage.
  Seconds committed = -1;
  Seconds reserved = -1; // When all operands were allocated.
  Seconds launched = -1; // When all inputs were valid, and the task was issued to the back end.
  Seconds start = -1;
  Seconds end = -1;
  Worker worker = no_worker;
  std::uint32_t order = 0; // The index among its worker's tasks, which zero durations would make ambiguous.
  Seconds noticed = -1;    // When the engine received the task's completion.
};

// An execution that started, other than the first that its task completed.
struct AttemptRecord {
  Task task;
  TaskRecord record;             // A failed attempt ends at the time of the failure.
  bool has_failed = false;       // Otherwise it completed, and recomputed a lost value.
  std::vector<Worker> helpers{}; // Its workers other than record.worker.
};

struct Outage {
  Worker worker;
  Seconds down;
  Seconds up = never; // `never` if the worker is still down at the end of the run.
};

// A valid replica that appears or disappears without a transfer or a task.
struct ReplicaRecord {
  Datum datum;
  Memory memory;
  Seconds time;
};

struct PstateChange {
  Seconds time;
  Memory memory;
  std::uint32_t pstate;
};

// The arguments of one call of Context::set_reason().
struct Reason {
  Task task;
  Seconds time;
  std::string text;
};

enum class TransferCause : std::uint8_t { demand, prefetch, write_back };

struct TransferRecord {
  Datum datum;
  Memory from;
  Memory to;
  TransferCause cause;
  Seconds start;
  Seconds end;
  Seconds requested = -1; // When it was first requested, before any wait for an allocation or a link.
};

struct EvictionRecord {
  Datum datum;
  Memory memory;
  Seconds time;
  bool discarded; // True for a private instance that was no longer needed, false for a victim.
};

// A worker's private instance of a reduced or scratch datum. Instance i has the id graph.data().size() + i.
struct PrivateDatum {
  Datum origin;
  Worker worker;
};

// A task's use of a private instance: `write` for scratch and for the first contribution to a partial value,
// `read_write` for later contributions, `read` for a merge.
struct PrivateUse {
  Task task;
  Access access;
  std::uint32_t attempt = no_index; // An index into Record::attempts, or no_index for the execution in Record::tasks.
};

// The application's use of a datum in its home memory.
struct HostAccess {
  Datum datum;
  bool writes;
  Seconds time;
};

// One action of the policy. Repeating the actions in the same calls reproduces a simulation exactly.
struct Decision {
  enum class Kind : std::uint8_t {
    commit,         // Commits a task to a worker.
    prefetch,       // Prefetches a datum to a memory.
    prefetch_task,  // Prefetches a task's inputs for a worker.
    take_back,      // Takes a task back.
    evict,          // Evicts a datum from a memory. Not recorded if it is the first candidate.
    refuse,         // Refuses to evict for a prefetch.
    wake,           // Sets a timer for `time`.
    set_core_count, // Sets the core count of a task.
    add_worker,     // Adds a worker to a task.
    set_pstate,     // Sets the pstate of a memory's host.
  };

  std::uint64_t call; // The number of the engine's call to the policy; the constructor is call 1.
  Kind kind;
  std::uint32_t what = no_index;
  std::uint32_t where = no_index;
  Seconds time = 0;
};

// The result and the events of a run, on either back end. Times count from the first scheduling decision.
struct Record {
  std::string failure; // Empty when the run completed.
  Seconds makespan = 0;
  Bytes bytes_transferred = 0;
  std::size_t tasks_finished = 0;
  std::vector<Seconds> busy; // Time in kernels, by worker.
  Seconds planning_time = 0; // Wall time of the policy's constructor; no part of a trace.
  Seconds engine_time = 0;   // In a real run, wall time in the engine and the policy after that.
  Energy energy;
  std::vector<Seconds> job_ends; // By job: the end of its last task; `never` if a failed run did not finish it.
  // These two are set if the machine can fail.
  std::optional<std::size_t> failed_attempt_count; // Executions that had started when they were aborted.
  std::optional<Seconds> lost_work; // Core-seconds of those, and of completed executions that had to be repeated.

  // The remaining members are filled only if Problem::keep_events is set.
  std::vector<TaskRecord> tasks;               // By task: its first completed execution.
  std::map<Task, std::vector<Worker>> helpers; // The workers of that execution other than TaskRecord::worker, if any.
  std::vector<AttemptRecord> attempts;         // In the order of their ends.
  std::vector<Seconds> submissions; // By task, in a real run with GPUs: the driver thread's time to submit it.
  std::vector<TransferRecord> transfers;
  std::vector<EvictionRecord> evictions;
  std::vector<PrivateDatum> private_data;
  std::vector<PrivateUse> private_uses;
  std::vector<HostAccess> host_accesses;
  std::vector<Decision> decisions;
  std::vector<Outage> outages;
  std::vector<ReplicaRecord> lost_replicas; // Destroyed by a failure or an aborted write, or obsolete after a rollback.
  std::vector<ReplicaRecord> reloads;       // Initial values that were read again for a recomputation.
  std::vector<PstateChange> pstate_changes;
  std::vector<Reason> reasons;
};

} // namespace schedlab
