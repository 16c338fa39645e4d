#include "experiments/results/metrics.hpp"
#include "sample_results.hpp"
#include "sched/support/files.hpp"
#include "support/browser.hpp"
#include "support/cli_fixture.hpp"

using namespace schedlab;

namespace {

constexpr const char* power_platform = R"(<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="zone" routing="Full">
  <host id="a" speed="1Gf" core="2"><prop id="wattage_per_state" value="10:20:40"/></host>
  <host id="b" speed="1Gf" core="2"><prop id="wattage_per_state" value="10:30:90"/></host>
  <link id="link" bandwidth="10GBps" latency="0s"/><route src="a" dst="b"><link_ctn id="link"/></route>
</zone></platform>)";

std::string get_source_path(const char* path) { return (test::get_source_directory() / path).string(); }

// Returns the standard output of `script`, which must succeed.
std::string run_script(const test::CliFixture& fixture, const std::string& script) {
  const test::CommandOutput output = fixture.run_shell("set -e\n" + script);
  INFO(script << '\n' << output.err);
  REQUIRE(output.status == 0);
  return output.out;
}

} // namespace

// In the example of Topcuoglu, Hariri and Wu (2002), HEFT takes 80. By its table of costs, the path 1, 2, 9, 10 takes
// 9 + 13 + 12 + 7 with minimum costs, and the three processors alone take 127, 130 and 143.
TEST_CASE("the field's metrics match the HEFT paper's example, in a result and from a trace") {
  const test::CliFixture fixture;
  run_script(fixture,
             fmt::format("schedlab run --workload {} --machine textbook --policy heft --out out --trace t.json\n"
                         "schedlab results t.json -o t.jsonl",
                         get_source_path("tests/policies/textbook/topcuoglu2002.json")));
  for (const char* source : {"out", "t.jsonl"}) {
    const Result result = read_results(fixture.path() / source).at(0);
    CHECK(result.schedule_length_ratio.value() == Approx(80.0 / 41));
    CHECK(result.speedup_over_serial.value() == Approx(127.0 / 80));
    CHECK(result.efficiency.value() == Approx(127.0 / 80 / 3));
    for (const auto& value :
         {result.energy, result.mean_flow_time, result.failed_attempt_count, result.flops_per_task}) {
      CHECK_FALSE(value);
    }
  }
}

TEST_CASE("two jobs on one worker have the flow times and stretches of a calculation by hand") {
  const test::CliFixture fixture;
  fixture.write("jobs.json", R"({"format": "schedlab-jobs", "version": 1, "jobs": [
      {"workload": "chain:tasks=1,duration=4"}, {"workload": "chain:tasks=1,duration=1", "release_time": 1}]})");
  const std::string table = run_script(fixture, "schedlab run --workload jobs.json --machine textbook:workers=1 "
                                                "--policy eager --out out >/dev/null\n"
                                                "schedlab results out --per-job --format csv");
  CHECK_THAT(table, ContainsSubstring("job,release_time,flow_time,stretch\n") && ContainsSubstring(",0,4,1\n") &&
                        ContainsSubstring(",1,4,4\n"));
  const Result result = read_results(fixture.path() / "out").at(0);
  CHECK(std::vector{result.mean_flow_time, result.max_flow_time, result.mean_stretch, result.max_stretch} ==
        std::vector<std::optional<double>>{4, 4, 2.5, 4});
  CHECK_FALSE(result.schedule_length_ratio);
}

TEST_CASE("a trace gives the same metrics as its result, with cores, jobs, energy and failures") {
  if (!test::has_simulator()) {
    return;
  }
  const test::CliFixture fixture;
  fixture.write("hosts.xml", power_platform);
  fixture.write("jobs.json", R"({"format": "schedlab-jobs", "version": 1, "jobs": [
      {"workload": "layered:tasks=20,cost=1,cores=2"}, {"workload": "layered:tasks=10,cost=1", "release_time": 2}]})");
  run_script(fixture, "schedlab run --workload jobs.json --machine hosts.xml:mtbf=8,repair_time=1,failure_unit=host "
                      "--failure-model lose_data --policy eager --out out --trace t.json\n"
                      "schedlab results t.json -o t.jsonl");
  const Result stored = read_results(fixture.path() / "out").at(0);
  const Result traced = read_results(fixture.path() / "t.jsonl").at(0);
  for (const char* key :
       {"energy", "mean_flow_time", "max_stretch", "failed_attempt_count", "lost_work", "utilisation"}) {
    INFO(key);
    CHECK(find_metric(key).get_value(stored) > 0);
    CHECK(find_metric(key).get_value(traced).value() == Approx(find_metric(key).get_value(stored).value()));
  }
}

TEST_CASE("the serial time uses the run's own samples") {
  const test::CliFixture fixture;
  run_script(fixture, "schedlab run --workload layered:tasks=20 --machine textbook:workers=1 --policy eager "
                      "--durations sampled --duration-cv 0.5 --out out");
  CHECK(read_results(fixture.path() / "out").at(0).speedup_over_serial.value() == Approx(1));
}

TEST_CASE("info gives the flops and bytes of a task") {
  // A product of two tiles of 100 x 100 doubles into a third.
  CHECK_THAT(test::run_cli("info gemm:tiles=2,tile=100 --json").out,
             ContainsSubstring(R"("flops_per_task":2000000.0,"bytes_per_task":240000.0)"));
}

TEST_CASE("a label or a registered name replaces a path, and a new label reuses the stored runs") {
  const test::CliFixture fixture;
  fixture.write("plugin.cpp", test::make_policy_source(""));
  const std::string run = "schedlab run --workload chain:tasks=3,label=Short --machine textbook:label=Ideal --out out "
                          "--policy $PWD/plugin.cpp --policy ";
  CHECK_THAT(run_script(fixture, run + "heft"),
             ContainsSubstring("workload Short; machine Ideal") && !ContainsSubstring(".cpp"));
  CHECK_THAT(run_script(fixture, run + "heft:label=HEFT 2>&1"), ContainsSubstring("0 ran, 2 already stored"));
  CHECK(read_results(fixture.path() / "out").size() == 2);
  CHECK_THAT(run_script(fixture, "schedlab compare out --baseline mine --json"),
             ContainsSubstring(R"("policy":"HEFT")") && ContainsSubstring(R"("baseline":"mine")"));
  run_script(fixture, run + "heft:label=A --policy heft:label=B");
  CHECK(read_results(fixture.path() / "out").size() == 3);
}

TEST_CASE("a pivot in LaTeX has booktabs, one unit and the best in bold") {
  std::vector<Result> results;
  test::append_results(results, "heft:label=A&B", {0.0009}, "w:ccr=1");
  test::append_results(results, "heft:label=A&B", {0.004}, "w:ccr=2");
  test::append_results(results, "cpop", {0.0012}, "w:ccr=1");
  test::append_results(results, "cpop", {0.003}, "w:ccr=2");
  const test::CliFixture fixture;
  fixture.write("r.jsonl", test::format_result_lines(results));
  CHECK_THAT(run_script(fixture, "schedlab compare r.jsonl --pivot ccr --format latex | tr -d ' '"),
             ContainsSubstring(R"(\toprule
&\multicolumn{2}{c}{Makespan($\mu$s)byCCR}\\
\cmidrule(l){2-3}
Policy&1&2\\
\midrule
A\&B&\textbf{900}&4000\\
cpop&1200&\textbf{3000}\\
\bottomrule)"));
  for (const auto& [arguments, message] :
       {std::pair{"compare r.jsonl --relative", "--relative has no effect without --pivot"},
        {"compare r.jsonl --pairwise --baseline cpop", "--baseline has no effect with --pairwise"},
        {"compare r.jsonl --losses cpop --baseline cpop", "need another policy"},
        {"results r.jsonl --per-job", "no completed run has jobs"},
        {"plot curve r.jsonl -o f.svg", "needs --x"},
        {"plot curve r.jsonl --x seed -o f.svg", "at least 2 values of seed"},
        {"plot curve r.jsonl --x ccr -o f.pdf", "convert the SVG"},
        {"plot profile r.jsonl --x ccr -o f.svg", "--x has no effect on the figure profile"},
        {"plot bars r.jsonl --width 8 -o f.svg", "is not a length"},
        {"plot tradeoff r.jsonl -o f.svg", "energy is null in every result"},
        {"plot gantt r.jsonl -o f.svg", "has no trace"}}) {
    const test::CommandOutput output = fixture.run_shell(std::string("schedlab ") + arguments);
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring(message));
  }
}

TEST_CASE("the evaluation section compiles, whatever the labels") {
  const test::CliFixture fixture;
  const std::string script = get_source_path("experiments/configs/heft_evaluation/make_paper.sh");
  std::string flags = "--seed 1..2 --policy heft:label=HEFT --policy peft:label=PEFT "
                      R"(--policy 'cpop:label=\x{$_%&#~^<β')";
  for (const char* keys : {"tasks=10,ccr=1", "tasks=10,ccr=2", "tasks=20,ccr=1", "tasks=20,ccr=2"}) {
    flags += fmt::format(" --workload layered:{},processors=3,heterogeneity=1", keys);
  }
  run_script(fixture, fmt::format("{} schedlab paper {}", script, flags));
  CHECK_THAT(read_text(fixture.path() / "paper/slr_by_ccr.tex"), ContainsSubstring("Schedule length ratio"));
  if (fixture.run_shell("command -v pdflatex").status != 0) {
    test::skip_test("needs pdflatex, with TikZ and booktabs");
    return;
  }
  CHECK_THAT(read_text(fixture.path() / "paper/evaluation.log"),
             ContainsSubstring("Output written on evaluation.pdf") && !ContainsSubstring("undefined"));
}

TEST_CASE("the report opens with paired speed-ups, and draws every figure in a browser") {
  if (!test::has_program("chromium")) {
    return;
  }
  std::vector<Result> results;
  for (const char* workload : {"w:x=1,y=1", "w:x=2,y=1", "w:x=1,y=2", "w:x=2,y=2"}) {
    test::append_results(results, "eager", {10, 1000}, workload);
    test::append_results(results, "mine:label=<b>", {8, 800}, workload);
  }
  for (Result& result : results) {
    result.energy = 1e4 / result.makespan;
  }
  const test::CliFixture fixture;
  fixture.write("r.jsonl", test::format_result_lines(results));
  run_script(fixture, "schedlab report r.jsonl -o report.html");
  const std::string console = test::capture_browser_console(fixture, fixture / "report.html", R"js(
    const getTexts = (id) => [...document.querySelectorAll(`#${id} svg text`)].map((text) => text.textContent).join("|");
    console.log(`sections=${[...document.querySelectorAll("section")].map((section) => section.id)};`);
    console.log(getTexts("comparison"), getTexts("energy"));
    document.querySelector("#comparison svg g").dispatchEvent(new PointerEvent("pointermove"));
    console.log(`tip=${document.getElementById("tip").textContent.split("\n")[0]};`);
    for (const select of document.querySelectorAll("select")) {
      for (const option of select.options) {
        option.selected = true;
        select.dispatchEvent(new Event("change", {bubbles: true}));
        if (!select.closest("section").querySelector("svg text")) console.log(`broken: ${option.text}`);
      }
    }
    console.log(`markup=${document.querySelectorAll("b").length};`);)js");
  for (const char* expected :
       {"sections=comparison,energy,scaling,heat-map,profile;", "Speed-up over eager", "<b>|1.250 [1.250, 1.250]|8/0/0",
        "Energy (J)", "Pareto front", "tip=<b>;", "markup=0;"}) {
    CHECK_THAT(console, ContainsSubstring(expected));
  }
  CHECK_THAT(console, !ContainsSubstring("broken") && !ContainsSubstring("Error"));
}
