#pragma once

#include "problem_model.hpp"

#include <schedlab/plan.hpp>

#include <map>
#include <set>

namespace schedlab::scout {

// How far execution may deviate from the planned order. A site is the workers of one class on one memory.
struct DispatchRule {
  // If 0, each worker follows its own list. Otherwise the workers of a site share one list, and a task may overtake
  // fewer than `window` tasks per worker.
  std::uint32_t window = 0;
  // A worker with this many committed tasks gets no task out of order, and none at all if its site has other workers.
  std::uint32_t depth = 1;
  // Whether an idle worker takes an overdue task of another site that it would finish sooner. Requires a window.
  bool steals = false;
};

// A rule that suits most problems on which tasks gain from overtaking.
inline constexpr DispatchRule overtaking_rule{.window = 16, .depth = 2};

struct ExecutionPlan {
  Plan plan;
  Forecast forecast{}; // It must have start times unless rule.window is 0.
  DispatchRule rule{};
};

// Executes an ExecutionPlan. Under a DispatchRule with a window, a task whose inputs are present overtakes those that
// wait for a predecessor or a transfer.
class PlanExecutor : public PlanFollower {
public:
  PlanExecutor(Context& context, const ExecutionPlan& plan);

  void ready(Task task, Worker released_by) override;
  std::optional<Task> next(Worker worker) override;

protected:
  const Plan& get_committed_tasks() const { return committed_tasks_; }
  // `plan` must begin with get_committed_tasks(). Its rule must have a window if the current rule has one.
  void replace_plan(const ExecutionPlan& plan);
  // Applies the rule and start times of `plan`, which must otherwise be the current plan. The rule must have a window.
  void replace_rule(const ExecutionPlan& plan) { build_queues(plan); }

private:
  struct SiteQueue {
    std::vector<Worker> workers;
    std::vector<Task> tasks;                 // By planned start time. A committed task is replaced by no_task.
    std::set<std::uint32_t> ready_indices{}; // Indices into `tasks`.
    std::uint32_t head_index = 0;            // The index of the first uncommitted task.
  };
  struct QueuePosition {
    std::uint32_t site = no_index;
    std::uint32_t index = no_index;
    std::uint32_t rank = no_index; // The index among the tasks of all sites.
  };

  void build_queues(const ExecutionPlan& plan);
  void enqueue_task(Task task);
  void dequeue_task(Task task);
  // These two return no_task if `worker` should wait.
  Task select_planned_task(Worker worker) const;
  Task select_stolen_task(Worker worker) const;

  DispatchRule rule_;
  Plan committed_tasks_;
  std::vector<SiteQueue> sites_;
  std::vector<std::uint32_t> site_indices_;   // By worker.
  std::vector<QueuePosition> positions_;      // By task.
  std::map<std::uint32_t, Task> ready_tasks_; // By rank; empty unless the rule steals.
};

} // namespace schedlab::scout
