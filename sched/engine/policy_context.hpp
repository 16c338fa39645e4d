#pragma once

#include "sched/engine/duration_estimator.hpp"
#include "sched/engine/engine_state.hpp"

#include <unordered_map>

namespace schedlab {

// Implements a policy's queries and actions on the engine's state. It validates every id that the policy passes.
class PolicyContext final : public Context {
public:
  // `state` must outlive this object.
  explicit PolicyContext(EngineState& state);

  const EngineState& get_state() const { return state_; }
  void set_time(Seconds now) { set_now(now - clock_origin_); }
  // Makes now() count from the current time.
  void restart_clock() {
    clock_origin_ += now();
    set_now(0);
  }
  void add_task(Task task) {
    if (graph().accesses(task).size() > 1 || !distinct_inputs_.empty()) {
      deduplicate_inputs(task);
    }
  }

  bool can_run(Task task, Worker worker) const override {
    return eligibility_.can_run(check_id(task), check_id(worker));
  }
  std::uint32_t group(Task task) const override { return eligibility_.group(check_id(task)); }
  std::uint32_t group_count() const override { return eligibility_.group_count(); }
  std::span<const Worker> candidates(Task task) const override { return eligibility_.candidates(check_id(task)); }
  Seconds estimate(Task task, Worker worker) const override {
    return can_run(task, worker) ? estimator_.estimate_duration(task, machine().class_of(worker)) : never;
  }
  double priority(Task task) const override { return estimator_.get_priority(check_id(task)); }

  Seconds transfer_estimate(Datum datum, Memory from, Memory to) const override;
  Seconds transfer_estimate(Datum datum, Memory to) const override;
  Seconds transfer_estimate(Task task, Worker worker) const override;
  bool holds(Memory memory, Datum datum) const override {
    return state_.coherence.holds(check_id(datum), check_id(memory));
  }
  bool expects(Memory memory, Datum datum) const override {
    return state_.coherence.expects(check_id(datum), check_id(memory));
  }
  Bytes missing_bytes(Task task, Worker worker) const override;
  std::size_t least_missing(std::span<QueuedTask> tasks, Worker worker) const override;
  Bytes free_bytes(Memory memory) const override { return state_.coherence.get_free_bytes(check_id(memory)); }

  TaskState state(Task task) const override { return state_.task_states[check_id(task)]; }
  Worker worker_of(Task task) const override { return state_.task_workers[check_id(task)]; }
  std::span<const Task> committed(Worker worker) const override {
    const std::span<const Task> tasks = state_.pipelines.get_committed_tasks(check_id(worker));
    return tasks.empty() && state_.demands ? state_.demands->get_claim(worker) : tasks;
  }
  Seconds busy_until(Worker worker) const override;

  void prefetch(Datum datum, Memory memory) override;
  void prefetch(Task task, Worker worker) override;
  bool take_back(Task task) override;
  void wake_at(Seconds time) override;
  void set_reason(Task task, std::string_view reason) override;

  void set_core_count(Task task, std::uint32_t core_count) override;
  void add_worker(Task task, Worker worker) override;
  std::vector<Worker> get_workers(Task task) const override;
  Seconds estimate_on_cores(Task task, Worker worker, std::uint32_t core_count) const override;
  Bytes get_free_ram(Memory memory) const override;
  bool is_up(Worker worker) const override { return !state_.is_down[check_id(worker)]; }

  std::optional<double> estimate_power(Task task, Worker worker) const override;
  std::uint32_t get_pstate(Memory memory) const override { return state_.pstates[check_id(memory)]; }
  bool can_set_pstate() const override { return !state_.problem.is_open && state_.executor.can_set_pstate(); }
  void set_pstate(Memory memory, std::uint32_t pstate) override;

private:
  template <class Id> Id check_range(Id id, std::size_t count, const char* kind) const {
    if (id >= count) [[unlikely]] {
      reject_id(id, kind);
    }
    return id;
  }
  [[noreturn]] void reject_id(std::uint32_t id, const char* kind) const;
  Task check_id(Task task) const { return check_range(task, graph().tasks().size(), "task"); }
  Worker check_id(Worker worker) const { return check_range(worker, worker_count_, "worker"); }
  Datum check_id(Datum datum) const { return check_range(datum, graph().data().size(), "datum"); }
  Memory check_id(Memory memory) const { return check_range(memory, memory_count_, "memory"); }
  template <class Visit> void for_each_input(Task task, Visit visit) const;

  // Returns null if no task of the graph has a demand.
  DemandManager::CoreRequest* find_core_request(Task task, const char* function);
  Seconds compute_multicore_busy_time(Worker worker) const;
  void deduplicate_inputs(Task task);
  Bytes cache_inputs(QueuedTask& queued, Memory memory) const;

  EngineState& state_;
  const Eligibility& eligibility_;
  DurationEstimator estimator_;
  Seconds clock_origin_ = 0;
  std::size_t worker_count_;
  std::size_t memory_count_;
  std::unordered_map<std::uint32_t, std::vector<Access>> distinct_inputs_; // For tasks that repeat an input.
  std::vector<std::uint64_t> input_stamps_; // By datum: the last call of deduplicate_inputs() that found it.
  std::uint64_t deduplication_count_ = 0;
};

} // namespace schedlab
