#include "real/calibration/measurement/bench.hpp"
#include "real/calibration/measurement/measure.hpp"
#include "real/program/synthetic_kernels.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/engine/policy_registry.hpp"

#include <schedlab/graph_builder.hpp>

#include <algorithm>

namespace schedlab {
namespace {

struct Step {
  Worker worker;
  Seconds duration;
  bool depends_on_previous;
};

Record run_synthetic_kernels(const Graph& graph, const Machine& machine, Hardware& hardware) {
  const Costs costs(graph, machine);
  const auto program = make_synthetic_program(graph, costs);
  program->allocate_data();
  return measure::run_in_order(graph, *program, machine, hardware);
}

Record run_steps(const std::vector<Step>& steps, const Machine& machine, Hardware& hardware) {
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  Task previous = no_task;
  for (const Step& step : steps) {
    previous =
        builder.add_task({.kernel = kernel,
                          .scale = step.duration,
                          .pinned = step.worker,
                          .after = std::span(&previous, step.depends_on_previous && previous != no_task ? 1 : 0)});
  }
  return run_synthetic_kernels(builder.finish(), machine, hardware);
}

// Returns the mean of `quantity`, without outliers, over the tasks that ran on `worker`. The first task is skipped.
template <class Quantity> Seconds compute_trimmed_mean(const Record& record, Worker worker, Quantity quantity) {
  std::vector<Seconds> values;
  for (std::size_t index = 1; index < record.tasks.size(); ++index) {
    if (record.tasks[index].worker == worker) {
      values.push_back(std::max(0.0, quantity(record.tasks[index], index)));
    }
  }
  return summarize_samples(0, values).mean;
}

// Returns the time per task of a GPU's driver thread when that thread is the bottleneck. With several `workers`, all
// run concurrently, and each task first transfers a small datum from another GPU.
Seconds measure_driver_thread_time(std::span<const Worker> workers, const Machine& machine, Hardware& hardware) {
  constexpr std::size_t task_count = 1000;
  const std::size_t datum_count = workers.size() > 1 ? 16 * workers.size() : 0;
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  for (std::size_t index = 0; index < datum_count; ++index) {
    builder.add_datum({.name = "x", .bytes = 4096});
  }
  for (std::size_t index = 0; index < task_count * workers.size(); ++index) {
    if (datum_count == 0) {
      builder.add_task({.kernel = kernel, .scale = 0, .pinned = workers[0]});
    } else {
      builder.add_task(
          {.kernel = kernel, .scale = 0, .pinned = workers[(index + index / datum_count) % workers.size()]},
          {{Datum(index % datum_count), Mode::read_write}});
    }
  }
  return run_synthetic_kernels(builder.finish(), machine, hardware).makespan / task_count;
}

Delays measure_worker_delays(const Machine& machine, Worker worker, Hardware& hardware) {
  constexpr Seconds duration = 30e-6; // Exceeds a launch, so that queued tasks run back to back.
  constexpr std::size_t task_count = 200;
  const auto get_duration = [](const TaskRecord& task, std::size_t) { return task.end - task.start; };
  const auto time_since_launch = [](const TaskRecord& task, std::size_t) { return task.end - task.launched; };
  const Record queued =
      run_steps(std::vector<Step>(task_count, {worker, duration, false}), measure::set_lookahead(machine, 4), hardware);
  const Record chained = run_steps(std::vector<Step>(task_count, {worker, duration, true}), machine, hardware);
  const Seconds awake_time = compute_trimmed_mean(chained, worker, time_since_launch);
  Delays delays{.launch = std::max(0.0, awake_time - compute_trimmed_mean(queued, worker, get_duration) -
                                            chained.engine_time / task_count),
                .completion = compute_trimmed_mean(
                    chained, worker, [](const TaskRecord& task, std::size_t) { return task.noticed - task.end; })};
  if (machine.kind(worker) == WorkerKind::cuda) {
    delays.submission = compute_trimmed_mean(
        queued, worker, [&](const TaskRecord&, std::size_t index) { return queued.submissions[index]; });
  }
  if (const Worker other{worker == 0 ? 1U : 0U}; other < machine.workers().size()) {
    std::vector<Step> steps;
    for (int repetition = 0; repetition < 16; ++repetition) {
      steps.insert(steps.end(), {{other, 2 * spin_time, true}, {worker, duration, true}});
    }
    delays.wake = std::max(0.0, compute_trimmed_mean(run_steps(steps, machine, hardware), worker, time_since_launch) -
                                    awake_time);
  }
  return delays;
}

// Returns a graph in which a few dozen tasks are ready at a time. Each has three operands, or none without `with_data`.
Graph build_decision_graph(bool with_data) {
  constexpr std::size_t datum_count = 128;
  constexpr std::size_t task_count = 1000;
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  for (std::size_t index = 0; index < datum_count; ++index) {
    builder.add_datum({.name = "x", .bytes = 256});
  }
  Random random(1);
  for (std::size_t index = 0; index < task_count; ++index) {
    const std::array<Access, reference_operand_count> accesses{
        {{Datum(random.below(datum_count / 2)), Mode::read},
         {Datum(random.below(datum_count / 2)), Mode::read},
         {Datum(datum_count / 2 + random.below(datum_count / 2)), Mode::read_write}}};
    builder.add_task({.kernel = kernel, .priority = static_cast<double>(task_count - index), .scale = 10e-6},
                     std::span(accesses).first(with_data ? accesses.size() : 0));
  }
  return builder.finish();
}

Seconds measure_decision_cost(const Graph& graph, const std::string& policy, const Machine& machine,
                              Hardware& hardware) {
  const Costs costs(graph, machine);
  const auto program = make_synthetic_program(graph, costs);
  program->allocate_data();
  // Only the decisions are timed, so scout need not search for a plan.
  const Spec spec = Spec::parse(policy == "scout" ? "scout:budget=0" : policy);
  const Record record =
      execute({graph, machine, costs, choose_builtin_policy(spec)}, *program, hardware, {.measures_engine_time = true});
  if (!record.failure.empty()) {
    throw RunError(record.failure);
  }
  return record.engine_time / static_cast<double>(graph.tasks().size());
}

} // namespace

// The first launch of the synthetic kernel loads its code.
void warm_up_synthetic_kernels(const Machine& machine, Hardware& hardware) {
  for (const Worker worker : machine.workers()) {
    if (Gpu* gpu = hardware[worker].gpu.get()) {
      const auto attachment = gpu->attach_thread();
      gpu->launch_kernel([&](CUstream_st* stream, int* status) {
        launch_synthetic_kernel(CudaTask({no_task, {}, worker, {}, {}, gpu->get_locals()}, stream, status, 1), {}, 0,
                                nullptr);
      });
      gpu->discard_jobs();
    }
  }
}

void measure_delays(Machine& machine, Hardware& hardware) {
  warm_up_synthetic_kernels(machine, hardware);
  for (const WorkerClass worker_class : machine.classes()) {
    const auto workers = measure::list_class_workers(machine, worker_class);
    WorkerClassInfo& info = machine.class_list[worker_class];
    info.delays = measure_worker_delays(machine, workers.front(), hardware);
    info.measured_workers = static_cast<unsigned>(workers.size());
    info.measured_stream_count = info.stream_count;
    if (info.kind == WorkerKind::cuda) {
      const Seconds uncontended_time = measure_driver_thread_time(std::span(workers).first(1), machine, hardware);
      info.delays.collection = std::max(0.0, uncontended_time - info.delays.submission);
      const Seconds time_with_transfer = uncontended_time + machine.copy_delays.submission + info.delays.collection;
      info.contention = workers.size() > 1
                            ? std::max(1.0, measure_driver_thread_time(workers, machine, hardware) / time_with_transfer)
                            : 1;
    }
  }
  const Graph graph = build_decision_graph(true);
  std::vector<Seconds> policy_costs;
  for (const PolicyKind& kind : get_policy_kinds()) {
    policy_costs.push_back(machine.decision_costs[kind.name] =
                               measure_decision_cost(graph, kind.name, machine, hardware));
  }
  machine.decision_costs[""] = compute_median(policy_costs);
  const Seconds cost_without_operands = measure_decision_cost(build_decision_graph(false), "eager", machine, hardware);
  machine.operand_cost =
      std::max(0.0, machine.decision_costs["eager"] - cost_without_operands) / reference_operand_count;
  hardware.release_unused_slabs();
}

} // namespace schedlab
