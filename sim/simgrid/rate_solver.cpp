#include "sim/simgrid/rate_solver.hpp"

#include <algorithm>

namespace schedlab::sim {
using simgrid::kernel::resource::Action;

RateSolver::RateSolver(s4u::Engine& engine, const Machine& machine, std::span<s4u::Host* const> hosts)
    : engine_(engine) {
  routes_.reserve(machine.routes.size());
  for (const Route& route : machine.routes) {
    routes_.push_back({hosts[route.from], hosts[route.to]});
  }
}

std::vector<RouteRate> RateSolver::compute_rates(const RouteList& active, const RouteList& finished,
                                                 const RouteList& started) {
  restore_communications(active);
  solve(finished, started);
  return solved_rates_;
}

// Makes SimGrid's communications equal to `active`, after cache hits or another simulation have changed the list.
void RateSolver::restore_communications(const RouteList& active) {
  if (communicating_routes_ == active) {
    return;
  }
  RouteList finished;
  std::size_t kept_count = 0;
  for (const char32_t route : communicating_routes_) {
    if (kept_count < active.size() && active[kept_count] == route) {
      ++kept_count;
    } else {
      finished.push_back(route);
    }
  }
  solve(finished, active.substr(kept_count));
}

// Applies the changes in SimGrid, and fills solved_rates_.
void RateSolver::solve(const RouteList& finished, const RouteList& started) {
  if (!finished.empty()) {
    for (const char32_t route : finished) {
      routes_[route].action->finish(Action::State::FINISHED);
    }
    engine_.run_until(0); // Releases the finished actions.
  }
  for (const char32_t route : started) {
    start_communication(route);
  }
  update_route_list(communicating_routes_, finished, started);
  // Unlike next_occurring_event(), this leaves the list of the actions whose rates the solver has recomputed.
  model_->next_occurring_event_full(0);
  solved_rates_.clear();
  for (const Action& action : *model_->get_modified_set()) {
    solved_rates_.push_back({static_cast<std::uint32_t>(action.get_cost()), action.get_rate()});
  }
  model_->get_modified_set()->clear();
}

void RateSolver::start_communication(std::uint32_t route) {
  RouteState& state = routes_[route];
  state.comm = s4u::Comm::sendto_async(state.from, state.to, 1);
  if (model_ == nullptr) {
    model_ = *std::ranges::find_if(engine_.get_all_models(),
                                   [](auto* model) { return !model->get_started_action_set()->empty(); });
  }
  state.action = &model_->get_started_action_set()->back();
  state.action->set_cost(route); // Identifies the action; the model does not read its cost.
  // An ignored action keeps its share of the links, and SimGrid does not compute its completion time.
  state.action->set_state(Action::State::IGNORED);
  model_->update_actions_state(0, 0); // Ends the negligible latency of a route with a weight.
}

} // namespace schedlab::sim
