#include "sim/simulator.hpp"

#include "sim/simulate.hpp"

#include <schedlab/tolerance.hpp>

#include <chrono>

namespace schedlab::sim {

Simulator::Simulator(const Problem& problem, const DurationModel& durations,
                     decltype(&make_shared_resources) make_resources)
    : problem_(problem), durations_(durations), machine_(problem.machine), topology_(machine_),
      overheads_(problem, durations), profiled_tasks_(machine_.workers().size()),
      generations_(machine_.workers().size()) {
  if (!problem.costs.get_missing_models().empty() && !durations.recorded_duration) {
    throw InputError(problem.costs.get_missing_models().front().reason);
  }
  if (requires_simgrid(machine_)) {
    resources_ = make_resources(problem, completions_);
    has_profiles_ = resources_->has_profiles();
  }
  const bool adds_weight_latency =
      durations.has_version_0_2_timing &&
      std::ranges::any_of(machine_.links, [](const Link& link) { return link.weight != 1; });
  for (const Route& route : machine_.routes) {
    const Link& first = machine_.links[route.links.front()];
    if (adds_weight_latency) {
      extra_latencies_[{route.from, route.to}] = 1e-9 / first.weight;
    }
    if (first.serial) {
      serial_channels_[{route.from, route.to}] = route.links.front();
    }
    if (durations.drift * first.drift != 0) {
      drift_factors_[{route.from, route.to}] = std::exp(durations.drift * first.drift);
    }
  }
  const auto start = std::chrono::steady_clock::now();
  engine_ = std::make_unique<Engine>(problem, *this);
  planning_time_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Worker Simulator::advance_to_offer() {
  for (;;) {
    if (const Worker worker = engine_->advance_to_offer(); worker != no_worker || engine_->is_done()) {
      return worker;
    }
    advance_to_events();
  }
}

void Simulator::advance_to_events() {
  collect_batch();
  deliver_batch();
}

void Simulator::discard_commands() {
  while (resources_ && pending_command_count_ > 0 && !has_profiles_ && !is_stepping_) {
    collect_batch();
    batch_.clear();
  }
}

Record Simulator::run_to_completion() {
  std::string failure;
  try {
    for (Worker worker = advance_to_offer(); worker != no_worker; worker = advance_to_offer()) {
      engine_->make_offer(worker);
    }
  } catch (const RunError& error) {
    failure = error.what();
  }
  discard_commands();
  Record record = engine_->take_record();
  record.failure = failure;
  record.planning_time = planning_time_;
  return record;
}

void Simulator::issue_transfer(const TransferCommand& command) {
  ++pending_command_count_;
  const Memory from = command.from.memory;
  const Memory to = command.to.memory;
  const DatumInfo& datum = problem_.graph[command.from.datum];
  const auto recorded =
      durations_.recorded_transfer ? durations_.recorded_transfer(command.from.datum, from, to) : std::nullopt;
  if (machine_.network == Network::ideal) {
    const Seconds start = now_ + (recorded ? recorded->delay : 0);
    const Seconds end = start + (recorded ? recorded->duration : topology_.compute_transfer_time(datum, from, to));
    schedule_report(end, {EngineEvent::Kind::transfer_finished, command.id, start, end});
    return;
  }
  Transfer transfer{command.id,
                    command.from.datum,
                    from,
                    to,
                    command.bytes,
                    overheads_.submit_transfer(overheads_.get_driver(from, to), now_),
                    0,
                    recorded};
  if (machine_.network == Network::links) {
    transfer.latency = topology_.get_path(from, to).latency;
  } else if (is_latency_only(transfer)) {
    transfer.latency = topology_.compute_transfer_time(datum, from, to);
  }
  const auto serial = recorded && !recorded->is_serialized ? serial_channels_.end() : serial_channels_.find({from, to});
  if (serial == serial_channels_.end()) {
    enqueue_transfer(static_cast<std::uint32_t>(machine_.links.size()) + command.channel, transfer);
  } else { // Several threads submit to a serial link, which serves transfers in order of arrival.
    const Seconds arrival = recorded ? now_ : transfer.earliest_start;
    arrivals_.emplace(arrival, std::pair(serial->second, transfer));
    queue_.push(arrival, {ScheduledEvent::Kind::transfer_arrival});
  }
}

void Simulator::set_timer(Seconds time) {
  ++pending_command_count_;
  schedule_report(time, {EngineEvent::Kind::timer_fired, 0, time, time});
}

// A transfer of 0 bytes ends in the batch in which its latency ends. SimGrid would complete it one step later, so it
// gets such a transfer only if a profile can change the latency or fail the route.
bool Simulator::is_latency_only(const Transfer& transfer) const { return transfer.bytes == 0 && !has_profiles_; }

void Simulator::enqueue_transfer(std::uint32_t channel, const Transfer& transfer) {
  if (channels_.size() <= channel) {
    channels_.resize(channel + std::size_t{1});
  }
  channels_[channel].queue.push_back(transfer);
  if (channels_[channel].queue.size() == 1) {
    schedule_first_transfer(channel);
  }
}

void Simulator::schedule_first_transfer(std::uint32_t channel) {
  Channel& state = channels_[channel];
  const Transfer& transfer = state.queue.front();
  if (transfer.recorded) {
    state.start = now_ + transfer.recorded->delay;
    queue_.push(state.start + transfer.recorded->duration,
                {.kind = ScheduledEvent::Kind::transfer_end, .channel = channel});
    return;
  }
  state.start = std::max({now_, transfer.earliest_start, state.previous_end + machine_.copy_delays.gap});
  if (const Seconds latency_end = state.start + transfer.latency; latency_end > now_) {
    queue_.push(latency_end, {.kind = ScheduledEvent::Kind::transfer_start, .channel = channel});
  } else {
    start_transfer(channel);
  }
}

void Simulator::start_transfer(std::uint32_t channel) {
  const Transfer& transfer = channels_[channel].queue.front();
  if (!std::exchange(channels_[channel].is_in_extra_latency, false)) {
    overheads_.get_interference_tracker().begin_transfer(transfer.from, transfer.to, now_);
    // Version 0.2.0 counted the extra latency as part of the interval in which a transfer interferes with kernels.
    if (!extra_latencies_.empty()) {
      channels_[channel].is_in_extra_latency = true;
      queue_.push(now_ + extra_latencies_.at({transfer.from, transfer.to}),
                  {.kind = ScheduledEvent::Kind::transfer_start, .channel = channel});
      return;
    }
  }
  if (is_latency_only(transfer)) {
    queue_.push(now_, {.kind = ScheduledEvent::Kind::transfer_end, .channel = channel});
    return;
  }
  Bytes bytes = transfer.bytes;
  if (const auto factor = drift_factors_.find({transfer.from, transfer.to}); factor != drift_factors_.end()) {
    bytes = static_cast<Bytes>(static_cast<double>(bytes) * factor->second);
  }
  const bool was_stepping = std::exchange(is_stepping_, true);
  resources_->start_transfer(channel, transfer.datum, transfer.from, transfer.to, bytes);
  is_stepping_ = was_stepping;
}

void Simulator::complete_transfer(std::uint32_t channel) {
  Channel& state = channels_[channel];
  const Transfer transfer = state.queue.front();
  if (!transfer.recorded) {
    overheads_.get_interference_tracker().end_transfer(transfer.datum, transfer.from, transfer.to, now_);
    if (!is_latency_only(transfer)) {
      resources_->finish_transfer(channel, transfer.from, transfer.to);
    }
  }
  state.previous_end = now_;
  schedule_detection(transfer.recorded ? 0 : machine_.copy_delays.completion,
                     overheads_.get_driver(transfer.from, transfer.to),
                     {EngineEvent::Kind::transfer_finished, transfer.id, state.start, now_});
  state.queue.erase(state.queue.begin());
  if (!state.queue.empty()) {
    schedule_first_transfer(channel);
  }
}

void Simulator::schedule_detection(Seconds delay, Worker driver, const EngineEvent& event) {
  if (delay > 0) {
    queue_.push(now_ + delay, {.kind = ScheduledEvent::Kind::detection, .driver = driver, .event = event});
  } else {
    detect_event(driver, event);
  }
}

void Simulator::detect_event(Worker driver, const EngineEvent& event) {
  if (const Seconds time = durations_.recorded_delay ? now_ : overheads_.collect_completion(driver, now_);
      time > now_) {
    schedule_report(time, event);
  } else {
    report_event(event);
  }
}

void Simulator::schedule_report(Seconds time, const EngineEvent& event) {
  queue_.push(time, {.kind = ScheduledEvent::Kind::report, .event = event});
}

void Simulator::report_event(const EngineEvent& event) {
  batch_.push_back(event);
  --pending_command_count_;
}

void Simulator::handle_event(const ScheduledEvent& scheduled) {
  using enum ScheduledEvent::Kind;
  switch (scheduled.kind) {
  case report:
    return report_event(scheduled.event);
  case task_start:
  case gpu_task_start:
  case task_end:
    return handle_task_event(scheduled);
  case transfer_arrival: {
    const auto first = arrivals_.extract(arrivals_.begin());
    return enqueue_transfer(first.mapped().first, first.mapped().second);
  }
  case transfer_start:
    return start_transfer(scheduled.channel);
  case transfer_end:
    return completions_.channels.push_back(scheduled.channel);
  case detection:
    return detect_event(scheduled.driver, scheduled.event);
  }
}

// Advances to the next event, or to `deadline` if that is earlier. Returns whether the run has made progress.
bool Simulator::step_until(Seconds deadline) {
  const Seconds due_time = queue_.get_next_time();
  const SharedResources::Step step =
      resources_ ? resources_->advance(due_time, deadline) : SharedResources::Step{now_, due_time <= deadline, false};
  const bool has_completions = !completions_.channels.empty() || !completions_.workers.empty();
  // The queue's times are more precise than SimGrid's clock, which is a sum of steps and includes earlier runs.
  while (step.has_reached_due_time && !queue_.empty() && queue_.get_next_time() <= due_time) {
    now_ = std::max(now_, queue_.get_next_time());
    handle_event(queue_.pop());
  }
  if (has_completions) {
    now_ = std::max(now_, step.time);
  }
  for (const Worker worker : completions_.workers) {
    report_event({EngineEvent::Kind::task_finished, worker, std::exchange(profiled_tasks_[worker], {}).start, now_});
  }
  completions_.workers.clear();
  for (const std::uint32_t channel : completions_.channels) {
    complete_transfer(channel);
  }
  completions_.channels.clear();
  return has_completions || due_time != never || step.has_advanced;
}

// Fills batch_ with the next event and all that are simultaneous with it. now_ becomes the time of the latest.
void Simulator::collect_batch() {
  constexpr unsigned max_idle_step_count = 1000;
  is_stepping_ = true;
  for (unsigned idle_step_count = 0; batch_.empty();) {
    if (!step_until(never) && ++idle_step_count > max_idle_step_count) {
      throw RunError("the simulated clock has stopped: a task or a transfer never ends");
    }
  }
  const Seconds batch_end = durations_.has_version_0_2_timing ? now_ : now_ * (1 + relative_tolerance);
  while ((!queue_.empty() && queue_.get_next_time() <= batch_end) ||
         (resources_ && resources_->has_completion_until(batch_end))) {
    step_until(batch_end);
  }
  if (has_profiles_) {
    resources_->check_availability();
  }
  is_stepping_ = false;
}

void Simulator::deliver_batch() {
  std::ranges::sort(batch_, std::less()); // SimGrid keeps no order among communications that end together.
  engine_->set_time(now_);
  for (const EngineEvent& event : batch_) {
    engine_->handle_event(event);
  }
  batch_.clear();
}

} // namespace schedlab::sim
