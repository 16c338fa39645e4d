#include "traces/trace.hpp"

#include "traces/power.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace schedlab {
namespace {

// Adds each datum to a task's `reads` and `writes` at most once, in time linear in the number of operands.
class AccessCollector {
public:
  explicit AccessCollector(std::size_t datum_count)
      : last_readers_(datum_count, no_task), last_writers_(datum_count, no_task) {}

  void add_access(Task id, const Access& access, TraceTask& task) {
    if (needs_value(access.mode) && std::exchange(last_readers_[access.datum], id) != id) {
      task.reads.push_back(access.datum);
    }
    if (changes_value(access.mode) && std::exchange(last_writers_[access.datum], id) != id) {
      task.writes.push_back(access.datum);
    }
  }

private:
  std::vector<Task> last_readers_;
  std::vector<Task> last_writers_;
};

// Sets `operands` to the accesses that `reads` and `writes` imply: the read-only ones, and then the writes.
void infer_operands(const TraceTask& task, std::vector<Access>& operands) {
  operands.clear();
  thread_local std::vector<Datum> sorted;
  sorted = task.writes;
  std::ranges::sort(sorted);
  for (const Datum datum : task.reads) {
    if (!std::ranges::binary_search(sorted, datum)) {
      operands.push_back({datum, Mode::read});
    }
  }
  sorted = task.reads;
  std::ranges::sort(sorted);
  for (const Datum datum : task.writes) {
    operands.push_back({datum, std::ranges::binary_search(sorted, datum) ? Mode::read_write : Mode::write});
  }
}

void add_tasks(const Graph& graph, const Record& record, Trace& trace) {
  std::vector<PrivateUse> private_uses = record.private_uses;
  std::erase_if(private_uses, [](const PrivateUse& use) { return use.attempt != no_index; });
  std::ranges::stable_sort(private_uses, {}, &PrivateUse::task);
  auto private_use = private_uses.begin();
  AccessCollector collector(trace.data.size());
  std::vector<Access> inferred_operands;
  trace.tasks.reserve(graph.tasks().size());
  for (const Task id : graph.tasks()) {
    TraceTask& task = trace.tasks.emplace_back();
    if (id < record.tasks.size()) {
      static_cast<TaskRecord&>(task) = record.tasks[id];
    }
    task.name = graph.name(id);
    task.kernel = graph.kernel(id);
    task.pinned = graph.pinned(id);
    task.indices = graph.indices(id);
    task.scale = graph.scale(id);
    task.priority = graph.priority(id);
    task.deps.assign(graph.predecessors(id).begin(), graph.predecessors(id).end());
    const auto accesses = graph.accesses(id);
    task.reads.reserve(accesses.size());
    for (const Access& access : accesses) {
      collector.add_access(id, access, task);
    }
    for (; private_use != private_uses.end() && private_use->task == id; ++private_use) {
      collector.add_access(id, private_use->access, task);
    }
    infer_operands(task, inferred_operands);
    const auto is_same_access = [](const Access& a, const Access& b) { return a.datum == b.datum && a.mode == b.mode; };
    if (!std::ranges::equal(accesses, inferred_operands, is_same_access)) {
      task.operands.assign(accesses.begin(), accesses.end());
    }
  }
}

void add_task_details(const Graph& graph, const Record& record, Trace& trace) {
  if (graph.has_jobs() || graph.has_release_times() || graph.has_multicore_tasks() || graph.has_memory_demands()) {
    trace.task_details.reserve(graph.tasks().size());
    for (const Task task : graph.tasks()) {
      trace.task_details.push_back({graph.get_demand(task), graph.get_release_time(task), graph.get_job(task)});
    }
  }
  for (const auto& [task, helpers] : record.helpers) {
    trace.edit_details(task).helpers = helpers;
  }
  trace.jobs.reserve(graph.jobs().size());
  for (const Job job : graph.jobs()) {
    trace.jobs.push_back(graph[job]);
  }
}

void add_attempts(const Record& record, Trace& trace) {
  const auto is_shared = [&](Datum datum) { return trace.data[datum].origin == no_datum; };
  trace.attempts.reserve(record.attempts.size());
  for (const AttemptRecord& recorded : record.attempts) {
    TraceAttempt& attempt = trace.attempts.emplace_back(TraceAttempt{recorded});
    std::ranges::copy_if(trace.tasks[attempt.task].reads, std::back_inserter(attempt.reads), is_shared);
    std::ranges::copy_if(trace.tasks[attempt.task].writes, std::back_inserter(attempt.writes), is_shared);
  }
  for (const PrivateUse& use : record.private_uses) {
    if (use.attempt != no_index && needs_value(use.access.mode)) {
      trace.attempts.at(use.attempt).reads.push_back(use.access.datum);
    }
    if (use.attempt != no_index && changes_value(use.access.mode)) {
      trace.attempts.at(use.attempt).writes.push_back(use.access.datum);
    }
  }
}

// A reason belongs to the next execution of its task that is committed, or else to the last. It replaces earlier ones.
void add_reasons(const Record& record, Trace& trace) {
  std::multimap<Task, TraceAttempt*> attempts_by_task;
  for (TraceAttempt& attempt : trace.attempts) {
    attempts_by_task.emplace(attempt.task, &attempt);
  }
  for (const Reason& reason : record.reasons) {
    const auto get_rank = [&](const TaskRecord& execution) {
      const Seconds committed = execution.committed < 0 ? never : execution.committed;
      return std::pair(committed < reason.time, std::abs(committed - reason.time));
    };
    auto best_rank = get_rank(trace.tasks[reason.task]);
    std::string* text = &trace.edit_details(reason.task).reason;
    for (auto [entry, end] = attempts_by_task.equal_range(reason.task); entry != end; ++entry) {
      if (const auto rank = get_rank(entry->second->record); rank < best_rank) {
        best_rank = rank;
        text = &entry->second->reason;
      }
    }
    *text = reason.text;
  }
}

} // namespace

const TaskDetails& Trace::get_details(Task task) const {
  static const TaskDetails defaults;
  return task < task_details.size() ? task_details[task] : defaults;
}

TaskDetails& Trace::edit_details(Task task) {
  if (task >= task_details.size()) {
    task_details.resize(task + std::size_t{1});
  }
  return task_details[task];
}

Trace make_trace(const Graph& graph, const Machine& machine, const Record& record, RunInfo run) {
  if (record.failure.empty() && record.tasks.size() != graph.tasks().size()) {
    throw std::logic_error("make_trace: the record has no task events; set Problem::keep_events");
  }
  if (run.status == "ok" && !record.failure.empty()) {
    run.status = record.failure;
  }
  if (run.settings.priorities == Priorities::automatic) {
    run.settings.priorities = graph.has_priorities() ? Priorities::workload : Priorities::bottom_level;
  }
  Trace trace{.run = std::move(run),
              .makespan = record.makespan,
              .stated_task_count = graph.tasks().size(),
              .machine = machine,
              .processors = graph.processors(),
              .outages = record.outages,
              .lost_replicas = record.lost_replicas,
              .reloads = record.reloads,
              .pstate_changes = record.pstate_changes,
              .energy = record.energy,
              .transfers = record.transfers,
              .evictions = record.evictions,
              .host_accesses = record.host_accesses};
  if (trace.run.backend != "real") {
    trace.decisions = record.decisions;
  }
  for (const Kernel kernel : graph.kernels()) {
    trace.kernels.push_back(graph[kernel]);
  }
  for (const MemoryInfo& memory : machine.memory_list) {
    trace.memories.push_back({memory.name, memory.capacity, memory.ram_capacity, memory.host});
  }
  for (const Worker worker : machine.workers()) {
    trace.workers.push_back({machine[worker].name, get_enum_name(machine.kind(worker)), machine.memory(worker)});
  }
  trace.data.reserve(graph.data().size() + record.private_data.size());
  for (const Datum datum : graph.data()) {
    trace.data.push_back({graph[datum]});
  }
  for (const auto& [origin, worker] : record.private_data) {
    const std::string name = fmt::format("{}@{}", graph[origin].name, machine[worker].name);
    trace.data.push_back({{.name = name, .bytes = graph[origin].bytes, .home = no_memory}, origin, worker});
  }
  add_tasks(graph, record, trace);
  add_task_details(graph, record, trace);
  add_attempts(record, trace);
  add_reasons(record, trace);
  if (trace.run.backend != "real" && (trace.energy.hosts || trace.energy.gpus)) {
    constexpr std::size_t max_power_step_count = 10'000;
    trace.power = limit_step_count(compute_power_profile(trace).steps, trace.makespan, max_power_step_count);
  }
  if (trace.run.backend == "real") {
    std::ranges::transform(trace.tasks, std::back_inserter(trace.recorded_workers), &TaskRecord::worker);
    trace.recorded_busy_time = compute_busy_time(trace);
  }
  return trace;
}

std::vector<Access> get_operands(const TraceTask& task) {
  std::vector<Access> operands = task.operands;
  if (operands.empty()) {
    infer_operands(task, operands);
  }
  return operands;
}

std::vector<std::vector<Task>> list_tasks_by_worker(const Trace& trace) {
  std::vector<std::vector<Task>> worker_tasks;
  worker_tasks.reserve(trace.workers.size());
  for (const std::vector<TaskExecution>& executions : list_executions_by_worker(trace)) {
    const auto worker = static_cast<Worker>(worker_tasks.size());
    std::vector<Task>& tasks = worker_tasks.emplace_back();
    for (const TaskExecution& execution : executions) {
      if (execution.attempt == no_index && (execution.helpers.empty() || execution.record->worker == worker)) {
        tasks.push_back(execution.task);
      }
    }
  }
  return worker_tasks;
}

TaskExecution get_execution(const Trace& trace, Task task) {
  const TaskRecord& record = trace.tasks[task];
  return {task, no_index, &record, record.start, record.end, trace.get_details(task).helpers, false};
}

std::vector<TaskExecution> list_executions(const Trace& trace) {
  std::vector<TaskExecution> executions;
  executions.reserve(trace.tasks.size() + trace.attempts.size());
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    if (trace.tasks[id].has_run()) {
      executions.push_back(get_execution(trace, id));
    }
  }
  for (std::uint32_t index = 0; index < trace.attempts.size(); ++index) {
    const TraceAttempt& attempt = trace.attempts[index];
    executions.push_back({attempt.task, index, &attempt.record, attempt.record.start, attempt.record.end,
                          attempt.helpers, attempt.has_failed});
  }
  return executions;
}

std::vector<std::vector<TaskExecution>> list_executions_by_worker(const Trace& trace) {
  std::vector<std::vector<TaskExecution>> worker_executions(trace.workers.size());
  for (const TaskExecution& execution : list_executions(trace)) {
    execution.visit_workers([&](Worker worker) { worker_executions[worker].push_back(execution); });
  }
  for (auto& executions : worker_executions) {
    std::ranges::stable_sort(executions, {}, [](const TaskExecution& execution) {
      return std::tie(execution.start, execution.end, execution.record->order);
    });
  }
  return worker_executions;
}

const std::string& get_reason(const Trace& trace, const TaskExecution& execution) {
  return execution.attempt == no_index ? trace.get_details(execution.task).reason
                                       : trace.attempts[execution.attempt].reason;
}

std::vector<Seconds> compute_job_ends(const Trace& trace) {
  std::vector<Seconds> ends(trace.jobs.size());
  const auto extend_job = [&](Task task, Seconds end) {
    if (const Job job = trace.get_details(task).job; job != no_job) {
      ends[job] = std::max(ends[job], end);
    }
  };
  for (const Task id : IdRange<Task>(trace.task_details.size())) {
    extend_job(id, trace.tasks[id].has_run() ? trace.tasks[id].end : never);
  }
  for (const TraceAttempt& attempt : trace.attempts) {
    extend_job(attempt.task, attempt.record.end);
  }
  return ends;
}

Seconds compute_busy_time(const Trace& trace) {
  Seconds busy_time = 0;
  for (const TraceTask& task : trace.tasks) {
    busy_time += task.has_run() ? task.end - task.start : 0;
  }
  return busy_time;
}

Graph make_graph_from_trace(const Trace& trace) {
  GraphBuilder builder;
  builder.reserve(static_cast<double>(trace.tasks.size()), static_cast<double>(trace.data.size()));
  builder.set_processors(trace.processors);
  if (trace.machine && trace.machine->memories().size() == trace.processors.size()) {
    builder.set_processor_rates(trace.machine->ideal_rates);
  }
  for (const KernelInfo& kernel : trace.kernels) {
    builder.add_kernel(kernel);
  }
  for (const TraceDatum& datum : trace.data) {
    if (datum.origin == no_datum) {
      builder.add_datum(datum);
    }
  }
  Job current_job = no_job;
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    const TraceTask& task = trace.tasks[id];
    const TaskDetails& details = trace.get_details(id);
    if (details.job != current_job) {
      current_job = builder.begin_job(trace.jobs.at(details.job));
    }
    builder.add_task_verbatim({task.kernel, task.indices, task.name, task.priority, task.scale, task.pinned, task.deps,
                               details.demand, details.release_time},
                              get_operands(task));
  }
  return builder.finish();
}

} // namespace schedlab
