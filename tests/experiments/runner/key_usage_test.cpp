#include "sched/engine/policy_registry.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/files.hpp"
#include "support/cli_fixture.hpp"

#include <nlohmann/json.hpp>

#include <set>

using namespace schedlab;
using nlohmann::json;

namespace {

// Returns the results of a config, without the keys that only repeat the request or depend on the wall clock.
std::vector<json> compute_outcomes(const test::CliFixture& fixture, const json& config, const std::string& flags = "") {
  const test::CommandOutput output =
      fixture.run_shell(fmt::format("schedlab run {} --json {}", fixture.write("c.json", config.dump()), flags));
  INFO(output.err);
  REQUIRE(output.status != 2);
  std::vector<json> outcomes;
  for (const json& row : output.parse_rows()) {
    outcomes.push_back({row.at("makespan"), row.at("predicted_makespan"), row.at("backend"), row.contains("trace"),
                        row.contains("id")});
  }
  return outcomes;
}

bool lists_unused_key(const json& row, const std::string& key) {
  return std::ranges::contains(row.value("unused_keys", std::vector<std::string>()), key);
}

} // namespace

TEST_CASE("every setting and config key changes a result, and is refused where it cannot") {
  if (!test::has_simulator()) {
    return;
  }
  const json sensitive = json::parse(R"({"workload": "layered:tasks=60,ccr=1", "machine": "textbook", "policy": "dmdas",
    "durations": "sampled", "duration_cv": 0.3, "estimates": "noisy"})");
  const json insensitive = json::parse(R"({"workload": "chain:tasks=3", "machine": "textbook", "policy": "eager"})");
  const json real_run = json::parse(R"({"workload": "chain:tasks=2,duration=1us", "policy": "eager", "backend": "real",
    "machine": "local:cpus=1,gpus=0", "durations": null, "duration_cv": null, "estimates": null})");
  struct KeyCase {
    json value;
    json context = json::object(); // A JSON merge patch for `sensitive`.
    bool is_always_used = false;
  };
  const std::map<std::string, KeyCase> cases{
      {"workload", {"wavefront", json::object(), true}},
      {"machine", {"textbook:workers=2", json::object(), true}},
      {"policy", {"heft", json::object(), true}},
      {"backend", {"sim", real_run, true}},
      {"seed", {2, json::object(), true}},
      {"durations", {"sampled", json::parse(R"({"workload": "cholesky:tiles=4,tile=960,precision=single",
                                               "machine": "h100", "durations": null, "duration_cv": null})")}},
      {"duration_cv", {0.1}},
      {"duration_distribution", {"gamma"}},
      {"estimates", {"blind"}},
      {"estimate_error", {0.9}},
      {"priorities", {"none"}},
      {"write_back", {true, json::parse(R"({"workload": "independent:tasks=4,bytes=1MB",
                                            "machine": "textbook:bandwidth=10GB/s"})")}},
      {"failure_model", {"lose_data", json::parse(R"({"machine": "textbook:mtbf=0.2s,repair_time=1ms"})")}},
      {"repeats", {2, real_run}},
      {"draws", {3, json::parse(R"({"machine": "h100"})")}},
      {"time_limit", {"1ns", json::parse(R"({"workload": "layered:tasks=20000"})"), true}},
      {"traces", {true, json::parse(R"({"out": "with_traces"})")}},
      {"out", {"out", json::object(), true}}};

  std::set<std::string> keys;
  const json schema = json::parse(read_text(test::get_source_directory() / "experiments/schemas/config.schema.json"));
  for (const auto& property : schema.at("properties").items()) {
    keys.insert(property.key());
  }
  for (const Setting& setting : get_setting_table()) {
    CHECK(keys.contains(std::string(setting.name)));
  }
  for (const char* plural_or_metadata : {"workloads", "machines", "policies", "backends", "seeds", "$schema", "format",
                                         "version", "description", "cases"}) {
    keys.erase(plural_or_metadata);
  }
  const test::CliFixture fixture;
  for (const std::string& key : keys) {
    INFO(key);
    REQUIRE(cases.contains(key));
    const KeyCase& key_case = cases.at(key);
    json config = sensitive;
    config.merge_patch(key_case.context);
    const std::vector<json> outcomes = compute_outcomes(fixture, config);
    config[key] = key_case.value;
    const std::vector<json> changed_outcomes = compute_outcomes(fixture, config);
    CHECK((key == "repeats" ? changed_outcomes.size() != outcomes.size() : changed_outcomes != outcomes));
    if (!key_case.is_always_used) {
      config = insensitive;
      config[key] = key_case.value;
      const test::CommandOutput refused = fixture.run_shell("schedlab run " + fixture.write("c.json", config.dump()));
      CHECK(refused.status == 2);
      CHECK_THAT(refused.err, ContainsSubstring(key));
    }
  }
}

TEST_CASE("a key that can affect no run is refused by run, a dry run and a sweep alike") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string layered = "--workload layered --machine textbook ";
  const std::string cholesky = "--workload cholesky:tiles=3,tile=960,precision=single ";
  const auto [flags, cause] = GENERATE_COPY(table<std::string, std::string>({
      {layered + "--policy heft --estimate-error 0.2", "only with --estimates biased or noisy"},
      {layered + "--policy heft --estimates blind --estimate-error 0.5", "only with --estimates biased or noisy"},
      {layered + "--policy prio --priorities none --estimates noisy", "reads no duration estimates"},
      {layered + "--policy heft --priorities bottom_level", "reads no task priorities"},
      {layered + "--policy heft --duration-cv 0.2", "only with --durations sampled"},
      {layered + "--policy heft --durations sampled --duration-cv 0", "--duration-cv"},
      {"--workload chain --machine local:cpus=1,gpus=0 --policy eager --backend real --durations sampled --duration-cv "
       "0.2",
       "only to simulations"},
      {layered + "--policy darts:depth=2", "policy key depth"},
      {cholesky + "--machine h100 --policy heft --durations sampled --duration-cv 0.2", "measured distribution"},
      {cholesky + "--machine h100:gpus=0 --policy heft --write-back true", "one memory"},
      {cholesky + "--machine h100:gpus=0 --policy dmdas:window=2", "policy key window"},
      {"--workload chain --machine textbook --policy dmda:beta=2", "policy key beta"},
      {"--workload chain --machine textbook:speed=5e9 --policy heft", "machine key speed"},
      {"--workload layered:gpu_speedup=5 --machine h100:gpus=0 --policy heft", "gpu_speedup"},
  }));
  const test::CliFixture fixture;
  for (const char* mode : {"", "--dry-run", "--out out --seed 1..2", "--out out --seed 1..2 --shard 1/2"}) {
    INFO(flags << ' ' << mode);
    const test::CommandOutput output = fixture.run_shell(fmt::format("schedlab run {} {}", flags, mode));
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring(cause));
  }
  CHECK(std::filesystem::is_empty(fixture.path()));
}

TEST_CASE("a key that affects some runs is reported, and no shard refuses it") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string sweep = "run --workload layered --machine textbook --policy eager --policy heft --estimates noisy ";
  const test::CommandOutput output = test::run_cli(sweep + "--json");
  CHECK_THAT(output.err, ContainsSubstring("estimates (--estimates) has no effect on 1 of 2 runs (policy eager)"));
  CHECK(lists_unused_key(output.parse_rows().at(0), "estimates"));
  CHECK_FALSE(output.parse_rows().at(1).contains("unused_keys"));
  CHECK(test::run_cli(sweep + "--shard 1/2").status == 0);
  CHECK(test::run_cli("run --workload chain --machine textbook:latency=0 --policy dmda:beta=auto --durations mean "
                      "--estimates exact --priorities automatic --write-back false --repeats 1")
            .err.empty());
}

TEST_CASE("bound refuses a key that affects none of its cases, and reports one that affects some") {
  const std::string command = "bound --machine textbook:workers=2,bandwidth=1GB/s --workload chain --json ";
  const test::CommandOutput refused = test::run_cli(command + "--workload independent");
  CHECK(refused.status == 2);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, ContainsSubstring("machine key bandwidth has no effect on any run"));
  const test::CommandOutput reported = test::run_cli(command + "--workload independent:bytes=1MB");
  CHECK(reported.parse_rows().size() == 2);
  CHECK_THAT(reported.err, ContainsSubstring("machine key bandwidth has no effect on 1 of 2 runs"));
}

TEST_CASE("a built-in policy ignores exactly the settings that its results list as unused") {
  if (!test::has_simulator()) {
    return;
  }
  const auto [key, flags] =
      GENERATE(table<std::string, std::string>({{"estimates", "--estimates exact --estimates noisy --estimate-error 2"},
                                                {"priorities", "--priorities automatic --priorities none"},
                                                {"seed", "--seed 1..2"}}));
  std::string run =
      "run --json --workload layered:tasks=80,width=0.8,ccr=1,gpu_speedup=3,seed=1 --machine h100:cpus=3 " + flags;
  for (const PolicyKind& policy : get_policy_kinds()) {
    run += " --policy " + policy.name;
  }
  const std::vector<json> rows = test::run_cli(run).parse_rows();
  const std::size_t policy_count = get_policy_kinds().size();
  REQUIRE(rows.size() == 2 * policy_count);
  for (std::size_t index = 0; index < policy_count; ++index) {
    const json& changed = rows[policy_count + index];
    INFO(key << " under " << changed.at("policy"));
    // scout's random search may find the same plan from two seeds.
    // fcfs and easy use estimates here only to choose among idle workers, and the errors change no makespan.
    const bool may_be_unaffected = key == "seed" ? changed.at("policy") == "scout"
                                                 : changed.at("policy") == "fcfs" || changed.at("policy") == "easy";
    if (lists_unused_key(changed, key) || !may_be_unaffected) {
      CHECK((changed.at("makespan") == rows[index].at("makespan")) == lists_unused_key(changed, key));
    }
  }
}

TEST_CASE("a flag that a command's mode does not read is refused") {
  const std::string sweep = " --workload chain:tasks=2 --machine local:cpus=1,gpus=0 --policy eager --out out ";
  const auto [arguments, cause] = GENERATE_COPY(table<std::string, std::string>({
      {"run" + sweep + "--trace t.json --traces", "give only one"},
      {"submit" + sweep + "--backend real --cpus 4 --dry-run", "--cpus has no effect"},
      {"fidelity" + sweep + "--real-only --draws 5", "--draws has no effect"},
      {"fidelity" + sweep + "--real-only --from runs", "--from has no effect"},
      {"fidelity" + sweep + "--real-only --backend sim", "--backend"},
      {"fidelity" + sweep + "--real-only --durations sampled", "only to simulations"},
      {"fidelity --from runs --repeats 5", "--repeats has no effect"},
      {"fidelity --from runs --machine h100", "--machine has no effect"},
      {"info chain --seed 2", "--seed has no effect"},
      {"compare runs --confidence 0", "--confidence"},
  }));
  const test::CliFixture fixture;
  const test::CommandOutput output = fixture.run_shell("schedlab " + arguments);
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring(cause));
  CHECK(std::filesystem::is_empty(fixture.path()));
}

TEST_CASE("the shipped configs have no key that is refused") {
  if (!test::has_simulator()) {
    return;
  }
  for (const auto& entry : std::filesystem::directory_iterator(test::get_source_directory() / "experiments/configs")) {
    if (entry.is_regular_file()) {
      const test::CommandOutput output = test::run_cli(fmt::format("run '{}' --dry-run", entry.path().string()));
      INFO(entry.path() << output.err);
      CHECK(output.status == 0);
    }
  }
}
