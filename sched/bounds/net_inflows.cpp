#include "sched/bounds/net_inflows.hpp"

#include <schedlab/writers.hpp>

namespace schedlab {
namespace {

struct ValueEdge {
  Task writer;
  Task reader;
  Datum datum;
  double max_bytes = 0; // The value's size, divided among its selected readers.
};

// Returns the reads of intermediate values for which `is_selected(writer, reader)` holds. A commuting access is
// omitted, because one transfer can serve both it and a reader of the final value of its group.
template <class IsSelected> std::vector<ValueEdge> select_value_edges(const Graph& graph, IsSelected is_selected) {
  std::vector<ValueEdge> edges;
  LastWriterTracker writers(graph);
  for (const Task task : graph.tasks()) {
    for (const Access& access : graph.accesses(task)) {
      const Task writer = writers.get_writer(access);
      if (needs_value(access.mode) && access.mode != Mode::commute && writer != no_task && is_selected(writer, task)) {
        edges.push_back({writer, task, access.datum});
      }
    }
    for (const Access& access : graph.accesses(task)) {
      writers.record_access(access, task);
    }
  }
  const auto get_value = [](const ValueEdge& edge) { return std::pair(edge.writer, edge.datum); };
  std::ranges::stable_sort(edges, {}, get_value);
  for (auto first = edges.begin(); first != edges.end();) {
    const auto last =
        std::find_if(first, edges.end(), [&](const auto& edge) { return get_value(edge) != get_value(*first); });
    for (ValueEdge& edge : std::span(first, last)) {
      edge.max_bytes = static_cast<double>(graph[edge.datum].bytes) / static_cast<double>(last - first);
    }
    first = last;
  }
  return edges;
}

// Minimizes the sum of (output bytes + inflow)^2 / load over the tasks by coordinate descent. Every iterate is valid.
std::vector<double> compute_balanced_inflows(std::span<const ValueEdge> edges, std::span<const double> output_bytes,
                                             std::span<const Seconds> loads) {
  constexpr int sweep_count = 50;
  std::vector<double> inflows(loads.size());
  std::vector<double> charges(edges.size());
  const auto get_density = [&](Task task) { return (output_bytes[task] + inflows[task]) / loads[task]; };
  for (int sweep = 0; sweep < sweep_count; ++sweep) {
    for (std::size_t index = 0; index < edges.size(); ++index) {
      const ValueEdge& edge = edges[index];
      const double curvature = 1 / loads[edge.writer] + 1 / loads[edge.reader];
      if (curvature > 0 && curvature != never) {
        const double step = (get_density(edge.writer) - get_density(edge.reader)) / curvature;
        const double charge = std::clamp(charges[index] + step, 0.0, edge.max_bytes);
        inflows[edge.reader] += charge - charges[index];
        inflows[edge.writer] -= charge - charges[index];
        charges[index] = charge;
      }
    }
  }
  return inflows;
}

} // namespace

std::vector<std::vector<double>> compute_net_inflows(const Graph& graph, const Machine& machine,
                                                     const BoundCosts& costs, std::span<const double> output_bytes) {
  const auto compute_min_loads = [&](WorkerKind kind) {
    return compute_min_durations(graph, costs.get_eligibility(), [&](Task task, WorkerClass worker_class) {
      return machine[worker_class].kind == kind ? costs.get_min_load(task, worker_class) : never;
    });
  };
  const std::vector<Seconds> cpu_loads = compute_min_loads(WorkerKind::cpu);
  const std::vector<Seconds> gpu_loads = compute_min_loads(WorkerKind::cuda);
  const auto get_speedup = [&](Task task) {
    return cpu_loads[task] == gpu_loads[task] ? 1 : cpu_loads[task] / gpu_loads[task];
  };
  const auto has_higher_speedup = [&](Task task, Task other) {
    return get_speedup(task) > get_speedup(other) * (1 + 1e-9);
  };

  std::vector<std::vector<double>> inflows;
  for (const bool is_rising : {true, false}) {
    const std::vector<ValueEdge> edges = select_value_edges(graph, [&](Task writer, Task reader) {
      return is_rising ? has_higher_speedup(reader, writer) : has_higher_speedup(writer, reader);
    });
    if (edges.empty()) {
      continue;
    }
    std::vector<double>& bytes = inflows.emplace_back(graph.tasks().size());
    for (const ValueEdge& edge : edges) {
      bytes[edge.reader] += edge.max_bytes;
      bytes[edge.writer] -= edge.max_bytes;
    }
  }
  if (!output_bytes.empty()) {
    inflows.push_back(
        compute_balanced_inflows(select_value_edges(graph, [](Task, Task) { return true; }), output_bytes, cpu_loads));
  }
  return inflows;
}

} // namespace schedlab
