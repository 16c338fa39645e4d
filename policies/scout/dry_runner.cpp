#include "dry_runner.hpp"

#include <schedlab/tolerance.hpp>

namespace schedlab::scout {

void set_missing_starts(ExecutionPlan& plan, const DryRun& run) {
  if (plan.forecast.starts.empty()) {
    plan.forecast.starts.resize(run.executions.size());
    for (const DryRun::Execution& execution : run.executions) {
      plan.forecast.starts[execution.task] = execution.start;
    }
  }
}

// On a platform file, each dry run starts a process, and each event is a call to it.
Seconds estimate_dry_run_cost(const ProblemModel& model, const DryRun& run) {
  const Network network = model.get_machine().network;
  const Seconds setup_cost = network == Network::platform ? 2e-3 : 2e-5;
  const Seconds event_cost = network == Network::platform ? 1e-4 : network == Network::ideal ? 5e-7 : 1.2e-6;
  const Seconds offer_cost = 3e-8 * static_cast<double>(model.get_usable_workers().size());
  return setup_cost + static_cast<double>(model.get_graph().tasks().size()) * 5e-7 +
         static_cast<double>(run.executions.size() + run.transfer_count) * (event_cost + offer_cost);
}

DryRun DryRunner::run_policy(const PolicyFactory& make_policy, Seconds limit) {
  // The fit reproduces an exact estimate only up to rounding, which must not change the run.
  const auto get_duration_factor = [&](Task task, Worker worker) {
    const Seconds estimate = context_.estimate(task, worker);
    const Seconds fitted = durations_.get_duration(task, context_.machine().class_of(worker));
    return estimate > 0 && std::abs(fitted - estimate) > 1e-9 * estimate ? fitted / estimate : 1;
  };
  DryRun run;
  try {
    run = dry_run_policy(context_, make_policy, {limit * (1 + 2 * relative_tolerance), get_duration_factor});
  } catch (const RunError& error) { // A candidate may need a route that the machine lacks.
    last_error_ = error.what();
  }
  last_cost_ = estimate_dry_run_cost(model_, run);
  total_cost_ += last_cost_;
  return run;
}

DryRun DryRunner::run_plan(const ExecutionPlan& plan, Seconds limit) {
  return run_policy([&](Context& context) { return std::make_unique<PlanExecutor>(context, plan); }, limit);
}

} // namespace schedlab::scout
