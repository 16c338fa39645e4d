#include "policies/shared/plan_data_manager.hpp"
#include "policies/shared/plan_order.hpp"

namespace schedlab {

PlanFollower::PlanFollower(Context& context, Plan plan, Prefetch prefetch, const Forecast& forecast)
    : Policy(context), prefetch_(prefetch), committed_counts_(machine().workers().size()),
      is_ready_(graph().tasks().size()) {
  follow(std::move(plan), forecast);
}

void PlanFollower::follow(Plan plan, const Forecast& forecast) {
  plan_ = std::move(plan);
  const std::vector<Task> order = sort_by_start_time(context(), plan_, prefetch_ == Prefetch::timed, forecast.starts);
  if (prefetch_ != Prefetch::none && machine().memories().size() > 1) {
    const bool is_running = data_manager_ != nullptr;
    data_manager_ =
        std::make_unique<PlanDataManager>(context(), order, get_assigned_workers(plan_, order.size()), forecast);
    if (is_running) {
      data_manager_->start_prefetching();
    }
  }
}

Plan PlanFollower::committed_plan() const {
  Plan plan = plan_;
  for (const Worker worker : machine().workers()) {
    plan[worker].resize(committed_counts_[worker]);
  }
  return plan;
}

PlanFollower::~PlanFollower() = default;

void PlanFollower::ready(Task task, Worker /*released_by*/) {
  is_ready_[task] = true;
  if (data_manager_) {
    data_manager_->start_prefetching();
  }
}

std::optional<Task> PlanFollower::next(Worker worker) {
  const Task task = upcoming(worker);
  if (task == no_task || !is_ready_[task]) {
    return std::nullopt;
  }
  ++committed_counts_[worker];
  return task;
}

void PlanFollower::finished(Task task, Worker /*worker*/) {
  if (data_manager_) {
    data_manager_->handle_task_end(task);
  }
}

void PlanFollower::arrived(Datum datum, Memory memory) {
  if (data_manager_) {
    data_manager_->handle_arrival(datum, memory);
  }
}

void PlanFollower::left(Datum datum, Memory memory) {
  if (data_manager_) {
    data_manager_->handle_removal(datum, memory);
  }
}

std::optional<Datum> PlanFollower::victim(Memory memory, const Victims& victims) {
  return data_manager_ ? data_manager_->select_victim(memory, victims) : victims.first();
}

} // namespace schedlab
