#include "policies/shared/plan_order.hpp"

#include <schedlab/dataflow.hpp>

#include <algorithm>
#include <queue>

namespace schedlab {
namespace {

// Validates `plan` and returns, by task, the next task on the same worker, or no_task.
std::vector<Task> find_next_tasks(const Context& context, const Plan& plan) {
  const Graph& graph = context.graph();
  if (plan.size() != context.machine().workers().size()) {
    throw std::invalid_argument("the plan is for " + std::to_string(plan.size()) + " workers, and the machine has " +
                                std::to_string(context.machine().workers().size()));
  }
  std::vector<Task> next_tasks(graph.tasks().size(), no_task);
  std::vector<bool> is_planned(next_tasks.size());
  for (const Worker worker : context.machine().workers()) {
    Task previous = no_task;
    for (const Task task : plan[worker]) {
      if (task >= is_planned.size()) {
        throw std::invalid_argument("the plan lists task " + std::to_string(task) + ", which does not exist");
      }
      if (is_planned[task]) {
        throw std::invalid_argument("the plan lists " + graph.name(task) + " twice");
      }
      if (!context.can_run(task, worker)) {
        throw std::invalid_argument("the plan assigns " + graph.name(task) + " to worker " +
                                    context.machine()[worker].name + ", which cannot run it");
      }
      is_planned[task] = true;
      if (previous != no_task) {
        next_tasks[previous] = task;
      }
      previous = task;
    }
  }
  for (const Task task : graph.tasks()) {
    if (!is_planned[task]) {
      throw std::invalid_argument("the plan omits " + graph.name(task));
    }
  }
  return next_tasks;
}

} // namespace

std::vector<Worker> get_assigned_workers(const Plan& plan, std::size_t task_count) {
  std::vector<Worker> workers(task_count);
  for (const Worker worker : IdRange<Worker>(plan.size())) {
    for (const Task task : plan[worker]) {
      workers[task] = worker;
    }
  }
  return workers;
}

std::vector<Task> sort_by_start_time(const Context& context, const Plan& plan, bool uses_estimates,
                                     std::vector<Seconds> starts) {
  const Graph& graph = context.graph();
  const std::vector<Task> next_tasks = find_next_tasks(context, plan);
  std::vector<std::uint32_t> pending_counts(next_tasks.size());
  for (const Task task : graph.tasks()) {
    pending_counts[task] += static_cast<std::uint32_t>(graph.predecessors(task).size());
    if (next_tasks[task] != no_task) {
      ++pending_counts[next_tasks[task]];
    }
  }
  if (!starts.empty() && starts.size() != pending_counts.size()) {
    throw std::invalid_argument("Forecast::starts has " + std::to_string(starts.size()) +
                                " entries, but the graph has " + std::to_string(pending_counts.size()) + " tasks");
  }
  const bool has_forecast = !starts.empty();
  starts.resize(pending_counts.size());
  std::priority_queue<std::tuple<Seconds, Task>, std::vector<std::tuple<Seconds, Task>>, std::greater<>> ready;
  for (const std::vector<Task>& tasks : plan) {
    if (!tasks.empty() && pending_counts[tasks.front()] == 0) {
      ready.emplace(rounded(starts[tasks.front()]), tasks.front());
    }
  }
  const std::vector<Worker> workers = get_assigned_workers(plan, pending_counts.size());
  std::vector<Task> order;
  order.reserve(pending_counts.size());
  while (!ready.empty()) {
    const Task task = std::get<Task>(ready.top());
    const Seconds start = starts[task];
    ready.pop();
    order.push_back(task);
    const Seconds end = has_forecast ? start : start + (uses_estimates ? context.estimate(task, workers[task]) : 1);
    const auto release = [&](Task next) {
      starts[next] = std::max(starts[next], end);
      if (--pending_counts[next] == 0) {
        ready.emplace(rounded(starts[next]), next);
      }
    };
    std::ranges::for_each(graph.successors(task), release);
    if (next_tasks[task] != no_task) {
      release(next_tasks[task]);
    }
  }
  for (const Task task : graph.tasks()) {
    if (pending_counts[task] != 0) {
      throw std::invalid_argument("the plan's order contradicts the dependencies, so " + graph.name(task) +
                                  " could never start");
    }
  }
  return order;
}

} // namespace schedlab
