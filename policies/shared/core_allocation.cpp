#include <schedlab/core_allocation.hpp>
#include <schedlab/core_groups.hpp>
#include <schedlab/tolerance.hpp>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

class CoreAllocator {
public:
  CoreAllocator(const Context& context, IdRange<Task> tasks, CoreAllocation rule)
      : graph_(context.graph()), first_task_(*tasks.begin()), rule_(rule), level_core_counts_(tasks.size()) {
    const CoreGroups groups(context.machine());
    std::set<std::uint32_t> seen_task_groups;
    std::set<Worker> usable_workers;
    nodes_.reserve(tasks.size());
    for (const Task task : tasks) {
      const TaskDemand& demand = graph_.get_demand(task);
      Node node{.demand = demand, .core_count = demand.min_cores};
      Seconds min_duration = never;
      for (const auto workers : split_by_core_group(context.machine(), context.candidates(task))) {
        const auto max_cores =
            std::min(demand.max_cores, static_cast<std::uint32_t>(groups.get_group_of(workers.front()).size()));
        const Seconds cost = context.estimate(task, workers.front()) / demand.get_duration_factor(demand.min_cores);
        if (const Seconds duration = cost * demand.get_duration_factor(max_cores);
            is_clearly_less(duration, min_duration)) {
          min_duration = duration;
          node.cost = cost;
          node.demand.max_cores = max_cores;
        }
      }
      for (const Task predecessor : graph_.predecessors(task)) {
        node.level = std::max(node.level, get_node(predecessor).level + 1);
      }
      level_core_counts_[node.level] += node.core_count;
      nodes_.push_back(node);
      if (seen_task_groups.insert(context.group(task)).second) {
        for (const auto workers : split_by_core_group(context.machine(), context.candidates(task))) {
          const auto usable = demand.max_cores > 1 ? groups.get_group_of(workers.front()) : workers;
          usable_workers.insert(usable.begin(), usable.end());
        }
      }
    }
    worker_count_ = usable_workers.size();
  }

  std::vector<std::uint32_t> allocate_cores() {
    // Each step recomputes the critical path. Once the steps have visited this many tasks, a step adds a core to every
    // critical task that can take one.
    constexpr std::size_t max_exact_visit_count = 20'000'000;
    std::size_t visit_count = 0;
    while (add_cores(visit_count > max_exact_visit_count)) {
      visit_count += nodes_.size();
    }
    std::vector<std::uint32_t> core_counts(nodes_.size());
    std::ranges::transform(nodes_, core_counts.begin(), &Node::core_count);
    return core_counts;
  }

private:
  struct Node {
    TaskDemand demand;
    std::uint32_t core_count = 1;
    std::uint32_t level = 0;
    Seconds cost = never; // On one core of the core group where the task can be fastest.
    Seconds top_level = 0;
    Seconds bottom_level = 0;

    Seconds get_duration(std::uint32_t count) const { return cost * demand.get_duration_factor(count); }
    Seconds get_gain() const {
      return get_duration(core_count) / core_count - get_duration(core_count + 1) / (core_count + 1);
    }
  };

  Node& get_node(Task task) { return nodes_[task - first_task_]; }

  // Updates the top and bottom levels, and returns the length of the critical path.
  Seconds update_levels() {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      nodes_[index].top_level = 0;
      for (const Task predecessor : graph_.predecessors(Task(first_task_ + index))) {
        const Node& other = get_node(predecessor);
        nodes_[index].top_level =
            std::max(nodes_[index].top_level, other.top_level + other.get_duration(other.core_count));
      }
    }
    Seconds length = 0;
    for (std::size_t index = nodes_.size(); index-- > 0;) {
      Node& node = nodes_[index];
      node.bottom_level = 0;
      for (const Task successor : graph_.successors(Task(first_task_ + index))) {
        node.bottom_level = std::max(node.bottom_level, get_node(successor).bottom_level);
      }
      node.bottom_level += node.get_duration(node.core_count);
      length = std::max(length, node.bottom_level);
    }
    return length;
  }

  bool can_grow(const Node& node) const {
    return node.core_count < node.demand.max_cores &&
           is_clearly_less(node.get_duration(node.core_count + 1), node.get_duration(node.core_count)) &&
           (rule_ == CoreAllocation::cpa || level_core_counts_[node.level] < worker_count_);
  }

  void add_core(Node& node) {
    ++node.core_count;
    ++level_core_counts_[node.level];
  }

  // Performs one step. Returns false if the allocation is final.
  bool add_cores(bool grows_all_critical_tasks) {
    const Seconds critical_path = update_levels();
    Seconds work = 0;
    for (const Node& node : nodes_) {
      work += node.get_duration(node.core_count) * node.core_count;
    }
    if (!is_clearly_less(work / static_cast<double>(worker_count_), critical_path)) {
      return false;
    }
    Node* best = nullptr;
    for (Node& node : nodes_) {
      if (is_clearly_less(node.top_level + node.bottom_level, critical_path) || !can_grow(node)) {
        continue;
      }
      best = best == nullptr || is_clearly_less(best->get_gain(), node.get_gain()) ? &node : best;
      if (grows_all_critical_tasks) {
        add_core(node);
      }
    }
    if (best != nullptr && !grows_all_critical_tasks) {
      add_core(*best);
    }
    return best != nullptr;
  }

  const Graph& graph_;
  Task first_task_;
  CoreAllocation rule_;
  std::vector<Node> nodes_;
  std::vector<std::size_t> level_core_counts_; // By precedence level.
  std::size_t worker_count_ = 0;
};

} // namespace

std::vector<std::uint32_t> allocate_cores(const Context& context, IdRange<Task> tasks, CoreAllocation rule) {
  const Graph& graph = context.graph();
  if (std::ranges::any_of(tasks, [&](Task task) { return graph.get_demand(task).is_moldable; })) {
    return CoreAllocator(context, tasks, rule).allocate_cores();
  }
  std::vector<std::uint32_t> core_counts(tasks.size());
  std::ranges::transform(tasks, core_counts.begin(), [&](Task task) { return graph.get_demand(task).min_cores; });
  return core_counts;
}

} // namespace schedlab
