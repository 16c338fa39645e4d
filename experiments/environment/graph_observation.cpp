#include "experiments/environment/graph_observation.hpp"

#include <schedlab/dataflow.hpp>

namespace schedlab {

void GraphObserver::update_edges(const Context& context) {
  if (std::exchange(task_count_, context.graph().tasks().size()) == context.graph().tasks().size()) {
    return;
  }
  const Dataflow flow(context);
  edges_.clear();
  for (const Task task : context.graph().tasks()) {
    for (const Dataflow::Edge& edge : flow.out_of(task)) {
      edges_.push_back({edge.from, edge.to, edge.mean});
    }
  }
}

void GraphObserver::write_edges(const ActionPolicy& policy, std::int64_t* endpoints, float* times) const {
  for (const Edge& edge : edges_) {
    *endpoints++ = edge.from;
    *endpoints++ = edge.to;
    *times++ = clip_feature(edge.mean_time / policy.get_time_unit());
  }
}

void GraphObserver::write_nodes(const ActionPolicy& policy, float* rows) {
  const Context& context = policy.context();
  for (const Task task : context.graph().tasks()) {
    const TaskState state = context.state(task);
    const std::array<double, node_feature_names.size()> values{
        state == TaskState::waiting ? 1.0 : 0.0,
        state == TaskState::ready ? 1.0 : 0.0,
        state == TaskState::committed || state == TaskState::launched ? 1.0 : 0.0,
        state == TaskState::finished ? 1.0 : 0.0,
        context.estimate(task, policy.get_worker()) / policy.get_time_unit(),
        policy.get_shortest_duration(task) / policy.get_time_unit(),
        policy.get_relative_level(task)};
    rows = std::ranges::transform(values, rows, clip_feature).out;
  }
}

void GraphObserver::write_workers(const ActionPolicy& policy, float* rows) {
  const Context& context = policy.context();
  for (const Worker worker : context.machine().workers()) {
    const std::array<double, worker_feature_names.size()> values{
        worker == policy.get_worker() ? 1.0 : 0.0, context.is_up(worker) ? 1.0 : 0.0,
        context.machine().kind(worker) == WorkerKind::cuda ? 1.0 : 0.0,
        (context.busy_until(worker) - context.now()) / policy.get_time_unit()};
    rows = std::ranges::transform(values, rows, clip_feature).out;
  }
}

} // namespace schedlab
