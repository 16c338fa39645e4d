#include "traces/embedded_durations.hpp"

#include "sched/cost/gpu_streams.hpp"

#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <algorithm>
#include <ranges>

namespace schedlab {
namespace {

const Machine& get_embedded_machine(const Trace& trace) {
  if (!trace.machine) {
    throw InputError("the trace embeds no machine");
  }
  return *trace.machine;
}

Graph build_cost_graph(const Trace& trace) {
  GraphBuilder builder;
  builder.reserve(static_cast<double>(trace.tasks.size()));
  for (const KernelInfo& kernel : trace.kernels) {
    builder.add_kernel(kernel);
  }
  for (const TraceTask& task : trace.tasks) {
    builder.add_task_verbatim({.kernel = task.kernel, .scale = task.scale}, {});
  }
  return builder.finish();
}

// A duration is linear in each interference feature, and the features are bounded, so each term has two extremes.
DurationRange compute_interference_range(const WorkerClassInfo& workers, const Timing& timing, Seconds duration) {
  duration /= timing.stream_slowdown;
  DurationRange range{duration, duration};
  const auto add_term = [&](Seconds extreme) { (extreme < 0 ? range.min : range.max) += extreme; };
  add_term(duration * (timing.uncontended_factor - 1));
  for (const double saving : timing.cache_savings) {
    add_term(-duration * saving);
  }
  add_term(timing.cold_cache_penalty);
  std::ranges::for_each(timing.transfer_interference, add_term);
  add_term(timing.transfer_interference.back()); // Its feature is the sum of two others.
  range.max *= compute_stream_slowdown(timing, workers.stream_count - 1);
  if (workers.power_limit) {
    Watts max_power = 0;
    for (const Timing& other : workers.kernels | std::views::values | std::views::join) {
      max_power = std::max(max_power, other.power.value_or(0));
    }
    range.max *=
        std::max(1.0, workers.stream_count * max_power / (workers.power_limit.value() - workers.idle_power.value()));
  }
  return range;
}

// A kernel cannot end before its submission does. Returns an upper bound on the duration of that submission.
Seconds compute_max_submission_time(const Machine& machine, const WorkerClassInfo& workers, const Timing* timing) {
  const Seconds thread_time = workers.delays.submission + machine.copy_delays.submission + workers.delays.collection;
  return workers.delays.submission + thread_time * std::max(0.0, workers.contention - 1) +
         (timing == nullptr ? 0 : timing->submission + timing->contended);
}

} // namespace

bool has_modelled_durations(const Trace& trace) {
  return trace.run.backend == "sim" && trace.run.modelled_durations && trace.machine && trace.has_costs;
}

double count_kernel_executions(const Trace& trace, const TaskExecution& execution) {
  const TraceTask& task = trace.tasks[execution.task];
  if (task.operands.empty() || task.operands.front().mode != Mode::merge) {
    return 1;
  }
  const auto is_partial = [&](Datum datum) { return trace.data[datum].origin != no_datum; };
  const std::vector<Datum>& reads =
      execution.attempt == no_index ? task.reads : trace.attempts[execution.attempt].reads;
  return std::max(1.0, static_cast<double>(std::ranges::count_if(reads, is_partial)));
}

double compute_core_factor(const Trace& trace, const TaskExecution& execution) {
  const TaskDemand& demand = trace.get_details(execution.task).demand;
  const double serial_fraction = demand.is_moldable ? demand.serial_fraction : 1;
  return serial_fraction + (1 - serial_fraction) / execution.get_core_count();
}

bool has_availability_profiles(const Machine& machine) {
  return !machine.profiles.empty() || machine.platform.contains("<trace");
}

Seconds get_duration_tolerance(const Machine& machine, Seconds duration, Seconds end) {
  constexpr double duration_tolerance = 1e-9;
  constexpr double timestamp_tolerance = 1e-11;
  constexpr Seconds simgrid_clock_precision = 1e-9;
  return duration_tolerance * duration + timestamp_tolerance * end +
         (machine.network == Network::ideal ? 0 : simgrid_clock_precision);
}

EmbeddedDurations::EmbeddedDurations(const Trace& trace)
    : trace_(trace), machine_(get_embedded_machine(trace)), graph_(build_cost_graph(trace)), costs_(graph_, machine_),
      has_profiles_(has_availability_profiles(machine_)), pstate_changes_(trace.memories.size()) {
  for (const PstateChange& change : trace.pstate_changes) {
    pstate_changes_[change.memory].push_back(change);
  }
  for (std::vector<PstateChange>& changes : pstate_changes_) {
    std::ranges::stable_sort(changes, {}, &PstateChange::time);
  }
}

DurationRange EmbeddedDurations::get_range(const TaskExecution& execution, WorkerClass worker_class) const {
  const Task task = execution.task;
  const Seconds mean = costs_.get_mean_duration(task, worker_class);
  if (mean == never && graph_[graph_.kernel(task)].source == CostSource::matrix) {
    return {never, never};
  }
  if (mean == never || has_profiles_) {
    return {};
  }
  const RunSettings& settings = trace_.run.settings;
  const Seconds duration =
      count_kernel_executions(trace_, execution) * compute_core_factor(trace_, execution) *
      (settings.durations == Durations::mean ? mean : costs_.sample_duration(task, worker_class, settings));
  const Timing* timing = costs_.find_timing(task, worker_class);
  const DurationRange range = timing == nullptr ? DurationRange{duration, duration}
                                                : compute_interference_range(machine_[worker_class], *timing, duration);
  return {range.min, std::max(range.max, compute_max_submission_time(machine_, machine_[worker_class], timing))};
}

Seconds EmbeddedDurations::compute_nominal_duration(const TaskExecution& execution) const {
  const Worker worker = execution.record->worker;
  const std::vector<PstateChange>& changes = pstate_changes_[machine_.memory(worker)];
  if (changes.empty() || machine_.kind(worker) != WorkerKind::cpu) {
    return execution.end - execution.start;
  }
  const std::vector<PowerState>& pstates = machine_[machine_.memory(worker)].pstates;
  auto change = std::ranges::upper_bound(changes, execution.start, {}, &PstateChange::time);
  double speed = change == changes.begin() ? 1 : pstates[std::prev(change)->pstate].speed_factor;
  Seconds now = execution.start;
  Seconds duration = 0;
  for (; change != changes.end() && change->time < execution.end; ++change) {
    duration += speed * (change->time - now);
    now = change->time;
    speed = pstates[change->pstate].speed_factor;
  }
  return duration + speed * (execution.end - now);
}

bool EmbeddedDurations::is_consistent(const TaskExecution& execution, WorkerClass worker_class) const {
  const Seconds duration = compute_nominal_duration(execution);
  const Seconds tolerance = get_duration_tolerance(machine_, duration, execution.end);
  const DurationRange range = get_range(execution, worker_class);
  return (duration >= range.min - tolerance || (execution.has_failed && range.min != never)) &&
         duration <= range.max + tolerance;
}

} // namespace schedlab
