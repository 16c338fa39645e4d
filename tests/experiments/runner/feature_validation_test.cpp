#include "support/cli_fixture.hpp"

#include <nlohmann/json.hpp>

#include <set>

using namespace schedlab;

TEST_CASE("failure_model is refused where no run has data to lose") {
  const auto [inputs, cause] = GENERATE(table<std::string, std::string>(
      {{"--workload layered:ccr=1 --machine textbook", "the machine never fails"},
       {"--workload independent --machine textbook:mtbf=1h", "a failure has none to destroy"}}));
  const test::CommandOutput output = test::run_cli("run --policy eager --failure-model lose_data " + inputs);
  CHECK(output.status == 2);
  CHECK_THAT(output.err,
             ContainsSubstring("failure_model (--failure-model) has no effect") && ContainsSubstring(cause));
}

TEST_CASE("random failures make each seed a sample of its own") {
  const test::CommandOutput output = test::run_cli("run --workload chain:tasks=20,duration=1s --machine "
                                                   "textbook:workers=1,mtbf=3s --policy eager --seed 1..4 --json");
  std::set<double> makespans;
  for (const nlohmann::json& row : output.parse_rows()) {
    makespans.insert(row.at("makespan").get<double>());
    CHECK(!row.contains("unused_keys"));
  }
  CHECK(makespans.size() == 4);
}

TEST_CASE("a policy that lacks a feature is refused by name before any run") {
  const test::CliFixture fixture;
  fixture.write("mine.cpp", test::make_policy_source(""));
  const test::CommandOutput output = fixture.run_shell("schedlab run --workload chain --machine textbook --machine "
                                                       "textbook:mtbf=1h --policy eager --policy mine.cpp --out out");
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("does not handle worker failures") && ContainsSubstring("mine"));
  CHECK(!std::filesystem::exists(fixture.path() / "out/results.jsonl"));
}

TEST_CASE("a change in a file that a jobs file names invalidates the stored result") {
  const test::CliFixture fixture;
  fixture.write("jobs.json",
                R"({"format": "schedlab-jobs", "version": 1, "jobs": [{"workload": "job.json", "release_time": 2}]})");
  const auto run_with_cost = [&](int cost) {
    fixture.write(
        "job.json",
        fmt::format(R"({{"format": "schedlab-graph", "version": 1, "tasks": [{{"name": "a", "cost": {}}}]}})", cost));
    return fixture.run_shell("schedlab run --workload jobs.json --machine textbook --policy eager --out out --json");
  };
  CHECK(run_with_cost(1).parse_rows().at(0).at("makespan") == 3);
  CHECK_THAT(run_with_cost(1).err, ContainsSubstring("0 ran, 1 already stored"));
  CHECK(run_with_cost(5).parse_rows().at(0).at("makespan") == 7);
}
