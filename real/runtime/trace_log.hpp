#pragma once

#include "sched/engine/event_recorder.hpp"
#include "sched/workload/growing_graph.hpp"
#include "traces/trace.hpp"

namespace schedlab::library {

// Keeps the whole graph and all events of a Runtime for its trace, under ids that are never reused.
//
// A wait of the application orders the later tasks after those that it waited for. The log records that as a barrier
// task, so that a replay under another policy respects it.
class TraceLog final : public EventSink {
public:
  // `live_graph` is the engine's. It must outlive this object.
  TraceLog(const Graph& live_graph, std::size_t worker_count)
      : live_graph_(live_graph), recorder_(record_, 0, worker_count) {}

  // Each of these copies what the live graph has just gained. A predecessor is an id that begin_task() has returned.
  void add_datum(Datum datum);
  void update_merge(Datum datum) { graph_.get_or_add_datum(datum_ids_[datum]).merge = live_graph_[datum].merge; }
  // Returns the id that the next call of add_task() gives its task.
  Task begin_task();
  void add_task(Task task, std::vector<Task> predecessors);
  void update_scale(Task task) { graph_.set_scale(task_ids_[task], live_graph_.scale(task)); }

  // Returns the tasks without a successor. The caller must make them the predecessors of a barrier or of a wait.
  std::vector<Task> take_exit_tasks();
  bool has_finished(Task task) const { return finish_ranks_[task] != no_index; }
  // `tasks` must have finished.
  void add_wait(std::span<const Task> tasks, Kernel barrier_kernel);
  void add_host_access(Datum datum, bool writes, Seconds time);

  // Takes the totals from `totals`. It can be called once.
  Trace build_trace(const Machine& machine, const Record& totals, const std::string& failure, const RunInfo& run);

  void on_task_ready(Task task, Seconds time) override { recorder_.on_task_ready(task_ids_[task], time); }
  void on_task_committed(Task task, Worker worker, Seconds time) override {
    recorder_.on_task_committed(task_ids_[task], worker, time);
  }
  void on_task_taken_back(Task task) override { recorder_.on_task_taken_back(task_ids_[task]); }
  void on_task_allocated(Task task, Seconds time) override { recorder_.on_task_allocated(task_ids_[task], time); }
  void on_task_launched(Task task, Seconds time) override { recorder_.on_task_launched(task_ids_[task], time); }
  void on_task_finished(Task task, Seconds start, Seconds end, Seconds time) override;
  void on_transfer(const TransferRecord& transfer) override;
  void on_eviction(const EvictionRecord& eviction) override;
  void on_private_datum(Datum id, const PrivateDatum& datum) override;
  void on_private_use(const PrivateUse& use) override {
    recorder_.on_private_use({task_ids_[use.task], {datum_ids_[use.access.datum], use.access.mode}});
  }
  void on_decision(const Decision& /*decision*/) override {} // Replaying them would need the submission times.
  void on_reason(Task task, Seconds time, std::string_view text) override {
    recorder_.on_reason(task_ids_[task], time, text);
  }

private:
  // Until the number of data is known, a private instance has its index plus this as its id.
  static constexpr std::uint32_t first_private_id = 1U << 31U;

  Task append_task(TaskSpec task, std::span<const Access> accesses, std::vector<Task>& predecessors);
  void add_wait_barrier();
  void map_datum(Datum live_id, Datum id);

  const Graph& live_graph_;
  GrowingGraph graph_;
  Record record_;
  EventRecorder recorder_;
  std::vector<Task> task_ids_;   // By live id.
  std::vector<Datum> datum_ids_; // By live id.
  std::vector<bool> is_written_; // By datum.
  std::vector<Access> accesses_;
  // By task: the position of its end in the engine's order. A wait's barrier has that of the task that it follows.
  std::vector<std::uint32_t> finish_ranks_;
  std::uint32_t finished_count_ = 0;
  std::size_t first_unjoined_task_ = 0; // Every earlier task precedes a barrier or a wait.
  std::vector<Task> awaited_tasks_;     // Of the waits since the last task.
  Kernel barrier_kernel_ = no_kernel;
  Task last_wait_barrier_ = no_task;
};

} // namespace schedlab::library
