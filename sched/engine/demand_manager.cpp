#include "sched/engine/demand_manager.hpp"

#include "sched/cost/worker_groups.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {

DemandManager::DemandManager(const Problem& problem, Pipelines& pipelines, EventSink* sink,
                             const std::vector<bool>& is_down)
    : graph_(problem.graph), machine_(problem.machine), eligibility_(problem.costs.get_eligibility()),
      pipelines_(pipelines), sink_(sink), is_down_(is_down), pool_indices_(machine_.workers().size()),
      claims_(pool_indices_.size(), no_task), hosts_(machine_.memories().size()) {
  for (auto& [key, workers] : group_workers_by_memory(machine_)) {
    for (const Worker worker : workers) {
      pool_indices_[worker] = static_cast<std::uint32_t>(pools_.size());
    }
    pools_.push_back(std::move(workers));
  }
}

DemandManager::CoreRequest DemandManager::take_request(Task task, Worker lead) {
  auto entry = requests_.extract(task);
  if (!entry) {
    return {};
  }
  CoreRequest request = std::move(entry.mapped());
  const bool names_workers = !request.workers.empty();
  std::erase(request.workers, lead);
  std::ranges::sort(request.workers);
  request.workers.erase(std::ranges::unique(request.workers).begin(), request.workers.end());
  if (request.core_count == 0 && names_workers) {
    request.core_count =
        std::max(graph_.get_demand(task).min_cores, static_cast<std::uint32_t>(request.workers.size() + 1));
  }
  return request;
}

std::string DemandManager::find_request_error(Task task, Worker lead, const CoreRequest& request) const {
  for (const Worker worker : request.workers) {
    if (pool_indices_[worker] != pool_indices_[lead]) {
      return fmt::format("its added worker {} has another memory or class", machine_[worker].name);
    }
    if (is_down_[worker]) {
      return fmt::format("its added worker {} is down", machine_[worker].name);
    }
  }
  if (request.core_count == 0) {
    return {};
  }
  const TaskDemand& demand = graph_.get_demand(task);
  const std::uint32_t max_count = std::min(demand.max_cores, eligibility_.get_core_limit(lead));
  if (request.core_count < demand.min_cores || request.core_count > max_count) {
    return fmt::format("its core count ({}) must be from {} to {} there", request.core_count, demand.min_cores,
                       max_count);
  }
  if (request.workers.size() >= request.core_count) {
    return fmt::format("it has {} workers for a core count of {}", request.workers.size() + 1, request.core_count);
  }
  return {};
}

void DemandManager::commit_task(Task task, Worker lead, CoreRequest request, std::size_t ready_task_count,
                                Seconds now) {
  const std::uint32_t core_count =
      request.core_count != 0 ? request.core_count : compute_default_core_count(task, lead, ready_task_count);
  const Bytes ram_demand = get_ram_demand(task, lead);
  if (core_count == 1 && ram_demand == 0) {
    pipelines_.commit_task(task, lead, now);
    return;
  }
  pipelines_.commit_held_task(task, lead);
  if (core_count > 1) {
    pipelines_.block_worker(lead);
  }
  for (const Worker worker : request.workers) {
    pipelines_.block_worker(worker);
  }
  assignments_.emplace(task, Assignment{.lead = lead,
                                        .core_count = core_count,
                                        .awaited_workers = std::move(request.workers),
                                        .has_ram = ram_demand == 0});
  const Memory ram = get_ram(lead);
  hosts_[ram].waiting_tasks.push_back(task);
  hosts_[ram].awaited_ram += ram_demand;
  grant_demands(ram);
  if (!hosts_[ram].waiting_tasks.empty() && !std::ranges::contains(waiting_hosts_, ram)) {
    waiting_hosts_.push_back(ram);
  }
  pipelines_.advance_all(now);
}

void DemandManager::remove_task(Task task) {
  auto entry = assignments_.extract(task);
  if (!entry) {
    return;
  }
  Assignment& assignment = entry.mapped();
  Host& host = hosts_[get_ram(assignment.lead)];
  (assignment.has_ram ? host.granted_ram : host.awaited_ram) -= get_ram_demand(task, assignment.lead);
  if (assignment.is_waiting) {
    std::erase(host.waiting_tasks, task);
  }
  set_pool_blocked(assignment, false);
  for (const Worker worker : assignment.awaited_workers) {
    pipelines_.unblock_worker(worker);
  }
  for (const Worker worker : assignment.helpers) {
    claims_[worker] = no_task;
    pipelines_.unblock_worker(worker);
  }
  if (assignment.core_count > 1) {
    pipelines_.unblock_worker(assignment.lead);
  }
}

void DemandManager::grant_demands() {
  std::erase_if(waiting_hosts_, [&](Memory ram) {
    grant_demands(ram);
    return hosts_[ram].waiting_tasks.empty();
  });
}

void DemandManager::grant_demands(Memory ram) {
  Host& host = hosts_[ram];
  bool is_ram_awaited = false;
  std::erase_if(host.waiting_tasks, [&](Task task) {
    Assignment& assignment = assignments_.at(task);
    if (!assignment.has_ram) {
      const Bytes demand = get_ram_demand(task, assignment.lead);
      is_ram_awaited = is_ram_awaited || demand > machine_[ram].ram_capacity - host.granted_ram;
      if (!is_ram_awaited) {
        assignment.has_ram = true;
        host.granted_ram += demand;
        host.awaited_ram -= demand;
      }
    }
    const bool has_cores = assignment.core_count == 1 || claim_helpers(task, assignment);
    if (!has_cores || !assignment.has_ram) {
      return false;
    }
    assignment.is_waiting = false;
    if (sink_ != nullptr && assignment.core_count > 1) {
      sink_->on_cores_acquired(task, assignment.helpers);
    }
    pipelines_.release_task(task, assignment.lead, assignment.helpers);
    return true;
  });
}

// Returns whether the task has all its helpers, and its lead has no earlier task.
bool DemandManager::claim_helpers(Task task, Assignment& assignment) {
  const auto try_claim = [&](Worker worker) {
    if (!is_idle(worker)) {
      return false;
    }
    claims_[worker] = task;
    assignment.helpers.push_back(worker);
    return true;
  };
  const auto needs_unnamed_worker = [&] {
    return 1 + assignment.helpers.size() + assignment.awaited_workers.size() < assignment.core_count;
  };
  std::erase_if(assignment.awaited_workers, try_claim);
  for (const Worker worker : get_pool(assignment.lead)) {
    if (!needs_unnamed_worker()) {
      break;
    }
    if (try_claim(worker)) {
      pipelines_.block_worker(worker);
    }
  }
  set_pool_blocked(assignment, needs_unnamed_worker());
  return 1 + assignment.helpers.size() == assignment.core_count &&
         pipelines_.get_committed_tasks(assignment.lead).front() == task;
}

void DemandManager::set_pool_blocked(Assignment& assignment, bool is_blocked) {
  if (std::exchange(assignment.blocks_pool, is_blocked) != is_blocked) {
    for (const Worker worker : get_pool(assignment.lead)) {
      is_blocked ? pipelines_.block_worker(worker) : pipelines_.unblock_worker(worker);
    }
  }
}

bool DemandManager::is_idle(Worker worker) const {
  return claims_[worker] == no_task && !is_down_[worker] && pipelines_.get_committed_tasks(worker).empty();
}

// A host of unlimited capacity needs no accounting.
Bytes DemandManager::get_ram_demand(Task task, Worker lead) const {
  return machine_[get_ram(lead)].ram_capacity == unlimited ? 0 : graph_.get_demand(task).memory;
}

std::uint32_t DemandManager::compute_default_core_count(Task task, Worker lead, std::size_t ready_task_count) const {
  const TaskDemand& demand = graph_.get_demand(task);
  std::size_t count = std::min(demand.max_cores, eligibility_.get_core_limit(lead));
  // Counts `lead` as idle, and stops at `limit`.
  const auto count_idle_workers = [&](std::span<const Worker> workers, std::size_t limit) {
    std::size_t idle_count = 1;
    for (std::size_t index = 0; index < workers.size() && idle_count < limit; ++index) {
      const Worker worker = workers[index];
      idle_count += worker != lead && machine_.kind(worker) == WorkerKind::cpu && is_idle(worker) ? 1 : 0;
    }
    return idle_count;
  };
  if (count > demand.min_cores) {
    count = count_idle_workers(get_pool(lead), count);
  }
  if (count > demand.min_cores) {
    count = count_idle_workers(eligibility_.candidates(task), count * ready_task_count) / ready_task_count;
  }
  return std::max(demand.min_cores, static_cast<std::uint32_t>(count));
}

std::span<const Worker> DemandManager::get_helpers(Task task) const {
  const auto entry = assignments_.find(task);
  return entry == assignments_.end() ? std::span<const Worker>() : entry->second.helpers;
}

std::uint32_t DemandManager::get_core_count(Task task) const {
  const auto entry = assignments_.find(task);
  return entry == assignments_.end() ? 1 : entry->second.core_count;
}

std::vector<Task> DemandManager::list_dependent_tasks(Worker worker) const {
  std::vector<Task> tasks(get_claim(worker).begin(), get_claim(worker).end());
  std::ranges::copy_if(hosts_[get_ram(worker)].waiting_tasks, std::back_inserter(tasks),
                       [&](Task task) { return std::ranges::contains(assignments_.at(task).awaited_workers, worker); });
  return tasks;
}

Bytes DemandManager::get_free_ram(Memory ram) const {
  const Bytes free_bytes = machine_[ram].ram_capacity - hosts_[ram].granted_ram;
  return free_bytes - std::min(free_bytes, hosts_[ram].awaited_ram);
}

} // namespace schedlab
