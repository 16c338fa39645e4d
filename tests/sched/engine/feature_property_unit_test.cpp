// Core and RAM demands, jobs, power states and failures in random combinations, under every policy.
#include "experiments/replay/replay_policies.hpp"
#include "sched/bounds/all_bounds.hpp"
#include "sched/bounds/bounds.hpp"
#include "sched/engine/feature_check.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sim/simulate.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <fmt/format.h>

#include <algorithm>

using namespace schedlab;

namespace {

// Returns the seeds from 1 to `count` or SCHEDLAB_PROPERTY_RUNS, or only SCHEDLAB_PROPERTY_SEED.
IdRange<std::uint32_t> list_property_seeds(std::size_t count) {
  if (const char* seed = std::getenv("SCHEDLAB_PROPERTY_SEED")) {
    return {std::stoul(seed), std::stoul(seed) + 1};
  }
  const char* run_count = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  return {1, (run_count == nullptr ? count : std::stoul(run_count)) + 1};
}

// Counts the events that the property tests exist to exercise.
struct FeatureCoverage {
  std::size_t multicore_count = 0;
  std::size_t failed_count = 0;
  std::size_t recomputed_count = 0;
  std::size_t reload_count = 0;

  void add_record(const Record& record) {
    multicore_count += record.helpers.size();
    failed_count += static_cast<std::size_t>(std::ranges::count(record.attempts, true, &AttemptRecord::has_failed));
    recomputed_count +=
        static_cast<std::size_t>(std::ranges::count(record.attempts, false, &AttemptRecord::has_failed));
    reload_count += record.reloads.size();
  }
  void check_all_occurred() const {
    if (std::getenv("SCHEDLAB_PROPERTY_SEED") == nullptr) {
      CHECK(std::min({multicore_count, failed_count, recomputed_count, reload_count}) > 0);
    }
  }
};

// Returns the trace if the run is complete and legal. Otherwise the test fails, and the trace is written to a file.
std::optional<Trace> check_legal_run(const Problem& problem, const Record& record, bool is_simulated) {
  Trace trace = make_trace(problem.graph, problem.machine, record,
                           {.backend = "sim",
                            .policy = problem.policy.name,
                            .settings = problem.settings,
                            .modelled_durations = is_simulated});
  const Verdict verdict = check_trace(trace);
  if (verdict.is_legal()) {
    return trace;
  }
  const auto file =
      test::get_build_directory() / fmt::format("illegal-{}-{}-{}.json", is_simulated ? "simulated" : "scripted",
                                                problem.policy.name, problem.settings.seed);
  write_trace(trace, file);
  FAIL_CHECK(file.string() << ":\n" << verdict.format_text());
  return std::nullopt;
}

// Returns whether the policy does not declare a feature of the run. The run must then be refused with the policy's
// name.
bool check_feature_refusal(const Problem& problem) {
  try {
    require_features(problem.policy, get_required_features(problem.graph, problem.machine), problem.settings);
    return false;
  } catch (const InputError&) {
    CHECK_THROWS_WITH(simulate(problem), ContainsSubstring("policy " + problem.policy.name + " does not handle"));
    return true;
  }
}

void check_scripted_run(const PolicyChoice& policy, std::uint64_t seed, FeatureCoverage& coverage) {
  INFO("scripted: " << policy.name << ", seed " << seed);
  const auto [machine, graph, settings] = test::make_feature_case(seed, 1);
  const Costs costs(graph, machine);
  const Problem problem{graph, machine, costs, policy, settings};
  if (check_feature_refusal(problem)) {
    return;
  }
  const Record record = test::run_scripted(problem, test::CompletionOrder::shuffled, seed);
  check_legal_run(problem, record, false);
  coverage.add_record(record);
}

test::FeatureCase make_simulated_case(std::uint64_t seed) {
  constexpr Seconds time_unit = 1.0 / 512;
  test::FeatureCase feature_case = test::make_feature_case(seed, time_unit);
  feature_case.machine.overheads = {seed % 3 == 0 ? time_unit / 2 : 0, seed % 5 == 0 ? time_unit / 2 : 0};
  if (seed % 4 == 0) {
    feature_case.settings.durations = Durations::sampled;
    feature_case.settings.duration_cv = 0.3;
  }
  return feature_case;
}

void check_exact_replay(const Trace& trace) {
  const Graph graph = make_graph_from_trace(trace);
  const Costs costs(graph, trace.machine.value());
  const Record record = simulate({graph, trace.machine.value(), costs, make_script_policy(trace), trace.run.settings});
  CHECK(record.failure == ""); // NOLINT(readability-container-size-empty): this prints the failure.
  CHECK(record.makespan == trace.makespan);
  CHECK(record.attempts.size() == trace.attempts.size());
  CHECK(record.energy.get_total() == trace.energy.get_total());
}

void check_simulated_run(const PolicyChoice& policy, std::uint64_t seed, FeatureCoverage& coverage) {
  INFO("simulated: " << policy.name << ", seed " << seed);
  const auto [machine, graph, settings] = make_simulated_case(seed);
  const Costs costs(graph, machine);
  const Problem problem{graph, machine, costs, policy, settings};
  if (check_feature_refusal(problem)) {
    return;
  }
  const Record record = simulate(problem);
  if (const std::optional<Trace> trace = check_legal_run(problem, record, true)) {
    CHECK(compute_simulation_bounds(problem).get_tightest_bound() <= record.makespan);
    if (settings.durations == Durations::mean && seed % 3 == 1) {
      CHECK(get_tightest_bound(compute_all_bounds(graph, machine, costs, settings.write_back)) <= record.makespan);
    }
    CHECK(record.energy.get_total().has_value() == machine.has_power_model());
    CHECK(record.job_ends == compute_job_ends(*trace));
    CHECK(record.failed_attempt_count.value_or(0) ==
          static_cast<std::size_t>(std::ranges::count(trace->attempts, true, &TraceAttempt::has_failed)));
    check_exact_replay(*trace);
  }
  coverage.add_record(record);
}

} // namespace

TEST_CASE("with all features, random legal actions give legal traces and sequential values") {
  FeatureCoverage coverage;
  for (const std::uint32_t seed : list_property_seeds(300)) {
    check_scripted_run(test::make_random_action_policy(), seed, coverage);
  }
  coverage.check_all_occurred();
}

TEST_CASE("with all features, a simulation of random legal actions is legal, above its bounds and replayable") {
  FeatureCoverage coverage;
  for (const std::uint32_t seed : list_property_seeds(100)) {
    check_simulated_run(test::make_random_action_policy(), seed, coverage);
  }
  coverage.check_all_occurred();
}

TEST_CASE("with all features, every policy gives legal traces and sequential values, above its bounds") {
  FeatureCoverage coverage;
  std::uint64_t seed_offset = 0; // Each policy gets other cases.
  for (const PolicyKind& kind : get_policy_kinds()) {
    const PolicyChoice policy = choose_builtin_policy({kind.name, {}});
    for (const std::uint32_t seed : list_property_seeds(12)) {
      const std::uint64_t case_seed = seed + (std::getenv("SCHEDLAB_PROPERTY_SEED") == nullptr ? seed_offset : 0);
      check_scripted_run(policy, case_seed, coverage);
      check_simulated_run(policy, case_seed, coverage);
    }
    seed_offset += 100'000;
  }
  coverage.check_all_occurred();
}
