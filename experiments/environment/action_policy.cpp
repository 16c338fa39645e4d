#include "experiments/environment/action_policy.hpp"

#include <fmt/format.h>

namespace schedlab {

namespace {

// Calls visit(worker, estimate) for each worker that can run `task`. The estimate is the same within a class.
template <class Visit> void visit_estimates(const Context& context, Task task, Visit visit) {
  WorkerClass previous_class{no_index};
  Seconds duration = 0;
  for (const Worker worker : context.candidates(task)) {
    if (const WorkerClass worker_class = context.machine().class_of(worker); worker_class != previous_class) {
      previous_class = worker_class;
      duration = context.estimate(task, worker);
    }
    visit(worker, duration);
  }
}

} // namespace

ActionPolicy::ActionPolicy(Context& context, std::size_t candidate_limit, SelectAction select_action)
    : Policy(context), candidate_limit_(candidate_limit), select_action_(std::move(select_action)),
      idle_event_counts_(machine().workers().size()), backlogs_(machine().workers().size()) {
  candidates_.reserve(candidate_limit);
}

// No edge connects two jobs, so a job's arrival does not change the levels of earlier tasks.
void ActionPolicy::add_new_tasks() {
  const std::size_t first = tasks_.size();
  tasks_.resize(graph().tasks().size());
  for (std::size_t index = tasks_.size(); index-- > first;) {
    TaskEstimates& task = tasks_[index];
    task.shortest_duration = never;
    visit_estimates(context(), Task(index), [&](Worker /*worker*/, Seconds duration) {
      task.shortest_duration = std::min(task.shortest_duration, duration);
    });
    for (const Task successor : graph().successors(Task(index))) {
      task.bottom_level = std::max(task.bottom_level, tasks_[successor].bottom_level);
    }
    task.bottom_level += task.shortest_duration;
    critical_path_ = std::max(critical_path_, task.bottom_level);
    total_work_ += task.shortest_duration;
  }
  if (total_work_ > 0) {
    time_unit_ = total_work_ / static_cast<double>(tasks_.size());
    makespan_unit_ = std::max(critical_path_, total_work_ / static_cast<double>(backlogs_.size()));
  }
}

void ActionPolicy::ready(Task task, Worker /*released_by*/) {
  if (tasks_.size() < graph().tasks().size()) {
    add_new_tasks();
  }
  tasks_[task].ready_time = context().now();
  ready_tasks_.push_back(task);
  ++event_count_;
}

void ActionPolicy::finished(Task /*task*/, Worker /*worker*/) {
  --active_task_count_;
  ++event_count_;
}

std::optional<Task> ActionPolicy::next(Worker worker) {
  if (select_action_ && open_decision(worker)) {
    apply_action(select_action_(*this));
  }
  return std::exchange(selected_task_, std::nullopt);
}

bool ActionPolicy::open_decision(Worker worker) {
  event_count_ += std::exchange(event_time_, context().now()) != context().now() ? 1 : 0;
  if (idle_event_counts_[worker] == event_count_) {
    return false;
  }
  worker_ = worker;
  candidates_.clear();
  for (const Task task : ready_tasks_) {
    if (context().can_run(task, worker)) {
      candidates_.push_back(task);
      if (candidates_.size() == candidate_limit_) {
        break;
      }
    }
  }
  can_idle_ = active_task_count_ > 0 || (!candidates_.empty() && can_other_worker_start());
  return !candidates_.empty();
}

// Requires that no task is active, so that each worker that is up receives one offer.
bool ActionPolicy::can_other_worker_start() const {
  return std::ranges::any_of(ready_tasks_, [&](Task task) {
    return std::ranges::any_of(context().candidates(task), [&](Worker worker) {
      return worker != worker_ && context().is_up(worker) && idle_event_counts_[worker] != event_count_;
    });
  });
}

void ActionPolicy::check_action(std::int64_t action) const {
  const auto index = static_cast<std::uint64_t>(action);
  if (index < candidates_.size() || (index == candidate_limit_ && can_idle_)) {
    return;
  }
  const std::string cause = index > candidate_limit_    ? fmt::format("it must be from 0 to {}", candidate_limit_)
                            : index == candidate_limit_ ? "the run would stall if this worker were left idle too"
                                                        : "no ready task has that index";
  throw InputError(fmt::format("action {} is illegal for worker {}: {}. The action mask allows 0{}{}", action,
                               machine()[worker_].name, cause,
                               candidates_.size() > 1 ? fmt::format(" to {}", candidates_.size() - 1) : "",
                               can_idle_ ? fmt::format(", and {} to leave it idle", candidate_limit_) : ""));
}

void ActionPolicy::apply_action(std::int64_t action) {
  check_action(action);
  if (static_cast<std::size_t>(action) == candidate_limit_) {
    idle_event_counts_[worker_] = event_count_;
    return;
  }
  const Task task = candidates_[static_cast<std::size_t>(action)];
  selected_task_ = task;
  ready_tasks_.erase(std::ranges::find(ready_tasks_, task));
  if (const std::uint32_t row = std::exchange(tasks_[task].duration_row, no_index); row != no_index) {
    free_duration_rows_.push_back(row);
  }
  ++active_task_count_;
  ++commit_count_;
}

void ActionPolicy::write_action_mask(bool* mask) const {
  std::fill_n(mask, candidate_limit_, false);
  std::fill_n(mask, candidates_.size(), true);
  mask[candidate_limit_] = can_idle_;
}

const Seconds* ActionPolicy::get_durations(Task task) {
  const std::size_t worker_count = backlogs_.size();
  std::uint32_t& row = tasks_[task].duration_row;
  if (row == no_index) {
    if (free_duration_rows_.empty()) {
      free_duration_rows_.push_back(static_cast<std::uint32_t>(durations_.size() / worker_count));
      durations_.resize(durations_.size() + worker_count);
    }
    row = free_duration_rows_.back();
    free_duration_rows_.pop_back();
    Seconds* durations = &durations_[row * worker_count];
    std::fill_n(durations, worker_count, never);
    visit_estimates(context(), task, [&](Worker worker, Seconds duration) { durations[worker] = duration; });
  }
  return &durations_[row * worker_count];
}

void ActionPolicy::write_observation(float* rows) {
  const Context& state = context();
  for (const Worker worker : machine().workers()) {
    backlogs_[worker] = state.is_up(worker) ? state.busy_until(worker) - state.now() : never;
  }
  const double scale = 1 / time_unit_;
  const Seconds backlog = std::exchange(backlogs_[worker_], never);
  float* row = rows;
  for (const Task task : candidates_) {
    const Seconds* durations = get_durations(task);
    Seconds finish_elsewhere = never;
    for (std::size_t worker = 0; worker < backlogs_.size(); ++worker) {
      finish_elsewhere = std::min(finish_elsewhere, backlogs_[worker] + durations[worker]);
    }
    const std::array<double, feature_count> values{1,
                                                   durations[worker_] * scale,
                                                   state.transfer_estimate(task, worker_) * scale,
                                                   finish_elsewhere * scale,
                                                   tasks_[task].shortest_duration * scale,
                                                   get_relative_level(task),
                                                   static_cast<double>(graph().successors(task).size()),
                                                   (state.now() - tasks_[task].ready_time) * scale};
    row = std::ranges::transform(values, row, [](double value) { return clip_feature(value); }).out;
  }
  backlogs_[worker_] = backlog;
  float* idle_row = rows + candidate_limit_ * feature_count;
  std::fill(row, idle_row, 0.0F);
  write_idle_row(idle_row);
}

void ActionPolicy::write_idle_row(float* row) const {
  Seconds next_free_time = never;
  double idle_count = 0;
  for (const Worker worker : machine().workers()) {
    idle_count += backlogs_[worker] == 0 ? 1 : 0;
    next_free_time = worker == worker_ ? next_free_time : std::min(next_free_time, backlogs_[worker]);
  }
  const auto worker_count = static_cast<double>(backlogs_.size());
  const std::array<double, feature_count> values{
      can_idle_ ? 1.0 : 0.0,
      backlogs_[worker_] / time_unit_,
      next_free_time / time_unit_,
      static_cast<double>(ready_tasks_.size()) / worker_count,
      idle_count / worker_count,
      machine().kind(worker_) == WorkerKind::cuda ? 1.0 : 0.0,
      std::min(1.0, static_cast<double>(commit_count_) / static_cast<double>(tasks_.size())),
      context().now() / makespan_unit_};
  std::ranges::transform(values, row, clip_feature);
}

} // namespace schedlab
