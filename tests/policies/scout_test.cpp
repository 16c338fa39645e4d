#include "policy_fixtures.hpp"
#include "support/test.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <iterator>
#include <numeric>
#include <sstream>

using namespace schedlab;
using namespace schedlab::policy_test;

namespace {

// Writes a machine with two GPUs behind one link, and returns its path. Transferring a 1,000 x 1,000 tile takes 8 ms,
// and multiplying two takes 2 ms.
std::string write_shared_link_machine(const test::TemporaryDirectory& directory) {
  auto machine = nlohmann::json::parse(R"({"format": "schedlab-machine", "version": 1, "name": "pair",
    "classes": [{"name": "gpu", "kind": "cuda", "lookahead": 2, "kernels": {"dgemm_nn": [{"size": 1000, "mean": 0.002}]}}],
    "memories": [{"name": "ram"}], "links": [{"name": "bus", "bandwidth": 1e9}]})");
  for (const std::string gpu : {"gpu0", "gpu1"}) {
    machine["memories"].push_back({{"name", gpu}, {"host", "ram"}, {"capacity", 8'000'000 * 60}});
    machine["workers"].push_back({{"name", gpu}, {"class", "gpu"}, {"memory", gpu}});
    machine["routes"].push_back({{"from", "ram"}, {"to", gpu}, {"links", {"bus"}}});
    machine["routes"].push_back({{"from", gpu}, {"to", "ram"}, {"links", {"bus"}}});
  }
  return directory.write("pair.json", machine.dump());
}

} // namespace

TEST_CASE("with exact estimates, scout's makespan is at most that of every baseline") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string problem = GENERATE(
      "--workload layered:tasks=16,ccr=3,heterogeneity=1.5 --machine textbook --seed 1..6",
      "--workload forkjoin:stages=2,width=5,ccr=1 --machine textbook:workers=3,cpus=2 --seed 1..3 --write-back true",
      "--workload lu:tiles=5,tile=960,precision=single --machine h100",
      "--workload cholesky:tiles=6,tile=960,precision=single --machine h100x4:gpu_memory=20MiB,streams=2");
  std::string policies;
  for (const char* policy :
       {"scout", "eager", "prio", "ws",   "lws",       "dm",  "dmda", "dmdar",  "dmdas",  "heteroprio",
        "darts", "heft",  "cpop", "peft", "lookahead", "etf", "dls",  "minmin", "maxmin", "sufferage"}) {
    policies += fmt::format(" --policy {}", policy);
  }
  const auto rows = run_command("run " + problem + policies);
  std::map<int, double> scout_makespans; // By seed.
  for (const auto& row : rows) {
    if (row.at("policy") == "scout") {
      scout_makespans[row.at("seed")] = row.at("makespan");
    }
  }
  for (const auto& row : rows) {
    INFO(problem << ", " << row.at("policy") << ", seed " << row.at("seed"));
    CHECK(scout_makespans.at(row.at("seed")) <= row.at("makespan").get<double>() * (1 + 1e-9));
  }
}

TEST_CASE("scout finds the optima of the HEFT and PEFT papers' examples") {
  for (const auto& [name, optimum] : std::map<std::string, double>{{"topcuoglu2002", 73}, {"arabnejad2014", 113}}) {
    CHECK(get_makespan("--policy scout --machine textbook --workload " + get_case_path("textbook/" + name + ".json")) ==
          Approx(optimum));
  }
}

TEST_CASE("scout is within 0.5% of published optima on average, and within 10% at worst") {
  const auto corpus = test::find_corpus();
  if (!corpus) {
    return;
  }
  std::ifstream table(corpus.value() / "optimal/optimal.tsv");
  std::string line;
  std::getline(table, line);
  std::vector<double> ratios;
  while (std::getline(table, line)) {
    std::istringstream stream(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(stream), {}};
    ratios.push_back(get_makespan(fmt::format("--policy scout --machine textbook:workers={} --workload {}/{}.dot",
                                              fields.at(1), (corpus.value() / "optimal").string(), fields.at(0))) /
                     std::stod(fields.at(6)));
    INFO(fields.at(0));
    CHECK(ratios.back() >= 1);
    CHECK(ratios.back() <= 1.1);
  }
  CHECK(std::accumulate(ratios.begin(), ratios.end(), 0.0) < 1.005 * static_cast<double>(ratios.size()));
}

TEST_CASE("scout transfers at most 25% more than a blocked matrix product") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto row = run_command("run --policy scout:budget=0.4s --workload gemm:tiles=18,tile=1000 --machine " +
                               write_shared_link_machine(directory))
                       .at(0);
  // Blocks of 6 x 6 tiles fit. Each of the 9 blocks reads 2 x 6 x 18 tiles, and each result tile is loaded and written
  // back.
  constexpr double blocked_bytes = (9 * 2 * 6 * 18 + 2 * 18 * 18) * 8e6;
  CHECK(row.at("bytes_transferred").get<double>() < 1.25 * blocked_bytes);
}

TEST_CASE("scout replans when its estimates are wrong") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  auto machine = nlohmann::json::parse(
      R"({"format": "schedlab-machine", "version": 1, "name": "uneven", "memories": [{"name": "ram"}],
    "classes": [{"name": "fast", "kind": "cpu", "speed": 3e9}, {"name": "slow", "kind": "cpu", "speed": 1e9}], "reference_speed": 1e9,
    "workers": [{"name": "a", "class": "fast", "memory": "ram"}, {"name": "b", "class": "slow", "memory": "ram"}]})");
  const std::string arguments = "--estimates blind --machine " + directory.write("uneven.json", machine.dump()) +
                                " --workload forkjoin:stages=1,width=400,spread=0,ccr=0,cost=";
  // An even split takes 200 s, and a split proportional to speed takes 100 s.
  CHECK(get_makespan(arguments + "1s --policy heft") > 199);
  const double long_makespan = get_makespan(arguments + "1s --policy scout:budget=50ms");
  CHECK(long_makespan < 103);
  // The replanning time does not depend on the task durations, so it slows a short run, and a very short run skips it.
  const double short_makespan = get_makespan(arguments + "1ms --policy scout:budget=50ms");
  CHECK(short_makespan > 1.002 * long_makespan / 1e3);
  CHECK(short_makespan < 1.08 * long_makespan / 1e3);
  // Work stealing then recovers a part of the loss.
  const double shortest_makespan = get_makespan(arguments + "1us --policy scout:budget=50ms");
  CHECK(shortest_makespan > 1.08 * long_makespan / 1e6);
  CHECK(shortest_makespan < 150e-6);
}

TEST_CASE("search finds the textbook optima, is deterministic, and writes a trace that replays") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  for (const auto& [name, optimum] : std::map<std::string, double>{{"topcuoglu2002", 73}, {"arabnejad2014", 113}}) {
    const auto rows = run_command("search --machine textbook --jobs 2 --rounds 50 --workload " +
                                  get_case_path("textbook/" + name + ".json"));
    CHECK(rows.at(0).at("makespan").get<double>() == Approx(optimum));
  }
  const std::string search_command = "search --workload gemm:tiles=7,tile=1000 --jobs 2 --rounds 1 --machine " +
                                     write_shared_link_machine(directory) + " --trace ";
  const auto row = run_command(search_command + directory / "first.json").at(0);
  run_command(search_command + directory / "second.json");
  CHECK(test::run_shell(fmt::format("cmp {} {}", directory / "first.json", directory / "second.json")).status == 0);
  CHECK(row.at("makespan") <= row.at("best_policy_makespan"));
  CHECK(row.at("makespan") >= row.at("lower_bound"));
  CHECK(test::run_cli("check " + directory / "first.json").status == 0);
  const auto replayed_row = run_command("replay " + directory / "first.json").at(0);
  CHECK(replayed_row.at("makespan").get<double>() == Approx(row.at("makespan").get<double>()));
}
