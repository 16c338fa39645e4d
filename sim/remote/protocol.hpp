#pragma once

#include "sched/machine/platform_paths.hpp"
#include "sim/rate_cache.hpp"
#include "sim/shared_resources.hpp"

#include <nlohmann/json.hpp>

namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Path, latency, bandwidth, energy_per_byte)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizeFactor, base, ranges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NetworkFactors, latency, bandwidth)

namespace sim {

inline constexpr const char* simgrid_server_name = "SimGrid";

// A request is a list of calls, each an array of an Operation and its arguments. The reply is the last call's result.
enum class Operation : std::uint8_t {
  load_machine, // The first call.
  compute_rates,
  find_paths,
  get_factors,
  // The calls from begin_run to end_run are served by a fork of the server, so each run starts at SimGrid's time 0.
  begin_run,
  create_resources,
  start_task,
  abort_task,
  start_transfer,
  finish_transfer,
  advance,
  has_completion_until,
  check_availability,
  end_run,
};

// find_paths returns the paths to this many consecutive memories.
inline constexpr std::uint32_t path_block_size = 64;

} // namespace sim

} // namespace schedlab
