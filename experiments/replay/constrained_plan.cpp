#include "experiments/replay/constrained_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace schedlab {
namespace {

// Commits a task once it is ready and next in the queue of each of its workers.
class ConstrainedPlanPolicy final : public Policy {
public:
  ConstrainedPlanPolicy(Context& context, const Trace& trace, const Plan& plan, bool is_edited,
                        std::span<const Worker> targets)
      : Policy(context), trace_(trace), targets_(targets), queues_(plan.size()), committed_counts_(plan.size()),
        first_workers_(trace.tasks.size()), is_ready_(trace.tasks.size()),
        has_prefetches_(std::ranges::contains(trace.transfers, TransferCause::prefetch, &TransferRecord::cause)) {
    for (const Worker worker : IdRange<Worker>(plan.size())) {
      for (const Task task : plan[worker]) {
        first_workers_[task] = get_target(worker);
        queues_[get_target(worker)].push_back(task);
        for (const Worker helper : trace.get_details(task).helpers) {
          queues_[get_target(helper)].push_back(task);
        }
        if (!is_edited && holds_limited_ram(task)) {
          pending_ram_starts_[get_recorded_ram(task)].insert(trace.tasks[task].start);
        }
      }
    }
    if (has_core_sets(trace)) { // All queues must follow one topological order, or they could block each other.
      for (std::vector<Task>& queue : queues_) {
        std::ranges::sort(queue, {},
                          [&](Task task) { return std::tuple(trace.tasks[task].start, trace.tasks[task].end, task); });
      }
    }
  }

  void ready(Task task, Worker /*released_by*/) override {
    is_ready_[task] = true;
    if (has_prefetches_) {
      context().prefetch(task, first_workers_[task]);
    }
  }

  std::optional<Task> next(Worker worker) override {
    const Task task = get_next_task(worker);
    if (task == no_task || !is_ready_[task] || first_workers_[task] != worker) {
      return std::nullopt;
    }
    const TaskDetails& details = trace_.get_details(task);
    const auto is_available = [&](Worker helper) {
      return get_next_task(get_target(helper)) == task && context().committed(get_target(helper)).empty() &&
             context().committed(worker).empty();
    };
    if (!std::ranges::all_of(details.helpers, is_available) || !try_claim_ram(task)) {
      return std::nullopt;
    }
    if (details.demand.max_cores > 1) {
      context().set_core_count(task, static_cast<std::uint32_t>(details.helpers.size()) + 1);
    }
    for (const Worker helper : details.helpers) {
      context().add_worker(task, get_target(helper));
      ++committed_counts_[get_target(helper)];
    }
    ++committed_counts_[worker];
    return task;
  }

private:
  Worker get_target(Worker recorded) const { return targets_.empty() ? recorded : targets_[recorded]; }
  Task get_next_task(Worker worker) const {
    return committed_counts_[worker] < queues_[worker].size() ? queues_[worker][committed_counts_[worker]] : no_task;
  }
  Memory get_recorded_ram(Task task) const { return trace_.get_ram(trace_.get_task_memory(trace_.tasks[task])); }
  bool holds_limited_ram(Task task) const {
    return trace_.get_details(task).demand.memory > 0 &&
           trace_.memories[get_recorded_ram(task)].ram_capacity != unlimited;
  }

  // Returns false if a task that held the same RAM from an earlier time has not been committed.
  bool try_claim_ram(Task task) {
    if (pending_ram_starts_.empty() || !holds_limited_ram(task)) {
      return true;
    }
    std::multiset<Seconds>& starts = pending_ram_starts_[get_recorded_ram(task)];
    if (*starts.begin() < trace_.tasks[task].start) {
      return false;
    }
    starts.erase(starts.begin());
    context().wake_at(context().now()); // The next such task may be on a worker that was just offered.
    return true;
  }

  const Trace& trace_;
  std::span<const Worker> targets_;
  Plan queues_; // By worker, with the tasks that it helps.
  std::vector<std::size_t> committed_counts_;
  std::vector<Worker> first_workers_; // By task.
  std::vector<bool> is_ready_;
  bool has_prefetches_;
  std::map<Memory, std::multiset<Seconds>> pending_ram_starts_; // The recorded starts of the uncommitted tasks.
};

} // namespace

bool has_task_constraints(const Trace& trace) {
  return std::ranges::any_of(trace.task_details, [](const TaskDetails& details) {
    return details.demand != single_core_demand || details.release_time > 0 || details.job != no_job;
  });
}

bool has_core_sets(const Trace& trace) {
  return std::ranges::any_of(trace.task_details, [](const TaskDetails& details) { return !details.helpers.empty(); });
}

std::string_view find_unplannable_feature(const Trace& trace, const Machine& target) {
  if (!trace.outages.empty() || !trace.attempts.empty() || target.has_failures()) {
    return "worker failures";
  }
  return trace.pstate_changes.empty() ? "" : "changes of pstate";
}

PolicyChoice make_constrained_plan_policy(const Trace& trace, Plan plan, bool is_edited, std::vector<Worker> targets) {
  return {.name = "replay",
          .make =
              [&trace, plan = std::move(plan), is_edited, targets = std::move(targets)](Context& context) {
                return std::make_unique<ConstrainedPlanPolicy>(context, trace, plan, is_edited, targets);
              },
          .uses_estimates = false,
          .features = Features::multicore_tasks | Features::memory_demands | Features::release_times | Features::jobs};
}

} // namespace schedlab
