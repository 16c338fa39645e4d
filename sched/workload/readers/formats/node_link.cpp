#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/json_graph.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

// NetworkX writes a tuple as a list. As in Python, the ids 1 and 1.0 are equal.
std::string read_node_id(const JsonView& id) {
  if (id.json().is_number_float()) {
    return fmt::to_string(id.json().get<double>());
  }
  return id.json().is_array() || id.json().is_number() ? id.json().dump() : id.text();
}

class NodeLinkReader {
public:
  explicit NodeLinkReader(const GraphFile& file)
      : graph_(file.name, CostSource::seconds, {"abstract time units"}), nodes_(graph_) {}

  void add_node(const JsonView& entry) {
    const auto label = entry.find("label");
    const Kernel kernel = graph_.get_or_add_kernel(label ? read_node_id(*label) : "task");
    nodes_.add_node(entry, {read_node_id(entry["id"]), kernel, read_weight(entry, "node", {"id", "label"})});
  }

  void add_edge(const JsonView& entry) {
    nodes_.add_edge(read_node_id(entry["source"]), read_node_id(entry["target"]),
                    read_weight(entry, "edge", {"source", "target", "key", "label"}).value_or(-1));
  }

  Workload finish(const JsonView& root, const CostRule& rule) {
    if (const auto directed = root.find("directed"); directed && !directed->flag()) {
      directed->reject("the graph is undirected, so its edges are not dependencies; export a DiGraph");
    }
    if (root.find("edges") && root.find("links")) {
      root.reject(R"(the graph has both "edges" and "links")");
    }
    // Both lists were streamed, so these calls only check that they exist and are lists.
    root["nodes"].items();
    root[root.find("links") ? "links" : "edges"].items();
    report_other_keys(graph_, root, "", {"directed", "multigraph", "graph", "nodes", "edges", "links"});
    if (const auto attributes = root.find("graph"); attributes && attributes->json().is_object()) {
      report_other_keys(graph_, *attributes, "graph ", {"name"});
    }
    nodes_.commit_edges();
    graph_.report_time_only_edges();
    return graph_.finish(rule);
  }

private:
  // Returns the attribute `weight`, in any letter case, and reports those that are not among `known_keys`.
  std::optional<double> read_weight(const JsonView& entry, std::string_view kind,
                                    std::initializer_list<std::string_view> known_keys) {
    std::optional<double> weight;
    for (const auto& [key, value] : entry.members()) {
      if (to_lower_case(key) == "weight" && !weight) {
        weight = value.seconds();
      } else if (!std::ranges::contains(known_keys, key)) {
        graph_.report_unused_attribute(fmt::format("{} {}", kind, key));
      }
    }
    return weight;
  }

  UnsortedGraph graph_;
  NamedNodes nodes_;
};

} // namespace

Workload read_node_link(const GraphFile& file) {
  NodeLinkReader reader(file);
  const auto add_edge = std::bind_front(&NodeLinkReader::add_edge, &reader);
  const Json document = stream_json(
      file.text, file.name,
      {{{"nodes"}, std::bind_front(&NodeLinkReader::add_node, &reader)}, {{"edges"}, add_edge}, {{"links"}, add_edge}});
  return reader.finish(JsonView(document, file.name), file.rule);
}

} // namespace schedlab
