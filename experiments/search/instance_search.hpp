#pragma once

#include "experiments/search/instance_shrinking.hpp"
#include "experiments/search/search.hpp"

namespace schedlab {

struct InstanceSearchSpec {
  std::array<Spec, 2> policies; // The policy whose loss is maximised, and the baseline.
  InstanceSpace space{};
  SearchLimits limits{}; // The budget includes shrinking.
  std::uint64_t seed = 1;
  double shrink_tolerance = 0.2; // The fraction of the loss, ratio - 1, that shrinking may give up.
  Seconds run_timeout = 5;       // Wall time for one run of one policy.
};

struct InstanceSchedule {
  Seconds makespan = 0;
  std::vector<std::tuple<std::uint32_t, Seconds, Seconds>> slots{}; // By task: its worker, start and end.
};

struct InstanceSearchOutcome {
  Instance instance{};
  // If it is not empty, a policy has failed on `instance` with this cause, and the other members are not set.
  std::string failure{};
  std::array<InstanceSchedule, 2> schedules{}; // By policy, each from a process of its own as under `schedlab run`.
  ScoredInstance unshrunk{};
  std::size_t rounds = 0;
  std::size_t instance_count = 0; // The number of instances that those rounds evaluated.
  bool is_repeatable = true;
  int interrupt_signal = 0; // The signal that ended the search, or 0.
  std::vector<std::string> notes{};
};

// Anneals instances on the textbook machine to maximise the ratio of the two policies' makespans, and shrinks the best
// one. Runs have the default settings, and execute in child processes. SIGINT, SIGTERM or SIGHUP ends the annealing.
InstanceSearchOutcome search_worst_instance(const InstanceSearchSpec& spec);

} // namespace schedlab
