#include "experiments/python/bindings/observation.hpp"

namespace schedlab::python {

nb::object make_action_mask(const ActionPolicy& policy) {
  Array<bool> mask = make_array<bool>({policy.get_action_count()});
  policy.write_action_mask(mask.elements);
  return std::move(mask.object);
}

nb::object make_action_rows(ActionPolicy& policy) {
  Array<float> rows = make_array<float>({policy.get_action_count(), feature_count});
  policy.write_observation(rows.elements);
  return std::move(rows.object);
}

nb::object make_graph_arrays(ActionPolicy& policy, GraphObserver& observer) {
  const Context& context = policy.context();
  observer.update_edges(context);
  const auto candidates = make_array<std::int64_t>({policy.get_action_count() - 1});
  std::fill_n(candidates.elements, policy.get_action_count() - 1, -1);
  std::ranges::copy(policy.get_candidates(), candidates.elements);
  const auto nodes = make_array<float>({context.graph().tasks().size(), node_feature_names.size()});
  GraphObserver::write_nodes(policy, nodes.elements);
  const auto times = make_array<float>({observer.get_edge_count(), 1});
  const auto endpoints = make_array<std::int64_t>({observer.get_edge_count(), 2});
  observer.write_edges(policy, endpoints.elements, times.elements);
  const auto workers = make_array<float>({context.machine().workers().size(), worker_feature_names.size()});
  GraphObserver::write_workers(policy, workers.elements);
  return nb::make_tuple(make_action_rows(policy), candidates.object, nodes.object, times.object, endpoints.object,
                        workers.object);
}

} // namespace schedlab::python
