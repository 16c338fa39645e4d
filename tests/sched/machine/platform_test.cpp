#include "sched/machine/catalogue.hpp"
#include "sched/machine/topology.hpp"
#include "sched/support/child.hpp"
#include "support/formats_support.hpp"

using namespace schedlab;
using test::replace_all;

namespace {

// The graph transfers 10 MB from host a to host b, and then runs 1 Gflop on b for one second.
const std::string job_graph = R"({"format": "schedlab-graph", "version": 1, "unit": "flop",
  "data": [{"name": "x", "bytes": 1e7}], "tasks": [{"name": "job", "cost": 1e9, "worker": 1, "reads": ["x"]}]})";

// With these settings the transfer takes exactly one second.
const std::string two_hosts = R"(<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config><prop id="network/model" value="CM02"/><prop id="network/crosstraffic" value="0"/></config>
  <zone id="zone" routing="Full">
    <host id="a" speed="1Gf"/>
    <host id="b" speed="1Gf"/>
    <link id="wire" bandwidth="10MBps" latency="0"/>
    <route src="a" dst="b"><link_ctn id="wire"/></route>
  </zone>
</platform>
)";

test::CommandOutput run_on_platform(const test::TemporaryDirectory& directory, const std::string& platform,
                                    const std::string& flags = "") {
  return test::run_cli(fmt::format("run --json --policy eager --workload {} --machine {} {}",
                                   directory.write("job.json", job_graph), directory.write("platform.xml", platform),
                                   flags));
}

double get_makespan(const test::CommandOutput& output) {
  INFO(output.err);
  REQUIRE(output.status == 0);
  return output.parse_rows().at(0)["makespan"];
}

std::string add_profile(const test::TemporaryDirectory& directory, const std::string& id, const std::string& kind,
                        const std::string& profile) {
  directory.write("profiles/p.txt", profile);
  const std::string marker = fmt::format(R"(<{} id="{}")", id == "wire" ? "link" : "host", id);
  return replace_all(two_hosts, marker, fmt::format(R"({} {}_file="profiles/p.txt")", marker, kind));
}

} // namespace

TEST_CASE("a platform file gives the same run in any text encoding, and cannot enable SimGrid's file output") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  for (const std::string& text :
       {two_hosts, "\xEF\xBB\xBF" + two_hosts, replace_all(two_hosts, "\n", "\r\n\r\n<!-- é -->"),
        replace_all(two_hosts, "\"b\"", "\"β &amp; é\""), two_hosts.substr(two_hosts.find("<platform ")),
        replace_all(two_hosts, "</config>",
                    R"(<prop id="tracing" value="yes"/><prop id="tracing/filename" value=")" + directory / "out" +
                        "\"/></config>")}) {
    CHECK(get_makespan(run_on_platform(directory, text)) == Approx(2));
  }
  CHECK_FALSE(std::filesystem::exists(directory / "out"));
  CHECK(
      test::run_and_check(directory / "job.json", directory.write("UPPER.XML", two_hosts))["makespan"].get<double>() ==
      Approx(2));
}

TEST_CASE("a process loads many platforms, with one worker per core and hosts in the file's order") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("p.xml", replace_all(two_hosts, R"(<host id="a" speed="1Gf"/>)", R"(
      <host id="z" speed="8Gf,4Gf" pstate="1" core="3"/><host id="a" speed="1Gf"/>)"));
  const auto load = [&](const std::string& keys) { return load_machine(Spec::parse(file + keys), {}); };
  CHECK(load("").workers().size() == 5);
  CHECK(load("").worker_list[2].name == "z/2");
  CHECK(load("").class_list[0].speed == 4e9);
  CHECK(load(":cpus=2,hosts=2").workers().size() == 3);
  CHECK(load(":match=[ab],home=b").memory_list[0].name == "b");
  CHECK_THROWS_WITH(load(":match=q*"), ContainsSubstring("no host's name matches"));
}

TEST_CASE("a transfer on a platform, and its estimate, equal the time of a plain SimGrid program") {
  if (!test::has_simulator() || !test::has_program("pkg-config") || !test::has_program("c++")) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string source = directory.write("plain.cpp", R"(
    #include <simgrid/s4u/Comm.hpp>
    #include <simgrid/s4u/Engine.hpp>
    int main(int argc, char** argv) {
      namespace s4u = simgrid::s4u;
      s4u::Engine engine(&argc, argv);
      engine.load_platform(argv[1]);
      auto comm = s4u::Comm::sendto_async(engine.host_by_name(argv[2]), engine.host_by_name(argv[3]), 1e7);
      engine.run();
      std::printf("%.17g", s4u::Engine::get_clock());
    })");
  REQUIRE(test::run_shell(fmt::format("c++ -std=c++17 -w {} $(pkg-config --cflags --libs simgrid) -o {}", source,
                                      directory / "plain"))
              .status == 0);
  const std::string tcp = two_hosts.substr(0, two_hosts.find("<config>")) + two_hosts.substr(two_hosts.find("<zone"));
  std::vector<std::string> files{directory.write("near.xml", replace_all(tcp, "latency=\"0\"", "latency=\"2ms\"")),
                                 directory.write("far.xml", replace_all(tcp, "latency=\"0\"", "latency=\"400ms\""))};
  for (const char* topology : {"FLAT\" bb_bw=\"1GBps\" bb_lat=\"1ms", "FAT_TREE\" topo_parameters=\"2;4,4;1,2;1,2",
                               "TORUS\" topo_parameters=\"4,2,2", "DRAGONFLY\" topo_parameters=\"2,1;2,1;2,1;2"}) {
    files.push_back(directory.write(fmt::format("{}.xml", files.size()),
                                    tcp.substr(0, tcp.find("<host")) +
                                        fmt::format(R"(<cluster id="c" prefix="n" suffix="" radical="0-15" speed="1Gf"
                                          bw="125MBps" lat="50us" topology="{}"/></zone></platform>)",
                                                    topology)));
  }
  if (const char* corpus = std::getenv("SCHEDLAB_CORPUS"); corpus != nullptr && *corpus != '\0') {
    files.push_back(std::string(corpus) + "/simgrid/small_platform.xml");
  }
  for (const std::string& file : files) {
    const Machine machine = load_machine({file, {}}, {});
    const auto last = Memory(machine.memories().size() - 1);
    const Seconds expected = std::stod(test::run_shell(fmt::format("{} {} {} {}", directory / "plain", file,
                                                                   machine[Memory{0}].name, machine[last].name))
                                           .out);
    const std::string transfer_graph =
        replace_all(replace_all(job_graph, "1e9", "0"), "\"worker\": 1", fmt::format("\"worker\": {}", +last));
    INFO(file);
    CHECK(test::run_and_check(directory.write("transfer.json", transfer_graph), file)["makespan"].get<double>() ==
          Approx(expected).epsilon(1e-9));
    const auto estimate = run_in_child(
        [&] { return fmt::format("{}", Topology(machine).get_path(Memory{0}, last).time(10'000'000)); }, never);
    CHECK(std::stod(estimate.value("the estimate")) == Approx(expected).epsilon(1e-9));
  }
}

TEST_CASE("profiles slow hosts and links, and a trace of such a run replays with no other file") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  CHECK(get_makespan(run_on_platform(directory, add_profile(directory, "wire", "bandwidth", "0.5 5e6\n"))) ==
        Approx(2.5));
  CHECK(get_makespan(run_on_platform(directory, add_profile(directory, "a", "state", "1.5 0\n"))) ==
        Approx(2)); // The host is idle at 1.5 s.
  const auto above_peak =
      run_on_platform(directory, add_profile(directory, "b", "speed", "0 1\n0.1 4\n")).parse_rows().at(0);
  CHECK(above_peak["makespan"] == Approx(1.25));
  CHECK(above_peak["lower_bound"] == Approx(0.25));
  const test::TemporaryDirectory output_directory;
  const std::string half_speed_platform =
      add_profile(directory, "b", "speed", "\xEF\xBB\xBF# Half speed\r\n0 1\r\n1.5 0.5\r\n");
  CHECK(get_makespan(run_on_platform(directory, half_speed_platform, "--trace " + output_directory / "trace.json")) ==
        Approx(2.5));
  CHECK(list_machine_files({directory / "platform.xml", {}}).at(1) == directory / "profiles/p.txt");
  std::filesystem::remove(directory / "platform.xml");
  std::filesystem::remove_all(directory / "profiles");
  CHECK(get_makespan(test::run_cli("replay --json " + output_directory / "trace.json")) == Approx(2.5));
}

TEST_CASE("a host's state profile aborts its task, which runs again") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto run_with_states = [&](const std::string& profile) {
    return run_on_platform(directory, add_profile(directory, "b", "state", profile));
  };
  CHECK(get_makespan(run_with_states("1.5 0\n1.6 1\n")) == Approx(2.6));
  // Both loops have a period of 1.5 s, so the host is up from 0.3 to 1.7 s, and from 1.8 to 3.2 s.
  CHECK(get_makespan(run_with_states("0.2 0\n0.3 1\nLOOPAFTER 1.2\n")) == Approx(2.8));
  CHECK(get_makespan(run_with_states("0.2 0\n0.3 1\nPERIODICITY 1.5\n")) == Approx(2.8));
  const std::string connected_trace = replace_all(two_hosts, "</zone>", R"(<trace id="t" periodicity="-1">1.5 0
      1.6 1</trace><trace_connect trace="t" element="b" kind="HOST_AVAIL"/></zone>)");
  CHECK(get_makespan(run_on_platform(directory, connected_trace)) == Approx(2.6));
  CHECK(run_with_states("0 0\n").status == 1);
}

TEST_CASE("an invalid platform or a resource failure is reported with its cause, without an abort") {
  if (!test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto check_error = [&](const std::string& platform, int status, const std::string& message) {
    const test::CommandOutput output = run_on_platform(directory, platform);
    CHECK(output.status == status);
    CHECK_THAT(output.err, ContainsSubstring(message) && !ContainsSubstring("Backtrace") &&
                               !ContainsSubstring("signal") && !ContainsSubstring("staged"));
  };
  const std::string unrouted = replace_all(two_hosts, R"(<route src="a" dst="b"><link_ctn id="wire"/></route>)", "");
  for (const char* routing : {"Full", "Floyd", "Dijkstra", "None"}) {
    check_error(replace_all(unrouted, "Full", routing), 2, "no route from a to b");
  }
  check_error(replace_all(two_hosts, "10MBps", "10MBpx"), 2, "platform.xml: line 8: unknown unit");
  check_error(replace_all(two_hosts, "latency", "latncy"), 2, "line 8: Bad attribute `latncy'");
  check_error(replace_all(two_hosts, "id=\"b\"", "id=\"a\""), 2, "second host named 'a'");
  check_error(replace_all(two_hosts, "</zone>", ""), 2, "malformed XML");
  check_error(replace_all(two_hosts, "4.1", "3"), 2, "simgrid_update_xml");
  check_error(replace_all(two_hosts, "<host id=\"a\"", "<cluster radical=\"0-999999999\""), 2, "above the limit");
  check_error(add_profile(directory, "b", "speed", "0 1\nsoon 1\n"), 2, "profiles/p.txt: line 2: 'soon'");
  check_error(add_profile(directory, "b", "speed", "0 1\nLOOPAFTER 0\n"), 2, "the loop period (0) must be positive");
  check_error(add_profile(directory, "b", "state", "STOCHASTIC\nDET 1.5 DET 0\n"), 1,
              "host 'b' failed: its state profile has it off at 1.5 s");
  check_error(add_profile(directory, "wire", "state", "0.5 0\n"), 1, "link 'wire' failed");
  check_error(add_profile(directory, "b", "speed", "1.5 0\n5 1\n"), 1, "its speed profile is 0 at 1.5 s");
  check_error(add_profile(directory, "wire", "bandwidth", "0.5 0\n2 1e7\n"), 1, "its bandwidth profile is 0 at 500 ms");
}
