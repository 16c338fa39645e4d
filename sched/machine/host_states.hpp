#pragma once

#include "sched/support/json.hpp"

#include <schedlab/machine.hpp>

namespace schedlab {

// The pstates and failures of hosts in a machine file. The functions that read require the machine's workers.

void write_host_states(const Machine& machine, Json& document);
void read_host_states(const JsonView& document, Machine& machine);

// Throws an InputError that names the first inconsistency of a pstate, a state profile or the random failures.
void check_host_states(const Machine& machine);

// Returns the maximum of PowerState::speed_factor, which is at least 1.
double compute_max_speed_factor(const Machine& machine);

} // namespace schedlab
