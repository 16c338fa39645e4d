#include "sched/machine/failure_source.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/json.hpp"
#include "support/formats_support.hpp"

#include <numeric>

using namespace schedlab;

namespace {

// Host a has a CPU worker and a GPU, and host b has a CPU worker.
Machine make_failing_machine(const std::string& host_keys, const std::string& machine_keys) {
  const std::string text = R"({"format": "schedlab-machine", "version": 1, "name": "m", "ideal_network": {}, )" +
                           machine_keys + R"(
    "memories": [{)" + host_keys +
                           R"("name": "a"}, {"name": "gpu", "capacity": 1, "host": "a"}, {"name": "b"}],
    "workers": [{"name": "a", "class": "cpu", "memory": "a"}, {"name": "gpu", "class": "gpu", "memory": "gpu"},
                {"name": "b", "class": "cpu", "memory": "b"}],
    "classes": [{"name": "cpu", "kind": "cpu"}, {"name": "gpu", "kind": "cuda"}]})";
  return machine_from_json(machine_to_json(machine_from_json(Json::parse(text), "m.json")), "written.json");
}

} // namespace

TEST_CASE("a state profile repeats with its period, and takes down all workers and memories of its host") {
  const Machine machine = make_failing_machine(R"("state_profile": {"period": 10, "changes":
      [{"time": 0, "up": true}, {"time": 1, "up": false}, {"time": 2, "up": false}, {"time": 3, "up": true}]},)",
                                               "");
  FailureSource source(machine, 1);
  for (const Seconds time : {1, 11, 21}) {
    const FailureEvent failure = source.pop_event();
    CHECK(failure.time == time);
    CHECK_FALSE(failure.is_up);
    CHECK(failure.workers == std::vector{Worker{0}, Worker{1}});
    CHECK(failure.memories == std::vector{Memory{1}, Memory{0}});
    const FailureEvent repair = source.pop_event();
    CHECK(repair.time == time + 2);
    CHECK(repair.is_up);
    CHECK(repair.memories.empty());
  }
}

TEST_CASE("a host that stays down has no further random failures") {
  Machine machine =
      make_failing_machine(R"("state_profile": {"changes": [{"time": 0, "up": false}]},)", R"("mtbf": 1,)");
  machine.worker_list.pop_back();
  FailureSource source(machine, 1);
  CHECK(source.pop_event().time == 0);
  CHECK(source.get_next_time() == never);
}

TEST_CASE("random failures have exponential times up and constant times down, and depend on the seed") {
  const Machine machine = make_failing_machine("", R"("mtbf": 100, "repair_time": 7, "failure_unit": "worker",)");
  FailureSource source(machine, 1);
  CHECK(source.get_next_time() == FailureSource(machine, 1).get_next_time());
  CHECK(source.get_next_time() != FailureSource(machine, 2).get_next_time());
  std::array<Seconds, 3> last_changes{};
  std::vector<Seconds> uptimes;
  double max_repair_error = 0;
  while (uptimes.size() < 10'000) {
    const FailureEvent event = source.pop_event();
    const Seconds interval = event.time - std::exchange(last_changes.at(event.workers.at(0)), event.time);
    if (event.is_up) {
      max_repair_error = std::max(max_repair_error, std::abs(interval - 7));
    } else {
      uptimes.push_back(interval);
    }
  }
  CHECK(max_repair_error < 1e-6);
  // Both margins are four standard errors.
  CHECK(std::accumulate(uptimes.begin(), uptimes.end(), 0.0) / 10'000 == Approx(100).margin(4));
  CHECK(std::ranges::count_if(uptimes, [](Seconds time) { return time > 100; }) ==
        Approx(10'000 * std::exp(-1)).margin(193));
}
