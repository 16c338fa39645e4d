#pragma once

#include "sched/engine/engine.hpp"

#include <schedlab/random.hpp>

namespace schedlab::test {

enum class CompletionOrder : std::uint8_t {
  shuffled, // In any order that the hardware could produce, whatever the modelled times.
  timed,    // After the mean kernel duration or the uncontended transfer time.
};

// Runs the engine in this process, and stores a token for each value at the offset that the engine allocated.
// Record::failure names the first read that differs from sequential execution, or the policy's error.
Record run_scripted(const Problem& problem, CompletionOrder completions, std::uint64_t seed = 1);

struct GraphShape {
  std::size_t max_task_count = 60;
  bool special_modes = true; // Commuting, reduced and scratch operands, and barriers.
  bool restricted = true;    // Kernels that run on one kind of worker, where `machine` has both, and pinned tasks.
};

// Returns one to three nodes, each with up to three CPU workers and three GPUs. Some GPUs have direct routes.
// Capacities are unlimited until cap_memories().
Machine make_random_machine(Random& random);
// Returns a graph in which every task has an eligible worker on `machine`.
Graph make_random_graph(Random& random, const Machine& machine, const GraphShape& shape = {});
// Sets each device's capacity to between one and three times the largest task footprint.
void cap_memories(Random& random, const Graph& graph, Machine& machine);

// Returns a policy that performs every kind of legal action at random.
PolicyChoice make_random_action_policy();

// A run with a random combination of core and RAM demands, jobs, release times, power states, failures and overheads.
struct FeatureCase {
  Machine machine;
  Graph graph;
  RunSettings settings;
};
// Release times and scripted outages are multiples of `time_unit`, which should be about the duration of a task. The
// machine has an ideal network, so its simulation needs no SimGrid.
FeatureCase make_feature_case(std::uint64_t seed, Seconds time_unit);

} // namespace schedlab::test
