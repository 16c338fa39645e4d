#include "support/formats_support.hpp"

using namespace schedlab;

namespace {

// Host a has four cores, and host b one. With these settings, 10 MB take one second.
const std::string powered_platform = R"(<platform version="4.1">
  <config><prop id="network/model" value="CM02"/><prop id="network/crosstraffic" value="0"/></config>
  <zone id="zone" routing="Full">
    <host id="a" speed="1Gf,0.5Gf" core="4">
      <prop id="wattage_per_state" value="100:120:200, 90:95:115"/><prop id="wattage_off" value="10"/></host>
    <host id="b" speed="1Gf,0.5Gf"><prop id="wattage_per_state" value="50:150, 40:60"/></host>
    <link id="wire" bandwidth="10MBps" latency="0"><prop id="wattage_range" value="1:3"/></link>
    <route src="a" dst="b"><link_ctn id="wire"/></route>
  </zone></platform>)";

// Two hosts of one core. Half the speed needs a fifth of the power above idle.
const std::string dvfs_machine = R"({"format": "schedlab-machine", "version": 1, "name": "dvfs", "ideal_network": {},
  "memories": [
    {"name": "a", "pstates": [{"idle": 10, "all_cores": 110}, {"speed_factor": 0.5, "idle": 10, "all_cores": 30}]},
    {"name": "b", "pstates": [{"idle": 10, "all_cores": 110}, {"speed_factor": 0.5, "idle": 10, "all_cores": 30}]}],
  "workers": [{"name": "a", "class": "cpu", "memory": "a"}, {"name": "b", "class": "cpu", "memory": "b"}],
  "classes": [{"name": "cpu", "kind": "cpu"}]})";

nlohmann::json run_energy_case(const std::string& tasks, const std::string& machine, const std::string& keys = "",
                               const std::string& policy = "eager") {
  const test::TemporaryDirectory directory;
  directory.write("state.txt", "1 0\n3 1\n");
  const std::string graph = directory.write("graph.json", R"({"format": "schedlab-graph", "version": 1,
      "data": [{"name": "x", "bytes": 1e7}], "tasks": [)" + tasks +
                                                              "]}");
  return test::run_and_check(graph, directory.write(machine.starts_with('<') ? "p.xml" : "m.json", machine) + keys,
                             policy);
}

} // namespace

TEST_CASE("a platform's energy follows SimGrid's formulas for hosts and links") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string tasks =
      R"({"cost": 1, "worker": 0}, {"cost": 2, "worker": 1}, {"cost": 2, "worker": 4, "reads": ["x"]})";
  const auto result = run_energy_case(tasks, powered_platform);
  CHECK(result["makespan"].get<double>() == Approx(3));
  CHECK(result["host_energy"].get<double>() == Approx((160 + 140 + 100) + (50 + 2 * 150)));
  CHECK(result["link_energy"].get<double>() == Approx(3 + 2 * 1));
  CHECK(result["energy"].get<double>() == Approx(755));
  CHECK(result["gpu_energy"].is_null());

  const auto slow_result = run_energy_case(tasks, powered_platform, ":pstate=1");
  CHECK(slow_result["makespan"].get<double>() == Approx(5));
  CHECK(slow_result["host_energy"].get<double>() == Approx((2 * 105 + 2 * 100 + 90) + (40 + 4 * 60)));

  // The load counts the cores that cpus= excludes, and each core of a multi-core task.
  CHECK(
      run_energy_case(R"({"cost": 1, "cores": 3})", powered_platform, ":hosts=1,cpus=3")["host_energy"].get<double>() ==
      Approx(180));
}

TEST_CASE("a host draws its off power while it is down, and a lost attempt costs energy") {
  if (!test::has_simulator()) {
    return;
  }
  const auto result =
      run_energy_case(R"({"cost": 2, "worker": 0})",
                      test::replace_all(powered_platform, R"(core="4")", R"(core="4" state_file="state.txt")"));
  CHECK(result["makespan"].get<double>() == Approx(5));
  CHECK(result["host_energy"].get<double>() == Approx((140 + 2 * 10 + 2 * 140) + 5 * 50));
}

TEST_CASE("a GPU's energy has its idle power, its kernels and its transfers, and is null for an unmeasured kernel") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string machine = R"({"format": "schedlab-machine", "version": 1, "name": "gpu",
    "memories": [{"name": "ram"}, {"name": "gpu0", "capacity": "1GB", "host": "ram"}],
    "workers": [{"name": "gpu0", "class": "gpu", "memory": "gpu0"}], "links": [{"name": "bus", "bandwidth": 4000}],
    "routes": [{"from": "ram", "to": "gpu0", "links": ["bus"]}, {"from": "gpu0", "to": "ram", "links": ["bus"]}],
    "classes": [{"name": "gpu", "kind": "cuda", "idle_power": 100, "copy_energy": 0.005,
                 "kernels": {"sscal": [{"size": 1000, "mean": 2, "power": 400}]}}]})";
  const std::string workload = "scale:blocks=1,block=1000";
  const auto result = test::run_and_check(workload, directory.write("m.json", machine));
  CHECK(result["makespan"].get<double>() == Approx(1 + 2));
  CHECK(result["energy"].get<double>() == Approx(100 + 4000 * 0.005 + 2 * 400));
  CHECK(result["host_energy"].is_null());
  CHECK(test::run_and_check(workload,
                            directory.write("n.json", test::replace_all(machine, R"(, "power": 400)", "")))["energy"]
            .is_null());
  CHECK(test::run_and_check("chain:tasks=2", "textbook")["energy"].is_null());
}

TEST_CASE("slack slows the tasks that are off the critical path, and all of them within its extension") {
  const auto check_run = [](const std::string& tasks, const std::string& policy, double makespan, double energy) {
    const auto result = run_energy_case(tasks, dvfs_machine, "", policy);
    INFO(tasks << " under " << policy);
    CHECK(result["makespan"].get<double>() == Approx(makespan));
    CHECK(result["energy"].get<double>() == Approx(energy));
  };
  check_run(R"({"cost": 4}, {"cost": 2})", "heft", 4, 4 * 110 + (2 * 110 + 2 * 10));
  check_run(R"({"cost": 4}, {"cost": 2})", "slack", 4, 4 * 110 + 4 * 30);
  check_run(R"({"cost": 4}, {"cost": 3})", "slack", 4, 4 * 110 + (3 * 110 + 10));
  check_run(R"({"cost": 4}, {"cost": 2})", "slack:extension=1", 8, 8 * 30 + (4 * 30 + 4 * 10));
}

TEST_CASE("slack moves a task with slack to a worker that needs less energy") {
  const std::string machine = R"({"format": "schedlab-machine", "version": 1, "name": "mixed",
    "memories": [{"name": "ram"}], "workers": [{"name": "a", "class": "fast", "memory": "ram"},
      {"name": "b", "class": "fast", "memory": "ram"}, {"name": "c", "class": "slow", "memory": "ram"}],
    "classes": [{"name": "fast", "kind": "cpu", "idle_power": 0, "busy_power": 100},
                {"name": "slow", "kind": "cpu", "speed": 5e8, "idle_power": 0, "busy_power": 10}]})";
  const std::string tasks = R"({"cost": 4}, {"cost": 2})";
  CHECK(run_energy_case(tasks, machine, "", "heft")["energy"].get<double>() == Approx(6 * 100));
  const auto result = run_energy_case(tasks, machine, "", "slack");
  CHECK(result["makespan"].get<double>() == Approx(4));
  CHECK(result["energy"].get<double>() == Approx(4 * 100 + 4 * 10));
}

TEST_CASE("without contention, slack meets its deadline and needs no more energy than heft") {
  const test::TemporaryDirectory directory;
  const std::string machine = directory.write("m.json", test::replace_all(dvfs_machine, "0.5,", "0.8,"));
  const auto output =
      test::run_cli("run --json --workload layered:tasks=30,width=0.2,ccr=0.5 --seed 1..20 --policy heft "
                    "--policy slack --policy slack:extension=0.2 --machine " +
                    machine);
  INFO(output.err);
  std::map<std::string, std::map<int, nlohmann::json>> results;
  for (const auto& row : output.parse_rows()) {
    results[row["policy"]][row["seed"]] = row;
  }
  REQUIRE(results["heft"].size() == 20);
  for (const auto& [seed, heft] : results["heft"]) {
    CAPTURE(seed);
    CHECK(results["slack"][seed]["makespan"].get<double>() <= heft["makespan"].get<double>() * (1 + 1e-9));
    CHECK(results["slack"][seed]["energy"].get<double>() <= heft["energy"].get<double>() * (1 + 1e-9));
    CHECK(results["slack:extension=0.2"][seed]["makespan"].get<double>() <=
          heft["makespan"].get<double>() * 1.2 * (1 + 1e-9));
    CHECK(results["slack:extension=0.2"][seed]["energy"].get<double>() < heft["energy"].get<double>());
  }
}

TEST_CASE("a malformed wattage or pstate is refused with its cause") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto check_refusal = [&](const std::string& text, const std::string& keys, const std::string& message) {
    const auto output = test::run_cli("run --workload chain:tasks=1 --policy eager --machine " +
                                      directory.write(text.starts_with('<') ? "p.xml" : "m.json", text) + keys);
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring(message));
  };
  using test::replace_all;
  check_refusal(replace_all(powered_platform, ", 40:60", ""), "", "wattage_per_state of host 'b': its entry count (1)");
  check_refusal(replace_all(powered_platform, "40:60", "40"), "", "expected Idle:Epsilon:AllCores");
  check_refusal(replace_all(powered_platform, "1:3", "1:-3"), "", "wattage_range of link 'wire'");
  check_refusal(powered_platform, ":pstate=2", "must be from 0 to 1 on host 'a'");
  check_refusal(replace_all(dvfs_machine, R"("name": "b", "p)", R"("name": "b", "pstate": 1, "p)"), "",
                "initial pstate (0.5) must be 1");
  check_refusal(dvfs_machine, ":cpus=2", "its pstates describe 1 cores");
}
