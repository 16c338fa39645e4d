#pragma once

#include "sched/cost/energy_meter.hpp"
#include "sched/engine/demand_manager.hpp"
#include "sched/engine/event_recorder.hpp"
#include "sched/engine/policy_view.hpp"

namespace schedlab {

struct TaskEvent {
  Task task;
  Worker worker;
};

// The state of a run that both the engine's dispatch loop and the policy's Context operate on.
struct EngineState {
  // `run_problem` and `run_executor` must outlive this object.
  EngineState(const Problem& run_problem, Executor& run_executor, const SelectVictim& select_victim);
  EngineState(const EngineState&) = delete;
  EngineState& operator=(const EngineState&) = delete;

  // Throws a RunError that names the policy, followed by `description`.
  [[noreturn]] void throw_policy_error(const std::string& description) const;
  void record_decision(Decision::Kind kind, std::uint32_t subject = no_index, std::uint32_t target = no_index,
                       Seconds time = 0) const {
    if (sink != nullptr) {
      sink->on_decision({policy_call_count, kind, subject, target, time});
    }
  }

  std::span<const Worker> get_helpers(Task task) const {
    return demands ? demands->get_helpers(task) : std::span<const Worker>();
  }
  // Adds an execution on `lead` to the busy times of its helpers, and to the energy.
  void account_execution(Task task, Worker lead, Seconds start, Seconds end);
  // Returns `call()`, which calls the policy once.
  template <class Call> std::invoke_result_t<Call> call_policy(Call call) {
    ++policy_call_count;
    try {
      return call();
    } catch (...) {
      rethrow_policy_exception();
    }
  }
  [[noreturn]] void rethrow_policy_exception() const;

  const Problem& problem;
  Executor& executor;
  PolicyView policy_view;
  Record record;
  EventRecorder recorder;
  EventSink* sink; // Null if nothing observes the run.
  std::vector<TaskState> task_states;
  std::vector<Worker> task_workers;
  std::vector<std::uint32_t> unfinished_predecessor_counts;
  std::vector<TaskEvent> released_tasks; // They become ready in the next dispatch.
  CoherenceManager coherence;
  Pipelines pipelines;
  Policy* policy = nullptr;
  Seconds now = 0;
  bool has_requested_write_backs;
  std::size_t ready_task_count = 0;
  std::size_t pending_timer_count = 0;
  std::size_t take_back_count = 0; // In the current dispatch.
  // Replay counts the same calls, so the count must not depend on which callbacks a policy overrides.
  std::uint64_t policy_call_count = 0;
  bool is_selecting_victim = false;

  std::vector<bool> is_down;                 // By worker.
  std::vector<std::uint32_t> pstates;        // By memory.
  std::unique_ptr<DemandManager> demands;    // Null unless a task needs several cores or RAM.
  std::unique_ptr<EnergyMeter> energy_meter; // Null unless the run's energy is modelled.
};

} // namespace schedlab
