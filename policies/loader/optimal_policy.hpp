#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab {

// Returns whether `spec` names the policy `optimal`, whose schedule comes from the Python package's solver.
bool is_optimal_policy(const Spec& spec);

std::vector<Parameter> list_optimal_parameters();

struct SolverLimits {
  Seconds timeout;
  std::int64_t thread_count;
};

SolverLimits parse_solver_limits(const Spec& spec);

// Takes a problem and returns a solution, both as JSON. See experiments/python/schedlab/_solver/problem.py.
using Solver = std::function<std::string(const std::string&)>;

// Supplies the function that imports the solver. It throws an InputError if OR-Tools is not installed.
void set_solver_loader(std::function<Solver()> loader);
bool has_solver_loader();
Solver load_solver();

// Checks the parameters and the solver. The result's `make` throws, because the solver needs the whole problem: callers
// replace it with the policy from solve_optimum().
PolicyChoice load_optimal_policy(const Spec& spec);

} // namespace schedlab
