#pragma once

#include "sched/machine/platform_paths.hpp"
#include "sim/shared_resources.hpp"

namespace schedlab::sim {

// These use SimGrid in server processes, one or more for each platform, which are reused from run to run. Their results
// equal those of SimGrid in this process. Each thread has its own servers, so the results that one thread has obtained
// must not be used concurrently.
std::unique_ptr<SharedResources> make_remote_resources(const Problem& problem, Completions& completions);
PlatformPaths make_remote_paths(const Machine& machine);

} // namespace schedlab::sim
