#include "sched/workload/summary.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

namespace schedlab {
namespace {

enum class SummaryUnit : std::uint8_t { seconds, flop, tasks };

// Returns the cost and unit of a task of `kernel` with scale 1. A row of a cost matrix counts as its mean over the
// allowed processors.
std::pair<double, SummaryUnit> get_unit_cost(const KernelInfo& kernel) {
  switch (kernel.source) {
  case CostSource::seconds:
    return {1, SummaryUnit::seconds};
  case CostSource::flops:
    return {1, SummaryUnit::flop};
  case CostSource::matrix: {
    auto allowed = kernel.costs | std::views::filter([](Seconds cost) { return cost != never; });
    return {std::accumulate(allowed.begin(), allowed.end(), 0.0) / static_cast<double>(std::ranges::distance(allowed)),
            SummaryUnit::seconds};
  }
  default:
    return {kernel.flops, kernel.flops > 0 ? SummaryUnit::flop : SummaryUnit::tasks};
  }
}

// Returns the unit that all tasks share, or else `tasks`. Zero-cost tasks, such as barriers, are ignored.
SummaryUnit find_common_unit(const Graph& graph, const std::vector<std::pair<double, SummaryUnit>>& kernels) {
  std::optional<SummaryUnit> common;
  for (const Task task : graph.tasks()) {
    if (const SummaryUnit unit = kernels[graph.kernel(task)].second; graph.scale(task) > 0) {
      common = common.value_or(unit) == unit ? unit : SummaryUnit::tasks;
    }
  }
  return common.value_or(SummaryUnit::seconds);
}

// Returns the mean factor on a stated transfer time, over the pairs of distinct processors.
double compute_mean_transfer_factor(const Graph& graph) {
  const auto count = static_cast<double>(graph.processors().size());
  double total = 0;
  for (const double rate : graph.get_processor_rates()) {
    total += 1 / rate; // The diagonal is infinite.
  }
  return graph.get_processor_rates().empty() ? 1 : total / std::max(1.0, count * (count - 1));
}

void summarise_data(const Workload& workload, GraphSummary& summary) {
  const Graph& graph = workload.graph;
  Seconds total_delay = 0;
  for (const Datum datum : graph.data()) {
    summary.bytes += static_cast<double>(graph[datum].bytes);
    total_delay += std::max(graph[datum].delay, 0.0) / workload.unit.size;
  }
  total_delay *= compute_mean_transfer_factor(graph);
  if (total_delay > 0 && summary.work > 0 && graph.edge_count() > 0) {
    summary.ccr = total_delay / static_cast<double>(graph.edge_count()) / summary.work *
                  static_cast<double>(graph.tasks().size());
  }
}

} // namespace

GraphSummary summarise_graph(const Workload& workload) {
  const Graph& graph = workload.graph;
  std::vector<std::pair<double, SummaryUnit>> costs;
  for (const Kernel kernel : graph.kernels()) {
    costs.push_back(get_unit_cost(graph[kernel]));
  }
  const SummaryUnit unit = find_common_unit(graph, costs);
  const char* unit_name = unit == SummaryUnit::seconds ? "seconds" : unit == SummaryUnit::flop ? "flop" : "tasks";
  GraphSummary summary{.unit = workload.unit.name.empty() ? unit_name : workload.unit.name};

  std::vector<KernelSummary> kernels(costs.size());
  std::vector<std::pair<double, std::uint32_t>> longest_paths(
      graph.tasks().size()); // The length by cost and by edge count.
  std::vector<std::size_t> widths;
  OperandByteCounter counter(graph.data().size());
  for (const Task task : graph.tasks()) {
    const Kernel kernel = graph.kernel(task);
    const double cost = unit == SummaryUnit::tasks ? 1 : costs[kernel].first * graph.scale(task) / workload.unit.size;
    auto& [length, depth] = longest_paths[task];
    for (const Task predecessor : graph.predecessors(task)) {
      length = std::max(length, longest_paths[predecessor].first);
      depth = std::max(depth, longest_paths[predecessor].second + 1);
    }
    length += cost;
    widths.resize(std::max(widths.size(), depth + std::size_t{1}));
    summary.width = std::max(summary.width, ++widths[depth]);
    summary.critical_path = std::max(summary.critical_path, length);
    summary.work += cost;
    const TaskDemand& demand = graph.get_demand(task);
    summary.core_work += cost * demand.get_duration_factor(demand.min_cores) * demand.min_cores;
    summary.max_cores = std::max(summary.max_cores, demand.max_cores);
    summary.max_memory = std::max(summary.max_memory, demand.memory);
    summary.last_release_time = std::max(summary.last_release_time, graph.get_release_time(task));
    kernels[kernel].work += cost;
    ++kernels[kernel].tasks;
    kernels[kernel].task_size.add_task(compute_task_flops(graph[kernel], graph.scale(task)),
                                       counter.count_bytes(graph.accesses(task), graph));
  }
  summary.depth = widths.size();
  std::map<std::string_view, std::size_t> row_indices; // The sizes and variants of a kernel share one row.
  for (const Kernel kernel : graph.kernels()) {
    summary.task_size.add_tasks(kernels[kernel].task_size);
    if (kernels[kernel].tasks > 0 && graph[kernel].source != CostSource::matrix) {
      const auto [row, is_new] = row_indices.try_emplace(graph[kernel].name, summary.kernels.size());
      if (is_new) {
        summary.kernels.emplace_back().name = graph[kernel].name;
      }
      summary.kernels[row->second].work += kernels[kernel].work;
      summary.kernels[row->second].tasks += kernels[kernel].tasks;
      summary.kernels[row->second].task_size.add_tasks(kernels[kernel].task_size);
    }
  }
  std::ranges::stable_sort(summary.kernels, std::greater{}, &KernelSummary::work);
  summarise_data(workload, summary);
  return summary;
}

} // namespace schedlab
