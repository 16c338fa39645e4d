#include "policies/loader/optimal_policy.hpp"

#include "sched/support/text.hpp"

namespace schedlab {
namespace {

std::function<Solver()> solver_loader;

} // namespace

bool is_optimal_policy(const Spec& spec) { return to_lower_case(spec.name) == "optimal"; }

std::vector<Parameter> list_optimal_parameters() {
  return {{"timeout", "60s", "wall time of the solver, after which the best schedule so far is used"},
          {"threads", "1", "threads of the solver"}};
}

SolverLimits parse_solver_limits(const Spec& spec) {
  constexpr std::int64_t max_thread_count = 256;
  const Options options(spec, list_optimal_parameters());
  return {options.seconds("timeout"), options.integer("threads", 1, max_thread_count)};
}

void set_solver_loader(std::function<Solver()> loader) { solver_loader = std::move(loader); }

bool has_solver_loader() { return solver_loader != nullptr; }

Solver load_solver() {
  if (!has_solver_loader()) {
    throw InputError("policy optimal runs from the schedlab command or from Python, and not in a C++ program");
  }
  return solver_loader();
}

PolicyChoice load_optimal_policy(const Spec& spec) {
  load_solver();
  return {.name = "optimal",
          .make = [](Context&) -> std::unique_ptr<Policy> {
            throw InputError("policy optimal applies only to a run or a sweep; here, give its schedule as a .csv file");
          },
          .options = Options(spec, list_optimal_parameters()),
          .features = Features::all}; // solve_optimum() refuses what its model lacks.
}

} // namespace schedlab
