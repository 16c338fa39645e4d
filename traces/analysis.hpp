#pragma once

#include "traces/trace.hpp"

#include <map>

// Analyses of how a run spent its time. Each function accepts any trace that read_trace() accepts, and ignores the
// tasks that never ran.
namespace schedlab {

class CauseIndex;

// An execution of a task, or a transfer.
struct Activity {
  enum class Kind : std::uint8_t { none, task, transfer };

  Kind kind = Kind::none;
  std::uint32_t index = no_index;
  Seconds start = 0;
  Seconds end = 0;
  std::uint32_t attempt = no_index; // For a task, as TaskExecution::attempt.
};

// The realised critical path: the chain of activities that ends the run, in which each activity is the last one that
// its successor waited for.
struct RealisedPath {
  std::vector<Activity> steps; // In chronological order.

  // The times below sum to the makespan.
  Seconds kernel_time = 0;
  Seconds transfer_time = 0;
  Seconds overhead_time = 0; // Detecting a completion, and launching the next activity.
  Seconds waiting_time = 0;  // Waiting for a decision of the policy, or for an allocation.
  Seconds attempt_time = 0;  // Failed attempts and recomputations.
  Seconds release_time = 0;  // Until the release of the first step.
  Seconds down_time = 0;     // Waiting while the worker of the next execution was down.

  std::map<std::string, Seconds> by_kernel;
  std::map<std::string, Seconds> by_link;
};

RealisedPath find_realised_path(const Trace& trace);
RealisedPath find_realised_path(const CauseIndex& causes);

enum class IdleCause : std::uint8_t {
  no_ready_task, // The policy held no task that the worker could run.
  data,          // The worker's next task waited for transfers.
  memory,        // The worker's next task waited for an allocation, or for the lock on a commuting operand.
  policy,        // The policy held a task that the worker could run, and did not commit it.
  overhead,      // The time between a task's end and its detection, or between a launch and the start.
  cores,         // The worker's next task waited for its other workers.
  down,
};
inline constexpr std::size_t idle_cause_count = 7;
using IdleTimes = std::array<Seconds, idle_cause_count>;
const char* get_enum_name(IdleCause cause);

// Returns the idle time by worker and by cause. A worker's idle times and executions sum to the makespan.
std::vector<IdleTimes> compute_idle_times(const Trace& trace);
std::vector<IdleTimes> compute_idle_times(const CauseIndex& causes);

// Why an execution that was ready had not started. The first three causes describe its worker, which for a multi-core
// task is the one that became free last. The others apply once the worker has no earlier execution left, and is up.
enum class WaitCause : std::uint8_t {
  worker_busy, // It ran other tasks.
  worker_idle, // It was idle before one of those.
  worker_down,
  policy,   // The policy had not committed the task.
  memory,   // The task waited for an allocation, for RAM, or for the lock on a commuting operand.
  data,     // The task waited for transfers.
  overhead, // As IdleCause::overhead.
};
inline constexpr std::size_t wait_cause_count = 7;
using WaitTimes = std::array<Seconds, wait_cause_count>;
const char* get_enum_name(WaitCause cause);

// Returns the time from ready to start by cause: first for each task, and then for each of Trace::attempts.
std::vector<WaitTimes> compute_wait_times(const CauseIndex& causes);

struct MemoryUsage {
  Seconds time;
  Bytes bytes;
};
// Returns the allocated bytes of each memory, as a step function of time.
std::vector<std::vector<MemoryUsage>> compute_memory_usage(const Trace& trace);

// Counts the victims of evictions, which excludes discarded private instances.
std::size_t count_evictions(const Trace& trace);

// Returns the RAM of the node of `memory`. Older traces state it only in their machine.
Memory get_node(const Trace& trace, Memory memory);
// Returns a name such as "ram -> gpu0".
std::string format_link_name(const Trace& trace, const TransferRecord& transfer);
// Returns the makespan, or for a failed run the end of its last task.
Seconds get_run_duration(const Trace& trace);

// One quantity in two runs.
struct DiffRow {
  enum class Unit : std::uint8_t { seconds, bytes, count, joules };

  std::string kind; // Such as "kernel", "idle" or "link".
  std::string name;
  Unit unit = Unit::seconds;
  std::array<double, 2> values{}; // A mean is NaN if its run has no samples.
};

const char* get_enum_name(DiffRow::Unit unit);

// The earliest decision that differs between two runs of one graph.
struct Divergence {
  Seconds time;
  Task task;
  std::string text;
};

struct TraceDiff {
  bool has_same_graph = false;
  std::optional<Divergence> first_decision;  // A worker received a different next task.
  std::optional<Divergence> first_placement; // A task ran on another kind of worker, or in another memory.
  std::size_t same_worker_count = 0;         // Tasks that ran on the same worker in both runs.
  std::size_t same_location_count = 0;       // Tasks that ran on the same kind of worker, in the same memory.

  // The realised critical path by cause: kernels, transfers over the network, transfers within a node, overheads and
  // waiting. A row's `name` is the kernel or link of its `kind` whose time changed most, if it has any.
  std::vector<DiffRow> causes;
  std::vector<DiffRow> workers; // The time of an average worker, which sums to each makespan.
  std::vector<DiffRow> path;    // The realised critical path, which sums to each makespan.
  std::vector<DiffRow> kernels; // Counts and mean durations, by kind of worker.
  std::vector<DiffRow> links;   // Transfer time and bytes, by link.
  std::vector<DiffRow> totals;  // Energy, evictions and attempts, if a run has any.
};

// The tables of a TraceDiff, with their names in JSON.
inline constexpr std::array<std::pair<const char*, std::vector<DiffRow> TraceDiff::*>, 5> diff_tables{
    {{"workers", &TraceDiff::workers},
     {"path", &TraceDiff::path},
     {"kernels", &TraceDiff::kernels},
     {"links", &TraceDiff::links},
     {"totals", &TraceDiff::totals}}};

// Returns the tables of diff_traces() with only the first run, whose realised critical path is `path`.
TraceDiff tabulate_run(const CauseIndex& causes, const RealisedPath& path);

// Compares two runs, which the texts in the result call A and B.
TraceDiff diff_traces(const Trace& a, const Trace& b);

} // namespace schedlab
