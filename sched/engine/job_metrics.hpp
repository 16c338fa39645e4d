#pragma once

#include "sched/engine/problem.hpp"
#include "sched/engine/record.hpp"

namespace schedlab {

struct JobFlow {
  Seconds flow_time; // From the job's release time to the end of its last task.
  // The flow time divided by a lower bound on the job's duration alone on the machine: the greater of its critical path
  // and its core-seconds per usable worker, with the shortest duration of each task. Empty if that is 0 or unknown.
  std::optional<double> stretch;
};

// Everything is empty unless the graph has jobs and the run has finished them all.
struct JobMetrics {
  std::vector<JobFlow> jobs{}; // By job.
  std::optional<Seconds> mean_flow_time{};
  std::optional<Seconds> max_flow_time{};
  std::optional<double> mean_stretch{}; // These two cover the jobs that have a stretch.
  std::optional<double> max_stretch{};
};

// `record` needs no events. Under Durations::sampled, the bounds use the samples of the run's seed.
JobMetrics compute_job_metrics(const Problem& problem, const Record& record);

} // namespace schedlab
