#pragma once

#include "experiments/runner/stages/key_usage.hpp"

#include <nlohmann/json.hpp>

// The serialization with which a child process returns ProblemTraits.
namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProblemTraits, has_measured_spread, has_constant_cost, has_transfers, has_gpus,
                                   has_power_model, is_calibrated, has_failures, has_random_failures, has_outputs,
                                   automatic_priorities, unused_keys, unused_workload_keys)

} // namespace schedlab
