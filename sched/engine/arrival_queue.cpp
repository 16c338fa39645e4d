#include "sched/engine/arrival_queue.hpp"

namespace schedlab {

ArrivalQueue::ArrivalQueue(EngineState& state)
    : state_(state), graph_(state.problem.graph), latest_ends_(graph_.jobs().size()) {
  state.record.job_ends.assign(graph_.jobs().size(), never);
  unfinished_task_counts_.reserve(graph_.jobs().size());
  for (const Job job : graph_.jobs()) {
    unfinished_task_counts_.push_back(static_cast<std::uint32_t>(graph_.get_tasks(job).size()));
  }
}

Seconds ArrivalQueue::get_next_time() const {
  return std::min(arrived_job_count_ < graph_.jobs().size() ? graph_[Job(arrived_job_count_)].release_time : never,
                  delayed_tasks_.empty() ? never : std::get<Seconds>(delayed_tasks_.top()));
}

void ArrivalQueue::process_arrivals(Seconds time) {
  while (arrived_job_count_ < graph_.jobs().size() && graph_[Job(arrived_job_count_)].release_time <= time) {
    const Job job = Job(arrived_job_count_++);
    state_.policy_view.set_arrived_job_count(arrived_job_count_);
    state_.call_policy([&] { state_.policy->job_arrived(job); });
  }
  for (; !delayed_tasks_.empty() && std::get<Seconds>(delayed_tasks_.top()) <= time; delayed_tasks_.pop()) {
    state_.released_tasks.emplace_back(std::get<Task>(delayed_tasks_.top()), std::get<Worker>(delayed_tasks_.top()));
  }
}

bool ArrivalQueue::try_delay_task(const TaskEvent& event, Seconds time) {
  const Seconds release_time = graph_.get_release_time(event.task);
  if (release_time > time) {
    delayed_tasks_.emplace(release_time, event.task, event.worker);
  }
  return release_time > time;
}

void ArrivalQueue::finish_task(Task task, Seconds end) {
  if (const Job job = graph_.get_job(task); job != no_job) {
    latest_ends_[job] = std::max(latest_ends_[job], end);
    --unfinished_task_counts_[job];
    state_.record.job_ends[job] = unfinished_task_counts_[job] == 0 ? latest_ends_[job] : never;
  }
}

void ArrivalQueue::reopen_task(Task task) {
  if (const Job job = graph_.get_job(task); job != no_job) {
    ++unfinished_task_counts_[job];
    state_.record.job_ends[job] = never;
  }
}

} // namespace schedlab
