#include "sched/bounds/write_back_path.hpp"

#include "sched/bounds/mandatory_transfers.hpp"
#include "sched/cost/longest_paths.hpp"
#include "sched/machine/topology.hpp"

#include <algorithm>
#include <functional>

namespace schedlab {

Seconds compute_write_back_path(const Graph& graph, const Machine& machine, const BoundCosts& costs) {
  const std::vector<Task> final_writers = find_final_writers(graph);
  const std::vector<Path> inbound_paths = find_best_inbound_paths(machine);
  const std::vector<double> inbound_rates = find_best_inbound_rates(machine);
  const auto get_min_write_back_time = [&](const DatumInfo& datum, Memory from) -> Seconds {
    const Memory home = datum.home == no_memory ? Memory{0} : machine.ram(datum.home);
    if (from == home || machine.network == Network::platform) {
      return 0;
    }
    if (machine.network == Network::ideal) {
      return compute_ideal_transfer_time(machine, datum, inbound_rates[home]);
    }
    return inbound_paths[home].bandwidth > 0 ? inbound_paths[home].time(datum.bytes) : never;
  };
  const std::vector<Seconds> earliest_ends =
      compute_longest_paths_to(graph, compute_min_durations(graph, costs.get_eligibility(),
                                                            std::bind_front(&BoundCosts::get_min_duration, &costs)));
  Seconds bound = 0;
  for (const Task task : graph.tasks()) {
    const Seconds start = get_earliest_start(graph, task, earliest_ends);
    Seconds earliest_completion = never;
    for (const Worker worker : costs.get_eligibility().candidates(task)) {
      const Seconds end = start + costs.get_min_duration(task, machine.class_of(worker));
      Seconds write_back_time = 0;
      for (const Access& access : graph.accesses(task)) {
        if (final_writers[access.datum] == task) {
          write_back_time =
              std::max(write_back_time, get_min_write_back_time(graph[access.datum], machine.memory(worker)));
        }
      }
      earliest_completion = std::min(earliest_completion, end + write_back_time);
    }
    bound = std::max(bound, earliest_completion);
  }
  return bound;
}

} // namespace schedlab
