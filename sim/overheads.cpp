#include "sim/overheads.hpp"

#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/cost/worker_groups.hpp"
#include "sched/cost/workflow_overheads.hpp"

#include <algorithm>
#include <utility>

namespace schedlab::sim {
namespace {

// About half of a job's CUDA calls precede its start. The others record and query its end.
constexpr double pre_start_call_fraction = 0.5;

// Returns the cost that every policy is charged for one decision: the entry "", or else the median of all entries.
Seconds get_decision_cost(const Machine& machine) {
  if (const auto common = machine.decision_costs.find(""); common != machine.decision_costs.end()) {
    return common->second;
  }
  std::vector<Seconds> costs;
  costs.reserve(machine.decision_costs.size());
  for (const auto& [policy, cost] : machine.decision_costs) {
    costs.push_back(cost);
  }
  return compute_median(std::move(costs));
}

} // namespace

Overheads::Overheads(const Problem& problem, const DurationModel& durations)
    : problem_(problem), durations_(durations), machine_(problem.machine), interference_(problem.graph, machine_),
      decision_cost_(durations.recorded_decision_cost.value_or(get_decision_cost(machine_))),
      workers_(machine_.workers().size()), drivers_(machine_.memories().size(), no_worker) {
  const std::vector<Worker> first_streams = find_first_streams(machine_);
  for (const Worker worker : machine_.workers()) {
    workers_[worker].thread_owner = first_streams[worker];
    if (machine_[machine_.memory(worker)].is_device()) {
      drivers_[machine_.memory(worker)] = first_streams[worker];
    }
  }
  for (const auto& [key, workers] : group_workers_by_node(machine_)) {
    if (machine_[key.first].contention == 1) {
      continue;
    }
    for (const Worker worker : workers) {
      std::ranges::copy_if(workers, std::back_inserter(workers_[worker].contending_workers),
                           [&](Worker other) { return other != worker && first_streams[other] == other; });
    }
  }
}

bool Overheads::launch_task(Task task, Worker worker, Seconds now, Seconds duration, bool is_recorded) {
  WorkerState& state = workers_[worker];
  LaunchedTask launched{task, duration, is_recorded};
  if (durations_.recorded_delay) {
    launched.gap = durations_.recorded_delay(task);
    launched.earliest_start = now + launched.gap;
  } else {
    const WorkerClassInfo& info = machine_[machine_.class_of(worker)];
    const Timing* timing = problem_.costs.find_timing(task, machine_.class_of(worker));
    const bool has_kernel_delays = timing != nullptr && timing->submission > 0;
    const Seconds submission = has_kernel_delays ? timing->submission : info.delays.submission;
    const Seconds launch_latency = has_kernel_delays ? timing->launch_latency : info.delays.launch;

    const double extra_operand_count =
        static_cast<double>(problem_.graph.accesses(task).size()) - reference_operand_count;
    engine_free_time_ =
        std::max(engine_free_time_, now) + std::max(0.0, decision_cost_ + extra_operand_count * machine_.operand_cost);
    const Worker thread = state.thread_owner;
    const Seconds submission_start = get_thread_ready_time(thread, engine_free_time_);
    const Seconds contention_delay = begin_job(thread);
    const Seconds kernel_contention_delay = timing == nullptr || state.contending_workers.empty()
                                                ? 0
                                                : timing->contended * compute_thread_concurrency(thread);
    occupy_thread(thread, submission_start, submission + std::max(contention_delay, kernel_contention_delay));
    launched.earliest_start = submission_start + launch_latency + contention_delay * pre_start_call_fraction;
    launched.gap = info.delays.gap;
    if (!is_recorded) {
      launched.earliest_end =
          workers_[thread].thread_free_time; // A kernel of many launches cannot end before the last one.
      launched.timing = has_interference_model(info) ? timing : nullptr;
    }
  }
  state.queue.push_back(launched);
  return state.queue.size() == 1;
}

Overheads::Interval Overheads::begin_next_task(Worker worker, Seconds now) {
  WorkerState& state = workers_[worker];
  const LaunchedTask& next = state.queue.front();
  state.start = std::max(next.earliest_start, state.end + next.gap);
  state.start = durations_.recorded_delay ? state.start : reserve_start_time(next.task, state.start);
  state.resume_time = state.start;
  if (has_variable_speed(worker)) [[unlikely]] {
    return {state.start, never};
  }
  interference_.begin_task(next.task, worker, next.timing, now);
  return {state.start, compute_end(worker, now)};
}

void Overheads::start_gpu_task(Worker worker, Seconds now) {
  WorkerState& state = workers_[worker];
  const Task task = state.queue.front().task;
  state.is_running_on_gpu = true;
  state.planned_end = never;
  interference_.begin_task(task, worker, problem_.costs.find_timing(task, machine_.class_of(worker)), now);
}

Seconds Overheads::add_workflow_overheads(Task task, Seconds time) {
  if (!has_workflow_overheads(problem_.graph, task)) {
    return time;
  }
  const WorkflowOverheads& overheads = machine_.overheads;
  const Seconds start = time + overheads.task_overhead;
  if (overheads.dispatch_interval == 0) {
    return start;
  }
  last_start_ = std::max(start, last_start_ + overheads.dispatch_interval);
  return last_start_;
}

Seconds Overheads::compute_end(Worker worker, Seconds now) const {
  const WorkerState& state = workers_[worker];
  const LaunchedTask& running = state.queue.front();
  Seconds duration = running.duration;
  if (running.timing != nullptr) {
    InterferenceFeatures features = interference_.get_features(worker, now);
    features.gpu_speed = 1;
    const auto [factor, added] = compute_interference_effect(*running.timing, features);
    duration = duration * factor + added;
    if (state.is_running_on_gpu) {
      return std::max({now, interference_.get_gpu_speeds().find_progress_time(worker, duration), running.earliest_end});
    }
  }
  if (state.speed_factor != 1 && !running.is_recorded && duration > 0) [[unlikely]] {
    duration = state.speed_factor > 0 ? duration / state.speed_factor : never;
  }
  return std::max(state.resume_time + duration, running.earliest_end);
}

Seconds Overheads::revise_end(Worker worker, Seconds end) const {
  const Seconds required_end = compute_end(worker, end);
  return required_end > end + interference_tolerance * (end - workers_[worker].start) ? required_end : end;
}

bool Overheads::end_task(Worker worker, Seconds now) {
  WorkerState& state = workers_[worker];
  interference_.end_task(worker, now);
  state.is_running_on_gpu = false;
  state.end = now;
  get_thread(worker).active_until = std::max(get_thread(worker).active_until, now);
  state.queue.erase(state.queue.begin());
  return !state.queue.empty();
}

Seconds Overheads::abort_tasks(Worker worker, Seconds now) {
  WorkerState& state = workers_[worker];
  get_thread(worker).pending_job_count -= durations_.recorded_delay ? 0 : static_cast<int>(state.queue.size());
  state.queue.erase(state.queue.begin() + 1, state.queue.end());
  end_task(worker, now);
  return state.start;
}

std::optional<Overheads::Interval> Overheads::set_speed_factor(Worker worker, double factor, Seconds now) {
  WorkerState& state = workers_[worker];
  const double previous_factor = std::exchange(state.speed_factor, factor);
  if (state.queue.empty() || state.queue.front().is_recorded) {
    return std::nullopt;
  }
  if (now > state.resume_time) {
    Seconds& duration = state.queue.front().duration;
    duration = std::max(0.0, duration - (now - state.resume_time) * previous_factor);
    state.resume_time = now;
  }
  return Interval{state.start, compute_end(worker, now)};
}

// The driver threads of one GPU contend for the CUDA driver, whether they launch or only poll.
double Overheads::compute_thread_concurrency(Worker worker) const {
  const auto other_busy_count = std::ranges::count_if(
      workers_[worker].contending_workers, [&](Worker other) { return workers_[other].pending_job_count > 0; });
  return other_busy_count == 0
             ? 0
             : compute_concurrency(machine_[machine_.class_of(worker)], static_cast<int>(other_busy_count));
}

// Returns the delay that contending threads add to a job. It was measured on a task and a transfer together, and is
// divided equally between them.
Seconds Overheads::begin_job(Worker worker) {
  ++workers_[worker].pending_job_count;
  if (workers_[worker].contending_workers.empty()) {
    return 0;
  }
  const WorkerClassInfo& info = machine_[machine_.class_of(worker)];
  const Seconds uncontended_time =
      (info.delays.submission + machine_.copy_delays.submission) / 2 + info.delays.collection;
  return uncontended_time * std::max(0.0, info.contention - 1) * compute_thread_concurrency(worker);
}

Seconds Overheads::get_thread_ready_time(Worker worker, Seconds now) const {
  const WorkerState& state = workers_[worker];
  const bool is_asleep = state.pending_job_count == 0 && now > state.active_until + spin_time;
  return std::max(now + (is_asleep ? machine_[machine_.class_of(worker)].delays.wake : 0), state.thread_free_time);
}

void Overheads::occupy_thread(Worker worker, Seconds from, Seconds duration) {
  WorkerState& state = workers_[worker];
  state.thread_free_time = duration > 0 ? from + duration : state.thread_free_time;
  state.active_until = std::max(state.active_until, from + duration);
}

Seconds Overheads::submit_transfer(Worker driver, Seconds now) {
  const Delays& delays = machine_.copy_delays;
  now = std::max(now, engine_free_time_);
  if (driver == no_worker) {
    return now + delays.launch;
  }
  const Seconds submission_start = get_thread_ready_time(driver, now);
  const Seconds contention_delay = begin_job(driver);
  occupy_thread(driver, submission_start, delays.submission + contention_delay);
  return submission_start + delays.launch + contention_delay * pre_start_call_fraction;
}

Seconds Overheads::collect_completion(Worker worker, Seconds now) {
  if (worker == no_worker) {
    return now;
  }
  WorkerState& state = get_thread(worker);
  --state.pending_job_count;
  if (const Seconds collection = machine_[machine_.class_of(worker)].delays.collection; collection > 0) {
    const Seconds submission_start = std::max(now - collection, state.thread_free_time);
    occupy_thread(state.thread_owner, submission_start, collection);
  }
  state.active_until = std::max(state.active_until, now);
  return std::max(now, state.thread_free_time);
}

} // namespace schedlab::sim
