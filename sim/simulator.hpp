#pragma once

#include "sched/engine/engine.hpp"
#include "sched/machine/topology.hpp"
#include "sim/event_queue.hpp"
#include "sim/overheads.hpp"
#include "sim/shared_resources.hpp"

#include <deque>

namespace schedlab::sim {

// Executes the engine's commands in simulated time. A machine without links needs only the event queue, so any number
// of such simulators can exist in a process. Others use SimGrid, which allows one platform and one run at a time.
class Simulator final : public Executor {
public:
  // Constructs the policy. The arguments must outlive this object.
  Simulator(const Problem& problem, const DurationModel& durations,
            decltype(&make_shared_resources) make_resources = make_shared_resources);

  Engine& get_engine() { return *engine_; }
  // Advances time until the engine offers a slot, and returns that worker; no_worker once the run is complete. The
  // caller must pass it to Engine::make_offer(). Both throw a RunError if the run fails.
  Worker advance_to_offer();
  // Advances time to the next events, and passes them to the engine. A command must be pending.
  void advance_to_events();
  // Lets the policy answer every remaining offer. A RunError becomes Record::failure.
  Record run_to_completion();

  // Advances time until no command is pending, so that SimGrid is idle for the next run. The engine is not notified.
  void discard_commands();

  void issue_task(const RunCommand& command) override;
  void issue_transfer(const TransferCommand& command) override;
  void set_timer(Seconds time) override;
  void issue_multicore_task(const RunCommand& command, std::span<const Worker> helpers) override;
  std::optional<Seconds> try_abort_tasks(Worker worker) override;
  bool can_set_pstate() const override { return !has_profiles_; }
  void set_speed_factor(Memory memory, double factor) override;

private:
  struct Transfer {
    std::uint32_t id;
    Datum datum;
    Memory from;
    Memory to;
    Bytes bytes;
    Seconds earliest_start;
    Seconds latency = 0; // Remains 0 if SimGrid charges it.
    std::optional<RecordedTransfer> recorded{};
  };

  // A FIFO of transfers: those on a serial link, or else those of one of the engine's channels.
  struct Channel {
    std::vector<Transfer> queue; // The first is in progress.
    Seconds start = 0;
    Seconds previous_end = -never;
    bool is_in_extra_latency = false; // See extra_latencies_.
  };

  // A task that SimGrid executes, on a platform with profiles.
  struct ProfiledTask {
    Task task = no_task;
    Seconds start = 0;
    Seconds duration = 0;
  };

  struct ScheduledEvent {
    enum class Kind : std::uint8_t {
      report,           // `event` reaches the engine.
      task_start,       // The ProfiledTask of `driver` starts.
      gpu_task_start,   // The first task of `driver`, whose GPU has a variable speed, starts.
      task_end,         // The earliest end of the task of `event`.
      transfer_arrival, // The first entry of arrivals_ joins its channel.
      transfer_start,   // The latency of the transfer of `channel` has passed.
      transfer_end,     // A transfer of `channel` that SimGrid does not model ends.
      detection,        // The thread of `driver` detects `event`.
    };
    Kind kind;
    Worker driver = no_worker;
    std::uint32_t channel = 0;
    std::uint32_t generation = 0; // A task event is cancelled once this differs from generations_[driver].
    EngineEvent event{};
  };

  Seconds compute_duration(const RunCommand& command) const;
  void launch_task(const RunCommand& command, double duration_factor);
  void schedule_task_end(Worker worker, Overheads::Interval interval);
  void begin_next_task(Worker worker);
  void update_gpu_tasks(Worker worker);
  void handle_task_event(const ScheduledEvent& scheduled);

  bool is_latency_only(const Transfer& transfer) const;
  void enqueue_transfer(std::uint32_t channel, const Transfer& transfer);
  void schedule_first_transfer(std::uint32_t channel);
  void start_transfer(std::uint32_t channel);
  void complete_transfer(std::uint32_t channel);

  void schedule_detection(Seconds delay, Worker driver, const EngineEvent& event);
  void detect_event(Worker driver, const EngineEvent& event);
  void schedule_report(Seconds time, const EngineEvent& event);
  void report_event(const EngineEvent& event);
  void handle_event(const ScheduledEvent& scheduled);

  bool step_until(Seconds deadline);
  void collect_batch();
  void deliver_batch();

  const Problem& problem_;
  const DurationModel& durations_;
  const Machine& machine_;
  Topology topology_;
  Overheads overheads_;
  Completions completions_;
  std::unique_ptr<SharedResources> resources_; // Null on a machine without links.
  bool has_profiles_ = false;
  bool is_stepping_ = false; // Remains set if a step throws, after which SimGrid never becomes idle.
  Seconds now_ = 0;
  EventQueue<ScheduledEvent> queue_;
  std::vector<ProfiledTask> profiled_tasks_;           // By worker.
  std::vector<std::uint32_t> generations_;             // By worker.
  std::vector<std::vector<Worker>> workers_by_memory_; // Empty until a pstate changes.
  std::deque<Channel> channels_;                       // By link, and then by TransferCommand::channel.
  std::map<std::pair<Memory, Memory>, std::uint32_t> serial_channels_;
  std::map<std::pair<Memory, Memory>, double> drift_factors_;
  std::map<std::pair<Memory, Memory>, Seconds> extra_latencies_;        // See DurationModel::has_version_0_2_timing.
  std::multimap<Seconds, std::pair<std::uint32_t, Transfer>> arrivals_; // At serial links.
  std::vector<EngineEvent> batch_;
  std::size_t pending_command_count_ = 0;
  Seconds planning_time_ = 0;
  std::unique_ptr<Engine> engine_;
};

} // namespace schedlab::sim
