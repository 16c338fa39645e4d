#pragma once

#include <schedlab/machine.hpp>
#include <schedlab/options.hpp>

namespace schedlab {

// Returns `parameters` followed by the keys that every machine takes: RAM, failures and workflow overheads.
std::vector<Parameter> add_common_parameters(std::vector<Parameter> parameters);

// Applies those keys. `machine` must have all its hosts.
void apply_common_keys(Machine& machine, const Options& options);

// Returns FailureUnit::host if `machine` has several hosts, and FailureUnit::worker otherwise.
FailureUnit get_default_failure_unit(const Machine& machine);

} // namespace schedlab
