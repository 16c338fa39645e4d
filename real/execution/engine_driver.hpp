#pragma once

#include "real/execution/execute.hpp"
#include "real/execution/group_tracker.hpp"
#include "real/execution/run_owner.hpp"
#include "real/execution/worker_channel.hpp"

#include <queue>

namespace schedlab::execution {

// The serial section of a real run: it passes the workers' completions to the engine, and the engine's commands to the
// workers. Its clock stops while no task or transfer is unfinished. One thread at a time may use it.
class EngineDriver final : public Executor {
public:
  using Channels = std::vector<std::unique_ptr<WorkerChannel>>;

  // Constructs the engine. The arguments must outlive this object.
  EngineDriver(const Problem& problem, RunOwner& owner, Hardware& hardware, const Channels& channels,
               const Observers& observers, const std::atomic<bool>& is_run_stopped);

  Engine& get_engine() { return *engine_; }
  Seconds get_planning_time() const { return planning_time_; }
  Seconds get_engine_time() const { return engine_time_; }

  // Names the worker whose thread runs the next passes, or no_worker. If `batches_commands`, the others receive their
  // commands together after each dispatch, which overlaps the cache misses.
  void set_caller(Worker worker, bool batches_commands) {
    own_worker_ = worker;
    batches_commands_ = batches_commands;
  }
  // Whether a worker other than the caller has a command in flight.
  bool has_other_busy_worker() const {
    return busy_workers_.size() > (own_worker_ != no_worker && in_flight_counts_[own_worker_] > 0 ? 1U : 0U);
  }

  // A pass consists of these calls in order. collect_completions() returns whether there are any.
  bool collect_completions();
  bool collect_own_completions(); // An alternative that ignores the workers other than the caller.
  void forward_events(Clock::time_point time);
  void dispatch(); // May be repeated.
  void finish_pass();

  // The workers other than the caller that were sent a command since the list was last cleared.
  std::vector<Worker>& get_recipients() { return recipients_; }
  // Returns when a pass is due for the next timer, if that may have changed since the last call or `is_forced`.
  std::optional<Clock::time_point> take_timer_deadline(bool is_forced);
  bool has_timers() const { return !timers_.empty(); }

  void issue_task(const RunCommand& command) override;
  void issue_transfer(const TransferCommand& command) override;
  void set_timer(Seconds time) override;
  void issue_multicore_task(const RunCommand& command, std::span<const Worker> helpers) override;
  std::optional<Seconds> try_abort_tasks(Worker worker) override;
  void reload_datum(const BufferLocation& location) override;
  bool models_energy() const override { return false; }

private:
  struct UnpublishedCommand {
    Command::Header header;
    Command* command;
    Worker worker;
  };

  detail::Buffer get_buffer(const BufferLocation& location, bool writable) const;
  Command::Header& begin_command(Worker worker, Command& command);
  void send_task(const RunCommand& command, Worker worker, detail::CoreGroup* group, std::uint32_t core_index);
  void send_gpu_task(const RunCommand& command);
  void forward_completion(const Completion& completion);
  void pop_completions(Worker worker);
  void finish_command(Worker worker);
  void forward_event(const EngineEvent& event, Seconds submission);

  const Graph& graph_;
  const Machine& machine_;
  RunOwner& owner_;
  const Channels& channels_;
  const Observers& observers_;
  std::vector<std::byte*> arenas_; // By memory.
  std::vector<Worker> worker_by_memory_;
  std::vector<Worker> gpu_threads_;             // By worker: the owner of a GPU's thread, or no_worker for a CPU.
  std::vector<std::uint32_t> in_flight_counts_; // By worker.
  std::vector<Worker> busy_workers_;            // Those with a command in flight.
  std::vector<Worker> reporting_workers_;       // Those with a completion in this pass.
  std::vector<Worker> recipients_;
  std::vector<const Completion*> completions_; // They are valid until the next dispatch.
  std::vector<UnpublishedCommand> unpublished_commands_;
  std::unique_ptr<GroupTracker> groups_; // Null without multi-core tasks and failures.
  Worker own_worker_ = no_worker;
  bool batches_commands_ = false;

  Clock::time_point origin_;
  Clock::duration elapsed_{};
  Seconds now_ = 0;
  bool is_paused_ = true;
  std::priority_queue<Seconds, std::vector<Seconds>, std::greater<>> timers_;
  bool has_new_deadline_ = false;
  Seconds planning_time_ = 0;
  Seconds engine_time_ = 0;
  std::unique_ptr<Engine> engine_;
};

} // namespace schedlab::execution
