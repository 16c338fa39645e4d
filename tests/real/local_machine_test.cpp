#include "fake_node/fake_node.hpp"
#include "real/execution/hardware.hpp"
#include "sched/machine/common_keys.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/files.hpp"
#include "support/test.hpp"

#include <schedlab/runtime.hpp>

#include <fmt/format.h>

#include <sched.h>

#include <set>

using namespace schedlab;

namespace {

// Cores 0 to 3 are performance cores, of which two boost slightly higher. Cores 4 to 7 are efficiency cores.
const test::FakeNode hybrid_node{
    .core_kinds = {{2, "IntelCore", 5200}, {2, "IntelCore", 5000}, {4, "IntelAtom", 3900}}};

using CoresByClass = std::map<std::string, std::set<int>>;

test::CommandOutput run_on_cores(unsigned core_mask, const std::string& arguments) {
  return test::run_shell(fmt::format("FAKE_CORE_MASK={} '{}' {}", core_mask,
                                     (test::get_build_directory() / "schedlab").string(), arguments));
}

CoresByClass list_cores(const std::string& machine, unsigned core_mask = 0xff) {
  CoresByClass cores;
  for (const auto& row : run_on_cores(core_mask, "workers --json --machine " + machine).parse_rows()) {
    cores[row["class"]].insert(row["core"].get<int>());
  }
  return cores;
}

// Returns the long options that `schedlab COMMAND --help` lists.
std::set<std::string> list_flags(const std::string& command) {
  std::set<std::string> flags;
  std::istringstream lines(test::run_shell(fmt::format("'{}' {} --help | grep -oE '^ *(-.,)? *--[a-z-]+' | grep -oE -- "
                                                       "'--[a-z-]+'",
                                                       (test::get_build_directory() / "schedlab").string(), command))
                               .out);
  for (std::string flag; lines >> flag;) {
    flags.insert(flag);
  }
  flags.erase("--help");
  return flags;
}

void check_refused(const std::string& arguments, const std::string& expected_text) {
  const auto output = test::run_cli(arguments);
  INFO(arguments);
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring(expected_text));
}

// Writes a machine file that is accepted as a calibration of `selection`, without measuring.
void write_calibrated_machine(const Selection& selection, const std::string& file) {
  Machine machine = describe_hardware(selection);
  machine.decision_costs[""] = 1e-6;
  write_machine(machine, file);
}

} // namespace

TEST_CASE("fake node: performance and efficiency cores are separate worker classes") {
  if (!test::enter_fake_node(hybrid_node)) {
    return;
  }
  CHECK(list_cores("local") == CoresByClass{{"cpu-performance", {0, 1, 2, 3}}, {"cpu-efficiency", {4, 5, 6, 7}}});
  CHECK(list_cores("local:cpus=5") == CoresByClass{{"cpu-performance", {0, 1, 2, 3}}, {"cpu-efficiency", {7}}});
  CHECK(list_cores("local", 0x30) == CoresByClass{{"cpu-efficiency", {4, 5}}});

  Runtime runtime({.machine = "local"});
  const auto get_core = runtime.kernel(
      {.name = "get_core", .cpu = [](const CpuTask& task) { task.operand<int>(0)[0] = sched_getcpu(); }});
  for (const Worker worker : runtime.workers(WorkerKind::cpu)) {
    const auto core = runtime.allocate<int>("core", {1});
    runtime.submit(get_core, {write(core)}, {.worker = worker});
    CHECK((runtime.acquire_read(core)[0] < 4) == (worker < 4));
  }
}

TEST_CASE("fake node: cores that only boost slightly higher form no class of their own") {
  if (test::enter_fake_node({.core_kinds = {{1, "", 5200}, {1, "", 5100}, {2, "", 5000}}})) {
    CHECK(list_cores("local", 0xf) == CoresByClass{{"cpu", {0, 1, 2, 3}}});
  }
}

TEST_CASE("fake node: the workers of one class in a machine file get cores of one kind") {
  if (!test::enter_fake_node(hybrid_node)) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string file = directory / "node.json";
  Machine machine = describe_hardware({.cpus = 3});
  write_machine(machine, file);
  CHECK(list_cores(file) == CoresByClass{{"cpu-performance", {1, 2, 3}}});
  CHECK_THAT(run_on_cores(0xf0, "workers --machine " + file).err, ContainsSubstring("needs 3 cores of one kind"));

  machine.class_list[0].name = "cpu";
  write_machine(machine, file);
  CHECK(list_cores(file) == CoresByClass{{"cpu", {1, 2, 3}}});
  CHECK(list_cores(file, 0xfc) == CoresByClass{{"cpu", {5, 6, 7}}});
  check_refused("workers --machine " + file + ":cpus=5", "the free cores are 4 cpu-performance and 4 cpu-efficiency");
}

TEST_CASE("fake node: each kind of core has its own calibration") {
  if (!test::enter_fake_node(hybrid_node)) {
    return;
  }
  const auto is_measured = [](unsigned core_mask) {
    const auto output = run_on_cores(core_mask, "run --backend real --workload chain:tasks=1 --policy dmda");
    INFO(output.err);
    REQUIRE(output.status == 0);
    return output.err.contains("measuring");
  };
  CHECK(is_measured(0x01));
  CHECK(is_measured(0x10));
  CHECK_FALSE(is_measured(0x02));
}

TEST_CASE("fake node: every key of local takes effect or is refused") {
  if (!test::enter_fake_node({.cards = {{}, {}}})) {
    return;
  }
  struct KeyCase {
    std::string value;
    bool needs_gpu;
  };
  const std::map<std::string, KeyCase> cases{
      {"cpus", {"3", false}},     {"gpus", {"1", false}},   {"split", {"2", true}},  {"gpu_memory", {"1MiB", true}},
      {"lookahead", {"5", true}}, {"sync", {"true", true}}, {"streams", {"2", true}}};
  const test::TemporaryDirectory directory;
  const std::string file = directory / "node.json";
  write_calibrated_machine({}, file);
  const std::string stored_text = read_text(file);
  const auto default_rows = test::run_cli("workers --json").parse_rows();
  for (const Parameter& parameter : list_local_parameters()) {
    if (std::ranges::contains(add_common_parameters({}), parameter.name, &Parameter::name)) {
      continue; // These select no workers.
    }
    INFO(parameter.name);
    REQUIRE(cases.contains(parameter.name));
    const std::string setting = parameter.name + '=' + cases.at(parameter.name).value;
    const auto output = test::run_cli("workers --json --machine local:" + setting);
    CHECK(output.status == 0);
    CHECK(output.parse_rows() != default_rows);
    // The file was made without the key, so adding to it would ignore the key.
    check_refused(fmt::format("calibrate --machine local:{} -o {}", setting, file),
                  parameter.name == "sync" ? "sync=true serialises" : "describes other workers");
    if (cases.at(parameter.name).needs_gpu) {
      const std::string machine = "local:gpus=0," + setting;
      CHECK_THROWS_WITH(Runtime({.machine = machine}), ContainsSubstring("has no effect: the machine has no GPU"));
      check_refused("workers --machine " + machine, "has no effect: the machine has no GPU");
      check_refused(fmt::format("calibrate --machine {} -o {}", machine, directory / "new.json"),
                    "has no effect: the machine has no GPU");
      CHECK(test::run_shell(fmt::format("CUDA_VISIBLE_DEVICES= '{}' workers --machine local:{}",
                                        (test::get_build_directory() / "schedlab").string(), setting))
                .status == 2);
    }
  }
  CHECK(read_text(file) == stored_text);
  CHECK_THAT(describe_hardware({.gpu_memory = Bytes{1} << 30U}).extrapolated.at(0),
             ContainsSubstring("1 GiB a GPU of card0"));
}

TEST_CASE("every flag of workers takes effect") {
  CHECK(list_flags("workers") == std::set<std::string>{"--json", "--machine"});
  CHECK(test::run_cli("workers --json --machine local:gpus=0,cpus=1").parse_rows().size() == 1);
  CHECK(test::run_cli("workers --machine local:gpus=0,cpus=1").out.starts_with("worker"));
  check_refused("workers --machine h100:gpus=0,lookahead=2", "key 'lookahead' has no effect");
  check_refused("workers --machine textbook", "can only be simulated");
}

TEST_CASE("every flag of calibrate takes effect or is refused") {
  CHECK(list_flags("calibrate") == std::set<std::string>{"--json", "--learn", "--machine", "--no-power", "--output",
                                                         "--power-only", "--samples", "--workload"});
  const test::TemporaryDirectory directory;
  const std::string file = directory / "node.json";
  write_calibrated_machine({.cpus = 1, .gpus = 0}, file);
  const auto rows = test::run_cli(fmt::format("calibrate --json --workload scale:block=1000 -o {} --samples {}", file,
                                              directory / "samples.csv"))
                        .parse_rows();
  CHECK_THAT(read_text(directory / "samples.csv"),
             ContainsSubstring("model,size,worker,start,duration,") && ContainsSubstring("\nsscal,1000,cpu0,"));
  check_refused("calibrate --power-only --no-power -o " + file, "excludes --samples and --no-power");
  REQUIRE(rows.size() == 1);
  CHECK(rows[0]["size"] == 1000);
  CHECK(read_machine(file).class_list[0].kernels.at("sscal").at(0).mean == rows[0]["mean"]);

  check_refused("calibrate --power-only --workload scale:block=1000 -o " + file, "--power-only has nothing to measure");
  check_refused("calibrate --workload layered -o " + file, "--workload layered has nothing to measure");
  check_refused(fmt::format("calibrate --machine {0}:speedup=2 -o {0}", file), "is extrapolated");
  check_refused(fmt::format("calibrate --machine {0}:reference_speed=5 -o {0}", file), "its reference_speed is");
  check_refused("calibrate --machine textbook -o " + file, "was imported or written");
  check_refused(fmt::format("calibrate --learn {} -o {}", directory / "missing.json", file), "missing.json");
  check_refused(fmt::format("calibrate --machine local:gpus=0 -o {}/below_a_file.json", file), "below_a_file.json");
}
