#pragma once

#include "sched/cost/costs.hpp"
#include "traces/trace.hpp"

namespace schedlab {

// Returns whether `trace` states that its durations follow from the machine and the kernel costs that it embeds.
bool has_modelled_durations(const Trace& trace);

// Returns how many times `execution` runs its kernel: once for each partial value of a merge, and otherwise once.
double count_kernel_executions(const Trace& trace, const TaskExecution& execution);

// Returns the ratio of the duration of `execution` to its task's cost: Amdahl's law if the task is moldable, or else 1.
double compute_core_factor(const Trace& trace, const TaskExecution& execution);

// Returns whether a host's speed on `machine` may change during a run.
bool has_availability_profiles(const Machine& machine);

// Returns the largest error of rounding in a simulated `duration` that ends at time `end` on `machine`.
Seconds get_duration_tolerance(const Machine& machine, Seconds duration, Seconds end);

// A closed interval. It is a single value where the machine models no interference.
struct DurationRange {
  Seconds min = 0;
  Seconds max = never;
};

// The task durations that a simulation can have, given the machine, the kernel costs and the settings of a trace.
class EmbeddedDurations {
public:
  // `trace` must embed a machine, and outlive this object. Throws an InputError if its costs do not apply to it.
  explicit EmbeddedDurations(const Trace& trace);
  EmbeddedDurations(const EmbeddedDurations&) = delete;
  EmbeddedDurations& operator=(const EmbeddedDurations&) = delete;

  // Both ends are `never` if a cost matrix forbids the class. The range is unbounded if the kernel has no model there.
  // It holds at the initial pstate.
  DurationRange get_range(const TaskExecution& execution, WorkerClass worker_class) const;
  // Returns the time that the work of `execution` takes at its host's initial pstate.
  Seconds compute_nominal_duration(const TaskExecution& execution) const;
  // Returns whether that time lies in its range on `worker_class`. A failed attempt may be shorter.
  bool is_consistent(const TaskExecution& execution, WorkerClass worker_class) const;
  // Returns the timing nearest to the task's kernel and size, or null for a stated cost.
  const Timing* find_timing(Task task, WorkerClass worker_class) const {
    return costs_.find_timing(task, worker_class);
  }

private:
  const Trace& trace_;
  const Machine& machine_;
  Graph graph_; // Kernels and scales only.
  Costs costs_;
  bool has_profiles_;
  std::vector<std::vector<PstateChange>> pstate_changes_; // By memory, in order of time.
};

} // namespace schedlab
