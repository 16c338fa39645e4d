#pragma once

#include <schedlab/graph.hpp>

namespace schedlab {

// Throws an InputError, which starts with `origin`, unless a path of edges orders each pair of conflicting accesses,
// and a merge task ends each reduction.
void check_access_order(const Graph& graph, const std::string& origin);

} // namespace schedlab
