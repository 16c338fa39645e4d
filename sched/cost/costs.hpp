#pragma once

#include "sched/cost/kernel_model.hpp"

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>
#include <schedlab/settings.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace schedlab {

inline bool has_code_for(const KernelInfo& kernel, WorkerKind kind) {
  return kind == WorkerKind::cpu ? kernel.on_cpu : kernel.on_cuda;
}

// Returns whether the kernel's row of a cost matrix forbids `worker_class`.
inline bool is_forbidden(const KernelInfo& kernel, WorkerClass worker_class) {
  return worker_class < kernel.costs.size() && kernel.costs[worker_class] == never;
}

// Lists the workers that can run each task of a graph on a machine.
class Eligibility {
public:
  // Throws an InputError for a task that no worker can run. add_task() requires that the arguments are alive.
  Eligibility(const Graph& graph, const Machine& machine);

  // Adds a task that the graph has gained, or replaces the task that had its id. A merge combines the partial values of
  // `contributor_count` tasks.
  void add_task(Task task, std::size_t contributor_count) {
    const KernelInfo& kernel = (*graph_)[graph_->kernel(task)];
    if (!is_last_key_plain_ || !kernel.costs.empty() || kernel.on_cpu != std::get<0>(last_key_) ||
        kernel.on_cuda != std::get<1>(last_key_) || graph_->pinned(task) != std::get<Worker>(last_key_)) {
      select_group(task, contributor_count);
    }
    if (task >= groups_.size()) {
      groups_.resize(task + std::size_t{1});
    }
    groups_[task] = last_group_;
  }

  std::uint32_t group(Task task) const { return groups_[task]; }
  std::uint32_t group_count() const { return static_cast<std::uint32_t>(candidates_.size()); }
  bool can_run(Task task, Worker worker) const { return allowed_[groups_[task] * worker_count_ + worker] != 0; }
  std::span<const Worker> candidates(Task task) const { return candidates_[groups_[task]]; }
  // Returns the distinct classes of the workers that can run `task`, in ascending order.
  std::span<const WorkerClass> get_classes(Task task) const { return classes_[groups_[task]]; }
  // Returns the most cores that a task can have with `worker` among them: the CPU workers of its memory and class.
  std::uint32_t get_core_limit(Worker worker) const { return has_demands_ ? core_limits_[worker] : 1; }
  std::uint32_t get_max_core_limit() const { return has_demands_ ? distinct_core_limits_.back() : 1; }

private:
  // The numbers of distinct core counts and of distinct RAM capacities that are too small for a task.
  using DemandClass = std::pair<std::uint32_t, std::uint32_t>;
  // Whether there is CPU code and CUDA code, the pinned worker, the number of memories that are too small, the id of
  // the set of forbidden classes, and the demand.
  using GroupKey = std::tuple<bool, bool, Worker, std::uint32_t, std::uint32_t, DemandClass>;

  // Sets last_key_ and last_group_ to those of `task`.
  void select_group(Task task, std::size_t contributor_count);
  DemandClass classify_demand(Task task) const;
  void list_host_sizes();

  Bytes compute_footprint(Task task, std::size_t contributor_count);
  std::uint32_t count_insufficient_memories(Task task, std::size_t contributor_count);
  std::uint32_t intern_forbidden_classes(const KernelInfo& kernel);
  std::uint32_t find_or_add_group(const GroupKey& key, Task task, std::size_t contributor_count);

  const Graph* graph_;
  const Machine* machine_;
  std::vector<Bytes> capacities_;               // The finite ones, in ascending order.
  std::vector<std::uint64_t> footprint_stamps_; // By datum: the last footprint that counted it.
  std::uint64_t footprint_count_ = 0;
  std::map<GroupKey, std::uint32_t> groups_by_key_;
  std::map<std::vector<WorkerClass>, std::uint32_t> forbidden_set_ids_{{{}, 0}};
  bool has_demands_;
  std::vector<std::uint32_t> core_limits_;          // By worker, if has_demands_.
  std::vector<std::uint32_t> distinct_core_limits_; // These two are in ascending order.
  std::vector<Bytes> distinct_ram_capacities_;
  GroupKey last_key_{};
  bool is_last_key_plain_ = false; // Only its first three members can differ among tasks without a cost matrix.
  std::uint32_t last_group_ = no_index;
  std::size_t worker_count_;
  std::vector<std::uint32_t> groups_;
  std::vector<std::uint8_t> allowed_;             // A row for each group, a column for each worker.
  std::vector<std::vector<Worker>> candidates_;   // By group.
  std::vector<std::vector<WorkerClass>> classes_; // By group.
};

// Returns, by task, the minimum of `get_duration(task, worker_class)` over its eligible classes.
template <class GetDuration>
std::vector<Seconds> compute_min_durations(const Graph& graph, const Eligibility& eligibility,
                                           GetDuration get_duration) {
  std::vector<Seconds> durations(graph.tasks().size(), never);
  for (const Task task : graph.tasks()) {
    for (const WorkerClass worker_class : eligibility.get_classes(task)) {
      durations[task] = std::min(durations[task], get_duration(task, worker_class));
    }
  }
  return durations;
}

// A kernel that a worker class could run, but for which the machine has no usable timing.
struct MissingModel {
  Kernel kernel;
  WorkerClass worker_class;
  std::string reason;
};

// The true durations of a graph's tasks on a machine. Policies see them only through DurationEstimator.
class Costs {
public:
  // `graph` and `machine` must outlive this object.
  Costs(const Graph& graph, const Machine& machine);

  // These three follow a graph that grows. Before a task is added, its kernel must be resolved against the machine's
  // current timings, or be given a mean duration on each class that can run it.
  void resolve_kernel(Kernel kernel);
  void set_mean_duration(Kernel kernel, WorkerClass worker_class, Seconds mean);
  void add_task(Task task, std::size_t contributor_count) { eligibility_.add_task(task, contributor_count); }

  const Machine& get_machine() const { return machine_; }
  const Eligibility& get_eligibility() const { return eligibility_; }
  // Returns the missing models. Durations are known only if there are none.
  const std::vector<MissingModel>& get_missing_models() const { return missing_; }
  // Returns a description of each duration that comes from a fitted curve and not from a measurement.
  const std::vector<std::string>& get_fitted_models() const { return fitted_; }

  // Returns `never` if the kernel has no code for the class. For a merge, this is the duration per partial value.
  // On a GPU with several streams, it applies while all of them run this kernel.
  Seconds get_mean_duration(Task task, WorkerClass worker_class) const {
    const Seconds unit = means_[get_cell_index(graph_.kernel(task), worker_class)];
    return unit == never ? never : unit * graph_.scale(task);
  }
  Seconds get_mean_duration(Task task, Worker worker) const {
    return eligibility_.can_run(task, worker) ? get_mean_duration(task, machine_.class_of(worker)) : never;
  }
  // Samples a duration as a pure function of its arguments: common random numbers across policies. A kernel with a
  // measured spread follows that; any other follows settings.duration_cv and settings.duration_distribution.
  Seconds sample_duration(Task task, WorkerClass worker_class, const RunSettings& settings) const;
  bool has_measured_spread(Task task, WorkerClass worker_class) const;
  // Returns the timing nearest to the task's kernel and size, or null for a stated cost.
  const Timing* find_timing(Task task, WorkerClass worker_class) const {
    return timings_[get_cell_index(graph_.kernel(task), worker_class)];
  }
  // Returns the factor on a duration with no interference, a warm cache and the host's peak speed.
  double get_min_factor(Task task, WorkerClass worker_class) const {
    const Timing* measured = find_timing(task, worker_class);
    return (measured == nullptr ? 1 : schedlab::compute_min_factor(*measured)) / machine_.top_speed;
  }
  // Returns a lower bound on the task's duration in a simulation with mean durations.
  Seconds get_min_duration(Task task, WorkerClass worker_class) const {
    const Seconds mean_duration = get_mean_duration(task, worker_class);
    return mean_duration == never ? never : mean_duration * get_min_factor(task, worker_class);
  }
  // A worker reaches get_min_duration() only while others idle. Returns the factor by which a task's share of its
  // class's capacity exceeds that duration at maximum throughput.
  double get_interference_factor(Task task, WorkerClass worker_class) const {
    return interference_factors_[get_cell_index(graph_.kernel(task), worker_class)];
  }
  Seconds get_min_load(Task task, WorkerClass worker_class) const {
    return get_min_duration(task, worker_class) * get_interference_factor(task, worker_class);
  }

private:
  std::size_t get_cell_index(Kernel kernel, WorkerClass worker_class) const {
    return kernel * class_count_ + worker_class;
  }
  void resize_tables();
  void resolve_costs(Kernel kernel);
  void resolve_cost(Kernel kernel, WorkerClass worker_class, int workers_per_node);

  const Graph& graph_;
  const Machine& machine_;
  Eligibility eligibility_;
  std::size_t class_count_;
  std::vector<int> workers_per_node_; // By class.
  std::vector<std::shared_ptr<const Timing>> timing_copies_;
  std::vector<Seconds> means_;
  std::vector<const Timing*> timings_; // Null for a stated cost.
  std::vector<double> interference_factors_;
  std::vector<MissingModel> missing_;
  std::vector<std::string> fitted_;
};

} // namespace schedlab
