// The members of Simulator that execute tasks.

#include "sim/simulator.hpp"

#include "sched/cost/episodes.hpp"

#include <cmath>

namespace schedlab::sim {

[[gnu::always_inline]] inline void Simulator::launch_task(const RunCommand& command, double duration_factor) {
  ++pending_command_count_;
  const auto [task, worker, operands] = command;
  __builtin_prefetch(problem_.graph.successors(task).data()); // The engine reads them when the task ends.
  const Seconds recorded = durations_.recorded_duration ? durations_.recorded_duration(task, worker) : -1;
  const Seconds duration = recorded >= 0 ? recorded : compute_duration(command) * duration_factor;
  // A recorded duration already includes the host's changes of speed.
  if (has_profiles_ && recorded < 0) {
    profiled_tasks_[worker] = {task, overheads_.reserve_start_time(task, now_), duration};
    if (profiled_tasks_[worker].start > now_) {
      queue_.push(profiled_tasks_[worker].start,
                  {.kind = ScheduledEvent::Kind::task_start, .driver = worker, .generation = generations_[worker]});
    } else {
      resources_->start_task(task, worker, duration);
    }
  } else if (overheads_.launch_task(task, worker, now_, duration, recorded >= 0)) {
    begin_next_task(worker);
  }
}

void Simulator::issue_task(const RunCommand& command) { launch_task(command, 1); }

void Simulator::issue_multicore_task(const RunCommand& command, std::span<const Worker> helpers) {
  const auto core_count = static_cast<std::uint32_t>(1 + helpers.size());
  launch_task(command, problem_.graph.get_demand(command.task).get_duration_factor(core_count));
}

std::optional<Seconds> Simulator::try_abort_tasks(Worker worker) {
  const std::size_t task_count = engine_->get_launched_tasks(worker).size();
  const bool is_profiled = profiled_tasks_[worker].task != no_task;
  if (!is_profiled && overheads_.get_queue_size(worker) < task_count) {
    return std::nullopt; // The first has ended, and its report is under way.
  }
  pending_command_count_ -= task_count;
  ++generations_[worker];
  if (is_profiled) {
    resources_->abort_task(worker);
  }
  const Seconds start =
      is_profiled ? std::exchange(profiled_tasks_[worker], {}).start : overheads_.abort_tasks(worker, now_);
  update_gpu_tasks(worker);
  return start <= now_ ? start : never;
}

void Simulator::set_speed_factor(Memory memory, double factor) {
  if (workers_by_memory_.empty()) {
    workers_by_memory_.resize(machine_.memories().size());
    for (const Worker worker : machine_.workers()) {
      workers_by_memory_[machine_.memory(worker)].push_back(worker);
    }
  }
  for (const Worker worker : workers_by_memory_[memory]) {
    if (const auto interval = overheads_.set_speed_factor(worker, factor, now_)) {
      ++generations_[worker];
      schedule_task_end(worker, interval.value());
    }
  }
}

Seconds Simulator::compute_duration(const RunCommand& command) const {
  const WorkerClass worker_class = machine_.class_of(command.worker);
  Seconds duration = problem_.costs.get_mean_duration(command.task, worker_class);
  if (const Seconds base = durations_.base_duration ? durations_.base_duration(command.task, command.worker) : -1;
      base >= 0) {
    duration = base;
  } else if (problem_.settings.durations == Durations::sampled) {
    RunSettings settings = problem_.settings;
    settings.seed = durations_.duration_seed.value_or(settings.seed);
    const Seconds mean = std::exchange(duration, problem_.costs.sample_duration(command.task, worker_class, settings));
    if (const Timing* timing = problem_.costs.find_timing(command.task, worker_class);
        timing != nullptr && durations_.duration_seed) {
      duration = apply_episode(*timing, machine_[worker_class].episode_duration, command.worker, now_, settings.seed,
                               mean, duration);
    }
  }
  const bool is_merge = command.operands.size() > 1 && command.operands.front().mode == Mode::merge;
  const Timing* timing = durations_.drift == 0 ? nullptr : problem_.costs.find_timing(command.task, worker_class);
  return duration * (is_merge ? static_cast<double>(command.operands.size() - 1) : 1) *
         (timing == nullptr ? 1 : std::exp(durations_.drift * timing->drift));
}

inline void Simulator::schedule_task_end(Worker worker, Overheads::Interval interval) {
  if (interval.end != never) {
    queue_.push(interval.end, {.kind = ScheduledEvent::Kind::task_end,
                               .driver = worker,
                               .generation = generations_[worker],
                               .event = {EngineEvent::Kind::task_finished, worker, interval.start, interval.end}});
  }
}

inline void Simulator::begin_next_task(Worker worker) {
  const Overheads::Interval interval = overheads_.begin_next_task(worker, now_);
  if (overheads_.has_variable_speed(worker)) [[unlikely]] {
    queue_.push(interval.start,
                {.kind = ScheduledEvent::Kind::gpu_task_start, .driver = worker, .generation = generations_[worker]});
  } else {
    schedule_task_end(worker, interval);
  }
}

// Reschedules the ends of the tasks whose speed a start or an end on `worker` has changed.
inline void Simulator::update_gpu_tasks(Worker worker) {
  if (overheads_.has_variable_speed(worker)) [[unlikely]] {
    overheads_.update_gpu_tasks(worker, now_, [&](Worker stream, Overheads::Interval interval) {
      ++generations_[stream];
      schedule_task_end(stream, interval);
    });
  }
}

void Simulator::handle_task_event(const ScheduledEvent& scheduled) {
  const Worker worker = scheduled.driver;
  if (scheduled.generation != generations_[worker]) {
    return;
  }
  if (scheduled.kind == ScheduledEvent::Kind::task_start) {
    resources_->start_task(profiled_tasks_[worker].task, worker, profiled_tasks_[worker].duration);
    return;
  }
  if (scheduled.kind == ScheduledEvent::Kind::gpu_task_start) {
    overheads_.start_gpu_task(worker, now_);
    update_gpu_tasks(worker);
    return;
  }
  const EngineEvent& event = scheduled.event;
  if (const Seconds end = overheads_.get_revised_end(worker, event.end); end > event.end) {
    schedule_task_end(worker, {event.start, end});
    return;
  }
  if (overheads_.end_task(worker, now_)) {
    begin_next_task(worker);
  }
  update_gpu_tasks(worker);
  schedule_detection(durations_.recorded_delay ? 0 : machine_[machine_.class_of(worker)].delays.completion, worker,
                     event);
}

} // namespace schedlab::sim
