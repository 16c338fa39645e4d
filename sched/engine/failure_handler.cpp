#include "sched/engine/failure_handler.hpp"

#include "sched/support/text.hpp"

#include <fmt/format.h>

namespace schedlab {

FailureHandler::FailureHandler(EngineState& state, ArrivalQueue& arrivals)
    : state_(state), arrivals_(arrivals), source_(state.problem.machine, state.problem.settings.seed),
      completed_work_(state.problem.graph.tasks().size(), -1), repetition_counts_(completed_work_.size()) {
  state.record.failed_attempt_count = 0;
  state.record.lost_work = 0;
  if (state.coherence.can_lose_data()) {
    recovery_.emplace(state, [this](Task task) { reopen_task(task); });
  }
}

void FailureHandler::process_events(Seconds time) {
  if (recovery_) {
    recovery_->update_variables();
  }
  while (current_event_ || source_.get_next_time() <= time) {
    if (!current_event_) {
      FailureEvent event = source_.pop_event();
      if (event.is_up) {
        apply_repair(event);
        continue;
      }
      for (const Worker worker : event.workers) {
        state_.pipelines.block_worker(worker);
      }
      current_event_ = std::move(event);
    }
    if (!try_apply_failure(current_event_.value())) {
      return;
    }
    current_event_.reset();
  }
}

// If it returns false, it must be called again after the back end's next events.
bool FailureHandler::try_apply_failure(const FailureEvent& event) {
  std::vector<Worker> failed_workers;
  bool is_complete = true;
  for (const Worker worker : event.workers) {
    if (state_.is_down[worker]) {
      continue;
    }
    if (try_clear_worker(worker)) {
      set_worker_state(worker, false);
      failed_workers.push_back(worker);
    } else {
      is_complete = false;
    }
  }
  if (recovery_) {
    recover_data(is_complete ? event.memories : std::span<const Memory>());
  }
  for (const Worker worker : failed_workers) {
    state_.call_policy([&] { state_.policy->worker_down(worker); });
  }
  notify_aborted_tasks();
  return is_complete;
}

void FailureHandler::apply_repair(const FailureEvent& event) {
  const Machine& machine = state_.problem.machine;
  for (const Worker worker : event.workers) {
    set_worker_state(worker, true);
    state_.pipelines.unblock_worker(worker);
    if (recovery_) {
      state_.coherence.restore_memory(machine.memory(worker));
      state_.coherence.restore_memory(machine.ram(machine.memory(worker)));
    }
  }
  for (const Worker worker : event.workers) {
    state_.call_policy([&] { state_.policy->worker_up(worker); });
  }
}

void FailureHandler::set_worker_state(Worker worker, bool is_up) {
  state_.is_down[worker] = !is_up;
  down_worker_count_ = is_up ? down_worker_count_ - 1 : down_worker_count_ + 1;
  if (state_.sink != nullptr) {
    state_.sink->on_worker_state(worker, is_up, state_.now);
  }
  if (state_.energy_meter) {
    state_.energy_meter->set_worker_state(worker, is_up, state_.now);
  }
}

// Removes every task that uses or awaits `worker`. Returns false if the back end cannot abort one.
bool FailureHandler::try_clear_worker(Worker worker) {
  for (const Task task : state_.demands ? state_.demands->list_dependent_tasks(worker) : std::vector<Task>()) {
    if (state_.task_states[task] == TaskState::committed) {
      withdraw_task(task);
    } else if (!try_clear_pipeline(state_.task_workers[task])) {
      return false;
    }
  }
  return try_clear_pipeline(worker);
}

bool FailureHandler::try_clear_pipeline(Worker worker) {
  Pipelines& pipelines = state_.pipelines;
  const std::optional<Seconds> start =
      pipelines.get_launched_tasks(worker).empty() ? std::optional(never) : state_.executor.try_abort_tasks(worker);
  if (!start) {
    return false;
  }
  const auto released_count = static_cast<std::ptrdiff_t>(state_.released_tasks.size());
  while (!pipelines.get_committed_tasks(worker).empty()) {
    const Task task = pipelines.get_committed_tasks(worker).back();
    if (state_.task_states[task] == TaskState::committed) {
      withdraw_task(task);
      continue;
    }
    pipelines.abort_last_task(worker);
    const bool has_started = pipelines.get_committed_tasks(worker).empty() && start.value() < state_.now;
    if (has_started) {
      ++state_.record.failed_attempt_count.value();
      const std::size_t core_count = 1 + state_.get_helpers(task).size();
      state_.record.lost_work.value() += (state_.now - start.value()) * static_cast<double>(core_count);
      state_.record.busy[worker] += state_.now - start.value();
      state_.account_execution(task, worker, start.value(), state_.now);
    }
    requeue_task(task, has_started ? start.value() : never);
    if (recovery_) {
      recovery_->abort_task(task);
    }
    count_repetition(task);
  }
  std::reverse(state_.released_tasks.begin() + released_count, state_.released_tasks.end()); // Restores commit order.
  return true;
}

void FailureHandler::withdraw_task(Task task) {
  state_.pipelines.take_back(task, state_.task_workers[task]);
  requeue_task(task, never);
}

// `task` must be in no pipeline. `start` is `never` unless it had started.
void FailureHandler::requeue_task(Task task, Seconds start) {
  if (state_.demands) {
    state_.demands->remove_task(task);
  }
  if (state_.sink != nullptr) {
    state_.sink->on_task_aborted(task, start, state_.now);
  }
  state_.task_states[task] = TaskState::waiting;
  aborted_tasks_.emplace_back(task, std::exchange(state_.task_workers[task], no_worker));
  state_.released_tasks.emplace_back(task, no_worker);
}

void FailureHandler::reopen_task(Task task) {
  state_.task_states[task] = TaskState::waiting;
  state_.task_workers[task] = no_worker;
  --state_.record.tasks_finished;
  state_.record.lost_work.value() += completed_work_[task];
  arrivals_.reopen_task(task);
  state_.released_tasks.emplace_back(task, no_worker);
  count_repetition(task);
}

void FailureHandler::count_repetition(Task task) {
  constexpr std::uint32_t max_repetition_count = 10'000;
  ++repetition_counts_[task];
  if (repetition_counts_[task] == max_repetition_count) {
    throw RunError(fmt::format("task {} was lost {} times by {}: failures are too frequent for the run to finish",
                               state_.problem.graph.name(task), max_repetition_count, format_seconds(state_.now)));
  }
}

void FailureHandler::recover_data(std::span<const Memory> lost_memories) {
  Recovery& recovery = recovery_.value();
  CoherenceManager::Loss loss =
      state_.coherence.lose_memories(lost_memories, [&](Datum datum) { return recovery.has_initial_value(datum); });
  recovery.plan_recomputation(loss);
  std::ranges::sort(loss.interrupted);
  const auto is_interrupted = [&](const Access& access) {
    return std::ranges::binary_search(loss.interrupted, access.datum);
  };
  std::vector<Task> withdrawn_tasks;
  for (const Worker worker : state_.problem.machine.workers()) {
    std::ranges::copy_if(state_.pipelines.get_committed_tasks(worker), std::back_inserter(withdrawn_tasks),
                         [&](Task task) {
                           return state_.task_states[task] == TaskState::committed &&
                                  (!recovery.is_runnable(task) ||
                                   std::ranges::any_of(state_.problem.graph.accesses(task), is_interrupted));
                         });
  }
  for (const Task task : withdrawn_tasks) {
    withdraw_task(task);
  }
  recovery.update_variables();
  state_.has_requested_write_backs = !state_.problem.settings.write_back;
}

void FailureHandler::notify_aborted_tasks() {
  for (const TaskEvent& event : std::exchange(aborted_tasks_, {})) {
    state_.call_policy([&] { state_.policy->aborted(event.task, event.worker); });
  }
}

bool FailureHandler::try_make_ready(Task task) {
  if (recovery_ && !recovery_->is_runnable(task)) {
    recovery_->block_task(task);
    return false;
  }
  return true;
}

bool FailureHandler::try_commit_task(Task task) {
  if (try_make_ready(task)) {
    return true;
  }
  requeue_task(task, never);
  notify_aborted_tasks();
  return false;
}

bool FailureHandler::finish_task(Task task, Seconds work) {
  idle_dispatch_count_ = 0;
  const bool is_first_completion = std::exchange(completed_work_[task], work) < 0;
  if (recovery_) {
    recovery_->finish_task(task);
  }
  return is_first_completion;
}

bool FailureHandler::awaits_repair() {
  constexpr std::size_t max_idle_dispatch_count = 1'000'000;
  if (current_event_) {
    return true;
  }
  if (down_worker_count_ > 0 && source_.get_next_time() == never) {
    const Machine& machine = state_.problem.machine;
    const auto first_down =
        Worker(std::find(state_.is_down.begin(), state_.is_down.end(), true) - state_.is_down.begin());
    throw RunError(fmt::format("the run cannot finish: at {}, {} of {} workers (such as {}) are down and never come up "
                               "again, and policy {} gives none of its {} ready tasks to another worker",
                               format_seconds(state_.now), down_worker_count_, machine.workers().size(),
                               machine[first_down].name, state_.problem.policy.name, state_.ready_task_count));
  }
  ++idle_dispatch_count_;
  return down_worker_count_ > 0 && idle_dispatch_count_ < max_idle_dispatch_count;
}

} // namespace schedlab
