#include "sched/bounds/lp/traffic_program.hpp"

#include "sched/bounds/task_rows.hpp"

#include <bit>
#include <set>

namespace schedlab {

TrafficProgram::TrafficProgram(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                               bool includes_write_back, Seconds area)
    : graph_(graph), machine_(machine), costs_(costs), includes_write_back_(includes_write_back), time_unit_(area),
      unit_bytes_(area * std::ranges::max(machine.links, {}, &Link::bandwidth).bandwidth),
      traffic_(compute_task_traffic(graph)) {
  for (const Worker worker : machine.workers()) {
    ++worker_counts_[{machine.memory(worker), machine.class_of(worker)}];
  }
  std::map<Memory, std::vector<Memory>> nodes;
  for (const Memory memory : machine.memories()) {
    regions_.push_back({memory});
    nodes[machine.ram(memory)].push_back(memory);
  }
  for (auto& [ram, memories] : nodes) {
    if (nodes.size() > 1 && memories.size() > 1) {
      regions_.push_back(memories);
    }
    std::erase(memories, ram);
    if (memories.size() > 1) {
      regions_.push_back(memories);
    }
  }
}

std::vector<TaskBucket> TrafficProgram::bucket_tasks(std::span<const std::vector<double>> charges,
                                                     std::size_t max_column_count) const {
  const std::size_t max_bucket_count = max_column_count / worker_counts_.size();
  TaskRows rows(graph_, costs_);
  std::vector<std::uint64_t> key;
  for (const unsigned ignored_bits : {0, 45, 47, 49, 52}) {
    const auto quantize = [&](double value) { return std::bit_cast<std::uint64_t>(value) >> ignored_bits; };
    std::map<std::vector<std::uint64_t>, std::size_t> bucket_indices;
    std::vector<TaskBucket> buckets;
    for (std::uint32_t index = 0; index < graph_.tasks().size() && buckets.size() <= max_bucket_count; ++index) {
      const Task task{index};
      key = {rows.get_row(task), quantize(graph_.scale(task)), quantize(traffic_.input_bytes[task]),
             quantize(traffic_.output_bytes[task])};
      std::ranges::transform(charges, std::back_inserter(key),
                             [&](const auto& values) { return quantize(values[task]); });
      const auto [entry, is_new] = bucket_indices.try_emplace(key, buckets.size());
      if (is_new) {
        buckets.push_back({task, never, never, std::vector(charges.size(), never), 0});
      }
      TaskBucket& bucket = buckets[entry->second];
      bucket.shortest_task = graph_.scale(task) < graph_.scale(bucket.shortest_task) ? task : bucket.shortest_task;
      bucket.input_bytes = std::min(bucket.input_bytes, traffic_.input_bytes[task]);
      bucket.output_bytes = std::min(bucket.output_bytes, traffic_.output_bytes[task]);
      for (std::size_t charge = 0; charge < charges.size(); ++charge) {
        bucket.charges[charge] = std::min(bucket.charges[charge], charges[charge][task]);
      }
      ++bucket.task_count;
    }
    if (buckets.size() <= max_bucket_count) {
      return buckets;
    }
  }
  return {};
}

// Each route has a flow of initial values, one of final values, and one of any other bytes, which is not conserved.
// Each memory has a row for the initial values that it needs, and one for the final values that it keeps.
TrafficProgram::FlowRows TrafficProgram::add_flows(LinearProgram& program, LinearProgram::Entries& makespan,
                                                   std::span<const InflowConstraint> constraints,
                                                   std::optional<Seconds> prefix_length) const {
  std::vector<int> link_rows(machine_.links.size());
  for (int& row : link_rows) {
    row = program.add_row(-COIN_DBL_MAX, prefix_length.value_or(0) / time_unit_);
    if (!prefix_length) {
      makespan[row] = -1;
    }
  }
  FlowRows rows;
  for (const Memory memory : machine_.memories()) {
    rows.input_rows.push_back(program.add_row(-COIN_DBL_MAX, memory == 0 ? COIN_DBL_MAX : 0));
    if (!prefix_length) {
      const double max_kept_bytes = includes_write_back_ ? 0 : static_cast<double>(machine_[memory].capacity);
      rows.output_rows.push_back(
          program.add_row(-COIN_DBL_MAX, machine_[memory].is_device() ? max_kept_bytes / unit_bytes_ : COIN_DBL_MAX));
    }
  }
  rows.inflow_rows.resize(machine_.memories().size());
  for (const InflowConstraint& constraint : constraints) {
    const int row = program.add_row(-COIN_DBL_MAX, constraint.initial_bytes / unit_bytes_);
    for (const Memory memory : regions_[constraint.region]) {
      rows.inflow_rows[memory].emplace_back(row, &constraint);
    }
  }

  for (const Route& route : machine_.routes) {
    LinearProgram::Entries transfer;
    for (const std::uint32_t link : route.links) {
      transfer[link_rows[link]] += unit_bytes_ / machine_.links[link].bandwidth / time_unit_;
    }
    for (const auto& [row, constraint] : rows.inflow_rows[route.to]) {
      if (!std::ranges::binary_search(regions_[constraint->region], route.from)) {
        transfer[row] = -1;
      }
    }
    const auto add_conserved_flow = [&](int positive_row, int negative_row) {
      LinearProgram::Entries flow = transfer;
      ++flow[positive_row];
      --flow[negative_row];
      program.add_column(flow);
    };
    add_conserved_flow(rows.input_rows[route.from], rows.input_rows[route.to]);
    if (!prefix_length) {
      add_conserved_flow(rows.output_rows[route.to], rows.output_rows[route.from]);
    }
    if (!constraints.empty()) {
      program.add_column(transfer);
    }
  }
  return rows;
}

void TrafficProgram::add_charges(LinearProgram::Entries& column, const FlowRows& rows, const TaskBucket& bucket,
                                 Memory memory) const {
  const auto add_charge = [&](int row, double bytes) {
    if (bytes != 0) {
      column[row] = bucket.task_count * bytes / unit_bytes_;
    }
  };
  add_charge(rows.input_rows[memory], bucket.input_bytes);
  if (!rows.output_rows.empty()) {
    add_charge(rows.output_rows[memory], bucket.output_bytes);
  }
  for (const auto& [row, constraint] : rows.inflow_rows[memory]) {
    add_charge(row, constraint->get_bytes(bucket));
  }
}

Seconds TrafficProgram::compute_bound(std::span<const TaskBucket> buckets,
                                      std::span<const InflowConstraint> constraints,
                                      const std::optional<SchedulePrefix>& prefix) const {
  LinearProgram program;
  LinearProgram::Entries makespan;
  const double prefix_length = prefix ? prefix.value().length / time_unit_ : 0;
  std::map<Site, std::pair<int, int>> load_rows; // For the work after the prefix, and for the work in it.
  for (const auto& [site, worker_count] : worker_counts_) {
    const int row = program.add_row(-COIN_DBL_MAX, -worker_count * prefix_length);
    makespan[row] = -worker_count;
    load_rows[site] = {row, program.add_row(-COIN_DBL_MAX, worker_count * prefix_length)};
  }
  const FlowRows flow_rows = add_flows(program, makespan, constraints, std::nullopt);
  const FlowRows prefix_rows =
      prefix ? add_flows(program, makespan, prefix.value().constraints, prefix.value().length) : FlowRows{};
  program.add_column(makespan, 1);

  for (const TaskBucket& bucket : buckets) {
    const int assignment_row = program.add_row(1, 1);
    std::set<Site> sites;
    for (const Worker worker : costs_.get_eligibility().candidates(bucket.shortest_task)) {
      sites.emplace(machine_.memory(worker), machine_.class_of(worker));
    }
    for (const Site& site : sites) {
      const double load = bucket.task_count * costs_.get_min_load(bucket.shortest_task, site.second) / time_unit_;
      const auto [load_row, prefix_load_row] = load_rows.at(site);
      LinearProgram::Entries column{{assignment_row, 1}, {load_row, load}};
      add_charges(column, flow_rows, bucket, site.first);
      program.add_column(column);
      if (prefix) {
        column.erase(load_row);
        column[prefix_load_row] = load;
        add_charges(column, prefix_rows, bucket, site.first);
        program.add_column(column);
      }
    }
  }
  // Any schedule that ends within the prefix is a solution whose objective is the prefix's length.
  constexpr double tolerance = 1e-6;
  const double optimum = program.minimize().value_or(0) * (1 - tolerance);
  return optimum > prefix_length + tolerance ? optimum * time_unit_ : 0;
}

} // namespace schedlab
