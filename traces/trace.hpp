#pragma once

#include "sched/cost/energy.hpp"
#include "sched/engine/record.hpp"

#include <schedlab/machine.hpp>
#include <schedlab/settings.hpp>

#include <filesystem>
#include <optional>

namespace schedlab {

// The inputs and the outcome of a run.
struct RunInfo {
  std::string backend;  // "sim" or "real".
  std::string workload; // The workload, the machine and the policy are specs in command-line syntax.
  std::string machine;
  std::string policy;
  RunSettings settings{};
  std::string status = "ok";      // "ok", or the cause of the failure.
  std::optional<bool> verified{}; // Real runs only.
  bool stand_ins = false;
  std::vector<std::string> extrapolated{}; // The assumptions and models that replaced measurements.
  // Whether a simulation took every duration from the machine's model, and none from a recording.
  bool modelled_durations = false;
};

struct TraceMemory {
  std::string name;
  Bytes capacity = unlimited;
  Bytes ram_capacity = unlimited; // Limits the total memory demand of the tasks that run on its node.
  Memory host = no_memory;        // For a device, the RAM of its node, if the trace states it.
};

struct TraceWorker {
  std::string name;
  std::string kind;
  Memory memory{0};
};

struct TraceDatum : DatumInfo {
  Datum origin = no_datum; // For a worker's private instance, the datum that it is an instance of.
  Worker worker = no_worker;
};

struct TraceTask : TaskRecord {
  std::string name;
  Kernel kernel{0};
  Worker pinned = no_worker;
  Graph::Indices indices{-1, -1, -1};
  double scale = 1;
  double priority = 0;
  std::vector<Task> deps;
  std::vector<Datum> reads; // Lists private instances, not their origins. A read-write access is in both lists.
  std::vector<Datum> writes;
  std::vector<Access> operands; // As submitted; empty if `reads` and `writes` imply them. See get_operands().

  bool has_run() const { return worker != no_worker && start >= 0 && end >= 0; }
};

// The properties of a task that most traces lack. `helpers` and `reason` belong to its first completed execution.
struct TaskDetails {
  TaskDemand demand{};
  Seconds release_time = 0;
  Job job = no_job;
  std::vector<Worker> helpers{}; // The workers of a multi-core execution other than TaskRecord::worker.
  std::string reason{};          // The text that the policy attached to its decision.

  bool operator==(const TaskDetails&) const = default;
};

// An execution that started, other than the first that its task completed.
struct TraceAttempt : AttemptRecord {
  std::vector<Datum> reads{}; // As in TraceTask; its private instances may be others.
  std::vector<Datum> writes{};
  std::string reason{};
};

// The power of all hosts and workers, from `time` until the next step or the makespan.
struct PowerStep {
  Seconds time;
  Watts power;
};

// A run as plain data, complete enough to check, draw and replay. It may describe an illegal execution.
struct Trace {
  RunInfo run;
  Seconds makespan = 0;
  std::optional<std::size_t> stated_task_count; // Lets the checker detect a missing task record.
  bool has_task_order = true;                   // Whether TaskRecord::order is known.

  std::optional<Machine> machine;
  std::vector<std::string> processors;
  std::vector<KernelInfo> kernels;
  bool has_costs = true; // False when only the kernels' names are known.

  std::vector<TraceMemory> memories;
  std::vector<TraceWorker> workers;
  std::vector<TraceDatum> data;
  std::vector<TraceTask> tasks;          // Each holds the first execution that its task completed.
  std::vector<TaskDetails> task_details; // By task, and possibly shorter than `tasks`. See get_details().
  std::vector<JobInfo> jobs;
  std::vector<TraceAttempt> attempts;
  std::vector<Outage> outages;
  std::vector<ReplicaRecord> lost_replicas;
  std::vector<ReplicaRecord> reloads;
  std::vector<PstateChange> pstate_changes;
  std::vector<PowerStep> power; // Only in a simulation of a machine with a power model.
  Energy energy{};
  std::vector<TransferRecord> transfers;
  std::vector<EvictionRecord> evictions;
  std::vector<HostAccess> host_accesses;
  std::vector<Decision> decisions; // Recorded only in a simulation.
  // A real run's worker of each task, and its compute_busy_time(). A replay compares them with the task records, to
  // find edits.
  std::vector<Worker> recorded_workers;
  std::optional<Seconds> recorded_busy_time;

  Memory get_task_memory(const TraceTask& task) const { return workers[task.worker].memory; }
  // Returns the RAM of the node of `memory`.
  Memory get_ram(Memory memory) const { return memories[memory].host == no_memory ? memory : memories[memory].host; }
  const TaskDetails& get_details(Task task) const;
  // Like get_details(), but first extends `task_details` to include `task`.
  TaskDetails& edit_details(Task task);
};

// A view of one execution in a trace: an entry of Trace::tasks that ran, or one of Trace::attempts.
struct TaskExecution {
  Task task;
  std::uint32_t attempt; // An index into Trace::attempts, or no_index.
  const TaskRecord* record;
  Seconds start; // The two times are copies from `record`.
  Seconds end;
  std::span<const Worker> helpers;
  bool has_failed;

  std::uint32_t get_core_count() const { return static_cast<std::uint32_t>(helpers.size()) + 1; }
  // Returns a dense index: the task's id, or for an attempt its index plus the number of tasks.
  std::size_t get_index(const Trace& trace) const {
    return attempt == no_index ? std::size_t{task} : trace.tasks.size() + attempt;
  }
  // Returns "completed", "failed" or "recomputed".
  const char* get_outcome() const { return attempt == no_index ? "completed" : has_failed ? "failed" : "recomputed"; }
  // Calls visit(worker) for record->worker, and then for each helper.
  template <class Visit> void visit_workers(Visit visit) const {
    visit(record->worker);
    for (const Worker helper : helpers) {
      visit(helper);
    }
  }
};

// `record` must contain its events (Problem::keep_events). Its failure, if any, becomes the status unless `run` already
// has one. Automatic priorities are resolved.
Trace make_trace(const Graph& graph, const Machine& machine, const Record& record, RunInfo run = {});

// Returns the accesses of `task` in the order of its kernel's parameters.
std::vector<Access> get_operands(const TraceTask& task);
// Returns the completed tasks of each worker, in execution order. A multi-core task is listed for its first worker.
std::vector<std::vector<Task>> list_tasks_by_worker(const Trace& trace);
// Returns the first execution that `task` completed.
TaskExecution get_execution(const Trace& trace, Task task);
// Returns the tasks that ran, and then the attempts.
std::vector<TaskExecution> list_executions(const Trace& trace);
// Returns the executions that occupied each worker, as a helper too, in execution order.
std::vector<std::vector<TaskExecution>> list_executions_by_worker(const Trace& trace);
// Returns the reason that the policy gave for `execution`, or an empty string.
const std::string& get_reason(const Trace& trace, const TaskExecution& execution);
// Returns the end of the last execution of each job, or `never` if one of its tasks did not run.
std::vector<Seconds> compute_job_ends(const Trace& trace);
// Returns the sum of the durations of the tasks that ran.
Seconds compute_busy_time(const Trace& trace);
// Rebuilds the task graph of the run.
Graph make_graph_from_trace(const Trace& trace);

// The output is compressed if `file` ends in .zst.
void write_trace(const Trace& trace, const std::filesystem::path& file);
// Throws an InputError for a malformed file, or for an index that is out of range.
Trace read_trace(const std::filesystem::path& file);
// Like read_trace(), but leaves the validation of indices to check_trace().
Trace read_unchecked_trace(const std::filesystem::path& file);

} // namespace schedlab
