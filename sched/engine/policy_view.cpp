#include "sched/engine/policy_view.hpp"

namespace schedlab {
namespace {

// Fields are listed, not erased, so that a field added to Machine is withheld by default.
Machine clone_topology(const Machine& machine) {
  Machine clone{.name = machine.name,
                .worker_list = machine.worker_list,
                .memory_list = machine.memory_list,
                .overheads = machine.overheads,
                .failures = machine.failures,
                .network = machine.network,
                .links = machine.links,
                .routes = machine.routes,
                .copy_delays = machine.copy_delays,
                .ideal_path = machine.ideal_path,
                .platform_path = machine.platform_path};
  clone.ideal_rates = machine.ideal_rates;
  for (const WorkerClassInfo& info : machine.class_list) {
    clone.class_list.push_back({.name = info.name,
                                .kind = info.kind,
                                .lookahead = info.lookahead,
                                .delays = info.delays,
                                .stream_count = info.stream_count,
                                .idle_power = info.idle_power,
                                .busy_power = info.busy_power,
                                .copy_energy = info.copy_energy});
  }
  return clone;
}

} // namespace

PolicyView::PolicyView(const Problem& problem) : original_graph_(problem.graph), original_machine_(problem.machine) {
  if (problem.settings.estimates != Estimates::exact) {
    redacted_graph_ = problem.graph.clone_without_costs();
    redacted_machine_ = clone_topology(problem.machine);
  } else if (problem.machine.network == Network::platform || !problem.machine.state_profiles.empty()) {
    // The platform's text and profiles hold the future speeds and failures of its hosts.
    redacted_machine_ = clone_topology(problem.machine);
    redacted_machine_->class_list = problem.machine.class_list;
    redacted_machine_->reference_speed = problem.machine.reference_speed;
  }
  if (problem.graph.has_jobs()) {
    if (!redacted_graph_) {
      redacted_graph_ = problem.graph;
    }
    set_arrived_job_count(0);
  }
}

} // namespace schedlab
