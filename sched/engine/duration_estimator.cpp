#include "sched/engine/duration_estimator.hpp"

#include "sched/cost/workflow_overheads.hpp"

#include <schedlab/static_levels.hpp>
#include <schedlab/tolerance.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace schedlab {
namespace {

constexpr std::uint64_t bias_stream = 2;
constexpr std::uint64_t noise_stream = 3;

} // namespace

Priorities resolve_priorities(Priorities priorities, const Graph& graph) {
  if (priorities != Priorities::automatic) {
    return priorities;
  }
  return graph.has_priorities() ? Priorities::workload : Priorities::bottom_level;
}

DurationEstimator::DurationEstimator(const Problem& problem)
    : problem_(problem),
      equals_mean_(problem.settings.estimates == Estimates::exact && !problem.graph.has_multicore_tasks() &&
                   problem.machine.overheads.task_overhead == 0),
      priorities_(resolve_priorities(problem.settings.priorities, problem.graph)) {
  if (problem.settings.estimates == Estimates::blind && problem.graph.tasks().size() > 0) {
    auto times =
        compute_min_durations(problem.graph, problem.costs.get_eligibility(), [&](Task task, WorkerClass worker_class) {
          return problem.costs.get_mean_duration(task, worker_class);
        });
    std::ranges::sort(times); // Otherwise the sum's rounding error would depend on which task has which cost.
    blind_estimate_ = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  }
}

Seconds DurationEstimator::estimate_on_cores(Task task, WorkerClass worker_class, std::uint32_t core_count) const {
  const Seconds overhead = problem_.machine.overheads.task_overhead;
  return estimate_cost(task, worker_class) * problem_.graph.get_demand(task).get_duration_factor(core_count) +
         (overhead > 0 && has_workflow_overheads(problem_.graph, task) ? overhead : 0);
}

Seconds DurationEstimator::estimate_cost(Task task, WorkerClass worker_class) const {
  if (!problem_.costs.get_missing_models().empty()) {
    throw InputError(fmt::format("policy {} needs estimates, itself or for bottom-level priorities, but {}; measure "
                                 "it with `schedlab calibrate`",
                                 problem_.policy.name, problem_.costs.get_missing_models().front().reason));
  }
  const RunSettings& settings = problem_.settings;
  const Seconds mean = problem_.costs.get_mean_duration(task, worker_class);
  const Random random(settings.seed);
  switch (settings.estimates) {
  case Estimates::biased: {
    const bool is_overestimated =
        random.stream(bias_stream).stream(problem_.graph.kernel(task)).stream(worker_class).below(2) == 1;
    return is_overestimated ? mean * (1 + settings.estimate_error) : mean / (1 + settings.estimate_error);
  }
  case Estimates::noisy:
    return mean * random.stream(noise_stream).stream(task).stream(worker_class).factor(settings.estimate_error);
  case Estimates::blind:
    return blind_estimate_;
  default:
    return mean;
  }
}

double DurationEstimator::compute_priority(Task task) const {
  if (priorities_ == Priorities::none) {
    return 0;
  }
  if (bottom_levels_.empty()) {
    const auto get_estimate = std::bind_front(&DurationEstimator::estimate_duration, this);
    bottom_levels_ = static_levels(
        problem_.graph, compute_min_durations(problem_.graph, problem_.costs.get_eligibility(), get_estimate));
    merge_ties(bottom_levels_);
  }
  return bottom_levels_[task];
}

} // namespace schedlab
