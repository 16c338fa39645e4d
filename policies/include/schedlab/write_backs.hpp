#pragma once

#include <schedlab/context.hpp>
#include <schedlab/csr_array.hpp>

namespace schedlab {

// The transfers of final values to their home that the makespan includes under `--write-back true`. Without that
// setting there are none, and every estimate is 0.
class WriteBacks {
public:
  explicit WriteBacks(const Context& context);
  // Includes the tasks of the jobs that have arrived since the previous call, or since the construction.
  void add_arrived_tasks();

  bool empty() const { return final_outputs_.get_value_count() == 0; }
  // Returns the data that `task` is the last to modify.
  std::span<const Datum> get_final_outputs(Task task) const {
    return empty() ? std::span<const Datum>() : final_outputs_[task];
  }
  Memory get_destination(Datum datum) const;

  // Returns the time to write back the final outputs of `task` from `memory`, without contention.
  Seconds estimate_time(Task task, Memory memory) const;
  // Returns the mean of estimate_time() over the workers that can run `task`.
  Seconds estimate_mean_time(Task task) const;
  // Returns the part of estimate_time() that cannot overlap with the longest path of the task's descendants.
  Seconds estimate_delay(Task task, Memory memory) const { return empty() ? 0 : compute_delay(task, memory); }

private:
  Seconds compute_delay(Task task, Memory memory) const;

  const Context& context_;
  std::vector<Task> last_writers_;        // By datum; all are no_task between calls.
  CsrArray<Datum> final_outputs_;         // By task; it has no rows if write-backs are disabled.
  std::vector<Seconds> descendant_times_; // By task, with each descendant at its fastest estimate.
};

} // namespace schedlab
