#pragma once

#include "experiments/replay/trace_edits.hpp"
#include "sched/cost/costs.hpp"

#include <map>

namespace schedlab {

// The task durations of a replay, on a machine and under a schedule that may differ from the recorded ones.
class RecordedDurations {
public:
  // With `is_what_if`, a task whose recorded duration follows from the model takes the model's, and the interference
  // of the recorded run is removed from a measured duration. The arguments must outlive this object.
  RecordedDurations(const Trace& trace, const Graph& graph, const Machine& recorded, const TraceEdits& edits,
                    bool is_what_if);

  // Where `target` lacks a kernel's model on a class that ran it, gives it the recorded mean. Call this first.
  void apply_to(Machine& target);
  // Returns whether any task may take another duration than in a direct run on the target.
  bool differs_from_model() const;

  struct Duration {
    Seconds value = -1;   // Negative for the model's duration.
    bool is_base = false; // For DurationModel::base_duration, and otherwise for DurationModel::recorded_duration.
  };
  Duration get_duration(Task id, Worker worker);
  // Returns one line for each source of the durations returned so far.
  std::vector<std::string> describe_sources() const;

private:
  enum class Source : std::uint8_t { none, recording, recorded_mean, scaled_recording, model, same_model };
  struct Sum {
    Seconds time = 0;
    double scale = 0;
    std::uint64_t task_count = 0;
  };

  void compute_base_durations();

  const Trace& trace_;
  const Graph& graph_;
  const Machine& recorded_;
  const TraceEdits& edits_;
  bool is_what_if_;
  bool is_measured_; // Whether the recorded durations come from elsewhere than the embedded costs.
  bool removes_interference_;
  Costs recorded_costs_;
  std::vector<Seconds> base_durations_; // By task, for one execution of its kernel; on one core if it is moldable.
  std::map<std::pair<Kernel, WorkerClass>, Sum> sums_;

  const Machine* target_ = nullptr;
  std::unique_ptr<Costs> target_costs_;       // Before any recorded mean was added.
  std::vector<WorkerClass> recorded_classes_; // By class of the target: the recorded one of the same name and kind.
  std::vector<Source> sources_;
};

} // namespace schedlab
