#include "sched/workload/readers/json_graph.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {

std::vector<JsonView> find_items(const JsonView& object, std::string_view key) {
  const auto list = object.find(key);
  return list ? list->items() : std::vector<JsonView>{};
}

void report_other_keys(UnsortedGraph& graph, const JsonView& object, std::string_view prefix,
                       std::initializer_list<std::string_view> known_keys) {
  for (const auto& [key, value] : object.members()) {
    if (!std::ranges::contains(known_keys, key)) {
      graph.report_unused_attribute(fmt::format("{}{}", prefix, key));
    }
  }
}

std::vector<Seconds> read_cost_row(const JsonView& list, double (JsonView::*read_cost)() const) {
  std::vector<Seconds> costs;
  costs.reserve(list.json().size());
  for (const JsonView& cost : list.items()) {
    costs.push_back(cost.json().is_null() ? never : (cost.*read_cost)());
  }
  if (!costs.empty() && std::ranges::min(costs) == never) {
    list.reject("every entry is null, so no processor can run the task");
  }
  return costs;
}

std::vector<double> read_processor_rates(const JsonView& root, std::size_t processor_count) {
  const auto matrix = root.find("processor_rates");
  if (!matrix) {
    return {};
  }
  const auto read_items = [&](const JsonView& list) {
    std::vector<JsonView> items = list.items();
    if (items.size() != processor_count) {
      list.reject(fmt::format(R"(the number of entries ({}) must equal the number of "processors" ({}))", items.size(),
                              processor_count));
    }
    return items;
  };
  std::vector<double> rates;
  for (const JsonView& row : read_items(*matrix)) {
    for (const JsonView& entry : read_items(row)) {
      const bool is_diagonal = rates.size() % (processor_count + 1) == 0;
      const double rate = entry.json().is_null() ? never : entry.number();
      if (rate == 0 && !is_diagonal) {
        entry.reject("the rate between two processors must be above 0");
      }
      rates.push_back(is_diagonal ? never : rate);
    }
  }
  return rates;
}

void NamedNodes::add_node(const JsonView& entry, UnsortedNode node) {
  const std::uint32_t name = names_.add(node.name);
  nodes_.resize(names_.size(), no_index);
  if (nodes_[name] != no_index) {
    entry.reject(fmt::format("duplicate task id '{}'", node.name));
  }
  nodes_[name] = graph_.add_node(std::move(node));
}

Node NamedNodes::resolve_node(std::uint32_t name) const {
  if (name >= nodes_.size() || nodes_[name] == no_index) {
    graph_.reject(fmt::format("an edge refers to the unknown task '{}'", names_[name]));
  }
  return nodes_[name];
}

void NamedNodes::commit_edges() {
  for (const NamedEdge& edge : edges_) {
    graph_.add_transfer(resolve_node(edge.from), resolve_node(edge.to), 0, edge.delay);
  }
  const auto get_ends = [](const NamedEdge& edge) { return std::pair(edge.from, edge.to); };
  std::ranges::sort(edges_, {}, get_ends);
  if (const auto duplicate = std::ranges::adjacent_find(edges_, {}, get_ends); duplicate != edges_.end()) {
    graph_.reject(fmt::format("the edge from {} to {} is given twice", names_[duplicate->from], names_[duplicate->to]));
  }
}

} // namespace schedlab
