#include "candidate_search.hpp"
#include "model_error_tracker.hpp"

namespace schedlab::scout {
namespace {

// Planning is slower during a real run than before it, because of cold caches and the switch of plans.
constexpr double replanning_slowdown = 2.5;
// The mean relative error of the tasks' end times from which a run counts as deviating from its dry run.
constexpr double min_deviation = 0.01;
// The ModelErrorTracker::compute_error() from which replanning is considered.
constexpr double min_error = 0.03;

// The state that scout's search leaves to the run.
struct PlanningState {
  explicit PlanningState(const Context& context) : model(context), runner(context, model) {}

  ProblemModel model;
  DryRunner runner;
};

// Executes a plan as in its dry run, for as long as the run matches that. Afterwards, it applies the recovery rule, and
// replans if the observed durations call for it.
class AdaptiveExecutor final : public PlanExecutor {
public:
  AdaptiveExecutor(Context& context, std::unique_ptr<PlanningState> state, SearchResult result)
      : PlanExecutor(context, result.best.plan.value()), state_(std::move(state)), scheduler_(context, state_->model),
        error_tracker_(context, state_->model), plan_(std::move(result.best.plan).value()),
        recovery_rule_(result.recovery_rule), weights_(result.weights), makespan_(result.best.run.makespan),
        pass_cost_(result.pass_cost),
        dry_run_cost_(result.best.run.executions.empty() ? 0 : estimate_dry_run_cost(state_->model, result.best.run)),
        predicted_ends_(result.best.run.executions.size()), commit_times_(graph().tasks().size()) {
    set_missing_starts(plan_, result.best.run);
    for (const DryRun::Execution& execution : result.best.run.executions) {
      predicted_ends_[execution.task] = execution.notification_time;
    }
  }

  std::optional<Task> next(Worker worker) override {
    if (!has_deviated_ && total_deviation_ > min_deviation * total_predicted_end_) {
      has_deviated_ = true;
      if (recovery_rule_) {
        plan_.rule = recovery_rule_.value();
        replace_rule(plan_);
      }
    }
    if (finished_count_ >= next_check_count_ && context().now() > 0) {
      next_check_count_ = finished_count_ + std::min(2 * finished_count_, graph().tasks().size() / 4) + 1;
      replan_if_worthwhile();
    }
    const auto task = context().now() < planning_end_ ? std::nullopt : PlanExecutor::next(worker);
    if (task) {
      commit_times_[task.value()] = context().now();
      error_tracker_.record_commit(task.value(), worker);
    }
    return task;
  }

  void finished(Task task, Worker worker) override {
    ++finished_count_;
    if (!predicted_ends_.empty()) {
      total_deviation_ += std::abs(context().now() - predicted_ends_[task]);
      total_predicted_end_ += std::max(predicted_ends_[task], makespan_ / 10); // The first tasks alone say little.
    }
    error_tracker_.record_completion(task, worker);
    PlanExecutor::finished(task, worker);
  }

  void arrived(Datum datum, Memory memory) override {
    error_tracker_.record_arrival(datum, memory);
    PlanExecutor::arrived(datum, memory);
  }

private:
  Seconds get_planning_cost() const {
    return scheduler_.get_effort() * seconds_per_effort + state_->runner.get_total_cost();
  }

  // Replanning stalls the run, and a large error does not guarantee a large gain. So the first pass and the dry runs
  // may take error / 4 of the remaining time, and further passes 0.5% of it in total.
  void replan_if_worthwhile() {
    const Seconds remaining_time = (makespan_ - context().now()) / replanning_slowdown;
    const double error = has_deviated_ || predicted_ends_.empty() ? error_tracker_.compute_error() : 0;
    if (error < min_error || pass_cost_ + 2 * dry_run_cost_ > error / 4 * remaining_time) {
      return;
    }
    const Seconds cost_before = get_planning_cost();
    const std::vector<double> factors = error_tracker_.take_factors();
    state_->model.scale_durations(factors);
    state_->runner.scale_durations(factors);
    const TuningResult tuned =
        tune_parameters(state_->model, scheduler_, context().random(), {PlannerParameters{weights_}},
                        std::min(0.005 * remaining_time / seconds_per_effort, default_tuning_effort / 2));
    ExecutionPlan new_plan = make_execution_plan(get_committed_tasks(), tuned.schedule, plan_.rule);
    for (const std::vector<Task>& tasks : get_committed_tasks()) {
      for (const Task task : tasks) {
        new_plan.forecast.starts[task] = commit_times_[task];
      }
    }
    // A dry run cannot start from the current state, but the committed tasks that begin both plans lead to about that.
    makespan_ = predicted_ends_.empty() ? never : state_->runner.run_plan(plan_, never).makespan;
    const Seconds new_makespan =
        predicted_ends_.empty() ? tuned.schedule.makespan : state_->runner.run_plan(new_plan, makespan_).makespan;
    if (is_clearly_less(new_makespan, makespan_)) {
      plan_ = std::move(new_plan);
      replace_plan(plan_);
      weights_ = tuned.parameters;
      makespan_ = new_makespan;
    }
    // A real run has already spent the planning time. Withholding tasks until then charges it to a simulation too.
    planning_end_ = context().now() + (get_planning_cost() - cost_before) * replanning_slowdown;
    context().wake_at(planning_end_);
  }

  std::unique_ptr<PlanningState> state_;
  ListScheduler scheduler_;
  ModelErrorTracker error_tracker_;
  ExecutionPlan plan_;
  std::optional<DispatchRule> recovery_rule_;
  PlannerWeights weights_;
  Seconds makespan_; // The predicted makespan of plan_.
  Seconds pass_cost_;
  Seconds dry_run_cost_;
  std::vector<Seconds> predicted_ends_; // By task, in the dry run of the first plan; empty without dry runs.
  std::vector<Seconds> commit_times_;   // By task.
  Seconds total_deviation_ = 0;
  Seconds total_predicted_end_ = 0;
  bool has_deviated_ = false;
  Seconds planning_end_ = 0;
  std::size_t finished_count_ = 0;
  std::size_t next_check_count_ = graph().tasks().size() / 40 + 1;
};

// Selects the policy that executes the run.
struct Scout : Policy {
  static std::unique_ptr<Policy> make_for_features(Context& context) {
    const Options& options = context.options();
    const auto budget = options.text("budget") == "auto" ? std::nullopt : std::optional(options.seconds("budget"));
    auto state = std::make_unique<PlanningState>(context);
    SearchResult result = search_candidates(context, state->model, state->runner, budget);
    if (context.graph().tasks().size() > 0) {
      context.set_reason(Task{0}, "scout selected " + result.best.origin);
    }
    if (!result.best.plan) {
      return make_builtin_policy(context, result.best.origin);
    }
    return std::make_unique<AdaptiveExecutor>(context, std::move(state), std::move(result));
  }
};

SCHEDLAB_POLICY(Scout, "scout",
                "Simulates its own plans and the other policies on its estimates, and improves the best",
                {"budget", "auto",
                 "approximate planning time; auto follows the expected makespan, and 0 makes no dry run"});

} // namespace
} // namespace schedlab::scout
