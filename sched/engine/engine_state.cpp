#include "sched/engine/engine_state.hpp"

#include <fmt/format.h>

namespace schedlab {

EngineState::EngineState(const Problem& run_problem, Executor& run_executor, const SelectVictim& select_victim)
    : problem(run_problem), executor(run_executor), policy_view(problem),
      recorder(record, problem.keep_events ? problem.graph.tasks().size() : 0, problem.machine.workers().size()),
      sink(problem.keep_events ? &recorder : problem.sink), coherence(problem, executor, sink, select_victim),
      pipelines(problem, coherence, executor, sink, task_states),
      has_requested_write_backs(!problem.settings.write_back), is_down(problem.machine.workers().size()) {
  record.busy.resize(problem.machine.workers().size());
  std::ranges::transform(problem.machine.memory_list, std::back_inserter(pstates), &MemoryInfo::initial_pstate);
  if (problem.graph.has_multicore_tasks() || problem.graph.has_memory_demands()) {
    demands = std::make_unique<DemandManager>(problem, pipelines, sink, is_down);
  }
  if (!problem.is_open && problem.machine.has_power_model() && executor.models_energy()) {
    energy_meter = std::make_unique<EnergyMeter>(problem.machine);
  }
}

void EngineState::account_execution(Task task, Worker lead, Seconds start, Seconds end) {
  const auto add_energy = [&](Worker worker) {
    if (energy_meter) {
      energy_meter->add_task(worker, start, end, problem.costs.find_timing(task, problem.machine.class_of(lead)));
    }
  };
  add_energy(lead);
  for (const Worker helper : get_helpers(task)) {
    record.busy[helper] += end - start;
    add_energy(helper);
  }
}

void EngineState::rethrow_policy_exception() const {
  try {
    throw;
  } catch (const InputError&) {
    throw;
  } catch (const RunError&) {
    throw;
  } catch (const std::exception& error) {
    throw_policy_error(fmt::format("threw an exception: {}", error.what()));
  } catch (...) {
    throw_policy_error("threw something that is not a std::exception");
  }
}

void EngineState::throw_policy_error(const std::string& description) const {
  throw RunError(fmt::format("policy {} {}", problem.policy.name, description));
}

} // namespace schedlab
