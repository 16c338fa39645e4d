#include "sched/engine/worked_case.hpp"

using namespace schedlab;
using namespace schedlab::test;

TEST_CASE("a task that a failure aborts runs again, and the policy hears of each step") {
  WorkedCase run(2, 1);
  run.add_outage(Memory{0}, 3, 6);
  run.add_task("a", 5);
  run.add_task("b", 4);
  const Record record = run.simulate_run();
  CHECK(run.format_schedule(record) == Lines{"a 0-3 w0!", "b 0-4 w1", "a 4-9 w1"});
  CHECK(run.log ==
        Lines{"0 ready a", "0 ready b", "3 down w0", "3 aborted a on w0", "3 ready a", "6 up w0", "9 run finished"});
  CHECK(record.failed_attempt_count == 1U);
  CHECK(record.lost_work == 3);
}

TEST_CASE("a task that ends at the time of a failure is not lost") {
  WorkedCase run(1, 1);
  run.add_outage(Memory{0}, 2, 5);
  run.add_task("a", 2);
  run.add_task("b", 1);
  const Record record = run.simulate_run();
  CHECK(run.format_schedule(record) == Lines{"a 0-2 w0", "b 5-6 w0"});
  CHECK(record.failed_attempt_count == 0U);
}

TEST_CASE("the lost work of a multi-core task counts every core") {
  WorkedCase run(1, 3);
  run.add_outage(Memory{0}, 2, 3);
  run.add_task("wide", 4, make_rigid_spec(3));
  const Record record = run.simulate_run();
  CHECK(run.format_schedule(record) == Lines{"wide 0-2 w0+w1+w2!", "wide 3-7 w0+w1+w2"});
  CHECK(record.failed_attempt_count == 1U);
  CHECK(record.lost_work == 6);
}

TEST_CASE("a run that failures cannot let finish names the cause") {
  WorkedCase run(1, 1);
  run.add_task("a", 5);
  SECTION("no repair") {
    run.add_outage(Memory{0}, 1, never);
    CHECK_THAT(run.simulate_run().failure, ContainsSubstring("1 of 1 workers (such as w0) are down and never come up"));
  }
  SECTION("no interval between failures is long enough") {
    run.machine.state_profiles = {{Memory{0}, {{1, false}, {2, true}}, 3}};
    CHECK_THAT(run.simulate_run().failure, ContainsSubstring("task a was lost 10000 times"));
  }
}

TEST_CASE("only lose_data recomputes the values of a host that has failed") {
  WorkedCase run(2, 1);
  run.add_outage(Memory{0}, 4, never);
  const Datum x = run.builder.add_datum({"x", 1, no_memory});
  const Datum y = run.builder.add_datum({"y", 1, no_memory});
  run.add_task("a", 1, {}, {{x, Mode::write}});
  run.add_task("b", 2, {}, {{x, Mode::read}, {y, Mode::write}});
  run.add_task("c", 5, {}, {{y, Mode::read}});
  SECTION("keep_data transfers y from the host that is down") {
    const Record record = run.simulate_run();
    CHECK(run.format_schedule(record) == Lines{"a 0-1 w0", "b 1-3 w0", "c 3-4 w0!", "c 5-10 w1"});
    CHECK(record.lost_work == 1);
  }
  SECTION("lose_data repeats both producers") {
    run.settings.failure_model = FailureModel::lose_data;
    const Record record = run.simulate_run();
    CHECK(run.format_schedule(record) ==
          Lines{"a 0-1 w0", "b 1-3 w0", "c 3-4 w0!", "a 4-5 w1", "b 5-7 w1", "c 7-12 w1"});
    CHECK(record.failed_attempt_count == 1U);
    CHECK(record.lost_work == 1 + 1 + 2);
  }
}

TEST_CASE("a lost value is recomputed only if it has no other replica") {
  WorkedCase run(2, 1);
  run.settings.failure_model = FailureModel::lose_data;
  const Datum x = run.builder.add_datum({"x", 2, no_memory});
  run.add_task("a", 1, make_pinned_spec(0), {{x, Mode::write}});
  run.add_task("b", 4, make_pinned_spec(1), {{x, Mode::read}});
  run.add_task("c", 1, make_pinned_spec(1), {{x, Mode::read}});
  SECTION("the transfer has ended before the failure") {
    run.add_outage(Memory{0}, 4, 5);
    CHECK(run.format_schedule(run.simulate_run()) == Lines{"a 0-1 w0", "b 3-7 w1", "c 7-8 w1"});
  }
  SECTION("the failure interrupts the transfer") {
    run.add_outage(Memory{0}, 2, 5);
    const Record record = run.simulate_run();
    CHECK(run.format_schedule(record) == Lines{"a 0-1 w0", "a 5-6 w0", "b 8-12 w1", "c 12-13 w1"});
    CHECK(record.bytes_transferred == 2);
  }
}

TEST_CASE("a recomputation rolls back an input that has been updated in place") {
  WorkedCase run(2, 1);
  run.settings.failure_model = FailureModel::lose_data;
  run.add_outage(Memory{1}, 6, 7);
  const Datum x = run.builder.add_datum({"x", 0});
  const Datum y = run.builder.add_datum({"y", 0, no_memory});
  run.add_task("first", 1, make_pinned_spec(0), {{x, Mode::read_write}});
  run.add_task("copy", 1, make_pinned_spec(1), {{x, Mode::read}, {y, Mode::write}});
  run.add_task("second", 1, make_pinned_spec(0), {{x, Mode::read_write}});
  run.add_task("long", 5, make_pinned_spec(0), {{x, Mode::read}});
  // The result y is lost at 6. It needs the first update of x, which waits until `long` has read the second.
  const Record record = run.simulate_run();
  CHECK(run.format_schedule(record) == Lines{"first 0-1 w0", "copy 1-2 w1", "second 2-3 w0", "long 3-8 w0",
                                             "first 8-9 w0", "copy 9-10 w1", "second 10-11 w0"});
  REQUIRE(record.reloads.size() == 1);
  CHECK(record.reloads[0].time == 8);
}

TEST_CASE("the result of a job that has ended is recomputed only for a write-back") {
  WorkedCase run(1, 1);
  run.settings.failure_model = FailureModel::lose_data;
  run.add_outage(Memory{0}, 3, 4);
  run.builder.begin_job({"A", 0});
  run.add_task("a", 1, {}, {{run.builder.add_datum({"x", 1, no_memory}), Mode::write}});
  run.builder.begin_job({"B", 1});
  run.add_task("b1", 1, {}, {{run.builder.add_datum({"y", 1, no_memory}), Mode::write}});
  run.add_task("b2", 2);
  SECTION("without write_back") {
    const Record record = run.simulate_run();
    CHECK(run.format_schedule(record) == Lines{"a 0-1 w0", "b1 1-2 w0", "b2 2-3 w0!", "b2 4-6 w0", "b1 6-7 w0"});
    CHECK(record.job_ends == std::vector<Seconds>{1, 7});
  }
  SECTION("with write_back") {
    run.settings.write_back = true;
    CHECK(run.simulate_run().job_ends == std::vector<Seconds>{7, 8});
  }
}
