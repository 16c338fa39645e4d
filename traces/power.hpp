#pragma once

#include "traces/trace.hpp"

namespace schedlab {

// The power and energy that the embedded machine's model gives for the events of a trace, from 0 to its makespan.
struct PowerProfile {
  std::vector<PowerStep> steps; // Hosts and workers. It excludes links and the energy of transfers.
  Joules host_energy = 0;
  Joules gpu_energy = 0; // Excludes the energy of transfers.
};

// `trace` must embed a machine. This shares no logic with the simulator's EnergyMeter. A task for which the machine
// states no power counts as idle time.
PowerProfile compute_power_profile(const Trace& trace);

// Returns the integral of `steps` up to `end`.
Joules integrate_power(std::span<const PowerStep> steps, Seconds end);

// Returns `steps` if there are at most `max_count`, and otherwise their means over `max_count` equal intervals up to
// `end`.
std::vector<PowerStep> limit_step_count(std::vector<PowerStep> steps, Seconds end, std::size_t max_count);

} // namespace schedlab
