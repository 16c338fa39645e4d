#include "sched/engine/event_recorder.hpp"

namespace schedlab {

void EventRecorder::on_task_taken_back(Task task) {
  TaskRecord& execution = get_execution(task);
  execution = {.ready = execution.ready};
  open_helpers_.erase(task);
}

void EventRecorder::on_task_finished(Task task, Seconds start, Seconds end, Seconds time) {
  if (has_completed(task)) {
    add_attempt(task, start, end, time, false);
    return;
  }
  close_execution(record_.tasks[task], start, end, time);
  if (auto helpers = open_helpers_.extract(task)) {
    record_.helpers.insert(std::move(helpers));
  }
  open_uses_.erase(task);
}

void EventRecorder::on_task_aborted(Task task, Seconds start, Seconds time) {
  if (start != never) {
    add_attempt(task, start, time, time, true);
    return;
  }
  if (const auto entry = open_uses_.find(task); entry != open_uses_.end()) {
    const UseRange erased = entry->second;
    const auto first = record_.private_uses.begin() + static_cast<std::ptrdiff_t>(erased.first);
    record_.private_uses.erase(first, first + static_cast<std::ptrdiff_t>(erased.count));
    for (auto& [other, range] : open_uses_) {
      range.first -= range.first > erased.first ? erased.count : 0;
    }
  }
  clear_execution(task);
}

void EventRecorder::on_private_use(const PrivateUse& use) {
  ++open_uses_.try_emplace(use.task, UseRange{record_.private_uses.size()}).first->second.count;
  record_.private_uses.push_back(use);
}

void EventRecorder::on_worker_state(Worker worker, bool is_up, Seconds time) {
  if (is_up) {
    record_.outages[last_outage_indices_.at(worker)].up = time;
  } else {
    last_outage_indices_[worker] = record_.outages.size();
    record_.outages.push_back({worker, time});
  }
}

void EventRecorder::close_execution(TaskRecord& execution, Seconds start, Seconds end, Seconds time) {
  execution.start = start;
  execution.end = end;
  execution.noticed = time;
  execution.order = finished_counts_[execution.worker]++;
}

void EventRecorder::add_attempt(Task task, Seconds start, Seconds end, Seconds time, bool has_failed) {
  const UseRange uses = open_uses_[task];
  for (PrivateUse& use : std::span(record_.private_uses).subspan(uses.first, uses.count)) {
    use.attempt = static_cast<std::uint32_t>(record_.attempts.size());
  }
  record_.attempts.push_back({task, get_execution(task), has_failed, std::move(open_helpers_[task])});
  close_execution(record_.attempts.back().record, start, end, time);
  clear_execution(task);
}

void EventRecorder::clear_execution(Task task) {
  get_execution(task) = {};
  repetitions_.erase(task);
  open_helpers_.erase(task);
  open_uses_.erase(task);
}

} // namespace schedlab
