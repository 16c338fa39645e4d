#include "sched/support/files.hpp"
#include "support/browser.hpp"
#include "traces/trace.hpp"

#include <fmt/format.h>

#include <sstream>

using namespace schedlab;

TEST_CASE("the report works in a browser, and names stay text") {
  if (!test::has_simulator() || !test::has_program("chromium")) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string flags = "--machine textbook:workers=2 --policy heft --policy random";
  REQUIRE(
      test::run_cli(fmt::format("run --workload layered:tasks=1100 --workload layered:tasks=1200 --seed 1 --seed 2 {} "
                                "--traces --out {}",
                                flags, directory / "sweep"))
          .status == 0);
  REQUIRE(test::run_cli(
              "run --workload independent:tasks=40,duration=1 --machine textbook:workers=2 --policy eager --trace " +
              directory / "sim.json")
              .status == 0);
  Trace trace = read_trace(directory / "sim.json");
  trace.tasks[0].name = "</script><b>";
  trace.run.policy = trace.kernels[0].name = "<!--<script><b>\x01";
  write_trace(trace, directory / "sim.json");
  trace.run.backend = "real";
  trace.makespan = trace.tasks.back().end = 25;
  write_trace(trace, directory / "real.json");
  trace.run.policy = "broken";
  trace.run.status = "<b>it threw";
  static_cast<TaskRecord&>(trace.tasks.back()) = {};
  write_trace(trace, directory / "failed.json");

  const auto output =
      test::run_cli(fmt::format("report {0}/sweep {0}/*.json -o {0}/report.html", directory.path().string()));
  INFO(output.err);
  REQUIRE(output.status == 0);
  CHECK_THAT(read_text(directory / "report.html"),
             ContainsSubstring("default-src 'none'") && ContainsSubstring("Failed: broken"));

  const std::string console =
      test::capture_browser_console(directory, directory / "report.html",
                                    read_text(test::get_source_directory() / "tests/experiments/replay/use_report.js"));
  for (const char* expected :
       {"sections=comparison,timeline,time-use,scaling,profile,prediction;", "tip=</script><b>|", "0 to 1 s (1 s);",
        "zoomed=true;", "labelled=true;", "panned=true;", "reset=true;", "saved=true,true,true,true,true,true;",
        "markup=0;", "prediction=1 case: median error 20.0%"}) {
    CHECK_THAT(console, ContainsSubstring(expected));
  }
  std::istringstream lines(console);
  for (std::string line; std::getline(lines, line);) {
    CHECK_THAT(line, ContainsSubstring("\"seen "));
  }
}
