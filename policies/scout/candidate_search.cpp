#include "candidate_search.hpp"

#include "baselines.hpp"
#include "delay_annealer.hpp"
#include "recovery_rule.hpp"

#include <schedlab/static_levels.hpp>

namespace schedlab::scout {
namespace {

// The limits of the default budget.
constexpr Seconds max_initial_budget = 5;
constexpr Seconds min_improvement_budget = 0.25;
constexpr Seconds max_improvement_budget = 3;

Schedule make_recorded_schedule(const DryRun& run) {
  Schedule schedule{.order = {}, .slots = std::vector<Slot>(run.executions.size()), .makespan = run.makespan};
  schedule.order.reserve(run.executions.size());
  for (const DryRun::Execution& execution : run.executions) {
    schedule.order.push_back(execution.task);
    schedule.slots[execution.task] = {execution.worker, execution.start, execution.end};
  }
  return schedule;
}

// Returns the larger of the area bound and the critical path, for the durations of `model`.
Seconds compute_simple_bound(const ProblemModel& model) {
  std::vector<Seconds> min_durations;
  min_durations.reserve(model.get_graph().tasks().size());
  for (const Task task : model.get_graph().tasks()) {
    min_durations.push_back(model.get_min_duration(task));
  }
  Seconds bound = model.get_start_delay() + model.get_total_work();
  for (const Seconds level : static_levels(model.get_graph(), min_durations)) {
    bound = std::max(bound, level);
  }
  return bound;
}

class CandidateSearch {
public:
  CandidateSearch(Context& context, ProblemModel& model, DryRunner& runner)
      : context_(context), model_(model), runner_(runner), scheduler_(context, model), random_(context.random()),
        task_count_(context.graph().tasks().size()), lower_bound_(compute_simple_bound(model)) {}

  SearchResult find_best_candidate(std::optional<Seconds> stated_budget) {
    if (!can_dry_run(context_) || task_count_ == 0 || stated_budget == 0) {
      tuned_ = tune_parameters(model_, scheduler_, random_, make_initial_parameters(model_),
                               stated_budget.value_or(min_improvement_budget) / seconds_per_effort);
      best_ = {"its planner, without dry runs", make_plan(tuned_.schedule), {tuned_.schedule.makespan}};
      return take_result(std::nullopt);
    }
    try_initial_candidates(stated_budget.value_or(max_initial_budget));
    if (best_.run.makespan == never) {
      throw RunError("policy scout has no candidate whose dry run succeeds: " + runner_.get_last_error());
    }
    // The floor grows with the cost of a trial, so that a large graph with a short makespan still gets some trials.
    const Seconds total_budget =
        stated_budget.value_or(get_cost() + std::clamp(std::max(best_.run.makespan, get_cost() / 2),
                                                       min_improvement_budget, max_improvement_budget));
    const Seconds recovery_cost = recovery_dry_run_count * estimate_dry_run_cost(model_, best_.run);
    const bool selects_recovery_rule = get_cost() + 2 * recovery_cost < total_budget;
    const Seconds budget = total_budget - (selects_recovery_rule ? recovery_cost : 0);
    calibrate_model();
    constexpr double phase_fraction = 0.65; // Of the budget that remains when a phase begins.
    tune_weights(std::lerp(get_cost(), budget, phase_fraction));
    if (context_.machine().network == Network::ideal || !model_.has_transfers()) {
      anneal_best_plan(std::lerp(get_cost(), budget, phase_fraction));
    }
    refine_best_candidate(budget);
    return take_result(selects_recovery_rule && best_.plan
                           ? select_recovery_rule(model_, runner_, best_.plan.value(), best_.run, random_)
                           : std::nullopt);
  }

private:
  SearchResult take_result(std::optional<DispatchRule> recovery_rule) {
    return {std::move(best_), tuned_.parameters, scheduler_.get_effort_per_pass() * seconds_per_effort, recovery_rule};
  }

  Seconds get_cost() const {
    return other_cost_ + runner_.get_total_cost() + scheduler_.get_effort() * seconds_per_effort;
  }
  bool should_continue(Seconds budget) const {
    return get_cost() + runner_.get_last_cost() < budget && is_clearly_less(lower_bound_, best_.run.makespan);
  }

  ExecutionPlan make_plan(const Schedule& schedule, DispatchRule rule = {}) const {
    return make_execution_plan(Plan(context_.machine().workers().size()), schedule, rule);
  }
  // Returns the plan in which each worker runs the same tasks as in `run`.
  Plan make_recorded_plan(const DryRun& run) const {
    Plan plan(context_.machine().workers().size());
    for (const DryRun::Execution& execution : run.executions) {
      plan[execution.worker].push_back(execution.task);
    }
    return plan;
  }

  // Returns the makespan of the candidate, or `never` if it exceeds `limit`. An equal makespan replaces the best
  // candidate only if `wins_ties`.
  Seconds try_candidate(Candidate candidate, Seconds limit, bool wins_ties = false) {
    const auto make_baseline = [&](Context& context) { return make_builtin_policy(context, candidate.origin); };
    candidate.run =
        candidate.plan ? runner_.run_plan(candidate.plan.value(), limit) : runner_.run_policy(make_baseline, limit);
    const Seconds makespan = candidate.run.makespan;
    if (best_.origin.empty() || is_clearly_less(makespan, best_.run.makespan) ||
        (wins_ties && !is_clearly_less(best_.run.makespan, makespan))) {
      best_ = std::move(candidate);
    }
    return makespan;
  }

  // Returns whether the plan is the planner's best so far.
  bool try_planned_schedule(const Schedule& schedule, DispatchRule rule) {
    const Seconds makespan = try_candidate({"its planner", make_plan(schedule, rule)}, tuned_makespan_);
    if (!is_clearly_less(makespan, tuned_makespan_)) {
      return false;
    }
    tuned_makespan_ = makespan;
    tuned_rule_ = rule;
    return true;
  }

  // Returns whether `parameters` are the best so far. They get no dry run if the planner predicts a makespan above
  // `predicted_limit`.
  bool try_parameters(PlannerParameters parameters, Seconds predicted_limit) {
    Schedule schedule = scheduler_.make_schedule(parameters, predicted_limit);
    const bool is_best =
        !schedule.order.empty() && (try_planned_schedule(schedule, tuned_rule_) || tuned_.schedule.order.empty());
    if (is_best) {
      tuned_ = {std::move(parameters), std::move(schedule)};
    }
    return is_best;
  }

  // Alternates between the planner's initial weights and the baselines, so that a small budget samples both.
  void try_initial_candidates(Seconds budget) {
    const std::vector<PlannerParameters> parameter_sets = make_initial_parameters(model_);
    try_parameters(parameter_sets.front(), never);
    if (std::ranges::any_of(compute_duration_factors(), [](double factor) { return factor != 1; })) {
      lower_bound_ = 0; // With interference, a task may take less than its estimate.
    }
    const std::vector<Baseline> baselines = list_baselines(model_);
    for (std::size_t index = 0; index < baselines.size(); ++index) {
      if (const Baseline& baseline = baselines[index]; should_continue(budget - baseline.cost)) {
        other_cost_ += baseline.cost;
        try_candidate({baseline.spec}, best_.run.makespan);
        if (baseline.is_static && best_.origin == baseline.spec) {
          best_.plan = {make_recorded_plan(best_.run)};
        }
      }
      if (index + 1 < parameter_sets.size() && should_continue(budget)) {
        try_parameters(parameter_sets[index + 1], never);
      }
    }
  }

  // Returns, by cell of the DurationTable, the ratio of the durations in the best dry run to those of the model.
  std::vector<double> compute_duration_factors() const {
    std::vector<Seconds> simulated(model_.get_cell_count());
    std::vector<Seconds> modelled(simulated.size());
    for (const DryRun::Execution& execution : best_.run.executions) {
      if (!context_.graph().is_merge(execution.task)) {
        const WorkerClass worker_class = context_.machine().class_of(execution.worker);
        simulated[model_.get_cell(execution.task, worker_class)] += execution.end - execution.start;
        modelled[model_.get_cell(execution.task, worker_class)] += model_.get_duration(execution.task, worker_class);
      }
    }
    std::vector<double> factors(simulated.size());
    std::ranges::transform(simulated, modelled, factors.begin(), [](Seconds observed, Seconds expected) {
      return observed > 0 && expected > 0 && std::abs(observed / expected - 1) > 1e-4 ? observed / expected : 1;
    });
    return factors;
  }

  // Makes the planner's durations include the interference of the best dry run.
  void calibrate_model() {
    if (const std::vector<double> factors = compute_duration_factors();
        std::ranges::any_of(factors, [](double factor) { return factor != 1; })) {
      model_.scale_durations(factors);
      tuned_.schedule.makespan = never;
    }
  }

  void tune_weights(Seconds budget) {
    for (const DispatchRule rule : {overtaking_rule, DispatchRule{.window = 256}}) {
      if (should_continue(budget)) {
        try_planned_schedule(tuned_.schedule, rule);
      }
    }
    const double model_error_margin = std::exp(0.02); // Irrational, so that no makespan ties with the limit.
    const std::size_t max_failure_count = std::min<std::size_t>(task_count_, 200);
    for (std::size_t failure_count = 0; failure_count < max_failure_count && should_continue(budget);) {
      PlannerParameters parameters = tuned_.parameters;
      mutate_weights(parameters, model_, tuned_.schedule, random_);
      const Seconds limit =
          model_.get_start_delay() + model_error_margin * (tuned_.schedule.makespan - model_.get_start_delay());
      failure_count = try_parameters(std::move(parameters), limit) ? 0 : failure_count + 1;
    }
  }

  void anneal_best_plan(Seconds budget) {
    if (!should_continue(budget)) {
      return;
    }
    DelayAnnealer annealer(context_, model_);
    const auto task_count = static_cast<double>(task_count_);
    const double step_count = std::min(40 * task_count * std::clamp(task_count, 20.0, 50.0),
                                       (budget - get_cost()) / annealer.get_step_cost());
    other_cost_ += step_count * annealer.get_step_cost();
    Plan plan = annealer.improve_plan(make_recorded_plan(best_.run), make_recorded_schedule(best_.run).order,
                                      static_cast<std::size_t>(step_count), lower_bound_, random_);
    try_candidate({"annealing", ExecutionPlan{std::move(plan)}}, best_.run.makespan);
  }

  DispatchRule sample_rule() {
    if (random_.below(4) == 0) {
      return {};
    }
    return {.window = 1U << (2 * random_.below(5)), .depth = 1U << random_.below(3), .steals = random_.below(4) == 0};
  }

  // Local search, in which each trial starts from the schedule of the best dry run.
  void refine_best_candidate(Seconds budget) {
    const std::string origin = "a refinement of the schedule of " + best_.origin;
    for (std::size_t trial = 0; trial < 20 + 2 * task_count_ && should_continue(budget); ++trial) {
      Schedule schedule = make_recorded_schedule(best_.run);
      DispatchRule rule = best_.plan ? best_.plan.value().rule : DispatchRule{};
      const bool keeps_schedule = trial == 0 || random_.below(6) == 0;
      if (keeps_schedule) {
        rule = trial == 0 ? rule : sample_rule();
        if (best_.plan) {
          schedule.write_backs = best_.plan.value().forecast.write_backs;
        }
      } else {
        schedule = scheduler_.make_schedule(mutate_schedule(tuned_.parameters, model_, schedule, random_));
      }
      try_candidate({origin, make_plan(schedule, rule)}, best_.run.makespan, !keeps_schedule);
    }
  }

  Context& context_;
  ProblemModel& model_;
  DryRunner& runner_;
  ListScheduler scheduler_;
  Random random_; // A copy, so that a selected baseline gets the same numbers as in its dry run.
  std::size_t task_count_;
  Seconds lower_bound_;
  Seconds other_cost_ = 0; // The estimated time of the baselines' decisions and of annealing.
  Candidate best_;
  // The planner's best parameters, with their predicted schedule, simulated makespan and rule.
  TuningResult tuned_;
  Seconds tuned_makespan_ = never;
  DispatchRule tuned_rule_;
};

} // namespace

ExecutionPlan make_execution_plan(Plan committed_tasks, const Schedule& schedule, DispatchRule rule) {
  append_by_time(committed_tasks, schedule.order, schedule.slots);
  return {std::move(committed_tasks), schedule.make_forecast(), rule};
}

SearchResult search_candidates(Context& context, ProblemModel& model, DryRunner& runner,
                               std::optional<Seconds> budget) {
  return CandidateSearch(context, model, runner).find_best_candidate(budget);
}

} // namespace schedlab::scout
