#include "sched/cost/costs.hpp"

#include "sched/cost/duration_distribution.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/interference.hpp"
#include "sched/cost/model_key.hpp"
#include "sched/cost/stated_cost.hpp"
#include "sched/cost/worker_groups.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace schedlab {
namespace {

constexpr std::uint64_t duration_stream = 1;

std::string describe_missing_model(const KernelInfo& kernel, const WorkerClassInfo& workers,
                                   std::span<const Timing> timings) {
  std::vector<std::uint64_t> sizes;
  for (const Timing& timing : timings) {
    sizes.push_back(timing.size);
  }
  const char* scope = !has_input_digest(kernel.model) ? ""
                      : get_model_family(kernel.model) == kernel.model
                          ? " for this code and these parameters"
                          : " for this code, these parameters and each task's argument, indices and operand shapes";
  return fmt::format("kernel {} ({}, size {}) has no model on {} workers{}{}", kernel.name,
                     get_model_name(kernel.model), kernel.size, workers.name, scope,
                     sizes.empty() ? "" : fmt::format("; measured sizes: {}", fmt::join(sizes, ", ")));
}

// Returns, by class, the minimum number of workers on a node that has any.
std::vector<int> count_min_workers_per_node(const Machine& machine) {
  std::vector<int> min_counts(machine.class_list.size());
  for (const auto& [key, workers] : group_workers_by_node(machine)) {
    const auto count = static_cast<int>(workers.size());
    int& min_count = min_counts[key.first];
    min_count = min_count == 0 ? count : std::min(min_count, count);
  }
  return min_counts;
}

// A kernel's duration is linear in the number of busy workers. So if the throughput of all `workers_per_node` exceeds
// that of one, it also exceeds that of any number in between.
double compute_interference_factor(const Timing& timing, const WorkerClassInfo& workers, int workers_per_node) {
  if (workers.stream_count > 1) { // The factors of streams depend on the whole graph, so BoundCosts computes them.
    return 1;
  }
  const double contended_factor =
      compute_min_factor(timing) + (1 - timing.uncontended_factor) * compute_concurrency(workers, workers_per_node - 1);
  const double ratio = contended_factor / compute_min_factor(timing) * (1 - interference_tolerance);
  return ratio > 1 && ratio <= workers_per_node ? ratio : 1;
}

} // namespace

Costs::Costs(const Graph& graph, const Machine& machine)
    : graph_(graph), machine_(machine), eligibility_(graph, machine), class_count_(machine.class_list.size()),
      workers_per_node_(count_min_workers_per_node(machine)) {
  resize_tables();
  std::vector<bool> is_kernel_used(graph.kernels().size());
  for (const Task task : graph.tasks()) {
    is_kernel_used[graph.kernel(task)] = true;
  }
  for (const Kernel kernel : graph.kernels()) {
    if (is_kernel_used[kernel]) {
      resolve_costs(kernel);
    }
  }
}

void Costs::resize_tables() {
  means_.resize(graph_.kernels().size() * class_count_, never);
  timings_.resize(means_.size());
  interference_factors_.resize(means_.size(), 1);
}

void Costs::resolve_kernel(Kernel kernel) {
  resize_tables();
  resolve_costs(kernel);
  // The timings are copied, because calibrating a later kernel may relocate those of the machine.
  for (const WorkerClass worker_class : machine_.classes()) {
    if (const Timing*& timing = timings_[get_cell_index(kernel, worker_class)]; timing != nullptr) {
      timing = timing_copies_.emplace_back(std::make_shared<Timing>(*timing)).get();
    }
  }
}

void Costs::set_mean_duration(Kernel kernel, WorkerClass worker_class, Seconds mean) {
  resize_tables();
  means_[get_cell_index(kernel, worker_class)] = mean;
}

void Costs::resolve_costs(Kernel kernel) {
  for (const WorkerClass worker_class : machine_.classes()) {
    if (has_code_for(graph_[kernel], machine_[worker_class].kind) && workers_per_node_[worker_class] > 0) {
      resolve_cost(kernel, worker_class, workers_per_node_[worker_class]);
    }
  }
}

void Costs::resolve_cost(Kernel kernel, WorkerClass worker_class, int workers_per_node) {
  const KernelInfo& info = graph_[kernel];
  const WorkerClassInfo& workers = machine_[worker_class];
  Seconds& mean = means_[get_cell_index(kernel, worker_class)];
  if (info.source == CostSource::matrix) {
    if (machine_.network != Network::ideal || info.costs.size() != class_count_) {
      throw InputError(fmt::format("a cost matrix for {} processors runs only on the machine `textbook` with as many, "
                                   "not on {}",
                                   info.costs.size(), machine_.name));
    }
    mean = info.costs[worker_class];
    return;
  }
  if (info.source != CostSource::model) {
    mean = compute_stated_cost(info, workers, machine_);
    return;
  }
  const auto model = workers.kernels.find(info.model);
  const auto timings = model == workers.kernels.end() ? std::span<const Timing>() : model->second;
  const auto prediction = predict_duration(timings, info.size);
  if (!prediction || (prediction->fitted && !is_interpolable(info.model))) {
    missing_.push_back({kernel, worker_class, describe_missing_model(info, workers, timings)});
    return;
  }
  mean = prediction->mean;
  timings_[get_cell_index(kernel, worker_class)] = prediction->nearest;
  if (GpuSpeedTracker::is_tracked(workers)) { // The energy of a task needs the mean at its own size.
    auto timing = std::make_shared<Timing>(*prediction->nearest);
    timing->stream_slowdown = compute_stream_slowdown(*timing, (workers.stream_count - 1) * timing->occupancy);
    mean *= timing->stream_slowdown;
    timing->deviation *= timing->mean > 0 ? mean / timing->mean : 1;
    timing->mean = mean;
    timings_[get_cell_index(kernel, worker_class)] = timing_copies_.emplace_back(std::move(timing)).get();
  }
  interference_factors_[get_cell_index(kernel, worker_class)] =
      compute_interference_factor(*prediction->nearest, workers, workers_per_node);
  if (prediction->fitted) {
    fitted_.push_back(fmt::format("{} at size {} on {} (held-out error {:.1f}%)", info.model, info.size, workers.name,
                                  100 * prediction->held_out_error));
  }
}

bool Costs::has_measured_spread(Task task, WorkerClass worker_class) const {
  const Timing* measured = find_timing(task, worker_class);
  if (measured == nullptr || measured->mean == 0) {
    return false;
  }
  const auto& quantiles = measured->quantiles;
  return quantiles.empty() ? measured->deviation > 0
                           : std::ranges::adjacent_find(quantiles, std::not_equal_to{}) != quantiles.end();
}

Seconds Costs::sample_duration(Task task, WorkerClass worker_class, const RunSettings& settings) const {
  Random random = Random(settings.seed).stream(duration_stream).stream(task);
  if (!has_measured_spread(task, worker_class)) {
    // One factor serves every class, so that a task's sample does not depend on its placement.
    return get_mean_duration(task, worker_class) *
           sample_duration_factor(settings.duration_distribution, settings.duration_cv, random);
  }
  random = random.stream(worker_class);
  return get_mean_duration(task, worker_class) * sample_measured_factor(*find_timing(task, worker_class), random);
}

} // namespace schedlab
