#pragma once

#include "sched/workload/workload.hpp"

namespace schedlab {

// Returns `workload` in schedlab's graph format, which loads as the same tasks, data, costs and edges. Repeated names
// get a suffix; see make_names_unique(). The code of kernels is not part of the format.
std::string format_workload(const Workload& workload);

// Writes format_workload() to `file` atomically.
void save_workload(const Workload& workload, const std::filesystem::path& file);

} // namespace schedlab
