#pragma once

#include "sched/engine/pipelines.hpp"

#include <deque>
#include <unordered_map>

namespace schedlab {

// Gives committed tasks their additional cores and their RAM.
//
// A task is committed to one worker, its lead, and claims its helpers as they become idle. A worker that it may still
// claim has no free slot, and RAM is granted in commit order on each host. So a task waits only for tasks that were
// committed before it, which rules out deadlock and starvation.
class DemandManager {
public:
  // What a policy has specified for the next commit of a task.
  struct CoreRequest {
    std::uint32_t core_count = 0; // 0 selects the default.
    std::vector<Worker> workers{};
  };

  // The arguments must outlive this object. `is_down` is indexed by worker.
  DemandManager(const Problem& problem, Pipelines& pipelines, EventSink* sink, const std::vector<bool>& is_down);

  CoreRequest& get_request(Task task) { return requests_[task]; }
  // Removes and returns the request of `task`, with `lead` and duplicates removed from its workers.
  CoreRequest take_request(Task task, Worker lead);
  // Returns why `task` cannot be committed to `lead` with `request`, or an empty string.
  std::string find_request_error(Task task, Worker lead, const CoreRequest& request) const;

  // Commits `task` to the pipeline of `lead`. `ready_task_count` includes it.
  void commit_task(Task task, Worker lead, CoreRequest request, std::size_t ready_task_count, Seconds now);
  // Frees all that `task` holds or awaits, once it has left its pipeline.
  void remove_task(Task task);
  // Releases the tasks whose demands can now be met. Pipelines::advance_all() must follow.
  void grant_demands();

  std::span<const Worker> get_helpers(Task task) const;
  // Returns the core count of a committed or launched task.
  std::uint32_t get_core_count(Task task) const;
  // Returns the task that has claimed `worker` as a helper, if any.
  std::span<const Task> get_claim(Worker worker) const {
    return {&claims_[worker], claims_[worker] != no_task ? 1U : 0U};
  }
  // Returns the tasks that have claimed `worker`, or await it by name.
  std::vector<Task> list_dependent_tasks(Worker worker) const;
  Bytes get_free_ram(Memory ram) const;

private:
  struct Assignment {
    Worker lead;
    std::uint32_t core_count;
    std::vector<Worker> awaited_workers; // Named, and not yet idle.
    std::vector<Worker> helpers{};
    bool blocks_pool = false; // It awaits workers that are not named.
    bool has_ram = false;
    bool is_waiting = true;
  };

  struct Host {
    std::deque<Task> waiting_tasks; // In commit order.
    Bytes granted_ram = 0;
    Bytes awaited_ram = 0;
  };

  Memory get_ram(Worker worker) const { return machine_.ram(machine_.memory(worker)); }
  std::span<const Worker> get_pool(Worker worker) const { return pools_[pool_indices_[worker]]; }
  bool is_idle(Worker worker) const;
  Bytes get_ram_demand(Task task, Worker lead) const;
  std::uint32_t compute_default_core_count(Task task, Worker lead, std::size_t ready_task_count) const;
  void grant_demands(Memory ram);
  bool claim_helpers(Task task, Assignment& assignment);
  void set_pool_blocked(Assignment& assignment, bool is_blocked);

  const Graph& graph_;
  const Machine& machine_;
  const Eligibility& eligibility_;
  Pipelines& pipelines_;
  EventSink* sink_; // Null if nothing observes the run.
  const std::vector<bool>& is_down_;
  std::vector<std::vector<Worker>> pools_;  // The workers of each memory and class.
  std::vector<std::uint32_t> pool_indices_; // By worker.
  std::vector<Task> claims_;                // By worker.
  std::vector<Host> hosts_;                 // By memory.
  std::vector<Memory> waiting_hosts_;       // A superset of those with waiting tasks.
  std::unordered_map<Task, CoreRequest> requests_;
  std::unordered_map<Task, Assignment> assignments_; // Only for tasks that need helpers or limited RAM.
};

} // namespace schedlab
