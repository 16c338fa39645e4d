#include "sched/bounds/lp/traffic.hpp"

#include "sched/bounds/lp/traffic_program.hpp"
#include "sched/bounds/net_inflows.hpp"
#include "sched/bounds/reuse_limits.hpp"

namespace schedlab {
namespace {

constexpr std::size_t max_traffic_column_count = 50'000;
// These limits are lower because their LPs are denser, and because that of the reloads is solved about ten times.
constexpr std::size_t max_inflow_column_count = 10'000;
constexpr std::size_t max_reload_column_count = 2'000;

Seconds compute_net_inflow_bound(const TrafficProgram& program, std::span<const std::vector<double>> inflows) {
  std::vector<InflowConstraint> constraints;
  for (std::size_t region = 0; region < program.get_regions().size(); ++region) {
    const bool has_initial_values = program.get_regions()[region].front() == 0;
    for (std::size_t index = 0; index < inflows.size(); ++index) {
      constraints.push_back({region, [=](const TaskBucket& bucket) {
                               return bucket.charges[index] + (has_initial_values ? 0 : bucket.input_bytes);
                             }});
    }
  }
  return inflows.empty() ? 0
                         : program.compute_bound(program.bucket_tasks(inflows, max_inflow_column_count), constraints);
}

// Turns the graph's reuse limits into constraints on each region.
class ReloadProgram {
public:
  ReloadProgram(const Graph& graph, const Machine& machine, const BoundCosts& costs, const TrafficProgram& program)
      : machine_(machine), program_(program), limits_(find_reuse_limits(graph)) {
    std::vector<std::vector<double>> charges; // For each limit: 1 for its tasks, and minus the bytes that tasks create.
    for (const ReuseLimit& limit : limits_) {
      std::vector<double>& membership = charges.emplace_back(graph.tasks().size());
      std::vector<Seconds>& min_durations = min_durations_.emplace_back(machine.classes().size(), never);
      for (const Task task : limit.tasks) {
        membership[task] = 1;
        for (const WorkerClass worker_class : costs.get_eligibility().get_classes(task)) {
          const Seconds duration = costs.get_min_duration(task, worker_class);
          min_durations[worker_class] = std::min(
              min_durations[worker_class],
              costs.has_streams(worker_class) ? std::max(duration, costs.get_min_load(task, worker_class)) : duration);
        }
      }
      std::ranges::transform(limit.created_bytes, std::back_inserter(charges.emplace_back()), std::negate());
    }
    if (!limits_.empty()) {
      buckets_ = program.bucket_tasks(charges, max_reload_column_count);
    }
  }

  // Searches over the length of the prefix. The result is at least `bound`, which must be a positive lower bound.
  Seconds raise_bound(Seconds bound) const {
    if (buckets_.empty()) {
      return bound;
    }
    const std::vector<InflowConstraint> constraints = make_constraints(never);
    bound = std::max(bound, program_.compute_bound(buckets_, constraints));
    // A solve takes more than linear time in the routes, which are quadratic in the nodes.
    if (machine_.routes.size() > max_reload_column_count) {
      return bound;
    }
    const auto try_prefix = [&](Seconds length) {
      const Seconds new_bound = program_.compute_bound(buckets_, constraints, {{length, make_constraints(length)}});
      bound = std::max(bound, new_bound);
      return new_bound > 0;
    };
    for (const double fraction : {1.0 / 256, 1.0 / 64, 1.0 / 16, 1.0 / 8, 1.0 / 4, 1.0 / 2}) {
      try_prefix(fraction * bound);
    }
    // Bisects for the longest prefix that cannot contain the whole schedule.
    constexpr int max_step_count = 16;
    Seconds max_length = try_prefix(bound) ? never : bound;
    for (int step = 0; step < max_step_count && max_length > bound * (1 + 1e-3); ++step) {
      const Seconds length = std::min(2 * bound, (bound + max_length) / 2);
      max_length = try_prefix(length) ? max_length : length;
    }
    return bound;
  }

private:
  // Returns the constraints on the interval from 0 to `length`, which may be `never`.
  std::vector<InflowConstraint> make_constraints(Seconds length) const {
    std::vector<InflowConstraint> constraints;
    for (std::size_t index = 0; index < limits_.size(); ++index) {
      const ReuseLimit& limit = limits_[index];
      const auto task_count = static_cast<double>(limit.tasks.size());
      std::vector<double> max_start_counts(machine_.memories().size());
      for (const Worker worker : machine_.workers()) {
        if (const Seconds duration = min_durations_[index][machine_.class_of(worker)]; duration != never) {
          const double end_count = length / duration * (1 + 1e-9);
          const bool is_stream =
              machine_[machine_.class_of(worker)].stream_count > 1; // Only the GPU's total is limited.
          max_start_counts[machine_.memory(worker)] += (is_stream ? end_count : std::floor(end_count)) + 1;
        }
      }
      for (std::size_t region = 0; region < program_.get_regions().size(); ++region) {
        double max_start_count = 0;
        // A segment starts just before an arrival, whose allocation holds no usable value.
        double capacity = -static_cast<double>(limit.size_divisor);
        double initial_bytes = 0;
        for (const Memory memory : program_.get_regions()[region]) {
          const MemoryInfo& info = machine_[memory];
          max_start_count += max_start_counts[memory];
          capacity +=
              info.is_device() ? static_cast<double>(info.capacity - info.capacity % limit.size_divisor) : never;
          initial_bytes += limit.initial_bytes.contains(memory) ? limit.initial_bytes.at(memory) : 0;
        }
        if (max_start_count > 0 && capacity > 0) {
          const double task_bytes = std::max(limit.compute_compulsory_bytes(std::min(max_start_count, task_count)),
                                             capacity == never ? 0 : limit.compute_reload_bytes(capacity));
          constraints.push_back({region,
                                 [=](const TaskBucket& bucket) {
                                   return task_bytes * bucket.charges[2 * index] + bucket.charges[2 * index + 1];
                                 },
                                 initial_bytes});
        }
      }
    }
    return constraints;
  }

  const Machine& machine_;
  const TrafficProgram& program_;
  std::vector<ReuseLimit> limits_;
  std::vector<std::vector<Seconds>> min_durations_; // By limit and class. On streams, at least the load.
  std::vector<TaskBucket> buckets_;
};

} // namespace

void compute_traffic_bounds(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                            bool includes_write_back, LinearBounds& bounds) {
  if (machine.network != Network::links || machine.links.empty() || bounds.area <= 0 ||
      2 * machine.routes.size() > max_traffic_column_count) {
    return;
  }
  const TrafficProgram program(graph, machine, costs, includes_write_back, bounds.area);
  bounds.traffic = std::max(bounds.area, program.compute_bound(program.bucket_tasks({}, max_traffic_column_count)));
  // After a failure, a value may be recomputed in a memory instead of being transferred there.
  if (machine.has_failures()) {
    return;
  }
  // The balanced inflows make all tasks distinct, and can matter only if a link limits the first LP.
  const auto output_bytes =
      bounds.traffic > bounds.area ? std::span(program.get_task_traffic().output_bytes) : std::span<const double>();
  bounds.traffic = std::max(
      bounds.traffic, compute_net_inflow_bound(program, compute_net_inflows(graph, machine, costs, output_bytes)));
  bounds.reloads = ReloadProgram(graph, machine, costs, program).raise_bound(bounds.area);
}

} // namespace schedlab
