#pragma once

#include "real/topology/gpu.hpp"

#include <schedlab/kernel.hpp>

#include <atomic>

namespace schedlab::detail {

// The state that the threads of one execution share, if it has several cores or can be aborted.
class CoreGroup {
public:
  // `is_run_stopped` must outlive this object.
  CoreGroup(std::uint32_t core_count, const std::atomic<bool>& is_run_stopped)
      : core_count_(core_count), is_run_stopped_(is_run_stopped) {}

  // Returns the group of the kernel that this thread executes, or null.
  static CoreGroup* get_current();
  // Makes this group current while all its cores call `run_kernel`. Returns when they had all arrived.
  Clock::time_point run_on_core(const std::function<void()>& run_kernel);

  std::uint32_t get_core_count() const { return core_count_; }
  // Throws a RunError if a core will never arrive, because it has left the kernel or the run has stopped.
  void wait_at_barrier();

  // An execution either commits, after which it may modify its operands, or is aborted. The first call decides.
  bool try_commit() { return try_decide(Outcome::committed); }
  bool try_abort() { return try_decide(Outcome::aborted); }
  bool is_aborted() const { return outcome_.load(std::memory_order_relaxed) == Outcome::aborted; }
  // Returns nothing before all cores have arrived.
  std::optional<Clock::time_point> get_start_time() const;

private:
  enum class Outcome : std::uint8_t { undecided, committed, aborted };

  bool try_decide(Outcome outcome) {
    Outcome previous = Outcome::undecided;
    return outcome_.compare_exchange_strong(previous, outcome) || previous == outcome;
  }

  std::uint32_t core_count_;
  const std::atomic<bool>& is_run_stopped_;
  std::atomic<std::uint64_t> arrival_count_ = 0;
  std::atomic<bool> has_departure_ = false;
  std::atomic<Outcome> outcome_ = Outcome::undecided;
  std::atomic<Clock::time_point> start_time_{};
};

} // namespace schedlab::detail
