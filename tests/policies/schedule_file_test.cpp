#include "sched/support/files.hpp"
#include "support/cli_fixture.hpp"
#include "support/formats_support.hpp"

using namespace schedlab;
using test::replace_all;

namespace {

std::string get_policies_path(std::string_view name) { return test::get_source_directory() / "tests/policies" / name; }

std::string read_optimal_schedule() { return read_text(get_policies_path("cases/schedule-73.csv")); }

// Runs `text` as the schedule of the example in the HEFT paper.
test::CommandOutput run_schedule(const test::CliFixture& fixture, const std::string& text,
                                 std::string_view flags = "") {
  return test::run_cli(fmt::format("run --json --workload {} --machine textbook --policy {} {}",
                                   get_policies_path("textbook/topcuoglu2002.json"),
                                   fixture.write("schedule.CSV", text), flags));
}

} // namespace

TEST_CASE("a schedule file is executed as written") {
  for (const int makespan : {73, 97}) {
    CHECK(test::run_and_check(get_policies_path("textbook/topcuoglu2002.json"), "textbook",
                              get_policies_path(fmt::format("cases/schedule-{}.csv", makespan)))["makespan"] ==
          makespan);
  }
}

TEST_CASE("a schedule file gives the same result as a spreadsheet saves it") {
  const test::CliFixture fixture;
  const std::string text = read_optimal_schedule();
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n"), replace_all(text, "\n", "\r"), replace_all(text, ",", "\t"),
        "sep=;\nMy schedule;;\n;;\n" + replace_all(replace_all(text, ",", ";"), ";1\n", ";1,5\n") + ";;\n",
        replace_all(replace_all(text, "task,worker,order", R"("Task", Worker ,ORDER)"), "T1,P3", R"("T1",p3)"),
        replace_all(text, "\n", ",note\n\n")}) {
    const test::CommandOutput output = run_schedule(fixture, variant);
    INFO(variant << output.err);
    REQUIRE(output.status == 0);
    CHECK(output.parse_rows().at(0)["makespan"] == 73);
  }
}

TEST_CASE("an invalid schedule file is refused with its line") {
  const test::CliFixture fixture;
  for (const auto& [from, to, expected_message] : std::vector<std::array<std::string, 3>>{
           {"T6,", "T66,", "line 4: unknown task 'T66'"},
           {"T6,P3", "T6,P4", "line 4: unknown worker 'P4'"},
           {"T6,", "T1,", "line 4: task T1 is already on line 2"},
           {"T6,P3,2\n", "", "line 10: the schedule ends, and 1 of the workload's 10 tasks is missing: T6"},
           {"T6,P3,2", "T6,P3,1", "line 4: task T6 has the same order (1) on worker P3 as T2 (line 3)"},
           {"T6,P3,2", "T6,P3,", "line 4: the column 'order' is empty"},
           {"T6,P3,2", "T6,P3,\"1,000\"", "line 4: order: '1,000' is ambiguous"},
           {"T6,P3,2", "f(1,2),P3,2", "line 4: the row has 4 fields"},
           {"T1,P3,0", "T1,P3,5",
            "line 2: the order deadlocks: T1 is ordered after T6 (line 4) on P3, which depends on T1 (line 2)"},
           {"order", "rank", "no line is a header with the columns task, worker and order"}}) {
    const test::CommandOutput output = run_schedule(fixture, replace_all(read_optimal_schedule(), from, to));
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring("schedule.CSV: " + expected_message));
  }
}

TEST_CASE("an edited schedule file is run again") {
  const test::CliFixture fixture;
  const std::string flags = "--out " + fixture / "results";
  CHECK(run_schedule(fixture, read_optimal_schedule(), flags).parse_rows().at(0)["makespan"] == 73);
  CHECK(run_schedule(fixture, read_text(get_policies_path("cases/schedule-97.csv")), flags)
            .parse_rows()
            .at(0)["makespan"] == 97);
}

TEST_CASE("a schedule file determines the worker and the order of a real run") {
  const test::CliFixture fixture;
  fixture.write("schedule.csv", "task,worker,order\ntask(0),cpu0,2\ntask(1),cpu0,0\ntask(2),cpu0,1\n");
  const test::CommandOutput output = fixture.run_shell(
      "schedlab run --workload independent:tasks=3,duration=1ms --machine local:cpus=1,gpus=0 --backend real "
      "--policy schedule.csv:prefetch=ahead --trace trace.json && schedlab check trace.json");
  INFO(output.err);
  REQUIRE(output.status == 0);
  const nlohmann::json tasks = nlohmann::json::parse(read_text(fixture / "trace.json"))["tasks"];
  CHECK(tasks[1]["end"] <= tasks[2]["start"]);
  CHECK(tasks[2]["end"] <= tasks[0]["start"]);
}

TEST_CASE("a schedule file lists each core of a task, also for jobs that arrive") {
  const test::CliFixture fixture;
  const std::string workload = fixture.write("jobs.json", R"({"format": "schedlab-graph", "version": 1, "tasks": [
    {"job": {"name": "first", "release_time": 0}},
    {"name": "a", "cost": 6, "cores": {"min": 1, "max": 3}, "serial_fraction": 0},
    {"job": {"name": "second", "release_time": 1}},
    {"name": "b", "cost": 2, "cores": 2}]})");
  const std::string machine = "textbook:workers=2,cpus=3";
  const std::string text = "task,worker,order\nb,P1/1,0\nb,P1/2,0\na,P1/0,1\na,P1/1,1\n";
  CHECK(test::run_and_check(workload, machine, fixture.write("schedule.csv", text))["makespan"] == 1 + 2 + 6 / 2);
  for (const auto& [from, to, expected_message] :
       std::vector<std::array<std::string, 3>>{{"b,P1/2,0\n", "", "line 2: task b needs 2 cores"},
                                               {"b,P1/2", "b,P1/1", "line 3: task b is already on line 2"},
                                               {"b,P1/2", "b,P2/2", "line 3: the cores of task b must have one memory"},
                                               {"a,P1/0,1", "a,P1/2,-1", "line 4: the order deadlocks"}}) {
    const test::CommandOutput output =
        test::run_cli(fmt::format("run --workload {} --machine {} --policy {}", workload, machine,
                                  fixture.write("schedule.csv", replace_all(text, from, to))));
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring("schedule.csv: " + expected_message));
  }
}
