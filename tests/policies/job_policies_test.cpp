#include "job_fixtures.hpp"
#include "sched/bounds/all_bounds.hpp"
#include "sched/bounds/bounds.hpp"

#include <schedlab/plan.hpp>

using namespace schedlab;
using namespace schedlab::policy_test;

namespace {

using StartTimes = std::vector<Seconds>;

Graph build_moldable_tasks(const std::vector<Seconds>& costs, double serial_fraction = 0) {
  GraphBuilder builder;
  const Kernel kernel = add_cpu_kernel(builder);
  for (int index = 0; index < std::ssize(costs); ++index) {
    builder.add_task(
        {.kernel = kernel, .indices = {index, -1, -1}, .scale = costs[index], .demand = {1, 4, true, serial_fraction}});
  }
  return builder.finish();
}

std::vector<std::size_t> simulate_core_counts(const Graph& graph, const std::string& policy) {
  const Record record = simulate_policy(graph, load_machine(Spec::parse("textbook:workers=1,cpus=4"), graph), policy);
  std::vector<std::size_t> counts(graph.tasks().size(), 1);
  for (const auto& [task, helpers] : record.helpers) {
    counts[task] += helpers.size();
  }
  return counts;
}

// Returns a jobs file with Poisson arrivals of graphs whose tasks are single-core, rigid and moldable.
std::string write_mixed_jobs(const test::TemporaryDirectory& directory) {
  return directory.write("mixed.json", R"({"format": "schedlab-jobs", "version": 1,
    "jobs": [{"workload": "layered:tasks=8,cost=1,ccr=0.5,memory=3", "user": "a"},
             {"workload": "forkjoin:stages=1,width=3,cost=2,cores=1-4,serial_fraction=0.2,memory=2"},
             {"workload": "chain:tasks=2,duration=1,bytes=100,cores=3,memory=6", "user": "a"},
             {"workload": "independent:tasks=1,duration=3,cores=2", "requested_time": 2},
             {"workload": "independent:tasks=2,duration=0,cores=2,memory=5"}],
    "arrivals": {"process": "poisson", "mean_interarrival": 1.5, "count": 8}})");
}

std::map<std::string, Seconds> compute_named_bounds(const Graph& graph, const Machine& machine) {
  std::map<std::string, Seconds> values;
  for (const NamedBound& bound : compute_all_bounds(graph, machine, Costs(graph, machine))) {
    values[bound.name] = bound.value;
  }
  return values;
}

std::map<std::string, Seconds> compute_named_bounds(const Graph& graph, const std::string& machine) {
  return compute_named_bounds(graph, load_machine(Spec::parse(machine), graph));
}

// Two hosts with one worker each, of which the second fails at time 1 and is never repaired.
Machine make_degrading_machine(const Graph& graph) {
  Machine machine = load_machine(Spec::parse("textbook:workers=2"), graph);
  machine.state_profiles.push_back({.host = Memory{1}, .changes = {{1, false}}});
  return machine;
}

Plan plan_in_reverse_on_last_worker(Context& context) {
  Plan plan(context.machine().workers().size());
  for (const Task task : context.graph().tasks()) {
    plan.back().insert(plan.back().begin(), task);
  }
  return plan;
}

} // namespace

TEST_CASE("easy backfills a job that ends before the reservation or uses only its extra cores") {
  const std::string machine = "textbook:workers=1,cpus=5";
  std::vector<JobSpec> jobs{{0, 10, 3}, {1, 5, 4}, {2, 6, 2}, {3, 20, 2}, {4, 20, 1}};
  CHECK(simulate_starts(build_jobs(jobs), machine, "fcfs") == StartTimes{0, 10, 15, 15, 15});
  // The second job is reserved at 10, with one extra core. The third ends at 8, and the fifth takes the extra core.
  CHECK(simulate_starts(build_jobs(jobs), machine, "easy") == StartTimes{0, 10, 2, 15, 8});
  CHECK(simulate_starts(build_jobs(jobs), machine, "easy:depth=1") == StartTimes{0, 10, 2, 15, 10});
  jobs[2].requested_time = 9;
  CHECK(simulate_starts(build_jobs(jobs), machine, "easy") == StartTimes{0, 10, 15, 15, 4});
  CHECK(simulate_starts(build_jobs(jobs), machine, "easy:durations=estimated") == StartTimes{0, 10, 2, 15, 8});
}

TEST_CASE("easy reserves RAM for the first waiting job") {
  // At time 10 the second job leaves 2 of 10 bytes, which the fourth job fits into and the third does not.
  const Graph graph = build_jobs({{0, 10, 1, 6}, {1, 5, 1, 8}, {2, 20, 1, 3}, {3, 20, 1, 2}});
  CHECK(simulate_starts(graph, "textbook:workers=1,cpus=4,ram=10", "easy") == StartTimes{0, 10, 15, 3});
}

TEST_CASE("srw serves the job with the least work left") {
  const Graph graph = build_jobs({{.duration = 2, .task_count = 3}, {1, 3}, {1.5, 1}});
  CHECK(simulate_starts(graph, "textbook:workers=1", "srw") == StartTimes{0, 6, 8, 3, 2});
}

TEST_CASE("fairshare equalises the service of active users") {
  const Graph graph = build_jobs({{.duration = 2, .task_count = 3, .user = "u"},
                                  {.duration = 2, .user = "u"},
                                  {.duration = 1, .task_count = 3, .user = "v"}});
  CHECK(simulate_starts(graph, "textbook:workers=1", "fairshare") == StartTimes{0, 4, 7, 9, 2, 3, 6});
  // A job that arrives late alternates with the first, and gets no credit for the time before its arrival.
  const Graph late = build_jobs({{.task_count = 6}, {.release_time = 2.5, .task_count = 3}});
  CHECK(simulate_starts(late, "textbook:workers=1", "fairshare") == StartTimes{0, 1, 2, 4, 6, 8, 3, 5, 7});
}

TEST_CASE("cpa and mcpa add cores until the critical path equals the work per worker") {
  using Counts = std::vector<std::size_t>;
  CHECK(simulate_core_counts(build_moldable_tasks({12, 4}), "cpa") == Counts{3, 1});
  // The work per worker is 4.5, so cpa halves every task, whereas mcpa stops when the level has all four cores.
  CHECK(simulate_core_counts(build_moldable_tasks({6, 6, 6}), "cpa") == Counts{2, 2, 2});
  CHECK(simulate_core_counts(build_moldable_tasks({6, 6, 6}), "mcpa") == Counts{2, 1, 1});
  CHECK(simulate_core_counts(build_moldable_tasks({6}, 1), "cpa") == Counts{1});
  CHECK(simulate_starts(build_moldable_tasks({6, 6, 6}), "textbook:workers=1,cpus=4", "cpa") == StartTimes{0, 0, 3});
}

TEST_CASE("a static policy plans an arriving job around the earlier plans") {
  GraphBuilder builder;
  const Kernel kernel = add_cpu_kernel(builder);
  builder.begin_job({"fork"});
  const Task root = builder.add_task({.kernel = kernel, .name = "root", .scale = 4});
  builder.add_task({.kernel = kernel, .name = "left", .scale = 4, .after = std::span(&root, 1)});
  builder.add_task({.kernel = kernel, .name = "right", .scale = 4, .after = std::span(&root, 1)});
  builder.begin_job({"short", 1});
  builder.add_task({.kernel = kernel, .name = "short", .scale = 2});
  builder.begin_job({"long", 2});
  builder.add_task({.kernel = kernel, .name = "long", .scale = 3});
  const Graph graph = builder.finish();
  // The second worker is idle until 4. Only the short job fits into that gap, and etf does not use gaps.
  CHECK(simulate_starts(graph, "textbook:workers=2", "heft") == StartTimes{0, 4, 4, 1, 8});
  CHECK(simulate_starts(graph, "textbook:workers=2", "etf") == StartTimes{0, 4, 4, 8, 8});
}

TEST_CASE("policies that assign tasks ahead of time use the cores and the RAM of every host") {
  for (const char* policy : {"heft", "cpop", "peft", "lookahead", "etf", "dls", "minmin", "maxmin", "sufferage", "cpa",
                             "fcfs", "easy", "dmda"}) {
    INFO(policy);
    const std::string machine = "textbook:workers=2,cpus=4,ram=10";
    CHECK(std::ranges::max(simulate_starts(build_jobs({{.cores = 3, .task_count = 4}}), machine, policy)) == 1);
    CHECK(std::ranges::max(simulate_starts(build_jobs({{.memory = 6, .task_count = 4}}), machine, policy)) == 1);
  }
}

TEST_CASE("a static policy schedules a job on an idle machine as it schedules the graph alone") {
  const test::TemporaryDirectory directory;
  const std::string workload = "layered:tasks=40,cost=1,ccr=1,heterogeneity=1,seed=3";
  const Graph alone = load_workload(Spec::parse(workload), 1).graph;
  const std::string file =
      directory.write("twice.json", fmt::format(R"({{"format": "schedlab-jobs", "version": 1, "jobs":
      [{{"workload": "{0}", "release_time": 8}}, {{"workload": "{0}", "release_time": 1024}}]}})",
                                                workload));
  const Graph twice = load_workload(Spec::parse(file), 1).graph;
  for (const char* policy : {"heft", "cpop", "peft", "lookahead", "etf", "dls", "minmin", "maxmin", "sufferage"}) {
    const StartTimes expected = simulate_starts(alone, "textbook", policy);
    const StartTimes starts = simulate_starts(twice, "textbook", policy);
    for (const Task task : alone.tasks()) {
      INFO(policy << ", " << alone.name(task));
      REQUIRE(starts[task] == Approx(expected[task] + 8));
      REQUIRE(starts[task + expected.size()] - 1016 == Approx(expected[task] + 8));
    }
  }
}

TEST_CASE("a planning function that uses no Planner keeps its order with jobs and cores") {
  const Graph graph = build_jobs({{.cores = 2, .task_count = 2}, {.release_time = 0.5, .task_count = 2}});
  const Machine machine = load_machine(Spec::parse("textbook:workers=1,cpus=2"), graph);
  const Costs costs(graph, machine);
  PolicyChoice policy{.name = "reverse", .make = &make_policy<StaticPolicy<plan_in_reverse_on_last_worker>>};
  policy.features = Features::all;
  const Record record = simulate({graph, machine, costs, policy});
  REQUIRE(record.failure.empty());
  for (const auto& [task, start] : {std::pair(1, 0), {0, 1}, {3, 2}, {2, 3}}) {
    CHECK(record.tasks[task].start == start);
    CHECK(record.tasks[task].worker == 1);
  }
}

TEST_CASE("every policy moves its tasks off a worker that is never repaired") {
  const Graph graph = load_workload(Spec::parse("independent:tasks=4,duration=2"), 1).graph;
  const Machine machine = make_degrading_machine(graph);
  for (const std::string& policy : list_policies_with_all_features()) {
    INFO(policy);
    // `random` may leave the first worker idle until the failure.
    const Seconds makespan = simulate_policy(graph, machine, policy).makespan;
    CHECK((makespan == 8 || (policy == "random" && makespan == 9)));
  }
}

TEST_CASE("no policy's decisions depend on jobs that have not arrived") {
  const test::TemporaryDirectory directory;
  const std::string file = write_mixed_jobs(directory);
  for (std::uint64_t seed = 1; seed <= get_seed_count(3); ++seed) {
    const Graph prefix = load_workload(Spec::parse(file + ":count=5"), seed).graph;
    const Graph whole = load_workload(Spec::parse(file), seed).graph;
    const Machine machine = load_machine(Spec::parse("textbook:workers=2,cpus=3,ram=8"), whole);
    for (const std::string& policy : list_policies_with_all_features()) {
      const Record expected = simulate_policy(prefix, machine, policy, {.seed = seed});
      const Record record = simulate_policy(whole, machine, policy, {.seed = seed});
      for (const Task task : prefix.tasks()) {
        INFO(policy << ", seed " << seed << ", " << prefix.name(task));
        if (expected.tasks[task].start < whole[Job{5}].release_time) {
          REQUIRE(record.tasks[task].start == expected.tasks[task].start);
          REQUIRE(record.tasks[task].worker == expected.tasks[task].worker);
        }
      }
    }
  }
}

TEST_CASE("the bounds have their analytically derived values with cores, releases, RAM, overheads and outages") {
  const std::string machine = "textbook:workers=1,cpus=4";
  CHECK(compute_named_bounds(build_jobs({{.duration = 2, .cores = 3, .task_count = 4}}), machine)["area"] == Approx(6));
  // On four cores a task takes 8 * (0.5 + 0.5 / 4), and on one core its work is least.
  auto bounds = compute_named_bounds(build_moldable_tasks({8, 8, 8}, 0.5), machine);
  CHECK(bounds["critical_path"] == Approx(5));
  CHECK(bounds["area"] == Approx(6));
  bounds = compute_named_bounds(build_jobs({{0, 1}, {.release_time = 10, .task_count = 8}}), machine);
  CHECK(bounds["critical_path"] == Approx(11));
  CHECK(bounds["released_area"] == Approx(12));
  CHECK(compute_named_bounds(build_jobs({{.memory = 5, .task_count = 4}}), machine + ",ram=10")["ram"] == Approx(2));
  bounds = compute_named_bounds(build_jobs({{.task_count = 8}}), machine + ",task_overhead=2,dispatch_interval=1");
  CHECK(bounds["area"] == Approx(6));
  CHECK(bounds["dispatch"] == Approx(2 + 7 + 1));
  // Two workers supply 2 of the 8 seconds by time 1, and one worker supplies the rest.
  const Graph graph = build_jobs({{.duration = 2, .task_count = 4}});
  CHECK(compute_named_bounds(graph, make_degrading_machine(graph))["availability"] == Approx(7));
}

TEST_CASE("no bound exceeds a makespan with cores, RAM, arrivals, overheads and failures") {
  const test::TemporaryDirectory directory;
  const std::string file = write_mixed_jobs(directory);
  for (std::uint64_t seed = 1; seed <= get_seed_count(12); ++seed) {
    Random random(seed);
    const auto draw_key = [&](std::string_view key) { return random.below(2) == 0 ? std::string(key) : ""; };
    std::string machine_spec = fmt::format("textbook:workers={},cpus={}", 1 + random.below(3), 3 + random.below(3));
    for (const std::string_view key : {",ram=8", ",task_overhead=0.3", ",dispatch_interval=0.4"}) {
      machine_spec += draw_key(key);
    }
    const std::string failure_keys = draw_key(",mtbf=25,repair_time=3");
    machine_spec += failure_keys + (failure_keys.empty() ? "" : draw_key(",failure_unit=host"));
    const Graph graph = load_workload(Spec::parse(file + draw_key(":arrival_scale=0.1")), seed).graph;
    const Machine machine = load_machine(Spec::parse(machine_spec), graph);
    const Costs costs(graph, machine);
    const RunSettings settings{.seed = seed,
                               .estimates = static_cast<Estimates>(random.below(4)),
                               .write_back = random.below(3) == 0,
                               .failure_model = static_cast<FailureModel>(random.below(2))};
    std::vector<NamedBound> bounds = compute_all_bounds(graph, machine, costs, settings.write_back);
    bounds.push_back(
        {"cheap", "", compute_simulation_bounds({graph, machine, costs, {}, settings}).get_tightest_bound()});
    for (const std::string& policy : list_policies_with_all_features()) {
      INFO(policy << " on " << machine_spec << ", seed " << seed);
      const Seconds makespan = simulate_policy(graph, machine, policy, settings).makespan;
      for (const NamedBound& bound : bounds) {
        INFO(bound.name);
        REQUIRE(makespan >= bound.value * (1 - 1e-6));
      }
    }
  }
}
