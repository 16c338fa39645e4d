#pragma once

#include <schedlab/graph.hpp>

namespace schedlab {

// Returns whether Machine::overheads apply to `task`. The barriers that GraphBuilder adds are not tasks of the
// workflow.
inline bool has_workflow_overheads(const Graph& graph, Task task) {
  return graph.scale(task) != 0 || graph[graph.kernel(task)].name != "barrier";
}

} // namespace schedlab
