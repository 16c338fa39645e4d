// SAGA's model: a task takes its cost divided by its processor's speed, and a dependency takes its size divided by the
// speed of the link between two processors.
#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/json_graph.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

class SagaReader {
public:
  explicit SagaReader(const GraphFile& file)
      : graph_(file.name, CostSource::seconds, {"abstract time units"}), nodes_(graph_) {}

  // Parses the text twice, because the costs depend on the network, which may follow the tasks.
  Workload read_instance(const GraphFile& file) {
    const auto run_pass = [&](const auto& on_task, const auto& on_dependency) {
      return stream_json(file.text, file.name,
                         {{{"task_graph", "tasks"}, on_task},
                          {{"task_graph", "dependencies"}, on_dependency},
                          {{"tasks"}, on_task},
                          {{"dependencies"}, on_dependency}});
    };
    const Json header = run_pass(nullptr, nullptr);
    read_header(JsonView(header, file.name));
    run_pass(std::bind_front(&SagaReader::add_task, this), std::bind_front(&SagaReader::add_dependency, this));
    nodes_.commit_edges();
    if (speeds_.empty()) {
      graph_.report_time_only_edges();
    } else {
      report_local_transfers();
    }
    return graph_.finish(file.rule);
  }

private:
  void read_header(const JsonView& root) {
    const auto nested_graph = root.find("task_graph");
    if (nested_graph && (root.find("tasks") || root.find("dependencies"))) {
      root.reject(R"(the document has "tasks" or "dependencies" outside its "task_graph")");
    }
    const JsonView task_graph = nested_graph.value_or(root);
    for (const JsonView& object : {root, task_graph}) {
      report_other_keys(graph_, object, "", {"name", "task_graph", "network", "tasks", "dependencies"});
    }
    // Both lists are streamed, so these calls only check that they exist and are lists.
    task_graph["tasks"].items();
    task_graph["dependencies"].items();
    if (const auto network = task_graph.find("network").or_else([&] { return root.find("network"); })) {
      report_other_keys(graph_, *network, "network ", {"nodes", "edges"});
      read_processors((*network)["nodes"]);
      read_links((*network)["edges"]);
    }
  }

  // Pydantic writes an infinite speed as null.
  static double read_speed(const JsonView& entry) {
    return !entry.find("speed") && entry.json().contains("speed") ? never : entry["speed"].number();
  }

  void read_processors(const JsonView& list) {
    for (const JsonView& entry : list.items()) {
      report_other_keys(graph_, entry, "network node ", {"name", "speed"});
      if (const std::string name = read_json_id(entry["name"]); processors_.add(name) != speeds_.size()) {
        entry.reject(fmt::format("duplicate processor '{}'", name));
      }
      speeds_.push_back(read_speed(entry));
      if (speeds_.back() == 0) {
        entry["speed"].reject("a processor's speed must be above 0");
      }
    }
    if (speeds_.empty() || speeds_.size() > max_processor_count) {
      list.reject(fmt::format("the processor count ({}) must be from 1 to {}", speeds_.size(), max_processor_count));
    }
  }

  std::size_t resolve_processor(const JsonView& name) const {
    const std::uint32_t index = processors_.find(read_json_id(name));
    if (index == no_index) {
      name.reject(format_unknown_name("processor", read_json_id(name), processors_.list_names()));
    }
    return index;
  }

  // A link serves both directions, unless the opposite direction has its own entry.
  void read_links(const JsonView& list) {
    const std::size_t count = speeds_.size();
    std::vector<double> rates(count * count, -1);
    for (const JsonView& entry : list.items()) {
      report_other_keys(graph_, entry, "network edge ", {"source", "target", "speed"});
      const std::size_t source = resolve_processor(entry["source"]);
      double& rate = rates[source * count + resolve_processor(entry["target"])];
      if (rate >= 0 && rate != read_speed(entry)) {
        entry.reject(fmt::format("the link is given twice, with the speeds {} and {}", rate, read_speed(entry)));
      }
      rate = read_speed(entry);
    }
    for (std::uint32_t from = 0; from < count; ++from) {
      for (std::uint32_t to = 0; to < count; ++to) {
        double& rate = rates[from * count + to];
        rate = rate < 0 ? rates[to * count + from] : rate;
        if (from == to) {
          min_local_rate_ = rate > 0 ? std::min(min_local_rate_, rate) : min_local_rate_;
          rate = never;
        } else if (rate <= 0) {
          list.reject(fmt::format("there is no link with a speed above 0 from {} to {}; every pair needs one",
                                  processors_[from], processors_[to]));
        }
      }
    }
    graph_.set_processors(processors_.list_names(), std::move(rates));
  }

  void add_task(const JsonView& entry) {
    report_other_keys(graph_, entry, "task ", {"name", "cost"});
    const std::string name = read_json_id(entry["name"]);
    const double cost = entry["cost"].number();
    total_cost_ += cost;
    if (speeds_.empty()) {
      nodes_.add_node(entry, {name, graph_.get_or_add_kernel("task"), cost});
      return;
    }
    std::vector<Seconds> costs(speeds_.size());
    std::ranges::transform(speeds_, costs.begin(), [cost](double speed) { return cost / speed; });
    nodes_.add_node(entry, {name, graph_.add_matrix_kernel(name, std::move(costs)), 1.0});
  }

  void add_dependency(const JsonView& entry) {
    report_other_keys(graph_, entry, "dependency ", {"source", "target", "size"});
    const double size = entry["size"].number();
    total_size_ += size;
    nodes_.add_edge(read_json_id(entry["source"]), read_json_id(entry["target"]), size);
  }

  // Files approximate a free local transfer by a very fast link from a processor to itself, which needs no note.
  void report_local_transfers() {
    constexpr double negligible_fraction = 1e-5;
    const Seconds local_time = total_size_ / min_local_rate_;
    if (local_time > negligible_fraction * total_cost_ / std::ranges::max(speeds_)) {
      graph_.add_note(fmt::format("a transfer within a processor takes no time; the links from processors to "
                                  "themselves would add at most {:.3g} time units",
                                  local_time));
    }
  }

  UnsortedGraph graph_;
  NamedNodes nodes_;
  NameTable processors_;
  std::vector<double> speeds_; // By processor; empty without a network.
  double min_local_rate_ = never;
  double total_cost_ = 0;
  double total_size_ = 0;
};

} // namespace

Workload read_saga(const GraphFile& file) { return SagaReader(file).read_instance(file); }

} // namespace schedlab
