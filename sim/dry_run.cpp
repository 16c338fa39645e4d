#include "sched/engine/policy_context.hpp"
#include "sched/support/installation.hpp"
#include "sim/remote/client.hpp"
#include "sim/simulate.hpp"
#include "sim/simulator.hpp"

#include <schedlab/dry_run.hpp>

#include <fmt/format.h>

namespace schedlab {
namespace {

class DryRunRecorder final : public EventSink {
public:
  DryRunRecorder(DryRun& run, std::size_t task_count) : run_(run), workers_(task_count) {
    run.executions.reserve(task_count);
  }

  void on_task_committed(Task task, Worker worker, Seconds /*time*/) override { workers_[task] = worker; }
  void on_task_finished(Task task, Seconds start, Seconds end, Seconds time) override {
    run_.executions.push_back({task, workers_[task], start, end, time});
  }
  void on_transfer(const TransferRecord& /*transfer*/) override { ++run_.transfer_count; }

  void on_task_ready(Task /*task*/, Seconds /*time*/) override {}
  void on_task_taken_back(Task /*task*/) override {}
  void on_task_allocated(Task /*task*/, Seconds /*time*/) override {}
  void on_task_launched(Task /*task*/, Seconds /*time*/) override {}
  void on_eviction(const EvictionRecord& /*eviction*/) override {}
  void on_private_datum(Datum /*id*/, const PrivateDatum& /*datum*/) override {}
  void on_private_use(const PrivateUse& /*use*/) override {}
  void on_decision(const Decision& /*decision*/) override {}

private:
  DryRun& run_;
  std::vector<Worker> workers_; // By task.
};

// Returns why `context` cannot have a dry run, or null if it can.
const char* find_dry_run_obstacle(const Context& context) {
  const auto* run_context = dynamic_cast<const PolicyContext*>(&context);
  if (run_context == nullptr || context.graph().has_jobs()) {
    return "the workload has jobs, or the context is that of one job";
  }
  const Machine& machine = run_context->get_state().problem.machine;
  if (machine.has_failures() || !machine.profiles.empty()) {
    return "the machine has failures or profiles";
  }
  if (context.graph().is_streamed()) {
    return "the graph is streamed";
  }
  static const bool has_simgrid = has_module("simgrid");
  return requires_simgrid(machine) && !has_simgrid ? "the machine has links, and this schedlab has no SimGrid"
                                                   : nullptr;
}

} // namespace

bool can_dry_run(const Context& context) { return find_dry_run_obstacle(context) == nullptr; }

DryRun dry_run_policy(const Context& context, const PolicyFactory& make_policy, const DryRunOptions& options) {
  if (const char* obstacle = find_dry_run_obstacle(context)) {
    throw RunError(fmt::format("dry_run_policy() is not available: {}", obstacle));
  }
  const EngineState& state = dynamic_cast<const PolicyContext&>(context).get_state();
  DryRun run;
  DryRunRecorder recorder(run, state.problem.graph.tasks().size());
  Problem problem = state.problem;
  problem.policy.make = make_policy;
  problem.keep_events = problem.is_open = false;
  problem.sink = &recorder;
  const DurationEstimator estimator(problem);
  const DurationModel durations{.base_duration = [&](Task task, Worker worker) {
    return estimator.estimate_cost(task, problem.machine.class_of(worker)) *
           (options.get_duration_factor ? options.get_duration_factor(task, worker) : 1);
  }};
  // A real run must not take the process's only SimGrid platform, and a platform file would advance SimGrid's clock.
  const bool needs_server =
      dynamic_cast<const sim::Simulator*>(&state.executor) == nullptr || problem.machine.network == Network::platform;
  sim::Simulator simulator(problem, durations, needs_server ? sim::make_remote_resources : sim::make_shared_resources);
  Engine& engine = simulator.get_engine();
  for (Worker worker = simulator.advance_to_offer(); worker != no_worker; worker = simulator.advance_to_offer()) {
    if (engine.get_time() > options.time_limit) {
      return run;
    }
    engine.make_offer(worker);
  }
  run.makespan = engine.get_record().makespan;
  return run;
}

} // namespace schedlab
