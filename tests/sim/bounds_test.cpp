#include "sched/bounds/all_bounds.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/support/child.hpp"
#include "sim/binding_links.hpp"
#include "sim/simulate.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <sstream>

using namespace schedlab;

namespace {

// Returns a GPU with 3,000 bytes of memory, behind one half-duplex link of 1,000 bytes/s.
Machine make_low_bandwidth_machine() {
  Machine machine;
  machine.class_list = {{.name = "gpu", .kind = WorkerKind::cuda}};
  machine.memory_list = {{"ram"}, {"gpu", 3000, Memory{0}}};
  machine.worker_list = {{"gpu", WorkerClass{0}, Memory{1}}};
  machine.links = {{"bus", 1000, 0}};
  machine.routes = {{Memory{0}, Memory{1}, {0}}, {Memory{1}, Memory{0}, {0}}};
  return machine;
}

Seconds get_bound(const std::vector<NamedBound>& bounds, std::string_view name) {
  return std::ranges::find(bounds, name, &NamedBound::name)->value;
}

// Returns a blocked nest of three loops with random extents, access modes and aliasing of its arrays. Tasks of a second
// kernel overwrite or update operands between its steps.
Graph make_random_loop_nest(Random& random, const Machine& machine) {
  constexpr std::size_t max_extent = 5;
  constexpr std::size_t array_size = max_extent * max_extent;
  GraphBuilder builder;
  const bool runs_on_cpu = machine.count(WorkerKind::cuda) == 0 || random.below(3) == 0;
  const Kernel update =
      builder.add_kernel({.name = "update", .source = CostSource::seconds, .on_cpu = runs_on_cpu, .gpu_speedup = 20});
  const Kernel other = builder.add_kernel({.name = "other", .source = CostSource::seconds, .gpu_speedup = 50});
  const bool has_equal_sizes = random.below(4) != 0;
  for (std::size_t index = 0; index < 3 * array_size; ++index) {
    builder.add_datum({.name = std::to_string(index), .bytes = has_equal_sizes ? 1000 : 100 * (8 + random.below(3))});
  }
  constexpr std::array modes{Mode::read, Mode::read_write, Mode::commute, Mode::write};
  const Mode result_mode = modes.at(random.below(4));
  const Mode modification_mode = modes.at(1 + random.below(3));
  const std::size_t second_offset = random.below(3) == 0 ? 0 : array_size;
  const std::size_t extent = 3 + random.below(3);
  const double modification_probability = random.below(2) == 0 ? 0 : random.uniform(0, 1.2);
  const Seconds cost = 1e-3 * std::pow(100, random.uniform());
  for (std::size_t point = 0; point < extent * extent * extent; ++point) {
    const std::size_t row = point / extent / extent;
    const std::size_t step = point / extent % extent;
    const std::size_t column = point % extent;
    const std::vector<Access> accesses{{Datum(max_extent * row + step), Mode::read},
                                       {Datum(second_offset + max_extent * column + step), Mode::read},
                                       {Datum(2 * array_size + max_extent * row + column), result_mode}};
    for (const Access& access : accesses) {
      if (random.uniform() < modification_probability) {
        builder.add_task({.kernel = other, .scale = cost}, std::vector<Access>{{access.datum, modification_mode}});
      }
    }
    if (second_offset > 0 || column < row) {
      builder.add_task({.kernel = update, .scale = cost}, accesses);
    }
  }
  return builder.finish();
}

} // namespace

TEST_CASE("the traffic bound counts each load once, and each result that exceeds the device's capacity") {
  const auto compute_traffic = [](Mode mode) {
    GraphBuilder builder;
    const Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds});
    const Datum shared = builder.add_datum({.name = "shared", .bytes = 500});
    for (int index = 0; index < 10; ++index) {
      const std::vector<Access> accesses{{builder.add_datum({.name = "own", .bytes = 1000}), mode},
                                         {shared, Mode::read}};
      builder.add_task({.kernel = kernel, .scale = 0.01}, accesses);
    }
    const Graph graph = builder.finish();
    const Machine machine = make_low_bandwidth_machine();
    return get_bound(compute_all_bounds(graph, machine, Costs(graph, machine)), "traffic");
  };
  CHECK(compute_traffic(Mode::read) == Approx(0.5 + 10));
  CHECK(compute_traffic(Mode::write) == Approx(0.5 + 7));
  CHECK(compute_traffic(Mode::read_write) == Approx(0.5 + 10 + 7));
}

TEST_CASE("the traffic bound counts intermediate values that must change memory") {
  Machine machine = make_low_bandwidth_machine();
  machine.memory_list[1].capacity = unlimited;
  machine.class_list.push_back({.name = "cpu"});
  machine.worker_list.push_back({"cpu", WorkerClass{1}, Memory{0}});
  GraphBuilder builder;
  const Kernel host = builder.add_kernel({.name = "host", .source = CostSource::seconds, .on_cuda = false});
  const Kernel device = builder.add_kernel({.name = "device", .source = CostSource::seconds, .on_cpu = false});
  for (int index = 0; index < 10; ++index) {
    const Datum input = builder.add_datum({.name = "input", .bytes = 1000, .home = no_memory});
    const Datum output = builder.add_datum({.name = "output", .bytes = 300, .home = no_memory});
    builder.add_task({.kernel = host, .scale = 0}, std::vector<Access>{{input, Mode::write}});
    builder.add_task({.kernel = device, .scale = 0.01}, std::vector<Access>{{input, Mode::read}});
    builder.add_task({.kernel = device, .scale = 0.01},
                     std::vector<Access>{{input, Mode::read}, {output, Mode::write}});
    builder.add_task({.kernel = host, .scale = 0}, std::vector<Access>{{output, Mode::read}});
  }
  const Graph graph = builder.finish();
  CHECK(get_bound(compute_all_bounds(graph, machine, Costs(graph, machine)), "traffic") == Approx(10 + 3));
}

TEST_CASE("the inputs of a task share either the workers or the link of its memory") {
  Machine machine = make_low_bandwidth_machine();
  machine.memory_list[1].capacity = unlimited;
  machine.class_list.push_back({.name = "cpu"});
  machine.worker_list.resize(11, {"cpu", WorkerClass{1}, Memory{0}});
  GraphBuilder builder;
  const Kernel parent = builder.add_kernel({.name = "parent", .source = CostSource::seconds});
  std::vector<Access> inputs(9);
  for (Access& input : inputs) {
    input = {builder.add_datum({.name = "value", .bytes = 1000, .home = no_memory}), Mode::read};
    builder.add_task({parent}, std::vector<Access>{{input.datum, Mode::write}});
  }
  builder.add_task({builder.add_kernel({.name = "join", .source = CostSource::seconds, .on_cpu = false})}, inputs);
  const Graph graph = builder.finish();
  // The GPU runs five parents in 5 s, while the values of four others arrive at 2, 3, 4 and 5 s.
  CHECK(get_bound(compute_all_bounds(graph, machine, Costs(graph, machine)), "transfer_path") == Approx(5 + 1));
}

TEST_CASE("the reload bound of a matrix product is near the makespan of a blocked schedule") {
  constexpr std::size_t side = 12;
  constexpr std::size_t depth = 24;
  constexpr std::size_t block_height = 3;
  constexpr std::size_t block_width = 4;
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "update", .source = CostSource::seconds});
  for (std::size_t index = 0; index < 2 * side * depth + side * side; ++index) {
    builder.add_datum({.name = std::to_string(index), .bytes = 1000});
  }
  constexpr std::size_t block_size = block_height * block_width;
  for (std::size_t index = 0; index < side * side * depth; ++index) {
    const std::size_t step = index / block_size % depth;
    const std::size_t block = index / block_size / depth;
    const std::size_t row = block / (side / block_width) * block_height + index / block_width % block_height;
    const std::size_t column = block % (side / block_width) * block_width + index % block_width;
    builder.add_task({.kernel = kernel, .priority = -static_cast<double>(index), .scale = 1e-4},
                     std::vector<Access>{{Datum(row * depth + step), Mode::read},
                                         {Datum((side + column) * depth + step), Mode::read},
                                         {Datum(2 * side * depth + row * side + column), Mode::read_write}});
  }
  const Graph graph = builder.finish();
  Machine machine = make_low_bandwidth_machine();
  machine.memory_list[1].capacity = 26'999; // A tile takes 1 s to load, and 25 can be valid beside the one in transit.
  const Costs costs(graph, machine);
  const Seconds bound = get_bound(compute_all_bounds(graph, machine, costs), "reloads");
  // The same link carries the results that do not fit in the device.
  CHECK(bound == Approx(2 * side * side * depth / std::sqrt(25) + side * side - 26.999));
  if (test::has_simulator()) {
    preload_simulator();
    const auto simulate_blocked_order = [&] {
      return std::to_string(simulate({graph, machine, costs, choose_builtin_policy({"prio", {}})}).makespan);
    };
    const Seconds makespan = std::stod(run_in_child(simulate_blocked_order, never).value("a simulation"));
    CHECK(makespan >= bound);
    CHECK(makespan < 1.6 * bound);
  }
}

TEST_CASE("the reload bound counts the data that each device needs for its share, without a memory limit") {
  // Any n tasks of an outer product read at least 2 sqrt(n) vectors. With 1,600 tasks of 1 s on 16 GPUs, each loads at
  // least 20 vectors. They take 320 s on the bus, against 80 s for one load of each vector.
  Machine machine{.class_list = {{.name = "gpu", .kind = WorkerKind::cuda}}, .memory_list = {{"ram"}}};
  machine.links = {{"bus", 1000, 0}};
  for (std::uint32_t index = 1; index <= 16; ++index) {
    machine.memory_list.push_back({"gpu", unlimited, Memory{0}});
    machine.worker_list.push_back({"gpu", WorkerClass{0}, Memory{index}});
    machine.routes.push_back({Memory{0}, Memory{index}, {0}});
  }
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "product", .source = CostSource::seconds});
  for (int index = 0; index < 80; ++index) {
    builder.add_datum({.name = std::to_string(index), .bytes = 1000});
  }
  for (std::uint32_t index = 0; index < 1600; ++index) {
    builder.add_task({kernel},
                     std::vector<Access>{{Datum(index / 40), Mode::read}, {Datum(40 + index % 40), Mode::read}});
  }
  const Graph graph = builder.finish();
  const Seconds bound = get_bound(compute_all_bounds(graph, machine, Costs(graph, machine)), "reloads");
  // In T seconds a GPU runs about T tasks, so T >= 1,600 / T * 2 sqrt(T).
  CHECK(bound > 0.99 * std::pow(3200, 2.0 / 3));
  // Eight GPUs with blocks of 10 by 20 tasks load 240 vectors. If each starts after its loads, the last ends at 440 s.
  CHECK(bound < 440);
}

TEST_CASE("no simulated makespan is below a bound, with shared links") {
  if (!test::has_simulator()) {
    return;
  }
  preload_simulator();
  const char* run_count_text = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  const std::uint64_t run_count = run_count_text == nullptr ? 150 : std::stoull(run_count_text);
  std::map<std::string, std::uint64_t> tightest_counts;
  for (std::uint64_t seed = 1; seed <= run_count; ++seed) {
    Random random(seed);
    Machine machine = test::make_random_machine(random);
    machine.links.push_back({"bus", 1e4 * std::pow(100, random.uniform()), 0});
    for (Route& route : machine.routes) {
      route.links.insert(route.links.end(), random.below(3), static_cast<std::uint32_t>(machine.links.size() - 1));
    }
    const Graph graph =
        seed % 3 == 0 ? make_random_loop_nest(random, machine) : test::make_random_graph(random, machine);
    test::cap_memories(random, graph, machine);
    const Costs costs(graph, machine);
    const auto evaluate_case = [&]() -> std::string {
      const RunSettings settings{.write_back = seed % 2 == 0};
      const auto bounds = compute_all_bounds(graph, machine, costs, settings.write_back);
      const NamedBound& tightest = *std::ranges::max_element(bounds, {}, &NamedBound::value);
      for (const PolicyKind& kind : get_policy_kinds()) {
        const Spec spec = Spec::parse(kind.name == "scout" ? "scout:budget=5ms" : kind.name); // Keeps the test quick.
        const Record record = simulate({graph, machine, costs, choose_builtin_policy(spec), settings});
        if (!record.failure.empty() || record.makespan < tightest.value * (1 - 1e-6)) {
          return fmt::format("{}: {} against {} of {}. {}", kind.name, record.makespan, tightest.value, tightest.name,
                             record.failure);
        }
      }
      return tightest.name;
    };
    const std::string verdict = run_in_child(evaluate_case, never).value("a simulation");
    INFO("seed " << seed << ", " << verdict);
    REQUIRE(!verdict.contains(':'));
    ++tightest_counts[verdict];
  }
  CHECK(tightest_counts["traffic"] > run_count / 20);
  CHECK(tightest_counts["reloads"] > run_count / 20);
}

TEST_CASE("bounds include unavoidable interference, and no simulated makespan is below them") {
  if (!test::has_simulator()) {
    return;
  }
  const auto evaluate_case = [](const Graph& graph, std::size_t worker_count,
                                const std::array<double, 2>& uncontended_factors) {
    Machine machine{.class_list = {{.name = "cpu", .measured_workers = 4}}, .memory_list = {{"ram"}}};
    machine.class_list[0].kernels = {{"k",
                                      {{.size = 0, .mean = 1, .uncontended_factor = uncontended_factors[0]},
                                       {.size = 1, .mean = 3, .uncontended_factor = uncontended_factors[1]}}}};
    machine.worker_list.resize(worker_count);
    const Costs costs(graph, machine);
    std::istringstream reply(
        run_in_child(
            [&] {
              Seconds min_makespan = never;
              for (const char* policy : {"eager", "prio", "heft", "scout"}) {
                min_makespan = std::min(
                    min_makespan, simulate({graph, machine, costs, choose_builtin_policy({policy, {}})}).makespan);
              }
              return fmt::format("{} {}", get_tightest_bound(compute_all_bounds(graph, machine, costs)), min_makespan);
            },
            never)
            .value("a simulation"));
    std::pair<Seconds, Seconds> bound_and_makespan;
    reply >> bound_and_makespan.first >> bound_and_makespan.second;
    return bound_and_makespan;
  };
  const auto make_graph = [](Random random, std::size_t task_count, bool is_irregular) {
    GraphBuilder builder;
    const std::array kernels{builder.add_kernel({.name = "a", .model = "k", .size = 0}),
                             builder.add_kernel({.name = "b", .model = "k", .size = 1})};
    for (std::size_t index = 0; index < task_count; ++index) {
      const auto earlier = Task(random.below(index));
      builder.add_task({.kernel = kernels[is_irregular ? random.below(2) : 0],
                        .after = std::span(&earlier, is_irregular && index > 0 ? random.below(2) : 0)});
    }
    return builder.finish();
  };
  preload_simulator();
  const Graph uniform_graph = make_graph(Random(1), 40, false);
  CHECK(evaluate_case(uniform_graph, 4, {0.5, 1}).first == Approx(10).epsilon(2e-3));
  CHECK(evaluate_case(uniform_graph, 4, {0.1, 1}).first <= 4); // A single uncontended worker needs 4 s.
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    Random random(seed);
    const std::size_t worker_count = 1 + random.below(6);
    const auto [bound, min_makespan] = evaluate_case(make_graph(random, 1 + random.below(40), true), worker_count,
                                                     {random.uniform(0.1, 1), random.uniform(0.1, 1)});
    INFO("seed " << seed);
    CHECK(bound <= min_makespan * (1 + 1e-9));
  }
}

TEST_CASE("bounds count the streams of a GPU as one device, and no simulated makespan is below them") {
  if (!test::has_simulator()) {
    return;
  }
  const auto make_machine = [](unsigned gpu_count, unsigned stream_count, const std::vector<Timing>& timings) {
    Machine machine{.class_list = {{.name = "gpu", .kind = WorkerKind::cuda, .kernels = {{"k", timings}}}},
                    .memory_list = {{"ram"}}};
    machine.class_list[0].stream_count = stream_count;
    machine.links = {{"bus", 1000, 0}};
    for (std::uint32_t index = 1; index <= gpu_count; ++index) {
      machine.memory_list.push_back({"gpu", unlimited, Memory{0}});
      machine.worker_list.resize(std::size_t{index} * stream_count, {"gpu", WorkerClass{0}, Memory{index}});
      machine.routes.insert(machine.routes.end(), {{Memory{0}, Memory{index}, {0}}, {Memory{index}, Memory{0}, {0}}});
    }
    return machine;
  };
  const auto make_graph = [](Random random, std::size_t task_count, bool is_irregular) {
    GraphBuilder builder;
    const std::array kernels{builder.add_kernel({.name = "a", .model = "k", .size = 0}),
                             builder.add_kernel({.name = "b", .model = "k", .size = 1}),
                             builder.add_kernel({.name = "stated", .source = CostSource::seconds})};
    const std::size_t kernel_count = is_irregular ? 2 + random.below(2) : 1;
    const std::size_t max_input_count = is_irregular ? random.below(4) : 0;
    for (std::size_t index = 0; index < task_count; ++index) {
      std::vector<Access> accesses{
          {builder.add_datum({.name = "value", .bytes = 100, .home = no_memory}), Mode::write}};
      for (std::size_t count = index == 0 ? 0 : random.below(max_input_count + 1); count > 0; --count) {
        accesses.push_back({Datum(random.below(index)), Mode::read});
      }
      builder.add_task({kernels.at(random.below(kernel_count))}, accesses);
    }
    return builder.finish();
  };
  const auto compute_uniform_bound = [&](double occupancy) {
    const Graph graph = make_graph(Random(1), 40, false);
    const Machine machine = make_machine(2, 4, {{.mean = 1, .occupancy = occupancy}});
    return get_tightest_bound(compute_all_bounds(graph, machine, Costs(graph, machine)));
  };
  CHECK(compute_uniform_bound(1) == Approx(40.0 / 2).epsilon(2e-3));
  CHECK(compute_uniform_bound(0.5) == Approx(40.0 / 4).epsilon(2e-3));
  CHECK(compute_uniform_bound(0.1) == Approx(40.0 / 8).epsilon(2e-3));

  preload_simulator();
  const char* run_count_text = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  for (std::uint64_t seed = 1; seed <= (run_count_text == nullptr ? 80 : std::stoull(run_count_text)); ++seed) {
    Random random(seed);
    std::vector<Timing> timings(2);
    for (std::size_t size = 0; size < timings.size(); ++size) {
      timings[size] = {.size = size,
                       .mean = std::pow(10, random.uniform(-1, 1)),
                       .occupancy = std::min(1.0, random.uniform(0.05, 1.3)),
                       .sensitivity = random.uniform(0, 1)};
    }
    const auto gpu_count = static_cast<unsigned>(1 + random.below(2));
    const Machine machine = make_machine(gpu_count, static_cast<unsigned>(2 + random.below(3)), timings);
    const Graph graph = make_graph(random, 1 + random.below(25), true);
    const Costs costs(graph, machine);
    const auto find_violation = [&]() -> std::string {
      const auto bounds = compute_all_bounds(graph, machine, costs);
      const NamedBound& tightest = *std::ranges::max_element(bounds, {}, &NamedBound::value);
      for (const char* policy : {"eager", "prio", "dmdas", "heft", "scout"}) {
        const Record record = simulate({graph, machine, costs, choose_builtin_policy({policy, {}})});
        if (record.makespan < tightest.value * (1 - 1e-6)) {
          return fmt::format("{}: {} against {} of {}", policy, record.makespan, tightest.value, tightest.name);
        }
      }
      return "none";
    };
    INFO("seed " << seed);
    REQUIRE(run_in_child(find_violation, never).value("a simulation") == "none");
  }
}

TEST_CASE("a link is non-binding only if another link always saturates first") {
  Machine machine;
  machine.links = {{"bus", 10, 0}, {"as wide", 10, 0}, {"narrow", 6, 0}, {"wide", 11, 0}, {"crossed twice", 15, 0}};
  machine.routes = {{Memory{0}, Memory{1}, {0, 1, 2}}, {Memory{0}, Memory{2}, {0, 1, 3, 4, 4}}};
  CHECK(sim::find_binding_links(machine) == std::vector{false, true, true, false, true});
}
