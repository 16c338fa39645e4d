#include "policies/scout/plan_executor.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sim/simulate.hpp"
#include "support/test.hpp"

#include <schedlab/dry_run.hpp>
#include <schedlab/graph_builder.hpp>

using namespace schedlab;

namespace {

// Returns a machine with one memory, a worker of speed 1, and a worker of another class with `second_speed`.
Machine make_two_class_machine(double second_speed) {
  return {.class_list = {{.name = "first"}, {.name = "second", .speed = second_speed * 1e9}},
          .worker_list = {{"a", WorkerClass{0}}, {"b", WorkerClass{1}}},
          .memory_list = {{"ram"}}};
}

// Task 1 depends on task 0 if `has_edge`.
Graph make_costed_tasks(const std::vector<Seconds>& costs, bool has_edge = false) {
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds});
  const std::array first_task{Task{0}};
  for (const Seconds cost : costs) {
    const bool is_successor = has_edge && builder.graph().tasks().size() == 1;
    builder.add_task({.kernel = kernel, .scale = cost, .after = std::span(first_task).first(is_successor ? 1 : 0)}, {});
  }
  return builder.finish();
}

Record simulate_factory(const Graph& graph, const Machine& machine, PolicyFactory make_policy,
                        const RunSettings& settings = {}) {
  const Costs costs(graph, machine);
  return simulate(
      {graph, machine, costs, {.name = "test", .make = std::move(make_policy), .features = Features::all}, settings});
}

std::unique_ptr<Policy> make_eager_policy(Context& context) { return make_builtin_policy(context, "eager"); }

// Returns a dry run of `eager` that a policy's constructor makes.
DryRun dry_run_eager(const Graph& graph, const RunSettings& settings, const DryRunOptions& options = {}) {
  DryRun run;
  const auto make_policy = [&](Context& context) {
    run = dry_run_policy(context, make_eager_policy, options);
    return make_eager_policy(context);
  };
  REQUIRE(simulate_factory(graph, make_two_class_machine(1), make_policy, settings).failure.empty());
  return run;
}

} // namespace

TEST_CASE("a dry run uses the estimates, and not the true or the sampled durations") {
  const Graph graph = make_costed_tasks({1, 2, 9});
  CHECK(dry_run_eager(graph, {}).makespan == 10);
  CHECK(dry_run_eager(graph, {.durations = Durations::sampled, .duration_cv = 0.5}).makespan == 10);
  const DryRun blind_run = dry_run_eager(graph, {.estimates = Estimates::blind});
  CHECK(blind_run.makespan == 8); // Each task is estimated at the mean, 4 s.
  REQUIRE(blind_run.executions.size() == 3);
  CHECK(blind_run.executions.back().task == 2);
  CHECK(blind_run.executions.back().start == 4);
}

TEST_CASE("a dry run applies its duration factors and its time limit") {
  const Graph graph = make_costed_tasks({1, 2, 9});
  const auto get_duration_factor = [](Task task, Worker /*worker*/) { return task == 0 ? 5.0 : 1.0; };
  CHECK(dry_run_eager(graph, {}, {.get_duration_factor = get_duration_factor}).makespan == 11);
  CHECK(dry_run_eager(graph, {}, {.time_limit = 0.5}).makespan == never);
}

TEST_CASE("a dry run is refused if it would reveal failures") {
  Machine machine = make_two_class_machine(1);
  machine.failures = {.mtbf = 100, .repair_time = 1};
  simulate_factory(make_costed_tasks({1}), machine, [](Context& context) {
    CHECK_FALSE(can_dry_run(context));
    CHECK_THROWS_WITH(dry_run_policy(context, make_eager_policy), ContainsSubstring("failures"));
    return make_eager_policy(context);
  });
}

TEST_CASE("make_builtin_policy checks its spec, and restores the caller's options") {
  const Graph graph = make_costed_tasks({1});
  const Machine machine = make_two_class_machine(1);
  const Costs costs(graph, machine);
  PolicyChoice policy = choose_builtin_policy(Spec::parse("darts:depth=7"));
  policy.make = [](Context& context) {
    CHECK_THROWS_WITH(make_builtin_policy(context, "ws:order=random"), ContainsSubstring("order"));
    auto builtin = make_builtin_policy(context, "darts:depth=2");
    CHECK(context.options().text("depth") == "7");
    return builtin;
  };
  CHECK(simulate({graph, machine, costs, policy}).makespan == 1);
}

TEST_CASE("scout's dispatch rules let a ready task overtake, and an idle worker steal") {
  const auto get_makespan = [](const Graph& graph, double second_speed, const scout::ExecutionPlan& plan) {
    return simulate_factory(graph, make_two_class_machine(second_speed),
                            [&](Context& context) { return std::make_unique<scout::PlanExecutor>(context, plan); })
        .makespan;
  };
  // Task 1 waits for task 0, which runs on the other worker, and is planned before task 2.
  const Graph blocked = make_costed_tasks({4, 1, 3}, true);
  scout::ExecutionPlan plan{{{Task{0}}, {Task{1}, Task{2}}}, {.starts = {0, 4, 5}}};
  CHECK(get_makespan(blocked, 1, plan) == 8);
  plan.rule = {.window = 2};
  CHECK(get_makespan(blocked, 1, plan) == 5);
  // The second worker is 4 times slower, and has two of three tasks.
  const Graph independent = make_costed_tasks({1, 1, 1});
  CHECK(get_makespan(independent, 0.25, plan) == 8);
  plan.rule.steals = true;
  CHECK(get_makespan(independent, 0.25, plan) == 4);
}
