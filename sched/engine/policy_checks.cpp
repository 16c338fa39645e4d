#include "sched/engine/policy_checks.hpp"

#include "sched/support/text.hpp"

#include <fmt/format.h>

namespace schedlab {

void reject_selected_task(const EngineState& state, Task task, Worker worker) {
  std::string cause = "the task cannot run there";
  if (state.task_states[task] == TaskState::waiting) {
    cause = "the task is not ready";
  } else if (state.task_states[task] != TaskState::ready) {
    cause = "it had already given the task to " + state.problem.machine[state.task_workers[task]].name;
  }
  state.throw_policy_error(fmt::format("gave task {} to {}, but {}", state.problem.graph.name(task),
                                       state.problem.machine[worker].name, cause));
}

std::optional<Datum> select_victim(EngineState& state, Memory memory, const Victims& victims) {
  state.is_selecting_victim = true;
  const std::optional<Datum> victim = state.call_policy([&] { return state.policy->victim(memory, victims); });
  state.is_selecting_victim = false;
  if (!victim && !victims.for_prefetch()) {
    state.throw_policy_error(fmt::format("chose no victim in {}, where a committed task needs an allocation",
                                         state.problem.machine[memory].name));
  }
  if (victim && !victims.contains(*victim)) {
    state.throw_policy_error(fmt::format("chose to evict {} from {}, where it is not a candidate",
                                         *victim < state.problem.graph.data().size() ? state.problem.graph[*victim].name
                                                                                     : "an unknown datum",
                                         state.problem.machine[memory].name));
  }
  if (!victim) {
    state.record_decision(Decision::Kind::refuse);
  } else if (*victim != victims.first()) {
    state.record_decision(Decision::Kind::evict, *victim, memory);
  }
  return victim;
}

void reject_stall(const EngineState& state, std::size_t task_count) {
  constexpr std::size_t max_listed_task_count = 8;
  std::vector<std::string> names;
  for (const Task task : state.problem.graph.tasks()) {
    if (state.task_states[task] == TaskState::committed && state.pending_timer_count == 0) {
      throw RunError(fmt::format("internal error: the engine cannot launch task {}", state.problem.graph.name(task)));
    }
    if (state.task_states[task] == TaskState::ready && names.size() < max_listed_task_count) {
      names.push_back(state.problem.graph.name(task));
    }
  }
  state.throw_policy_error(fmt::format(
      "stalled at {}: every worker is idle, {} of {} tasks are unfinished, and it holds {} "
      "ready: {}{}",
      format_seconds(state.now), task_count - state.record.tasks_finished, task_count, state.ready_task_count,
      fmt::join(names, ", "), state.ready_task_count > names.size() ? ", ..." : ""));
}

} // namespace schedlab
