#include "sched/engine/engine.hpp"

#include "sched/engine/feature_check.hpp"
#include "sched/engine/feature_handler.hpp"
#include "sched/engine/policy_checks.hpp"
#include "sched/engine/policy_context.hpp"

#include <fmt/format.h>

namespace schedlab {

// Releases tasks as their predecessors finish, calls the policy, and validates its decisions.
class Engine::Core {
public:
  Core(const Problem& problem, Executor& executor)
      : state_(problem, executor,
               [this](Memory memory, const Victims& victims) { return select_victim(state_, memory, victims); }),
        context_(state_), has_just_finished_(context_.machine().workers().size()) {
    const Features required = get_required_features(problem.graph, problem.machine);
    if (problem.is_open && required != Features::none) {
      throw InputError(
          fmt::format("machine {} has failures, which a Runtime cannot inject; run the program as a workload",
                      problem.machine.name));
    }
    require_features(problem.policy, required, problem.settings);
    if (required != Features::none || state_.energy_meter) {
      features_ = std::make_unique<FeatureHandler>(state_);
    }
    if (!problem.is_open) {
      resize_task_arrays(problem.graph.tasks().size());
      for (const Task task : problem.graph.tasks()) {
        submit_task(task, problem.graph.predecessors(task).size());
      }
      start_policy();
    }
  }

  void start_policy() {
    finish_policy();
    policy_.reset();
    has_finished_policy_ = false;
    state_.coherence.get_replica_events().clear();
    context_.restart_clock();
    known_datum_count_ = state_.problem.graph.is_streamed() ? no_index : state_.problem.graph.data().size();
    policy_ = state_.call_policy([&] { return state_.problem.policy.make(context_); });
    state_.policy = policy_.get();
  }

  [[gnu::noinline]] void finish_policy() {
    if (policy_ && !std::exchange(has_finished_policy_, true)) {
      if (state_.energy_meter) {
        state_.record.energy = state_.energy_meter->compute_energy(state_.record.makespan);
      }
      state_.call_policy([&] { policy_->run_finished(); });
    }
  }

  void submit_task(Task task, std::size_t predecessor_count) {
    if (task >= state_.task_states.size()) [[unlikely]] {
      resize_task_arrays(2 * (task + std::size_t{1}));
    }
    state_.task_states[task] = TaskState::waiting;
    state_.task_workers[task] = no_worker;
    state_.unfinished_predecessor_counts[task] = static_cast<std::uint32_t>(predecessor_count);
    ++submitted_task_count_;
    context_.add_task(task);
    if (predecessor_count == 0) {
      state_.released_tasks.emplace_back(task, no_worker);
    }
  }

  std::vector<Task>& get_retired_tasks() { return retired_tasks_; }
  CoherenceManager& get_coherence() { return state_.coherence; }
  Context& get_context() { return context_; }

  Seconds get_time() const { return state_.now; }
  void set_time(Seconds now) {
    state_.now = now;
    context_.set_time(now);
    state_.coherence.set_time(now);
  }

  [[gnu::always_inline]] Task finish_task(Worker worker, Seconds start, Seconds end) {
    const Task task = state_.pipelines.finish_task(worker, state_.now);
    state_.task_states[task] = TaskState::finished;
    ++state_.record.tasks_finished;
    state_.record.makespan = std::max(state_.record.makespan, end);
    state_.record.busy[worker] += end - start;
    if (state_.sink != nullptr) {
      state_.sink->on_task_finished(task, start, end, state_.now);
    }
    finished_tasks_.emplace_back(task, worker);
    idle_timer_count_ = 0;
    if (features_ && !features_->finish_task(task, worker, start, end)) [[unlikely]] {
      return task;
    }
    for (const Task successor : state_.problem.graph.successors(task)) {
      if (--state_.unfinished_predecessor_counts[successor] == 0) {
        state_.released_tasks.emplace_back(successor, worker);
      }
    }
    return task;
  }

  void finish_transfer(std::uint32_t id, Seconds start, Seconds end) {
    const Replica* target = state_.coherence.finish_transfer(id, start, end);
    if (target == nullptr) {
      return;
    }
    if (features_) {
      features_->finish_transfer(*target);
    }
    state_.record.bytes_transferred = state_.coherence.get_transferred_bytes();
    if (state_.problem.settings.write_back) {
      state_.record.makespan = std::max(state_.record.makespan, end);
    }
  }

  void handle_timer() {
    if (!features_ || !features_->handle_timer()) {
      --state_.pending_timer_count;
      ++idle_timer_count_;
    }
  }

  // A dispatch repeats passes until one changes nothing. A pass repeats rounds of offers until one commits nothing.
  [[gnu::always_inline]] Worker advance_to_offer() {
    if (!std::exchange(is_dispatching_, true)) {
      notify_replica_events();
      notify_task_events();
      state_.take_back_count = 0;
      begin_pass();
    }
    for (;;) {
      if (const Worker worker = find_next_offer(); worker != no_worker) {
        return worker;
      }
      if (round_.has_committed && state_.ready_task_count > 0) {
        round_ = {};
      } else if (end_pass()) {
        begin_pass();
      } else {
        end_dispatch();
        return no_worker;
      }
    }
  }

  void dispatch() {
    for (Worker worker = advance_to_offer(); worker != no_worker; worker = advance_to_offer()) {
      round_.has_committed |= offer_slot(worker);
    }
  }

  void make_offer(Worker worker) { round_.has_committed |= offer_slot(worker); }

  bool is_done() const {
    return are_all_tasks_finished() && state_.has_requested_write_backs && !state_.coherence.has_active_transfers();
  }
  std::span<const Task> get_launched_tasks(Worker worker) const { return state_.pipelines.get_launched_tasks(worker); }
  Record& get_record() { return state_.record; }

  void write_back_all_data() {
    for (const Datum datum : state_.problem.graph.data()) {
      state_.coherence.write_back_datum(datum);
    }
  }

private:
  // The position in one round of offers.
  struct Round {
    std::size_t next_priority_index = 0; // An index into priority_workers_.
    std::size_t next_worker_id = 0;
    bool has_committed = false;
  };

  bool are_all_tasks_finished() const { return state_.record.tasks_finished == submitted_task_count_; }

  void resize_task_arrays(std::size_t size) {
    state_.task_states.resize(size, TaskState::finished);
    state_.task_workers.resize(size, no_worker);
    state_.unfinished_predecessor_counts.resize(size);
  }

  [[gnu::always_inline]] void notify_task_events() {
    for (const TaskEvent& event : finished_tasks_) {
      if (std::exchange(has_just_finished_[event.worker], 1) == 0) {
        priority_workers_.push_back(event.worker);
      }
      state_.call_policy([&] { policy_->finished(event.task, event.worker); });
      if (state_.problem.is_open) {
        retired_tasks_.push_back(event.task);
      }
    }
    finished_tasks_.clear();
    if (features_) [[unlikely]] {
      features_->begin_dispatch(are_all_tasks_finished() && (!state_.problem.settings.write_back || is_done()));
    }
    for (const TaskEvent& event : state_.released_tasks) {
      state_.task_states[event.task] = TaskState::ready;
      ++state_.ready_task_count;
      if (state_.sink != nullptr) {
        state_.sink->on_task_ready(event.task, state_.now);
      }
      state_.call_policy([&] { policy_->ready(event.task, event.worker); });
    }
    state_.released_tasks.clear();
  }

  // Returns whether there were any.
  bool notify_replica_events() {
    const bool has_events = !state_.coherence.get_replica_events().empty();
    if (has_events) {
      deliver_replica_events();
    }
    return has_events;
  }

  [[gnu::noinline]] void deliver_replica_events() {
    auto& events = state_.coherence.get_replica_events();
    for (std::size_t index = 0; index < events.size(); ++index) { // NOLINT(modernize-loop-convert): it may grow.
      const CoherenceManager::ReplicaEvent event = events[index];
      if (event.datum < known_datum_count_) {
        state_.call_policy([&] {
          event.has_arrived ? policy_->arrived(event.datum, event.memory) : policy_->left(event.datum, event.memory);
        });
      }
    }
    events.clear();
  }

  void begin_pass() {
    take_back_count_before_pass_ = state_.take_back_count;
    if (state_.pipelines.has_waiting_tasks()) {
      if (state_.demands) {
        state_.demands->grant_demands();
      }
      state_.pipelines.advance_all(state_.now);
    }
    notify_replica_events();
    round_ = {};
  }

  // Returns whether the pass may have enabled further progress.
  bool end_pass() {
    if (!are_all_tasks_finished()) {
      if (state_.coherence.has_prefetch_requests()) {
        state_.coherence.serve_prefetches();
      }
    } else if (!std::exchange(state_.has_requested_write_backs, true)) {
      write_back_all_data();
    }
    return notify_replica_events() || state_.take_back_count != take_back_count_before_pass_;
  }

  [[gnu::always_inline]] void end_dispatch() {
    is_dispatching_ = false;
    for (const Worker worker : priority_workers_) {
      has_just_finished_[worker] = 0;
    }
    priority_workers_.clear();
    if (state_.coherence.has_undispatched_changes()) {
      state_.coherence.issue_transfers();
    }
    if (state_.pipelines.get_running_count() == 0) {
      if (!are_all_tasks_finished()) {
        check_progress();
      } else if (!state_.problem.is_open && is_done()) {
        finish_policy();
      }
    }
  }

  // Returns the next worker of the current round that has a free slot, or no_worker.
  Worker find_next_offer() {
    if (state_.ready_task_count == 0) {
      return no_worker;
    }
    while (round_.next_priority_index < priority_workers_.size()) {
      if (const Worker worker = priority_workers_[round_.next_priority_index++];
          state_.pipelines.has_free_slot(worker)) {
        return worker;
      }
    }
    Worker worker = state_.pipelines.find_next_free_worker(round_.next_worker_id);
    while (worker != no_worker && has_just_finished_[worker] != 0) {
      worker = state_.pipelines.find_next_free_worker(worker + std::size_t{1});
    }
    round_.next_worker_id = worker + std::size_t{1};
    return worker;
  }

  [[gnu::always_inline]] bool offer_slot(Worker worker) {
    const std::optional<Task> selected_task = state_.call_policy([&] { return policy_->next(worker); });
    if (!selected_task) {
      return false;
    }
    const Task task = *selected_task;
    if (context_.state(task) != TaskState::ready || !context_.can_run(task, worker)) [[unlikely]] {
      reject_selected_task(state_, task, worker);
    }
    state_.task_states[task] = TaskState::committed;
    state_.task_workers[task] = worker;
    --state_.ready_task_count;
    if (state_.sink != nullptr) {
      state_.sink->on_task_committed(task, worker, state_.now);
    }
    state_.record_decision(Decision::Kind::commit, task, worker);
    if (features_) [[unlikely]] {
      features_->commit_task(task, worker);
    } else {
      state_.pipelines.commit_task(task, worker, state_.now);
    }
    notify_replica_events();
    return true;
  }

  // Throws unless an event is pending, while no task is running.
  [[gnu::noinline]] void check_progress() {
    constexpr std::size_t max_idle_timer_count = 1'000'000;
    const bool awaits_command = state_.coherence.has_active_transfers() || state_.pending_timer_count > 0;
    if (idle_timer_count_ >= max_idle_timer_count || !(awaits_command || (features_ && features_->awaits_event()))) {
      reject_stall(state_, submitted_task_count_);
    }
  }

  EngineState state_;
  PolicyContext context_;
  std::unique_ptr<FeatureHandler> features_; // Null if the run needs none.
  std::size_t submitted_task_count_ = 0;
  std::size_t known_datum_count_ = 0; // The policy is not notified of data with higher ids.
  std::vector<Task> retired_tasks_;
  std::vector<TaskEvent> finished_tasks_;
  std::vector<Worker> priority_workers_;        // Offered first, because they have just finished a task.
  std::vector<std::uint8_t> has_just_finished_; // By worker: whether it is in priority_workers_.
  std::size_t idle_timer_count_ = 0;            // Timers that fired since a task last finished.
  bool is_dispatching_ = false;
  bool has_finished_policy_ = false;
  std::size_t take_back_count_before_pass_ = 0;
  Round round_;
  std::unique_ptr<Policy> policy_;
};

Engine::Engine(const Problem& problem, Executor& executor) : core_(std::make_unique<Core>(problem, executor)) {}
Engine::~Engine() = default;

void Engine::set_time(Seconds now) { core_->set_time(now); }
Seconds Engine::get_time() const { return core_->get_time(); }

Task Engine::handle_event(const EngineEvent& event) {
  switch (event.kind) {
  case EngineEvent::Kind::task_finished:
    return core_->finish_task(Worker{event.id}, event.start, event.end);
  case EngineEvent::Kind::transfer_finished:
    core_->finish_transfer(event.id, event.start, event.end);
    break;
  case EngineEvent::Kind::timer_fired:
    core_->handle_timer();
    break;
  }
  return no_task;
}

Worker Engine::advance_to_offer() { return core_->advance_to_offer(); }
void Engine::make_offer(Worker worker) { core_->make_offer(worker); }

void Engine::dispatch() { core_->dispatch(); }

void Engine::start_policy() { core_->start_policy(); }
void Engine::finish_policy() { core_->finish_policy(); }
void Engine::submit_task(Task task, std::size_t predecessor_count) { core_->submit_task(task, predecessor_count); }
std::vector<Task>& Engine::get_retired_tasks() { return core_->get_retired_tasks(); }
Datum Engine::allocate_datum_id() { return core_->get_coherence().allocate_datum_id(); }
void Engine::add_datum(Datum datum) { core_->get_coherence().add_datum(datum); }
void Engine::remove_datum(Datum datum) { core_->get_coherence().remove_datum(datum); }
bool Engine::try_begin_host_access(Datum datum, bool writes) {
  return core_->get_coherence().try_begin_host_access(datum, writes);
}
bool Engine::has_undispatched_changes() const { return core_->get_coherence().has_undispatched_changes(); }
void Engine::end_host_write(Datum datum) { core_->get_coherence().remove_writer(datum); }
void Engine::write_back_all_data() { core_->write_back_all_data(); }

Context& Engine::get_context() { return core_->get_context(); }
bool Engine::is_done() const { return core_->is_done(); }
std::vector<BufferLocation> Engine::list_valid_replicas() const { return core_->get_coherence().list_valid_replicas(); }
const Record& Engine::get_record() const { return core_->get_record(); }
std::span<const Task> Engine::get_launched_tasks(Worker worker) const { return core_->get_launched_tasks(worker); }
Record Engine::take_record() { return std::move(core_->get_record()); }

} // namespace schedlab
