#include "real/runtime/real_backend.hpp"

#include "real/calibration/measurement/measure.hpp"
#include "real/calibration/measurement/power.hpp"
#include "real/program/application_state.hpp"
#include "real/program/synthetic_kernels.hpp"
#include "sched/engine/feature_check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

const RegisterBackend real_backend_registration(BackendKind::real,
                                                [](const BackendOptions& options) -> std::unique_ptr<Backend> {
                                                  return std::make_unique<RealBackend>(options.make_program);
                                                });

// A kernel runs once on each core of its task, which is correct only if it was written for that.
void require_parallel_code(const Graph& graph, const Program& program) {
  for (const Task task : graph.has_multicore_tasks() ? graph.tasks() : IdRange<Task>(0)) {
    const KernelCode* code = program.code[graph.kernel(task)].get();
    if (code != nullptr && graph.get_demand(task).max_cores > code->demand.max_cores) {
      throw InputError(fmt::format("task {} may get {} cores, but the code of kernel {} has demand.max_cores {}",
                                   graph.name(task), graph.get_demand(task).max_cores, code->name,
                                   code->demand.max_cores));
    }
  }
}

} // namespace

RunOutcome RealBackend::run(const Problem& problem) {
  const Graph& graph = problem.graph;
  RunOutcome outcome{.has_synthetic_kernels = !make_program_};
  if (outcome.has_synthetic_kernels && !problem.costs.get_missing_models().empty()) {
    throw InputError("synthetic kernels need a modelled duration, but " +
                     problem.costs.get_missing_models().front().reason);
  }
  if (problem.machine.has_failures() && !outcome.has_synthetic_kernels) {
    throw InputError(fmt::format("machine {} has failures, which a real run can inject only into synthetic kernels, "
                                 "but the workload has its own code; simulate it instead",
                                 problem.machine.name));
  }
  if (problem.machine.has_failures() && problem.machine.count(WorkerKind::cuda) > 0) {
    throw InputError(fmt::format("machine {} has failures and GPUs, but a real run cannot abort a task on a GPU; set "
                                 "gpus=0, or simulate it instead",
                                 problem.machine.name));
  }
  require_features(problem.policy, get_required_features(graph, problem.machine), problem.settings);
  for (const Datum datum : graph.data()) {
    if (const Memory home = graph[datum].home; home != 0 && home != no_memory) {
      throw InputError(fmt::format("datum {} has home memory {}, but in a real run, all data start in RAM (memory 0)",
                                   graph[datum].name, std::size_t{home}));
    }
  }
  Hardware hardware(problem.machine);
  const auto program =
      outcome.has_synthetic_kernels
          ? make_synthetic_program(graph, problem.costs, problem.settings.failure_model == FailureModel::lose_data)
          : make_program_();
  if (!outcome.has_synthetic_kernels) {
    require_parallel_code(graph, *program);
  }
  program->allocate_data();
  hardware.pin_program(*program);
  warm_up_routes(problem.machine, hardware);
  try {
    if (outcome.has_synthetic_kernels) {
      warm_up_synthetic_kernels(problem.machine, hardware);
    } else if (program->create_isolated_instance) {
      const Batch instance = program->create_isolated_instance();
      warm_up_kernels(instance.graph, instance.program, problem.machine, hardware);
    } else {
      warm_up_kernels(graph, *program, problem.machine, hardware);
    }
  } catch (const RunError& error) {
    outcome.record.failure = fmt::format("while warming up, {}", error.what());
    outcome.record.tasks.resize(graph.tasks().size());
    return outcome;
  }

  outcome.record = execute_with_energy(problem, *program, hardware);
  if (!outcome.record.failure.empty()) {
    return outcome;
  }
  try {
    if (program->verify) {
      program->verify(Results([&](Datum datum) { return program->get_host_buffer(datum, false); }));
      outcome.is_verified = true;
    }
  } catch (const std::exception& error) {
    outcome.record.failure = fmt::format("the result is wrong: {}", error.what());
  }
  return outcome;
}

} // namespace schedlab
