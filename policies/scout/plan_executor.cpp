#include "plan_executor.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>
#include <ranges>

namespace schedlab::scout {
namespace {

// Bounds the time of a decision.
constexpr std::ptrdiff_t max_compared_task_count = 16;

} // namespace

PlanExecutor::PlanExecutor(Context& context, const ExecutionPlan& plan)
    : PlanFollower(context, plan.plan, Prefetch::timed, plan.forecast), committed_tasks_(plan.plan.size()) {
  build_queues(plan);
}

void PlanExecutor::replace_plan(const ExecutionPlan& plan) {
  follow(plan.plan, plan.forecast);
  build_queues(plan);
}

void PlanExecutor::build_queues(const ExecutionPlan& plan) {
  rule_ = plan.rule;
  if (rule_.window == 0) {
    return;
  }
  sites_.clear();
  site_indices_.clear();
  ready_tasks_.clear();
  positions_.assign(graph().tasks().size(), {});
  std::map<std::pair<Memory, WorkerClass>, std::uint32_t> indices;
  for (const Worker worker : machine().workers()) {
    const auto entry = indices.try_emplace({machine().memory(worker), machine().class_of(worker)}, sites_.size()).first;
    sites_.resize(indices.size());
    sites_[site_indices_.emplace_back(entry->second)].workers.push_back(worker);
    for (const Task task : plan.plan[worker]) {
      positions_[task].site = entry->second;
    }
  }
  std::vector<Seconds> starts = plan.forecast.starts;
  merge_ties(starts);
  std::vector<std::pair<Seconds, Task>> order;
  order.reserve(starts.size());
  for (const Task task : graph().tasks()) {
    for (const Task predecessor : graph().predecessors(task)) { // Keeps the order topological, whatever the forecast.
      starts[task] = std::max(starts[task], starts[predecessor]);
    }
    if (context().state(task) < TaskState::committed) {
      order.emplace_back(starts[task], task);
    }
  }
  std::ranges::sort(order);
  for (std::uint32_t rank = 0; rank < order.size(); ++rank) {
    const Task task = order[rank].second;
    std::vector<Task>& tasks = sites_[positions_[task].site].tasks;
    positions_[task].index = static_cast<std::uint32_t>(tasks.size());
    positions_[task].rank = rank;
    tasks.push_back(task);
    if (context().state(task) == TaskState::ready) {
      enqueue_task(task);
    }
  }
}

void PlanExecutor::enqueue_task(Task task) {
  sites_[positions_[task].site].ready_indices.insert(positions_[task].index);
  if (rule_.steals) {
    ready_tasks_.emplace(positions_[task].rank, task);
  }
}

void PlanExecutor::dequeue_task(Task task) {
  SiteQueue& site = sites_[positions_[task].site];
  site.ready_indices.erase(positions_[task].index);
  ready_tasks_.erase(positions_[task].rank);
  site.tasks[positions_[task].index] = no_task;
  while (site.head_index < site.tasks.size() && site.tasks[site.head_index] == no_task) {
    ++site.head_index;
  }
}

void PlanExecutor::ready(Task task, Worker released_by) {
  PlanFollower::ready(task, released_by);
  if (rule_.window > 0) {
    enqueue_task(task);
  }
}

Task PlanExecutor::select_planned_task(Worker worker) const {
  const SiteQueue& site = sites_[site_indices_[worker]];
  if (site.ready_indices.empty()) {
    return no_task;
  }
  const std::size_t committed_count = context().committed(worker).size();
  const bool is_full = committed_count >= rule_.depth;
  const auto has_shorter_queue = [&](Worker other) { return context().committed(other).size() < committed_count; };
  if (committed_count > 0 && site.workers.size() > 1 &&
      (is_full || std::ranges::any_of(site.workers, has_shorter_queue))) {
    return no_task;
  }
  const std::size_t end_index = site.head_index + (is_full ? 1 : rule_.window * site.workers.size());
  for (const std::uint32_t index : site.ready_indices | std::views::take(max_compared_task_count)) {
    if (index >= end_index) {
      break;
    }
    if (const Task task = site.tasks[index];
        context().can_run(task, worker) && context().missing_bytes(task, worker) == 0) {
      return task;
    }
  }
  const Task head = site.tasks[site.head_index];
  return *site.ready_indices.begin() == site.head_index && context().can_run(head, worker) ? head : no_task;
}

// A task is overdue if it was planned to start before the next task of `worker`. Transfers count twice, because the
// results usually have to return.
Task PlanExecutor::select_stolen_task(Worker worker) const {
  const SiteQueue& site = sites_[site_indices_[worker]];
  const std::uint32_t head_rank =
      site.head_index < site.tasks.size() ? positions_[site.tasks[site.head_index]].rank : no_index;
  for (const auto& [rank, task] : ready_tasks_ | std::views::take(max_compared_task_count)) {
    if (rank >= head_rank) {
      break;
    }
    if (!context().can_run(task, worker)) {
      continue;
    }
    const Seconds end =
        context().now() + context().estimate(task, worker) + 2 * context().transfer_estimate(task, worker);
    const auto is_slower = [&](Worker owner) {
      return is_clearly_less(end, context().busy_until(owner) + context().estimate(task, owner));
    };
    if (std::ranges::all_of(sites_[positions_[task].site].workers, is_slower)) {
      return task;
    }
  }
  return no_task;
}

std::optional<Task> PlanExecutor::next(Worker worker) {
  Task task = rule_.window == 0 ? PlanFollower::next(worker).value_or(no_task) : select_planned_task(worker);
  if (task == no_task && rule_.steals && context().committed(worker).empty()) {
    task = select_stolen_task(worker);
  }
  if (task == no_task) {
    return std::nullopt;
  }
  if (rule_.window > 0) {
    dequeue_task(task);
  }
  committed_tasks_[worker].push_back(task);
  return task;
}

} // namespace schedlab::scout
