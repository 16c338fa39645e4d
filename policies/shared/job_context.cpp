#include "policies/shared/job_context.hpp"

#include <schedlab/graph_builder.hpp>

#include <unordered_map>

namespace schedlab {

Reservations::Reservations(const Machine& machine) : workers(machine.workers().size()) {
  rams.reserve(machine.memories().size());
  for (const Memory memory : machine.memories()) {
    rams.emplace_back(machine[memory].ram_capacity);
  }
}

JobGraph::JobGraph(const Context& context, IdRange<Task> tasks, std::span<const std::uint32_t> core_counts) {
  const Graph& graph = context.graph();
  GraphBuilder builder;
  builder.set_processors(graph.processors());
  builder.set_processor_rates(graph.get_processor_rates());
  std::unordered_map<Kernel, Kernel> kernels;
  const auto copy_kernel = [&](Kernel kernel) {
    const auto entry = kernels.find(kernel);
    return entry != kernels.end() ? entry->second
                                  : kernels.emplace(kernel, builder.add_kernel(graph[kernel])).first->second;
  };
  std::unordered_map<Datum, Datum> data;
  const auto copy_datum = [&](Datum datum) {
    const auto [entry, is_new] = data.try_emplace(datum);
    if (is_new) {
      DatumInfo info = graph[datum];
      info.merge = info.merge == no_kernel ? no_kernel : copy_kernel(info.merge);
      entry->second = builder.add_datum(std::move(info));
      original_data.push_back(datum);
    }
    return entry->second;
  };
  const Task first_task = *tasks.begin();
  std::vector<Task> predecessors;
  std::vector<Access> accesses;
  for (const Task task : tasks) {
    predecessors.clear();
    for (const Task predecessor : graph.predecessors(task)) {
      predecessors.push_back(Task(predecessor - first_task));
    }
    accesses.clear();
    for (const auto [datum, mode] : graph.accesses(task)) {
      accesses.push_back({copy_datum(datum), mode});
    }
    const std::uint32_t core_count = core_counts[task - first_task];
    builder.add_task_verbatim(
        {.kernel = copy_kernel(graph.kernel(task)),
         .indices = graph.indices(task),
         .name = graph.name(task),
         .priority = graph.priority(task),
         .scale = graph.has_costs() ? graph.scale(task) * graph.get_demand(task).get_duration_factor(core_count) : 1,
         .pinned = graph.pinned(task),
         .after = predecessors,
         .demand = {.min_cores = core_count, .max_cores = core_count, .memory = graph.get_demand(task).memory},
         .release_time = std::max(context.now(), graph.get_release_time(task))},
        accesses);
  }
  job_graph = graph.has_costs() ? builder.finish() : builder.finish().clone_without_costs();
}

JobContext::JobContext(Context& parent, IdRange<Task> tasks, std::span<const std::uint32_t> core_counts,
                       const CoreGroups& core_groups, const Reservations& reservations)
    : JobGraph(parent, tasks, core_counts),
      Context(job_graph, parent.machine(), parent.options(), parent.random().stream(*tasks.begin()),
              parent.includes_write_back()),
      parent_(parent), first_task_(*tasks.begin()), core_groups_(core_groups), reservations_(reservations) {
  set_now(parent.now());
  set_features(parent.get_features());
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> groups; // By the parent's group and core count.
  groups_.reserve(tasks.size());
  for (const Task task : graph().tasks()) {
    const auto [entry, is_new] =
        groups.try_emplace({parent.group(get_original(task)), core_counts[task]}, JobContext::group_count());
    if (is_new) {
      candidates_.push_back(list_candidates(task));
    }
    groups_.push_back(entry->second);
  }
}

std::vector<Worker> JobContext::list_candidates(Task task) const {
  const std::uint32_t core_count = graph().get_demand(task).min_cores;
  std::vector<Worker> eligible;
  std::vector<Worker> available;
  for (const auto workers : split_by_core_group(machine(), parent_.candidates(get_original(task)))) {
    const auto core_group = core_groups_.get_group_of(workers.front());
    if (core_group.size() >= core_count) {
      eligible.insert(eligible.end(), workers.begin(), workers.end());
    }
    if (count_up_workers(parent_, core_group) >= core_count) {
      std::ranges::copy_if(workers, std::back_inserter(available),
                           [&](Worker worker) { return parent_.is_up(worker); });
    }
  }
  return available.empty() ? eligible : available;
}

std::size_t JobContext::least_missing(std::span<QueuedTask> tasks, Worker worker) const {
  const auto get_missing_bytes = [&](const QueuedTask& queued) { return missing_bytes(queued.task, worker); };
  return static_cast<std::size_t>(std::ranges::min_element(tasks, {}, get_missing_bytes) - tasks.begin());
}

void JobContext::reject_core_selection() {
  throw RunError("a planning function cannot select cores; StaticPolicy's CoreAllocation selects their counts");
}

} // namespace schedlab
