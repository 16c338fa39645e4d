#include "experiments/runner/optimum/optimum.hpp"

#include "experiments/results/result.hpp"
#include "experiments/runner/optimum/textbook_problem.hpp"
#include "policies/loader/optimal_policy.hpp"
#include "policies/loader/schedule_follower.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sim/simulate.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

// A schedule is optimal if no other is shorter by more than this fraction.
constexpr double optimality_tolerance = 1e-6;

Record simulate_policy(const Problem& problem, PolicyChoice policy) {
  Record record = simulate({problem.graph, problem.machine, problem.costs, std::move(policy)});
  if (!record.failure.empty()) {
    throw RunError(record.failure);
  }
  return record;
}

// Returns the schedule of the built-in policy `name` as a list of placements, in the order of their starts.
nlohmann::json describe_heuristic_schedule(const Problem& problem, const std::string& name) {
  const Record record = simulate_policy(problem, choose_builtin_policy({name, {}}));
  std::vector<Task> order(problem.graph.tasks().begin(), problem.graph.tasks().end());
  std::ranges::stable_sort(order, {},
                           [&](Task task) { return std::pair(record.tasks[task].start, record.tasks[task].end); });
  const std::size_t core_count = count_processor_cores(problem.machine);
  nlohmann::json placements = nlohmann::json::array();
  for (const Task task : order) {
    const Worker lead = record.tasks[task].worker;
    nlohmann::json cores = nlohmann::json::array({lead % core_count});
    if (const auto helpers = record.helpers.find(task); helpers != record.helpers.end()) {
      std::ranges::for_each(helpers->second, [&](Worker helper) { cores.push_back(helper % core_count); });
    }
    placements.push_back({+task, lead / core_count, std::move(cores)});
  }
  return placements;
}

Plan read_solver_plan(const nlohmann::json& placements, const Machine& machine) {
  Plan plan(machine.workers().size());
  for (const nlohmann::json& placement : placements) {
    for (const std::size_t core : placement.at(2)) {
      plan.at(placement.at(1).get<std::size_t>() * count_processor_cores(machine) + core)
          .push_back(Task(placement.at(0).get<std::uint32_t>()));
    }
  }
  return plan;
}

} // namespace

Optimum solve_optimum(const Spec& policy, const Spec& machine, const Problem& problem) {
  const SolverLimits limits = parse_solver_limits(policy);
  std::vector<std::string> notes;
  nlohmann::json request = describe_textbook_problem(machine, problem, notes);
  request.update({{"timeout", limits.timeout}, {"thread_count", limits.thread_count}, {"seed", problem.settings.seed}});
  for (const char* name : {"heft", "peft", "cpop", "dls", "etf", "minmin", "prio"}) {
    request["hints"].push_back(describe_heuristic_schedule(problem, name));
  }
  const nlohmann::json reply = nlohmann::json::parse(load_solver()(request.dump()));
  const Plan plan = read_solver_plan(reply.at("placements"), problem.machine);
  Optimum optimum{{.name = "optimal",
                   .make = [plan](Context& context) { return make_schedule_follower(context, plan, true); },
                   .features = Features::all},
                  reply.at("lower_bound"),
                  std::move(notes)};
  const Seconds makespan = simulate_policy(problem, optimum.policy).makespan;
  const Seconds model_makespan = reply.at("makespan");
  constexpr double max_rounding_error = 1e-9;
  if (std::abs(makespan - model_makespan) > max_rounding_error * makespan) {
    throw RunError(fmt::format("the solver's schedule takes {} s in its model, but {} s in the engine; this is a fault "
                               "of schedlab",
                               model_makespan, makespan));
  }
  return optimum;
}

void add_optimum_keys(Result& result, const Optimum& optimum) {
  if (!result.ok()) {
    return;
  }
  const Seconds lower_bound = std::min(std::max(result.lower_bound, optimum.lower_bound), result.makespan);
  result.optimum_lower_bound = lower_bound;
  result.is_optimal = result.makespan <= lower_bound * (1 + optimality_tolerance);
  result.notes.insert(result.notes.end(), optimum.notes.begin(), optimum.notes.end());
  if (!result.is_optimal.value()) {
    result.notes.emplace_back("policy optimal reached its timeout without a proof: see the result's is_optimal and "
                              "optimum_lower_bound, or raise the key timeout");
  }
}

} // namespace schedlab
