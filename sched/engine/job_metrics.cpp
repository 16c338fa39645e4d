#include "sched/engine/job_metrics.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// Returns the cost of `task` on its fastest class.
Seconds compute_min_cost(const Problem& problem, Task task) {
  Seconds cost = never;
  for (const WorkerClass worker_class : problem.costs.get_eligibility().get_classes(task)) {
    cost = std::min(cost, problem.settings.durations == Durations::sampled
                              ? problem.costs.sample_duration(task, worker_class, problem.settings)
                              : problem.costs.get_mean_duration(task, worker_class));
  }
  return cost;
}

// `ends` is indexed by task, and receives the earliest ends of the job's tasks, relative to its release time.
Seconds compute_isolated_duration(const Problem& problem, Job job, std::vector<Seconds>& ends) {
  const Graph& graph = problem.graph;
  const Eligibility& eligibility = problem.costs.get_eligibility();
  const Task first_task = *graph.get_tasks(job).begin();
  std::size_t worker_count = eligibility.candidates(first_task).size();
  Seconds critical_path = 0;
  Seconds work = 0;
  for (const Task task : graph.get_tasks(job)) {
    const TaskDemand& demand = graph.get_demand(task);
    const Seconds cost = compute_min_cost(problem, task);
    Seconds start = graph.get_release_time(task) - graph[job].release_time;
    for (const Task predecessor : graph.predecessors(task)) {
      start = std::max(start, ends[predecessor]);
    }
    ends[task] =
        start + cost * demand.get_duration_factor(std::min(demand.max_cores, eligibility.get_max_core_limit()));
    critical_path = std::max(critical_path, ends[task]);
    work += cost * demand.get_duration_factor(demand.min_cores) * demand.min_cores;
    if (eligibility.group(task) != eligibility.group(first_task)) {
      worker_count = problem.machine.workers().size();
    }
  }
  return std::max(critical_path, work / static_cast<double>(worker_count));
}

} // namespace

JobMetrics compute_job_metrics(const Problem& problem, const Record& record) {
  JobMetrics metrics;
  if (record.job_ends.empty() || std::ranges::contains(record.job_ends, never)) {
    return metrics;
  }
  const bool has_costs = problem.costs.get_missing_models().empty();
  std::vector<Seconds> ends(problem.graph.tasks().size());
  Seconds flow_time_sum = 0;
  double stretch_sum = 0;
  std::size_t stretch_count = 0;
  metrics.jobs.reserve(record.job_ends.size());
  for (const Job job : problem.graph.jobs()) {
    const Seconds flow_time = record.job_ends[job] - problem.graph[job].release_time;
    flow_time_sum += flow_time;
    metrics.max_flow_time = std::max(metrics.max_flow_time.value_or(0), flow_time);
    std::optional<double> stretch;
    if (const Seconds duration = has_costs ? compute_isolated_duration(problem, job, ends) : 0; duration > 0) {
      stretch = flow_time / duration;
      stretch_sum += stretch.value();
      ++stretch_count;
      metrics.max_stretch = std::max(metrics.max_stretch, stretch);
    }
    metrics.jobs.push_back({flow_time, stretch});
  }
  metrics.mean_flow_time = flow_time_sum / static_cast<double>(metrics.jobs.size());
  if (stretch_count > 0) {
    metrics.mean_stretch = stretch_sum / static_cast<double>(stretch_count);
  }
  return metrics;
}

} // namespace schedlab
