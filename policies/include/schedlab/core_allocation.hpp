#pragma once

#include <schedlab/context.hpp>

namespace schedlab {

// Rules that select the core counts of moldable tasks before the tasks are placed.
enum class CoreAllocation : std::uint8_t {
  // Radulescu and van Gemund, 2001: while the critical path is longer than the work per worker, adds a core to the
  // critical task that gains most.
  cpa,
  // Bansal, Kumar and Singh, 2006: like `cpa`, but the tasks of one precedence level get at most all workers in total.
  mcpa,
};

// Returns the core count of each of `tasks`, in order. No dependency may connect them to other tasks.
std::vector<std::uint32_t> allocate_cores(const Context& context, IdRange<Task> tasks, CoreAllocation rule);

} // namespace schedlab
