#pragma once

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>
#include <schedlab/options.hpp>

namespace schedlab {

// Returns whether `graph` has tasks for GPUs and states all their costs, while `spec` lacks the key `streams`. A stated
// cost is that of a whole GPU, and tells nothing about sharing it, so each GPU then has one stream.
bool defaults_to_one_stream(const Spec& spec, const Graph& graph);

// Leaves each GPU of `machine` one stream, and adds a note if that removes any.
void reduce_to_one_stream(Machine& machine);

} // namespace schedlab
