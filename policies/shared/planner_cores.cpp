// The members of Planner that place tasks with several cores or a memory demand, and tasks around reservations.
#include "policies/shared/job_context.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab {

bool has_binding_demands(const Context& context) {
  const Graph& graph = context.graph();
  return graph.has_multicore_tasks() || (graph.has_memory_demands() && has_limited_ram(context.machine()));
}

Seconds Planner::skip_reservations(Worker worker, Seconds start, Seconds duration) const {
  while (true) {
    const Seconds unreserved_start = (*reserved_)[worker].first_fit(start, duration);
    if (unreserved_start == start) {
      return start;
    }
    start = timelines_[worker].first_fit(unreserved_start, duration);
  }
}

std::vector<Worker> Planner::list_usable_cores(Worker worker, std::size_t core_count) const {
  const auto core_group = core_groups_.value().get_group_of(worker);
  std::vector<Worker> cores(core_group.begin(), core_group.end());
  if (count_up_workers(context_, cores) >= core_count) {
    std::erase_if(cores, [&](Worker core) { return core != worker && !context_.is_up(core); });
  }
  return cores;
}

Slot Planner::find_slot(Task task, std::span<const Worker> workers, bool inserts, Seconds min_start) const {
  const Machine& machine = context_.machine();
  const TaskDemand& demand = context_.graph().get_demand(task);
  const Memory memory = machine.memory(workers.front());
  const Seconds duration = context_.estimate(task, workers.front());
  const std::vector<Worker> cores =
      demand.min_cores > 1 ? list_usable_cores(workers.front(), demand.min_cores) : std::vector<Worker>();
  std::vector<Seconds> core_starts(cores.size());
  // By worker, from the first of `pool`. A first fit stays valid until the start passes it.
  const std::span<const Worker> pool = cores.empty() ? workers : core_groups_.value().get_group_of(workers.front());
  std::vector<Seconds> first_fits(pool.back() - pool.front() + 1, -never);
  // Each probe moves the start to the next time at which one of the resources is free. After this many, the search
  // leaves the gaps.
  constexpr int max_gap_probe_count = 64;
  Seconds start = std::max(min_start, data_ready(task, memory));
  for (int probe = 0;; ++probe) {
    const auto get_start = [&](Worker worker) {
      if (!inserts || probe >= max_gap_probe_count) {
        return std::max(start, last_end(worker));
      }
      Seconds& first_fit = first_fits[worker - pool.front()];
      first_fit = first_fit < start ? find_first_fit(worker, start, duration) : first_fit;
      return first_fit;
    };
    Worker best = workers.front();
    Seconds best_start = never;
    for (const Worker worker : workers) {
      if (const Seconds worker_start = get_start(worker); is_clearly_less(worker_start, best_start)) {
        best = worker;
        best_start = worker_start;
      }
    }
    if (!cores.empty()) {
      std::ranges::transform(cores, core_starts.begin(), get_start);
      std::ranges::nth_element(core_starts, core_starts.begin() + demand.min_cores - 1);
      best_start = std::max(best_start, core_starts[demand.min_cores - 1]);
    }
    if (demand.memory > 0 && !rams_.empty()) {
      best_start = rams_[machine.ram(memory)].first_fit(best_start, duration, demand.memory);
    }
    if (std::exchange(start, best_start) == best_start) {
      return {best, start, start + duration};
    }
  }
}

Slot Planner::find_earliest_slot(Task task, bool inserts, std::span<const Seconds> penalties) const {
  Slot best;
  Seconds min_cost = never;
  for (const auto workers : split_by_core_group(context_.machine(), context_.candidates(task))) {
    const Slot slot = find_slot(task, workers, inserts);
    const Seconds cost = slot.end + get_penalty(task, slot.worker, penalties);
    if (best.worker == no_worker || is_clearly_less(cost, min_cost)) {
      best = slot;
      min_cost = cost;
    }
  }
  return best;
}

void Planner::occupy_demand(Task task, const Slot& slot) {
  const TaskDemand& demand = context_.graph().get_demand(task);
  if (demand.memory > 0) {
    const Memory host = context_.machine().ram(context_.machine().memory(slot.worker));
    if (checkpoint_) {
      checkpoint_rams_.try_emplace(host, rams_[host]);
    }
    rams_[host].occupy(slot.start, slot.end, demand.memory);
  }
  if (demand.min_cores == 1) {
    return;
  }
  std::vector<Worker>& helpers = helpers_[task];
  const Seconds duration = context_.estimate(task, slot.worker);
  for (const Worker core : list_usable_cores(slot.worker, demand.min_cores)) {
    if (helpers.size() + 1 < demand.min_cores && core != slot.worker &&
        find_first_fit(core, slot.start, duration) == slot.start) {
      helpers.push_back(core);
      occupy_worker(core, slot);
    }
  }
  if (helpers.size() + 1 < demand.min_cores) {
    throw std::invalid_argument("the slot of " + context_.graph().name(task) + " has " +
                                std::to_string(helpers.size() + 1) + " of the " + std::to_string(demand.min_cores) +
                                " idle cores that it needs; take it from Planner::slot_on() or earliest_finish()");
  }
}

} // namespace schedlab
