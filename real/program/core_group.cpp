#include "real/program/core_group.hpp"

#include <thread>

namespace schedlab::detail {
namespace {

thread_local CoreGroup* current_group = nullptr;

} // namespace

CoreGroup* CoreGroup::get_current() { return current_group; }

// If `run_kernel` throws, the caller stops the run, which releases the other cores.
Clock::time_point CoreGroup::run_on_core(const std::function<void()>& run_kernel) {
  wait_at_barrier();
  Clock::time_point unset_time;
  start_time_.compare_exchange_strong(unset_time, Clock::now());
  current_group = this;
  run_kernel();
  current_group = nullptr;
  has_departure_.store(true);
  return start_time_.load();
}

void CoreGroup::wait_at_barrier() {
  const std::uint64_t release_count = (arrival_count_.fetch_add(1) / core_count_ + 1) * core_count_;
  while (arrival_count_.load() < release_count) {
    if ((has_departure_.load() || is_run_stopped_.load()) && arrival_count_.load() < release_count) {
      throw RunError("synchronize_cores() cannot return, because another core of the task has left the kernel");
    }
    std::this_thread::yield();
  }
}

std::optional<Clock::time_point> CoreGroup::get_start_time() const {
  const Clock::time_point time = start_time_.load();
  return time == Clock::time_point{} ? std::nullopt : std::optional(time);
}

} // namespace schedlab::detail
