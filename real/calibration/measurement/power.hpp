#pragma once

#include "real/execution/execute.hpp"

namespace schedlab {

// Sets the idle power and the copy energy of a GPU class. Returns false if NVML cannot measure its card.
bool measure_idle_power(Machine& machine, WorkerClass worker_class, Hardware& hardware);

// Returns the Timing::power of the kernel of `task` on a GPU class that has an idle power. It follows from the energy
// of one call in a sustained loop on all streams. If that loop reaches the power limit, the class's burst energy is
// measured too. Returns nothing if the measurement fails.
std::optional<Watts> measure_kernel_power(const Graph& graph, const Program& program, Task task, const Timing& timing,
                                          Machine& machine, WorkerClass worker_class, Hardware& hardware);

// Like execute(), and sets Energy::gpus if NVML can measure every card and the run is long enough for its resolution.
Record execute_with_energy(const Problem& problem, const Program& program, Hardware& hardware);

} // namespace schedlab
