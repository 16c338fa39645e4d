#include "sched/support/files.hpp"
#include "support/test.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

using namespace schedlab;

namespace {

// Returns a machine with one GPU, whose kernel takes 1 s alone and whose transfers take no measurable time.
std::string make_one_gpu_machine(const std::string& class_keys, const std::string& timing_keys) {
  return fmt::format(R"({{"format": "schedlab-machine", "version": 1, "name": "card",
    "memories": [{{"name": "ram"}}, {{"name": "gpu0", "host": "ram"}}],
    "classes": [{{"name": "gpu", "kind": "cuda", "lookahead": 1{}, "kernels": {{"sscal": [{{"size": 1, "mean": 1{}}}]}}}}],
    "workers": [{{"name": "gpu0", "class": "gpu", "memory": "gpu0"}}], "ideal_network": {{"latency": 0}}}})",
                     class_keys, timing_keys);
}

// Runs `task_count` independent tasks, checks the trace, and returns the result.
nlohmann::json run_on_streams(const std::string& machine, const std::string& keys, int task_count) {
  const test::TemporaryDirectory directory;
  const auto output = test::run_cli(
      fmt::format("run --json --policy eager --workload scale:block=1,blocks={} --machine {}:{} --trace {}", task_count,
                  directory.write("card.json", machine), keys, directory / "trace.json"));
  INFO(output.err);
  REQUIRE(output.status == 0);
  const auto verdict = test::run_cli("check " + directory / "trace.json");
  INFO(verdict.out);
  CHECK(verdict.status == 0);
  return output.parse_rows().at(0);
}

} // namespace

TEST_CASE("kernels on streams slow each other by their occupancy and sensitivity") {
  const auto get_makespan = [](const char* timing_keys, int stream_count, int task_count) {
    return run_on_streams(make_one_gpu_machine(R"(, "measured_streams": 4)", timing_keys),
                          fmt::format("streams={}", stream_count), task_count)["makespan"]
        .get<double>();
  };
  constexpr const char* capacity_bound = R"(, "occupancy": 0.4, "sensitivity": 0)";
  CHECK(get_makespan(capacity_bound, 1, 4) == Approx(4));
  CHECK(get_makespan(capacity_bound, 2, 4) == Approx(2));
  CHECK(get_makespan(capacity_bound, 4, 4) == Approx(1.6));
  CHECK(get_makespan(capacity_bound, 4, 1) == Approx(1));
  CHECK(get_makespan(capacity_bound, 4, 5) == Approx(2.6));
  CHECK(get_makespan(R"(, "occupancy": 0.1, "sensitivity": 3)", 3, 3) == Approx(1.6));
}

TEST_CASE("streams that were not measured gain nothing, and are reported as extrapolated") {
  const auto result = run_on_streams(make_one_gpu_machine("", ""), "streams=4", 6);
  CHECK(result["makespan"] == Approx(6));
  CHECK_THAT(result["extrapolated"].dump(), ContainsSubstring("4 streams where one was measured"));
}

TEST_CASE("streams change neither the idle power of a GPU nor the energy of a task") {
  const std::string machine = make_one_gpu_machine(R"(, "measured_streams": 4, "idle_power": 100)",
                                                   R"(, "power": 300, "occupancy": 0.4, "sensitivity": 0)");
  CHECK(run_on_streams(machine, "streams=4", 4)["energy"] == Approx(1.6 * 100 + 4 * 200));
  CHECK(run_on_streams(machine, "streams=4,gpus=2", 8)["energy"] == Approx(2 * 1.6 * 100 + 8 * 200));
}

TEST_CASE("a GPU slows to its power limit once it has drawn the burst energy") {
  // 200 W above the limit last for 1.5 s. Then 400 of the kernel's 600 W are available.
  const std::string machine =
      make_one_gpu_machine(R"(, "idle_power": 100, "power_limit": 500, "burst_energy": 300)", R"(, "power": 700)");
  CHECK(run_on_streams(machine, "streams=1", 1)["makespan"] == Approx(1));
  const auto result = run_on_streams(machine, "streams=1", 3);
  CHECK(result["makespan"] == Approx(1.5 + 1.5 * 600 / 400));
  CHECK(result["energy"] == Approx(500 * 3.75 + 300));
}

TEST_CASE("a kernel at a fitted size has its own energy on a GPU with a power limit") {
  // The duration is proportional to the size, so size 5 takes 5 s at 300 W.
  const std::string machine = make_one_gpu_machine(R"(, "idle_power": 100, "power_limit": 500)",
                                                   R"(}, {"size": 2, "mean": 2}, {"size": 4, "mean": 4, "power": 300)");
  const test::TemporaryDirectory directory;
  const auto output = test::run_cli("run --json --policy eager --workload scale:block=5,blocks=1 --machine " +
                                    directory.write("card.json", machine));
  CHECK(output.parse_rows().at(0)["energy"] == Approx(5 * 300));
}

TEST_CASE("stated costs use one stream of each GPU unless the key streams is given") {
  if (!test::has_simulator()) {
    return;
  }
  const auto output = test::run_cli("run --json -j 1 --policy eager --workload cholesky:tile=960,precision=single "
                                    "--workload independent:tasks=8,duration=1s "
                                    "--machine h200:cpus=0 --machine h200:cpus=0,streams=4");
  std::map<std::string, double> makespans;
  for (const auto& row : output.parse_rows()) {
    if (row["tasks"] == 8) {
      makespans[row["machine"]] = row["makespan"];
    }
  }
  CHECK(makespans["h200:cpus=0"] == Approx(8).epsilon(0.01));
  CHECK(makespans["h200:cpus=0,streams=4"] == Approx(2).epsilon(0.01));
  CHECK_THAT(output.err, ContainsSubstring("each GPU has one stream"));
}

TEST_CASE("a machine file must list a worker for each stream") {
  const test::TemporaryDirectory directory;
  const auto output = test::run_cli("run --policy eager --workload scale:block=1 --machine " +
                                    directory.write("card.json", make_one_gpu_machine(R"(, "streams": 2)", "")));
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("class gpu has 2 streams, so memory gpu0 must be a device with 2 workers"));
}

TEST_CASE("every policy gives a legal trace above the bound on streams with little memory") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  std::string policies;
  for (const char* policy : {"random", "eager", "lws", "dmdas", "darts", "heteroprio", "heft", "cpop", "minmin"}) {
    policies += fmt::format(" --policy {}", policy);
  }
  const auto output = test::run_cli(
      fmt::format("run --json --traces --durations sampled --workload cholesky:tiles=7,tile=960,precision=single "
                  "--machine h200:cpus=2,gpu_memory=40MiB --machine h200:cpus=0,gpus=2,streams=3 --out {}{}",
                  directory / "runs", policies));
  INFO(output.err);
  REQUIRE(output.parse_rows().size() == 18);
  for (const auto& row : output.parse_rows()) {
    CHECK(row["ratio_to_bound"] >= 1);
  }
  const auto verdict = test::run_cli("check " + directory / "runs/traces/*");
  INFO(verdict.out << verdict.err);
  CHECK(verdict.status == 0);
}
