#include "sched/support/installation.hpp"
#include "sched/workload/readers/formats/dot_data_nodes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace schedlab {
namespace {

DotFile parse_dot_file(const GraphFile& file) {
  static auto* const parse =
      load_module_function<decltype(schedlab_parse_dot_file)>("graphviz", "schedlab_parse_dot_file");
  DotFile dot;
  parse(file, dot);
  return dot;
}

class DotReader {
public:
  explicit DotReader(const GraphFile& file)
      : dot_(parse_dot_file(file)), graph_(file.name, CostSource::flops, {"flop"}),
        is_data_(select_data_nodes(file, dot_, graph_)),
        has_edge_sizes_(std::ranges::any_of(dot_.edges, [](const DotEdge& edge) { return edge.size.has_value(); })) {}

  Workload read(const CostRule& rule) {
    for (const std::string& attribute : dot_.unused_attributes) {
      graph_.report_unused_attribute(attribute);
    }
    select_cost_attribute();
    select_edge_attribute();
    add_tasks();
    add_edges();
    contract_data_nodes(dot_, is_data_, graph_);
    dot_ = {};
    graph_.report_time_only_edges();
    return graph_.finish(rule);
  }

private:
  // Costs are `size` in flop if any task has one, and otherwise `weight` in abstract time units.
  void select_cost_attribute() {
    const DotNode* weight_only_node = nullptr;
    for (Node index = 0; index < dot_.nodes.size(); ++index) {
      if (const DotNode& node = dot_.nodes[index]; !is_data_[index]) {
        has_task_sizes_ |= node.size.has_value();
        if (node.weight && node.size) {
          graph_.report_unused_attribute("node weight");
        } else if (node.weight && weight_only_node == nullptr) {
          weight_only_node = &node;
        }
      }
    }
    if (weight_only_node == nullptr) {
      return;
    }
    if (has_task_sizes_) {
      graph_.reject(fmt::format("node {} has a weight (a time) and no size, but other nodes have a size (flop); state "
                                "all costs with one attribute",
                                weight_only_node->name));
    }
    graph_.set_cost_unit(CostSource::seconds, {"abstract time units"});
  }

  // In a file whose edges have sizes, an edge's `weight` is Graphviz's layout hint.
  void select_edge_attribute() {
    for (DotEdge& edge : dot_.edges) {
      if (edge.weight && has_edge_sizes_) {
        graph_.report_unused_attribute("edge weight");
        edge.weight.reset();
      } else if (const double weight = edge.weight.value_or(0); weight < 0) {
        graph_.reject(fmt::format("edge {} -> {}: weight ({}) must not be negative", dot_.nodes[edge.from].name,
                                  dot_.nodes[edge.to].name, weight));
      }
    }
  }

  // In SimGrid's dialect, which states sizes, a source `root` and a sink `end` without a cost are not tasks.
  bool is_dummy(Node index) const {
    const DotNode& node = dot_.nodes[index];
    const auto inner_end = node.name == "root" ? &DotEdge::to : &DotEdge::from;
    return (has_task_sizes_ || has_edge_sizes_) && node.size.value_or(node.weight.value_or(0)) == 0 &&
           !std::ranges::contains(dot_.edges, index, inner_end);
  }

  void add_tasks() {
    for (Node index = 0; index < dot_.nodes.size(); ++index) {
      const DotNode& node = dot_.nodes[index];
      const std::optional<double> cost = node.size ? node.size : node.weight;
      bool is_task = !is_data_[index];
      if (is_task && (node.name == "root" || node.name == "end")) {
        is_task = !is_dummy(index);
        if (!is_task) {
          graph_.add_note(fmt::format("node '{}' is dropped: without a size it is SimGrid's dummy node", node.name));
        } else if (!cost) {
          graph_.add_note(fmt::format("node '{}' is a task, not SimGrid's dummy node", node.name));
        }
      }
      graph_.add_node(
          is_task
              ? UnsortedNode{node.name,
                             graph_.get_or_add_kernel(node.label == no_index ? "task" : dot_.labels[node.label]), cost}
              : UnsortedNode{node.name});
      if (node.alpha) {
        graph_.set_serial_fraction(index, *node.alpha);
      }
    }
  }

  void add_edges() {
    std::vector<Node> last_parent(graph_.size(), no_index);
    std::size_t repeated_count = 0;
    for (const DotEdge& edge : dot_.edges) {
      if (is_data_[edge.from] || is_data_[edge.to]) {
        continue;
      }
      if (std::exchange(last_parent[edge.to], edge.from) == edge.from) {
        ++repeated_count;
      } else {
        graph_.add_transfer(edge.from, edge.to, edge.size.value_or(0), edge.weight.value_or(-1));
      }
    }
    graph_.add_count_note(repeated_count, "edge", "given again; the first size or weight is used");
  }

  DotFile dot_;
  UnsortedGraph graph_;
  std::vector<bool> is_data_;
  bool has_edge_sizes_;
  bool has_task_sizes_ = false;
};

} // namespace

Workload read_dot(const GraphFile& file) { return DotReader(file).read(file.rule); }

} // namespace schedlab
