#include "sched/engine/pipelines.hpp"

#include <algorithm>
#include <cassert>

namespace schedlab {
namespace {

bool writes_replica(Mode mode) { return changes_value(mode) || is_private(mode); }

} // namespace

Pipelines::Pipelines(const Problem& problem, CoherenceManager& coherence, Executor& executor, EventSink* sink,
                     std::vector<TaskState>& states)
    : graph_(problem.graph), coherence_(coherence), executor_(executor), sink_(sink), states_(states),
      has_single_memory_(problem.machine.memory_list.size() == 1 && coherence.find_allocator(Memory{0}) == nullptr),
      pipelines_(problem.machine.worker_list.size()), free_slot_bits_((pipelines_.size() + 63) / 64) {
  for (const Worker worker : problem.machine.workers()) {
    Pipeline& pipeline = pipelines_[worker];
    pipeline.memory = problem.machine.memory(worker);
    pipeline.allocator = coherence.find_allocator(pipeline.memory);
    pipeline.slots.resize(problem.machine.lookahead(worker));
    std::ranges::generate(pipeline.slots, [] { return std::make_unique<Slot>(); });
    pipeline.free_slot_bit = std::uint64_t{1} << (worker % 64);
    free_slot_bits_[worker / 64] |= pipeline.free_slot_bit;
  }
}

[[gnu::always_inline]] inline Pipelines::Slot& Pipelines::append_task(Task task, Worker worker) {
  Pipeline& pipeline = pipelines_[worker];
  assert(pipeline.tasks.size() < pipeline.slots.size() && "the worker has a free slot");
  Slot& slot = *pipeline.slots[pipeline.tasks.size()];
  pipeline.tasks.push_back(task);
  if (pipeline.tasks.size() == pipeline.slots.size()) {
    free_slot_bits_[worker / 64] &= ~pipeline.free_slot_bit;
  }
  return slot;
}

inline void Pipelines::mark_waiting(Worker worker) {
  if (!std::exchange(pipelines_[worker].is_waiting, true)) {
    waiting_workers_.push_back(worker);
  }
}

void Pipelines::commit_task(Task task, Worker worker, Seconds now) {
  Pipeline& pipeline = pipelines_[worker];
  const bool is_next_to_launch = pipeline.launched_count == pipeline.tasks.size();
  Slot& slot = append_task(task, worker);
  if (has_single_memory_ && is_next_to_launch && try_bind_in_place(task, slot)) {
    record_allocation(pipeline, now);
    launch_task(worker, now);
    return;
  }
  bind_operands(task, worker, slot);
  advance_pipeline(worker, now);
  if (pipeline.launched_count < pipeline.tasks.size()) {
    mark_waiting(worker);
  }
}

void Pipelines::commit_held_task(Task task, Worker worker) {
  Slot& slot = append_task(task, worker);
  bind_operands(task, worker, slot);
  slot.is_held = true;
  mark_waiting(worker);
}

void Pipelines::release_task(Task task, Worker worker, std::span<const Worker> helpers) {
  Slot& slot = *pipelines_[worker].slots[find_task_index(task, worker)];
  slot.is_held = false;
  slot.helpers = helpers;
}

std::size_t Pipelines::find_task_index(Task task, Worker worker) const {
  const std::vector<Task>& tasks = pipelines_[worker].tasks;
  return static_cast<std::size_t>(std::ranges::find(tasks, task) - tasks.begin());
}

void Pipelines::block_worker(Worker worker) {
  Pipeline& pipeline = pipelines_[worker];
  ++pipeline.block_count;
  free_slot_bits_[worker / 64] &= ~std::exchange(pipeline.free_slot_bit, 0);
}

void Pipelines::unblock_worker(Worker worker) {
  Pipeline& pipeline = pipelines_[worker];
  --pipeline.block_count;
  if (pipeline.block_count == 0) {
    pipeline.free_slot_bit = std::uint64_t{1} << (worker % 64);
    free_slot_bits_[worker / 64] |= pipeline.tasks.size() < pipeline.slots.size() ? pipeline.free_slot_bit : 0;
  }
}

// In a machine's only memory, a datum that has a value needs no coherence work, unless the access takes a lock or uses
// a private instance.
[[gnu::always_inline]] inline bool Pipelines::try_bind_in_place(Task task, Slot& slot) const {
  slot.uses.clear();
  const std::span<const Access> accesses = graph_.accesses(task);
  slot.operands.resize(accesses.size());
  Operand* operand = slot.operands.data();
  for (const auto [datum, mode] : accesses) {
    if ((mode != Mode::read && mode != Mode::write && mode != Mode::read_write) ||
        !coherence_.holds(datum, Memory{0})) {
      return false;
    }
    *operand++ = {{datum}, mode};
  }
  return true;
}

void Pipelines::bind_operands(Task task, Worker worker, Slot& slot) {
  const Memory memory = pipelines_[worker].memory;
  slot.uses.clear();
  slot.has_begun = slot.is_held = false;
  slot.helpers = {};
  slot.allocated_count = slot.ready_count = 0;
  for (const auto [datum, mode] : graph_.accesses(task)) {
    const Datum used = is_private(mode) ? coherence_.get_private_instance(datum, worker) : datum;
    slot.uses.push_back({&coherence_.get_replica(used, memory), mode, writes_replica(mode)});
  }
  if (!slot.uses.empty() && slot.uses.front().mode == Mode::merge) {
    // Sorting by owner makes the order of a floating-point sum depend only on the placement.
    auto& partials = partials_[slot.uses.front().replica->datum];
    std::ranges::sort(partials, {}, [&](Datum partial) {
      return coherence_.get_location(coherence_.get_replica(partial, memory)).owner;
    });
    for (const Datum partial : partials) {
      slot.uses.push_back({&coherence_.get_replica(partial, memory), Mode::read, true});
    }
  }
}

void Pipelines::advance_all(Seconds now) {
  // One worker's allocation may release the lock that another waits for.
  for (bool should_repeat = true; should_repeat;) {
    should_repeat = false;
    std::erase_if(waiting_workers_, [&](Worker worker) {
      Pipeline& pipeline = pipelines_[worker];
      const bool held_lock = pipeline.allocator != nullptr && pipeline.allocator->get_lock_owner() == worker;
      advance_pipeline(worker, now);
      should_repeat = should_repeat || (held_lock && pipeline.allocator->get_lock_owner() == no_worker);
      pipeline.is_waiting = pipeline.launched_count < pipeline.tasks.size();
      return !pipeline.is_waiting;
    });
  }
}

void Pipelines::advance_pipeline(Worker worker, Seconds now) {
  Pipeline& pipeline = pipelines_[worker];
  for (;;) {
    if (pipeline.launched_count < pipeline.allocated_count && can_launch(*pipeline.slots[pipeline.launched_count])) {
      Slot& slot = *pipeline.slots[pipeline.launched_count];
      begin_operand_uses(pipeline.tasks[pipeline.launched_count], slot);
      launch_task(worker, now, slot.helpers);
    } else if (pipeline.allocated_count < pipeline.tasks.size() &&
               allocate_operands(*pipeline.slots[pipeline.allocated_count], worker)) {
      record_allocation(pipeline, now);
    } else {
      return;
    }
  }
}

// Locks the task's commuting data and its device's allocator atomically, which prevents deadlock.
bool Pipelines::try_begin_allocation(Slot& slot, Worker worker) {
  DeviceAllocator* allocator = pipelines_[worker].allocator;
  const auto is_locked = [&](const OperandUse& use) {
    return use.mode == Mode::commute && coherence_.has_writer(use.replica->datum);
  };
  if (slot.is_held || (allocator != nullptr && allocator->get_lock_owner() != no_worker) ||
      std::ranges::any_of(slot.uses, is_locked)) {
    return false;
  }
  if (allocator != nullptr) {
    allocator->set_lock_owner(worker);
  }
  for (const OperandUse& use : slot.uses) {
    if (use.is_exclusive) {
      coherence_.add_writer(use.replica->datum);
    }
  }
  set_pinned(slot, true);
  slot.has_begun = true;
  return true;
}

bool Pipelines::allocate_operands(Slot& slot, Worker worker) {
  DeviceAllocator* allocator = pipelines_[worker].allocator;
  if (!slot.has_begun && !try_begin_allocation(slot, worker)) {
    return false;
  }
  if (!slot.is_pinned) {
    if (!coherence_.evict_all(pipelines_[worker].memory)) {
      return false;
    }
    set_pinned(slot, true);
    std::vector<OperandUse> packed = slot.uses;
    std::ranges::stable_sort(packed, std::greater{},
                             [](const OperandUse& use) { return Arena::get_alignment(use.replica->bytes); });
    for (const OperandUse& use : packed) {
      coherence_.try_allocate(*use.replica);
    }
  }
  for (; slot.allocated_count < slot.uses.size(); ++slot.allocated_count) {
    const OperandUse& use = slot.uses[slot.allocated_count];
    if (!coherence_.try_allocate(*use.replica)) {
      if (allocator == nullptr || !allocator->is_fragmented(slot.uses.size())) {
        return false;
      }
      // The task's own operands fragment the free memory: evict everything and allocate them again.
      set_pinned(slot, false);
      slot.allocated_count = 0;
      return allocate_operands(slot, worker);
    }
    if (needs_value(use.mode) || use.mode == Mode::reduce) {
      coherence_.fetch(*use.replica, TransferCause::demand);
    }
  }
  if (allocator != nullptr) {
    allocator->set_lock_owner(no_worker);
  }
  return true;
}

void Pipelines::set_pinned(Slot& slot, bool is_pinned) {
  slot.is_pinned = is_pinned;
  for (const OperandUse& use : slot.uses) {
    is_pinned ? coherence_.pin(*use.replica) : coherence_.unpin(*use.replica);
  }
}

bool Pipelines::can_launch(Slot& slot) const {
  for (; slot.ready_count < slot.uses.size(); ++slot.ready_count) {
    if (slot.uses[slot.ready_count].replica->state == ReplicaState::incoming) {
      return false;
    }
  }
  return std::ranges::all_of(slot.uses, [&](const OperandUse& use) {
    return !use.is_exclusive || coherence_.has_no_transfers(use.replica->datum);
  });
}

inline void Pipelines::record_allocation(Pipeline& pipeline, Seconds now) {
  if (sink_ != nullptr) {
    sink_->on_task_allocated(pipeline.tasks[pipeline.allocated_count], now);
  }
  ++pipeline.allocated_count;
}

void Pipelines::begin_operand_uses(Task task, Slot& slot) {
  slot.operands.clear();
  for (const OperandUse& use : slot.uses) {
    assert(use.replica->is_allocated() && use.replica->pin_count > 0 &&
           "each operand is allocated and pinned at launch");
    assert((!needs_value(use.mode) || use.replica->is_valid()) && "each input is valid at launch");
    const bool needs_identity_fill = use.mode == Mode::reduce && !use.replica->is_valid();
    const Operand& operand =
        slot.operands.emplace_back(Operand{coherence_.get_location(*use.replica), use.mode, needs_identity_fill});
    if (needs_identity_fill) {
      partials_[operand.location.datum].push_back(use.replica->datum);
    }
    if (sink_ != nullptr && operand.location.owner != no_worker) {
      const Mode written = use.mode == Mode::reduce && !needs_identity_fill ? Mode::read_write : Mode::write;
      sink_->on_private_use({task, {use.replica->datum, use.mode == Mode::read ? Mode::read : written}});
    }
    if (writes_replica(use.mode)) {
      coherence_.begin_write(*use.replica);
    }
  }
}

[[gnu::always_inline]] inline void Pipelines::launch_task(Worker worker, Seconds now, std::span<const Worker> helpers) {
  Pipeline& pipeline = pipelines_[worker];
  const Task task = pipeline.tasks[pipeline.launched_count];
  const Slot& slot = *pipeline.slots[pipeline.launched_count];
  if (pipeline.launched_count++ == 0) {
    pipeline.front_start_time = now;
  }
  if (sink_ != nullptr) {
    sink_->on_task_launched(task, now);
  }
  states_[task] = TaskState::launched;
  ++running_count_;
  if (helpers.empty()) {
    executor_.issue_task({task, worker, slot.operands});
  } else {
    executor_.issue_multicore_task({task, worker, slot.operands}, helpers);
  }
}

void Pipelines::end_operand_uses(Slot& slot) {
  set_pinned(slot, false);
  for (const OperandUse& use : slot.uses) {
    if (writes_replica(use.mode)) {
      coherence_.end_write(*use.replica);
    } else if (use.is_exclusive) {
      coherence_.remove_writer(use.replica->datum);
      coherence_.discard_instance(use.replica->datum);
    }
    if (use.mode == Mode::scratch && use.replica->pin_count == 0) {
      coherence_.discard_instance(use.replica->datum);
    } else if (use.mode == Mode::merge) {
      partials_[use.replica->datum].clear();
    }
  }
}

Task Pipelines::finish_task(Worker worker, Seconds now) {
  Pipeline& pipeline = pipelines_[worker];
  assert(0 < pipeline.launched_count && pipeline.launched_count <= pipeline.allocated_count &&
         pipeline.allocated_count <= pipeline.tasks.size());
  const Task task = pipeline.tasks.front();
  Slot& slot = *pipeline.slots.front();
  if (!slot.uses.empty()) {
    end_operand_uses(slot);
  }
  --pipeline.launched_count;
  --running_count_;
  pipeline.front_start_time = now;
  if (pipeline.launched_count == 0) {
    pipeline.front_start_time = never;
  }
  remove_task(worker, 0);
  return task;
}

void Pipelines::take_back(Task task, Worker worker) {
  Pipeline& pipeline = pipelines_[worker];
  const std::size_t index = find_task_index(task, worker);
  Slot& slot = *pipeline.slots[index];
  if (slot.has_begun) {
    if (index == pipeline.allocated_count && pipeline.allocator != nullptr) {
      pipeline.allocator->set_lock_owner(no_worker);
    }
    if (slot.is_pinned) {
      set_pinned(slot, false);
    }
    for (const OperandUse& use : slot.uses) {
      if (use.is_exclusive) {
        coherence_.remove_writer(use.replica->datum);
      }
      if (use.mode == Mode::scratch && use.replica->pin_count == 0 && coherence_.has_no_transfers(use.replica->datum)) {
        coherence_.discard_instance(use.replica->datum);
      }
    }
  }
  remove_task(worker, index);
}

void Pipelines::abort_last_task(Worker worker) {
  Pipeline& pipeline = pipelines_[worker];
  assert(pipeline.launched_count == pipeline.tasks.size());
  Slot& slot = *pipeline.slots[pipeline.launched_count - 1];
  set_pinned(slot, false);
  for (std::size_t index = 0; index < slot.uses.size(); ++index) {
    const OperandUse& use = slot.uses[index];
    const Datum datum = use.replica->datum;
    const auto reads_datum = [&](const OperandUse& other) {
      return other.replica == use.replica && needs_value(other.mode);
    };
    if (writes_replica(use.mode)) {
      coherence_.abort_write(*use.replica, use.mode != Mode::write || std::ranges::any_of(slot.uses, reads_datum));
    } else if (use.is_exclusive) {
      coherence_.remove_writer(datum);
    }
    if (slot.operands[index].needs_identity_fill) {
      std::erase(partials_[slot.operands[index].location.datum], datum);
      coherence_.discard_instance(datum);
    } else if (use.mode == Mode::scratch && use.replica->pin_count == 0) {
      coherence_.discard_instance(datum);
    }
  }
  --pipeline.launched_count;
  --running_count_;
  if (pipeline.launched_count == 0) {
    pipeline.front_start_time = never;
  }
  remove_task(worker, pipeline.launched_count);
}

void Pipelines::discard_partials(Datum datum) {
  for (const Datum partial : std::exchange(partials_[datum], {})) {
    coherence_.drop_datum(partial);
  }
}

inline void Pipelines::remove_task(Worker worker, std::size_t index) {
  Pipeline& pipeline = pipelines_[worker];
  pipeline.allocated_count -= index < pipeline.allocated_count ? 1 : 0;
  for (; index + 1 < pipeline.tasks.size(); ++index) {
    pipeline.tasks[index] = pipeline.tasks[index + 1];
    std::swap(pipeline.slots[index], pipeline.slots[index + 1]);
  }
  pipeline.tasks.pop_back();
  free_slot_bits_[worker / 64] |= pipeline.free_slot_bit;
}

} // namespace schedlab
