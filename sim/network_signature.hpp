#pragma once

#include <schedlab/machine.hpp>

namespace schedlab::sim {

// Returns a text that is equal for two machines if one SimGrid platform serves both.
std::string make_network_signature(const Machine& machine);

} // namespace schedlab::sim
