#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/json_graph.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

namespace schedlab {
namespace {

// Returns whether a part of `key` between underscores is one of `words`, in the singular or the plural.
bool contains_word(const std::string& key, std::initializer_list<std::string_view> words) {
  const std::string lower_key = to_lower_case(key);
  return std::ranges::any_of(std::views::split(lower_key, '_'), [&](const auto& part) {
    const std::string_view word(part.begin(), part.end());
    return std::ranges::contains(words, word) ||
           (word.ends_with('s') && std::ranges::contains(words, word.substr(0, word.size() - 1)));
  });
}

// Returns whether `value` is a list of numbers, or a list of such lists.
bool is_numeric_table(const Json& value) {
  return value.is_array() && !value.empty() && (value.front().is_number() || is_numeric_table(value.front()));
}

class CostMatrixReader {
public:
  explicit CostMatrixReader(const GraphFile& file) : graph_(file.name, CostSource::matrix, {"abstract time units"}) {}

  void add_task(const JsonView& entry) {
    entry.reject_unknown_keys({"id", "cost", "name", "label", "description"});
    const std::string id = read_json_id(entry["id"]);
    std::vector<Seconds> costs = read_cost_row(entry["cost"], &JsonView::number);
    row_sizes_.push_back(costs.size());
    nodes_.add_node(entry, {id, graph_.add_matrix_kernel(id, std::move(costs)), 1.0});
  }

  void add_edge(const JsonView& entry) {
    entry.reject_unknown_keys({"from", "to", "comm"});
    nodes_.add_edge(read_json_id(entry["from"]), read_json_id(entry["to"]), entry["comm"].number());
  }

  Workload finish(const JsonView& root, const CostRule& rule) {
    check_other_keys(root);
    // Both lists were streamed, so these calls only check that they exist and are lists.
    root["tasks"].items();
    root["edges"].items();
    const std::size_t processor_count = read_processors(root);
    for (Node node = 0; node < graph_.size(); ++node) {
      if (row_sizes_[node] != processor_count) {
        root.reject(fmt::format("task {} has {} for {}", graph_[node].name, format_noun_count(row_sizes_[node], "cost"),
                                format_noun_count(processor_count, "processor")));
      }
      graph_[node].priority = static_cast<double>(graph_.size() - node);
    }
    nodes_.commit_edges();
    return graph_.finish(rule);
  }

private:
  // A file may describe itself and its published results. A key that states more of the problem must not be ignored.
  void check_other_keys(const JsonView& root) {
    for (const auto& [key, value] : root.members()) {
      if (key == "processors" || key == "processor_rates" || key == "tasks" || key == "edges" || key == "model" ||
          key == "$schema" ||
          contains_word(key, {"name", "description", "source", "note", "comment", "expected", "reported", "optimum",
                              "makespan"})) {
        continue;
      }
      if (is_numeric_table(value.json()) || contains_word(key, {"bandwidth", "rate", "startup", "latency", "latencies",
                                                                "speed", "comm", "communication", "cost"})) {
        value.reject("a cost matrix has no such key; include its effect in each task's \"cost\" and each edge's "
                     "\"comm\", state rates between processors as \"processor_rates\", or give a uniform startup time "
                     "as --machine textbook:latency=TIME");
      }
      graph_.report_unused_attribute(key);
    }
  }

  // Reads the processors' names or their count, and their rates. Returns the count.
  std::size_t read_processors(const JsonView& root) {
    const JsonView list = root["processors"];
    std::vector<std::string> names;
    if (list.json().is_number()) {
      names = make_processor_names(list.integer(max_processor_count));
    } else {
      for (const JsonView& name : list.items()) {
        names.push_back(read_json_id(name));
      }
    }
    if (names.empty() || names.size() > max_processor_count) {
      list.reject(fmt::format("the processor count ({}) must be from 1 to {}", names.size(), max_processor_count));
    }
    graph_.set_processors(names, read_processor_rates(root, names.size()));
    return names.size();
  }

  UnsortedGraph graph_;
  NamedNodes nodes_{graph_};
  std::vector<std::size_t> row_sizes_;
};

} // namespace

Workload read_cost_matrix(const GraphFile& file) {
  CostMatrixReader reader(file);
  const Json document = stream_json(file.text, file.name,
                                    {{{"tasks"}, std::bind_front(&CostMatrixReader::add_task, &reader)},
                                     {{"edges"}, std::bind_front(&CostMatrixReader::add_edge, &reader)}});
  return reader.finish(JsonView(document, file.name), file.rule);
}

} // namespace schedlab
