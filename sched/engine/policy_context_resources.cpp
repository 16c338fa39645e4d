// The members of PolicyContext that concern cores, RAM and power.

#include "sched/engine/policy_context.hpp"

#include <fmt/format.h>

namespace schedlab {

DemandManager::CoreRequest* PolicyContext::find_core_request(Task task, const char* function) {
  if (state(task) != TaskState::ready) {
    state_.throw_policy_error(fmt::format("called {}() for task {}, which is not ready", function, graph().name(task)));
  }
  return state_.demands ? &state_.demands->get_request(task) : nullptr;
}

void PolicyContext::set_core_count(Task task, std::uint32_t core_count) {
  DemandManager::CoreRequest* request = find_core_request(task, "set_core_count");
  if (const TaskDemand& demand = graph().get_demand(task);
      core_count < demand.min_cores || core_count > demand.max_cores) {
    state_.throw_policy_error(fmt::format("set the core count of task {} to {}, but it must be from {} to {}",
                                          graph().name(task), core_count, demand.min_cores, demand.max_cores));
  }
  if (request != nullptr) {
    request->core_count = core_count;
    state_.record_decision(Decision::Kind::set_core_count, task, core_count);
  }
}

void PolicyContext::add_worker(Task task, Worker worker) {
  DemandManager::CoreRequest* request = find_core_request(task, "add_worker");
  if (request == nullptr || graph().get_demand(task).max_cores == 1) {
    state_.throw_policy_error(fmt::format("added worker {} to task {}, which has one core",
                                          machine()[check_id(worker)].name, graph().name(task)));
  }
  request->workers.push_back(check_id(worker));
  state_.record_decision(Decision::Kind::add_worker, task, worker);
}

std::vector<Worker> PolicyContext::get_workers(Task task) const {
  std::vector<Worker> workers;
  if (state(task) == TaskState::committed || state(task) == TaskState::launched) {
    workers.push_back(worker_of(task));
    std::ranges::copy(state_.get_helpers(task), std::back_inserter(workers));
  }
  return workers;
}

Seconds PolicyContext::estimate_on_cores(Task task, Worker worker, std::uint32_t core_count) const {
  const TaskDemand& demand = graph().get_demand(check_id(task));
  const bool is_allowed = can_run(task, worker) && core_count >= demand.min_cores &&
                          core_count <= std::min(demand.max_cores, eligibility_.get_core_limit(worker));
  return is_allowed ? estimator_.estimate_on_cores(task, machine().class_of(worker), core_count) : never;
}

// A multi-core task starts once the last of its workers is idle, which is unknown while it still awaits some.
Seconds PolicyContext::compute_multicore_busy_time(Worker worker) const {
  const std::span<const Task> claim = state_.demands->get_claim(worker);
  const Worker lead = claim.empty() ? worker : state_.task_workers[claim.front()];
  Seconds end = std::min(now(), state_.pipelines.get_front_start_time(lead));
  for (const Task task : state_.pipelines.get_committed_tasks(lead)) {
    const std::uint32_t core_count = state_.demands->get_core_count(task);
    end = std::max(now(), end + estimator_.estimate_on_cores(task, machine().class_of(lead), core_count));
  }
  return end;
}

Bytes PolicyContext::get_free_ram(Memory memory) const {
  const Memory ram = machine().ram(check_id(memory));
  return state_.demands ? state_.demands->get_free_ram(ram) : machine()[ram].ram_capacity;
}

std::optional<double> PolicyContext::estimate_power(Task task, Worker worker) const {
  if (!can_run(task, worker)) {
    return std::nullopt;
  }
  return estimate_task_power(state_.problem.machine, worker,
                             state_.problem.costs.find_timing(task, machine().class_of(worker)),
                             state_.pstates[machine().memory(worker)]);
}

void PolicyContext::set_pstate(Memory memory, std::uint32_t pstate) {
  const MemoryInfo& host = machine()[check_id(memory)];
  if (pstate >= host.pstates.size()) {
    state_.throw_policy_error(
        fmt::format("set the pstate of {} to {}, but its pstate count is {}", host.name, pstate, host.pstates.size()));
  }
  if (!can_set_pstate()) {
    state_.throw_policy_error(
        "set a pstate, which is possible only in a simulation, without speed or link profiles and outside a Runtime");
  }
  if (std::exchange(state_.pstates[memory], pstate) == pstate) {
    return;
  }
  state_.record_decision(Decision::Kind::set_pstate, memory, pstate);
  if (state_.sink != nullptr) {
    state_.sink->on_pstate_change({state_.now, memory, pstate});
  }
  if (state_.energy_meter) {
    state_.energy_meter->set_pstate(memory, pstate, state_.now);
  }
  state_.executor.set_speed_factor(memory, host.pstates[pstate].speed_factor);
}

} // namespace schedlab
