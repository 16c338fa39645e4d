#include "real/program/synthetic_kernels.hpp"

#include "real/program/core_group.hpp"
#include "real/topology/gpu.hpp"
#include "sched/support/installation.hpp"

#include <schedlab/random.hpp>

#include <fmt/format.h>

#include <atomic>

namespace schedlab {
namespace {

using Update = SyntheticStep::Update;

std::uint64_t compute_initial_checksum(Datum datum) { return Random(datum).bits(); }
std::uint64_t compute_signature(Task task) { return Random(~std::uint64_t{task}).bits(); }

Update get_update(Mode mode) {
  if (mode == Mode::write || mode == Mode::read_write) {
    return Update::set;
  }
  return mode == Mode::read || mode == Mode::scratch ? Update::none : Update::add;
}

SyntheticStep make_step(const std::byte* data, Bytes bytes) {
  // The cast is safe, because only a step with an update writes to its operand.
  return {.data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data)), .bytes = bytes};
}

class SyntheticKernels {
public:
  SyntheticKernels(const Graph& graph, const Costs& costs, bool can_lose_data)
      : graph_(graph), costs_(costs), can_lose_data_(can_lose_data),
        has_groups_(graph.has_multicore_tasks() || costs.get_machine().has_failures()),
        finished_flags_(std::make_shared<Slab>(graph.tasks().size())) {
    std::ranges::fill(finished_flags_->get_bytes(), std::byte{0});
    for (const Datum datum : graph.data()) {
      final_checksums_.push_back(compute_initial_checksum(datum));
    }
    first_access_indices_.reserve(graph.tasks().size());
    for (const Task task : graph.tasks()) {
      first_access_indices_.push_back(static_cast<std::uint32_t>(expected_checksums_.size()));
      for (const Access& access : graph.accesses(task)) {
        expected_checksums_.push_back(final_checksums_[access.datum]);
      }
      for (const auto [datum, mode] : graph.accesses(task)) {
        if (get_update(mode) != Update::none && mode != Mode::merge) {
          final_checksums_[datum] =
              compute_signature(task) + (get_update(mode) == Update::add ? final_checksums_[datum] : 0);
        }
      }
    }
  }

  const std::shared_ptr<Slab>& get_slab() const { return finished_flags_; }

  void run_task(const CpuTask& task) const {
    const Seconds duration = costs_.get_mean_duration(task.id(), task.worker());
    if (has_groups_) [[unlikely]] {
      run_group_task(task, duration * graph_.get_demand(task.id()).get_duration_factor(task.core_count()));
    } else {
      update_operands(task, duration);
    }
  }

  // Every core is busy for `duration`. The operands are accessed afterwards, so that an aborted task never touches
  // them.
  void run_group_task(const CpuTask& task, Seconds duration) const {
    detail::CoreGroup* group = detail::CoreGroup::get_current();
    const auto start = Clock::now();
    while (compute_elapsed_time(start, Clock::now()) < duration && (group == nullptr || !group->is_aborted())) {
    }
    if (task.core_index() == 0 && (group == nullptr || group->try_commit())) {
      update_operands(task, 0);
    }
  }

  // Verifies the inputs, and updates the outputs when `duration` has elapsed.
  void update_operands(const CpuTask& task, Seconds duration) const {
    const auto start = duration > 0 ? Clock::now() : Clock::time_point();
    const auto steps = prepare_steps(task);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      if (!steps[index].has_expected_checksum()) {
        throw RunError(graph_[graph_.accesses(task.id())[index].datum].name + " has the wrong checksum");
      }
    }
    while (duration > 0 && compute_elapsed_time(start, Clock::now()) < duration) {
    }
    for (const SyntheticStep& step : steps) {
      step.update_checksums();
    }
    std::atomic_ref(*get_finished_flag(task.id())).store(1, std::memory_order_relaxed);
  }

  void run_task(const CudaTask& task) const {
    launch_synthetic_kernel(task, prepare_steps(task), costs_.get_mean_duration(task.id(), task.worker()),
                            get_finished_flag(task.id()));
  }

  void verify_results(const Results& results) const {
    for (const Task task : graph_.tasks()) {
      if (*get_finished_flag(task) == 0) {
        throw RunError(fmt::format("task {} never ran", graph_.name(task)));
      }
    }
    std::vector<bool> has_value(graph_.data().size());
    for (const Task task : graph_.tasks()) {
      for (const auto [datum, mode] : graph_.accesses(task)) {
        // A recomputation may leave an earlier value in a datum that has no home and has been consumed.
        const bool is_discardable = can_lose_data_ && mode == Mode::read && graph_[datum].home == no_memory;
        has_value[datum] = !is_discardable && (has_value[datum] || mode != Mode::scratch);
      }
    }
    for (const Datum datum : graph_.data()) {
      SyntheticStep step = make_step(results[Data<std::byte>{datum}].data(), graph_[datum].bytes);
      step.verifies_checksum = has_value[datum];
      step.expected = final_checksums_[datum];
      if (!step.has_expected_checksum()) {
        throw RunError(graph_[datum].name + " ends with the wrong checksum");
      }
    }
  }

private:
  unsigned char* get_finished_flag(Task task) const {
    return reinterpret_cast<unsigned char*>(finished_flags_->get_bytes().data()) + task;
  }

  std::span<const SyntheticStep> prepare_steps(const RunningTask& task) const {
    for (const Task predecessor : graph_.predecessors(task.id())) {
      if (std::atomic_ref(*get_finished_flag(predecessor)).load(std::memory_order_relaxed) == 0) {
        throw RunError(
            fmt::format("the task started before its predecessor {} had finished", graph_.name(predecessor)));
      }
    }
    thread_local std::vector<SyntheticStep> steps;
    steps.clear();
    for (const auto [datum, mode] : graph_.accesses(task.id())) {
      SyntheticStep step = make_step(task.untyped(steps.size()).data, graph_[datum].bytes);
      step.expected = expected_checksums_[first_access_indices_[task.id()] + steps.size()];
      step.value = compute_signature(task.id());
      step.partial = mode == Mode::merge ? reinterpret_cast<const unsigned char*>(task.untyped(1).data) : nullptr;
      step.verifies_checksum = mode == Mode::read || mode == Mode::read_write;
      step.update = get_update(mode);
      steps.push_back(step);
    }
    return steps;
  }

  const Graph& graph_;
  const Costs& costs_;
  bool can_lose_data_;
  bool has_groups_;
  std::shared_ptr<Slab> finished_flags_;          // One byte per task, in memory that GPUs can write.
  std::vector<std::uint64_t> final_checksums_;    // By Datum.
  std::vector<std::uint64_t> expected_checksums_; // By access.
  std::vector<std::uint32_t> first_access_indices_;
};

} // namespace

void launch_synthetic_kernel(const CudaTask& task, std::span<const SyntheticStep> steps, Seconds duration,
                             unsigned char* finished_flag) {
  static auto* const launch =
      load_module_function<decltype(launch_synthetic_kernel)>("cuda", "schedlab_launch_synthetic_kernel");
  launch(task, steps, duration, finished_flag);
}

std::shared_ptr<Program> make_synthetic_program(const Graph& graph, const Costs& costs, bool can_lose_data) {
  const auto kernels = std::make_shared<SyntheticKernels>(graph, costs, can_lose_data);
  const auto run = [kernels](const auto& task) { kernels->run_task(task); };
  auto program = std::make_shared<Program>();
  program->code.assign(graph.kernels().size(), std::make_shared<KernelCode>(KernelCode{"synthetic", run, run}));
  program->slabs.push_back(kernels->get_slab());
  program->verify = [kernels](const Results& results) { kernels->verify_results(results); };
  for (const Datum datum : graph.data()) {
    program->data.push_back(
        {.shape = {graph[datum].bytes, 1, graph[datum].bytes}, .initialise = [datum](std::byte* host, Shape shape) {
           std::memset(host, 0, shape.rows);
           SyntheticStep step = make_step(host, shape.rows);
           step.value = compute_initial_checksum(datum);
           step.update = Update::set;
           step.update_checksums();
         }});
  }
  return program;
}

} // namespace schedlab
