#pragma once

#include "real/execution/command.hpp"

#include <deque>

namespace schedlab::execution {

// Tracks the CPU tasks in flight in a run with multi-core tasks or failures. It merges the completions of the cores of
// each task, and drops those of aborted tasks.
class GroupTracker {
public:
  // `is_run_stopped` must outlive this object.
  GroupTracker(std::size_t worker_count, const std::atomic<bool>& is_run_stopped)
      : is_run_stopped_(is_run_stopped), queues_(worker_count) {}

  // Returns the group for the next command of each of these workers. It lives until all have reported a completion.
  detail::CoreGroup& add_task(Worker lead, std::span<const Worker> helpers);
  // Returns the completion that the engine should receive for `completion`, if any.
  std::optional<Completion> merge_completion(const Completion& completion);
  // Aborts the tasks of `lead`, and returns the group of the first. Returns null if that has committed, or if one of
  // its workers has yet to report an earlier aborted task; the latter bounds the commands in flight.
  const detail::CoreGroup* try_abort_tasks(Worker lead);

private:
  struct Execution {
    Execution(std::vector<Worker> all_workers, const std::atomic<bool>& is_run_stopped)
        : workers(std::move(all_workers)), group(static_cast<std::uint32_t>(workers.size()), is_run_stopped) {}

    std::vector<Worker> workers; // The lead is first.
    detail::CoreGroup group;
    std::size_t completion_count = 0;
    Clock::time_point end;
  };

  const std::atomic<bool>& is_run_stopped_;
  std::vector<std::deque<std::shared_ptr<Execution>>> queues_; // By worker.
};

} // namespace schedlab::execution
