#include "baselines.hpp"

#include <algorithm>

namespace schedlab::scout {
namespace {

// Estimates the number of (placement, ready task) pairs as the sum of the squared sizes of the precedence levels.
double estimate_ready_pair_count(const Graph& graph) {
  std::vector<std::uint32_t> levels(graph.tasks().size());
  std::vector<double> level_sizes(levels.size());
  double pair_count = 0;
  for (const Task task : graph.tasks()) {
    for (const Task predecessor : graph.predecessors(task)) {
      levels[task] = std::max(levels[task], levels[predecessor] + 1);
    }
    pair_count += 2 * level_sizes[levels[task]]++ + 1;
  }
  return pair_count;
}

} // namespace

std::vector<Baseline> list_baselines(const ProblemModel& model) {
  const Graph& graph = model.get_graph();
  const auto task_count = static_cast<double>(graph.tasks().size());
  const auto edge_count = static_cast<double>(graph.edge_count());
  const auto worker_count = static_cast<double>(model.get_usable_workers().size());
  const Seconds placement_cost = task_count * 1e-6 + (task_count + edge_count) * worker_count * 2e-8;
  const Seconds pair_cost = 3 * placement_cost;
  const Seconds quadratic_cost = pair_cost + estimate_ready_pair_count(graph) * 2e-8;
  const Seconds lookahead_cost = placement_cost + edge_count * worker_count * worker_count * 1e-8;
  std::vector<Baseline> baselines{{"dmdas", false, placement_cost},
                                  {"heft", true, placement_cost},
                                  {"darts", false, placement_cost},
                                  {"dmdar", false, placement_cost},
                                  {"peft", true, placement_cost},
                                  {"cpop", true, placement_cost},
                                  {"lws", false, 0},
                                  {"heteroprio", false, 0},
                                  {"dmda", false, placement_cost},
                                  {"minmin", true, pair_cost},
                                  {"dls", true, pair_cost},
                                  {"etf", true, pair_cost},
                                  {"prio", false, 0},
                                  {"ws:order=lifo", false, 0},
                                  {"ws", false, 0},
                                  {"eager", false, 0},
                                  {"dm", false, placement_cost}};
  if (model.has_transfers()) {
    for (const char* beta : {"16", "4", "1"}) {
      for (const std::string name : {"dmdas", "dmdar", "dmda"}) {
        baselines.push_back({name + ":beta=" + beta, false, placement_cost});
      }
    }
  }
  if (!model.get_devices().empty()) {
    baselines.insert(baselines.end(),
                     {{"darts:depth=2", false, placement_cost}, {"darts:depth=8", false, placement_cost}});
  }
  baselines.insert(baselines.end(), {{"maxmin", true, quadratic_cost},
                                     {"sufferage", true, quadratic_cost},
                                     {"lookahead", true, lookahead_cost},
                                     {"cpa", true, placement_cost},
                                     {"fcfs", false, placement_cost},
                                     {"random", false, placement_cost}});
  return baselines;
}

} // namespace schedlab::scout
