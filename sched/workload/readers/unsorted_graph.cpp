#include "sched/workload/readers/unsorted_graph.hpp"

#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace schedlab {

std::string format_noun_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> make_processor_names(std::size_t count) {
  std::vector<std::string> names(count);
  for (std::size_t index = 0; index < count; ++index) {
    names[index] = fmt::format("P{}", index + 1);
  }
  return names;
}

void UnusedAttributes::add(std::string_view name) {
  if (!names_.contains(name)) {
    names_.emplace(name);
  }
}

void UnusedAttributes::append_note(std::vector<std::string>& notes) const {
  constexpr std::size_t max_listed_count = 30;
  if (!names_.empty()) {
    notes.push_back(fmt::format(
        "not used: {}{}", fmt::join(names_ | std::views::take(max_listed_count), ", "),
        names_.size() > max_listed_count ? fmt::format(" and {} more", names_.size() - max_listed_count) : ""));
  }
}

Kernel UnsortedGraph::get_or_add_kernel(std::string_view name) {
  const Kernel id{kernel_names_.add(name)};
  if (id == kernels_.size()) {
    kernels_.push_back({.name = std::string(name), .source = source_, .on_cuda = false});
  }
  return id;
}

Kernel UnsortedGraph::add_matrix_kernel(std::string name, std::vector<Seconds> costs) {
  kernels_.push_back({.name = std::move(name), .source = CostSource::matrix, .costs = std::move(costs)});
  return Kernel(kernels_.size() - 1);
}

Node UnsortedGraph::add_node(UnsortedNode node) {
  if (nodes_.size() == max_tasks) {
    reject(fmt::format("the task count is above the limit of {}", max_tasks));
  }
  nodes_.push_back(std::move(node));
  return static_cast<Node>(nodes_.size() - 1);
}

TaskDemand& UnsortedGraph::get_or_add_demand(Node node) {
  demands_.resize(std::max(demands_.size(), node + std::size_t{1}));
  return demands_[node];
}

void UnsortedGraph::set_demand(Node node, std::optional<double> core_count, std::optional<double> bytes) {
  const double cores = std::max(1.0, std::ceil(core_count.value_or(1)));
  const double memory = std::max(0.0, std::round(bytes.value_or(0)));
  if (cores > max_task_cores) {
    reject(fmt::format("task {}: cores ({:g}) is above the limit of {}", nodes_[node].name, cores, max_task_cores));
  }
  if (memory > static_cast<double>(max_datum_bytes)) {
    reject(fmt::format("task {}: memory ({:g} bytes) is above the limit of 1 PiB", nodes_[node].name, memory));
  }
  if (cores > 1 || memory > 0) {
    TaskDemand& demand = get_or_add_demand(node);
    demand.max_cores = static_cast<std::uint32_t>(cores);
    demand.min_cores = demand.max_cores;
    demand.memory = static_cast<Bytes>(memory);
  }
}

void UnsortedGraph::add_edge(Node from, Node to) {
  if (edges_.size() == max_edge_count) {
    reject(fmt::format("the edge count is above the limit of {}", max_edge_count));
  }
  edges_.push_back({from, to});
  order_.reset();
}

void UnsortedGraph::reserve_transfers(std::size_t count) {
  edges_.reserve(edges_.size() + count);
  data_.reserve(data_.size() + count);
  accesses_.reserve(accesses_.size() + 2 * count);
}

void UnsortedGraph::add_transfer(Node from, Node to, double bytes, Seconds delay) {
  add_edge(from, to);
  if (bytes < 0.5 && delay <= 0) {
    return;
  }
  const bool is_input = nodes_[from].kernel == no_kernel;
  std::string name;
  name.reserve(nodes_[from].name.size() + 2 + nodes_[to].name.size());
  name.append(nodes_[from].name).append("->").append(nodes_[to].name);
  const Datum datum = add_datum(std::move(name), bytes, is_input ? Memory{0} : no_memory, delay);
  add_access(from, {datum, Mode::write});
  add_access(to, {datum, Mode::read});
}

Datum UnsortedGraph::add_datum(std::string name, double bytes, Memory home, Seconds delay) {
  if (!(bytes <= static_cast<double>(max_datum_bytes))) {
    reject(fmt::format("datum {} has {:g} bytes, above the limit of 1 PiB", name, bytes));
  }
  negative_size_count_ += bytes < 0 ? 1 : 0;
  data_.push_back({.name = std::move(name),
                   .bytes = static_cast<Bytes>(std::round(std::max(bytes, 0.0))),
                   .home = home,
                   .delay = delay});
  return Datum(data_.size() - 1);
}

void UnsortedGraph::add_access(Node node, Access access) {
  if (accesses_.size() == 2 * max_edge_count) {
    reject(fmt::format("the operand count is above the limit of {}", 2 * max_edge_count));
  }
  accesses_.emplace_back(node, access);
}

const TopologicalOrder& UnsortedGraph::get_order() {
  if (!order_) {
    std::vector<bool> is_task;
    is_task.reserve(nodes_.size());
    for (const UnsortedNode& task : nodes_) {
      is_task.push_back(task.kernel != no_kernel);
    }
    try {
      return order_.emplace(is_task, edges_, [&](Node node) { return std::string_view(nodes_[node].name); });
    } catch (const InputError& error) {
      reject(error.what());
    }
  }
  return *order_;
}

void UnsortedGraph::add_count_note(std::size_t count, std::string_view noun, std::string_view text) {
  if (count > 0) {
    add_note(fmt::format("{} {}", format_noun_count(count, noun), text));
  }
}

void UnsortedGraph::report_time_only_edges() {
  if (std::ranges::any_of(data_, [](const DatumInfo& datum) { return datum.delay > 0 && datum.bytes == 0; })) {
    add_note(time_only_data_note);
  }
}

void UnsortedGraph::reject(std::string_view cause) const { throw InputError(fmt::format("{}: {}", origin_, cause)); }

Graph UnsortedGraph::build_graph(const CostRule& rule, const TopologicalOrder& order) {
  GraphBuilder builder;
  builder.reserve(static_cast<double>(order.get_tasks().size()), static_cast<double>(data_.size()));
  builder.set_processors(std::move(processors_));
  builder.set_processor_rates(std::move(processor_rates_));
  for (KernelInfo& kernel : std::exchange(kernels_, {})) {
    rule.speedups.apply(kernel);
    builder.add_kernel(std::move(kernel));
  }
  for (DatumInfo& datum : std::exchange(data_, {})) {
    rule.scale_datum(datum);
    builder.add_datum(std::move(datum));
  }
  const GroupedValues<Access> accesses(nodes_.size(), std::exchange(accesses_, {}), std::identity{});
  for (const Task id : order.get_tasks()) {
    const Node node = order.get_node(id);
    const UnsortedNode& task = nodes_[node];
    const double cost = std::max(0.0, task.cost.value_or(rule.default_cost.value_or(0)));
    builder.add_task_verbatim({.kernel = task.kernel,
                               .name = task.name,
                               .priority = task.priority,
                               .scale = cost * unit_.size * rule.scale,
                               .after = order.get_predecessors(id),
                               .demand = rule.demands.apply(node < demands_.size() ? demands_[node] : TaskDemand{})},
                              accesses[node]);
  }
  return builder.finish();
}

Workload UnsortedGraph::finish(const CostRule& rule) {
  const TopologicalOrder& order = get_order();
  if (order.get_tasks().size() == 0) {
    reject("the graph has no tasks");
  }
  edges_ = std::vector<Edge>();
  CostUsage usage{.has_nonzero_datum = std::ranges::any_of(accesses_, [&](const auto& entry) {
                    const DatumInfo& datum = data_[entry.second.datum];
                    return nodes_[entry.first].kernel != no_kernel && (datum.bytes > 0 || datum.delay > 0);
                  })};
  std::size_t missing_cost_count = 0;
  std::size_t negative_cost_count = 0;
  for (const UnsortedNode& task : nodes_) {
    if (task.kernel == no_kernel) {
      continue;
    }
    const std::vector<Seconds>& row = kernels_[task.kernel].costs;
    usage.has_nonzero_cost |=
        task.cost.value_or(0) > 0 &&
        (row.empty() || std::ranges::any_of(row, [](Seconds cost) { return cost > 0 && cost != never; }));
    usage.has_missing_cost |= !task.cost;
    missing_cost_count += !task.cost && !rule.default_cost ? 1 : 0;
    negative_cost_count += task.cost.value_or(0) < 0 ? 1 : 0;
  }
  add_count_note(missing_cost_count, "task", "with no cost, taken as 0; default_cost= overrides this");
  add_count_note(negative_cost_count, "task", "with a negative cost, taken as 0");
  add_count_note(negative_size_count_, "file", "with a negative size, taken as 0");
  unused_attributes_.append_note(notes_);
  Workload workload{
      .notes = std::move(notes_), .unit = unit_, .lacks_costs = missing_cost_count == order.get_tasks().size()};
  try {
    workload.graph = build_graph(rule, order);
  } catch (const InputError& error) {
    reject(error.what());
  }
  workload.unused_keys = std::move(unused_keys_);
  rule.report_unused_keys(workload.graph, usage, workload.unused_keys);
  return workload;
}

} // namespace schedlab
