#pragma once

#include "sched/support/json.hpp"
#include "sched/workload/readers/unsorted_graph.hpp"

// Parts that the readers of JSON and YAML formats share.
namespace schedlab {

// Returns the items of the list `key` of `object`, or none if the key is absent.
std::vector<JsonView> find_items(const JsonView& object, std::string_view key);

// Reports each key of `object` that is not in `known_keys` as unused, after `prefix`.
void report_other_keys(UnsortedGraph& graph, const JsonView& object, std::string_view prefix,
                       std::initializer_list<std::string_view> known_keys);

// Reads a task's duration on each processor. An entry null forbids that processor, and becomes `never`.
std::vector<Seconds> read_cost_row(const JsonView& list, double (JsonView::*read_cost)() const);

// Reads the optional square matrix "processor_rates" of `root`, for Graph::processor_rates(). An entry null is
// infinite.
std::vector<double> read_processor_rates(const JsonView& root, std::size_t processor_count);

// Collects nodes, and edges with transfer times that refer to the nodes by name, in any order.
class NamedNodes {
public:
  explicit NamedNodes(UnsortedGraph& graph) : graph_(graph) {}

  // Rejects `entry` if a node has the same name.
  void add_node(const JsonView& entry, UnsortedNode node);
  void add_edge(std::string_view from, std::string_view to, Seconds delay) {
    edges_.push_back({names_.add(from), names_.add(to), delay});
  }
  // Adds the edges to the graph. Rejects a repeated edge, and one that refers to no node.
  void commit_edges();

private:
  struct NamedEdge {
    std::uint32_t from;
    std::uint32_t to;
    Seconds delay;
  };

  Node resolve_node(std::uint32_t name) const;

  UnsortedGraph& graph_;
  NameTable names_;
  std::vector<Node> nodes_; // Indexed like the table of names.
  std::vector<NamedEdge> edges_;
};

} // namespace schedlab
