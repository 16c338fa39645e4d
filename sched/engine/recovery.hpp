#pragma once

#include "sched/engine/engine_state.hpp"
#include "sched/engine/lineage.hpp"

#include <functional>
#include <set>

namespace schedlab {

// Under FailureModel::lose_data, selects the tasks that must run again, and orders them.
//
// The memories hold one version of each variable. If a pending task or a result needs another, its writers become
// pending again, and need their own inputs. Repeating a writer destroys the stored version, which may be needed in
// turn. The pending tasks then use each variable in sequential order.
class Recovery {
public:
  // `state` must outlive this object. `reopen_task` is called for each finished task that must run again.
  Recovery(EngineState& state, std::function<void(Task)> reopen_task);

  bool has_initial_value(Datum datum) const { return variables_[datum].stored_version == 0; }
  // Returns whether `task` may use its operands now.
  bool is_runnable(Task task) const;
  // A waiting task that is not runnable. It is appended to EngineState::released_tasks when that may have changed.
  void block_task(Task task) { tasks_[task].is_blocked = true; }

  // These two are called when a launched task has left its pipeline. After an abort, plan_recomputation() must follow.
  void finish_task(Task task);
  void abort_task(Task task);
  // Makes the tasks pending that restore every needed value. The caller must then remove the committed tasks that are
  // not runnable from their pipelines, and call update_variables().
  void plan_recomputation(const CoherenceManager::Loss& loss);
  // Drops obsolete values, reloads initial ones, and releases blocked tasks.
  void update_variables();

private:
  using VariableId = Lineage::VariableId;
  static constexpr std::uint32_t no_version = no_index;

  struct VariableState {
    std::vector<std::uint32_t> pending_counts; // By phase.
    std::uint32_t first_phase = 0;             // The first with a pending task, or the phase count.
    std::uint32_t stored_version = 0;          // A group's version includes its finished writers only.
    std::uint32_t late_task_count = 0;         // See late_variables_.
    bool is_stale = false;                     // It has no stored version, but may still have replicas.
    bool needs_update = false;
  };

  struct TaskStatus {
    bool is_pending = true;   // It has not finished, or must run again.
    bool must_repeat = false; // It is launched, but its outputs will be destroyed.
    bool is_blocked = false;
  };

  bool is_launched(Task task) const { return state_.task_states[task] == TaskState::launched; }
  // Whether `task` has an execution that is not launched yet.
  bool will_launch(Task task) const {
    return tasks_[task].is_pending && (!is_launched(task) || tasks_[task].must_repeat);
  }
  bool is_needed(VariableId variable, std::uint32_t version) const;
  bool is_result(VariableId variable, std::uint32_t version) const;
  void lose_stored_version(VariableId variable);
  void require_version(VariableId variable, std::uint32_t version);
  void repeat_task(Task task);
  // `has_written` tells whether an earlier execution of `task` may be part of a stored version.
  void require_operands(Task task, bool has_written);
  void mark_if_late(Task task);
  void unmark_late(Task task);
  void advance_first_phase(VariableId variable);
  void request_update(VariableId variable);
  void update_variable(VariableId variable);

  EngineState& state_;
  std::function<void(Task)> reopen_task_;
  Lineage lineage_;
  std::vector<VariableState> variables_;
  std::vector<TaskStatus> tasks_;
  std::vector<Task> aborted_tasks_;                                  // Since the last plan_recomputation().
  std::vector<Task> unchecked_tasks_;                                // They will launch, and await require_operands().
  std::set<std::pair<VariableId, std::uint32_t>> required_versions_; // In the current plan_recomputation().
  // By launched task: the variables whose recomputation must wait for its end.
  std::map<Task, std::set<VariableId>> late_variables_;
  std::vector<VariableId> changed_variables_;
};

} // namespace schedlab
