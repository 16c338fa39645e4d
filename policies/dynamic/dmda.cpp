#include "dmda.hpp"

#include <schedlab/tolerance.hpp>
#include <schedlab/usable_workers.hpp>

#include <algorithm>
#include <bit>

namespace schedlab {
namespace {

// StarPU multiplies its transfer estimates by twice the number of GPUs, as if all shared one link.
double compute_default_beta(const Context& context) {
  const std::vector<unsigned> device_counts = count_devices_by_link(context);
  return device_counts.empty() ? 1 : std::max(1U, 2 * std::ranges::max(device_counts));
}

} // namespace

Dmda::Dmda(Context& context, Variant variant)
    : Policy(context), variant_(variant), comparing_workers_(machine().memories().size()) {
  workers_.reserve(machine().workers().size());
  queues_.reserve(machine().workers().size());
  for (const Worker worker : machine().workers()) {
    workers_.push_back({{machine().class_of(worker), machine().memory(worker)}});
    queues_.emplace_back(context, worker, variant.window);
    if (variant.window > 1) {
      comparing_workers_[machine().memory(worker)].push_back(worker);
    }
  }
  if (const Options& options = context.options(); variant.is_data_aware) {
    alpha_ = options.number("alpha");
    beta_ = options.text("beta") == "auto" ? compute_default_beta(context) : options.number("beta");
  }
}

void Dmda::ready(Task task, Worker /*released_by*/) {
  if (const TaskDemand& demand = graph().get_demand(task);
      demand.min_cores > 1 || (demand.memory > 0 && has_limited_ram_)) {
    assign_wide_task(task);
    return;
  }
  const std::span<const Worker> candidates = available_workers_.list_candidates(task);
  const Seconds now = context().now();
  Worker best = no_worker;
  double min_fitness = never;
  Seconds contribution = 0;
  Seconds duration = 0; // Consecutive workers of one class and memory share these three estimates.
  Seconds transfer = 0;
  Seconds write_back = 0;
  bool needs_transfer_estimate = false;
  Seconds min_queue_end = never; // Among the evaluated workers of the current site.
  for (std::pair previous_site(WorkerClass{0}, no_memory); const Worker worker : candidates) {
    WorkerState& state = workers_[worker];
    if (state.site != previous_site) {
      previous_site = state.site;
      duration = context().estimate(task, worker);
      transfer = 0;
      write_back = write_backs_.estimate_delay(task, state.site.second);
      needs_transfer_estimate = variant_.is_data_aware || machine().network == Network::platform;
      min_queue_end = never;
    } else if (state.min_busy_until + state.queue_duration > min_queue_end) {
      continue;
    }
    Seconds queue_end = 0;
    Seconds end = 0;
    double fitness = 0;
    const auto is_better = [&] {
      queue_end = std::max(now, state.min_busy_until) + state.queue_duration;
      end = variant_.is_data_aware ? std::max(queue_end, now + transfer) + duration : queue_end + duration;
      fitness = variant_.is_data_aware ? alpha_ * (end + write_back) + beta_ * transfer : end;
      return best == no_worker || is_clearly_less(fitness, min_fitness);
    };
    if (!is_better()) {
      continue; // The two estimates below can only raise the fitness.
    }
    if (std::exchange(needs_transfer_estimate, false)) {
      transfer = context().transfer_estimate(task, worker);
    }
    if (transfer == never && (best != no_worker || worker != candidates.back())) {
      continue; // An input has no route to this worker.
    }
    state.min_busy_until = context().busy_until(worker);
    if (is_better()) {
      best = worker;
      min_fitness = fitness;
      contribution = end - queue_end;
    }
    min_queue_end = std::min(min_queue_end, queue_end);
  }
  enqueue_task(task, best, contribution);
}

// If n such tasks fill the RAM of the worker's host, each counts as at least one nth of the worker's core group.
std::size_t Dmda::count_occupied_cores(Task task, Worker worker) const {
  const TaskDemand& demand = graph().get_demand(task);
  const Bytes capacity = machine()[machine().ram(machine().memory(worker))].ram_capacity;
  const Bytes max_task_count = demand.memory == 0 ? unlimited : capacity / demand.memory;
  return std::max<std::size_t>(demand.min_cores,
                               count_up_workers(context(), core_groups_.get_group_of(worker)) / max_task_count);
}

// The task starts when the last of its cores is free. They are the workers of one core group whose queues end first.
void Dmda::assign_wide_task(Task task) {
  const Seconds now = context().now();
  const auto get_queue_end = [&](Worker worker) {
    return context().is_up(worker) ? context().busy_until(worker) + workers_[worker].queue_duration : never;
  };
  std::vector<Worker> best;
  double min_fitness = never;
  Seconds best_end = never;
  for (const auto candidates : split_by_core_group(machine(), available_workers_.list_candidates(task))) {
    const Worker lead = std::ranges::min(candidates, {}, get_queue_end);
    std::vector<Worker> cores{lead};
    std::ranges::remove_copy(core_groups_.get_group_of(lead), std::back_inserter(cores), lead);
    std::ranges::stable_sort(cores.begin() + 1, cores.end(), {}, get_queue_end);
    cores.resize(count_occupied_cores(task, lead));
    const Seconds transfer = variant_.is_data_aware ? context().transfer_estimate(task, lead) : 0;
    const Seconds end =
        std::max({get_queue_end(lead), get_queue_end(cores.back()), now + transfer}) + context().estimate(task, lead);
    const double fitness =
        variant_.is_data_aware && end != never
            ? alpha_ * (end + write_backs_.estimate_delay(task, machine().memory(lead))) + beta_ * transfer
            : end;
    if (best.empty() || is_clearly_less(fitness, min_fitness)) {
      best = std::move(cores);
      min_fitness = fitness;
      best_end = end;
    }
  }
  const auto get_contribution = [&](Worker worker) { return best_end == never ? 0 : best_end - get_queue_end(worker); };
  for (const Worker helper : std::span(best).subspan(1)) {
    workers_[helper].queue_duration +=
        helper_contributions_[task].emplace_back(helper, get_contribution(helper)).second;
  }
  enqueue_task(task, best.front(), get_contribution(best.front()));
}

void Dmda::enqueue_task(Task task, Worker worker, Seconds contribution) {
  workers_[worker].queue_duration += contribution;
  queues_[worker].push(task, variant_.is_sorted ? context().priority(task) : 0,
                       std::bit_cast<std::uint64_t>(contribution));
  context().prefetch(task, worker);
}

Task Dmda::dequeue_task(Worker worker) {
  const TaskList::Entry entry = queues_[worker].pop();
  workers_[worker].queue_duration -= std::bit_cast<Seconds>(entry.stamp);
  if (!helper_contributions_.empty() && helper_contributions_.contains(entry.task)) {
    for (const auto& [helper, contribution] : helper_contributions_[entry.task]) {
      workers_[helper].queue_duration = std::max(0.0, workers_[helper].queue_duration - contribution);
    }
    helper_contributions_.erase(entry.task);
  }
  if (queues_[worker].empty() && helper_contributions_.empty()) {
    workers_[worker].queue_duration = 0; // Discards the rounding errors.
  }
  return entry.task;
}

std::optional<Task> Dmda::next(Worker worker) {
  return queues_[worker].empty() ? std::nullopt : std::optional(dequeue_task(worker));
}

void Dmda::finished(Task task, Worker worker) {
  workers_[worker].min_busy_until = 0;
  if (graph().get_demand(task).max_cores > 1) {
    for (const Worker core : core_groups_.get_group_of(worker)) {
      workers_[core].min_busy_until = 0;
    }
  }
}

void Dmda::reassign_tasks() {
  std::vector<Task> tasks;
  for (const Worker worker : available_workers_.update_down_workers()) {
    while (!queues_[worker].empty()) {
      tasks.push_back(dequeue_task(worker));
    }
  }
  for (const Task task : tasks) {
    ready(task, no_worker);
  }
}

void Dmda::invalidate_readers(Datum datum, Memory memory) {
  for (const Worker worker : comparing_workers_[memory]) {
    queues_[worker].invalidate_readers(datum);
  }
}

SCHEDLAB_POLICY(Dmda, "dmda", "Assigns a ready task to the worker with the earliest finish time, including transfers",
                alpha_parameter, beta_parameter);

} // namespace schedlab
