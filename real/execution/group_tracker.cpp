#include "real/execution/group_tracker.hpp"

#include <algorithm>

namespace schedlab::execution {

detail::CoreGroup& GroupTracker::add_task(Worker lead, std::span<const Worker> helpers) {
  std::vector<Worker> workers{lead};
  workers.insert(workers.end(), helpers.begin(), helpers.end());
  const auto execution = std::make_shared<Execution>(std::move(workers), is_run_stopped_);
  for (const Worker worker : execution->workers) {
    queues_[worker].push_back(execution);
  }
  return execution->group;
}

std::optional<Completion> GroupTracker::merge_completion(const Completion& completion) {
  if (completion.kind != EngineEvent::Kind::task_finished || queues_[completion.id].empty()) {
    return completion; // It comes from a GPU.
  }
  const std::shared_ptr<Execution> execution = std::move(queues_[completion.id].front());
  queues_[completion.id].pop_front();
  execution->end = std::max(execution->end, completion.end);
  ++execution->completion_count;
  if (execution->completion_count < execution->workers.size() || execution->group.is_aborted()) {
    return std::nullopt;
  }
  return Completion{.id = execution->workers.front(), .start = completion.start, .end = execution->end};
}

// A worker starts its next command only once the engine has consumed its completion, so the later tasks cannot commit
// during this call.
const detail::CoreGroup* GroupTracker::try_abort_tasks(Worker lead) {
  if (queues_[lead].empty()) {
    return nullptr; // The lead has finished its part.
  }
  Execution& first = *queues_[lead].front();
  const auto has_aborted_task = [&](Worker worker) {
    return !queues_[worker].empty() && queues_[worker].front()->group.is_aborted();
  };
  if (std::ranges::any_of(first.workers, has_aborted_task) || !first.group.try_abort()) {
    return nullptr;
  }
  for (const auto& execution : queues_[lead]) {
    execution->group.try_abort();
  }
  return &first.group;
}

} // namespace schedlab::execution
