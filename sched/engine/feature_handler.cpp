#include "sched/engine/feature_handler.hpp"

#include <schedlab/tolerance.hpp>

#include <fmt/format.h>

namespace schedlab {

FeatureHandler::FeatureHandler(EngineState& state) : state_(state), arrivals_(state) {
  if (state.problem.machine.has_failures()) {
    failures_.emplace(state, arrivals_);
  }
}

bool FeatureHandler::finish_task(Task task, Worker worker, Seconds start, Seconds end) {
  const auto core_count = static_cast<double>(1 + state_.get_helpers(task).size());
  state_.account_execution(task, worker, start, end);
  if (state_.demands) {
    state_.demands->remove_task(task);
  }
  arrivals_.finish_task(task, end);
  return !failures_ || failures_->finish_task(task, (end - start) * core_count);
}

void FeatureHandler::finish_transfer(const Replica& target) {
  if (state_.energy_meter) {
    const Memory from = target.source->memory;
    state_.energy_meter->add_transfer(from, target.memory, target.bytes,
                                      state_.coherence.get_topology().get_path(from, target.memory));
  }
}

// Timers have no identity. If the policy's is due at the same time, it does not matter which of the two this claims.
bool FeatureHandler::handle_timer() {
  if (timer_times_.empty() || is_clearly_less(state_.now, timer_times_.back())) {
    return false;
  }
  due_time_ = std::max(due_time_, timer_times_.back());
  timer_times_.pop_back();
  return true;
}

void FeatureHandler::begin_dispatch(bool is_complete) {
  due_time_ = std::max(due_time_, state_.now);
  if (failures_) {
    failures_->process_events(is_complete ? -never : due_time_);
  }
  arrivals_.process_arrivals(due_time_);
  filter_released_tasks();
  const Seconds next_time =
      std::min(arrivals_.get_next_time(), failures_ && !is_complete ? failures_->get_next_time() : never);
  if (next_time < (timer_times_.empty() ? never : timer_times_.back())) {
    timer_times_.push_back(next_time);
    state_.executor.set_timer(next_time);
  }
}

void FeatureHandler::filter_released_tasks() {
  std::erase_if(state_.released_tasks, [&](const TaskEvent& event) {
    if (state_.task_states[event.task] != TaskState::waiting || state_.unfinished_predecessor_counts[event.task] > 0 ||
        arrivals_.try_delay_task(event, due_time_) || (failures_ && !failures_->try_make_ready(event.task))) {
      return true;
    }
    state_.task_states[event.task] = TaskState::ready; // This removes duplicates.
    return false;
  });
  for (const TaskEvent& event : state_.released_tasks) {
    state_.task_states[event.task] = TaskState::waiting;
  }
}

void FeatureHandler::commit_task(Task task, Worker worker) {
  DemandManager::CoreRequest request;
  if (state_.demands) {
    request = state_.demands->take_request(task, worker);
    if (const std::string error = state_.demands->find_request_error(task, worker, request); !error.empty()) {
      state_.throw_policy_error(fmt::format("gave task {} to {}, but {}", state_.problem.graph.name(task),
                                            state_.problem.machine[worker].name, error));
    }
  }
  if (failures_ && !failures_->try_commit_task(task)) {
    return;
  }
  if (state_.demands) {
    state_.demands->commit_task(task, worker, std::move(request), state_.ready_task_count + 1, state_.now);
  } else {
    state_.pipelines.commit_task(task, worker, state_.now);
  }
}

bool FeatureHandler::awaits_event() {
  return arrivals_.get_next_time() != never || (failures_ && failures_->awaits_repair());
}

} // namespace schedlab
