#include "sched/engine/worked_case.hpp"

using namespace schedlab;
using namespace schedlab::test;

namespace {

TaskSpec make_moldable_spec(std::uint32_t max_core_count, double serial_fraction) {
  return {.kernel = {}, .demand = {1, max_core_count, true, serial_fraction}};
}

TaskSpec make_memory_spec(Bytes bytes) { return {.kernel = {}, .demand = {.memory = bytes}}; }

// Adds the worker with id `worker_id` to each task that can have several cores.
template <std::uint32_t worker_id> class WorkerAddingPolicy final : public LoggingPolicy {
public:
  using LoggingPolicy::LoggingPolicy;
  void ready(Task task, Worker released_by) override {
    if (graph().get_demand(task).max_cores > 1) {
      context().add_worker(task, Worker{worker_id});
      context().set_reason(task, "added a worker");
    }
    LoggingPolicy::ready(task, released_by);
  }
};

} // namespace

TEST_CASE("a rigid task claims cores as they become idle, and later tasks do not overtake it") {
  WorkedCase run(1, 3);
  run.add_task("a", 1);
  run.add_task("b", 4);
  run.add_task("wide", 2, make_rigid_spec(3));
  run.add_task("c", 1);
  const Record record = run.simulate_run();
  CHECK(run.format_schedule(record) == Lines{"a 0-1 w0", "b 0-4 w1", "wide 4-6 w2+w0+w1", "c 6-7 w2"});
  CHECK(record.busy == std::vector<Seconds>{3, 6, 3});
}

TEST_CASE("the cores of a task belong to one host") {
  WorkedCase run(2, 2);
  run.add_task("a", 3, make_rigid_spec(2));
  run.add_task("b", 5, make_rigid_spec(2));
  SECTION("two tasks run side by side") {
    CHECK(run.format_schedule(run.simulate_run()) == Lines{"a 0-3 w0+w1", "b 0-5 w2+w3"});
  }
  SECTION("a task that is wider than every host is refused") {
    run.add_task("c", 1, make_rigid_spec(3));
    CHECK_THROWS_WITH(run.simulate_run(), ContainsSubstring("task c cannot run") && ContainsSubstring("needs 3 cores"));
  }
}

TEST_CASE("a moldable task follows Amdahl's law on its share of the idle cores") {
  WorkedCase run(1, 4);
  run.add_task("a", 16, make_moldable_spec(8, 0.25));
  SECTION("alone it gets the host: 16 * (1/4 + 3/4 / 4) = 7") {
    CHECK(run.format_schedule(run.simulate_run()) == Lines{"a 0-7 w0+w1+w2+w3"});
  }
  SECTION("two get half each: 16 * (1/4 + 3/4 / 2) = 10, and 6 / 2 = 3") {
    run.add_task("b", 6, make_moldable_spec(8, 0));
    CHECK(run.format_schedule(run.simulate_run()) == Lines{"a 0-10 w0+w1", "b 0-3 w2+w3"});
  }
}

TEST_CASE("a policy can name the workers of a task") {
  WorkedCase run(2, 3);
  run.add_task("a", 2);
  run.add_task("b", 8, make_moldable_spec(3, 0));
  SECTION("the task waits for a named worker that is busy") {
    const Record record = run.simulate_run<WorkerAddingPolicy<0>>();
    CHECK(run.format_schedule(record) == Lines{"a 0-2 w0", "b 2-6 w1+w0"});
    REQUIRE(record.reasons.size() == 1);
    CHECK(record.reasons[0].text == "added a worker");
  }
  SECTION("a worker of another host fails the run") {
    CHECK(run.simulate_run<WorkerAddingPolicy<3>>().failure ==
          "policy fifo gave task b to w1, but its added worker w3 has another memory or class");
  }
}

TEST_CASE("RAM is granted in commit order") {
  WorkedCase run(1, 4);
  run.machine.memory_list[0].ram_capacity = 10;
  run.add_task("a", 2, make_memory_spec(6));
  run.add_task("large", 3, make_memory_spec(10));
  run.add_task("small", 1, make_memory_spec(4));
  run.add_task("none", 1);
  SECTION("a demand that would fit waits behind an earlier one") {
    CHECK(run.format_schedule(run.simulate_run()) == Lines{"a 0-2 w0", "none 0-1 w3", "large 2-5 w1", "small 5-6 w2"});
  }
  SECTION("a demand above the capacity is refused") {
    run.add_task("huge", 1, make_memory_spec(11));
    CHECK_THROWS_WITH(run.simulate_run(), ContainsSubstring("task huge") && ContainsSubstring("11 bytes"));
  }
}

TEST_CASE("a change of pstate rescales the running task, and the energy follows it") {
  class ThrottlingPolicy final : public LoggingPolicy {
  public:
    using LoggingPolicy::LoggingPolicy;
    void finished(Task /*task*/, Worker /*worker*/) override { context().set_pstate(Memory{0}, 1); }
  };
  WorkedCase run(1, 2);
  run.machine.memory_list[0].core_count = 2;
  run.machine.memory_list[0].pstates = {{1, HostWattage{50, 100, 200}}, {0.5, HostWattage{20, 40, 80}}};
  run.add_task("a", 1);
  run.add_task("b", 4);
  const Record record = run.simulate_run<ThrottlingPolicy>();
  CHECK(run.format_schedule(record) == Lines{"a 0-1 w0", "b 0-7 w1"});
  CHECK(record.energy.get_total() == 1 * 200 + 6 * (40 + 0.5 * (80 - 40)));
}
