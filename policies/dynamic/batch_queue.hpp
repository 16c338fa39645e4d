#pragma once

#include <schedlab/core_groups.hpp>
#include <schedlab/policy.hpp>

#include <set>

namespace schedlab {

// A batch scheduler's queue: tasks start in order of their jobs' arrival, and then of becoming ready. A task is
// assigned only to idle workers, and only when all its cores and its RAM are free.
class BatchQueue : public Policy {
public:
  static constexpr Features features = Features::all;

  // While the first task waits, up to `backfill_depth` later tasks may start if they do not delay it.
  BatchQueue(Context& context, std::size_t backfill_depth, bool uses_requested_times);

  void ready(Task task, Worker /*released_by*/) override;
  std::optional<Task> next(Worker worker) override;
  void finished(Task /*task*/, Worker /*worker*/) override { needs_pass_ = true; }
  void aborted(Task /*task*/, Worker /*worker*/) override;
  void worker_down(Worker /*worker*/) override { needs_pass_ = true; }
  void worker_up(Worker /*worker*/) override { needs_pass_ = true; }

private:
  struct QueueEntry {
    Job job;
    std::uint64_t sequence_number;
    Task task;
    auto operator<=>(const QueueEntry&) const = default;
  };
  struct WorkerState {
    Seconds free_time = 0; // The predicted end of the worker's latest task.
    Bytes memory = 0;      // That task's memory demand, on its first worker only.
  };
  // A decision of the latest pass that next() has yet to return.
  struct Assignment {
    QueueEntry entry;
    std::vector<Worker> helpers;
    bool is_backfilled = false;
  };
  // The promise to the first waiting task: its resources are free at `time`, and the extra ones besides.
  struct Reservation {
    Seconds time = never;
    std::uint32_t core_group = no_index;
    Memory host = no_memory;
    Worker pinned = no_worker;
    std::size_t extra_cores = 0;
    Bytes extra_memory = unlimited;
  };
  struct Placement {
    Worker worker = no_worker;
    std::uint32_t core_count = 1;
    Seconds end = never;
  };

  Memory get_host(Worker worker) const { return machine().ram(machine().memory(worker)); }
  // Returns when `worker` is predicted to be idle; `never` while it is down.
  Seconds get_free_time(Worker worker) const;
  Seconds predict_duration(Task task, Worker worker, std::uint32_t core_count) const;
  bool outlasts(const Placement& placement, const Reservation& reservation) const;

  void collect_idle_resources();
  // Returns the placement on idle resources that ends first and respects `reservation`; no_worker if there is none.
  Placement find_placement(Task task, const Reservation& reservation) const;
  void assign_task(const QueueEntry& entry, const Placement& placement, Reservation& reservation);
  Reservation compute_reservation(Task task, std::span<const Worker> workers) const;
  void run_pass();

  std::size_t backfill_depth_;
  bool uses_requested_times_;
  CoreGroups core_groups_{machine()};
  std::set<QueueEntry> queue_;
  std::uint64_t push_count_ = 0;
  bool needs_pass_ = false;
  std::vector<WorkerState> workers_{machine().workers().size()};
  std::vector<std::optional<Assignment>> assignments_{machine().workers().size()}; // By first worker.
  // The idle resources during a pass.
  std::vector<std::vector<Worker>> idle_workers_{core_groups_.get_count()}; // By core group, in ascending order.
  std::vector<std::uint32_t> idle_groups_;                                  // The core groups with an idle worker.
  std::size_t idle_count_ = 0;
  std::vector<Bytes> free_ram_; // By memory; only the entries of hosts are used.
};

} // namespace schedlab
