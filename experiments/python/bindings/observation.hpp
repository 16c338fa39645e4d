#pragma once

#include "experiments/environment/graph_observation.hpp"
#include "experiments/python/bindings/arrays.hpp"

namespace schedlab::python {

nb::object make_action_mask(const ActionPolicy& policy);
nb::object make_action_rows(ActionPolicy& policy);
// Returns the arrays of a graph observation: action rows, candidates, nodes, edge times, edge endpoints and workers.
nb::object make_graph_arrays(ActionPolicy& policy, GraphObserver& observer);

} // namespace schedlab::python
