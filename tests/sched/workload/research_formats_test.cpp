// SAGA instances, node-link JSON, Pegasus 5 workflows, and cost matrices with rates or forbidden processors.
#include "readers_support.hpp"
#include "sched/engine/policy_registry.hpp"

using namespace schedlab;
using test::get_dialect_path;
using test::load_edited_sample;
using test::load_workload_spec;

TEST_CASE("a SAGA instance brings its processors and per-pair rates to textbook") {
  // a takes 2 on x. b follows it until 6, and c starts on z after 4 / 4, so it ends at 7.
  const std::string file = get_dialect_path("saga.json");
  const nlohmann::json result = test::run_and_check(file, "textbook", "heft");
  CHECK(result["makespan"] == 7);
  CHECK(result["lower_bound"] <= 7);
  CHECK(test::simulate_makespan(file, "textbook:latency=0.5") == 7.5);
  // Without the fast link, the transfer takes 4, so no schedule beats 2 + 4 + 4.
  const test::TemporaryDirectory directory;
  const std::string slow = test::replace_all(read_text(file), R"("speed": 4)", R"("speed": 1)");
  CHECK(test::simulate_makespan(directory.write("slow.json", slow), "textbook") == 10);
  // The mean of 4 / 1, 4 / 4 and 4 / 1 is 3, and the mean task takes 10 / 3.
  CHECK(summarise_graph(load_workload_spec(file)).ccr == Approx(0.9));
}

TEST_CASE("a SAGA link serves both directions unless each has an entry") {
  const Workload workload = load_edited_sample("dialects/saga.json", R"("edges": [)",
                                               R"("edges": [{"source": "z", "target": "x", "speed": null}, )");
  CHECK(workload.graph.get_processor_rates() == std::vector<double>{never, 1, 4, 1, never, 1, never, 1, never});
  CHECK(workload.notes.empty());
  CHECK_THAT(test::join_notes(load_edited_sample("dialects/saga.json", R"("edges": [)",
                                                 R"("edges": [{"source": "x", "target": "x", "speed": 2}, )")),
             ContainsSubstring("would add at most 4 time units"));
}

TEST_CASE("a SAGA task graph without a network runs on identical processors") {
  const Workload workload =
      test::load_text("graph.json", R"({"tasks": [{"name": "a", "cost": 4}, {"name": "b", "cost": 8}],
    "dependencies": [{"source": "a", "target": "b", "size": 3}]})");
  CHECK(workload.graph.processors().empty());
  CHECK(summarise_graph(workload).critical_path == 12);
  CHECK(workload.graph[Datum{0}].delay == 3);
}

TEST_CASE("node-link JSON gives the graph of the equivalent DOT file") {
  for (const char* key : {"\"edges\"", "\"links\""}) {
    const Workload workload = load_edited_sample("dialects/node-link.json", "\"edges\"", key);
    CHECK(test::describe_edges(workload.graph) == "0>1 0>2 1>3 2>3");
    CHECK(summarise_graph(workload).work == 11);
    CHECK(summarise_graph(workload).critical_path == 7);
  }
  CHECK(load_edited_sample("dialects/node-link.json", R"("id": 3)", R"("id": 3.0)").graph.name(Task{3}) == "3");
  CHECK(test::simulate_makespan(get_dialect_path("node-link.json"), "textbook") ==
        test::simulate_makespan(get_dialect_path("weight.dot"), "textbook"));
  CHECK_THAT(test::join_notes(load_edited_sample("dialects/node-link.json", R"("id": 3,)", R"("id": 3, "cores": 2,)")),
             ContainsSubstring("not used: node cores"));
  // A cost matrix may describe itself with a key that would otherwise identify node-link JSON.
  CHECK(load_edited_sample("diamond-matrix.json", R"({"processors")", R"({"nodes": 4, "processors")")
            .graph.processors()
            .size() == 2);
}

TEST_CASE("a Pegasus 5 workflow has its runtimes, files and edges") {
  const Workload workload = load_workload_spec(get_dialect_path("pegasus5.yml"));
  CHECK(test::describe_edges(workload.graph) == "J1>J2");
  CHECK(test::describe_inputs(workload.graph, "J2") == "f:1000");
  CHECK(workload.notes.empty());
  CHECK(test::simulate_makespan(get_dialect_path("pegasus5.yml"), "textbook") == 5);

  const Workload catalogs = test::load_text("workflow.YAML", R"(pegasus: 5.0
replicaCatalog: {replicas: [{lfn: input, metadata: {size: 70}}]}
transformationCatalog: {transformations: [{name: step, profiles: {pegasus: {runtime: 4}}}]}
jobs:
  - &first {id: 010, name: step, uses: [{lfn: input, type: input}, {lfn: f, type: output, metadata: {size: "9"}}]}
  - <<: *first
    id: 10
    uses: [{lfn: f, type: input}]
)");
  CHECK(test::describe_edges(catalogs.graph) == "010>10");
  CHECK(test::describe_inputs(catalogs.graph, "010") == "input:70");
  CHECK(test::describe_inputs(catalogs.graph, "10") == "f:9");
  CHECK(summarise_graph(catalogs).work == 8);
}

TEST_CASE("YAML that nests or expands beyond the limits is refused") {
  CHECK_THROWS_WITH(test::load_text("deep.yml", std::string(100'000, '[')), ContainsSubstring("nested deeper"));
  std::string wide = "a0: &a0 [x, x]\n";
  std::string deep = wide;
  for (int level = 1; level < 100; ++level) {
    wide += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
    deep += fmt::format("a{0}: &a{0} [*a{1}]\n", level, level - 1);
  }
  CHECK_THROWS_WITH(test::load_text("wide.yml", wide), ContainsSubstring("aliases expand to more than the limit"));
  CHECK_THROWS_WITH(test::load_text("deep.yml", deep), ContainsSubstring("nested deeper"));
}

TEST_CASE("no policy runs a task on a processor that its costs forbid") {
  // `parse` takes 3 on cpu; `transform` then ends at 3 + 2 + 1 on fft, or at 3 + 9 on cpu.
  const std::string file = get_dialect_path("forbidden.json");
  CHECK(test::simulate_makespan(file, "textbook") == 6);
  CHECK(summarise_graph(load_workload_spec(file)).work == 3 + 5);
  std::string flags;
  for (const PolicyKind& policy : get_policy_kinds()) {
    flags += " --policy " + policy.name;
  }
  const test::CommandOutput output = test::run_cli(
      fmt::format("run --json --workload {} --machine textbook --estimates exact --estimates blind {}", file, flags));
  INFO(output.err);
  REQUIRE(output.status == 0);
  for (const nlohmann::json& result : output.parse_rows()) {
    INFO(result);
    CHECK((result["makespan"] == 6 || result["makespan"] == 12));
    CHECK(result["lower_bound"] <= 6);
  }
}

TEST_CASE("the rates of a cost matrix divide its transfer times, by direction") {
  const test::TemporaryDirectory directory;
  const std::string text = test::replace_all(read_text(get_dialect_path("forbidden.json")), R"("tasks")",
                                             R"("processor_rates": [[0, 4], [1, 0]], "tasks")");
  CHECK(test::simulate_makespan(directory.write("rates.json", text), "textbook") == 3 + 0.5 + 1);
}

TEST_CASE("the readers of research formats name the position and the cause of an error") {
  for (const auto& [file, from, to, expected_message] : std::vector<test::SampleEdit>{
           {"saga.json", R"("speed": 4)", R"("speed": 0)", "no link with a speed above 0 from x to z"},
           {"saga.json", R"("target": "y")", R"("target": "w")", "network.edges[0].target: unknown processor 'w'"},
           {"saga.json", R"("target": "c")", R"("target": "b")", "from a to b is given twice"},
           {"saga.json", R"("name": "c")", R"("name": "b")", "tasks[2]: duplicate task id 'b'"},
           {"node-link.json", R"("weight": 3)", R"("weight": null)", "edges[2]: weight: expected a number"},
           {"node-link.json", "true", "false", "directed: the graph is undirected"},
           {"node-link.json", R"("target": 2)", R"("target": 7)", "unknown task '7'"},
           {"pegasus5.yml", "[J2]", "[J3]", "jobDependencies[0].children[0]: no job has the id 'J3'"},
           {"pegasus5.yml", "[J2]}", "[J2}", "line 7"},
           {"pegasus5.yml", "\"3\"", "long", "jobs[1].profiles.pegasus.runtime"},
           {"pegasus5.yml", "pegasus: \"5.0\"", "cwlVersion: v1.2", "from_networkx"},
           {"forbidden.json", "[3, null]", "[null, null]", "tasks[0]: cost: every entry is null"},
           {"forbidden.json", "\"processors\"", "\"machines\"", "from_networkx"}}) {
    INFO(file << ": " << to);
    CHECK_THROWS_WITH(load_edited_sample(fmt::format("dialects/{}", file), from, to),
                      ContainsSubstring(expected_message));
  }
  CHECK_THROWS_WITH(test::load_text("graph.graphml", "<graphml/>"), ContainsSubstring("from_networkx"));
}

TEST_CASE("public SAGA and Pegasus 5 files have their published sizes") {
  const auto corpus = test::find_corpus();
  if (!corpus) {
    return;
  }
  for (const auto& [name, task_count, edge_count] : {std::tuple("saga/gauss_elim_5.json", 15U, 30U),
                                                     {"saga/autonomous_driving.json", 11U, 10U},
                                                     {"yaml/pegasus5.yml", 4U, 4U}}) {
    const Graph graph = inspect_workload(Spec::parse((corpus.value() / name).string()), 1).graph;
    CHECK(graph.tasks().size() == task_count);
    CHECK(graph.edge_count() == edge_count);
  }
}
