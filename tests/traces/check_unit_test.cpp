#include "samples.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"
#include "verdicts.hpp"

#include <cmath>

using namespace schedlab;
using test::expect_legal;
using test::expect_violation;

namespace {

constexpr Memory ram{0};
constexpr Memory gpu{1};
constexpr Datum x{0};
constexpr Datum y{1};
constexpr Datum z{2};

// Builds a trace on the sample's machine and data. Worker 0 is the GPU, and worker 1 the CPU.
struct TraceBuilder {
  Trace trace = test::read_sample_trace();

  TraceBuilder() {
    trace.tasks.clear();
    trace.transfers.clear();
    trace.evictions.clear();
    trace.makespan = 0;
    trace.has_task_order = true;
  }
  TraceTask& add_task(std::uint32_t worker, Seconds start, Seconds end, std::vector<Datum> reads,
                      std::vector<Datum> writes) {
    TraceTask& added = trace.tasks.emplace_back();
    added.name = "t";
    added.worker = Worker{worker};
    added.start = start;
    added.end = end;
    added.order = static_cast<std::uint32_t>(trace.tasks.size());
    added.reads = std::move(reads);
    added.writes = std::move(writes);
    trace.makespan = std::max(trace.makespan, end);
    return added;
  }
  void add_transfer(Datum datum, Memory from, Seconds start, Seconds end) {
    trace.transfers.push_back({datum, from, from == ram ? gpu : ram, TransferCause::demand, start, end});
  }
  void add_eviction(Datum datum, Seconds time) { trace.evictions.push_back({datum, gpu, time, false}); }
};

} // namespace

TEST_CASE("each corruption of a legal trace is detected and named") {
  Trace trace = test::read_sample_trace();
  expect_legal(trace);
  SECTION("a broken dependency") {
    trace.tasks[2].end = 10.5;
    expect_violation(trace, Rule::dependency,
                     "task 3 (d) starts at 10, before its predecessor task 2 (c) ends at 10.5");
  }
  SECTION("a conflict that no edge states") {
    trace.tasks[2].writes = {x};
    expect_violation(trace, Rule::dependency, "conflict on datum 0 (x)");
  }
  SECTION("an overlap on a worker") {
    trace.tasks[2].worker = Worker{0};
    expect_violation(trace, Rule::overlap, "on gpu0");
  }
  SECTION("a read of an invalidated replica") {
    trace.transfers.erase(trace.transfers.begin() + 1);
    expect_violation(trace, Rule::stale_read, "task 2 (c) reads datum 0 (x) at 4 in ram");
  }
  SECTION("a read of a replica whose transfer has not ended") {
    trace.transfers[1].end = std::nextafter(4.0, 5.0);
    expect_violation(trace, Rule::stale_read, "task 2 (c)");
  }
  SECTION("a transfer while its datum is written") {
    trace.transfers[1].start = 2;
    expect_violation(trace, Rule::stale_read, "written and transferred at once");
  }
  SECTION("a read of a datum that has no value") {
    trace.data[z].home = no_memory;
    expect_violation(trace, Rule::stale_read, "transfer 3 reads datum 2 (z)");
  }
  SECTION("memory over capacity") {
    trace.evictions.clear();
    expect_violation(trace, Rule::capacity,
                     "at 9, datum 2 (z) raises the allocation in gpu0 to 300 bytes, over its capacity of 200");
  }
  SECTION("memory one byte short") {
    trace.memories[gpu].capacity = 199;
    expect_violation(trace, Rule::capacity, "at 3");
  }
  SECTION("an eviction of the last replica") {
    trace.evictions = {{y, gpu, 7, false}};
    expect_violation(trace, Rule::eviction, "the last valid replica");
  }
  SECTION("an eviction of an operand in use") {
    trace.evictions[0].time = 5;
    expect_violation(trace, Rule::eviction, "in use until 6");
  }
  SECTION("an eviction of an absent replica") {
    trace.evictions.push_back({x, gpu, 7, false});
    expect_violation(trace, Rule::eviction, "holds no valid replica");
  }
  SECTION("a task that never ran") {
    trace.tasks[2].start = -1;
    expect_violation(trace, Rule::missing_task, "task 2 (c) never ran");
  }
  SECTION("a dropped record") {
    trace.stated_task_count = 4;
    trace.tasks.pop_back();
    trace.makespan = 9;
    expect_violation(trace, Rule::missing_task, "the run had 4 tasks, and the trace lists 3");
  }
  SECTION("an edge from a missing task") {
    trace.tasks[3].deps = {Task{4}};
    expect_violation(trace, Rule::missing_task, "tasks[3].deps");
  }
  SECTION("a task that ends before it starts") {
    trace.tasks[2].end = 3;
    expect_violation(trace, Rule::time, "task 2 (c) ends at 3, before it starts at 4");
  }
  SECTION("a task that starts before it is ready") {
    trace.tasks[2].ready = 5;
    expect_violation(trace, Rule::time, "task 2 (c) starts at 4, before it is ready at 5");
  }
  SECTION("a transfer that ends before it starts") {
    trace.transfers[1].end = 2;
    expect_violation(trace, Rule::time, "transfer 1 of datum 0 (x) ends at 2, before it starts at 3");
  }
  SECTION("a transfer with no end") {
    trace.transfers[1].end = -1;
    expect_violation(trace, Rule::time, "transfer 1 of datum 0 (x) has no end");
  }
  SECTION("a wrong makespan") {
    trace.makespan = 11;
    expect_violation(trace, Rule::time, "ends at 12");
  }
  SECTION("a write-back that was claimed and not made") {
    trace.run.settings.write_back = true;
    expect_violation(trace, Rule::stale_read, "is never written back to ram");
  }
  SECTION("a task where it may not run") {
    trace.tasks[0].pinned = Worker{1};
    trace.kernels[1].on_cpu = false;
    expect_violation(trace, Rule::placement, "pinned");
    expect_violation(trace, Rule::placement, "no code");
  }
  SECTION("a failed run") {
    trace.run.status = "the kernel threw";
    static_cast<TaskRecord&>(trace.tasks[3]) = {.ready = 9};
    expect_violation(trace, Rule::incomplete, "after 3 of 4 tasks: the kernel threw");
    CHECK(check_trace(trace).get_status() == std::string("incomplete"));
  }
}

TEST_CASE("events at one instant are legal if some order of them is") {
  TraceBuilder builder;
  SECTION("a value goes to the GPU and back in zero time") {
    builder.add_transfer(x, ram, 1, 1);
    builder.add_task(0, 1, 1, {x}, {x});
    builder.add_transfer(x, gpu, 1, 1);
    builder.add_task(1, 1, 1, {x}, {x});
    expect_legal(builder.trace);
    builder.trace.transfers.pop_back();
    expect_violation(builder.trace, Rule::stale_read, "task 1");
  }
  SECTION("one transfer cannot serve two values") {
    builder.add_transfer(x, ram, 1, 1);
    builder.add_task(0, 1, 1, {x}, {});
    builder.add_task(1, 1, 1, {x}, {x});
    builder.add_task(0, 1, 1, {x}, {});
    expect_violation(builder.trace, Rule::stale_read, "task 2");
    builder.add_transfer(x, ram, 1, 1);
    expect_legal(builder.trace);
  }
  SECTION("a write-back and eviction may come before or after a write, but not both") {
    builder.add_task(0, 0, 1, {}, {x});
    builder.add_task(0, 1, 1, {}, {x});
    builder.add_transfer(x, gpu, 1, 1);
    builder.add_eviction(x, 1);
    TraceTask& reader = builder.add_task(0, 2, 3, {x}, {});
    expect_legal(builder.trace);
    reader.worker = Worker{1};
    expect_legal(builder.trace);
    builder.add_task(0, 4, 5, {x}, {});
    expect_violation(builder.trace, Rule::stale_read, "task 3");
  }
  SECTION("a worker's order must agree with the dependencies") {
    builder.add_task(1, 1, 1, {}, {});
    builder.add_task(1, 1, 1, {}, {}).deps = {Task{0}};
    expect_legal(builder.trace);
    builder.trace.tasks[1].order = 0;
    expect_violation(builder.trace, Rule::dependency, "no order of the tasks at time 1");
  }
  SECTION("a worker's order must agree with the conflicts") {
    builder.add_task(1, 1, 1, {}, {x});
    builder.add_task(1, 1, 1, {x}, {}).order = 0;
    expect_violation(builder.trace, Rule::dependency, "no order");
  }
  SECTION("a zero-duration task cannot run inside another") {
    builder.add_task(1, 0, 2, {}, {});
    builder.add_task(1, 1, 1, {}, {});
    expect_violation(builder.trace, Rule::overlap, "on cpu0");
  }
  SECTION("a zero-duration task needs an allocation for all its operands") {
    for (const Datum datum : {x, y, z}) {
      builder.add_transfer(datum, ram, 1, 1);
      builder.add_task(0, 1, 1, {datum}, {});
      builder.add_eviction(datum, 1);
    }
    expect_legal(builder.trace);
    builder.trace.tasks[0].reads = {x, y, z};
    expect_violation(builder.trace, Rule::capacity, "300 bytes");
  }
}

TEST_CASE("commuting tasks may swap but not overlap") {
  TraceBuilder builder;
  builder.trace.workers[0] = {"cpu1", "cpu", ram};
  builder.add_task(0, 2, 3, {x}, {x}).operands = {{x, Mode::commute}};
  builder.add_task(1, 0, 2, {x}, {x}).operands = {{x, Mode::commute}};
  expect_legal(builder.trace);
  SECTION("overlapping") {
    builder.trace.tasks[1].end = 2.5;
    expect_violation(builder.trace, Rule::dependency, "conflict");
  }
  SECTION("with one that does not commute") {
    builder.trace.tasks[1].operands.clear();
    expect_violation(builder.trace, Rule::dependency, "conflict");
  }
}

TEST_CASE("each partial value is merged exactly once") {
  TraceBuilder builder;
  const Datum partial{3};
  builder.trace.data.push_back({{"x@cpu0", 100, no_memory}, x, Worker{1}});
  builder.add_task(1, 1, 2, {partial}, {partial}).operands = {{x, Mode::reduce}};
  builder.add_task(1, 0, 1, {}, {partial}).operands = {{x, Mode::reduce}};
  builder.add_task(1, 2, 3, {x, partial}, {x}).operands = {{x, Mode::merge}};
  builder.trace.evictions.push_back({partial, ram, 4, true});
  expect_legal(builder.trace);
  SECTION("left out") {
    builder.trace.tasks[2].reads = {x};
    expect_violation(builder.trace, Rule::reduction, "never merged");
  }
  SECTION("overwritten") {
    builder.trace.tasks[0].reads = {};
    expect_violation(builder.trace, Rule::reduction,
                     "the contribution of task 1 (t) to datum 3 (x@cpu0) is never merged");
  }
  SECTION("twice") {
    builder.add_task(1, 3, 4, {x, partial}, {x}).operands = {{x, Mode::merge}};
    expect_violation(builder.trace, Rule::reduction, "merged before");
  }
  SECTION("discarded too soon") {
    builder.trace.evictions[0].time = 2;
    expect_violation(builder.trace, Rule::stale_read, "task 2");
  }
  SECTION("with no instance at all") {
    builder.trace.tasks[1].writes = {};
    expect_violation(builder.trace, Rule::reference, "task 1");
  }
}

TEST_CASE("the application reads only the home replica, and its write invalidates the others") {
  Trace trace = test::read_sample_trace();
  trace.host_accesses = {{x, true, 9}};
  expect_legal(trace);
  trace.host_accesses = {{y, false, 9}};
  expect_violation(trace, Rule::stale_read, "the application reads datum 1 (y)");
  trace.host_accesses = {{y, true, 9}};
  expect_violation(trace, Rule::stale_read, "task 3 (d) reads datum 1 (y)");
  trace.host_accesses = {{x, true, 8}};
  expect_violation(trace, Rule::stale_read, "at once");
}

// Every demand transfer is needed by a committed task or by a further hop, so a trace without it is illegal.
TEST_CASE("in random runs, dropping any demand transfer or moving any task before a predecessor is detected") {
  std::size_t corruption_count = 0;
  for (std::uint64_t seed = 2; seed <= 120; seed += 2) {
    INFO("seed " << seed);
    const Trace legal = test::make_random_trace(seed, test::CompletionOrder::timed);
    expect_legal(legal);
    Random random(seed);
    for (int trial = 0; trial < 5 && !legal.transfers.empty(); ++trial) {
      Trace trace = legal;
      const auto transfer = trace.transfers.begin() + static_cast<std::ptrdiff_t>(random.below(trace.transfers.size()));
      if (transfer->cause == TransferCause::demand) {
        trace.transfers.erase(transfer);
        CHECK(!check_trace(trace).is_legal());
        ++corruption_count;
      }
      trace = legal;
      TraceTask& task = trace.tasks[random.below(trace.tasks.size())];
      if (!task.deps.empty() && trace.tasks[task.deps[0]].end > 0) {
        task.ready = task.start = std::nextafter(trace.tasks[task.deps[0]].end, 0.0);
        CHECK(check_trace(trace).has_violation(Rule::dependency));
        ++corruption_count;
      }
    }
  }
  CHECK(corruption_count > 200);
}
