#include "sched/bounds/bound_costs.hpp"

#include "sched/cost/interference.hpp"

namespace schedlab {

BoundCosts::BoundCosts(const Graph& graph, const Costs& costs, Seconds task_overhead)
    : graph_(graph), costs_(costs), task_overhead_(task_overhead),
      is_plain_(task_overhead == 0 && !graph.has_multicore_tasks()),
      max_core_counts_(costs.get_machine().classes().size(), 1), class_factors_(max_core_counts_.size()) {
  const Machine& machine = costs.get_machine();
  std::map<std::pair<Memory, WorkerClass>, std::uint32_t> counts;
  for (const Worker worker : graph.has_multicore_tasks() ? machine.workers() : IdRange<Worker>(0)) {
    std::uint32_t& max_count = max_core_counts_[machine.class_of(worker)];
    max_count = std::max(max_count, ++counts[{machine.memory(worker), machine.class_of(worker)}]);
  }
  for (const WorkerClass worker_class : machine.classes()) {
    if (has_streams(worker_class)) {
      class_factors_[worker_class] = compute_stream_factors(worker_class);
    }
  }
}

// A GPU has two capacities: its kernels' speeds add up to at most the stream count, and to at most 1 when weighted by
// their occupancies. All kernels must be charged against the same one, so this selects the one that the graph loads
// most.
std::vector<double> BoundCosts::compute_stream_factors(WorkerClass worker_class) const {
  const double stream_count = costs_.get_machine()[worker_class].stream_count;
  std::vector<double> factors(graph_.kernels().size());
  Seconds excess_load = 0;
  for (const Task task : graph_.tasks()) {
    const Timing* timing = costs_.find_timing(task, worker_class); // A stated cost has no occupancy.
    const double factor = timing == nullptr ? 0 : stream_count * timing->occupancy * (1 - interference_tolerance);
    factors[graph_.kernel(task)] = factor;
    const Seconds duration = costs_.get_min_duration(task, worker_class);
    excess_load += duration == never ? 0 : (factor - 1) * duration;
  }
  // A workflow overhead occupies a stream but not the GPU, and the failure of a stream leaves the GPU's capacity
  // intact.
  const bool uses_occupancy = excess_load > 0 && task_overhead_ == 0 && !costs_.get_machine().has_failures();
  return uses_occupancy ? factors : std::vector(factors.size(), 1.0);
}

} // namespace schedlab
