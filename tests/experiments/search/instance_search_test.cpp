#include "sched/support/files.hpp"
#include "support/cli_fixture.hpp"

#include <nlohmann/json.hpp>

namespace schedlab::test {
namespace {

class InstanceSearchFixture : public CliFixture {
public:
  nlohmann::json search_instance(const std::string& arguments) const {
    const CommandOutput output = run_shell("schedlab search-instance --json --jobs 2 -o worst.json " + arguments);
    INFO(output.err);
    REQUIRE(output.status == 0);
    return output.parse_rows().at(0);
  }

  double run_saved_instance(const std::string& policy) const {
    return run_shell("schedlab run --json --workload worst.json --machine textbook --policy " + policy)
        .parse_rows()
        .at(0)["makespan"];
  }
};

TEST_CASE_METHOD(InstanceSearchFixture,
                 "search-instance finds and shrinks a case where HEFT loses 5 times to min-min") {
  const std::string arguments = "--policy heft --baseline minmin --rounds 18 --seed 3";
  const nlohmann::json result = search_instance(arguments);
  CHECK(result["makespan_ratio"] >= 5);
  CHECK(result["tasks"] <= 8);
  CHECK(result["makespan_ratio"].get<double>() - 1 >= 0.8 * (result["unshrunk_makespan_ratio"].get<double>() - 1));
  CHECK(result["makespan_ratio"] == run_saved_instance("heft") / run_saved_instance("minmin"));
  const std::string first_file = read_text(path() / "worst.json");
  CHECK(search_instance(arguments) == result);
  CHECK(read_text(path() / "worst.json") == first_file);
}

// Graham (1969) bounds the ratio of two list schedules on m identical processors by 2 - 1/m.
TEST_CASE_METHOD(InstanceSearchFixture,
                 "search-instance reaches Graham's bound for list schedules, and never exceeds it") {
  const nlohmann::json result = search_instance(
      "--policy eager --baseline prio --processors identical --workers 2 --max-delay 0 --max-cost 4 --rounds 18");
  CHECK(result["unshrunk_makespan_ratio"] == 1.5);
  CHECK(result["tasks"] == 3);
  CHECK(result["workers"] == 2);
}

TEST_CASE_METHOD(InstanceSearchFixture,
                 "run reproduces the ratio of search-instance for random and size-aware policies") {
  for (const std::string policy : {"random", "ws", "dmdar"}) {
    const nlohmann::json result =
        search_instance("--baseline heft --processors related --seed 9 --rounds 4 --policy " + policy);
    CHECK(result["makespan_ratio"] == run_saved_instance(policy) / run_saved_instance("heft"));
  }
}

TEST_CASE_METHOD(InstanceSearchFixture, "search-instance isolates a plugin that crashes, hangs or keeps state") {
  write_file(path() / "mine.cpp", make_policy_source(R"(
    static const auto first_task_count = graph().tasks().size();
    if (graph().predecessors(task).size() == 2 && fault == "crash") { std::raise(SIGSEGV); }
    if (graph().predecessors(task).size() == 2 && fault == "hang") { ::pause(); }
    if (graph().tasks().size() != first_task_count && fault == "state") { std::raise(SIGKILL); })"));
  for (const auto& [fault, cause] : {std::pair("crash", "killed by signal 11"), {"hang", "--time-limit"}}) {
    const std::string flags = fmt::format("--policy mine.cpp:fault={}{}", fault,
                                          std::string_view(fault) == "hang" ? " --time-limit 0.3s" : "");
    for (const std::string command : {"search-instance --baseline heft --rounds 20 -o worst.json",
                                      "run --workload worst.json --machine textbook"}) {
      const CommandOutput output = run_shell(fmt::format("schedlab {} {}", command, flags));
      CHECK(output.status == 1);
      CHECK((output.out + output.err).contains(cause));
    }
  }
  const nlohmann::json result = search_instance("--policy mine.cpp:fault=state --baseline heft --rounds 2");
  CHECK(result["makespan_ratio"] == run_saved_instance("mine.cpp:fault=state") / run_saved_instance("heft"));
}

TEST_CASE_METHOD(InstanceSearchFixture, "search-instance refuses invalid arguments before it searches") {
  for (const auto& [arguments, cause] : {std::pair("--policy heft", "both heft"),
                                         {"--policy hefty", "did you mean"},
                                         {"--policy plan.csv", "one workload"},
                                         {"--policy cpop --budget 0", "--budget"},
                                         {"--policy cpop --max-cost 0", "--max-cost"},
                                         {"--policy cpop --max-tasks 33", "--max-tasks"},
                                         {"--policy cpop -o worst.dot", ".json"}}) {
    const CommandOutput output = run_shell(fmt::format("schedlab search-instance --baseline heft {}", arguments));
    CHECK(output.status == 2);
    CHECK(output.err.contains(cause));
  }
}

} // namespace
} // namespace schedlab::test
