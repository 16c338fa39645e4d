#include "policy_fixtures.hpp"
#include "sched/bounds/all_bounds.hpp"
#include "sched/bounds/bounds.hpp"
#include "sched/engine/policy_registry.hpp"
#include "support/scripted.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <schedlab/graph_builder.hpp>

using namespace schedlab;
using namespace schedlab::policy_test;

namespace {

// Edge cases that random graphs rarely produce.
enum class GraphShape : std::uint8_t { single, no_data, write_only, zero_costs, wide, deep };

Graph make_edge_case_graph(Random& random, GraphShape shape) {
  GraphBuilder builder;
  const Kernel kernel = builder.add_kernel({.name = "work", .source = CostSource::seconds, .gpu_speedup = 3});
  const Datum shared = builder.add_datum({.name = "shared", .bytes = 1000});
  for (int index = 0; index < (shape == GraphShape::single ? 1 : 80); ++index) {
    const Datum output = builder.add_datum({.name = "own" + std::to_string(index), .bytes = 500, .home = no_memory});
    std::vector<Access> accesses{{output, Mode::write}};
    if (shape == GraphShape::no_data) {
      accesses.clear();
    } else if (shape == GraphShape::write_only) {
      accesses.push_back({shared, Mode::write});
    } else {
      const bool is_update = shape == GraphShape::deep || (shape == GraphShape::zero_costs && random.below(4) == 0);
      accesses.push_back({shared, is_update ? Mode::read_write : Mode::read});
    }
    builder.add_task({.kernel = kernel,
                      .indices = {index, -1, -1},
                      .scale = shape == GraphShape::zero_costs ? 0 : random.uniform(0, 0.01)},
                     accesses);
  }
  return builder.finish();
}

Machine make_varied_machine(Random& random, std::uint64_t seed) {
  Machine machine = test::make_random_machine(random);
  if (seed % 7 == 0) {
    machine.worker_list.resize(1);
  } else if (seed % 7 == 1 && machine.count(WorkerKind::cuda) > 0) {
    std::erase_if(machine.worker_list,
                  [&](const WorkerInfo& worker) { return machine[worker.worker_class].kind == WorkerKind::cpu; });
  }
  return machine;
}

} // namespace

TEST_CASE("every policy produces a valid trace whose makespan is at least every lower bound") {
  for (std::uint64_t seed = 1; seed <= get_seed_count(300); ++seed) {
    Random random(seed);
    Machine machine = make_varied_machine(random, seed);
    const Graph graph = seed % 5 == 0 ? make_edge_case_graph(random, static_cast<GraphShape>(seed / 5 % 6))
                                      : test::make_random_graph(random, machine);
    if (seed % 4 != 0) {
      test::cap_memories(random, graph, machine);
    }
    const Costs costs(graph, machine);
    const bool write_back = seed % 3 == 0;
    // Scripted transfers do not share links, so link contention is tested under SimGrid instead.
    std::vector<NamedBound> bounds = compute_all_bounds(graph, machine, costs, write_back, false);
    bounds.push_back({"cheap", "", compute_cheap_bounds(graph, machine, costs).get_tightest_bound()});
    RunInfo run;
    run.settings = {.seed = seed,
                    .estimates = static_cast<Estimates>(random.below(4)),
                    .priorities = static_cast<Priorities>(random.below(4)),
                    .write_back = write_back};
    for (const PolicyKind& kind : get_policy_kinds()) {
      INFO(kind.name << ", seed " << seed);
      // scout's dry runs start a SimGrid process for each machine, so only some seeds have them.
      const std::string spec = kind.name == "scout" && seed % 23 != 0 ? "scout:budget=0" : kind.name;
      const Problem problem{graph, machine, costs, choose_builtin_policy(Spec::parse(spec)), run.settings};
      const Record timed = test::run_scripted(problem, test::CompletionOrder::timed);
      for (const Record& record : {timed, test::run_scripted(problem, test::CompletionOrder::shuffled, seed)}) {
        const Verdict verdict = check_trace(make_trace(graph, machine, record, run));
        INFO(record.failure << verdict.format_text());
        REQUIRE((record.failure.empty() && verdict.is_legal()));
      }
      for (const NamedBound& bound : bounds) {
        INFO(bound.name);
        REQUIRE(timed.makespan >= bound.value * (1 - 1e-6));
      }
    }
  }
}
