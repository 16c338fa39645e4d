#include "fake_node/fake_node.hpp"
#include "real/calibration/measurement/measure.hpp"
#include "real/execution/hardware.hpp"
#include "real/runtime/real_backend.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/machine/topology.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <set>

using namespace schedlab;
using test::FakeCard;

namespace {

constexpr double card_bandwidth = 1e9;

Record run_verified(const Graph& graph, const Machine& machine, const std::string& policy) {
  const Costs costs(graph, machine);
  const Problem problem{graph, machine, costs, choose_builtin_policy({policy, {}})};
  RunOutcome outcome = RealBackend().run(problem);
  INFO(policy << ": " << outcome.record.failure);
  REQUIRE(outcome.is_verified);
  const Verdict verdict =
      check_trace(make_trace(graph, machine, outcome.record, {.backend = "real", .settings = problem.settings}));
  INFO(verdict.format_text());
  CHECK(verdict.is_legal());
  return std::move(outcome.record);
}

// Passes one datum from each GPU to every other, and returns the (source, destination) pairs of the direct transfers.
std::set<std::pair<Memory, Memory>> run_all_pairs(const Machine& machine) {
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  std::vector<Worker> gpus;
  std::ranges::transform(list_gpus(machine), std::back_inserter(gpus),
                         [](const auto& streams) { return streams.back(); });
  for (const Worker source : gpus) {
    for (const Worker destination : gpus) {
      const Datum datum = builder.add_datum({.name = fmt::format("x{},{}", +source, +destination), .bytes = 1000});
      builder.add_task({.kernel = kernel, .scale = 0, .pinned = source}, {{datum, Mode::read_write}});
      builder.add_task({.kernel = kernel, .scale = 0, .pinned = destination}, {{datum, Mode::read_write}});
    }
  }
  std::set<std::pair<Memory, Memory>> pairs;
  for (const TransferRecord& transfer : run_verified(builder.finish(), machine, "eager").transfers) {
    if (transfer.from != 0 && transfer.to != 0) {
      pairs.emplace(transfer.from, transfer.to);
    }
  }
  return pairs;
}

Machine calibrate_links(const Selection& selection = {.cpus = 0}) {
  Machine machine = describe_hardware(selection);
  Hardware hardware(machine);
  measure::LinkSamples samples;
  measure_links(machine, hardware, samples);
  machine.validate();
  return machine;
}

// Returns the rate that the links allow each transfer if all of `transfers` run at once and at the same rate. A
// transfer is a pair of memories: 0 is the RAM, and N + 1 is the memory of GPU N.
double compute_common_rate(const Machine& machine, const std::set<std::pair<unsigned, unsigned>>& transfers) {
  std::map<std::uint32_t, int> user_counts;
  for (const Route& route : machine.routes) {
    for (const std::uint32_t link : route.links) {
      user_counts[link] += transfers.contains({route.from, route.to}) ? 1 : 0;
    }
  }
  double rate = never;
  for (const auto& [link, count] : user_counts) {
    rate = count > 0 ? std::min(rate, machine.links[link].bandwidth / count) : rate;
  }
  return rate;
}

Approx approximate_rate(double rate) { return Approx(rate).epsilon(0.05); }

void check_two_switches(const Selection& selection) {
  const Machine machine = calibrate_links(selection);
  const auto get_memory = [&](unsigned card) { return 1 + card * static_cast<unsigned>(selection.split); };
  const unsigned last_memory_of_card_1 = get_memory(2) - 1;
  CHECK(compute_common_rate(machine, {{0, 1}}) == approximate_rate(card_bandwidth));
  CHECK(compute_common_rate(machine, {{0, 1}, {0, last_memory_of_card_1}}) == approximate_rate(card_bandwidth / 2));
  CHECK(compute_common_rate(machine, {{get_memory(2), 0}, {get_memory(3), 0}}) == approximate_rate(card_bandwidth / 2));
  CHECK(compute_common_rate(machine, {{0, 1}, {0, get_memory(2)}}) == approximate_rate(card_bandwidth));
  CHECK(compute_common_rate(machine, {{0, 1}, {get_memory(1), 0}}) == approximate_rate(card_bandwidth));
}

const std::vector<FakeCard> cards_behind_two_switches{
    {.switch_index = 0}, {.switch_index = 0}, {.switch_index = 1}, {.switch_index = 1}};

test::CommandOutput run_with_visible_cards(const std::string& visible_cards, const std::string& arguments) {
  return test::run_shell(fmt::format("CUDA_VISIBLE_DEVICES={} '{}' {}", visible_cards,
                                     (test::get_build_directory() / "schedlab").string(), arguments));
}

} // namespace

TEST_CASE("fake node: transfers are direct between peers, and go through RAM otherwise") {
  if (!test::enter_fake_node({.cards = {{.peer_group = 0}, {}, {.peer_group = 0}}})) {
    return;
  }
  CHECK(run_all_pairs(describe_hardware({.cpus = 0})) ==
        std::set{std::pair(Memory{1}, Memory{3}), std::pair(Memory{3}, Memory{1})});
  // Each of the four GPUs of cards 0 and 2 reaches the other three, and the two of card 1 reach each other.
  CHECK(run_all_pairs(describe_hardware({.cpus = 0, .split = 2})).size() == 4 * 3 + 2);
  CHECK_THAT(test::run_cli("workers").err, ContainsSubstring("Transfers to gpu1 from gpu0, gpu2 go through RAM"));
}

TEST_CASE("fake node: random graphs keep their checksums on several cards with little memory") {
  if (!test::enter_fake_node({.cards = {{.peer_group = 0}, {.peer_group = 0}, {}}})) {
    return;
  }
  Machine machine = describe_hardware({.cpus = 1});
  machine.reference_speed = 1e11;
  for (WorkerClassInfo& workers : machine.class_list) {
    workers.speed = 1e11;
  }
  for (Link& link : machine.links) {
    link.bandwidth = card_bandwidth;
  }
  std::uint64_t seed = 0;
  for (const char* policy : {"eager", "dmda", "heft", "lws", "darts", "random"}) {
    Random random(++seed);
    const Graph graph = test::make_random_graph(random, machine);
    test::cap_memories(random, graph, machine);
    run_verified(graph, machine, policy);
  }
}

TEST_CASE("fake node: the streams of a GPU run at once, and share its memory and its core") {
  if (!test::enter_fake_node({.cards = {{}}})) {
    return;
  }
  const auto split = GENERATE(std::size_t{1}, std::size_t{2});
  const Machine machine = describe_hardware({.split = split, .streams = 3});
  CHECK(machine.count(WorkerKind::cuda) == 3 * split);
  CHECK(machine.count(WorkerKind::cpu) == 16 - split);
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "step", .source = CostSource::seconds});
  const Datum input = builder.add_datum({.name = "input", .bytes = 1000});
  for (const Worker stream : IdRange<Worker>(3)) {
    builder.add_task({.kernel = kernel, .scale = 0.02, .pinned = stream}, {{input, Mode::read}});
  }
  const Record record = run_verified(builder.finish(), machine, "eager");
  CHECK(record.transfers.size() == 1);
  CHECK(std::ranges::max(record.tasks, {}, &TaskRecord::start).start <
        std::ranges::min(record.tasks, {}, &TaskRecord::end).end);
}

TEST_CASE("fake node: ten cards have at most eight peers each, and use RAM beyond that") {
  if (!test::enter_fake_node({.cards = std::vector<FakeCard>(10, {.peer_group = 0})})) {
    return;
  }
  const Machine machine = describe_hardware({.cpus = 0});
  const auto direct_pairs = run_all_pairs(machine);
  for (unsigned memory = 1; memory <= 10; ++memory) {
    const auto peer_count = std::ranges::count(direct_pairs, Memory{memory}, &std::pair<Memory, Memory>::first);
    CHECK(peer_count >= 4); // The four nearest cards on each side fit within the limit.
    CHECK(peer_count <= 8);
  }
  const test::TemporaryDirectory directory;
  write_machine(machine, directory / "ten.json");
  CHECK(test::run_cli("workers --json --machine " + directory / "ten.json").parse_rows().size() ==
        std::size_t{10} * default_stream_count);
}

TEST_CASE("fake node: a driver without green contexts runs whole cards, and refuses split") {
  if (!test::enter_fake_node({.cards = {{}, {}}, .driver_version = 12020})) {
    return;
  }
  CHECK(run_all_pairs(describe_hardware({.cpus = 0})).empty());
  const auto output = test::run_cli("workers --machine local:split=2");
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("split=2 needs green contexts") && ContainsSubstring("CUDA 12.4") &&
                             ContainsSubstring("CUDA 12.2"));
}

TEST_CASE("fake node: the first driver with green contexts splits a card") {
  if (test::enter_fake_node({.cards = {{}}, .driver_version = 12040})) {
    CHECK(run_all_pairs(describe_hardware({.cpus = 0, .split = 3})).size() == 3 * 2);
  }
}

TEST_CASE("fake node: a driver that is too old for the runtime is named") {
  if (!test::enter_fake_node({.cards = {{}}, .driver_version = 11080})) {
    return;
  }
  CHECK_THROWS_WITH(describe_hardware({.gpus = 1}), ContainsSubstring("driver supports CUDA 11.8"));
  CHECK_THAT(describe_hardware({}).notes.at(0), ContainsSubstring("no GPU is used") && ContainsSubstring("CUDA 11.8"));
}

TEST_CASE("fake node: an unusable card is skipped and reported") {
  if (!test::enter_fake_node({.cards = {{}, {.is_prohibited = true}, {}}})) {
    return;
  }
  const auto output = test::run_cli("workers --json --machine local:cpus=0,streams=1");
  REQUIRE(output.parse_rows().size() == 2);
  CHECK(output.parse_rows()[1]["card"] == 2);
  CHECK_THAT(output.err, ContainsSubstring("Card 1 (Fake GPU) is unused: cudaSetDevice failed"));
  CHECK_THAT(describe_hardware({}).notes.at(0), ContainsSubstring("card 1 is not used"));
}

TEST_CASE("fake node: cards behind one PCIe switch share its uplink") {
  if (test::enter_fake_node({.cards = cards_behind_two_switches})) {
    check_two_switches({.cpus = 0});
  }
}

TEST_CASE("fake node: a PCIe switch that hwloc does not show is found by measurement") {
  if (test::enter_fake_node({.cards = cards_behind_two_switches, .hides_switches = true})) {
    check_two_switches({.cpus = 0, .split = 2});
  }
}

TEST_CASE("fake node: a switch that only three cards saturate is found through hwloc") {
  if (!test::enter_fake_node({.cards = {{}, {.switch_index = 0}, {.switch_index = 0}, {.switch_index = 0}},
                              .switch_bandwidth = 2 * card_bandwidth})) {
    return;
  }
  const Machine machine = calibrate_links();
  CHECK(compute_common_rate(machine, {{0, 2}, {0, 3}, {0, 4}}) == approximate_rate(2 * card_bandwidth / 3));
  CHECK(compute_common_rate(machine, {{0, 1}, {0, 2}, {0, 3}}) == approximate_rate(card_bandwidth));
}

TEST_CASE("fake node: peer transfers over PCIe share a card's port with transfers from RAM") {
  if (!test::enter_fake_node({.cards = {{.peer_group = 0}, {.peer_group = 0}}})) {
    return;
  }
  const Machine machine = calibrate_links();
  CHECK(compute_common_rate(machine, {{0, 2}, {1, 2}}) == approximate_rate(card_bandwidth / 2));
  CHECK(compute_common_rate(machine, {{1, 0}, {1, 2}}) == approximate_rate(card_bandwidth / 2));
  CHECK(compute_common_rate(machine, {{0, 1}, {1, 2}}) == approximate_rate(card_bandwidth));
}

TEST_CASE("fake node: NVLinks are independent of PCIe, but a GPU receives from one peer at a time") {
  if (!test::enter_fake_node(
          {.cards = std::vector<FakeCard>(3, {.peer_group = 0}), .nvlink_bandwidth = 2 * card_bandwidth})) {
    return;
  }
  const Machine machine = calibrate_links();
  CHECK(compute_common_rate(machine, {{0, 2}, {1, 2}}) == approximate_rate(card_bandwidth));
  CHECK(compute_common_rate(machine, {{1, 2}, {1, 3}}) == approximate_rate(2 * card_bandwidth));
  CHECK(compute_common_rate(machine, {{1, 3}, {2, 3}}) == approximate_rate(card_bandwidth));
}

TEST_CASE("fake node: a link too slow for four transfers in a sampling period is measured") {
  if (test::enter_fake_node({.cards = {{.bandwidth = card_bandwidth / 10}}})) {
    const Machine machine = calibrate_links();
    CHECK(compute_common_rate(machine, {{0, 1}, {1, 0}}) == approximate_rate(card_bandwidth / 10));
  }
}

TEST_CASE("fake node: each set of visible cards has its own calibration") {
  const FakeCard slow_card{.bandwidth = card_bandwidth / 4};
  const test::FakeNode node{.cards = {{.peer_group = 0}, {.peer_group = 0}, slow_card, slow_card}};
  if (!test::has_simulator() || !test::enter_fake_node(node)) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto simulate_bandwidth = [&](const std::string& visible_cards, bool is_cached) {
    const auto output = run_with_visible_cards(
        visible_cards, "run --workload chain:tasks=1,duration=0,bytes=4MB --machine local:cpus=0 --backend sim "
                       "--policy eager --trace " +
                           directory / "trace.json");
    INFO(output.err);
    REQUIRE(output.status == 0);
    CHECK(output.err.contains("measuring") != is_cached);
    const TransferRecord transfer = read_trace(directory / "trace.json").transfers.at(0);
    return 4e6 / (transfer.end - transfer.start);
  };
  CHECK(simulate_bandwidth("0,1", false) == Approx(card_bandwidth).epsilon(0.05));
  CHECK(simulate_bandwidth("2,3", false) == Approx(card_bandwidth / 4).epsilon(0.05));
  CHECK(simulate_bandwidth("0,1", true) == Approx(card_bandwidth).epsilon(0.05));
}

TEST_CASE("fake node: a stored real result is not reused for another set of cards") {
  if (!test::enter_fake_node({.cards = {{}, {}, {}}})) {
    return;
  }
  const test::TemporaryDirectory directory;
  const auto get_machine_hash = [&](const std::string& visible_cards) {
    const auto output = run_with_visible_cards(
        visible_cards,
        "run --json --backend real --workload chain:tasks=1 --machine local:cpus=0 --policy eager --out " +
            directory / "out");
    INFO(output.err);
    REQUIRE(output.status == 0);
    return output.parse_rows().at(0).at("machine_hash").get<std::string>();
  };
  CHECK(get_machine_hash("0,1") != get_machine_hash("0,2"));
}

TEST_CASE("fake node: sync is refused when every run is a simulation") {
  const test::FakeNode node{.cards = {{}}};
  if (!test::has_simulator() || !test::enter_fake_node(node)) {
    return;
  }
  const auto output =
      test::run_cli("run --backend sim --workload chain:tasks=1 --machine local:cpus=0,sync=true --policy eager");
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("sync has no effect on any run: it applies only to real runs"));
}

TEST_CASE("fake node: a machine file is refused on cards of other models, or without its routes") {
  if (!test::enter_fake_node(
          {.cards = {
               {.model = "A", .peer_group = 0}, {.model = "B", .peer_group = 0}, {.model = "A"}, {.model = "B"}}})) {
    return;
  }
  const test::TemporaryDirectory directory;
  write_machine(describe_hardware({.cpus = 0, .gpus = 3}), directory / "node.json");
  const std::string command = "workers --machine " + directory / "node.json";
  CHECK(run_with_visible_cards("0,1,2", command).status == 0);
  CHECK(run_with_visible_cards("2", command + ":gpus=1").status == 0);
  CHECK_THAT(run_with_visible_cards("0,1,3", command).err, ContainsSubstring("card2 'A', and this one is 'B'"));
  CHECK_THAT(run_with_visible_cards("2,1,0", command).err, ContainsSubstring("has a direct route from gpu0 to gpu1"));
}

TEST_CASE("fake node: calibrate measures each card, and a real run on its file computes the correct values") {
  // Each stream's cuBLAS workspace takes 32 MiB, outside the arena.
  constexpr std::size_t memory = std::size_t{1} << 30U;
  if (!test::enter_fake_node(
          {.cards = {{.model = "Fast", .memory = memory, .bandwidth = 4e9, .scale_duration = 200e-6},
                     {.model = "Slow", .memory = memory, .bandwidth = 4e9, .scale_duration = 600e-6}}})) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string workload = " --workload scale:block=4096,blocks=8,passes=3";
  const auto calibrated = test::run_cli("calibrate --machine local:cpus=0,gpu_memory=40KiB,lookahead=2,streams=2 -o " +
                                        directory / "node.json" + workload);
  INFO(calibrated.err);
  REQUIRE(calibrated.status == 0);
  const Machine machine = read_machine(directory / "node.json");
  CHECK(machine.class_list[1].kernels.at("sscal")[0].mean > machine.class_list[0].kernels.at("sscal")[0].mean);
  CHECK(machine.memory_list[2].capacity == 40 << 10);
  CHECK(machine.class_list[1].lookahead == 2);
  CHECK(machine.class_list[1].measured_stream_count == 2);
  const Timing& timing = machine.class_list[1].kernels.at("sscal")[0];
  CHECK(compute_stream_slowdown(timing, timing.occupancy) < 1.02); // A fake card's streams do not slow each other.

  const auto output = test::run_cli("run --json --backend real --policy dmda --policy random --machine " +
                                    directory / "node.json" + workload);
  INFO(output.err);
  REQUIRE(output.parse_rows().size() == 2);
  for (const auto& row : output.parse_rows()) {
    CHECK(row["verified"] == true);
  }
  const auto refused = run_with_visible_cards("1,0", "calibrate --machine local:cpus=0 -o " + directory / "node.json");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring("bus_ids"));
}
