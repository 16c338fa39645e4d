#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab::sim {

// The activities that have completed and that the simulator has not processed yet.
struct Completions {
  std::vector<std::uint32_t> channels; // Channels whose current transfer has ended.
  std::vector<Worker> workers;         // Workers whose task has ended, on a platform with profiles.
};

// The part of one simulation that SimGrid models: transfers that share links, and tasks on hosts with speed profiles.
// All times count from the start of the run. Members throw a RunError if the platform fails.
class SharedResources {
public:
  struct Step {
    Seconds time;
    bool has_reached_due_time;
    bool has_advanced;
  };

  virtual ~SharedResources() = default;

  virtual bool has_profiles() const { return false; }
  // Requires has_profiles(). `duration` holds at the host's peak speed.
  virtual void start_task(Task /*task*/, Worker /*worker*/, Seconds /*duration*/) {}
  // Cancels the task that start_task() has started on `worker`.
  virtual void abort_task(Worker /*worker*/) {}
  // `channel` must have no other transfer in progress.
  virtual void start_transfer(std::uint32_t channel, Datum datum, Memory from, Memory to, Bytes bytes) = 0;
  // Must be called for each channel that Completions lists.
  virtual void finish_transfer(std::uint32_t /*channel*/, Memory /*from*/, Memory /*to*/) {}

  // Advances to the next completion, or to the earlier of `due_time` and `deadline`. Both may be `never`.
  virtual Step advance(Seconds due_time, Seconds deadline) = 0;
  // Returns whether an activity completes by `time`, which must be within rounding error of the current time.
  virtual bool has_completion_until(Seconds time) const = 0;
  // Throws if a profile has turned off a resource that is in use.
  virtual void check_availability() const {}
};

// Returns the resources of a machine with links. The arguments must outlive the result.
std::unique_ptr<SharedResources> make_shared_resources(const Problem& problem, Completions& completions);

// The entry point of the module `simgrid`. `problem` and `completions` must outlive `result`.
using MakeSharedResources = void(const Problem& problem, Completions& completions,
                                 std::unique_ptr<SharedResources>& result);

} // namespace schedlab::sim
