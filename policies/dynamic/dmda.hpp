#pragma once

#include <schedlab/core_groups.hpp>
#include <schedlab/nearest_task_queue.hpp>
#include <schedlab/policy.hpp>
#include <schedlab/usable_workers.hpp>
#include <schedlab/write_backs.hpp>

#include <unordered_map>

namespace schedlab {

// StarPU's deque model: assigns a ready task to the first worker with minimal alpha × end + beta × transfer.
class Dmda : public Policy {
public:
  static constexpr bool needs_whole_graph = false;
  static constexpr Features features = Features::all;
  struct Variant {
    bool is_data_aware = true;
    bool is_sorted = false;  // Whether the queues are sorted by priority.
    std::int64_t window = 1; // The number of queued tasks that a worker compares by missing bytes.
  };
  explicit Dmda(Context& context, Variant variant = {true, false, 1});
  void ready(Task task, Worker /*released_by*/) override;
  std::optional<Task> next(Worker worker) override;
  void finished(Task task, Worker worker) override;
  void aborted(Task task, Worker worker) override { finished(task, worker); }
  void job_arrived(Job /*job*/) override { write_backs_.add_arrived_tasks(); }
  void worker_down(Worker /*worker*/) override { reassign_tasks(); }
  void worker_up(Worker /*worker*/) override { reassign_tasks(); }
  void arrived(Datum datum, Memory memory) override { invalidate_readers(datum, memory); }
  void left(Datum datum, Memory memory) override { invalidate_readers(datum, memory); }

private:
  struct WorkerState {
    std::pair<WorkerClass, Memory> site;
    Seconds queue_duration = 0;
    // The last result of Context::busy_until(), which does not decrease until the worker finishes a task.
    Seconds min_busy_until = 0;
  };

  std::size_t count_occupied_cores(Task task, Worker worker) const;
  void assign_wide_task(Task task);
  void enqueue_task(Task task, Worker worker, Seconds contribution);
  Task dequeue_task(Worker worker);
  void reassign_tasks();
  void invalidate_readers(Datum datum, Memory memory);

  Variant variant_;
  double alpha_ = 1;
  double beta_ = 0;
  WriteBacks write_backs_{context()};
  std::vector<WorkerState> workers_;
  std::vector<NearestTaskQueue> queues_; // By worker. A task's stamp holds its term of WorkerState::queue_duration.
  std::vector<std::vector<Worker>> comparing_workers_; // By memory; the lists are empty if the window is 1.
  AvailableWorkers available_workers_{context()};
  bool has_limited_ram_ = has_limited_ram(machine());
  CoreGroups core_groups_{machine()};
  // By queued wide task: its terms of WorkerState::queue_duration on the workers that do not have it queued.
  std::unordered_map<Task, std::vector<std::pair<Worker, Seconds>>> helper_contributions_;
};

inline const Parameter alpha_parameter{"alpha", "1", "weight of the predicted finish time"};
inline const Parameter beta_parameter{"beta", "auto",
                                      "weight of the transfer time; auto is 2 x the GPUs that share a link"};

} // namespace schedlab
