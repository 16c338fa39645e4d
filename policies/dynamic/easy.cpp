#include "batch_queue.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab {

BatchQueue::BatchQueue(Context& context, std::size_t backfill_depth, bool uses_requested_times)
    : Policy(context), backfill_depth_(backfill_depth), uses_requested_times_(uses_requested_times),
      free_ram_(machine().memories().size()) {}

void BatchQueue::ready(Task task, Worker /*released_by*/) {
  queue_.insert(queue_.end(), {graph().get_job(task), push_count_++, task});
  needs_pass_ = true;
}

std::optional<Task> BatchQueue::next(Worker worker) {
  if (std::exchange(needs_pass_, false)) {
    run_pass();
  }
  if (!assignments_[worker]) {
    return std::nullopt;
  }
  const Assignment assignment = std::exchange(assignments_[worker], std::nullopt).value();
  const Task task = assignment.entry.task;
  if (graph().get_demand(task).is_moldable) {
    context().set_core_count(task, static_cast<std::uint32_t>(assignment.helpers.size() + 1));
  }
  for (const Worker helper : assignment.helpers) {
    context().add_worker(task, helper);
  }
  if (assignment.is_backfilled) {
    context().set_reason(task, "backfilled");
  }
  return task;
}

// A task whose input was lost is aborted within a round of offers. The next pass may then assign a task to a worker
// that this round has already offered.
void BatchQueue::aborted(Task /*task*/, Worker /*worker*/) {
  needs_pass_ = true;
  context().wake_at(context().now());
}

Seconds BatchQueue::get_free_time(Worker worker) const {
  return context().is_up(worker) ? std::max(context().now(), workers_[worker].free_time) : never;
}

Seconds BatchQueue::predict_duration(Task task, Worker worker, std::uint32_t core_count) const {
  if (const Job job = graph().get_job(task); uses_requested_times_ && job != no_job &&
                                             graph()[job].requested_time != never &&
                                             graph().get_tasks(job).size() == 1) {
    return graph()[job].requested_time;
  }
  return context().transfer_estimate(task, worker) + context().estimate_on_cores(task, worker, core_count);
}

bool BatchQueue::outlasts(const Placement& placement, const Reservation& reservation) const {
  return get_host(placement.worker) == reservation.host && is_clearly_less(reservation.time, placement.end);
}

void BatchQueue::collect_idle_resources() {
  idle_groups_.clear();
  idle_count_ = 0;
  for (std::uint32_t group = 0; group < core_groups_.get_count(); ++group) {
    idle_workers_[group].clear();
    for (const Worker worker : core_groups_[group]) {
      if (context().committed(worker).empty() && context().is_up(worker)) {
        workers_[worker] = {};
        idle_workers_[group].push_back(worker);
      }
    }
    if (!idle_workers_[group].empty()) {
      idle_groups_.push_back(group);
      idle_count_ += idle_workers_[group].size();
    }
    const Memory host = get_host(core_groups_[group].front());
    free_ram_[host] = context().get_free_ram(host);
  }
}

BatchQueue::Placement BatchQueue::find_placement(Task task, const Reservation& reservation) const {
  const TaskDemand& demand = graph().get_demand(task);
  const Worker pinned = graph().pinned(task);
  Placement best;
  for (const std::uint32_t group : idle_groups_) {
    const std::vector<Worker>& idle = idle_workers_[group];
    if (idle.size() < demand.min_cores || (pinned != no_worker && !std::ranges::binary_search(idle, pinned))) {
      continue;
    }
    const Worker worker = pinned == no_worker ? idle.front() : pinned;
    if (free_ram_[get_host(worker)] < demand.memory || !context().can_run(task, worker)) {
      continue;
    }
    const auto make_placement = [&](std::size_t max_core_count) {
      const auto core_count = static_cast<std::uint32_t>(std::clamp<std::size_t>(
          std::min(idle_count_ / queue_.size(), max_core_count), demand.min_cores, demand.max_cores));
      return Placement{worker, core_count, context().now() + predict_duration(task, worker, core_count)};
    };
    Placement placement = make_placement(idle.size());
    const bool shares_cores = group == reservation.core_group;
    if (shares_cores && placement.core_count > reservation.extra_cores && outlasts(placement, reservation)) {
      placement = make_placement(reservation.extra_cores);
    }
    if (outlasts(placement, reservation) &&
        (demand.memory > reservation.extra_memory || (shares_cores && placement.core_count > reservation.extra_cores) ||
         (shares_cores && std::ranges::binary_search(idle, reservation.pinned)))) {
      continue;
    }
    if (best.worker == no_worker || is_clearly_less(placement.end, best.end)) {
      best = placement;
    }
  }
  return best;
}

void BatchQueue::assign_task(const QueueEntry& entry, const Placement& placement, Reservation& reservation) {
  const Task task = entry.task;
  const Bytes memory = graph().get_demand(task).memory;
  const std::uint32_t group = core_groups_.get_index(placement.worker);
  if (outlasts(placement, reservation)) {
    reservation.extra_cores -= group == reservation.core_group ? placement.core_count : 0;
    reservation.extra_memory -= memory;
  }
  std::vector<Worker>& idle = idle_workers_[group];
  std::erase(idle, placement.worker);
  workers_[placement.worker] = {placement.end, memory};
  const auto helpers = std::span(idle).first(placement.core_count - 1);
  for (const Worker helper : helpers) {
    workers_[helper] = {placement.end};
  }
  assignments_[placement.worker] = {entry, {helpers.begin(), helpers.end()}, entry != *queue_.begin()};
  idle.erase(idle.begin(), idle.begin() + std::ssize(helpers));
  idle_count_ -= placement.core_count;
  free_ram_[get_host(placement.worker)] -= memory;
}

// Returns the earliest reservation for `task` on the core group of `workers`, which are the candidates in that group.
BatchQueue::Reservation BatchQueue::compute_reservation(Task task, std::span<const Worker> workers) const {
  const TaskDemand& demand = graph().get_demand(task);
  Reservation reservation{.core_group = core_groups_.get_index(workers.front()),
                          .host = get_host(workers.front()),
                          .pinned = graph().pinned(task)};
  const auto cores = core_groups_[reservation.core_group];
  std::vector<Seconds> free_times(cores.size());
  std::ranges::transform(cores, free_times.begin(), [&](Worker worker) { return get_free_time(worker); });
  std::ranges::nth_element(free_times, free_times.begin() + demand.min_cores - 1);
  reservation.time = std::max(free_times[demand.min_cores - 1],
                              reservation.pinned == no_worker ? 0 : get_free_time(reservation.pinned));
  if (demand.memory > 0 && machine()[reservation.host].ram_capacity != unlimited) {
    std::vector<std::pair<Seconds, Bytes>> releases;
    for (const Worker worker : machine().workers()) {
      if (workers_[worker].memory > 0 && get_host(worker) == reservation.host && context().is_up(worker)) {
        releases.emplace_back(get_free_time(worker), workers_[worker].memory);
      }
    }
    std::ranges::sort(releases);
    Bytes free_bytes = free_ram_[reservation.host];
    for (const auto& [time, bytes] : releases) {
      reservation.time = free_bytes < demand.memory ? std::max(reservation.time, time) : reservation.time;
      free_bytes += is_clearly_less(reservation.time, time) ? 0 : bytes;
    }
    reservation.extra_memory = free_bytes - std::min(free_bytes, demand.memory);
  }
  const auto free_count =
      std::ranges::count_if(free_times, [&](Seconds time) { return !is_clearly_less(reservation.time, time); });
  reservation.extra_cores = static_cast<std::size_t>(free_count) - demand.min_cores;
  return reservation;
}

void BatchQueue::run_pass() {
  for (std::optional<Assignment>& assignment : assignments_) {
    if (assignment) {
      queue_.insert(std::exchange(assignment, std::nullopt).value().entry);
    }
  }
  collect_idle_resources();
  Reservation reservation;
  auto entry = queue_.begin();
  const auto try_assign_entry = [&] {
    const Placement placement = find_placement(entry->task, reservation);
    if (placement.worker == no_worker) {
      return false;
    }
    assign_task(*entry, placement, reservation);
    entry = queue_.erase(entry);
    return true;
  };
  while (entry != queue_.end() && try_assign_entry()) {
  }
  if (queue_.size() < 2 || idle_count_ == 0 || backfill_depth_ == 0) {
    return;
  }
  for (const auto workers : split_by_core_group(machine(), context().candidates(entry->task))) {
    if (const Reservation other = compute_reservation(entry->task, workers);
        is_clearly_less(other.time, reservation.time)) {
      reservation = other;
    }
  }
  ++entry;
  for (std::size_t depth = 0; depth < backfill_depth_ && entry != queue_.end() && idle_count_ > 0; ++depth) {
    if (!try_assign_entry()) {
      ++entry;
    }
  }
}

namespace {

// Lifka, 1995, as described by Mu'alem and Feitelson, 2001.
class Easy final : public BatchQueue {
public:
  explicit Easy(Context& context)
      : BatchQueue(context, context.options().integer("depth", 0, no_index),
                   context.options().choice("durations", {"requested", "estimated"}) == "requested") {}
};

SCHEDLAB_POLICY(
    Easy, "easy", "fcfs with EASY backfilling: a later task may start if it does not delay the first",
    {"depth", "1024", "waiting tasks after the first that are considered for backfilling"},
    {"durations", "requested",
     "requested: a one-task job's requested time, if it states one; estimated: always the run's estimates"});

} // namespace
} // namespace schedlab
