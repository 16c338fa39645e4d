#include "sched/workload/writer.hpp"

#include "readers_support.hpp"
#include "support/cli_fixture.hpp"
#include "support/scripted.hpp"

#include <schedlab/graph_builder.hpp>

using namespace schedlab;

namespace {

// Lists everything in `graph` that can affect a simulation, without names.
std::string describe_graph(const Graph& graph) {
  std::string text =
      fmt::format("{} {}\n", fmt::join(graph.processors(), ","), fmt::join(graph.get_processor_rates(), ","));
  for (const Datum id : graph.data()) {
    text +=
        fmt::format("{} {} {} {}\n", graph[id].bytes, +graph[id].home, graph[id].delay, graph[id].merge == no_kernel);
  }
  for (const Job job : graph.jobs()) {
    text += fmt::format("{} {} {}\n", graph[job].release_time, graph[job].user, graph[job].requested_time);
  }
  for (const Task task : graph.tasks()) {
    const KernelInfo& kernel = graph[graph.kernel(task)];
    const TaskDemand& demand = graph.get_demand(task);
    text += fmt::format("{} {} {} {} [{}] ", static_cast<int>(kernel.source), kernel.model, kernel.size, kernel.flops,
                        fmt::join(kernel.costs, ","));
    if (kernel.costs.empty()) {
      text += fmt::format("{} {} ", kernel.on_cpu, kernel.on_cuda ? kernel.gpu_speedup : 0);
    }
    text += fmt::format("{} {} {} {} {} {} {} {} {} {}", graph.scale(task), graph.priority(task), +graph.pinned(task),
                        demand.min_cores, demand.max_cores, demand.is_moldable, demand.serial_fraction, demand.memory,
                        graph.get_release_time(task), +graph.get_job(task));
    for (const Task predecessor : graph.predecessors(task)) {
      text += fmt::format(" <{}", +predecessor);
    }
    for (const Access& access : graph.accesses(task)) {
      text += fmt::format(" {}:{}", +access.datum, static_cast<int>(access.mode));
    }
    text += '\n';
  }
  return text;
}

void check_round_trip(const Workload& workload) {
  const std::string text = format_workload(workload);
  const Workload loaded = test::load_text("saved.json", text);
  CHECK(describe_graph(loaded.graph) == describe_graph(workload.graph));
  CHECK(format_workload(loaded) == text);
}

} // namespace

TEST_CASE("a saved workload of any format or generator loads as the same graph") {
  for (const char* name : {"diamond.dax", "diamond.dot", "diamond.stg", "diamond.rec", "diamond-wfformat-1.5.json",
                           "diamond-matrix.json", "modes-graph-1.json", "dialects/reduction.rec", "dialects/saga.json",
                           "dialects/forbidden.json", "dialects/pegasus5.yml"}) {
    INFO(name);
    check_round_trip(test::load_workload_spec(test::get_sample_path("workload", name)));
  }
  for (const char* spec :
       {"layered:tasks=60,heterogeneity=1", "fft:points=8,gpu_speedup=3", "cholesky:tiles=4", "kmeans"}) {
    INFO(spec);
    check_round_trip(test::load_workload_spec(spec));
  }
}

TEST_CASE("a saved random graph keeps its access modes, merges and barriers") {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    const Machine machine = test::make_random_machine(random);
    check_round_trip({.graph = test::make_random_graph(random, machine)});
  }
}

TEST_CASE("a saved workload keeps its jobs, cores, memory and release times, and distinguishes equal names") {
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  builder.begin_job({.name = "early", .release_time = 1, .user = "u", .requested_time = 9});
  const Task first = builder.add_task({.kernel = kernel, .name = "x", .demand = {.min_cores = 2, .max_cores = 2}});
  builder.add_task({.kernel = kernel, .name = "x", .after = std::span(&first, 1), .release_time = 4});
  builder.begin_job({.name = "late", .release_time = 2.5});
  builder.add_task({.kernel = kernel,
                    .name = "x#2",
                    .demand = {.max_cores = 8, .is_moldable = true, .serial_fraction = 0.1, .memory = 1000}});
  const Workload workload{.graph = builder.finish()};
  check_round_trip(workload);
  CHECK(test::describe_edges(test::load_text("saved.json", format_workload(workload)).graph) == "x>x#3");
}

TEST_CASE("explicit dependencies must order conflicting accesses") {
  const auto load_tasks = [](const std::string& tasks) {
    return test::load_text("graph.json", R"({"format": "schedlab-graph", "version": 1, "dependencies": "explicit",
      "kernels": [{"name": "task", "cost": 1}], "data": [{"name": "x", "bytes": 8, "merge": "task"}], "tasks": [)" +
                                             tasks + "]}");
  };
  CHECK(test::describe_edges(load_tasks(R"({"name": "a", "writes": ["x"]}, {"name": "b", "after": ["a"]},
                                           {"name": "c", "after": ["b"], "reads": ["x"]})")
                                 .graph) == "a>b b>c");
  CHECK_THROWS_WITH(load_tasks(R"({"name": "a", "writes": ["x"]}, {"name": "b", "reads": ["x"]})"),
                    ContainsSubstring("task b accesses x, so it must depend on a"));
  CHECK_THROWS_WITH(load_tasks(R"({"reduces": ["x"]})"), ContainsSubstring("no task merges the partial values of x"));
  CHECK_THROWS_WITH(load_tasks(R"({"merges": ["x"]})"), ContainsSubstring("has no unmerged partial values"));
  CHECK_THROWS_WITH(load_tasks(R"({"reads": ["x", "x"], "operand_order": [1, 1]})"),
                    ContainsSubstring("operand_order[1]: the index is given twice"));
}

TEST_CASE("save-workload writes the graph of a seed, and never overwrites its input") {
  const test::CliFixture fixture;
  const test::CommandOutput output =
      fixture.run_shell("schedlab save-workload layered:tasks=40,ccr=1 --seed 7 -o saved.json && schedlab run --json "
                        "--workload saved.json "
                        "--workload layered:tasks=40,ccr=1,seed=7 --machine textbook --policy heft");
  INFO(output.err);
  REQUIRE(output.parse_rows().size() == 2);
  CHECK(output.parse_rows()[0]["makespan"] == output.parse_rows()[1]["makespan"]);
  for (const char* arguments :
       {"saved.json -o ./saved.json", "saved.json --seed 2 -o other.json", "fft -o graph.dot"}) {
    CHECK(fixture.run_shell(fmt::format("schedlab save-workload {}", arguments)).status == 2);
  }
}
