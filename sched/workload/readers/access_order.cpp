#include "sched/workload/readers/access_order.hpp"

#include "sched/workload/readers/topological_order.hpp"

#include <schedlab/access_history.hpp>
#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

// The order keeps the ids, which are already topological.
TopologicalOrder make_identity_order(const Graph& graph) {
  std::vector<Edge> edges;
  edges.reserve(graph.edge_count());
  for (const Task task : graph.tasks()) {
    for (const Task predecessor : graph.predecessors(task)) {
      edges.push_back({predecessor, task});
    }
  }
  return {std::vector<bool>(graph.tasks().size(), true), edges, [](Node) { return std::string_view(); }};
}

// Replaces a large group by the barrier task that follows it, if `task` depends on one. That avoids testing every pair
// of tasks from two large groups.
void substitute_barrier(const Graph& graph, Task task, std::vector<Task>& group) {
  for (const Task predecessor : graph.predecessors(task)) {
    if (graph.accesses(predecessor).empty() && std::ranges::includes(graph.predecessors(predecessor), group)) {
      group = {predecessor};
      return;
    }
  }
}

} // namespace

void check_access_order(const Graph& graph, const std::string& origin) {
  const TopologicalOrder order = make_identity_order(graph);
  Reachability reachability(order, origin);
  std::vector<detail::AccessHistory<Task>> histories(graph.data().size());
  for (const Task task : graph.tasks()) {
    for (const auto [datum, mode] : graph.accesses(task)) {
      auto& history = histories[datum];
      if (mode == Mode::scratch) {
        continue;
      }
      if (history.needs_merge(mode) != (mode == Mode::merge)) {
        throw InputError(fmt::format("{}: task {} {} {}, which has {}unmerged partial values", origin, graph.name(task),
                                     mode == Mode::merge ? "merges" : "accesses", graph[datum].name,
                                     mode == Mode::merge ? "no " : ""));
      }
      if (history.needs_barrier(mode)) {
        substitute_barrier(graph, task, history.group_predecessors);
      }
      history.add_access(mode, task);
      for (const Task other : history.group_predecessors) {
        if (other != task && !reachability.is_reachable(other, task)) {
          throw InputError(fmt::format(R"({}: task {} accesses {}, so it must depend on {}; add that to its "after")",
                                       origin, graph.name(task), graph[datum].name, graph.name(other)));
        }
      }
    }
  }
  for (const Datum datum : graph.data()) {
    if (histories[datum].mode == Mode::reduce) {
      throw InputError(fmt::format("{}: no task merges the partial values of {}", origin, graph[datum].name));
    }
  }
}

} // namespace schedlab
