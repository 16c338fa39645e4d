#include "policies/shared/online_plan.hpp"

namespace schedlab {

OnlinePlan::OnlinePlan(const Context& context)
    : context_(context), core_groups_(context.machine()), reservations_(context.machine()),
      queues_(context.machine().workers().size() + context.machine().memories().size()) {}

template <class Visit> void OnlinePlan::for_each_queue(Task task, Visit visit) const {
  std::ranges::for_each(entries_[task].workers, visit);
  if (context_.graph().get_demand(task).memory > 0 && context_.machine()[get_host(task)].ram_capacity != unlimited) {
    visit(context_.machine().workers().size() + get_host(task));
  }
}

bool OnlinePlan::is_first_in_all_queues(Task task) const {
  bool is_first = true;
  for_each_queue(task, [&](std::size_t queue) { is_first = is_first && queues_[queue].begin()->task == task; });
  return is_first;
}

void OnlinePlan::enqueue_task(Task task, Position position) {
  entries_[task].position = position;
  entries_[task].is_queued = true;
  ++queued_count_;
  for_each_queue(task, [&](std::size_t queue) { queues_[queue].insert(queues_[queue].end(), position); });
}

void OnlinePlan::dequeue_task(Task task) {
  Entry& entry = entries_[task];
  for_each_queue(task, [&](std::size_t queue) { queues_[queue].erase(entry.position); });
  entry.is_queued = false;
  --queued_count_;
  entry.end = std::max(context_.now(), compute_ready_time(task)) + entry.duration;
}

void OnlinePlan::requeue_task(Task task) { enqueue_task(task, {-never, next_sequence_number_++, task}); }

Seconds OnlinePlan::compute_ready_time(Task task) const {
  Seconds time = context_.graph().get_release_time(task);
  for (const Task predecessor : context_.graph().predecessors(task)) {
    time = std::max(time, entries_[predecessor].end);
  }
  return time + entries_[task].input_delay;
}

void OnlinePlan::reserve_slot(Task task, Seconds start) {
  Entry& entry = entries_[task];
  entry.end = start + entry.duration;
  for (const Worker worker : entry.workers) {
    Timeline& timeline = reservations_.workers[worker];
    const Seconds first_fit = timeline.first_fit(start, entry.duration); // Differs from `start` only by rounding.
    timeline.occupy(first_fit, first_fit + entry.duration);
  }
  reservations_.rams[get_host(task)].occupy(start, entry.end, context_.graph().get_demand(task).memory);
}

void OnlinePlan::reserve_committed_tasks() {
  const Machine& machine = context_.machine();
  const Seconds now = context_.now();
  for (const Worker worker : machine.workers()) {
    const auto tasks = context_.committed(worker);
    if (tasks.empty()) {
      continue;
    }
    // Context::busy_until() ignores transfers, and an entry's end ignores the tasks before it.
    const Seconds end = std::max(context_.busy_until(worker), entries_[tasks.back()].end);
    reservations_.workers[worker].occupy(now, end);
    for (const Task task : tasks) {
      entries_[task].end = task == tasks.back() ? end : std::max(now, entries_[task].end);
      if (context_.worker_of(task) == worker) {
        reservations_.rams[machine.ram(machine.memory(worker))].occupy(now, entries_[task].end,
                                                                       context_.graph().get_demand(task).memory);
      }
    }
  }
}

const Reservations& OnlinePlan::update_reservations(std::size_t task_count) {
  constexpr std::size_t max_updates_per_task = 32;
  planned_since_update_ += task_count;
  if (entries_.empty() || queued_count_ > max_updates_per_task * planned_since_update_) {
    return reservations_;
  }
  planned_since_update_ = 0;
  reservations_ = Reservations(context_.machine());
  reserve_committed_tasks();
  std::vector<Position> positions;
  positions.reserve(queued_count_);
  for (const Worker worker : context_.machine().workers()) {
    std::ranges::copy_if(queues_[worker], std::back_inserter(positions),
                         [&](const Position& position) { return entries_[position.task].workers[0] == worker; });
  }
  std::ranges::sort(positions);
  std::ranges::for_each(queues_, &Queue::clear);
  queued_count_ = 0;
  std::vector<Seconds> last_starts(queues_.size(), context_.now()); // They preserve the order within each queue.
  for (const Position& position : positions) {
    const Task task = position.task;
    Seconds start = compute_ready_time(task);
    for_each_queue(task, [&](std::size_t queue) { start = std::max(start, last_starts[queue]); });
    for (const Worker worker : entries_[task].workers) {
      start = std::max(start, reservations_.workers[worker].end());
    }
    start = reservations_.rams[get_host(task)].first_fit(start, entries_[task].duration,
                                                         context_.graph().get_demand(task).memory);
    for_each_queue(task, [&](std::size_t queue) { last_starts[queue] = start; });
    reserve_slot(task, start);
    enqueue_task(task, position.start == -never ? position : Position{start, next_sequence_number_++, task});
  }
  return reservations_;
}

void OnlinePlan::add_job(const JobContext& job, std::span<const Task> order, std::span<const Seconds> input_delays) {
  const JobContext::Schedule& schedule = job.get_schedule();
  entries_.resize(entries_.size() + order.size());
  for (const Task task : schedule.placement_order) {
    const Slot& slot = schedule.slots[task];
    Entry& entry = entries_[job.get_original(task)];
    entry = {.workers = {slot.worker}, .duration = job.estimate(task, slot.worker), .input_delay = input_delays[task]};
    if (const auto helpers = schedule.helpers.find(task); helpers != schedule.helpers.end()) {
      entry.workers.insert(entry.workers.end(), helpers->second.begin(), helpers->second.end());
    }
    reserve_slot(job.get_original(task), slot.start);
  }
  Seconds start = 0; // The running maximum, because `order` treats starts that differ by rounding as equal.
  for (const Task task : order) {
    start = std::max(start, schedule.slots[task].start);
    enqueue_task(job.get_original(task), {start, next_sequence_number_++, job.get_original(task)});
  }
}

} // namespace schedlab
