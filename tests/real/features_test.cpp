#include "real/execution/hardware.hpp"
#include "real/runtime/real_backend.hpp"
#include "sched/engine/policy_registry.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

using namespace schedlab;

namespace {

// Returns two CPU workers of this host, or calls skip_test() if it has fewer.
std::optional<Machine> find_two_core_machine() {
  if (describe_hardware({.gpus = 0}).workers().size() < 2) {
    test::skip_test("it needs two cores");
    return std::nullopt;
  }
  return describe_hardware({.cpus = 2, .gpus = 0});
}

// Runs `graph` with synthetic kernels, and requires sequential values and a legal trace.
Record run_verified(const Graph& graph, const Machine& machine, const char* policy, const RunSettings& settings = {}) {
  const Costs costs(graph, machine);
  const RunOutcome outcome =
      RealBackend({}).run({graph, machine, costs, choose_builtin_policy({policy, {}}), settings});
  INFO(policy << ", seed " << settings.seed << ": " << outcome.record.failure);
  REQUIRE(outcome.is_verified);
  const Verdict verdict =
      check_trace(make_trace(graph, machine, outcome.record, {.backend = "real", .settings = settings}));
  INFO(verdict.format_text());
  CHECK(verdict.is_legal());
  return outcome.record;
}

} // namespace

TEST_CASE("real jobs start after their release times, and a multi-core task holds all its cores") {
  const std::optional<Machine> machine = find_two_core_machine();
  if (!machine) {
    return;
  }
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds});
  builder.begin_job({"first", 0.01});
  builder.add_task({.kernel = kernel, .scale = 0.005}, {});
  const Task wide = builder.add_task({.kernel = kernel, .scale = 0.005, .demand = {2, 2}}, {});
  builder.begin_job({"second", 0.03});
  const Task late = builder.add_task({.kernel = kernel, .scale = 0.001}, {});
  const Graph graph = builder.finish();
  const Record record = run_verified(graph, machine.value(), "eager");
  CHECK(record.tasks[0].start >= 0.01);
  CHECK(record.tasks[wide].start >= record.tasks[0].end);
  CHECK(record.helpers.at(wide).size() == 1);
  CHECK(record.tasks[late].start >= 0.03);
  CHECK(record.job_ends == std::vector{record.tasks[wide].end, record.tasks[late].end});
}

TEST_CASE("an injected failure interrupts a real multi-core task") {
  std::optional<Machine> machine = find_two_core_machine();
  if (!machine) {
    return;
  }
  machine.value().state_profiles = {{Memory{0}, {{0.15, false}, {0.16, true}}}};
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds});
  const Datum counter = builder.add_datum({"counter", 64});
  builder.add_task({.kernel = kernel, .scale = 0}, {{counter, Mode::read_write}});
  builder.add_task({.kernel = kernel, .scale = 0.4, .demand = {2, 2}}, {{counter, Mode::read_write}});
  const Graph graph = builder.finish();
  const Record record = run_verified(graph, machine.value(), "eager", {.failure_model = FailureModel::lose_data});
  CHECK(record.failed_attempt_count == 1U);
  CHECK(record.attempts.size() == 2); // The first task runs again too.
  CHECK(record.reloads.size() == 1);
}

TEST_CASE("random graphs keep their checksums under injected failures") {
  std::optional<Machine> found_machine = find_two_core_machine();
  if (!found_machine) {
    return;
  }
  Machine& machine = found_machine.value();
  machine.class_list[0].speed = 10 * machine.reference_speed;
  std::size_t attempt_count = 0;
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    Random random(seed);
    machine.class_list[0].lookahead = 1 + seed % 2;
    const Graph graph = test::make_random_graph(random, machine, {.max_task_count = 30});
    // A few failures, so that the run ends however slow the host is.
    machine.state_profiles = {{Memory{0}}};
    for (Seconds time = 0; machine.state_profiles[0].changes.size() < 12;) {
      time += 1e-3 * random.uniform();
      machine.state_profiles[0].changes.push_back({time, machine.state_profiles[0].changes.size() % 2 == 1});
    }
    const FailureModel model = seed % 3 == 0 ? FailureModel::keep_data : FailureModel::lose_data;
    attempt_count +=
        run_verified(graph, machine, seed % 4 < 2 ? "eager" : "dmda", {.seed = seed, .failure_model = model})
            .attempts.size();
  }
  CHECK(attempt_count > 0);
}

TEST_CASE("the manual's parallel kernel computes its sum on two cores") {
  if (!find_two_core_machine()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::vector<std::string> blocks = test::read_fenced_blocks("docs/kernels.md", "cpp");
  const auto source =
      std::ranges::find_if(blocks, [](const std::string& block) { return block.starts_with("// squares.cpp"); });
  REQUIRE(source != blocks.end());
  const auto output = test::run_cli(
      fmt::format("run --workload {} --machine local:cpus=2,gpus=0 --backend real --policy dmda --json --trace {}",
                  directory.write("squares.cpp", *source), directory / "trace.json"));
  INFO(output.err);
  REQUIRE(output.status == 0);
  CHECK(output.parse_rows().at(0)["verified"] == true);
  CHECK(read_trace(directory / "trace.json").get_details(Task{0}).helpers.size() == 1);
}

TEST_CASE("failures are refused for a real run of a workload with code") {
  const auto output = test::run_cli("run --workload scale --machine local:gpus=0,mtbf=1 --backend real --policy eager");
  CHECK(output.status == 2);
  CHECK_THAT(output.err + output.out, ContainsSubstring("only into synthetic kernels"));
}
