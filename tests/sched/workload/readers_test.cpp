#include "readers_support.hpp"
#include "sched/workload/readers/topological_order.hpp"

#include <schedlab/error.hpp>
#include <schedlab/random.hpp>

#include <bitset>

using namespace schedlab;
using test::describe_inputs;
using test::join_notes;
using test::load_edited_sample;
using test::load_text;
using test::load_workload_spec;
using test::replace_all;

namespace {

const std::vector<std::string> diamond_samples{"diamond.dax",
                                               "diamond.dot",
                                               "diamond.stg",
                                               "diamond.rec",
                                               "diamond-wfformat-1.2.json",
                                               "diamond-wfformat-1.5.json",
                                               "diamond-matrix.json",
                                               "diamond-graph-1.json"};

std::string get_graph_sample(std::string_view name) { return test::get_sample_path("workload", name); }

void check_diamond(const std::string& spec) {
  INFO(spec);
  const Workload loaded = load_workload_spec(spec);
  const GraphSummary summary = summarise_graph(loaded);
  CHECK(loaded.graph.tasks().size() == 4);
  CHECK(loaded.graph.edge_count() == 4);
  CHECK(summary.work == Approx(11.5));
  CHECK(summary.critical_path == Approx(8.5));
  CHECK(summary.bytes == (spec.find("stg") == spec.npos && spec.find("matrix") == spec.npos ? 600 : 0));
  // The DOT sample has two dummy nodes and the unused attribute `alpha`.
  CHECK(loaded.notes.size() == (spec.contains("diamond.dot") ? 3 : 0));
}

} // namespace

TEST_CASE("every graph format gives the same diamond, regardless of BOM, line endings, comments and file name") {
  const test::TemporaryDirectory directory;
  for (const std::string& name : diamond_samples) {
    const std::string text = read_text(get_graph_sample(name));
    const std::string extension = name.substr(name.rfind('.'));
    std::string uppercase_extension = extension;
    std::ranges::transform(uppercase_extension, uppercase_extension.begin(), ::toupper);
    const std::string comment = extension == ".dax"                          ? "<!-- é -->"
                                : extension == ".stg" || extension == ".rec" ? "# é"
                                                                             : "/* é */";
    check_diamond(get_graph_sample(name));
    check_diamond(directory.write(name, "\xEF\xBB\xBF" + text));
    check_diamond(directory.write(name, replace_all(text, "\n", "\r\n")));
    check_diamond(directory.write(name, replace_all(text, "\n", "\n" + comment + "\n")));
    check_diamond(directory.write(name, extension == ".rec" ? replace_all(text, "\n\n", "\n \n\n")
                                                            : replace_all(text, "\n", "\n\n")));
    check_diamond(directory.write(name, replace_all(replace_all(text, "\"b\"", "\"β é\""), "halves", "半分")));
    check_diamond(directory.write(fmt::format("größe {}{}", name, uppercase_extension), text));
  }
  check_diamond(directory.write("diamond.stg.txt", read_text(get_graph_sample("diamond.stg"))) + ":format=stg");
  CHECK_THROWS_WITH(load_workload_spec(directory / "diamond.stg.txt"), ContainsSubstring("format=NAME"));
}

TEST_CASE("an error in a graph file is reported with its position and cause") {

  for (const auto& [file, from, to, expected_message] : std::vector<test::SampleEdit>{
           {"diamond.dax", "runtime=\"3\"", "runtime=\"3,5\"", "line 10: runtime: '3,5' is not a number"},
           {"diamond.dax", "runtime=\"3\"", "runtime=\"nan\"", "not a finite number"},
           {"diamond.dax", "size=\"300\"", "size=\"1e300\"", "above the limit of 1 PiB"},
           {"diamond.dax", "parent ref=\"c\"", "parent ref=\"x\"", "line 20: no job has the id 'x'"},
           {"diamond.dax", "id=\"c\"", "id=\"b\"", "duplicate job id 'b'"},
           {"diamond.dax", "</adag>", "", "malformed XML"},
           {"diamond.dax", "</adag>", "<child ref='a'><parent ref='b'/></child></adag>", "cycle: b -> a -> b"},
           {"diamond.dot", "size=5.5", "size=5e1", "put it in quotes"},
           {"diamond.dot", "\"200\"", "\"2 kB\"", "edge b -> d: size"},
           {"diamond.dot", "b -> d", "b -> -> d", "syntax error in line 9"},
           {"diamond.dot", "}", "} digraph H {}", "exactly one digraph"},
           {"diamond.dot", "root -> a", "a -> a", "cycle: a -> a"},
           {"diamond.stg", "     5     0     1     4\n", "", "declares 4 tasks, but 5 rows follow"},
           {"diamond.stg", "     4     1     2     2     3\n     5     0     1     4\n", "", "no exit task"},
           {"diamond.stg", "2     2     3", "3     2     3", "line 6: the row declares 3 predecessors but lists 2"},
           {"diamond.rec", "Sizes: 100\n\n", "Sizes: 100\n", "line 8: duplicate field Name"},
           {"diamond.rec", "Sizes: 100 200", "Sizes: 100", "2 handles, 2 modes and 1 sizes"},
           {"diamond-wfformat-1.5.json", "[\"b\", \"c\"], \"in", "[\"b\", \"x\"], \"in",
            "d refers to the unknown task 'x'"},
           {"diamond-wfformat-1.5.json", "5.5", "\"5.5\"", "workflow.execution.tasks[3]: runtimeInSeconds"},
           {"diamond-wfformat-1.5.json", "5.5", "1e999", "overflow"},
           {"diamond-matrix.json", "[9, 2]", "[9]", "task c has 1 cost for 2 processors"},
           {"diamond-matrix.json", "[9, 2]", "[9, -2]", "tasks[2]: cost[1]: -2 is negative"},
           {"diamond-matrix.json", "\"to\": \"c\"", "\"to\": \"b\"", "from a to b is given twice"},
           {"diamond-graph-1.json", "\"version\": 1", "\"version\": 2", "schedlab-graph version 2 is unknown"},
           {"diamond-graph-1.json", "\"after\"", "\"afer\"", "did you mean 'after'"},
           {"diamond-graph-1.json", "\"cost\": 5.5,", "", "the first at tasks[2]"}}) {
    INFO(file << ": " << to);
    CHECK_THROWS_WITH(load_edited_sample(file, from, to),
                      ContainsSubstring(file) && ContainsSubstring(expected_message));
  }
  check_diamond(get_graph_sample("diamond.dot")); // Graphviz's parser keeps no state from a syntax error.
  CHECK_THROWS_WITH(load_text("a.dot", "graph { a -- b }"), ContainsSubstring("the graph is undirected"));
  CHECK_THROWS_WITH(load_text("deep.json", std::string(500'000, '[')), ContainsSubstring("nested deeper"));
  CHECK_THROWS_AS(load_text("deep.dot", "digraph" + std::string(500'000, '{')), InputError);
  for (const char* name : {"a.json", "a.xml", "a.dot", "a.stg", "a.rec"}) {
    CHECK_THROWS_AS(load_text(name, ""), InputError);
  }
}

TEST_CASE("a small DOT file that declares a hundred million edges is rejected") {
  std::string group;
  for (int node = 0; node < 10'000; ++node) {
    group += fmt::format("x{} ", node);
  }
  const test::TemporaryDirectory directory;
  const auto info =
      test::run_cli("info " + directory.write("pairs.dot", fmt::format("digraph {{ {{{}}} -> {{{}}} }}", group,
                                                                       replace_all(group, "x", "y"))));
  CHECK(info.status == 2);
  CHECK_THAT(info.err, ContainsSubstring("above the limit"));
  CHECK(load_text("few.dot", "digraph { node [size=1]; {a b c} -> {d e} }").graph.edge_count() == 6);
}

TEST_CASE("a graph with no costs can be inspected, but runs only with default_cost") {
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("bare.dot", "digraph { a -> b -> c }");
  CHECK(inspect_workload({file, {}}, 1).graph.edge_count() == 2);
  CHECK_THROWS_WITH(load_workload_spec(file),
                    ContainsSubstring("no task has a cost") && ContainsSubstring("default_cost="));
  CHECK(summarise_graph(load_workload_spec(file + ":default_cost=4,scale=0.5")).work == 6);
  CHECK_THAT(join_notes(load_edited_sample("diamond.dax", " runtime=\"3\"", "")),
             ContainsSubstring("1 task with no cost"));
  const Workload negative = load_edited_sample("diamond.dax", "runtime=\"3\"", "runtime=\"-3\" cores=\"4\"");
  CHECK(summarise_graph(negative).work == 8.5);
  CHECK_THAT(join_notes(negative), ContainsSubstring("1 task with a negative cost"));
  CHECK(negative.graph.has_multicore_tasks());
}

TEST_CASE("a workflow task reads the file versions that its ancestors write") {
  const Workload loaded = load_text("files.dax", R"(<adag>
    <job id="p" runtime="1"><uses file="f" link="output" size="1"/><uses file="far" link="output" size="5"/></job>
    <job id="q" runtime="1"><uses file="f" link="output" size="2"/></job>
    <job id="both" runtime="1"><uses file="f" link="input" size="9"/></job>
    <job id="one" runtime="1"><uses file="f" link="inout" size="3"/></job>
    <job id="later" runtime="1"><uses file="far" link="input"/></job>
    <job id="unordered" runtime="1"><uses file="far" link="input"/></job>
    <child ref="both"><parent ref="p"/><parent ref="q"/></child><child ref="one"><parent ref="q"/></child>
    <child ref="later"><parent ref="both"/></child><child ref="unordered"><parent ref="one"/></child></adag>)",
                                    ":file_edges=false");
  CHECK(describe_inputs(loaded.graph, "both") == "f@p:1 f@q:2");
  CHECK(describe_inputs(loaded.graph, "one") == "f@q:2");
  CHECK(describe_inputs(loaded.graph, "later") == "far:5");
  CHECK(describe_inputs(loaded.graph, "unordered") == "far@start:5");
  CHECK(loaded.graph.edge_count() == 5);
  CHECK_THAT(join_notes(loaded),
             ContainsSubstring("1 file with several sizes") && ContainsSubstring("1 input whose producer"));

  const Workload inferred = load_edited_sample("diamond-wfformat-1.2.json", "\"parents\"", "\"unknown\"");
  CHECK(inferred.graph.edge_count() == 2); // Only "children" gives edges; none are inferred from files.
  const std::string without_parents =
      replace_all(read_text(get_graph_sample("diamond-wfformat-1.2.json")), "\"parents\"", "\"unknown\"");
  const Workload from_files = load_text("bare.json", replace_all(without_parents, "\"children\"", "\"unused\""));
  CHECK(from_files.graph.edge_count() == 4);
  CHECK_THAT(join_notes(from_files), ContainsSubstring("inferred"));
}

TEST_CASE("STG files with communication costs, with counted dummy tasks or without dummy tasks are distinguished") {
  const Workload weighted = load_text("c.stg", "# tasks, processors\n3\t2\n0 3 0\n1 5 1\n 0 2\n2 1 2\n 0 4\n 1 6\n");
  CHECK(weighted.graph.tasks().size() == 3);
  CHECK(summarise_graph(weighted).ccr == Approx(4.0 / 3));
  CHECK(load_edited_sample("diamond.stg", "     4\n     0", "     6\n     0").graph.tasks().size() == 4);
}

TEST_CASE("topological order and reachability agree with a transitive closure on random graphs") {
  constexpr std::size_t max_node_count = 48;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const auto count = static_cast<Node>(2 + random.below(max_node_count - 2));
    std::vector<Node> shuffled(count);
    std::vector<bool> is_task(count);
    for (Node node = 0; node < count; ++node) {
      is_task[node] = random.below(5) > 0;
    }
    std::iota(shuffled.begin(), shuffled.end(), 0);
    for (Node node = 1; node < count && seed % 2 == 1; ++node) {
      std::swap(shuffled[node], shuffled[random.below(node + 1)]);
    }
    std::vector<Edge> edges;
    std::vector<std::bitset<max_node_count>> ancestors(count);
    for (Node to = 1; to < count; ++to) {
      for (auto parents = random.below(4); parents > 0; --parents) {
        const Edge edge = edges.emplace_back(Edge{shuffled[random.below(to)], shuffled[to]});
        (ancestors[edge.to] |= ancestors[edge.from]).set(edge.from);
      }
    }
    const TopologicalOrder order(is_task, edges, [](Node) { return ""; });
    REQUIRE(std::cmp_equal(order.get_tasks().size(), std::ranges::count(is_task, true)));
    Reachability reachability(order, "random");
    bool agrees = true;
    for (const Task from : order.get_tasks()) {
      agrees &= seed % 2 == 1 || from == 0 ||
                order.get_node(Task{from - 1}) < order.get_node(from); // Input order is preserved.
      for (Node query = 0; query < count; ++query) {
        const auto to = Task(random.below(order.get_tasks().size()));
        agrees &= reachability.is_reachable(from, to) == ancestors[order.get_node(to)][order.get_node(from)];
      }
    }
    INFO("seed " << seed);
    REQUIRE(agrees);
  }
}

TEST_CASE("stated costs become times by the documented rule") {
  if (!test::has_simulator()) {
    return;
  }
  const auto simulate = [](const std::string& graph, const std::string& machine) {
    return test::run_and_check(graph, machine, "heft")["makespan"].get<double>();
  };
  const std::string node = test::get_sample_path("machine", "node-machine-1.json");
  CHECK(simulate(get_graph_sample("diamond.dax"), "textbook:workers=1") == Approx(11.5));
  CHECK(simulate(get_graph_sample("diamond.dot"), "textbook:workers=2,speed=5") == Approx(8.5 / 5));
  CHECK(simulate(get_graph_sample("diamond.rec"), "textbook") == Approx(8.5e-3));
  CHECK(simulate(get_graph_sample("diamond.dax"), node + ":reference_speed=2e9") == Approx(17));
  CHECK(simulate(get_graph_sample("diamond.dax:gpu_speedup=work:11"), node) == Approx(3.5).margin(1e-4));
  CHECK(simulate(get_graph_sample("diamond.dax:gpu_speedup=work:11+2"), node) == Approx(2).margin(1e-4));
  // a and b on P1 until 4; c on P2 from 1.5 to 3.5, and its result on P1 at 4.5.
  CHECK(simulate(get_graph_sample("diamond-matrix.json"), "textbook") == 5.5);
  CHECK_THAT(test::run_cli("info " + get_graph_sample("diamond.dax:gpu_speedup=wrok:2")).err,
             ContainsSubstring("did you mean 'work'"));
}

TEST_CASE("schedlab's own format expresses every mode and kind of kernel") {
  const Graph graph = load_workload_spec(get_graph_sample("modes-graph-1.json")).graph;
  REQUIRE(graph.tasks().size() == 8);
  CHECK(graph.accesses(Task{0})[1].mode == Mode::scratch);
  CHECK(graph.priority(Task{1}) == -3);
  CHECK(graph.predecessors(Task{3}).empty());
  CHECK(graph.pinned(Task{3}) == 0);
  CHECK(graph.name(Task{4}) == "add(sum)");
  CHECK(graph.scale(Task{4}) == 1e-3);
  CHECK_FALSE(graph[graph.kernel(Task{6})].on_cpu);
  CHECK(graph.scale(Task{7}) == 3);
  if (test::has_simulator()) {
    test::run_and_check(get_graph_sample("modes-graph-1.json"), test::get_sample_path("machine", "node-machine-1.json"),
                        "dmda");
  }
}

TEST_CASE("no reader opens a DTD or an entity, or runs a recorded command") {
  const test::TemporaryDirectory directory;
  const std::string secret = directory.write("secret", "1234");
  const std::string doctype = fmt::format("<!DOCTYPE adag SYSTEM '{0}' [<!ENTITY e SYSTEM '{0}'>]>", secret);
  CHECK(load_text("a.dax", doctype + "<adag><job id='&e;' runtime='1'/></adag>").graph.name(Task{0}) == "&e;");
  CHECK(load_edited_sample("diamond-wfformat-1.5.json", "\"program\": \"split\"",
                           "\"program\": \"touch " + directory / "ran" + "\"")
            .graph.tasks()
            .size() == 4);
  CHECK_FALSE(std::filesystem::exists(directory / "ran"));
}

TEST_CASE("a graph file runs on the real back end with synthetic kernels") {
  const test::TemporaryDirectory directory;
  const auto run =
      test::run_cli(fmt::format("run --json --backend real --policy eager --workload {}:scale=1e-3 --trace {}",
                                get_graph_sample("diamond.dax"), directory / "trace.json"));
  INFO(run.err);
  REQUIRE(run.status == 0);
  CHECK(run.parse_rows().at(0)["makespan"] >= 8.5e-3);
  CHECK(test::run_cli("check " + directory / "trace.json").status == 0);
}
