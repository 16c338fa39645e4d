#include "experiments/results/collect.hpp"

#include "experiments/results/keys.hpp"
#include "experiments/results/measures.hpp"
#include "experiments/results/optima.hpp"
#include "experiments/results/store.hpp"
#include "experiments/results/versions.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/files.hpp"
#include "sched/support/text.hpp"
#include "sim/platform_text.hpp"
#include "traces/embedded_durations.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <ranges>
#include <set>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

// Returns the members of the run's record that set_derived_metrics() reads.
Record make_record(const Trace& trace, bool can_fail) {
  Record record;
  record.makespan = trace.makespan;
  record.tasks.assign(trace.tasks.begin(), trace.tasks.end());
  record.job_ends = compute_job_ends(trace);
  record.energy = trace.energy;
  std::vector<TaskExecution> executions = list_executions(trace);
  std::ranges::stable_sort(executions, {},
                           [](const TaskExecution& execution) { return std::pair(execution.task, execution.end); });
  std::size_t failed_count = 0;
  Seconds lost_work = 0;
  Task completed_task = no_task; // The last completed execution of a task is the only one that is not lost.
  for (const TaskExecution& execution : executions | std::views::reverse) {
    if (execution.attempt == no_index && !execution.helpers.empty()) {
      record.helpers[execution.task].assign(execution.helpers.begin(), execution.helpers.end());
    }
    failed_count += execution.has_failed ? 1 : 0;
    if (execution.has_failed || std::exchange(completed_task, execution.task) == execution.task) {
      lost_work += (execution.end - execution.start) * execution.get_core_count();
    }
  }
  if (can_fail) {
    record.failed_attempt_count = failed_count;
    record.lost_work = lost_work;
  }
  return record;
}

// Sets the metrics that the run of `trace` reported: from the model if the tasks took its durations, and otherwise from
// the recorded ones.
void set_trace_metrics(Result& result, const Trace& trace, const Graph& graph, Machine machine) {
  if (machine.network == Network::platform) {
    machine.top_speed = compute_top_speed(machine);
  }
  const Costs costs(graph, machine);
  bool is_modelled = has_modelled_durations(trace) && costs.get_missing_models().empty();
  if (is_modelled) {
    const EmbeddedDurations model(trace);
    is_modelled = std::all_of(graph.tasks().begin(), graph.tasks().end(), [&](Task task) {
      return model.is_consistent(get_execution(trace, task), machine.class_of(trace.tasks[task].worker));
    });
  }
  const Record record = make_record(trace, machine.has_failures());
  set_derived_metrics(result, {graph, machine, costs, {}, trace.run.settings}, record, !is_modelled);
}

std::string hash_graph(const Graph& graph) {
  std::string bytes;
  const auto append = [&](const auto&... values) {
    (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  for (const Kernel kernel : graph.kernels()) {
    bytes += fmt::format("{} {}\n", graph[kernel].model, fmt::join(graph[kernel].costs, " "));
    append(graph[kernel].size, graph[kernel].gpu_speedup);
  }
  std::ranges::for_each(graph.get_processor_rates(), append);
  for (const Datum datum : graph.data()) {
    append(graph[datum].bytes, graph[datum].delay);
  }
  for (const Task task : graph.tasks()) {
    append(graph.kernel(task), graph.scale(task), graph.priority(task));
    std::ranges::for_each(graph.predecessors(task), append);
  }
  return compute_digest(bytes);
}

std::string hash_machine(const Machine& machine) {
  nlohmann::ordered_json document = machine_to_json(machine);
  for (const char* key : {"name", "description", "provenance", "extrapolated", "notes"}) {
    document.erase(key);
  }
  return compute_digest(format_json_line(document));
}

Result read_trace_result(const std::string& file) {
  const Trace trace = read_trace(file);
  const RunInfo& run = trace.run;
  Result result{.status = run.status,
                .workload = run.workload,
                .machine = run.machine,
                .policy = run.policy,
                .backend = parse_backend(run.backend),
                .settings = run.settings,
                .tasks = trace.tasks.size(),
                .makespan = trace.makespan,
                .verified = run.verified.value_or(false),
                .stand_ins = run.stand_ins,
                .extrapolated = run.extrapolated,
                .trace = file};
  for (const TraceTask& task : trace.tasks) {
    if (result.ok() && !task.has_run()) {
      throw InputError(fmt::format("{}: its status is ok, but task {} never ran", file, task.name));
    }
  }
  if (result.ok()) {
    for (const TransferRecord& transfer : trace.transfers) {
      result.bytes_transferred += trace.data[transfer.datum].bytes;
    }
    Seconds busy_time = 0;
    for (const TaskExecution& execution : list_executions(trace)) {
      busy_time += (execution.end - execution.start) * execution.get_core_count();
    }
    result.utilisation = compute_utilisation(busy_time, trace.makespan, trace.workers.size());
  }
  if (trace.machine && trace.has_costs && trace.machine->workers().size() == trace.workers.size()) {
    const Graph graph = make_graph_from_trace(trace);
    if (result.ok()) {
      set_trace_metrics(result, trace, graph, *trace.machine);
    }
    result.provenance.embedded_graph_hash = hash_graph(graph);
    result.provenance.embedded_machine_hash = hash_machine(*trace.machine);
    // A trace stores the resolved priorities, whereas a stored result keeps `automatic`.
    if (run.settings.priorities == (graph.has_priorities() ? Priorities::workload : Priorities::bottom_level)) {
      result.settings.priorities = Priorities::automatic;
    }
  }
  return result;
}

std::vector<Result> read_source(const std::string& source) {
  if (is_trace_path(source)) {
    return {read_trace_result(source)};
  }
  std::vector<Result> results = read_results(source);
  if (results.empty()) {
    throw InputError(fmt::format("{}: contains no results; `schedlab run --out DIR` stores them", source));
  }
  const fs::path directory = fs::is_directory(source) ? fs::path(source) : fs::path(source).parent_path();
  for (Result& result : results) {
    if (!result.trace.empty()) {
      result.trace = (directory / result.trace).string();
    }
    for (const InputField& field : input_fields) {
      if (std::string& path = result.provenance.*field.path; !path.empty()) {
        path = (directory / path).lexically_normal().string();
      }
    }
  }
  return results;
}

// A trace has no hashes of its inputs, so it takes those of the stored results with the same names. If those have
// several versions, it takes the hashes of the one with its makespan, or none.
void adopt_hashes(std::vector<Result>& results, ResultKeys& keys) {
  const auto lacks_hashes = [](const Result& result) { return result.provenance.workload_hash.empty(); };
  if (std::ranges::none_of(results, lacks_hashes)) {
    return;
  }
  const auto get_names = [&](const Result& result) {
    const Result unhashed{
        .workload = result.workload, .machine = result.machine, .backend = result.backend, .settings = result.settings};
    return fmt::format("{} {} {}", keys.get_scenario(unhashed), result.settings.seed, result.tasks);
  };
  std::unordered_map<std::string, std::vector<const Result*>> stored;
  for (const Result& result : results) {
    if (!lacks_hashes(result)) {
      stored[get_names(result)].push_back(&result);
    }
  }
  for (Result& result : results) {
    const auto match = lacks_hashes(result) ? stored.find(get_names(result)) : stored.end();
    if (match == stored.end()) {
      continue;
    }
    const auto& candidates = match->second;
    const auto same_run = std::ranges::find_if(candidates, [&](const Result* other) {
      return other->makespan == result.makespan && other->policy == result.policy;
    });
    const Provenance& source = (same_run == candidates.end() ? candidates.front() : *same_run)->provenance;
    const auto has_source_hashes = [&](const Result* other) {
      return other->provenance.workload_hash == source.workload_hash &&
             other->provenance.machine_hash == source.machine_hash;
    };
    if (same_run != candidates.end() || std::ranges::all_of(candidates, has_source_hashes)) {
      result.provenance.workload_hash = source.workload_hash;
      result.provenance.machine_hash = source.machine_hash;
    }
    if (same_run != candidates.end()) {
      result.provenance.policy_hash = source.policy_hash;
      result.policy_name = (*same_run)->policy_name;
    }
  }
}

} // namespace

bool is_trace_path(const fs::path& source) {
  std::error_code ignored;
  if (fs::is_directory(source, ignored) || to_lower_case(source.extension().string()) == ".jsonl") {
    return false;
  }
  constexpr std::size_t prefix_length = 64;
  std::string start(prefix_length, '\0');
  return !fs::is_regular_file(source, ignored) || !std::ifstream(source).read(start.data(), prefix_length) ||
         !has_result_prefix(start);
}

void require_distinct_from_sources(const fs::path& output, const std::vector<std::string>& sources,
                                   const std::vector<Result>& results) {
  std::set<std::string> files(sources.begin(), sources.end());
  for (const std::string& source : sources) {
    if (fs::is_directory(source)) {
      require_outside_results(output, source);
    }
  }
  for (const Result& result : results) {
    const Provenance& provenance = result.provenance;
    files.insert({result.trace, provenance.workload_path, provenance.machine_path, provenance.policy_path});
  }
  require_distinct_output(output, std::vector<fs::path>(files.begin(), files.end()));
}

std::vector<Result> collect_results(const std::vector<std::string>& sources) {
  if (sources.size() == 1) {
    std::vector<Result> results = read_source(sources[0]);
    set_ratios_to_optimum(results);
    return results;
  }
  std::vector<Result> all_results;
  std::vector<std::string_view> origins;
  for (const std::string& source : sources) {
    std::ranges::move(read_source(source), std::back_inserter(all_results));
    origins.resize(all_results.size(), source);
  }
  ResultKeys keys;
  adopt_hashes(all_results, keys);
  const std::vector<std::string> versions = label_input_versions(all_results);
  std::vector<Result> distinct_results;
  std::unordered_map<std::string, std::size_t> slots;
  for (std::size_t index = 0; index < all_results.size();) {
    Result& result = all_results[index];
    const Provenance& provenance = result.provenance;
    const auto [slot, is_new] =
        slots.try_emplace(fmt::format("{}\n{}\n{}\n{}", keys.get_slot(result), keys.get_scenario(result),
                                      provenance.policy_hash, provenance.workload_hash.empty() ? versions[index] : ""),
                          distinct_results.size());
    if (is_new) {
      distinct_results.push_back(std::move(all_results[index++]));
    } else if (distinct_results[slot->second].makespan == result.makespan &&
               distinct_results[slot->second].status == result.status) {
      if (distinct_results[slot->second].trace.empty()) {
        distinct_results[slot->second].trace = result.trace;
      }
      ++index;
    } else if (result.backend == BackendKind::real) {
      ++result.repeat;
    } else {
      result.policy += fmt::format(" ({})", origins[index]);
    }
  }
  set_ratios_to_optimum(distinct_results);
  return distinct_results;
}

} // namespace schedlab
