#include "sched/bounds/resource_bounds.hpp"

#include "sched/cost/workflow_overheads.hpp"
#include "sched/machine/failure_source.hpp"

#include <schedlab/static_levels.hpp>

#include <algorithm>
#include <ranges>

namespace schedlab {

Seconds compute_suffix_bound(std::span<const Seconds> heads, std::span<const Seconds> amounts) {
  std::vector<std::pair<Seconds, Seconds>> tasks;
  tasks.reserve(heads.size());
  for (std::size_t task = 0; task < heads.size(); ++task) {
    if (amounts[task] > 0) {
      tasks.emplace_back(heads[task], amounts[task]);
    }
  }
  std::ranges::sort(tasks);
  Seconds total = 0;
  Seconds bound = 0;
  for (const auto& [head, amount] : std::views::reverse(tasks)) {
    total += amount;
    bound = std::max(bound, head + total);
  }
  return bound;
}

Seconds compute_ram_bound(const Graph& graph, const Machine& machine, std::span<const Seconds> heads,
                          std::span<const Seconds> min_durations) {
  std::vector<bool> is_counted(machine.memories().size());
  double capacity = 0;
  for (const Worker worker : machine.workers()) {
    const Memory host = machine.ram(machine.memory(worker));
    if (machine[host].ram_capacity == unlimited) {
      return 0;
    }
    capacity += is_counted[host] ? 0 : static_cast<double>(machine[host].ram_capacity);
    is_counted[host] = true;
  }
  std::vector<Seconds> amounts(heads.size());
  for (const Task task : graph.tasks()) {
    amounts[task] = min_durations[task] * static_cast<double>(graph.get_demand(task).memory) / std::max(1.0, capacity);
  }
  return compute_suffix_bound(heads, amounts);
}

// Of the n tasks with the longest paths to an exit, one starts after n - 1 intervals. Of the n tasks with the latest
// heads, one starts n - 1 intervals after the earliest of these heads.
Seconds compute_dispatch_bound(const Graph& graph, const Machine& machine, std::span<const Seconds> heads,
                               std::span<const Seconds> min_durations) {
  Seconds bound = 0;
  const std::vector<Seconds> levels = static_levels(graph, min_durations);
  for (const std::span<const Seconds> times : {heads, std::span(levels)}) {
    std::vector<Seconds> sorted;
    for (const Task task : graph.tasks()) {
      if (has_workflow_overheads(graph, task)) {
        sorted.push_back(times[task]);
      }
    }
    std::ranges::sort(sorted, std::greater());
    for (std::size_t index = 0; index < sorted.size(); ++index) {
      bound = std::max(bound, sorted[index] + static_cast<double>(index) * machine.overheads.dispatch_interval);
    }
  }
  return bound;
}

Seconds compute_availability_bound(const Machine& machine, std::uint64_t seed, std::span<const double> prices,
                                   Seconds priced_work) {
  constexpr int max_event_count = 10'000'000; // After these, all workers count as up.
  FailureSource failures(machine, seed);
  Seconds time = 0;
  double down_price = 0;
  for (int count = 0; count < max_event_count && priced_work > 0; ++count) {
    const double rate = std::max(0.0, 1 - down_price);
    const Seconds next_time = failures.get_next_time();
    constexpr double min_rate = 1e-9; // A lower rate is the rounding error of a machine that is wholly down.
    if (rate > min_rate && time + priced_work / rate <= next_time * (1 + 1e-9)) {
      return std::min(next_time, time + priced_work / rate);
    }
    if (next_time == never) {
      break;
    }
    priced_work -= rate * (next_time - time);
    time = next_time;
    const FailureEvent event = failures.pop_event();
    for (const Worker worker : event.workers) {
      down_price += (event.is_up ? -1 : 1) * prices[machine.class_of(worker)];
    }
  }
  return time + priced_work;
}

} // namespace schedlab
