#include "real/calibration/local.hpp"
#include "real/execution/hardware.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/common_keys.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/machine/unused_keys.hpp"
#include "sched/support/files.hpp"
#include "support/formats_support.hpp"

#include <set>

using namespace schedlab;

namespace {

// Adding `key=value` to `machine` changes the makespan of `workload`.
struct EffectiveCase {
  std::string key;
  std::string value;
  std::string machine;
  std::string workload;
};

std::string get_node_file() { return test::get_sample_path("machine", "node-machine-1.json"); }

std::string write_platform(const test::TemporaryDirectory& directory) {
  return directory.write("platform.xml", R"(<platform version="4.1"><zone id="z" routing="Full">
      <host id="a" speed="1Gf" core="2"/><host id="b" speed="4Gf,2Gf"/><link id="l" bandwidth="1MBps" latency="0"/>
      <route src="a" dst="b"><link_ctn id="l"/></route></zone></platform>)");
}

std::string write_flop_graph(const test::TemporaryDirectory& directory) {
  return directory.write("flop.json",
                         R"({"format": "schedlab-graph", "version": 1, "unit": "flop", "tasks": [{"cost": 1e9}]})");
}

double simulate_makespan(const std::string& workload, const std::string& machine) {
  const auto run =
      test::run_cli(fmt::format("run --json --policy eager --workload '{}' --machine '{}'", workload, machine));
  INFO(run.err);
  REQUIRE(run.status == 0);
  return run.parse_rows().at(0)["makespan"];
}

// `machine` must have a host with several CPU workers.
void check_every_key(const std::vector<Parameter>& parameters, const std::string& machine,
                     std::vector<EffectiveCase> cases) {
  const std::string workload = "layered:tasks=30,width=0.9,cost=1s";
  const std::string failing_machine = fmt::format("{}{}mtbf=2s", machine, machine.contains(':') ? ',' : ':');
  cases.insert(cases.end(), {{"ram", "1GB", machine, workload + ",memory=1GB"},
                             {"mtbf", "2s", machine, workload},
                             {"repair_time", "1s", failing_machine, workload},
                             {"failure_unit", machine.ends_with(".xml") ? "worker" : "host", failing_machine, workload},
                             {"task_overhead", "1s", machine, workload},
                             {"dispatch_interval", "1s", machine, workload}});
  for (const Parameter& parameter : parameters) {
    CAPTURE(parameter.name);
    const auto entry = std::ranges::find(cases, parameter.name, &EffectiveCase::key);
    REQUIRE(entry != cases.end());
    const std::string changed =
        fmt::format("{}{}{}={}", entry->machine, entry->machine.contains(':') ? ',' : ':', entry->key, entry->value);
    CHECK(simulate_makespan(entry->workload, changed) != simulate_makespan(entry->workload, entry->machine));
    const Spec spec = Spec::parse(changed);
    const Graph graph = test::load_workload_spec(entry->workload).graph;
    CHECK(find_unused_machine_keys(spec, load_machine(spec, graph), graph).empty());
  }
}

std::vector<Parameter> get_parameters(const std::string& machine_name) {
  const auto kinds = list_machine_kinds();
  const auto kind = std::ranges::find(kinds, machine_name, &MachineKind::name);
  REQUIRE(kind != kinds.end());
  return kind->parameters;
}

std::string join_keys(const std::vector<UnusedKey>& unused_keys) {
  std::set<std::string> keys;
  std::ranges::transform(unused_keys, std::inserter(keys, keys.end()), &UnusedKey::key);
  return fmt::format("{}", fmt::join(keys, " "));
}

std::string list_unused_keys(const std::string& workload, const std::string& machine) {
  const Spec spec = Spec::parse(machine);
  const Graph graph = test::load_workload_spec(workload).graph;
  return join_keys(find_unused_machine_keys(spec, load_machine(spec, graph), graph));
}

std::string load_notes(const std::string& machine) {
  return test::join_lines(load_machine(Spec::parse(machine), {}).notes);
}

const std::string data_workload = "independent:tasks=12,duration=1s,bytes=1MB";
const std::string gemm_workload = "gemm:tiles=3,tile=100";

} // namespace

TEST_CASE("every key of the textbook machine changes a makespan") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  check_every_key(get_parameters("textbook"), "textbook:workers=1,cpus=2",
                  {{"cpus", "2", "textbook", data_workload},
                   {"workers", "2", "textbook", data_workload},
                   {"speed", "2e9", "textbook", write_flop_graph(directory)},
                   {"bandwidth", "1MB/s", "textbook", data_workload},
                   {"latency", "1s", "textbook", "layered:tasks=20,ccr=1"}});
}

TEST_CASE("every key of a measured machine changes a makespan") {
  if (!test::has_simulator()) {
    return;
  }
  const std::string node = get_node_file();
  const std::string gpu_only = node + ":cpus=0";
  const std::string cluster = node + ":gpus=0,nodes=2";
  check_every_key(list_override_parameters(), node + ":gpus=0",
                  {{"cpus", "1", node, data_workload},
                   {"gpus", "1", gpu_only, gemm_workload},
                   {"gpu_memory", "250kB", gpu_only, gemm_workload},
                   {"streams", "2", gpu_only, data_workload},
                   {"lookahead", "1", gpu_only, gemm_workload},
                   {"bandwidth", "10MB/s", gpu_only, gemm_workload},
                   {"speedup", "2", node, gemm_workload},
                   {"kernel", "potrf", "h100:speedup=2", "cholesky:tiles=3"},
                   {"speedup_on", "cpu", node + ":speedup=4", gemm_workload},
                   {"reference_speed", "3e9", node, data_workload},
                   {"nodes", "2", node, data_workload},
                   {"network_bandwidth", "10MB/s", cluster, data_workload},
                   {"network_latency", "10ms", cluster, data_workload},
                   {"backbone", "10MB/s", cluster, data_workload}});
}

TEST_CASE("every key of a platform changes a makespan") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string platform = write_platform(directory);
  check_every_key(list_platform_parameters(), platform,
                  {{"pstate", "1", platform, data_workload},
                   {"match", "b", platform, data_workload},
                   {"hosts", "1", platform, data_workload},
                   {"home", "b", platform, data_workload},
                   {"cpus", "1", platform, data_workload},
                   {"reference_speed", "3e9", platform, data_workload}});
}

TEST_CASE("every key of the local machine selects workers, or is unused without a GPU") {
  const Machine cpu_machine = load_machine(Spec::parse(get_node_file() + ":gpus=0"), {});
  const Machine gpu_machine = load_machine(Spec::parse(get_node_file()), {});
  const Graph graph = test::load_workload_spec(gemm_workload).graph;
  for (const Parameter& parameter : get_parameters("local")) {
    if (std::ranges::contains(add_common_parameters({}), parameter.name, &Parameter::name)) {
      continue;
    }
    CAPTURE(parameter.name);
    const Spec spec{"local", {{parameter.name, "1"}}};
    CHECK(find_unused_machine_keys(spec, gpu_machine, graph).empty());
    if (parameter.name == "cpus" || parameter.name == "gpus") {
      CHECK((parameter.name == "cpus" ? parse_local_selection(spec).cpus : parse_local_selection(spec).gpus) == 1U);
    } else {
      CHECK(join_keys(find_unused_machine_keys(spec, cpu_machine, graph)) == parameter.name);
    }
  }
}

TEST_CASE("a key that another key or the workload disables is reported as unused") {
  const test::TemporaryDirectory directory;
  const std::string node = get_node_file();
  const std::string gpu_keys = "gpu_memory=1GB,lookahead=1,bandwidth=1GB/s";
  const std::string network_keys = "network_bandwidth=1GB/s,network_latency=1ms,backbone=1GB/s";
  CHECK(list_unused_keys("layered:ccr=1", "textbook:bandwidth=1MB/s,speed=2,latency=1") == "bandwidth speed");
  CHECK(list_unused_keys(data_workload, "textbook:workers=1,bandwidth=1MB/s,latency=1") == "bandwidth latency");
  CHECK(list_unused_keys(gemm_workload, node + ":gpus=0," + gpu_keys) == "bandwidth gpu_memory lookahead");
  CHECK(list_unused_keys(write_flop_graph(directory), node + ":" + gpu_keys) == "bandwidth gpu_memory lookahead");
  CHECK(list_unused_keys(gemm_workload, node + ":nodes=1," + network_keys) ==
        "backbone network_bandwidth network_latency");
  CHECK(list_unused_keys(gemm_workload, node + ":speedup=2,kernel=potrf") == "kernel speedup");
  CHECK(list_unused_keys(gemm_workload, node + ":gpus=0,speedup=2,speedup_on=cuda") == "speedup speedup_on");
  CHECK(list_unused_keys(gemm_workload, node + ":reference_speed=2e9") == "reference_speed");
  CHECK_THROWS_WITH(load_machine(Spec::parse(node + ":kernel=gemm"), {}), ContainsSubstring("needs speedup="));
  if (test::has_simulator()) {
    CHECK(list_unused_keys(data_workload, write_platform(directory) + ":cpus=3") == "cpus");
  }
}

TEST_CASE("a machine's notes name the attributes of its file that have no effect") {
  for (const char* machine : {"h100", "h100x4", "h100x4:nodes=2,gpus=1"}) {
    CHECK(load_notes(machine).empty());
  }
  const test::TemporaryDirectory directory;
  const auto load_patched_notes = [&](const char* pointer, const nlohmann::json& value) {
    auto document = nlohmann::json::parse(read_text(get_node_file()));
    document[nlohmann::json::json_pointer(pointer)] = value;
    return load_notes(directory.write("node.json", document.dump()));
  };
  CHECK(load_patched_notes("/description", "unchanged").empty());
  CHECK_THAT(load_patched_notes("/links/-", {{"name", "spare"}, {"bandwidth", 1}}),
             ContainsSubstring("on no route have no effect: spare"));
  CHECK_THAT(load_patched_notes("/ideal_network", {{"latency", 1}}), ContainsSubstring("beside 'ideal_network'"));
  CHECK_THAT(load_patched_notes("/classes/-", {{"name", "spare"}, {"kind", "cpu"}}),
             ContainsSubstring("no worker have no effect: spare"));
  CHECK_THAT(load_patched_notes("/classes/1/speed", 5e12), ContainsSubstring("'speed' has no effect on a GPU class"));
  CHECK_THAT(load_patched_notes("/classes/0/kernels/dgemm_nn/0/alone", 0.5),
             ContainsSubstring("'alone' has no effect"));
  CHECK_THAT(load_patched_notes("/classes/1/kernels/dgemm_nn/0/cold", 0.5), ContainsSubstring("without 'cache'"));
  const std::string cluster =
      directory.write("cluster.json", R"({"format": "schedlab-machine", "version": 1, "name": "c",
      "nodes": [{"machine": "h100:gpus=0,gpu_memory=1GB"}, {"machine": "node.json:reference_speed=2e9"}],
      "network": {"bandwidth": 1e9, "latency": 0}})");
  CHECK_THAT(load_notes(cluster), ContainsSubstring("'gpu_memory' of node") &&
                                      ContainsSubstring("no effect: reference_speed") &&
                                      ContainsSubstring("without 'cache'"));
}

TEST_CASE("a cluster keeps every attribute of its nodes' links") {
  const Machine node = load_machine(Spec::parse("h100x4"), {});
  const Machine cluster = load_machine(Spec::parse("h100x4:nodes=2"), {});
  REQUIRE(std::ranges::any_of(node.links, &Link::serial));
  for (std::size_t index = 0; index < 2 * node.links.size(); ++index) {
    const Link& expected = node.links[index % node.links.size()];
    CHECK(cluster.links[index].serial == expected.serial);
    CHECK(cluster.links[index].weight == expected.weight);
    CHECK(cluster.links[index].drift == expected.drift);
  }
}
