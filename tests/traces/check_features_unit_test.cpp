#include "feature_samples.hpp"
#include "samples.hpp"
#include "traces/power.hpp"
#include "verdicts.hpp"

using namespace schedlab;
using test::expect_legal;
using test::expect_violation;

TEST_CASE("each corruption of cores, RAM, release times, overheads or energy is detected and named") {
  Trace trace = test::read_demand_sample();
  expect_legal(trace);
  TaskDetails& wide = trace.task_details[0];
  TaskDetails& flexible = trace.task_details[2];
  SECTION("a rigid task with too few cores") {
    wide.helpers.clear();
    expect_violation(trace, Rule::cores, "task 0 (wide) has a core count of 1, and requires 2");
  }
  SECTION("a moldable task with too many cores") {
    flexible.demand.max_cores = 2;
    expect_violation(trace, Rule::cores, "has a core count of 3");
  }
  SECTION("cores on two hosts") {
    wide.helpers = {Worker{3}};
    expect_violation(trace, Rule::cores, "c3, which is not a CPU worker of h0");
  }
  SECTION("a core that is listed twice") {
    wide.helpers = {Worker{0}};
    expect_violation(trace, Rule::cores, "lists c0 twice");
  }
  SECTION("a task on another task's helper") {
    trace.tasks[1].worker = Worker{1};
    expect_violation(trace, Rule::overlap, "on c1, task 1 (small) starts at 1.5 while task 0 (wide) runs until 5");
  }
  SECTION("a moldable task with the duration of another core count") {
    flexible.helpers.pop_back();
    expect_violation(
        trace, Rule::duration,
        "takes 3 s on c0 with 2 cores when scaled to the initial pstate, and the trace's costs give 3.75 s");
  }
  SECTION("a task that ignores a change of pstate") {
    trace.tasks[2].end = trace.makespan = 10;
    expect_violation(trace, Rule::duration, "takes 2 s");
  }
  SECTION("RAM one byte short") {
    ++wide.demand.memory;
    expect_violation(trace, Rule::ram, "at 1.5, task 1 (small) raises the demand for RAM on h0 to 11 bytes");
  }
  SECTION("a start before the task's release time") {
    trace.task_details[1].release_time = 2;
    expect_violation(trace, Rule::release, "task 1 (small) starts at 1.5, before its release time of 2");
  }
  SECTION("a task that is ready before its job arrives") {
    trace.jobs[1].release_time = 6.5;
    expect_violation(trace, Rule::release, "task 2 (flexible) is ready at 6");
  }
  SECTION("a prefetch before the job arrives") {
    trace.transfers[0].start = 5;
    expect_violation(trace, Rule::release, "starts at 5, before its job arrives at 6");
  }
  SECTION("a task of no job") {
    flexible.job = Job{2};
    expect_violation(trace, Rule::reference, "tasks[2].job");
  }
  SECTION("an overhead that is too short") {
    trace.machine.value().overheads.task_overhead = 1.25;
    expect_violation(trace, Rule::overhead, "task 0 (wide) starts 1 s after it could have");
  }
  SECTION("two starts within the dispatch interval") {
    trace.machine.value().overheads.dispatch_interval = 0.6;
    expect_violation(trace, Rule::overhead, "task 1 (small) starts 0.5 s after task 0 (wide)");
  }
  SECTION("an energy that is 0.1 J too low") {
    trace.energy.hosts = 1649.9;
    expect_violation(trace, Rule::energy, "host_energy is 1649.9 J, and the machine's power model gives 1650 J");
  }
  SECTION("an energy of GPUs that the machine lacks") {
    trace.energy.gpus = 1;
    expect_violation(trace, Rule::energy, "gpu_energy is 1 J");
  }
  SECTION("a wrong power step") {
    trace.power[1].power = 150;
    expect_violation(trace, Rule::energy, "the integral of \"power\" is 1635 J");
  }
  SECTION("a pstate that the host lacks") {
    trace.pstate_changes[0].pstate = 2;
    expect_violation(trace, Rule::reference, "pstate_changes[0].pstate");
  }
  SECTION("outages and a state profile") {
    Machine& machine = trace.machine.value();
    trace.outages = {{Worker{3}, 2, 4}};
    expect_violation(trace, Rule::outage, "c3 goes down at 2 on a machine that has no failures");
    machine.failures = {100, 3};
    expect_violation(trace, Rule::outage, "c3 is down from 2 to 4, and repair_time is 3");
    machine.failures = {};
    machine.state_profiles = {{Memory{1}, {{2, false}, {4, true}}}};
    expect_legal(trace);
    machine.state_profiles[0].period = 7;
    expect_violation(trace, Rule::outage, "the state profile has c3 down from 9 to 11");
  }
}

TEST_CASE("each corruption of attempts, outages or recomputation is detected and named") {
  Trace trace = test::read_failure_sample();
  expect_legal(trace);
  const auto erase_attempt = [&](std::ptrdiff_t index) { trace.attempts.erase(trace.attempts.begin() + index); };
  SECTION("a task that continues on a worker that is down") {
    trace.attempts[0].record.end = 7;
    expect_violation(trace, Rule::outage,
                     "attempt 0 of task 2 (c) holds c1 from 5 to 7, and that is down from 6 to 20");
  }
  SECTION("a commit to a worker that is down") {
    trace.outages.push_back({Worker{0}, 4, 5});
    trace.attempts[1].record.committed = 4.5;
    expect_violation(trace, Rule::outage, "holds c0 from 4.5 to 8");
  }
  SECTION("an attempt that fails without a cause") {
    trace.attempts[0].record.end = 5.5;
    expect_violation(trace, Rule::outage, "fails at 5.5, when none of its workers goes down");
  }
  SECTION("outages that overlap") {
    trace.outages.push_back({Worker{1}, 19, 21});
    expect_violation(trace, Rule::outage, "overlaps another");
  }
  SECTION("an attempt that overlaps a task") {
    trace.attempts[0].record.start = 4;
    expect_violation(trace, Rule::overlap, "attempt 0 of task 2 (c) starts at 4 while task 1 (b) runs until 5");
  }
  SECTION("a recomputation under keep_data") {
    trace.run.settings.failure_model = FailureModel::keep_data;
    expect_violation(trace, Rule::recomputation, "before any failure under lose_data");
  }
  SECTION("a recomputation that skips an update") {
    erase_attempt(1);
    expect_violation(trace, Rule::recomputation,
                     "needs the output of task 0 (a), but the datum holds its initial value");
  }
  SECTION("a read of an intermediate value") {
    erase_attempt(2);
    expect_violation(trace, Rule::recomputation,
                     "task 2 (c) reads datum 0 (x) at 10 and needs the output of task 1 (b), but the datum holds the "
                     "output of task 0 (a)");
  }
  SECTION("an update that is applied twice") {
    trace.reloads.clear();
    expect_violation(trace, Rule::recomputation,
                     "needs its initial value, but the datum holds the output of task 1 (b)");
  }
  SECTION("a reload outside the datum's home") {
    trace.reloads[0].memory = Memory{1};
    expect_violation(trace, Rule::recomputation, "which is not its home");
  }
  SECTION("a read from a memory that has failed, whose loss the trace omits") {
    trace.attempts.resize(1);
    trace.lost_replicas.clear();
    trace.reloads.clear();
    trace.transfers.push_back({Datum{0}, Memory{1}, Memory{0}, TransferCause::demand, 7, 8});
    expect_violation(trace, Rule::stale_read, "transfer 1 reads datum 0 (x) at 7 in h1");
    trace.transfers[1].start = 5;
    expect_violation(trace, Rule::outage, "although h1 lost its contents at 6");
    trace.run.settings.failure_model = FailureModel::keep_data;
    expect_legal(trace);
  }
  SECTION("a result that is lost and not recomputed") {
    trace.outages.push_back({Worker{0}, 14, 15});
    TraceTask& last = trace.tasks.emplace_back();
    static_cast<TaskRecord&>(last) = {.start = 20, .end = 21, .worker = Worker{1}};
    trace.makespan = 21;
    expect_violation(trace, Rule::recomputation, "datum 1 (y) is a result, which is lost at 14 and never recomputed");
  }
}

TEST_CASE("after a loss, a merge must read each contribution exactly once") {
  Trace trace = test::parse_trace_text(R"({"format": "schedlab-trace", "version": 2,
"run": {"backend": "sim", "status": "ok", "makespan": 6, "failure_model": "lose_data"},
"memories": [{"name": "h0"}, {"name": "h1"}],
"workers": [{"name": "c0", "kind": "cpu", "memory": 0}, {"name": "c1", "kind": "cpu", "memory": 1}],
"data": [{"name": "sum", "bytes": 1, "home": 0, "merge": 0}, {"name": "sum@c0", "bytes": 1, "origin": 0, "worker": 0},
         {"name": "sum@c1", "bytes": 1, "origin": 0, "worker": 1}],
"tasks": [
{"name": "a", "kernel": "f", "operands": [0], "modes": ["reduce"], "writes": [1], "worker": 0, "start": 0, "end": 3},
{"name": "b", "kernel": "f", "operands": [0], "modes": ["reduce"], "writes": [2], "worker": 1, "start": 0, "end": 1},
{"name": "merge", "kernel": "f", "deps": [0, 1], "operands": [0], "modes": ["merge"], "reads": [0, 1], "writes": [0],
 "worker": 0, "start": 5, "end": 6}],
"attempts": [{"task": 1, "outcome": "recomputed", "reads": [1], "writes": [1], "worker": 0, "start": 3, "end": 4}],
"outages": [{"worker": 1, "down": 2}]})");
  expect_legal(trace);
  SECTION("a lost contribution that is not recomputed") { trace.attempts.clear(); }
  SECTION("a recomputation that overwrites another contribution") { trace.attempts[0].reads.clear(); }
  SECTION("a contribution that is recomputed twice") {
    trace.attempts.push_back(trace.attempts[0]);
    trace.attempts[1].record.start = 4;
    trace.attempts[1].record.end = 5;
  }
  expect_violation(trace, Rule::reduction,
                   "task 2 (merge) does not merge each of the 2 contributions to datum 0 (sum) once");
}

TEST_CASE("a trace with cores, jobs, power and failures is written and read without loss") {
  for (const Trace& trace : {test::read_demand_sample(), test::read_failure_sample()}) {
    const std::string text = test::serialise_trace(trace);
    const Trace copy = test::parse_trace_text(text);
    CHECK_THAT(text, ContainsSubstring(R"("version":2)"));
    CHECK(test::serialise_trace(copy) == text);
    CHECK(copy.task_details == trace.task_details);
    CHECK(copy.energy.get_total() == trace.energy.get_total());
    CHECK(copy.attempts.size() == trace.attempts.size());
    expect_legal(copy);
  }
  CHECK_THAT(test::serialise_trace(test::read_sample_trace()), ContainsSubstring(R"("version":1)"));
  const Graph graph = make_graph_from_trace(test::read_demand_sample());
  CHECK(graph.get_demand(Task{2}) == TaskDemand{2, 3, true, 0.25});
  CHECK(graph[graph.get_job(Task{2})].requested_time == 9);
}

TEST_CASE("fewer power steps keep the energy") {
  const Trace trace = test::read_demand_sample();
  const std::vector<PowerStep> steps = limit_step_count(compute_power_profile(trace).steps, trace.makespan, 3);
  REQUIRE(steps.size() == 3);
  CHECK(steps[0].power == (100 + 90 + 420 + 90) / 4.0);
  CHECK(steps[2].power == 90);
  CHECK(integrate_power(steps, trace.makespan) == 1650);
}

TEST_CASE("the exports show cores, jobs, power, attempts and outages") {
  const test::TemporaryDirectory directory;
  const auto check_export = [&](const Trace& trace, const std::string& format,
                                std::initializer_list<const char*> parts) {
    export_trace(trace, format, directory / format);
    for (const char* part : parts) {
      CHECK_THAT(read_text(directory / format), ContainsSubstring(part));
    }
  };
  const Trace demands = test::read_demand_sample();
  check_export(demands, "csv-attempts", {"\n0,wide,0,completed,c0 c1,2,6,,0,0,,1,5,4\n", ",backfilled,"});
  check_export(demands, "csv-jobs", {"\n0,early,,0,1,5,5\n1,late,u,6,7,12,6\n"});
  check_export(
      demands, "perfetto",
      {R"("name":"wide","pid":1,"tid":2)", R"({"watts":210})", R"("ph":"b","name":"late")", R"({"pstate":1})"});
  check_export(demands, "paje", {"5 1 T c1 \"f\" \"wide\"", " P c7 210", "7 8 S c5 1"});
  check_export(demands, "dot", {"3 cores\\njob late"});
  const Trace failures = test::read_failure_sample();
  check_export(failures, "csv-attempts", {"\n2,c,,failed,c1,1,0,,0,,,5,6,1\n", ",recomputed,c0,1,0,x is lost,"});
  check_export(failures, "perfetto", {"c (failed)", "a (recomputed)", R"("name":"down","pid":1,"tid":2)"});
  check_export(failures, "paje", {"6 6 T c1\n5 6 T c1 down down"});
  check_export(failures, "dot", {"2 attempts"});
  CHECK_THROWS_WITH(export_trace(failures, "csv-jobs", directory / "jobs"), ContainsSubstring("this trace has none"));
}
