#include "real/execution/engine_driver.hpp"

namespace schedlab::execution {

namespace {

// The worker has read these, and its next command will overwrite them.
void prefetch_payload(const Command& command) {
  constexpr std::size_t max_buffer_count = 4;
  prefetch_for_write(command.argument.data());
  for (const detail::Buffer& buffer :
       std::span(command.buffers).first(std::min(command.buffers.size(), max_buffer_count))) {
    prefetch_for_write(&buffer.writable);
  }
  prefetch_for_write(command.buffers.data());
}

} // namespace

EngineDriver::EngineDriver(const Problem& problem, RunOwner& owner, Hardware& hardware, const Channels& channels,
                           const Observers& observers, const std::atomic<bool>& is_run_stopped)
    : graph_(problem.graph), machine_(problem.machine), owner_(owner), channels_(channels), observers_(observers),
      arenas_(problem.machine.memories().size()), worker_by_memory_(arenas_.size(), no_worker),
      gpu_threads_(channels.size(), no_worker), in_flight_counts_(channels.size()) {
  for (const Worker worker : problem.machine.workers()) {
    if (hardware[worker].gpu) {
      gpu_threads_[worker] = hardware[worker].thread_owner;
      worker_by_memory_[problem.machine.memory(worker)] =
          std::min(worker_by_memory_[problem.machine.memory(worker)], worker);
      arenas_[problem.machine.memory(worker)] = hardware[worker].gpu->get_arena();
    }
  }
  if (graph_.has_multicore_tasks() || machine_.has_failures()) {
    groups_ = std::make_unique<GroupTracker>(channels.size(), is_run_stopped);
  }
  const auto start = Clock::now();
  engine_ = std::make_unique<Engine>(problem, *this);
  planning_time_ = compute_elapsed_time(start, Clock::now());
}

bool EngineDriver::collect_completions() {
  completions_.clear();
  if (busy_workers_.size() > 2) {
    for (const Worker worker : busy_workers_) {
      channels_[worker]->completions.prefetch_item();
    }
  }
  std::erase_if(busy_workers_, [&](Worker worker) {
    if (channels_[worker]->completions.has_item()) {
      pop_completions(worker);
      if (worker != own_worker_) {
        prefetch_payload(channels_[worker]->commands.peek_unreserved_item());
      }
    }
    return in_flight_counts_[worker] == 0;
  });
  return !completions_.empty();
}

bool EngineDriver::collect_own_completions() {
  if (!channels_[own_worker_]->completions.has_item()) {
    return false;
  }
  completions_.clear();
  pop_completions(own_worker_);
  if (in_flight_counts_[own_worker_] == 0) { // It is usually last, because it got the latest command.
    *std::find(busy_workers_.rbegin(), busy_workers_.rend(), own_worker_) = busy_workers_.back();
    busy_workers_.pop_back();
  }
  return true;
}

inline void EngineDriver::pop_completions(Worker worker) {
  reporting_workers_.push_back(worker);
  RingBuffer<Completion>& completions = channels_[worker]->completions;
  do {
    completions_.push_back(&completions.pop());
  } while (--in_flight_counts_[worker] > 0 && completions.has_item());
}

void EngineDriver::forward_events(Clock::time_point time) {
  if (!is_paused_) {
    elapsed_ = time - origin_;
    now_ = std::chrono::duration<double>(elapsed_).count();
    engine_->set_time(now_);
  }
  if (observers_.event_batches != nullptr) {
    observers_.event_batches->push_back({now_});
  }
  for (const Completion* completion : completions_) {
    if (!groups_) [[likely]] {
      forward_completion(*completion);
    } else if (const std::optional<Completion> merged = groups_->merge_completion(*completion)) {
      forward_completion(merged.value());
    }
  }
  while (!timers_.empty() && timers_.top() <= now_) {
    timers_.pop();
    has_new_deadline_ = true;
    forward_event({EngineEvent::Kind::timer_fired}, 0);
  }
}

inline void EngineDriver::forward_completion(const Completion& completion) {
  const auto& [kind, id, start, end, submission] = completion;
  const bool is_timed = end != Clock::time_point{};
  forward_event({kind, id, is_timed ? compute_elapsed_time(origin_, start) : now_,
                 is_timed ? compute_elapsed_time(origin_, end) : now_},
                submission);
}

void EngineDriver::forward_event(const EngineEvent& event, Seconds submission) {
  if (observers_.event_batches != nullptr) {
    observers_.event_batches->back().events.push_back(event);
  }
  if (const Task task = engine_->handle_event(event); submission > 0) {
    owner_.set_submission_time(task, submission);
  }
}

void EngineDriver::dispatch() {
  if (is_paused_ && !engine_->is_done()) {
    is_paused_ = false;
    has_new_deadline_ = true;
    origin_ = Clock::now() - elapsed_;
    if (observers_.origin != nullptr) {
      *observers_.origin = origin_;
    }
  }
  engine_->dispatch();
  for (const UnpublishedCommand& command : unpublished_commands_) {
    prefetch_for_write(command.command);
  }
  for (const UnpublishedCommand& command : unpublished_commands_) {
    command.command->header = command.header;
    channels_[command.worker]->commands.publish_item();
  }
  unpublished_commands_.clear();
}

void EngineDriver::finish_pass() {
  for (const Worker worker : reporting_workers_) {
    if (WorkerChannel& channel = *channels_[worker]; in_flight_counts_[worker] == 0 || !channel.has_one_slot) {
      channel.consumed_count.store(channel.completions.get_pop_count(), std::memory_order_release);
    }
  }
  reporting_workers_.clear();
  if (observers_.measures_engine_time && !is_paused_) {
    engine_time_ += compute_elapsed_time(origin_ + elapsed_, Clock::now());
  }
  is_paused_ = busy_workers_.empty() && engine_->is_done();
}

std::optional<Clock::time_point> EngineDriver::take_timer_deadline(bool is_forced) {
  if (timers_.empty() || is_paused_ || !(std::exchange(has_new_deadline_, false) || is_forced)) {
    return std::nullopt;
  }
  constexpr Seconds max_delay = 3600; // Prevents an overflow.
  return origin_ + elapsed_ +
         std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(std::min(timers_.top() - now_, max_delay)));
}

inline detail::Buffer EngineDriver::get_buffer(const BufferLocation& location, bool writable) const {
  const Storage& storage = owner_.get_storage(location.datum);
  if (location.memory != 0) {
    return make_packed_buffer(storage, arenas_[location.memory] + location.offset, writable);
  }
  return location.owner == no_worker
             ? make_host_buffer(storage, writable)
             : make_packed_buffer(storage, owner_.get_private_buffer(location.datum, location.owner), writable);
}

// Sends `command` to `worker`, which is one of the cores of `group`, if there is one.
[[gnu::always_inline]] inline void EngineDriver::send_task(const RunCommand& command, Worker worker,
                                                           detail::CoreGroup* group, std::uint32_t core_index) {
  const std::span<const Operand> operands = command.operands;
  Command& item = channels_[worker]->commands.reserve_item();
  Command::Header& header = begin_command(worker, item);
  const RunOwner::TaskCode task = owner_.get_task_code(command.task);
  header.code = task.code;
  header.argument_type = task.argument.type;
  header.task = command.task;
  header.id = task.id;
  header.indices = graph_.indices(command.task);
  header.buffer_count = static_cast<std::uint32_t>(operands.size());
  header.argument_size = static_cast<std::uint8_t>(task.argument.bytes.size());
  header.is_merge = !operands.empty() && operands.front().mode == Mode::merge;
  header.has_identity_fills = false;
  header.has_group = group != nullptr;
  if (group != nullptr) {
    item.group = group;
    item.core_index = core_index;
  }
  if (task.argument.type != nullptr) {
    std::ranges::copy(task.argument.bytes, item.argument.begin());
  }
  if (item.buffers.size() < operands.size()) {
    item.buffers.resize(operands.size());
  }
  header.buffers = item.buffers.data();
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Operand& operand = operands[index];
    item.buffers[index] = get_buffer(operand.location, operand.mode != Mode::read);
    if (operand.needs_identity_fill) {
      if (!std::exchange(header.has_identity_fills, true)) {
        item.identity_fills.clear();
      }
      item.identity_fills.push_back({&owner_.get_storage(operand.location.datum), item.buffers[index].data});
    }
  }
  finish_command(worker);
}

[[gnu::noinline]] void EngineDriver::send_gpu_task(const RunCommand& command) {
  const Worker thread_owner = gpu_threads_[command.worker];
  channels_[thread_owner]->commands.peek_unreserved_item().stream = command.worker;
  send_task(command, thread_owner, nullptr, 0);
}

void EngineDriver::issue_task(const RunCommand& command) {
  if (groups_ && machine_.kind(command.worker) == WorkerKind::cpu) [[unlikely]] {
    issue_multicore_task(command, {});
    return;
  }
  if (observers_.commands != nullptr) {
    observers_.commands->issue_task(command);
  }
  if (gpu_threads_[command.worker] != no_worker) {
    send_gpu_task(command);
  } else {
    send_task(command, command.worker, nullptr, 0);
  }
}

[[gnu::noinline]] void EngineDriver::issue_multicore_task(const RunCommand& command, std::span<const Worker> helpers) {
  if (observers_.commands != nullptr) {
    observers_.commands->issue_task(command);
  }
  detail::CoreGroup& group = groups_->add_task(command.worker, helpers);
  for (std::uint32_t index = 0; index <= helpers.size(); ++index) {
    send_task(command, index == 0 ? command.worker : helpers[index - 1], &group, index);
  }
}

std::optional<Seconds> EngineDriver::try_abort_tasks(Worker worker) {
  const detail::CoreGroup* group = groups_->try_abort_tasks(worker);
  if (group == nullptr) {
    return std::nullopt;
  }
  const std::optional<Clock::time_point> start = group->get_start_time();
  return start ? compute_elapsed_time(origin_, start.value()) : never;
}

void EngineDriver::reload_datum(const BufferLocation& location) {
  initialise_storage(owner_.get_storage(location.datum));
}

void EngineDriver::issue_transfer(const TransferCommand& command) {
  if (observers_.commands != nullptr) {
    observers_.commands->issue_transfer(command);
  }
  const Worker worker = worker_by_memory_[command.to.memory == 0 ? command.from.memory : command.to.memory];
  const detail::Buffer from = get_buffer(command.from, false);
  const detail::Buffer to = get_buffer(command.to, true);
  const std::size_t element_size = owner_.get_storage(command.from.datum).element_size;
  Command& item = channels_[worker]->commands.reserve_item();
  item.transfer_id = command.id;
  item.transfer_queue = Gpu::select_queue(command.from.memory, command.to.memory);
  item.transfer = {from.data,
                   from.shape.stride * element_size,
                   to.data,
                   to.shape.stride * element_size,
                   from.shape.rows * element_size,
                   from.shape.columns};
  begin_command(worker, item).task = no_task;
  finish_command(worker);
}

void EngineDriver::set_timer(Seconds time) {
  timers_.push(time);
  has_new_deadline_ = true;
}

// Returns the header to fill in.
Command::Header& EngineDriver::begin_command(Worker worker, Command& command) {
  if (in_flight_counts_[worker]++ == 0) {
    busy_workers_.push_back(worker);
  }
  if (worker == own_worker_) {
    return command.header;
  }
  recipients_.push_back(worker);
  return batches_commands_ ? unpublished_commands_.emplace_back(Command::Header{}, &command, worker).header
                           : command.header;
}

void EngineDriver::finish_command(Worker worker) {
  if (worker == own_worker_ || !batches_commands_) {
    channels_[worker]->commands.publish_item();
  }
}

} // namespace schedlab::execution
