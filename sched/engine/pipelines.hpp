#pragma once

#include "sched/engine/coherence.hpp"

#include <bit>

namespace schedlab {

// Moves each worker's committed tasks to the back end. In commit order, a task locks its commuting data, allocates all
// its operands, waits for their values, and is launched.
class Pipelines {
public:
  Pipelines(const Problem& problem, CoherenceManager& coherence, Executor& executor, EventSink* sink,
            std::vector<TaskState>& states);

  bool has_free_slot(Worker worker) const { return (free_slot_bits_[worker / 64] >> (worker % 64) & 1U) != 0; }
  // Returns the first worker with an id of at least `from` that has a free slot, or no_worker.
  Worker find_next_free_worker(std::size_t from) const {
    for (std::size_t word = from / 64; word < free_slot_bits_.size(); ++word, from = 0) {
      if (const std::uint64_t bits = free_slot_bits_[word] >> (from % 64); bits != 0) {
        return Worker(word * 64 + from % 64 + static_cast<std::size_t>(std::countr_zero(bits)));
      }
    }
    return no_worker;
  }
  std::span<const Task> get_committed_tasks(Worker worker) const { return pipelines_[worker].tasks; }
  std::span<const Task> get_launched_tasks(Worker worker) const {
    return get_committed_tasks(worker).first(pipelines_[worker].launched_count);
  }
  // Returns the earliest possible start of the worker's first task, or `never` until that task is launched.
  Seconds get_front_start_time(Worker worker) const { return pipelines_[worker].front_start_time; }
  bool has_waiting_tasks() const { return !waiting_workers_.empty(); }
  std::size_t get_running_count() const { return running_count_; }

  void commit_task(Task task, Worker worker, Seconds now);
  // Commits a task that allocates nothing until release_task().
  void commit_held_task(Task task, Worker worker);
  // The task will run on `helpers` too, which must stay valid until it leaves the pipeline. advance_all() must follow.
  void release_task(Task task, Worker worker, std::span<const Worker> helpers);
  void take_back(Task task, Worker worker);
  // Removes the worker's last task, which must be launched, and leaves its operands as they were before that. An
  // operand that it only writes has no value afterwards.
  void abort_last_task(Worker worker);
  // Drops the partial values of the open reduction of `datum`. No committed task may use them.
  void discard_partials(Datum datum);
  // A worker has no free slot until unblock_worker() has been called as often as block_worker().
  void block_worker(Worker worker);
  void unblock_worker(Worker worker);
  // Advances every task that is not launched until it blocks.
  void advance_all(Seconds now);
  // Finishes the worker's first task, and returns it.
  Task finish_task(Worker worker, Seconds now);

private:
  struct OperandUse {
    Replica* replica;
    Mode mode;
    bool is_exclusive; // No transfer of the datum may be in flight while the task runs.
  };

  struct Slot {
    std::vector<OperandUse> uses;
    std::vector<Operand> operands;
    bool has_begun = false;          // It is registered as a writer, and has acquired the allocation lock.
    bool is_pinned = false;          // False again while the device is emptied for it.
    std::size_t allocated_count = 0; // The leading uses that are allocated.
    std::size_t ready_count = 0;     // The leading uses that are known to await no transfer.
    bool is_held = false;            // See commit_held_task().
    std::span<const Worker> helpers;
  };

  struct Pipeline {
    std::vector<Task> tasks;
    std::vector<std::unique_ptr<Slot>> slots; // As many as the lookahead; the first tasks.size() are in use.
    Memory memory{0};
    DeviceAllocator* allocator = nullptr; // Null if `memory` is a RAM.
    std::size_t launched_count = 0;
    std::size_t allocated_count = 0;
    Seconds front_start_time = never;
    bool is_waiting = false; // Whether the worker is in waiting_workers_.
    std::uint32_t block_count = 0;
    std::uint64_t free_slot_bit = 0; // The worker's bit in free_slot_bits_, or 0 while it is blocked.
  };

  Slot& append_task(Task task, Worker worker);
  std::size_t find_task_index(Task task, Worker worker) const;
  void mark_waiting(Worker worker);
  bool try_bind_in_place(Task task, Slot& slot) const;
  void bind_operands(Task task, Worker worker, Slot& slot);
  void advance_pipeline(Worker worker, Seconds now);
  bool try_begin_allocation(Slot& slot, Worker worker);
  bool allocate_operands(Slot& slot, Worker worker);
  void set_pinned(Slot& slot, bool is_pinned);
  bool can_launch(Slot& slot) const;
  void record_allocation(Pipeline& pipeline, Seconds now);
  void begin_operand_uses(Task task, Slot& slot);
  void end_operand_uses(Slot& slot);
  void launch_task(Worker worker, Seconds now, std::span<const Worker> helpers = {});
  void remove_task(Worker worker, std::size_t index);

  const Graph& graph_;
  CoherenceManager& coherence_;
  Executor& executor_;
  EventSink* sink_; // Null if nothing observes the run.
  std::vector<TaskState>& states_;
  bool has_single_memory_;
  std::vector<Pipeline> pipelines_;
  std::vector<std::uint64_t> free_slot_bits_;
  std::vector<Worker> waiting_workers_;          // Workers with a task that is not launched.
  std::map<Datum, std::vector<Datum>> partials_; // By datum: the private instances of its open reduction.
  std::size_t running_count_ = 0;
};

} // namespace schedlab
