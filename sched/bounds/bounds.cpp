#include "sched/bounds/bounds.hpp"

#include "sched/bounds/resource_bounds.hpp"
#include "sched/bounds/task_rows.hpp"
#include "sched/cost/longest_paths.hpp"

#include <schedlab/class_prices.hpp>

#include <cmath>

namespace schedlab {
namespace {

// The parts of the model that a bound may rely on.
struct BoundScope {
  // The costs of a kernel's tasks differ only by a scale factor, so that summing them by kernel is exact.
  bool is_proportional = false;
  bool has_modelled_delays = true;             // Interference and WorkflowOverheads apply.
  std::optional<std::uint64_t> failure_seed{}; // Set if the machine's outages under that seed apply.
};

// `get_cost` returns a task's cost on a class in seconds, which for a moldable task is its duration on one core.
template <class GetCost>
CheapBounds compute_bounds(const Graph& graph, const Machine& machine, const Costs& model, const BoundScope& scope,
                           const GetCost& get_cost) {
  const BoundCosts costs(graph, model, scope.has_modelled_delays ? machine.overheads.task_overhead : 0);
  const Eligibility& eligibility = costs.get_eligibility();
  const auto get_load = [&](Task task, WorkerClass worker_class, Seconds cost) {
    return costs.compute_load(task, scope.has_modelled_delays ? cost * costs.get_interference_factor(task, worker_class)
                                                              : cost);
  };
  const std::size_t class_count = machine.classes().size();
  TaskRows rows(graph, costs);
  std::vector<Seconds> work;
  std::vector<Seconds> min_durations(graph.tasks().size());
  for (const Task task : graph.tasks()) {
    const std::size_t row = rows.get_row(task) * class_count;
    const auto classes = eligibility.get_classes(task);
    if (row == work.size()) {
      work.resize(row + class_count, never);
      for (const WorkerClass worker_class : classes) {
        work[row + worker_class] = 0;
      }
    }
    Seconds min_duration = never;
    for (const WorkerClass worker_class : classes) {
      const Seconds cost = get_cost(task, worker_class);
      work[row + worker_class] += get_load(task, worker_class, cost);
      min_duration = std::min(min_duration, costs.compute_duration(task, worker_class, cost));
    }
    min_durations[task] = min_duration == never ? 0 : min_duration;
  }
  const bool has_dispatch_interval = scope.has_modelled_delays && machine.overheads.dispatch_interval > 0;
  const bool needs_heads = graph.has_release_times() || graph.has_memory_demands() || has_dispatch_interval;
  CheapBounds bounds;
  const std::vector<Seconds> ends =
      compute_longest_paths_to(graph, needs_heads ? min_durations : std::exchange(min_durations, {}));
  for (const Seconds end : ends) {
    bounds.critical_path = std::max(bounds.critical_path, end);
  }
  if (!costs.is_plain() || graph.has_release_times()) { // The simulator adds these terms in another order.
    bounds.critical_path = round_down(bounds.critical_path);
  }

  const std::vector<double> prices = compute_class_prices(work, count_workers_by_class(machine));
  const auto get_priced_work = [&](Task task) {
    double min_cost = never;
    for (const WorkerClass worker_class : eligibility.get_classes(task)) {
      min_cost = std::min(min_cost, prices[worker_class] * get_load(task, worker_class, get_cost(task, worker_class)));
    }
    return min_cost == never ? 0 : min_cost;
  };
  if (scope.is_proportional) {
    bounds.area = compute_priced_work(work, prices);
  } else {
    std::ranges::for_each(graph.tasks(), [&](Task task) { bounds.area += get_priced_work(task); });
  }
  bounds.area = round_down(bounds.area);
  if (scope.failure_seed && machine.has_failures()) {
    bounds.availability = round_down(compute_availability_bound(machine, *scope.failure_seed, prices, bounds.area));
  }
  if (!needs_heads) {
    return bounds;
  }

  std::vector<Seconds> heads(ends.size());
  std::ranges::transform(graph.tasks(), heads.begin(),
                         [&](Task task) { return get_earliest_start(graph, task, ends); });
  if (graph.has_release_times()) {
    std::vector<Seconds> priced_work(ends.size());
    std::ranges::transform(graph.tasks(), priced_work.begin(), get_priced_work);
    bounds.released_area = round_down(compute_suffix_bound(heads, priced_work));
  }
  if (graph.has_memory_demands()) {
    bounds.ram = round_down(compute_ram_bound(graph, machine, heads, min_durations));
  }
  if (has_dispatch_interval) {
    bounds.dispatch = round_down(compute_dispatch_bound(graph, machine, heads, min_durations));
  }
  return bounds;
}

CheapBounds compute_mean_bounds(const Graph& graph, const Machine& machine, const Costs& costs,
                                std::optional<std::uint64_t> failure_seed) {
  return compute_bounds(
      graph, machine, costs, {.is_proportional = true, .failure_seed = failure_seed},
      [&](Task task, WorkerClass worker_class) { return costs.get_min_duration(task, worker_class); });
}

} // namespace

Seconds round_down(Seconds bound) {
  const double scale = std::pow(10.0, 9 - std::floor(std::log10(bound)));
  constexpr double digit_tolerance = 1e-4; // In units of the tenth digit, so that 2.999... becomes 3.
  return std::isnormal(scale) ? std::floor(bound * scale + digit_tolerance) / scale : bound;
}

CheapBounds compute_cheap_bounds(const Graph& graph, const Machine& machine, const Costs& costs) {
  // State profiles are the same under every seed.
  return compute_mean_bounds(graph, machine, costs, machine.failures.mtbf == never ? std::optional(1) : std::nullopt);
}

CheapBounds compute_cheap_bounds(const Graph& graph, const Machine& machine, const Costs& costs,
                                 const DurationFunction& get_duration) {
  return compute_bounds(graph, machine, costs, {.has_modelled_delays = false}, get_duration);
}

CheapBounds compute_simulation_bounds(const Problem& problem) {
  const Costs& costs = problem.costs;
  if (problem.settings.durations == Durations::mean) {
    return compute_mean_bounds(problem.graph, problem.machine, costs, problem.settings.seed);
  }
  return compute_bounds(problem.graph, problem.machine, costs, {.failure_seed = problem.settings.seed},
                        [&](Task task, WorkerClass worker_class) {
                          return costs.sample_duration(task, worker_class, problem.settings) *
                                 costs.get_min_factor(task, worker_class);
                        });
}

CheapBounds compute_record_bounds(const Problem& problem, const Record& record) {
  return compute_cheap_bounds(problem.graph, problem.machine, problem.costs, [&](Task task, WorkerClass worker_class) {
    const TaskRecord& task_record = record.tasks.at(task);
    if (task_record.end < 0 || problem.machine.class_of(task_record.worker) != worker_class) {
      return problem.costs.get_min_duration(task, worker_class);
    }
    const auto helpers = record.helpers.find(task);
    const auto core_count =
        static_cast<std::uint32_t>(helpers == record.helpers.end() ? 1 : helpers->second.size() + 1);
    return (task_record.end - task_record.start) / problem.graph.get_demand(task).get_duration_factor(core_count);
  });
}

} // namespace schedlab
