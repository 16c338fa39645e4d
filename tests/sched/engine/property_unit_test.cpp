#include "sched/engine/policy_registry.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

using namespace schedlab;

namespace {

void check_random_runs(const PolicyChoice& policy, std::uint64_t run_count) {
  if (const char* run_count_text = std::getenv("SCHEDLAB_PROPERTY_RUNS")) {
    run_count = std::stoull(run_count_text);
  }
  std::size_t eviction_count = 0;
  for (std::uint64_t seed = 1; seed <= run_count; ++seed) {
    Random random(seed);
    Machine machine = test::make_random_machine(random);
    const Graph graph = test::make_random_graph(random, machine);
    if (seed % 4 != 0) {
      test::cap_memories(random, graph, machine);
    }
    const Costs costs(graph, machine);
    const Problem problem{graph, machine, costs, policy, {.seed = seed, .write_back = seed % 3 == 0}};
    const Record record = test::run_scripted(problem, test::CompletionOrder::shuffled, seed);
    INFO(policy.name << ", seed " << seed);
    REQUIRE(record.failure == ""); // NOLINT(readability-container-size-empty): this prints the failure.
    REQUIRE(record.tasks_finished == graph.tasks().size());
    RunInfo run;
    run.settings = problem.settings;
    const Trace trace = make_trace(graph, machine, record, run);
    const Verdict verdict = check_trace(trace);
    if (!verdict.is_legal()) {
      write_trace(trace, test::get_build_directory() / (policy.name + "-illegal.json"));
      FAIL(verdict.format_text());
    }
    eviction_count += record.evictions.size();
  }
  CHECK(eviction_count > run_count);
}

} // namespace

TEST_CASE("under random legal actions, every read sees the sequential value") {
  check_random_runs(test::make_random_action_policy(), 1500);
}

TEST_CASE("under push and pull policies, every read sees the sequential value") {
  for (const char* name : {"eager", "prio", "dmda", "dmdas"}) {
    check_random_runs(choose_builtin_policy({name, {}}), 200);
  }
}
