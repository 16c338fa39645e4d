#include "sched/support/text.hpp"
#include "traces/analysis/causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

namespace schedlab {
namespace {

using Unit = DiffRow::Unit;
using Runs = std::array<const Trace*, 2>;

// A table whose rows keep their insertion order, grouped by kind.
class DiffTable {
public:
  double& get_cell(std::size_t run, const std::string& kind, const std::string& name, Unit unit = Unit::seconds,
                   double default_value = 0) {
    kind_ranks_.try_emplace(kind, kind_ranks_.size());
    const auto [entry, is_new] = row_indices_.try_emplace({kind, name}, rows_.size());
    if (is_new) {
      rows_.push_back({kind, name, unit, {default_value, default_value}});
    }
    return rows_[entry->second].values.at(run);
  }
  std::vector<DiffRow> take_rows() {
    std::ranges::stable_sort(rows_, {}, [&](const DiffRow& row) { return kind_ranks_.at(row.kind); });
    return std::move(rows_);
  }

private:
  std::map<std::string, std::size_t> kind_ranks_;
  std::map<std::pair<std::string, std::string>, std::size_t> row_indices_;
  std::vector<DiffRow> rows_;
};

struct Sum {
  double count = 0;
  Seconds time = 0;
  Seconds core_time = 0;
  double bytes = 0;
};

const char* classify_transfer(const Trace& trace, const TransferRecord& transfer) {
  if (!trace.machine) {
    return "transfers";
  }
  return trace.machine->ram(transfer.from) == trace.machine->ram(transfer.to) ? "transfers within a node"
                                                                              : "transfers over the network";
}

// Adds up the rows of each kind, which must be adjacent. A sum takes the name of the row that contributes most to its
// change.
std::vector<DiffRow> sum_by_kind(const std::vector<DiffRow>& rows) {
  const auto get_change = [](const DiffRow& row) { return row.values[1] - row.values[0]; };
  std::vector<DiffRow> sums;
  for (const auto same_kind :
       std::views::chunk_by(rows, [](const DiffRow& a, const DiffRow& b) { return a.kind == b.kind; })) {
    DiffRow& sum = sums.emplace_back(DiffRow{same_kind.front().kind});
    for (const DiffRow& row : same_kind) {
      sum.values = {sum.values[0] + row.values[0], sum.values[1] + row.values[1]};
    }
    sum.name = std::ranges::max_element(same_kind, {}, [&](const DiffRow& row) {
                 return get_change(row) * get_change(sum);
               })->name;
  }
  return sums;
}

struct DiffTables {
  DiffTable workers;
  DiffTable path;
  DiffTable kernels;
  DiffTable links;
  DiffTable totals;
  DiffTable causes; // The rows of `path`, with a kind for each cause.

  void add_run(std::size_t run, const CauseIndex& cause_index, const RealisedPath& realised) {
    add_tasks(run, cause_index.get_trace());
    add_idle_times(run, cause_index);
    add_path(run, cause_index.get_trace(), realised);
    add_links(run, cause_index.get_trace());
    add_totals(run, cause_index.get_trace());
  }

  TraceDiff take_tables() {
    return {.causes = sum_by_kind(causes.take_rows()),
            .workers = workers.take_rows(),
            .path = path.take_rows(),
            .kernels = kernels.take_rows(),
            .links = links.take_rows(),
            .totals = totals.take_rows()};
  }

  void add_tasks(std::size_t run, const Trace& trace) {
    const auto worker_count = static_cast<double>(trace.workers.size());
    std::map<std::pair<std::string_view, std::string_view>, Sum> sums;
    std::map<std::string, Sum> attempt_sums;
    for (const TaskExecution& execution : list_executions(trace)) {
      Sum& sum = execution.attempt != no_index ? attempt_sums[execution.get_outcome()]
                                               : sums[{trace.kernels[trace.tasks[execution.task].kernel].name,
                                                       trace.workers[execution.record->worker].kind}];
      ++sum.count;
      sum.time += execution.end - execution.start;
      sum.core_time += (execution.end - execution.start) * execution.get_core_count();
    }
    for (const auto& [key, sum] : sums) {
      const std::string name = fmt::format("{} on {}", key.first, key.second);
      workers.get_cell(run, "kernel", std::string(key.first)) += sum.core_time / worker_count;
      kernels.get_cell(run, "tasks", name, Unit::count) = sum.count;
      kernels.get_cell(run, "mean duration", name, Unit::seconds, std::nan("")) = sum.time / sum.count;
    }
    for (const auto& [outcome, sum] : attempt_sums) {
      workers.get_cell(run, "attempts", outcome) = sum.core_time / worker_count;
      totals.get_cell(run, "attempts", outcome, Unit::count) = sum.count;
    }
  }

  // The causes that need multi-core tasks or failures have a row only if they occur.
  void add_idle_times(std::size_t run, const CauseIndex& cause_index) {
    const auto worker_count = static_cast<double>(cause_index.get_trace().workers.size());
    for (const IdleTimes& idle : compute_idle_times(cause_index)) {
      for (std::size_t index = 0; index < idle_cause_count; ++index) {
        if (const auto cause = static_cast<IdleCause>(index); cause < IdleCause::cores || idle.at(index) > 0) {
          workers.get_cell(run, "idle", get_enum_name(cause)) += idle.at(index) / worker_count;
        }
      }
    }
  }

  void add_totals(std::size_t run, const Trace& trace) {
    if (const std::size_t count = count_evictions(trace); count > 0) {
      totals.get_cell(run, "memory", "evictions", Unit::count) = static_cast<double>(count);
    }
    const Energy& energy = trace.energy;
    for (const auto& [name, joules] : {std::pair("total", energy.get_total()),
                                       {"hosts", energy.hosts},
                                       {"GPUs", energy.gpus},
                                       {"links", energy.links}}) {
      if (joules) {
        totals.get_cell(run, "energy", name, Unit::joules, std::nan("")) = joules.value();
      }
    }
  }

  void add_path(std::size_t run, const Trace& trace, const RealisedPath& realised) {
    for (const auto& [kernel, time] : realised.by_kernel) {
      path.get_cell(run, "kernel", kernel) = time;
      causes.get_cell(run, "kernels", kernel) = time;
    }
    for (const auto& [link, time] : realised.by_link) {
      path.get_cell(run, "copy", link) = time;
    }
    path.get_cell(run, "between", "overheads") = realised.overhead_time;
    path.get_cell(run, "between", "waiting for the policy or for memory") = realised.waiting_time;
    for (const Activity& step : realised.steps) {
      if (step.kind == Activity::Kind::transfer) {
        const TransferRecord& transfer = trace.transfers[step.index];
        causes.get_cell(run, classify_transfer(trace, transfer), format_link_name(trace, transfer)) +=
            step.end - step.start;
      }
    }
    causes.get_cell(run, "overheads", "") = realised.overhead_time;
    causes.get_cell(run, "waiting for the policy or for memory", "") = realised.waiting_time;
    for (const auto& [kind, name, time] : {std::tuple("attempts", "failed or recomputed", realised.attempt_time),
                                           {"between", "waiting for a release", realised.release_time},
                                           {"between", "waiting for a worker that is down", realised.down_time}}) {
      if (time > 0) {
        path.get_cell(run, kind, name) = time;
        causes.get_cell(run, kind == std::string_view("attempts") ? "failed attempts and recomputations" : name, "") =
            time;
      }
    }
  }

  void add_links(std::size_t run, const Trace& trace) {
    std::map<std::pair<Memory, Memory>, Sum> sums;
    for (const TransferRecord& transfer : trace.transfers) {
      if (transfer.start >= 0 && transfer.end >= 0) {
        Sum& sum = sums[{transfer.from, transfer.to}];
        sum.time += transfer.end - transfer.start;
        sum.bytes += static_cast<double>(trace.data[transfer.datum].bytes);
      }
    }
    for (const auto& [memories, sum] : sums) {
      const std::string name = format_link_name(trace, {.from = memories.first, .to = memories.second});
      links.get_cell(run, "time", name) += sum.time;
      links.get_cell(run, "bytes", name, Unit::bytes) += sum.bytes;
    }
  }
};

Seconds get_commit_time(const TraceTask& task) { return task.committed >= 0 ? task.committed : task.start; }

std::string describe_assignment(const Trace& trace, Task id) {
  const TraceTask& task = trace.tasks[id];
  return task.has_run() ? fmt::format("assigned it to {} at {}", trace.workers[task.worker].name,
                                      format_seconds(get_commit_time(task)))
                        : "never ran it";
}

// Workers are matched by name. A worker that one run lacks has no tasks in that run.
std::optional<Divergence> find_first_divergence(const Runs& runs) {
  std::map<std::string, std::array<std::vector<Task>, 2>> tasks_by_name;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    auto by_worker = list_tasks_by_worker(*runs.at(run));
    for (std::size_t worker = 0; worker < by_worker.size(); ++worker) {
      auto& tasks = tasks_by_name[runs.at(run)->workers[worker].name].at(run);
      tasks.insert(tasks.end(), by_worker[worker].begin(), by_worker[worker].end());
    }
  }
  std::optional<Divergence> first;
  for (const auto& [worker, pair] : tasks_by_name) {
    const auto index = static_cast<std::size_t>(std::ranges::mismatch(pair[0], pair[1]).in1 - pair[0].begin());
    for (std::size_t run = 0; run < runs.size(); ++run) {
      if (index >= pair.at(run).size()) {
        continue;
      }
      const Task id = pair.at(run)[index];
      const TraceTask& task = runs.at(run)->tasks[id];
      const Seconds time = get_commit_time(task);
      if (first && std::tie(first->time, first->task) <= std::tie(time, id)) {
        continue;
      }
      const Trace& other = *runs.at(1 - run);
      const std::vector<Task>& other_tasks = pair.at(1 - run);
      first = {time, id,
               fmt::format(
                   "at {}, {} assigned {} to {} as its task number {}; {} {}, and assigned {} {}", format_seconds(time),
                   "AB"[run], task.name, worker, index + 1, "BA"[run], describe_assignment(other, id), worker,
                   index < other_tasks.size() ? other.tasks[other_tasks[index]].name + " instead" : "nothing more")};
    }
  }
  return first;
}

void compare_placements(const Trace& a, const Trace& b, TraceDiff& result) {
  for (const Task id : IdRange<Task>(a.tasks.size())) {
    const TraceTask& in_a = a.tasks[id];
    const TraceTask& in_b = b.tasks[id];
    if (!in_a.has_run() || !in_b.has_run()) {
      continue;
    }
    const Seconds time = std::min(get_commit_time(in_a), get_commit_time(in_b));
    result.same_worker_count += a.workers[in_a.worker].name == b.workers[in_b.worker].name ? 1 : 0;
    if (a.workers[in_a.worker].kind == b.workers[in_b.worker].kind &&
        a.memories[a.get_task_memory(in_a)].name == b.memories[b.get_task_memory(in_b)].name) {
      ++result.same_location_count;
    } else if (!result.first_placement || time < result.first_placement->time) {
      result.first_placement = {
          time, id, fmt::format("{}: A {}; B {}", in_a.name, describe_assignment(a, id), describe_assignment(b, id))};
    }
  }
}

} // namespace

const char* get_enum_name(DiffRow::Unit unit) {
  constexpr std::array names{"seconds", "bytes", "count", "joules"};
  return names.at(static_cast<std::size_t>(unit));
}

TraceDiff tabulate_run(const CauseIndex& causes, const RealisedPath& path) {
  DiffTables tables;
  tables.add_run(0, causes, path);
  return tables.take_tables();
}

TraceDiff diff_traces(const Trace& a, const Trace& b) {
  const Runs runs{&a, &b};
  DiffTables tables;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const CauseIndex causes(*runs.at(run));
    tables.add_run(run, causes, find_realised_path(causes));
  }
  const auto is_same_task = [](const TraceTask& x, const TraceTask& y) { return x.name == y.name && x.deps == y.deps; };
  TraceDiff result = tables.take_tables();
  result.has_same_graph = std::ranges::equal(a.tasks, b.tasks, is_same_task);
  if (result.has_same_graph) {
    result.first_decision = find_first_divergence(runs);
    compare_placements(a, b, result);
  }
  return result;
}

} // namespace schedlab
