#include "recovery_rule.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab::scout {
namespace {

// Returns a factor for each cell of the DurationTable. The class that runs the most tasks becomes faster and the others
// slower, which is the error that costs a plan most.
std::vector<double> sample_error_factors(const ProblemModel& model, const DryRun& run, Random& random) {
  const Machine& machine = model.get_machine();
  std::vector<std::size_t> task_counts(machine.classes().size());
  for (const DryRun::Execution& execution : run.executions) {
    ++task_counts[machine.class_of(execution.worker)];
  }
  const auto main_class = WorkerClass(std::ranges::max_element(task_counts) - task_counts.begin());
  std::vector<double> factors(model.get_cell_count(), 1);
  for (const Task task : model.get_graph().tasks()) {
    for (const ProblemModel::Site& site : model.get_sites(task)) {
      if (double& factor = factors[model.get_cell(task, site.worker_class)]; factor == 1) {
        factor = site.worker_class == main_class ? random.uniform(0.8, 1) : random.uniform(1.1, 1.4);
      }
    }
  }
  return factors;
}

} // namespace

std::optional<DispatchRule> select_recovery_rule(const ProblemModel& model, DryRunner& runner, ExecutionPlan plan,
                                                 const DryRun& run, Random& random) {
  DryRunner perturbed_runner = runner;
  perturbed_runner.scale_durations(sample_error_factors(model, run, random));
  Seconds min_sum = run.makespan + perturbed_runner.run_plan(plan, never).makespan;
  set_missing_starts(plan, run);
  const bool has_new_window = plan.rule.window < overtaking_rule.window;
  plan.rule = has_new_window ? overtaking_rule : plan.rule;
  const bool has_stolen = plan.rule.steals;
  std::optional<DispatchRule> best_rule;
  for (const bool steals : {false, true}) {
    if (has_new_window || steals != has_stolen) {
      plan.rule.steals = steals;
      const Seconds sum = runner.run_plan(plan, never).makespan + perturbed_runner.run_plan(plan, never).makespan;
      if (is_clearly_less(sum, min_sum)) {
        min_sum = sum;
        best_rule = plan.rule;
      }
    }
  }
  return best_rule;
}

} // namespace schedlab::scout
