#include "traces/report/timeline_data.hpp"

namespace schedlab {
namespace {

struct SeriesPoint {
  Seconds time;
  double value;
};

// A step function of time, with optional events.
struct TimelineSeries {
  std::string label;
  const char* unit;
  std::vector<SeriesPoint> steps{};
  Memory node = no_memory; // no_memory for the whole machine.
  Bytes limit = unlimited;
  const char* event_name = "";
  std::vector<Seconds> events{};
};

// Converts changes of a value that is initially 0 to its steps.
std::vector<SeriesPoint> accumulate_changes(std::vector<SeriesPoint> changes) {
  std::ranges::sort(changes, {}, &SeriesPoint::time);
  std::vector<SeriesPoint> steps{{0, 0}};
  for (const SeriesPoint& change : changes) {
    if (steps.back().time < change.time) {
      steps.push_back({change.time, steps.back().value});
    }
    steps.back().value += change.value;
  }
  return steps;
}

// Memories without a capacity are shown only if no memory has one, and if data move at all.
void append_memory_series(const Trace& trace, std::vector<TimelineSeries>& list) {
  std::vector<std::vector<Seconds>> evictions(trace.memories.size());
  for (const EvictionRecord& eviction : trace.evictions) {
    if (!eviction.discarded) {
      evictions[eviction.memory].push_back(eviction.time);
    }
  }
  const bool shows_unlimited =
      !trace.transfers.empty() &&
      std::ranges::all_of(trace.memories, [](const TraceMemory& memory) { return memory.capacity == unlimited; });
  const auto usage = compute_memory_usage(trace);
  for (const Memory memory : IdRange<Memory>(usage.size())) {
    const TraceMemory& info = trace.memories[memory];
    if (evictions[memory].empty() && ((info.capacity == unlimited && !shows_unlimited) ||
                                      std::ranges::max(usage[memory], {}, &MemoryUsage::bytes).bytes == 0)) {
      continue;
    }
    list.push_back(
        {"in " + info.name, "bytes", {}, get_node(trace, memory), info.capacity, "eviction", evictions[memory]});
    std::ranges::transform(usage[memory], std::back_inserter(list.back().steps), [](const MemoryUsage& step) {
      return SeriesPoint{step.time, static_cast<double>(step.bytes)};
    });
  }
}

void append_ram_demand_series(const Trace& trace, std::vector<TimelineSeries>& list) {
  std::map<Memory, std::vector<SeriesPoint>> changes;
  for (const TaskExecution& execution : list_executions(trace)) {
    if (const auto bytes = static_cast<double>(trace.get_details(execution.task).demand.memory); bytes > 0) {
      const Seconds reserved = execution.record->reserved;
      auto& node_changes = changes[get_node(trace, get_execution_memory(trace, execution))];
      node_changes.insert(node_changes.end(),
                          {{reserved >= 0 ? reserved : execution.start, bytes}, {execution.end, -bytes}});
    }
  }
  for (const auto& [node, node_changes] : changes) {
    const TraceMemory& ram = trace.memories[node];
    list.push_back({"tasks in " + ram.name, "bytes", accumulate_changes(node_changes), node, ram.ram_capacity});
  }
}

void append_power_series(const Trace& trace, std::vector<TimelineSeries>& list) {
  std::map<Memory, std::vector<SeriesPoint>> pstates;
  for (const PstateChange& change : trace.pstate_changes) {
    std::vector<SeriesPoint>& steps = pstates[change.memory];
    if (steps.empty()) {
      const bool is_described = trace.machine && change.memory < trace.machine->memories().size();
      steps.push_back({0, is_described ? trace.machine.value()[change.memory].initial_pstate : 0.0});
    }
    steps.push_back({change.time, static_cast<double>(change.pstate)});
  }
  for (const auto& [memory, steps] : pstates) {
    list.push_back({"pstate of " + trace.memories[memory].name, "pstate", steps, get_node(trace, memory)});
  }
  if (!trace.power.empty()) {
    list.push_back({"power", "watts"});
    std::ranges::transform(trace.power, std::back_inserter(list.back().steps),
                           [](const PowerStep& step) { return SeriesPoint{step.time, step.power}; });
  }
}

// Counts the jobs that have been released and have not ended; without jobs, the tasks that have a release time.
void append_release_series(const Trace& trace, std::vector<TimelineSeries>& list) {
  TimelineSeries series{
      .label = trace.jobs.empty() ? "released tasks" : "jobs in system", .unit = "count", .event_name = "release"};
  std::vector<SeriesPoint> changes;
  const auto add_release = [&](Seconds release_time, Seconds end) {
    series.events.push_back(release_time);
    changes.push_back({release_time, 1});
    if (end != never) {
      changes.push_back({end, -1});
    }
  };
  const std::vector<Seconds> job_ends = compute_job_ends(trace);
  for (const Job job : IdRange<Job>(job_ends.size())) {
    add_release(trace.jobs[job].release_time, job_ends[job]);
  }
  for (const Task task : IdRange<Task>(trace.jobs.empty() ? trace.task_details.size() : 0)) {
    if (const Seconds release_time = trace.get_details(task).release_time; release_time > 0) {
      add_release(release_time, trace.tasks[task].has_run() ? trace.tasks[task].end : never);
    }
  }
  if (!changes.empty()) {
    series.steps = accumulate_changes(std::move(changes));
    list.push_back(std::move(series));
  }
}

} // namespace

void write_timeline_series(const Trace& trace, TextOutput& out) {
  std::vector<TimelineSeries> list;
  append_memory_series(trace, list);
  append_ram_demand_series(trace, list);
  append_power_series(trace, list);
  append_release_series(trace, list);
  const TimelineEncoding encoding(trace);
  write_records(out, list, [&](JsonObject& object, const TimelineSeries& series) {
    DeltaList times;
    for (const SeriesPoint& step : series.steps) {
      times.append_value(encoding.to_ticks(step.time));
    }
    std::vector<Seconds> sorted_events = series.events;
    std::ranges::sort(sorted_events);
    DeltaList events;
    for (const Seconds time : sorted_events) {
      events.append_value(encoding.to_ticks(time));
    }
    object("label", series.label)("unit", series.unit)("node", series.node, no_memory)("limit", series.limit,
                                                                                       unlimited);
    object("times", times)("values", project_list(series.steps, &SeriesPoint::value));
    object("eventName", series.event_name)("events", events);
  });
}

} // namespace schedlab
