#include "traces/check/checker.hpp"

#include "traces/host_access.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// Checks the indices in the records of one list.
struct IndexChecker {
  const check::CheckContext& context;
  const char* list_name;
  std::size_t record_index;

  void check_index(const char* key, std::uint32_t index, std::size_t count, Rule rule = Rule::reference) const {
    if (index >= count) {
      context.report_violation(rule, "{}[{}].{}: index {} is out of range; the list has {} items", list_name,
                               record_index, key, index, count);
    }
  }
  template <class Id> void check_indices(const char* key, const std::vector<Id>& indices, std::size_t count) const {
    for (const Id index : indices) {
      check_index(key, index, count);
    }
  }
  void check_optional_index(const char* key, std::uint32_t index, std::size_t count) const {
    if (index != no_index) {
      check_index(key, index, count);
    }
  }
};

template <class Item, class Check>
void check_records(const check::CheckContext& context, const char* list_name, const std::vector<Item>& items,
                   Check check) {
  for (std::size_t record_index = 0; record_index < items.size(); ++record_index) {
    check(IndexChecker{context, list_name, record_index}, items[record_index]);
  }
}

bool matches_machine(const Trace& trace) {
  const Machine& machine = trace.machine.value();
  return std::ranges::equal(machine.memory_list, trace.memories, {}, &MemoryInfo::ram_capacity,
                            &TraceMemory::ram_capacity) &&
         std::ranges::equal(machine.worker_list, trace.workers, {}, &WorkerInfo::memory, &TraceWorker::memory);
}

// The tasks of a job are consecutive, and jobs are listed in the order of their tasks.
void check_job_references(const check::CheckContext& context) {
  const Trace& trace = context.trace;
  std::size_t job_count = 0;
  for (const Task task : IdRange<Task>(trace.jobs.empty() ? trace.task_details.size() : trace.tasks.size())) {
    const Job job = trace.get_details(task).job;
    if (job == no_job && trace.jobs.empty()) {
      continue;
    }
    if (job >= trace.jobs.size() || (job != job_count && job + std::size_t{1} != job_count)) {
      context.report_violation(Rule::reference,
                               "tasks[{}].job: must be the job of the previous task or the next of the {} jobs", +task,
                               trace.jobs.size());
      return;
    }
    job_count = job + std::size_t{1};
  }
  if (job_count < trace.jobs.size()) {
    context.report_violation(Rule::reference, "jobs[{}] has no task", job_count);
  }
}

// Checks the lists that describe core sets, failures and pstates.
void check_feature_references(const check::CheckContext& context) {
  const Trace& trace = context.trace;
  check_records(context, "memories", trace.memories, [&](const IndexChecker& checker, const TraceMemory& memory) {
    checker.check_optional_index("host", memory.host, trace.memories.size());
  });
  check_records(context, "tasks", trace.task_details, [&](const IndexChecker& checker, const TaskDetails& details) {
    checker.check_indices("workers", details.helpers, trace.workers.size());
  });
  check_records(context, "attempts", trace.attempts, [&](const IndexChecker& checker, const TraceAttempt& attempt) {
    checker.check_index("task", attempt.task, trace.tasks.size());
    checker.check_index("worker", attempt.record.worker, trace.workers.size());
    checker.check_indices("workers", attempt.helpers, trace.workers.size());
    checker.check_indices("reads", attempt.reads, trace.data.size());
    checker.check_indices("writes", attempt.writes, trace.data.size());
  });
  check_records(context, "outages", trace.outages, [&](const IndexChecker& checker, const Outage& outage) {
    checker.check_index("worker", outage.worker, trace.workers.size());
  });
  const auto check_change = [&](const IndexChecker& checker, const ReplicaRecord& change) {
    checker.check_index("data", change.datum, trace.data.size());
    checker.check_index("memory", change.memory, trace.memories.size());
  };
  check_records(context, "lost_replicas", trace.lost_replicas, check_change);
  check_records(context, "reloads", trace.reloads, check_change);
  check_records(context, "pstate_changes", trace.pstate_changes,
                [&](const IndexChecker& checker, const PstateChange& change) {
                  checker.check_index("memory", change.memory, trace.memories.size());
                  if (trace.machine && change.memory < trace.machine->memory_list.size()) {
                    checker.check_index("pstate", change.pstate, (*trace.machine)[change.memory].pstates.size());
                  }
                });
  check_job_references(context);
}

} // namespace

Verdict check_references(const Trace& trace) {
  Verdict verdict;
  const check::CheckContext context{trace, verdict};
  const std::size_t memory_count = trace.memories.size();
  const std::size_t worker_count = trace.workers.size();
  const std::size_t datum_count = trace.data.size();
  const auto shared_datum_count = static_cast<std::size_t>(
      std::ranges::find_if(trace.data, [](const TraceDatum& datum) { return datum.origin != no_datum; }) -
      trace.data.begin());

  check_records(context, "workers", trace.workers, [&](const IndexChecker& checker, const TraceWorker& worker) {
    checker.check_index("memory", worker.memory, memory_count);
  });
  check_records(context, "data", trace.data, [&](const IndexChecker& checker, const TraceDatum& datum) {
    checker.check_optional_index("home", datum.home, memory_count);
    checker.check_optional_index("merge", datum.merge, trace.kernels.size());
    if (checker.record_index >= shared_datum_count) { // Private instances come last.
      checker.check_index("origin", datum.origin, shared_datum_count);
      checker.check_index("worker", datum.worker, worker_count);
    }
  });
  check_records(context, "tasks", trace.tasks, [&](const IndexChecker& checker, const TraceTask& task) {
    checker.check_index("kernel", task.kernel, trace.kernels.size());
    checker.check_optional_index("worker", task.worker, worker_count);
    for (const Task dep : task.deps) {
      checker.check_index("deps", dep, trace.tasks.size(), Rule::missing_task);
    }
    checker.check_indices("reads", task.reads, datum_count);
    checker.check_indices("writes", task.writes, datum_count);
    for (const Access& operand : task.operands) {
      checker.check_index("operands", operand.datum, shared_datum_count);
    }
  });
  check_records(context, "transfers", trace.transfers,
                [&](const IndexChecker& checker, const TransferRecord& transfer) {
                  checker.check_index("data", transfer.datum, datum_count);
                  checker.check_index("from", transfer.from, memory_count);
                  checker.check_index("to", transfer.to, memory_count);
                });
  check_records(context, "evictions", trace.evictions,
                [&](const IndexChecker& checker, const EvictionRecord& eviction) {
                  checker.check_index("data", eviction.datum, datum_count);
                  checker.check_index("memory", eviction.memory, memory_count);
                });
  check_records(context, "host_accesses", trace.host_accesses,
                [&](const IndexChecker& checker, const HostAccess& access) {
                  checker.check_index("data", access.datum, shared_datum_count);
                  if (access.datum < shared_datum_count) {
                    checker.check_index("data's home", get_host_access_memory(trace, access.datum), memory_count);
                  }
                });
  check_feature_references(context);
  if (trace.machine && !matches_machine(trace)) {
    context.report_violation(Rule::reference,
                             "the workers or memories in \"machine\" differ from \"workers\" and \"memories\"");
  }
  return verdict;
}

} // namespace schedlab
