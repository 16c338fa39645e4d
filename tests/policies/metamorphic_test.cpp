#include "policy_fixtures.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/support/child.hpp"
#include "sim/simulate.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <sstream>

using namespace schedlab;
using namespace schedlab::policy_test;

namespace {

enum class Family : std::uint8_t {
  textbook, // A cost matrix with stated edge times.
  links,    // CPU workers and GPUs behind one shared link.
};

// One seed gives the same instance under every transformation. Costs are small integers, so ties are frequent.
struct Transformation {
  Seconds unit = 1;
  double start_time = 0;         // In units: the duration of a task that precedes all others.
  bool has_unusable_gpu = false; // Adds a GPU with too little memory for any task.
  std::size_t cost_rotation = 0; // Task i has the cost of task i + cost_rotation.
  bool write_back = false;
};

constexpr std::uint64_t default_seed_count = 12;
constexpr Bytes block_bytes = 1000;

Machine make_machine(Family family, std::uint64_t seed, const Transformation& transformation) {
  Random random = Random(seed).stream(1);
  Machine machine{.name = "metamorphic"};
  const auto add_worker = [&](std::size_t worker_class, std::size_t memory) {
    machine.worker_list.push_back(
        {fmt::format("worker{}", machine.worker_list.size()), WorkerClass(worker_class), Memory(memory)});
  };
  if (family == Family::textbook) {
    machine.network = Network::ideal;
    for (std::size_t index = 0, count = 2 + random.below(3); index < count; ++index) {
      machine.class_list.push_back({.name = fmt::format("P{}", index)});
      machine.memory_list.push_back({fmt::format("P{}", index)});
      add_worker(index, index);
    }
    return machine;
  }
  machine.class_list = {{.name = "cpu"}, {.name = "gpu", .kind = WorkerKind::cuda, .lookahead = 2}};
  machine.memory_list = {{"ram"}};
  machine.links = {{"bus", 2 * block_bytes / transformation.unit, transformation.unit / 4}};
  const auto add_gpu = [&](Bytes capacity) {
    const auto memory = Memory(machine.memory_list.size());
    machine.memory_list.push_back({fmt::format("gpu{}", std::size_t{memory}), capacity, Memory{0}});
    machine.routes.push_back({Memory{0}, memory, {0}});
    machine.routes.push_back({memory, Memory{0}, {0}});
    add_worker(1, memory);
  };
  for (std::size_t count = 1 + random.below(3); count > 0; --count) {
    add_worker(0, 0);
  }
  const std::size_t gpu_count = random.below(3);
  const Bytes capacity = (random.below(2) == 0 ? 12 : 1000) * block_bytes;
  for (std::size_t index = 0; index <= gpu_count; ++index) {
    if (index == gpu_count / 2 && transformation.has_unusable_gpu) {
      add_gpu(1);
    }
    if (index < gpu_count) {
      add_gpu(capacity);
    }
  }
  return machine;
}

Graph make_graph(Family family, std::uint64_t seed, const Machine& machine, const Transformation& transformation) {
  Random random = Random(seed).stream(2);
  const Seconds unit = transformation.unit;
  const bool is_matrix = family == Family::textbook;
  const std::size_t min_cost = random.below(3) == 0 ? 0 : 1;
  std::vector costs(10 + random.below(25), std::vector<Seconds>(is_matrix ? machine.classes().size() : 1));
  for (std::vector<Seconds>& row : costs) {
    std::ranges::generate(row, [&] { return static_cast<double>(min_cost + random.below(6)) * unit; });
  }
  std::vector<double> gpu_speedups(costs.size());
  std::ranges::generate(gpu_speedups, [&] { return static_cast<double>(1 + random.below(3)); });
  const auto rotation = static_cast<std::ptrdiff_t>(transformation.cost_rotation);
  std::ranges::rotate(costs, costs.begin() + rotation);
  std::ranges::rotate(gpu_speedups, gpu_speedups.begin() + rotation);

  GraphBuilder builder;
  if (is_matrix) {
    std::vector<std::string> processors;
    std::ranges::transform(machine.class_list, std::back_inserter(processors), &WorkerClassInfo::name);
    builder.set_processors(processors);
  }
  const auto add_task = [&](const std::vector<Seconds>& row, double gpu_speedup, std::span<const Access> accesses,
                            std::span<const Task> after) {
    const std::string name = fmt::format("task{}", builder.graph().tasks().size());
    const Kernel kernel =
        builder.add_kernel(is_matrix ? KernelInfo{.name = name, .source = CostSource::matrix, .costs = row}
                                     : KernelInfo{.name = name,
                                                  .source = CostSource::seconds,
                                                  .on_cuda = gpu_speedup > 0,
                                                  .gpu_speedup = std::max(gpu_speedup, 0.5)});
    return builder.add_task({.kernel = kernel, .scale = is_matrix ? 1 : row.front(), .after = after}, accesses);
  };
  std::vector<Task> initial_tasks;
  if (transformation.start_time > 0) {
    initial_tasks.push_back(add_task(std::vector(costs.front().size(), transformation.start_time * unit), 0, {}, {}));
  }
  std::vector<Datum> outputs;
  for (const std::vector<Seconds>& row : costs) {
    std::vector<Access> accesses;
    for (std::size_t count = outputs.empty() ? 0 : random.below(3); count > 0; --count) {
      accesses.push_back({outputs[random.below(outputs.size())], Mode::read});
    }
    const std::size_t size = 1 + random.below(3);
    outputs.push_back(builder.add_datum({.name = fmt::format("output{}", outputs.size()),
                                         .bytes = size * block_bytes,
                                         .home = no_memory,
                                         .delay = static_cast<double>(size) * unit}));
    accesses.push_back({outputs.back(), Mode::write});
    add_task(row, gpu_speedups[outputs.size() - 1], accesses, initial_tasks);
  }
  return builder.finish();
}

// Returns every built-in policy, and each variant that a parameter selects.
std::vector<Spec> list_policies() {
  std::vector<Spec> specs;
  for (const PolicyKind& kind : get_policy_kinds()) {
    specs.push_back(Spec::parse(kind.name == "scout" ? "scout:budget=8ms" : kind.name)); // Keeps the tests quick.
  }
  for (const char* variant :
       {"ws:order=lifo", "minmin:ready_set=batch", "maxmin:ready_set=batch", "sufferage:assign=single"}) {
    specs.push_back(Spec::parse(variant));
  }
  return specs;
}

// Returns each policy's makespan in units, minus the start time. `clock_start` is the time, in units, that an earlier
// run has put on SimGrid's clock.
std::vector<double> simulate_policies(Family family, std::uint64_t seed, const Transformation& transformation,
                                      double clock_start = 0) {
  const Machine machine = make_machine(family, seed, transformation);
  const auto run = [&](const Transformation& applied, const Spec& policy) {
    const Graph graph = make_graph(family, seed, machine, applied);
    const Costs costs(graph, machine);
    const Record record = simulate(
        {graph, machine, costs, choose_builtin_policy(policy), {.seed = seed, .write_back = applied.write_back}});
    if (!record.failure.empty()) {
      throw RunError(record.failure);
    }
    return record.makespan / applied.unit - applied.start_time;
  };
  const auto run_all = [&] {
    if (clock_start > 0) {
      run({.start_time = clock_start}, {"eager", {}});
    }
    std::string text;
    for (const Spec& policy : list_policies()) {
      text += fmt::format("{} ", run(transformation, policy));
    }
    return text;
  };
  std::istringstream output(run_in_child(run_all, never).value("the simulations"));
  return {std::istream_iterator<double>(output), {}};
}

void check_equal_makespans(const std::vector<double>& actual, const std::vector<double>& expected) {
  const std::vector<Spec> policies = list_policies();
  REQUIRE(actual.size() == policies.size());
  for (std::size_t index = 0; index < policies.size(); ++index) {
    INFO(policies[index].text());
    CHECK(actual[index] == Approx(expected.at(index)).epsilon(1e-6));
  }
}

} // namespace

TEST_CASE("scaling the unit of time scales every policy's makespan") {
  if (!test::has_simulator()) {
    return;
  }
  const Family family = GENERATE(Family::textbook, Family::links);
  for (std::uint64_t seed = 1; seed <= get_seed_count(default_seed_count); ++seed) {
    const bool write_back = seed % 3 == 0;
    const std::vector<double> expected = simulate_policies(family, seed, {.write_back = write_back});
    for (const Seconds unit : {1e-7, 1e-3, 0.1, 1.0 / 3, 1e7}) {
      INFO("family " << static_cast<int>(family) << ", seed " << seed << ", unit " << unit);
      check_equal_makespans(simulate_policies(family, seed, {.unit = unit, .write_back = write_back}), expected);
    }
  }
}

TEST_CASE("a late start of the clock changes no policy's schedule") {
  if (!test::has_simulator()) {
    return;
  }
  const Family family = GENERATE(Family::textbook, Family::links);
  for (std::uint64_t seed = 1; seed <= get_seed_count(default_seed_count); ++seed) {
    INFO("family " << static_cast<int>(family) << ", seed " << seed);
    const std::vector<double> expected = simulate_policies(family, seed, {.unit = 0.1, .start_time = 1e3});
    check_equal_makespans(simulate_policies(family, seed, {.unit = 0.1, .start_time = 1e6 + 0.3}), expected);
    check_equal_makespans(simulate_policies(family, seed, {.unit = 0.1, .start_time = 1e3}, 1e5), expected);
  }
}

TEST_CASE("a worker that can run nothing changes no policy's makespan") {
  if (!test::has_simulator()) {
    return;
  }
  for (std::uint64_t seed = 1; seed <= 2 * get_seed_count(default_seed_count); ++seed) {
    INFO("seed " << seed);
    check_equal_makespans(simulate_policies(Family::links, seed, {.has_unusable_gpu = true}),
                          simulate_policies(Family::links, seed, {}));
  }
}

TEST_CASE("under blind estimates no policy's decisions depend on which task has which cost") {
  const Family family = GENERATE(Family::textbook, Family::links);
  for (std::uint64_t seed = 1; seed <= get_seed_count(default_seed_count); ++seed) {
    const Machine machine = make_machine(family, seed, {});
    // Shuffled completions ignore the true costs, so a policy observes the same durations in both runs.
    const auto record_decisions = [&](const Spec& policy, std::size_t cost_rotation, Estimates estimates) {
      const Graph graph = make_graph(family, seed, machine, {.unit = 0.1, .cost_rotation = cost_rotation});
      const Costs costs(graph, machine);
      const Record record = test::run_scripted(
          {graph, machine, costs, choose_builtin_policy(policy), {.seed = seed, .estimates = estimates}},
          test::CompletionOrder::shuffled, seed);
      REQUIRE(record.failure.empty());
      std::string text;
      for (const Decision& decision : record.decisions) {
        text +=
            fmt::format("{}:{}:{}:{} ", decision.call, static_cast<int>(decision.kind), decision.what, decision.where);
      }
      return text;
    };
    std::size_t changed_count = 0;
    for (const Spec& policy : list_policies()) {
      INFO(policy.text() << ", family " << static_cast<int>(family) << ", seed " << seed);
      CHECK(record_decisions(policy, 3, Estimates::blind) == record_decisions(policy, 0, Estimates::blind));
      changed_count +=
          record_decisions(policy, 3, Estimates::exact) != record_decisions(policy, 0, Estimates::exact) ? 1 : 0;
    }
    CHECK(changed_count > 0);
  }
}
