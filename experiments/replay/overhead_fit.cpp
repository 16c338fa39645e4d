#include "experiments/replay/overhead_fit.hpp"

#include "policies/loader/load_policy.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/workload.hpp"
#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace schedlab {
namespace {

struct WorkflowInstance {
  std::string file;
  Graph graph;
  Machine machine;
  Seconds recorded_makespan;
};

struct OverheadTrial {
  WorkflowOverheads overheads;
  std::vector<double> errors; // By instance: the simulated makespan divided by the recorded one, minus 1.

  double compute_mean_error() const {
    const auto add_magnitude = [](double sum, double error) { return sum + std::abs(error); };
    return std::accumulate(errors.begin(), errors.end(), 0.0, add_magnitude) / static_cast<double>(errors.size());
  }
};

OverheadTrial try_overheads(std::span<WorkflowInstance> instances, const WorkflowOverheads& overheads) {
  const auto round_time = [](Seconds time) { return parse_number(fmt::format("{:.4g}", time)); };
  const PolicyChoice policy = load_policy({"eager", {}});
  OverheadTrial trial{{round_time(overheads.task_overhead), round_time(overheads.dispatch_interval)}, {}};
  trial.errors.reserve(instances.size());
  for (auto& [file, graph, machine, recorded_makespan] : instances) {
    machine.overheads = trial.overheads;
    try {
      const Costs costs(graph, machine);
      const Record record =
          simulate({.graph = graph, .machine = machine, .costs = costs, .policy = policy, .keep_events = false});
      if (!record.failure.empty()) {
        throw InputError(record.failure);
      }
      trial.errors.push_back(record.makespan / recorded_makespan - 1);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", file, error.what()));
    }
  }
  return trial;
}

// Returns the scale with the minimum sum of absolute errors, if each instance's error is linear through two trials.
// That is the median of the lines' roots, weighted by their slopes.
std::optional<double> interpolate_scale(double scale, const OverheadTrial& trial, double previous_scale,
                                        const OverheadTrial& previous_trial) {
  std::vector<std::pair<double, double>> roots;
  double remaining_weight = 0;
  for (std::size_t index = 0; index < trial.errors.size(); ++index) {
    if (const double slope = (trial.errors[index] - previous_trial.errors[index]) / (scale - previous_scale);
        slope > 0) {
      roots.emplace_back(scale - trial.errors[index] / slope, slope);
      remaining_weight += slope / 2;
    }
  }
  std::ranges::sort(roots);
  for (const auto& [root, weight] : roots) {
    remaining_weight -= weight;
    if (remaining_weight <= 0) {
      return std::max(root, 0.0);
    }
  }
  return std::nullopt;
}

// Returns the best multiple of `direction` that the secant method finds. `origin` is the trial without overheads.
OverheadTrial search_direction(std::span<WorkflowInstance> instances, const OverheadTrial& origin,
                               const WorkflowOverheads& direction) {
  constexpr int max_step_count = 6;
  constexpr double scale_tolerance = 0.002;
  OverheadTrial best_trial = origin;
  OverheadTrial previous_trial = origin;
  double previous_scale = 0;
  double scale = 1;
  for (int step = 0; step < max_step_count && std::abs(scale - previous_scale) > scale_tolerance * scale; ++step) {
    OverheadTrial trial =
        try_overheads(instances, {scale * direction.task_overhead, scale * direction.dispatch_interval});
    best_trial = trial.compute_mean_error() < best_trial.compute_mean_error() ? trial : best_trial;
    const double next_scale = interpolate_scale(scale, trial, previous_scale, previous_trial).value_or(scale);
    previous_scale = std::exchange(scale, next_scale);
    previous_trial = std::move(trial);
  }
  return best_trial;
}

// Fits each overhead alone, and then mixtures of the two results. The error has plateaus and several local minima, on
// which a gradient method would stop.
OverheadTrial fit_overheads(std::span<WorkflowInstance> instances, const OverheadTrial& origin) {
  constexpr std::array task_shares{0.5, 0.35, 0.65, 0.2, 0.8, 0.1, 0.9};
  constexpr double min_improvement = 0.001; // So an even mixture wins if the instances fit all of them.
  Progress progress("fitting", task_shares.size());
  Seconds initial_guess = 0;
  for (const WorkflowInstance& instance : instances) {
    initial_guess += instance.recorded_makespan /
                     static_cast<double>(std::max<std::size_t>(instance.graph.tasks().size(), 1) * instances.size());
  }
  const OverheadTrial task_trial = search_direction(instances, origin, {.task_overhead = initial_guess});
  const OverheadTrial dispatch_trial = search_direction(instances, origin, {.dispatch_interval = initial_guess});
  OverheadTrial best_trial = origin;
  const auto keep_if_better = [&](const OverheadTrial& trial) {
    if (trial.compute_mean_error() < best_trial.compute_mean_error() - min_improvement) {
      best_trial = trial;
    }
  };
  for (const double share : task_shares) {
    keep_if_better(search_direction(
        instances, origin,
        {share * task_trial.overheads.task_overhead, (1 - share) * dispatch_trial.overheads.dispatch_interval}));
    progress.advance();
  }
  keep_if_better(task_trial);
  keep_if_better(dispatch_trial);
  progress.erase();
  return best_trial;
}

std::string describe_errors(const OverheadTrial& trial) {
  std::vector<double> magnitudes = trial.errors;
  std::ranges::for_each(magnitudes, [](double& error) { error = std::abs(error); });
  return fmt::format("median {:.1f}%, maximum {:.1f}%", 100 * compute_median(magnitudes),
                     100 * std::ranges::max(magnitudes));
}

} // namespace

ImportResult import_wfformat(const std::vector<std::string>& files) {
  ImportResult result;
  std::vector<WorkflowInstance> instances;
  instances.reserve(files.size());
  for (const std::string& file : files) {
    const RecordedExecution execution = read_recorded_execution(file);
    if (instances.empty()) {
      if (!execution.imported) {
        throw InputError(fmt::format("{}: the instance records no 'machines', so it cannot be the first file", file));
      }
      result = *execution.imported;
    } else if (!execution.imported) {
      result.notes.push_back(
          fmt::format("{} records no machines, so it is fitted on those of {}", file, files.front()));
    }
    instances.push_back({file, load_workload({file, {{"format", "wfformat"}}}, 1).graph,
                         execution.imported.value_or(result).machine, execution.makespan});
  }
  const OverheadTrial origin = try_overheads(instances, {});
  const OverheadTrial fit = fit_overheads(instances, origin);
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (constexpr double max_excess = 0.1; origin.errors[index] > max_excess) {
      result.notes.push_back(fmt::format("{}: even without overheads, its task runtimes take {:.3g} times its recorded "
                                         "makespan on the recorded machines",
                                         files[index], 1 + origin.errors[index]));
    }
  }
  if (files.size() == 1) {
    result.notes.emplace_back("one instance does not determine both overheads; add instances of other sizes");
  }
  result.machine.overheads = fit.overheads;
  result.machine.provenance["method"] =
      fmt::format("schedlab import wfformat, fitted to {} instance{}", files.size(), files.size() == 1 ? "" : "s");
  result.machine.provenance["fit_error"] = describe_errors(fit);
  result.notes.push_back(fmt::format("task_overhead={} and dispatch_interval={} give makespan errors of {} on the "
                                     "fitted instances; without overheads, {}",
                                     fit.overheads.task_overhead, fit.overheads.dispatch_interval, describe_errors(fit),
                                     describe_errors(origin)));
  return result;
}

} // namespace schedlab
