#include "sched/workload/generators/generator.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

namespace schedlab {
namespace {

// Each kind of draw has its own random stream, so a sweep over one parameter leaves the other draws unchanged.
enum RandomStream : std::uint8_t { shape_stream = 101, cost_stream, processor_stream, edge_stream };

constexpr double max_matrix_cell_count = 500e6;

double draw_spread_factor(Random& random, double spread) { return random.uniform(1 - spread, 1 + spread); }

// Sets the cost of every task, and returns the mean over all tasks and processors.
Seconds draw_costs(const Options& options, const Random& random, UnsortedGraph& graph) {
  const Seconds mean = options.seconds("cost");
  const double spread = options.number("spread", 0, 1);
  const double heterogeneity = options.number("heterogeneity", 0, 2);
  const bool has_matrix = heterogeneity > 0 || options.has("processors");
  const auto processor_count = static_cast<std::size_t>(options.integer("processors", 1, max_processor_count));
  std::vector<std::string> processors = make_processor_names(has_matrix ? processor_count : 0);
  if (static_cast<double>(processors.size() * graph.size()) > max_matrix_cell_count) {
    options.reject("processors", fmt::format("the cost matrix has {} cells, above the limit of {:.0f}",
                                             processors.size() * graph.size(), max_matrix_cell_count));
  }
  Random task_random = random.stream(cost_stream);
  Random processor_random = random.stream(processor_stream);
  Seconds total = 0;
  for (Node node = 0; node < graph.size(); ++node) {
    const Seconds cost = mean * draw_spread_factor(task_random, spread);
    graph[node].cost = has_matrix ? 1 : cost;
    if (!has_matrix) {
      total += cost;
      continue;
    }
    std::vector<Seconds> row(processors.size());
    for (Seconds& cell : row) {
      cell = cost * draw_spread_factor(processor_random, heterogeneity / 2);
      total += cell / static_cast<double>(row.size());
    }
    graph[node].kernel = graph.add_matrix_kernel(graph[node].name, std::move(row));
  }
  graph.set_processors(std::move(processors));
  return total / static_cast<double>(graph.size());
}

// Adds the edges. Their transfer times are scaled so that each graph has exactly the requested `ccr`.
void draw_transfers(const Options& options, Random random, Seconds mean_cost, const GraphShape& shape,
                    UnsortedGraph& graph) {
  const double spread = options.number("spread", 0, 1);
  const double bandwidth = options.bandwidth("bandwidth");
  std::vector<double> weights(shape.get_edges().size());
  double total = 0;
  for (double& weight : weights) {
    weight = draw_spread_factor(random, spread);
    total += weight;
  }
  const Seconds time_per_weight =
      options.number("ccr", 0, 1e6) * mean_cost * static_cast<double>(weights.size()) / total;
  graph.reserve_transfers(time_per_weight > 0 ? weights.size() : 0);
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const Seconds time = weights[index] * time_per_weight;
    graph.add_transfer(shape.get_edges()[index].from, shape.get_edges()[index].to, time * bandwidth, time);
  }
}

// Reports the shared keys that cannot affect the graph under any seed.
void report_unused_shared_keys(const Options& options, const GraphShape& shape, UnsortedGraph& graph) {
  const bool has_costs = options.seconds("cost") > 0;
  if (!has_costs) {
    graph.report_unused_keys(options, {"spread", "ccr", "bandwidth"}, "cost is 0");
  }
  if (!has_costs && options.has("processors")) {
    graph.report_unused_keys(options, {"heterogeneity"}, "cost is 0");
  }
  if (shape.get_edges().empty() && !shape.is_random()) {
    graph.report_unused_keys(options, {"ccr", "bandwidth"}, "the graph has no edges");
  } else if (shape.get_edges().empty() && (options.has("ccr") || options.has("bandwidth"))) {
    graph.add_note("a seed gave a graph with no edges, on which ccr and bandwidth have no effect");
  }
  if (options.number("ccr") == 0) {
    graph.report_unused_keys(options, {"bandwidth"}, "ccr is 0");
  }
  if (!shape.is_random() && (!has_costs || (options.number("spread") == 0 && options.number("heterogeneity") == 0))) {
    graph.report_unused_keys(options, {"seed"}, "neither the shape nor the costs are random");
  }
}

} // namespace

void GraphShape::check_size_limits(double task_count, double edge_count) const {
  if (task_count > max_tasks) {
    graph_.reject(fmt::format("the task count (about {:.3g}) is above the limit of {}", task_count, max_tasks));
  }
  if (edge_count > max_edge_count) {
    graph_.reject(fmt::format("the edge count (about {:.3g}) is above the limit of {}", edge_count, max_edge_count));
  }
}

Node GraphShape::add_task(std::string_view kernel, std::initializer_list<std::int64_t> indices,
                          std::span<const Node> parents) {
  std::string name = std::string(kernel) + '(';
  for (const std::int64_t index : indices) {
    name.append(name.size() > kernel.size() + 1 ? "," : "").append(fmt::format_int(index).c_str());
  }
  name += ')';
  const Node node = graph_.add_node({std::move(name), graph_.get_or_add_kernel(kernel)});
  for (const Node parent : parents) {
    edges_.push_back({parent, node});
  }
  check_size_limits(node, static_cast<double>(edges_.size()));
  return node;
}

WorkloadKind make_generator(std::string name, std::string description, std::vector<Parameter> parameters,
                            void (*generate_shape)(const Options& options, Random& random, GraphShape& shape)) {
  parameters.insert(
      parameters.end(),
      {{"cost", "10ms", "mean task duration"},
       {"spread", "0.5", "task and edge times are uniform within this fraction of their mean, 0 to 1"},
       {"ccr", "0.1", "communication-to-computation ratio: mean edge time over mean task duration"},
       {"bandwidth", "1GB/s", "converts an edge's time to bytes, for machines other than textbook"},
       {"heterogeneity", "0",
        "above 0, creates a cost matrix whose rows are uniform within half this fraction of the task's duration"},
       {"processors", "4", "processor count of the cost matrix; setting it creates a cost matrix"},
       make_gpu_speedup_parameter("1"),
       {"seed", "", "seed of the graph; defaults to the run's seed"}});
  std::ranges::move(list_demand_parameters(), std::back_inserter(parameters));
  const auto build = [name, generate_shape](const Options& options, std::uint64_t run_seed) {
    const Random random(options.has("seed") ? static_cast<std::uint64_t>(options.integer("seed", 0, INT64_MAX))
                                            : run_seed);
    const CostRule rule{.speedups = GpuSpeedups(options), .demands = DemandRule(options)};
    UnsortedGraph graph(name, CostSource::seconds, {"seconds"});
    GraphShape shape(graph);
    Random shape_random = random.stream(shape_stream);
    generate_shape(options, shape_random, shape);
    draw_transfers(options, random.stream(edge_stream), draw_costs(options, random, graph), shape, graph);
    report_unused_shared_keys(options, shape, graph);
    return graph.finish(rule);
  };
  return {std::move(name), std::move(description), std::move(parameters), build};
}

} // namespace schedlab
