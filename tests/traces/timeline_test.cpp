// Drives the report's timeline in a browser. timeline_test.js compares what the page shows with the traces.
#include "support/browser.hpp"
#include "support/cli_fixture.hpp"

#include <nlohmann/json.hpp>

using namespace schedlab;

namespace {

// Traces each of `runs`, which are arguments of `schedlab run`, and calls `function` of timeline_test.js on their
// report.
void check_timeline(const test::CliFixture& fixture, std::string_view function, const std::vector<std::string>& runs) {
  if (!test::has_simulator() || !test::has_program("chromium")) {
    return;
  }
  const auto run_command = [&](const std::string& arguments) {
    const test::CommandOutput output = fixture.run_shell("schedlab " + arguments);
    INFO(arguments << ": " << output.err);
    REQUIRE(output.status == 0);
    return output;
  };
  std::vector<std::string> files;
  std::string traces;
  files.reserve(runs.size());
  for (const std::string& arguments : runs) {
    files.push_back(fmt::format("{}.json", files.size()));
    run_command(fmt::format("run {} --trace {}", arguments, files.back()));
    traces += read_text(fixture / files.back()) + ',';
  }
  run_command(fmt::format("report {} -o report.html", fmt::join(files, " ")));
  const nlohmann::json diff_rows =
      runs.size() == 1 ? nlohmann::json() : nlohmann::json(run_command("diff --json 0.json 1.json").parse_rows());
  const std::string console = test::capture_browser_console(
      fixture, fixture / "report.html",
      fmt::format("{{\n{}\nrunChecks({}, [{}], {});\n}}",
                  read_text(test::get_source_directory() / "tests/traces/timeline_test.js"), function, traces,
                  diff_rows.dump()));
  INFO(console);
  CHECK_THAT(console, ContainsSubstring("\"every check passed\""));
  CHECK(std::ranges::count(console, '\n') == 1);
}

} // namespace

TEST_CASE("the timeline explains a selected task, and finds tasks and the critical path by keyboard") {
  check_timeline(
      {}, "checkSelection",
      {"--workload cholesky:tiles=7,tile=960,precision=single --machine h100x4:gpu_memory=20MiB --policy dmdas"});
}

TEST_CASE("the timeline shows each memory's capacity, peak and evictions") {
  check_timeline(
      {}, "checkMemoryRows",
      {"--workload cholesky:tiles=20,tile=960,precision=single --machine h100x4:gpu_memory=100MiB --policy dmdas"});
}

TEST_CASE("the timeline groups rows by node, with labels and utilisations") {
  check_timeline({}, "checkNodeGroups",
                 {"--workload cholesky:tiles=16,tile=960,precision=single --machine h100:nodes=8 --policy eager"});
}

TEST_CASE("the comparison of two timelines has the figures of diff") {
  const std::string problem = "--workload cholesky:tiles=8,tile=960,precision=single --machine h100 --policy ";
  check_timeline({}, "checkComparison", {problem + "dmdas", problem + "eager"});
}

TEST_CASE("the timeline shows jobs, cores, attempts, outages, power and reasons") {
  const test::CliFixture fixture;
  fixture.write("machine.json", R"({"format": "schedlab-machine", "version": 1, "name": "host",
    "memories": [{"name": "ram", "ram": 4096, "pstates": [{"idle": 10, "all_cores": 30}], "off_power": 1,
                  "state_profile": {"changes": [{"time": 1, "up": false}, {"time": 2.5, "up": true}]}}],
    "workers": [{"name": "cpu0", "class": "cpu", "memory": "ram"}, {"name": "cpu1", "class": "cpu", "memory": "ram"}],
    "classes": [{"name": "cpu", "kind": "cpu"}]})");
  fixture.write("graph.json", R"({"format": "schedlab-graph", "version": 1, "tasks": [
    {"job": {"name": "early"}},
    {"name": "wide", "cost": 4, "cores": 2, "memory": 1024}, {"name": "tail", "cost": 1, "after": ["wide"]},
    {"job": {"name": "late", "release_time": 3}},
    {"name": "single", "cost": 2}]})");
  fixture.write("mine.cpp", R"(#include <schedlab/policy.hpp>
struct Mine final : schedlab::Policy {
  using Policy::Policy;
  static constexpr schedlab::Features features = schedlab::Features::all;
  void ready(Task task, Worker) override { queue.push(task); }
  std::optional<Task> next(Worker worker) override {
    const auto task = queue.pop_runnable_on(worker);
    if (task) context().set_reason(*task, "<b>first</b> at " + std::to_string(context().now()));
    return task;
  }
  schedlab::TaskQueue queue{context()};
};
SCHEDLAB_POLICY(Mine, "mine", "For tests");
)");
  check_timeline(fixture, "checkFeatures", {"--workload graph.json --machine machine.json --policy mine.cpp"});
}
