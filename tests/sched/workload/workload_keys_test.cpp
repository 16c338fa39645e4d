#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers_support.hpp"

#include <schedlab/error.hpp>
#include <schedlab/random.hpp>

#include <map>

using namespace schedlab;
using namespace schedlab::test;

namespace {

using KeyValues = std::map<std::string, std::vector<std::string>>;

// Returns a text that differs between two graphs if anything that a run depends on does.
std::string serialize_graph(const Graph& graph) {
  std::string text;
  for (const Task task : graph.tasks()) {
    const KernelInfo& kernel = graph[graph.kernel(task)];
    text += fmt::format("\n{} {} {} {} {} {} {} [{}]", graph.name(task), graph.scale(task), kernel.model, kernel.size,
                        kernel.on_cpu, kernel.on_cuda, kernel.gpu_speedup, fmt::join(kernel.costs, " "));
    const TaskDemand& demand = graph.get_demand(task);
    text += fmt::format(" {} {} {} {} {}", demand.min_cores, demand.max_cores, demand.serial_fraction, demand.memory,
                        graph.get_release_time(task));
    for (const Task predecessor : graph.predecessors(task)) {
      text += fmt::format(" {}", std::size_t{predecessor});
    }
    for (const auto& [datum, mode] : graph.accesses(task)) {
      text += fmt::format(" ({} {} {})", std::to_underlying(mode), graph[datum].bytes, graph[datum].delay);
    }
  }
  return text;
}

Spec set_key(Spec spec, const std::string& key, const std::string& value) {
  std::erase_if(spec.values, [&](const auto& pair) { return pair.first == key; });
  spec.values.emplace_back(key, value);
  return spec;
}

// Returns a spec on which `key` can have an effect. A serial fraction needs moldable tasks.
Spec make_base_spec(const std::string& name, const std::string& key) {
  return key == "serial_fraction" ? Spec{name, {{"cores", "1-4"}}} : Spec{name, {}};
}

bool is_reported_unused(const Workload& loaded, const std::string& key) {
  return std::ranges::contains(loaded.unused_keys, key, &UnusedKey::key);
}

// Checks that key=value changes the graph of `base` or is refused, and not both. Returns whether it changes the graph.
bool check_key(const Spec& base, const std::string& key, const std::string& value) {
  const Spec spec = set_key(base, key, value);
  INFO(spec.text());
  const Workload loaded = inspect_workload(spec, 1);
  const std::array usages{WorkloadKeyUsage{spec, loaded.unused_keys}};
  const bool changes_graph = serialize_graph(loaded.graph) != serialize_graph(inspect_workload(base, 1).graph);
  if (changes_graph) {
    CHECK_NOTHROW(check_workload_keys(usages));
  } else {
    CHECK_THROWS_WITH(check_workload_keys(usages), ContainsSubstring(fmt::format("{}={} has no effect", key, value)));
  }
  return changes_graph;
}

} // namespace

TEST_CASE("every key of every built-in workload changes the graph") {
  // A value other than the default, by "key" or "workload:key". A new key needs an entry.
  const std::map<std::string, std::string> values{
      {"arity", "3"},       {"bandwidth", "1MB/s"}, {"block", "64"},
      {"blocks", "3"},      {"bytes", "1kB"},       {"ccr", "2"},
      {"columns", "3"},     {"commute", "true"},    {"cost", "1s"},
      {"density", "0.9"},   {"direction", "in"},    {"duration", "1s"},
      {"gpu_speedup", "3"}, {"heterogeneity", "1"}, {"iterations", "2"},
      {"jump", "3"},        {"levels", "3"},        {"layered:width", "0.2"},
      {"passes", "2"},      {"points", "4"},        {"precision", "single"},
      {"processors", "3"},  {"regularity", "1"},    {"rows", "32"},
      {"samples", "1024"},  {"seed", "7"},          {"size", "4"},
      {"spread", "0"},      {"stages", "2"},        {"steps", "2"},
      {"tasks", "5"},       {"tile", "32"},         {"tiles", "3"},
      {"width", "3"},       {"cores", "2"},         {"serial_fraction", "0.5"},
      {"memory", "1MB"}};
  for (const WorkloadKind& kind : get_workload_kinds()) {
    for (const Parameter& parameter : kind.parameters) {
      const std::string qualified_key = kind.name + ':' + parameter.name;
      INFO(qualified_key);
      const auto value = values.find(values.contains(qualified_key) ? qualified_key : parameter.name);
      REQUIRE(value != values.end());
      CHECK(check_key(make_base_spec(kind.name, parameter.name), parameter.name, value->second));
    }
  }
}

TEST_CASE("every key of a workload file changes the graph or is refused, in every format") {
  const TemporaryDirectory directory;
  const auto get_sample = [](std::string_view name) { return get_sample_path("workload", name); };
  const auto remove_from_sample = [&](std::string_view name, std::string_view text) {
    return directory.write(name, replace_all(read_text(get_sample(name)), text, ""));
  };
  // A new format needs an entry in `files`, and a new key one in `values`.
  const KeyValues files{
      {"schedlab",
       {get_sample("diamond-graph-1.json"), get_sample("modes-graph-1.json"),
        directory.write("bare.json", R"({"format": "schedlab-graph", "version": 1, "tasks": [{}]})")}},
      {"jobs",
       {directory.write("jobs.json",
                        R"({"format": "schedlab-jobs", "version": 1, "jobs": [{"workload": "chain:tasks=2"}],
        "arrivals": {"process": "poisson", "mean_interarrival": "10s", "count": 3}})")}},
      {"swf", {get_sample("three-jobs.swf")}},
      {"saga",
       {directory.write("saga.json", R"({"task_graph": {"tasks": [{"name": "a", "cost": 4}, {"name": "b", "cost": 8}],
        "dependencies": [{"source": "a", "target": "b", "size": 4}]},
        "network": {"nodes": [{"name": "x", "speed": 2}, {"name": "y", "speed": 1}],
        "edges": [{"source": "x", "target": "y", "speed": 1}]}})")}},
      {"node-link",
       {directory.write("links.json", R"({"directed": true, "nodes": [{"id": 0, "weight": 2}, {"id": 1, "weight": 4}],
        "edges": [{"source": 0, "target": 1, "weight": 1}]})")}},
      {"pegasus", {directory.write("pair.yml", R"(pegasus: "5.0"
jobs:
  - {type: job, id: A, name: a, profiles: {pegasus: {runtime: "2"}}, uses: [{lfn: f, type: output, size: 1000}]}
  - {type: job, id: B, name: b, profiles: {pegasus: {runtime: "3"}}, uses: [{lfn: f, type: input}]}
jobDependencies: [{id: A, children: [B]}]
)")}},
      {"matrix", {get_sample("diamond-matrix.json")}},
      {"wfformat",
       {get_sample("diamond-wfformat-1.5.json"), remove_from_sample("diamond-wfformat-1.2.json", R"("runtime": 3,)")}},
      {"dax", {get_sample("diamond.dax"), get_dialect_path("implicit-edges.dax")}},
      {"dot", {get_sample("diamond.dot"), get_dialect_path("weight.dot"), get_dialect_path("dask.dot")}},
      {"stg", {get_sample("diamond.stg"), directory.write("costs.stg", "2 2\n0 3 0\n1 5 1 0 2\n")}},
      {"starpu", {get_sample("diamond.rec"), get_dialect_path("end-dependencies.rec")}}};
  const std::map<std::string, std::string> values{{"gpu_speedup", "3"},
                                                  {"scale", "2"},
                                                  {"data_scale", "2"},
                                                  {"default_cost", "7"},
                                                  {"file_edges", "false"},
                                                  {"data_nodes", "box"},
                                                  {"cores", "3"},
                                                  {"serial_fraction", "0.5"},
                                                  {"memory", "1MB"},
                                                  {"arrival_scale", "2"},
                                                  {"count", "2"},
                                                  {"mean_interarrival", "1s"},
                                                  {"seed", "7"}};
  for (const Parameter& parameter : list_graph_file_parameters()) {
    INFO(parameter.name);
    bool has_effect = false;
    for (const GraphFormat& format : get_graph_formats()) {
      REQUIRE(files.contains(std::string(format.name)));
      for (const std::string& path : files.at(std::string(format.name))) {
        if (parameter.name == "format") {
          const Spec renamed{directory.write("graph.txt", read_text(path)), {}};
          CHECK_THROWS_AS(inspect_workload(renamed, 1), InputError);
          has_effect =
              inspect_workload(set_key(renamed, "format", std::string(format.name)), 1).graph.tasks().size() > 0;
          continue;
        }
        REQUIRE(values.contains(parameter.name));
        has_effect |= check_key(make_base_spec(path, parameter.name), parameter.name, values.at(parameter.name));
      }
    }
    CHECK(has_effect);
  }
}

TEST_CASE("a generator reports a key as unused exactly if no value and no seed lets it change the graph") {
  const KeyValues shared_values{{"cost", {"0", "1s"}},         {"spread", {"0", "0.5"}},
                                {"ccr", {"0", "2"}},           {"bandwidth", {"1kB/s", "1MB/s"}},
                                {"heterogeneity", {"0", "1"}}, {"gpu_speedup", {"2", "3"}}};
  const std::map<std::string, KeyValues> own_values{
      {"layered",
       {{"tasks", {"1", "2", "3", "4", "9"}},
        {"width", {"0", "0.5", "1"}},
        {"regularity", {"0", "1"}},
        {"density", {"0", "0.5", "1"}},
        {"jump", {"1", "3"}}}},
      {"tree", {{"levels", {"1", "2"}}, {"arity", {"2", "3"}}, {"direction", {"in", "out"}}}},
      {"wavefront", {{"rows", {"1", "2"}}, {"columns", {"1", "2"}}}}};
  constexpr std::uint64_t max_seed_count = 5000;
  constexpr std::uint64_t unused_key_seed_count = 4;
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const std::string name = trial % 5 == 0 ? "tree" : trial % 5 == 1 ? "wavefront" : "layered";
    KeyValues values = own_values.at(name);
    values.insert(shared_values.begin(), shared_values.end());
    Spec spec{name, {}};
    for (const auto& [key, choices] : values) {
      spec.values.emplace_back(key, choices[random.below(choices.size())]);
    }
    const Workload loaded = load_workload(set_key(spec, "seed", "0"), 0);
    values["seed"] = {"1"};
    for (const auto& [key, choices] : values) {
      const bool is_unused = is_reported_unused(loaded, key);
      bool changes_graph = false;
      for (std::uint64_t seed = 0; !changes_graph && seed < (is_unused ? unused_key_seed_count : max_seed_count);
           ++seed) {
        const std::string original = serialize_graph(load_workload(spec, seed).graph);
        changes_graph = std::ranges::any_of(choices, [&](const std::string& value) {
          return serialize_graph(load_workload(set_key(spec, key, value), seed).graph) != original;
        });
      }
      INFO(spec.text() << ", key " << key);
      CHECK(changes_graph != is_unused);
    }
  }
}

TEST_CASE("a key that affects no workload of a command is refused") {
  const std::string dax = get_sample_path("workload", "diamond.dax");
  const std::string run = "run --machine textbook --policy heft --workload ";
  for (const auto& [command, expected_message] : std::vector<std::pair<std::string, std::string>>{
           {"info " + dax + ":default_cost=1", "default_cost=1 has no effect, because every task has a cost"},
           {"info " + dax + ":gpu_speedup=wrok:2+3", "the entry 'wrok:2' of gpu_speedup=wrok:2+3 has no effect"},
           {"info " + dax + ":gpu_speedup=split:2+work:2+join:2+3", "every kernel has its own entry"},
           {"bound --machine textbook --workload tree:levels=1,ccr=5", "ccr=5 has no effect"},
           {"search --machine textbook --workload tree:levels=1,ccr=5", "ccr=5 has no effect"},
           {run + "tree:levels=1,ccr=5", "ccr=5 has no effect, because the graph has no edges"},
           {run + "'" + get_sample_path("workload", "diamond.d*") + ":default_cost=1'",
            "no effect on any of 2 workloads"},
           {run + "tree:levels=1,ccr=5 --workload tree:levels=2,ccr=1", "ccr=5 has no effect"}}) {
    if (command.starts_with("info") || has_simulator()) {
      const CommandOutput output = run_cli(command);
      INFO(command);
      CHECK(output.status == 2);
      CHECK(output.out.empty());
      CHECK_THAT(output.err, ContainsSubstring(expected_message));
    }
  }
}

TEST_CASE("a key that affects some files of a glob runs on all of them, and a note names the others") {
  if (!has_simulator()) {
    return;
  }
  const TemporaryDirectory directory;
  directory.write("costs.dot", "digraph { a [weight=2, label=fft] }");
  directory.write("no-costs.dot", "digraph { a [label=sum] }");
  const CommandOutput run =
      run_cli("run --json " + directory.write("config.json", R"({"format": "schedlab-config", "version": 1,
    "workloads": ["*.dot:default_cost=5e9"], "machines": ["textbook"], "policies": ["heft"]})"));
  INFO(run.err);
  REQUIRE(run.status == 0);
  CHECK(run.parse_rows().at(0)["makespan"] == 2);
  CHECK(run.parse_rows().at(1)["makespan"].get<double>() == Approx(5)); // 5e9 flop at 1 Gflop/s.
  CHECK_THAT(run.err, ContainsSubstring("default_cost=5e9 has no effect on 1 of 2 workloads") &&
                          ContainsSubstring("/costs.dot") && !ContainsSubstring("no-costs.dot"));

  const CommandOutput info = run_cli(fmt::format("info {0}:{2} {1}:{2}", directory / "costs.dot",
                                                 directory / "no-costs.dot", "gpu_speedup=fft:2+sum:3"));
  CHECK(info.status == 0);
  CHECK_THAT(info.err, ContainsSubstring("the entry 'fft:2'") && ContainsSubstring("the entry 'sum:3'") &&
                           !ContainsSubstring("did you mean"));
}
