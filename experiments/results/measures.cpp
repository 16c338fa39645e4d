#include "experiments/results/measures.hpp"

#include "sched/bounds/bounds.hpp"
#include "sched/engine/job_metrics.hpp"
#include "sched/support/task_size.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// Returns the least time in which one worker could run every task. It is empty if no worker can run them all, or if the
// time of one that can is unknown.
template <class GetDuration>
std::optional<Seconds> compute_serial_time(const Problem& problem, GetDuration get_duration) {
  struct ClassTotal {
    Seconds time = 0;
    std::size_t task_count = 0;
  };
  std::vector<ClassTotal> totals(problem.machine.classes().size());
  for (const Task task : problem.graph.tasks()) {
    for (const WorkerClass worker_class : problem.costs.get_eligibility().get_classes(task)) {
      totals[worker_class].time += get_duration(task, worker_class);
      ++totals[worker_class].task_count;
    }
  }
  std::erase_if(totals, [&](const ClassTotal& total) { return total.task_count != problem.graph.tasks().size(); });
  if (totals.empty() || std::ranges::contains(totals, never, &ClassTotal::time)) {
    return std::nullopt;
  }
  return std::ranges::min(totals, {}, &ClassTotal::time).time;
}

std::optional<Seconds> compute_serial_time(const Problem& problem, const Record& record, bool has_recorded_durations) {
  const Graph& graph = problem.graph;
  const Costs& costs = problem.costs;
  const auto lacks_serial_duration = [&](Task task) {
    const TaskDemand demand = graph.get_demand(task);
    return (has_recorded_durations ? demand.max_cores : demand.min_cores) > 1;
  };
  if (graph.has_multicore_tasks() && std::any_of(graph.tasks().begin(), graph.tasks().end(), lacks_serial_duration)) {
    return std::nullopt;
  }
  if (has_recorded_durations) {
    return compute_serial_time(problem, [&](Task task, WorkerClass worker_class) {
      const TaskRecord& run = record.tasks.at(task);
      return problem.machine.class_of(run.worker) == worker_class ? run.end - run.start
                                                                  : costs.get_mean_duration(task, worker_class);
    });
  }
  return compute_serial_time(problem, [&](Task task, WorkerClass worker_class) {
    return problem.settings.durations == Durations::mean ? costs.get_mean_duration(task, worker_class)
                                                         : costs.sample_duration(task, worker_class, problem.settings);
  });
}

void set_task_sizes(Result& result, const Graph& graph) {
  MeanTaskSize size;
  OperandByteCounter counter(graph.data().size());
  for (const Task task : graph.tasks()) {
    size.add_task(compute_task_flops(graph[graph.kernel(task)], graph.scale(task)),
                  counter.count_bytes(graph.accesses(task), graph));
  }
  result.flops_per_task = size.get_flops();
  result.bytes_per_task = size.get_bytes();
}

void set_job_metrics(Result& result, const Problem& problem, const Record& record) {
  const JobMetrics metrics = compute_job_metrics(problem, record);
  result.mean_flow_time = metrics.mean_flow_time;
  result.max_flow_time = metrics.max_flow_time;
  result.mean_stretch = metrics.mean_stretch;
  result.max_stretch = metrics.max_stretch;
  result.jobs.reserve(metrics.jobs.size());
  for (const Job job : IdRange<Job>(metrics.jobs.size())) {
    const JobInfo& info = problem.graph[job];
    result.jobs.push_back({info.name, info.release_time, metrics.jobs[job].flow_time, metrics.jobs[job].stretch});
  }
}

} // namespace

void set_derived_metrics(Result& result, const Problem& problem, const Record& record, bool has_recorded_durations) {
  const CheapBounds bounds =
      has_recorded_durations ? compute_record_bounds(problem, record) : compute_simulation_bounds(problem);
  result.lower_bound = bounds.get_tightest_bound();
  set_task_sizes(result, problem.graph);
  set_job_metrics(result, problem, record);
  result.energy = record.energy.get_total();
  result.host_energy = record.energy.hosts;
  result.gpu_energy = record.energy.gpus;
  result.link_energy = record.energy.links;
  if (record.failed_attempt_count) {
    result.failed_attempt_count = static_cast<double>(record.failed_attempt_count.value());
  }
  result.lost_work = record.lost_work;
  // With release times, the makespan mostly measures the arrivals.
  if (record.makespan > 0 && !problem.graph.has_release_times()) {
    if (bounds.critical_path > 0) {
      result.schedule_length_ratio = record.makespan / bounds.critical_path;
    }
    if (const auto serial_time = compute_serial_time(problem, record, has_recorded_durations); serial_time > 0) {
      result.speedup_over_serial = serial_time.value() / record.makespan;
      result.efficiency = result.speedup_over_serial.value() / static_cast<double>(problem.machine.workers().size());
    }
  }
}

} // namespace schedlab
