#include "sched/machine/machine_file.hpp"
#include "support/formats_support.hpp"

using namespace schedlab;

namespace {

// Returns a WfFormat instance of `task_count` tasks of 10 s, which are independent or a chain, on two hosts of 4 cores.
std::string make_recorded_instance(int task_count, bool is_chain, double makespan) {
  nlohmann::json workflow;
  for (int index = 0; index < task_count; ++index) {
    const std::string id = fmt::format("t{}", index);
    const auto parents =
        is_chain && index > 0 ? std::vector{fmt::format("t{}", index - 1)} : std::vector<std::string>();
    workflow["specification"]["tasks"].push_back({{"id", id}, {"name", id}, {"parents", parents}});
    workflow["execution"]["tasks"].push_back({{"id", id}, {"runtimeInSeconds", 10}});
  }
  workflow["execution"]["makespanInSeconds"] = makespan;
  workflow["execution"]["machines"] = nlohmann::json::parse(R"([
      {"nodeName": "n1", "cpu": {"coreCount": 4}, "memoryInBytes": 16e9},
      {"nodeName": "n2", "cpu": {"coreCount": 4}, "memoryInBytes": 16e6}])");
  return nlohmann::json{{"schemaVersion", "1.5"}, {"workflow", workflow}}.dump();
}

} // namespace

TEST_CASE("task_overhead precedes each task, and dispatch_interval spaces the starts") {
  const auto simulate_makespan = [](const std::string& workload, const std::string& keys) {
    return test::run_and_check(workload + ",duration=10s", "textbook:" + keys)["makespan"].get<double>();
  };
  CHECK(simulate_makespan("chain:tasks=3", "task_overhead=2s") == Approx(3 * 12));
  CHECK(simulate_makespan("independent:tasks=8", "task_overhead=2s") == Approx(2 * 12));
  CHECK(simulate_makespan("independent:tasks=4", "dispatch_interval=1s") == Approx(3 + 10));
  CHECK(simulate_makespan("chain:tasks=3", "dispatch_interval=1s") == Approx(30));
  CHECK(simulate_makespan("chain:tasks=3", "dispatch_interval=15s") == Approx(2 * 15 + 10));
  // The tasks start at 2, 3, 4 and 5, and then at 14, 15, 16 and 17.
  CHECK(simulate_makespan("independent:tasks=8", "task_overhead=2s,dispatch_interval=1s") == Approx(27));
}

TEST_CASE("a real run with workflow overheads is refused") {
  const auto output = test::run_cli(
      "run --backend real --workload chain:tasks=1 --policy eager --machine local:cpus=1,gpus=0,task_overhead=1s");
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("task_overhead"));
}

TEST_CASE("import wfformat reads the recorded machines, and recovers known overheads") {
  const test::TemporaryDirectory directory;
  // With an overhead of 20 s and an interval of 5 s, a chain takes 30 s per task. Independent tasks start 5 s apart.
  const std::string files = directory.write("a.json", make_recorded_instance(4, true, 120)) + ' ' +
                            directory.write("b.json", make_recorded_instance(41, false, 20 + 40 * 5 + 10)) + ' ' +
                            directory.write("c.json", make_recorded_instance(9, true, 270));
  const auto output = test::run_cli(fmt::format("import wfformat {} -o {}", files, directory / "m.json"));
  INFO(output.err);
  REQUIRE(output.status == 0);
  const Machine machine = read_machine(directory / "m.json");
  CHECK(machine.workers().size() == 8);
  CHECK(machine.memory_list.at(0).ram_capacity == 16'000'000'000);
  CHECK(machine.memory_list.at(1).ram_capacity == unlimited);
  CHECK_THAT(output.err, ContainsSubstring("'n2'") && ContainsSubstring("wrong unit"));
  CHECK(machine.overheads.task_overhead == Approx(20).epsilon(0.03));
  // The fit tries only nine ratios of the two overheads.
  CHECK(machine.overheads.dispatch_interval == Approx(5).epsilon(0.15));

  REQUIRE(test::run_cli(fmt::format("import wfformat {} -o {}", directory / "b.json", directory / "one.json")).status ==
          0);
  CHECK(test::run_and_check(directory / "b.json", directory / "one.json")["makespan"].get<double>() ==
        Approx(230).epsilon(0.01));
}

TEST_CASE("import wfformat refuses an instance without a makespan or machines") {
  const test::TemporaryDirectory directory;
  const auto check_refusal = [&](const std::string& text, const std::string& message) {
    const auto output =
        test::run_cli(fmt::format("import wfformat {} -o {}", directory.write("a.json", text), directory / "m.json"));
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring("a.json") && ContainsSubstring(message));
    CHECK_FALSE(std::filesystem::exists(directory / "m.json"));
  };
  check_refusal(make_recorded_instance(2, true, 0), "makespanInSeconds");
  check_refusal(test::replace_all(make_recorded_instance(2, true, 50), "machines", "other"), "no 'machines'");
  check_refusal(test::replace_all(make_recorded_instance(2, true, 50), "n2", "n1"), "are named");
}
