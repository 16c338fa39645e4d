#include "sched/cost/costs.hpp"
#include "sched/cost/worker_groups.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace schedlab {
namespace {

[[noreturn]] void reject_unrunnable_task(const Graph& graph, const Machine& machine, Task task, Bytes footprint) {
  const KernelInfo& kernel = graph[graph.kernel(task)];
  const Worker pinned = graph.pinned(task);
  const std::string subject = fmt::format("task {} cannot run on machine {}", graph.name(task), machine.name);
  if (pinned != no_worker && pinned >= machine.worker_list.size()) {
    throw InputError(fmt::format("{}: it is pinned to worker {}, and the workers are 0 to {}", subject,
                                 std::size_t{pinned}, machine.worker_list.size() - 1));
  }
  if (std::ranges::contains(kernel.costs, never) &&
      (machine.network != Network::ideal || (pinned != no_worker && is_forbidden(kernel, machine.class_of(pinned))))) {
    throw InputError(fmt::format("{}: its costs forbid {}", subject,
                                 pinned == no_worker ? "every worker; use the machine `textbook`"
                                                     : "the worker to which it is pinned"));
  }
  std::optional<Bytes> max_capacity;
  for (const Worker worker : machine.workers()) {
    if (has_code_for(kernel, machine.kind(worker)) && (pinned == no_worker || pinned == worker)) {
      max_capacity = std::max(max_capacity.value_or(0), machine[machine.memory(worker)].capacity);
    }
  }
  if (max_capacity) {
    throw InputError(fmt::format("{}: its data take {} ({} bytes), and the largest memory that it could use holds {}",
                                 subject, format_bytes(footprint), footprint, format_bytes(*max_capacity)));
  }
  throw InputError(fmt::format("{}: kernel {} runs on {} workers only, and {}", subject, kernel.name,
                               kernel.on_cpu ? "CPU" : "CUDA",
                               pinned == no_worker ? "there are none" : "it is pinned to " + machine[pinned].name));
}

[[noreturn]] void reject_demand(const Graph& graph, const Machine& machine, Task task, std::uint32_t max_core_count,
                                Bytes max_ram) {
  const TaskDemand& demand = graph.get_demand(task);
  const std::string subject = fmt::format("task {} cannot run on machine {}", graph.name(task), machine.name);
  if (demand.min_cores > max_core_count) {
    throw InputError(fmt::format("{}: it needs {} cores, which must be CPU workers of one memory and class, and the "
                                 "most that it could use are {}",
                                 subject, demand.min_cores, max_core_count));
  }
  throw InputError(fmt::format("{}: its memory demand is {} ({} bytes), and the largest RAM that it could use holds {}",
                               subject, format_bytes(demand.memory), demand.memory, format_bytes(max_ram)));
}

template <class T> void sort_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

} // namespace

Eligibility::Eligibility(const Graph& graph, const Machine& machine)
    : graph_(&graph), machine_(&machine), has_demands_(graph.has_multicore_tasks() || graph.has_memory_demands()),
      worker_count_(machine.worker_list.size()) {
  for (const MemoryInfo& memory : machine.memory_list) {
    if (memory.capacity != unlimited) {
      capacities_.push_back(memory.capacity);
    }
  }
  std::ranges::sort(capacities_);
  if (has_demands_) {
    list_host_sizes();
  }
  groups_.resize(graph.tasks().size());
  for (const Task task : graph.tasks()) {
    add_task(task, graph.predecessors(task).size());
  }
}

void Eligibility::select_group(Task task, std::size_t contributor_count) {
  const KernelInfo& kernel = (*graph_)[graph_->kernel(task)];
  const GroupKey key{kernel.on_cpu,
                     kernel.on_cuda,
                     graph_->pinned(task),
                     capacities_.empty() ? 0 : count_insufficient_memories(task, contributor_count),
                     kernel.costs.empty() ? 0 : intern_forbidden_classes(kernel),
                     has_demands_ ? classify_demand(task) : DemandClass{}};
  if (last_group_ == no_index || key != last_key_) {
    last_group_ = find_or_add_group(key, task, contributor_count);
    last_key_ = key;
  }
  is_last_key_plain_ = capacities_.empty() && !has_demands_ && kernel.costs.empty();
}

void Eligibility::list_host_sizes() {
  const Machine& machine = *machine_;
  core_limits_.resize(worker_count_);
  distinct_core_limits_ = {1};
  for (const auto& [key, workers] : group_workers_by_memory(machine)) {
    const auto limit = static_cast<std::uint32_t>(machine[key.first].kind == WorkerKind::cpu ? workers.size() : 1);
    for (const Worker worker : workers) {
      core_limits_[worker] = limit;
    }
    distinct_core_limits_.push_back(limit);
    distinct_ram_capacities_.push_back(machine[machine.ram(key.second)].ram_capacity);
  }
  sort_unique(distinct_core_limits_);
  sort_unique(distinct_ram_capacities_);
}

Eligibility::DemandClass Eligibility::classify_demand(Task task) const {
  const auto count_smaller = [](const auto& values, auto value) {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(values, value) - values.begin());
  };
  const TaskDemand& demand = graph_->get_demand(task);
  return {count_smaller(distinct_core_limits_, demand.min_cores),
          count_smaller(distinct_ram_capacities_, demand.memory)};
}

// Returns the bytes that `task` needs in one memory at once.
Bytes Eligibility::compute_footprint(Task task, std::size_t contributor_count) {
  footprint_stamps_.resize(graph_->data().size());
  ++footprint_count_;
  Bytes total = 0;
  for (const auto [datum, mode] : graph_->accesses(task)) {
    if (std::exchange(footprint_stamps_[datum], footprint_count_) != footprint_count_) {
      const std::size_t partial_count = mode == Mode::merge ? std::min(worker_count_, contributor_count) : 0;
      if (__builtin_add_overflow(total, (*graph_)[datum].bytes * (1 + partial_count), &total)) {
        return unlimited;
      }
    }
  }
  return total;
}

std::uint32_t Eligibility::count_insufficient_memories(Task task, std::size_t contributor_count) {
  return static_cast<std::uint32_t>(std::ranges::lower_bound(capacities_, compute_footprint(task, contributor_count)) -
                                    capacities_.begin());
}

std::uint32_t Eligibility::intern_forbidden_classes(const KernelInfo& kernel) {
  std::vector<WorkerClass> classes;
  for (const WorkerClass worker_class : machine_->classes()) {
    if (is_forbidden(kernel, worker_class)) {
      classes.push_back(worker_class);
    }
  }
  return forbidden_set_ids_.try_emplace(std::move(classes), forbidden_set_ids_.size()).first->second;
}

std::uint32_t Eligibility::find_or_add_group(const GroupKey& key, Task task, std::size_t contributor_count) {
  if (const auto group = groups_by_key_.find(key); group != groups_by_key_.end()) {
    return group->second;
  }
  const Machine& machine = *machine_;
  const Worker pinned = graph_->pinned(task);
  const Bytes footprint = compute_footprint(task, contributor_count);
  std::vector<Worker> workers;
  std::set<WorkerClass> classes;
  const TaskDemand& demand = graph_->get_demand(task);
  std::uint32_t max_core_count = 0; // These two cover the workers that meet all other conditions.
  Bytes max_ram = 0;
  for (const Worker worker : machine.workers()) {
    if (has_code_for((*graph_)[graph_->kernel(task)], machine.kind(worker)) &&
        !is_forbidden((*graph_)[graph_->kernel(task)], machine.class_of(worker)) &&
        (pinned == no_worker || pinned == worker) && footprint <= machine[machine.memory(worker)].capacity) {
      max_core_count = std::max(max_core_count, get_core_limit(worker));
      if (demand.min_cores > get_core_limit(worker)) {
        continue;
      }
      const Bytes ram = machine[machine.ram(machine.memory(worker))].ram_capacity;
      max_ram = std::max(max_ram, ram);
      if (demand.memory <= ram) {
        workers.push_back(worker);
        classes.insert(machine.class_of(worker));
      }
    }
  }
  if (workers.empty() && max_core_count > 0) {
    reject_demand(*graph_, machine, task, max_core_count, max_ram);
  }
  if (workers.empty()) {
    reject_unrunnable_task(*graph_, machine, task, footprint);
  }
  const std::uint32_t group = group_count();
  allowed_.resize(allowed_.size() + worker_count_);
  for (const Worker worker : workers) {
    allowed_[group * worker_count_ + worker] = 1;
  }
  candidates_.push_back(std::move(workers));
  classes_.emplace_back(classes.begin(), classes.end());
  return groups_by_key_[key] = group;
}

} // namespace schedlab
