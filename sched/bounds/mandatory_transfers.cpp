#include "sched/bounds/mandatory_transfers.hpp"

#include <algorithm>

namespace schedlab {

std::vector<Task> find_final_writers(const Graph& graph) {
  std::vector<Task> final_writers(graph.data().size(), no_task);
  for (const Task task : graph.tasks()) {
    for (const auto [datum, mode] : graph.accesses(task)) {
      if (changes_value(mode)) {
        final_writers[datum] = mode == Mode::commute ? no_task : task;
      }
    }
  }
  return final_writers;
}

std::vector<Path> find_best_inbound_paths(const Machine& machine) {
  std::vector<Path> paths(machine.memories().size(), {never, 0});
  for (const Route& route : machine.routes) {
    const Path path = machine.path(route);
    paths[route.to] = {std::min(paths[route.to].latency, path.latency),
                       std::max(paths[route.to].bandwidth, path.bandwidth)};
  }
  return paths;
}

TaskTraffic compute_task_traffic(const Graph& graph) {
  struct DatumLifetime {
    std::vector<Task> first_readers;
    bool is_modified = false;
  };
  std::vector<DatumLifetime> lifetimes(graph.data().size());
  for (const Task task : graph.tasks()) {
    for (const auto [datum, mode] : graph.accesses(task)) {
      DatumLifetime& lifetime = lifetimes[datum];
      // Commuting tasks have no fixed order, so none is known to be the first reader.
      if (needs_value(mode) && mode != Mode::commute && !lifetime.is_modified && graph[datum].home == 0) {
        lifetime.first_readers.push_back(task);
      }
      lifetime.is_modified |= changes_value(mode);
    }
  }
  const std::vector<Task> final_writers = find_final_writers(graph);
  TaskTraffic traffic{std::vector<double>(graph.tasks().size()), std::vector<double>(graph.tasks().size())};
  for (const Datum datum : graph.data()) {
    const auto bytes = static_cast<double>(graph[datum].bytes);
    for (const Task reader : lifetimes[datum].first_readers) {
      traffic.input_bytes[reader] += bytes / static_cast<double>(lifetimes[datum].first_readers.size());
    }
    if (final_writers[datum] != no_task) {
      traffic.output_bytes[final_writers[datum]] += bytes;
    }
  }
  return traffic;
}

// The total rate is at most the bandwidth of any set of links that every route crosses. The set is chosen greedily.
std::vector<double> compute_max_transfer_rates(const Machine& machine, Memory Route::* endpoint) {
  std::vector<std::vector<const Route*>> routes(machine.memories().size());
  for (const Route& route : machine.routes) {
    routes[route.*endpoint].push_back(&route);
  }
  std::vector<double> rates(routes.size());
  for (const Memory memory : machine.memories()) {
    while (!routes[memory].empty()) {
      std::map<std::uint32_t, double> crossing_counts; // By link.
      for (const Route* route : routes[memory]) {
        for (const std::uint32_t link : route->links) {
          ++crossing_counts[link];
        }
      }
      if (crossing_counts.empty()) {
        rates[memory] = never;
        break;
      }
      const std::uint32_t link = std::ranges::min_element(crossing_counts, {}, [&](const auto& entry) {
                                   return machine.links[entry.first].bandwidth / entry.second;
                                 })->first;
      rates[memory] += machine.links[link].bandwidth;
      std::erase_if(routes[memory], [&](const Route* route) { return std::ranges::count(route->links, link) > 0; });
    }
  }
  return rates;
}

} // namespace schedlab
