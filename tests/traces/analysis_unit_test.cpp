#include "samples.hpp"
#include "sched/support/files.hpp"
#include "support/test.hpp"
#include "traces/analysis/causes.hpp"
#include "traces/export.hpp"

#include <nlohmann/json.hpp>

#include <numeric>

using namespace schedlab;

namespace {

// IdleTimes are: no ready task, data, memory, policy, overheads, cores, down.
// WaitTimes are: worker busy, worker idle, worker down, policy, memory, data, overheads.

TaskRecord make_record(std::uint32_t worker, Seconds ready, Seconds committed, Seconds start, Seconds end) {
  return {ready, committed, start, start, start, end, Worker{worker}};
}

// Two workers of one memory, and independent tasks with the given executions.
Trace make_independent_trace(const std::vector<TaskRecord>& records) {
  Trace trace{.kernels = {{"f"}}, .memories = {{"ram"}}, .workers = {{"cpu0", "cpu"}, {"cpu1", "cpu"}}};
  trace.tasks.reserve(records.size());
  for (const TaskRecord& record : records) {
    trace.tasks.push_back({record});
    trace.makespan = std::max(trace.makespan, record.end);
  }
  return trace;
}

std::vector<WaitTimes> compute_waits(const Trace& trace) { return compute_wait_times(CauseIndex(trace)); }

double sum_rows(const std::vector<DiffRow>& rows, std::size_t run) {
  return std::accumulate(rows.begin(), rows.end(), 0.0,
                         [&](double total, const DiffRow& row) { return total + row.values.at(run); });
}

void check_wait_sums(const Trace& trace) {
  const std::vector<WaitTimes> waits = compute_waits(trace);
  for (const TaskExecution& execution : list_executions(trace)) {
    const WaitTimes& wait = waits[execution.get_index(trace)];
    CHECK(std::accumulate(wait.begin(), wait.end(), 0.0) ==
          Approx(execution.start - execution.record->ready).margin(1e-12));
    CHECK(std::ranges::min(wait) > -1e-12);
  }
}

} // namespace

TEST_CASE("the critical path and the idle time of a small run have their analytical values") {
  const Trace trace = test::read_sample_trace();
  const RealisedPath path = find_realised_path(trace);
  std::string steps;
  for (const Activity& step : path.steps) {
    steps += step.kind == Activity::Kind::task ? trace.tasks[step.index].name : std::to_string(step.index);
  }
  CHECK(steps == "0a1c3d");
  CHECK(path.by_kernel == std::map<std::string, Seconds>{{"f", 4}, {"g", 5}});
  CHECK(path.by_link == std::map<std::string, Seconds>{{"ram -> gpu0", 2}, {"gpu0 -> ram", 1}});
  CHECK(path.overhead_time + path.waiting_time == 0);
  CHECK(compute_idle_times(trace) == std::vector<IdleTimes>{{3, 3, 0, 0, 0}, {6, 1, 0, 0, 0}});

  const auto memory_usage = compute_memory_usage(trace)[1];
  std::vector<std::pair<Seconds, Bytes>> usage;
  std::ranges::transform(memory_usage, std::back_inserter(usage),
                         [](MemoryUsage at) { return std::pair(at.time, at.bytes); });
  CHECK(usage == std::vector<std::pair<Seconds, Bytes>>{{0, 100}, {3, 200}, {6, 100}, {9, 200}});
}

TEST_CASE("a delay is attributed to its cause") {
  Trace trace = test::make_delayed_sample();
  TraceTask& late = trace.tasks[2];
  SECTION("the policy") {
    CHECK(compute_idle_times(trace)[1] == IdleTimes{6, 0, 0, 3, 0});
    CHECK(find_realised_path(trace).waiting_time == 2);
  }
  SECTION("the memory") {
    late.committed = 3;
    CHECK(compute_idle_times(trace)[1] == IdleTimes{6, 0, 3, 0, 0});
  }
  SECTION("the launch") {
    late.committed = late.reserved = 3;
    late.launched = 4;
    CHECK(compute_idle_times(trace)[1] == IdleTimes{6, 1, 0, 0, 2});
    CHECK(find_realised_path(trace).overhead_time == 2);
  }
  SECTION("not the policy, for a worker that could not have run the task") {
    CHECK(compute_idle_times(trace)[0] == IdleTimes{5, 3, 0, 0, 0});
    late.committed = late.reserved = late.launched = late.start = 8;
    CHECK(compute_idle_times(trace)[0] == IdleTimes{3, 3, 0, 2, 0});
    late.pinned = Worker{1};
    CHECK(compute_idle_times(trace)[0] == IdleTimes{5, 3, 0, 0, 0});
  }
}

TEST_CASE("a task's wait is split by cause") {
  // Task 1 is ready at 0. Its worker idles until 1 and runs task 0 until 4; each later state lasts longer than the
  // last.
  const Trace trace = make_independent_trace({make_record(0, 1, 1, 1, 4), {0, 6, 10, 15, 21, 22, Worker{0}}});
  CHECK(compute_waits(trace) == std::vector<WaitTimes>{{}, {3, 1, 0, 2, 4, 5, 6}});
  CHECK(compute_waits(test::read_sample_trace())[2] == WaitTimes{0, 0, 0, 0, 0, 1, 0});
}

TEST_CASE("a multi-core task waits for its last worker, and occupies them all") {
  Trace trace =
      make_independent_trace({make_record(0, 0, 0, 0, 1), make_record(1, 0, 0, 0, 4), make_record(0, 0, 1, 4, 6)});
  trace.edit_details(Task{2}).helpers = {Worker{1}};
  CHECK(compute_waits(trace)[2] == WaitTimes{4});
  CHECK(compute_idle_times(trace) == std::vector<IdleTimes>{{0, 0, 0, 0, 0, 3, 0}, {}});
  const RealisedPath path = find_realised_path(trace);
  CHECK(path.steps.front().index == 1);
  CHECK(path.kernel_time == 6);
  CHECK(sum_rows(diff_traces(trace, trace).workers, 0) == 6);
}

TEST_CASE("a failed attempt and an outage are on the critical path") {
  // The first attempt fails at 2, its worker is down until 5, and the other worker is down from 0 on.
  Trace trace = make_independent_trace({make_record(0, 2, 5, 5, 9)});
  trace.attempts.push_back({{Task{0}, make_record(0, 0, 0, 0, 2), true}});
  trace.outages = {{Worker{0}, 2, 5}, {Worker{1}, 0}};
  const RealisedPath path = find_realised_path(trace);
  CHECK(std::array{path.attempt_time, path.down_time, path.kernel_time, path.waiting_time, path.overhead_time} ==
        std::array<Seconds, 5>{2, 3, 4, 0, 0});
  CHECK(compute_waits(trace) == std::vector<WaitTimes>{{0, 0, 3}, {}});
  CHECK(compute_idle_times(trace) == std::vector<IdleTimes>{{0, 0, 0, 0, 0, 0, 3}, {0, 0, 0, 0, 0, 0, 9}});
}

TEST_CASE("the critical path starts at the release that delayed it") {
  Trace trace = make_independent_trace({make_record(0, 0, 0, 0, 1), make_record(0, 5, 6, 6, 8)});
  trace.edit_details(Task{1}).release_time = 5;
  const RealisedPath path = find_realised_path(trace);
  CHECK(path.steps.size() == 1);
  CHECK(std::array{path.release_time, path.waiting_time, path.kernel_time} == std::array<Seconds, 3>{5, 1, 2});
}

TEST_CASE("a worker is not left idle by the policy for a task whose costs forbid it") {
  Trace trace = make_independent_trace({make_record(0, 0, 0, 0, 3), make_record(0, 0, 3, 3, 4)});
  CHECK(compute_idle_times(trace)[1] == IdleTimes{1, 0, 0, 3});
  trace.kernels[0].costs = {1, never};
  CHECK(compute_idle_times(trace)[1] == IdleTimes{4});
}

TEST_CASE("both time breakdowns of a diff sum to the makespans, with no negative part") {
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    INFO("seed " << seed);
    const Trace a = test::make_random_trace(seed, test::CompletionOrder::timed);
    const Trace b = test::make_random_trace(seed, test::CompletionOrder::shuffled);
    const TraceDiff found = diff_traces(a, b);
    CHECK(found.has_same_graph);
    for (const auto& rows : {found.workers, found.path}) {
      CHECK(sum_rows(rows, 0) == Approx(a.makespan).epsilon(1e-9));
      CHECK(sum_rows(rows, 1) == Approx(b.makespan).epsilon(1e-9));
      CHECK(std::ranges::all_of(rows, [](const DiffRow& row) { return std::ranges::min(row.values) > -1e-12; }));
    }
    CHECK(!diff_traces(a, a).first_decision);
    check_wait_sums(a);
    const auto memory_usage = compute_memory_usage(a);
    for (std::size_t memory = 0; memory < memory_usage.size(); ++memory) {
      CHECK(std::ranges::max(memory_usage[memory], {}, &MemoryUsage::bytes).bytes <= a.memories[memory].capacity);
    }
  }
}

TEST_CASE("the breakdowns of a run with cores, jobs and failures sum to its makespan and its waits") {
  std::size_t attempt_count = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    INFO("seed " << seed);
    const auto [machine, graph, settings] = test::make_feature_case(seed, 1);
    const Costs costs(graph, machine);
    const Problem problem{graph, machine, costs, test::make_random_action_policy(), settings};
    const Trace trace = make_trace(graph, machine, test::run_scripted(problem, test::CompletionOrder::shuffled, seed),
                                   {.backend = "sim", .settings = settings});
    attempt_count += trace.attempts.size();
    const TraceDiff found = diff_traces(trace, trace);
    for (const auto& rows : {found.workers, found.path}) {
      CHECK(sum_rows(rows, 0) == Approx(get_run_duration(trace)).epsilon(1e-9));
      CHECK(std::ranges::all_of(rows, [](const DiffRow& row) { return row.values[0] > -1e-12; }));
    }
    check_wait_sums(trace);
    const auto memory_usage = compute_memory_usage(trace);
    for (std::size_t memory = 0; memory < memory_usage.size(); ++memory) {
      CHECK(std::ranges::max(memory_usage[memory], {}, &MemoryUsage::bytes).bytes <= trace.memories[memory].capacity);
    }
  }
  CHECK(attempt_count > 0);
}

TEST_CASE("the Perfetto and CSV exports hold every task, and its name as text") {
  const test::TemporaryDirectory directory;
  const auto events = nlohmann::json::parse(read_text(test::export_sample(directory, "perfetto")))["traceEvents"];
  const auto slices = std::ranges::count_if(events, [](const auto& event) { return event["ph"] == "X"; });
  const auto first = std::ranges::find_if(events, [](const auto& event) { return event["name"] == "</script><b>"; });
  CHECK(slices == 8);
  REQUIRE(first != events.end());
  CHECK((*first)["ts"] == 1e6);
  CHECK((*first)["dur"] == 2e6);

  CHECK_THAT(
      read_text(test::export_sample(directory, "csv")),
      ContainsSubstring("1,\"'=1+1, \"\"quoted\"\" &lt; # \\\",f,gpu0,cuda,3,,4,6,2,,200\n2,\"two\nlines\",g,cpu0"));
  CHECK_THAT(read_text(test::export_sample(directory, "csv-transfers")),
             ContainsSubstring("2,z,100,ram,gpu0,demand,,9,10\n"));
  CHECK_THROWS_WITH(test::export_sample(directory, "pajé"), ContainsSubstring("did you mean 'paje'"));
}

TEST_CASE("diff names the first decision that differs") {
  Trace moved = test::read_sample_trace();
  moved.tasks[3].worker = Worker{1};
  const TraceDiff found = diff_traces(test::read_sample_trace(), moved);
  CHECK(found.first_decision.value().task == 3);
  CHECK_THAT(found.first_decision.value().text, ContainsSubstring("assigned d to"));
  CHECK(found.same_worker_count == 3);
}
