#include "policy_fixtures.hpp"
#include "sched/engine/policy_registry.hpp"
#include "support/test.hpp"

#include <schedlab/random.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <utility>

using namespace schedlab;
using namespace schedlab::policy_test;
using nlohmann::json;

namespace {

// Figure 3 of Maheswaran and others, 1999, on independent tasks. `costs` is by task and machine.
long compute_sufferage_makespan(std::vector<std::vector<long>> costs) {
  std::vector<long> ready_times(costs.front().size());
  while (!costs.empty()) {
    std::map<std::size_t, std::pair<long, std::size_t>> claims; // By machine: the sufferage and the task's index.
    for (std::size_t task = 0; task < costs.size(); ++task) {
      std::vector<std::pair<long, std::size_t>> ends;
      ends.reserve(ready_times.size());
      for (std::size_t machine = 0; machine < ready_times.size(); ++machine) {
        ends.emplace_back(ready_times[machine] + costs[task][machine], machine);
      }
      std::ranges::sort(ends);
      const std::pair claim(ends[1].first - ends[0].first, task);
      auto& current = claims.try_emplace(ends[0].second, claim).first->second;
      current = current.first < claim.first ? claim : current;
    }
    for (const auto& [machine, claim] : claims) {
      ready_times[machine] += std::exchange(costs[claim.second], {})[machine];
    }
    std::erase(costs, std::vector<long>());
  }
  return std::ranges::max(ready_times);
}

} // namespace

TEST_CASE("scout does not use true costs under blind estimates") {
  if (!test::has_simulator()) {
    return;
  }
  std::map<std::string, double> totals;
  for (const json& row : run_command("run --workload layered:tasks=100,spread=0.9 --machine textbook:workers=8 "
                                     "--policy scout:budget=20ms --estimates exact --estimates blind --seed 1..10")) {
    totals[row.at("estimates")] += row.at("makespan").get<double>();
  }
  CHECK(totals.at("blind") > 1.05 * totals.at("exact"));
}

TEST_CASE("heteroprio accounts for the tasks committed to its faster workers") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string machine_path = get_case_path("cases/one-cpu-one-gpu.machine.json");
  const std::string arguments = "--policy heteroprio --workload " + get_case_path("cases/two-equal-tasks.json");
  CHECK(get_makespan(arguments + " --machine " + machine_path) == Approx(10));

  // The GPU has a free slot behind a 100 s task when a 10 s task becomes ready. The idle CPU must get it.
  const test::TemporaryDirectory directory;
  const std::string graph = directory.write("graph.json", R"({"format": "schedlab-graph", "version": 1,
    "kernels": [{"name": "long", "cost": 1000, "gpu_speedup": 10}, {"name": "first", "cost": 1, "gpu_speedup": 0.01},
                {"name": "second", "cost": 10, "gpu_speedup": 2}],
    "data": [{"name": "x", "bytes": 0}],
    "tasks": [{"kernel": "long"}, {"kernel": "first", "writes": ["x"]}, {"kernel": "second", "reads": ["x"]}]})");
  CHECK(get_makespan(fmt::format("--policy heteroprio --workload {} --machine {}:lookahead=2", graph, machine_path)) ==
        Approx(100));
}

TEST_CASE("policies that weigh transfers, and the lower bound, account for write-backs") {
  if (!test::has_simulator()) {
    return;
  }
  // The task takes 10 ms on the CPU, or 5 ms on the GPU and 100 ms to write its output back.
  const std::string problem = fmt::format("--workload {} --machine {}", get_case_path("cases/final-output.json"),
                                          get_case_path("cases/slow-link.machine.json"));
  for (const char* policy : {"heft", "cpop", "peft", "lookahead", "etf", "dls", "minmin", "maxmin", "sufferage",
                             "scout", "dmda", "dmdar", "dmdas"}) {
    INFO(policy);
    const auto rows =
        run_command(fmt::format("run {} --policy {} --write-back false --write-back true", problem, policy));
    REQUIRE(rows.size() == 2);
    for (const json& row : rows) {
      CHECK(row.at("makespan").get<double>() == Approx(row.at("write_back") == true ? 10e-3 : 5e-3));
    }
  }
  CHECK(run_command("bound " + problem).at(0).at("lower_bound").get<double>() == Approx(5e-3));
  CHECK(run_command("bound --write-back true " + problem).at(0).at("lower_bound").get<double>() == Approx(10e-3));
}

TEST_CASE("dmdas weighs transfers by the GPUs that share a link") {
  if (!test::has_simulator()) {
    return;
  }
  for (const int gpu_count : {4, 8}) {
    const std::string problem = fmt::format(
        "--workload cholesky:tiles=24,tile=960,precision=single --machine h100:gpus={},bandwidth=16GB/s", gpu_count);
    CHECK(get_makespan(problem + " --policy dmdas") == get_makespan(problem + " --policy dmdas:beta=2"));
  }
  const std::string shared_link = "--workload cholesky:tiles=12,tile=960,precision=single --machine h100x4";
  CHECK(get_makespan(shared_link + " --policy dmdas") == get_makespan(shared_link + " --policy dmdas:beta=8"));
}

TEST_CASE("scaling a textbook instance scales the makespans of minmin and sufferage") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string arguments = "--machine textbook --workload " + get_case_path("textbook/topcuoglu2002.json");
  for (const char* policy : {"minmin", "sufferage:assign=single"}) {
    CHECK(get_makespan(fmt::format("{} --policy {}", arguments, policy)) == Approx(76));
    CHECK(get_makespan(fmt::format("{}:scale=0.1,data_scale=0.1 --policy {}", arguments, policy)) == Approx(7.6));
  }
  CHECK(get_makespan(arguments + ":scale=0.1,data_scale=0.1 --policy sufferage") ==
        Approx(get_makespan(arguments + " --policy sufferage") / 10));
}

TEST_CASE("sufferage agrees with the published algorithm on independent tasks") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  std::map<std::string, long> expected;
  std::string command = "run --machine textbook --policy sufferage";
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    Random random(seed);
    std::vector costs(1 + random.below(40), std::vector<long>(2 + random.below(5)));
    for (std::vector<long>& row : costs) {
      std::ranges::generate(row, [&] { return static_cast<long>(1 + random.below(seed % 2 == 0 ? 5 : 100)); });
    }
    const std::string file = directory.write(fmt::format("{}.json", seed), make_matrix_file(costs).dump());
    expected[file] = compute_sufferage_makespan(costs);
    command += " --workload " + file;
  }
  const auto rows = run_command(command);
  REQUIRE(rows.size() == expected.size());
  for (const json& row : rows) {
    INFO(row.at("workload"));
    CHECK(row.at("makespan").get<double>() == Approx(expected.at(row.at("workload"))));
  }
}

TEST_CASE("the batch variants place the whole ready set before its children") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  // T1 is a child of T0, and T3 of T2. Only T3 is fast on the second processor.
  const auto get_variant_makespan = [&](const std::vector<std::vector<long>>& costs, std::string_view policy) {
    const std::string file = directory.write("matrix.json", make_matrix_file(costs, {{0, 1}, {2, 3}}).dump());
    return get_makespan(fmt::format("--machine textbook --workload {} --policy {}", file, policy));
  };
  const std::vector<std::vector<long>> short_first{{1, 99}, {2, 99}, {5, 99}, {99, 10}};
  CHECK(get_variant_makespan(short_first, "minmin") == 1 + 2 + 5 + 10);
  CHECK(get_variant_makespan(short_first, "minmin:ready_set=batch") == 1 + 5 + 10);
  const std::vector<std::vector<long>> long_first{{5, 99}, {4, 99}, {1, 99}, {99, 10}};
  CHECK(get_variant_makespan(long_first, "maxmin") == 5 + 4 + 1 + 10);
  CHECK(get_variant_makespan(long_first, "maxmin:ready_set=batch") == 5 + 1 + 10);
}

TEST_CASE("every parameter of every built-in policy changes a makespan") {
  if (!test::has_simulator()) {
    return;
  }
  const std::map<std::string, std::string> other_values{
      {"alpha", "30"},    {"assign", "single"},   {"beta", "0.1"}, {"depth", "1"},
      {"order", "lifo"},  {"ready_set", "batch"}, {"window", "1"}, {"durations", "estimated"},
      {"extension", "1"}, {"budget", "0"}};
  const std::string problem =
      "--workload lu:tiles=10,tile=960,precision=single --machine h100x4:gpu_memory=60MiB --priorities none";
  // Backfilling needs wide jobs. The third job requests 9 seconds and takes 6.
  const test::TemporaryDirectory directory;
  const std::string log = directory.write("log.swf", "1 0 -1 10 3 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
                                                     "2 1 -1 5 4 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
                                                     "3 2 -1 6 2 -1 -1 -1 9 -1 1 1 1 -1 -1 -1 -1 -1\n"
                                                     "4 3 -1 20 2 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
                                                     "5 4 -1 40 1 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n");
  const std::string platform = (test::get_source_directory() / "experiments/configs/inputs/dvfs_cluster.xml").string();
  const std::map<std::string, std::string> special_problems{
      {"easy", "--machine textbook:workers=1,cpus=5 --workload " + log},
      {"slack", "--workload chain:tasks=3 --machine " + platform}};
  for (const PolicyKind& kind : get_policy_kinds()) {
    if (kind.name == "slack") { // Its parameter acts only on a machine with a power model.
      continue;
    }
    for (const Parameter& parameter : kind.parameters) {
      INFO(kind.name << ':' << parameter.name);
      REQUIRE(other_values.contains(parameter.name));
      const auto rows =
          run_command(fmt::format("run {0} --policy prio --policy {1} --policy {1}:{2}={3}",
                                  special_problems.contains(kind.name) ? special_problems.at(kind.name) : problem,
                                  kind.name, parameter.name, other_values.at(parameter.name)));
      REQUIRE(rows.size() == 3);
      CHECK(rows[1].at("makespan") != rows[2].at("makespan"));
    }
  }
}

TEST_CASE("an algorithm has the same makespan as a plugin and as a built-in policy") {
  if (!test::has_simulator() || !test::has_program("c++")) {
    return;
  }
  const test::TemporaryDirectory directory;
  std::string source(
      std::istreambuf_iterator<char>(std::ifstream(test::get_source_directory() / "policies/static/heft.cpp").rdbuf()),
      {});
  const std::string built_in_name = "\"heft\"";
  source.replace(source.find(built_in_name), built_in_name.size(), "\"renamed\"");
  const auto rows =
      run_command("run --workload layered:tasks=2000,cost=5us,ccr=0 --machine h100:gpus=0 --policy heft --policy " +
                  directory.write("renamed.cpp", source));
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].at("makespan") == rows[1].at("makespan"));
}
