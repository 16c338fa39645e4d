#include "recording.hpp"
#include "sched/support/host.hpp"
#include "traces/check.hpp"

using namespace schedlab;

namespace {

constexpr std::string_view moldable_jobs = R"({"format": "schedlab-jobs", "version": 1,
  "jobs": [{"workload": "layered:tasks=8,cost=2ms,ccr=0,cores=1-2,serial_fraction=0.1,memory=2GiB"},
           {"workload": "chain:tasks=2,duration=1ms,cores=2,memory=3GiB", "release_time": "3ms"}]})";

void check_same_executions(const Trace& replayed, const Trace& recorded) {
  REQUIRE(replayed.tasks.size() == recorded.tasks.size());
  for (const Task task : IdRange<Task>(recorded.tasks.size())) {
    CHECK(replayed.tasks[task].worker == recorded.tasks[task].worker);
    CHECK(replayed.get_details(task).helpers == recorded.get_details(task).helpers);
  }
  CHECK(replayed.attempts.size() == recorded.attempts.size());
  CHECK(check_trace(replayed).format_text() == ""); // NOLINT(readability-container-size-empty): this prints them.
}

void check_refusal(const test::CommandOutput& output, const std::string& cause) {
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring(cause));
}

} // namespace

TEST_CASE("a replay keeps the core sets, RAM demands and arrivals of jobs") {
  const test::TemporaryDirectory directory;
  const std::string workload = directory.write("jobs.json", moldable_jobs);
  test::Recording recording(
      fmt::format("--workload {} --machine textbook:workers=2,cpus=3,ram=4GiB --policy eager", workload));
  const Trace original = recording.trace;
  CHECK(test::get_makespan(recording.replay()) == original.makespan);
  check_same_executions(recording.read_replayed_trace(), original);

  // Without the logged decisions, the placement and order are followed.
  recording.trace.decisions.clear();
  CHECK(test::get_makespan(recording.replay()) == Approx(original.makespan));
  check_same_executions(recording.read_replayed_trace(), original);
  CHECK(test::get_makespan(recording.replay("--machine recorded:task_overhead=1ms")) > original.makespan);
  check_same_executions(recording.read_replayed_trace(), original);

  const test::Recording direct(
      fmt::format("--workload {} --machine textbook:workers=2,cpus=3,ram=4GiB --policy easy", workload));
  CHECK(test::get_makespan(recording.replay("--policy easy")) == direct.trace.makespan);

  recording.trace = original;
  recording.trace.tasks[0].order += 5;
  check_refusal(recording.replay(), "cannot be replayed with tasks that have several cores");
}

TEST_CASE("a replay repeats failures exactly, and refuses a fixed placement under them") {
  const std::string flags =
      "--workload layered:tasks=60,ccr=0.5 --failure-model lose_data --machine textbook:repair_time=10ms,mtbf=";
  test::Recording recording(flags + "0.2s --policy dmdas");
  const Trace original = recording.trace;
  REQUIRE(std::ranges::count(original.attempts, false, &TraceAttempt::has_failed) > 0);
  CHECK(test::get_makespan(recording.replay()) == original.makespan);
  check_same_executions(recording.read_replayed_trace(), original);
  CHECK(test::get_makespan(recording.replay("--policy heft")) ==
        test::Recording(flags + "0.2s --policy heft").trace.makespan);
  CHECK(test::get_makespan(recording.replay("--machine recorded:mtbf=0.4s")) ==
        test::Recording(flags + "0.4s --policy dmdas").trace.makespan);

  recording.trace.tasks[0].worker = Worker((original.tasks[0].worker + 1) % original.workers.size());
  check_refusal(recording.replay(), "cannot be replayed with worker failures");
}

TEST_CASE("a real run of jobs with several cores replays in simulation") {
  if (count_usable_cores() < 2) {
    test::skip_test("it needs two cores");
    return;
  }
  const test::TemporaryDirectory directory;
  const test::Recording recording(
      fmt::format("--workload {} --backend real --machine local:cpus=2,gpus=0,ram=4GiB --policy eager",
                  directory.write("jobs.json", moldable_jobs)));
  CHECK(check_trace(recording.trace).is_legal());
  CHECK(test::get_makespan(recording.replay()) == Approx(recording.trace.makespan).epsilon(0.02));
  check_same_executions(recording.read_replayed_trace(), recording.trace);
}

TEST_CASE("search refuses each feature by name") {
  check_refusal(test::run_cli("search --workload chain --machine textbook:mtbf=1h"),
                "search does not handle worker failures");
  check_refusal(test::run_cli("search --workload chain:cores=2 --machine textbook:cpus=2"), "tasks with several cores");
}
