#include "sched/machine/catalogue.hpp"
#include "sched/machine/topology.hpp"
#include "sched/support/child.hpp"
#include "support/formats_support.hpp"

using namespace schedlab;
using test::replace_all;

namespace {

const std::string two_hosts = R"(<platform version="4.1"><config></config><zone id="z" routing="Full">
  <host id="a" speed="1Gf"></host><host id="b" speed="1Gf"/><link id="l" bandwidth="100MBps" latency="1ms"/>
  <route src="a" dst="b"><link_ctn id="l"/></route></zone></platform>)";

// n1 and n2 have no route to each other.
const std::string star = R"(<platform version="4.1"><zone id="z" routing="Full">
  <host id="head" speed="1Gf"/><host id="n1" speed="1Gf"/><host id="n2" speed="1Gf"/>
  <link id="l1" bandwidth="1GBps" latency="0us"/><link id="l2" bandwidth="1GBps" latency="0us"/>
  <route src="head" dst="n1"><link_ctn id="l1"/></route><route src="head" dst="n2"><link_ctn id="l2"/></route>
  </zone></platform>)";

std::string format_property(std::string_view id, std::string_view value) {
  return fmt::format(R"(<prop id="{}" value="{}"/>)", id, value);
}

std::string add_settings(const std::string& settings) {
  return replace_all(two_hosts, "</config>", settings + "</config>");
}

// SimGrid allows one platform in a process, so a child computes the estimate.
Seconds estimate_transfer(const std::string& file, Bytes bytes, Memory from, Memory to) {
  const Machine machine = load_machine({file, {}}, {});
  const auto estimate = [&] {
    return fmt::format("{}", Topology(machine).compute_transfer_time({.bytes = bytes}, from, to));
  };
  return std::stod(run_in_child(estimate, never).value("the estimate"));
}

// Writes a graph in which worker `from` produces `bytes` for worker `to`, in tasks that take no time.
std::string write_transfer_graph(const test::TemporaryDirectory& directory, Bytes bytes, int from, int to) {
  return directory.write("graph.json", fmt::format(R"({{"format": "schedlab-graph", "version": 1,
      "data": [{{"name": "x", "bytes": {}, "home": "none"}}],
      "tasks": [{{"cost": 0, "writes": ["x"], "worker": {}}}, {{"cost": 0, "reads": ["x"], "worker": {}}}]}})",
                                                   bytes, from, to));
}

} // namespace

TEST_CASE("a transfer estimate equals the simulated transfer under every network model") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string ptask = format_property("host/model", "ptask_L07");
  const std::string smpi = format_property("network/model", "SMPI");
  const auto estimate = [&](const std::string& settings, Bytes bytes) {
    return estimate_transfer(directory.write("p.xml", add_settings(settings)), bytes, Memory{0}, Memory{1});
  };
  CHECK(estimate("", 0) == Approx(13.01e-3));
  CHECK(estimate(ptask, 0) == 0);
  CHECK(estimate(ptask, 1000) == Approx(1.01e-3));
  CHECK(estimate(smpi, 1000) == Approx(1.98e-3).epsilon(0.005));
  for (const std::string& settings :
       {std::string(), ptask, smpi, format_property("network/model", "CM02"),
        format_property("network/latency-factor", "2") + format_property("network/bandwidth-factor", "0.5"),
        smpi + format_property("smpi/bw-factor", "1000:0.25;0:0.5"),
        ptask + format_property("network/TCP-gamma", "2000")}) {
    for (const Bytes bytes : {1, 1000, 20'000'000}) {
      CAPTURE(settings, bytes);
      const Seconds expected = estimate(settings, bytes);
      const auto run = test::run_cli(fmt::format("run --json --policy eager --workload {} --machine {}",
                                                 write_transfer_graph(directory, bytes, 0, 1), directory / "p.xml"));
      CHECK(run.parse_rows().at(0)["makespan"] == Approx(expected).epsilon(1e-9));
    }
  }
}

TEST_CASE("a missing route is an infinite estimate, and an error only for a transfer") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("star.xml", star);
  CHECK(estimate_transfer(file, 1000, Memory{1}, Memory{2}) == never);
  CHECK(test::run_and_check("independent:tasks=3,duration=1s,bytes=1000", file, "heft")["makespan"] ==
        Approx(1.000001).epsilon(1e-7));
  const auto run = test::run_cli(
      fmt::format("run --policy eager --workload {} --machine {}", write_transfer_graph(directory, 1000, 1, 2), file));
  CHECK(run.status == 2);
  CHECK_THAT(run.err, ContainsSubstring("no route from n1 to n2"));
}

TEST_CASE("Batsim's master and storage hosts run no tasks, and data do not start on the master") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  for (const std::string& text : {replace_all(two_hosts, "</host>", format_property("role", "master") + "</host>"),
                                  replace_all(two_hosts, "</host>", format_property("role", "storage") + "</host>"),
                                  replace_all(two_hosts, "\"a\"", "\"master_host\"")}) {
    const std::string file = directory.write("p.xml", text);
    const Machine machine = load_machine(Spec::parse(file), {});
    REQUIRE(machine.workers().size() == 1);
    CHECK(machine.worker_list[0].name == "b");
    CHECK(machine.memories().size() == 2);
    const bool is_storage = text.contains("storage");
    CHECK(machine.memory_list[0].name == (is_storage ? "a" : "b"));
    CHECK_THAT(test::join_lines(machine.notes),
               ContainsSubstring("run no tasks: " + machine.memory_list[is_storage ? 0 : 1].name));
    CHECK(load_machine(Spec::parse(file + ":hosts=1"), {}).worker_list.at(0).name == "b");
    CHECK_THROWS_WITH(load_machine(Spec::parse(file + ":match=[am]*"), {}),
                      ContainsSubstring("master or storage host"));
  }
}

TEST_CASE("a platform's outdated setting is refused with its current spelling") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("p.xml", add_settings(format_property("network/TCP_gamma", "4194304")));
  CHECK_THROWS_WITH(load_machine({file, {}}, {}),
                    ContainsSubstring("network/TCP_gamma") && ContainsSubstring("network/TCP-gamma"));
}

TEST_CASE("the setting 'path' locates a platform's profiles") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string profile = directory.write("profiles/half.txt", "0 0.5\n");
  const std::string text =
      replace_all(add_settings(format_property("path", "profiles")), R"(id="a")", R"(id="a" speed_file="half.txt")");
  const std::string file = directory.write("p.xml", text);
  CHECK(list_machine_files({file, {}}).at(1) == profile);
  const auto run =
      test::run_cli("run --json --policy eager --workload independent:tasks=1,duration=1s --machine " + file);
  CHECK(run.parse_rows().at(0)["makespan"] == Approx(2));
}

TEST_CASE("a machine's notes name the platform's settings and attributes that have no effect") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto load_notes = [&](const std::string& text) {
    return test::join_lines(load_machine({directory.write("p.xml", text), {}}, {}).notes);
  };
  CHECK(load_notes(add_settings(format_property("network/latency-factor", "2"))).empty());
  CHECK_THAT(load_notes(add_settings(format_property("plugin", "host_energy"))), ContainsSubstring("plugin"));
  CHECK_THAT(load_notes(add_settings(format_property("host/model", "ptask_L07") +
                                     format_property("network/latency-factor", "2"))),
             ContainsSubstring("network/latency-factor"));
  const std::string children =
      format_property("sleep_pstates", "1") + R"(<disk id="d" read_bw="1MBps" write_bw="1MBps"/></host>)";
  CHECK_THAT(load_notes(replace_all(replace_all(two_hosts, "</host>", children), "1Gf", "2Gf,1Gf")),
             ContainsSubstring("sleep_pstates") && ContainsSubstring("<disk>"));
}

TEST_CASE("the latency of an ideal network is added to an edge's stated time") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string graph = directory.write("graph.json", R"({"processors": ["P1", "P2"],
      "tasks": [{"id": "a", "cost": [1, 100]}, {"id": "b", "cost": [100, 1]}],
      "edges": [{"from": "a", "to": "b", "comm": 4}]})");
  const auto result = test::run_and_check(graph, "textbook:latency=3", "heft");
  CHECK(result["makespan"] == 1 + 3 + 4 + 1);
  CHECK(result["lower_bound"] <= result["makespan"]);
}
