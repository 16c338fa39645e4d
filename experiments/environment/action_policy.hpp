#pragma once

#include <schedlab/policy.hpp>

#include <array>
#include <deque>
#include <functional>

namespace schedlab {

// The columns of a task's row in an observation, and those of the idle action's row. docs/python.md defines them.
inline constexpr std::array task_feature_names{"is_legal",         "duration",          "transfer_time",
                                               "finish_elsewhere", "shortest_duration", "bottom_level",
                                               "successor_count",  "waiting_time"};
inline constexpr std::array idle_feature_names{"is_legal",     "backlog", "next_free_time", "ready_tasks",
                                               "idle_workers", "is_gpu",  "progress",       "time"};
inline constexpr std::size_t feature_count = task_feature_names.size();
// Observations are clipped to this value, which also stands for `never`.
inline constexpr float max_feature_value = 1e4F;

inline float clip_feature(double value) { return static_cast<float>(std::min<double>(value, max_feature_value)); }

// A policy whose decisions are numbered actions. Action i < candidate_limit commits the i-th ready task, in the order
// of readiness, that the offered worker can run. Action candidate_limit leaves the worker idle. Its observations derive
// from the Context, and so from estimates only.
class ActionPolicy final : public Policy {
public:
  static constexpr Features features = Features::all;
  using SelectAction = std::function<std::int64_t(ActionPolicy&)>;

  // Without `select_action`, the caller must call open_decision() and apply_action() before each offer.
  ActionPolicy(Context& context, std::size_t candidate_limit, SelectAction select_action = {});

  void ready(Task task, Worker released_by) override;
  std::optional<Task> next(Worker worker) override;
  void finished(Task task, Worker worker) override;
  void aborted(Task task, Worker worker) override { finished(task, worker); }

  // Lists the candidates of `worker`. Returns false if there is nothing to decide, because it has none or
  // has been left idle since the last event.
  bool open_decision(Worker worker);
  // Makes the final observation of a run: no task is a candidate, and idling is the only legal action.
  void close_decision() {
    candidates_.clear();
    can_idle_ = true;
  }
  // Throws an InputError if the action is illegal. The decision then remains open.
  void check_action(std::int64_t action) const;
  void apply_action(std::int64_t action);

  // These describe the open decision.
  Worker get_worker() const { return worker_; }
  std::span<const Task> get_candidates() const { return candidates_; }
  // Idling is illegal if the run would stall.
  bool can_idle() const { return can_idle_; }
  std::size_t get_action_count() const { return candidate_limit_ + 1; }
  // `mask` has an element for each action, and `rows` has feature_count of them.
  void write_action_mask(bool* mask) const;
  void write_observation(float* rows);

  using Policy::context;
  // The unit of the times in observations: the mean of the tasks' shortest estimates.
  Seconds get_time_unit() const { return time_unit_; }
  // The larger of the critical path and the mean load of a worker, with each task's shortest estimate.
  Seconds get_makespan_unit() const { return makespan_unit_; }
  Seconds get_shortest_duration(Task task) const { return tasks_[task].shortest_duration; }
  // Returns the longest path from `task` to an exit, as a fraction of the critical path.
  double get_relative_level(Task task) const { return tasks_[task].bottom_level / critical_path_; }

private:
  struct TaskEstimates {
    Seconds shortest_duration = 0;
    Seconds bottom_level = 0;
    Seconds ready_time = 0;
    std::uint32_t duration_row = no_index; // See get_durations().
  };

  void add_new_tasks();
  bool can_other_worker_start() const;
  void write_idle_row(float* row) const;
  // Returns the estimate of a ready task on each worker, which is kept until the task is committed.
  const Seconds* get_durations(Task task);

  std::size_t candidate_limit_;
  SelectAction select_action_;
  std::vector<TaskEstimates> tasks_;
  std::deque<Task> ready_tasks_;
  Seconds total_work_ = 0;
  Seconds critical_path_ = std::numeric_limits<Seconds>::min();
  Seconds time_unit_ = 1;
  Seconds makespan_unit_ = 1;
  std::size_t active_task_count_ = 0; // Committed or launched.
  std::size_t commit_count_ = 0;
  std::uint64_t event_count_ = 1; // Advances with the time, and when a task becomes ready or ends.
  Seconds event_time_ = 0;
  std::vector<std::uint64_t> idle_event_counts_; // By worker: event_count_ when it was last left idle.
  std::vector<Seconds> durations_;
  std::vector<std::uint32_t> free_duration_rows_;

  Worker worker_ = no_worker;
  std::vector<Task> candidates_;
  bool can_idle_ = false;
  std::optional<Task> selected_task_;
  std::vector<Seconds> backlogs_; // By worker: the estimated time until it is free; `never` while it is down.
};

} // namespace schedlab
