#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab {

struct Result;

struct Optimum {
  PolicyChoice policy; // It executes the best schedule found.
  Seconds lower_bound; // On the makespan of any schedule.
  std::vector<std::string> notes;
};

// Solves `problem` within the limits of `policy`, the spec of the policy `optimal`. Throws an InputError that names
// each property of the problem that is outside the textbook model, and a RunError if the engine disagrees with the
// solver.
Optimum solve_optimum(const Spec& policy, const Spec& machine, const Problem& problem);

// Adds the proof or the bound to the result of a run of optimum.policy.
void add_optimum_keys(Result& result, const Optimum& optimum);

} // namespace schedlab
