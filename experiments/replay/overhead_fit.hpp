#pragma once

#include "sched/machine/importers/import.hpp"

namespace schedlab {

// Returns the machine that the first of the WfFormat instances `files` recorded. Its overheads minimize the mean
// relative error of the instances' makespans, each simulated under the policy `eager` on its own recorded machine.
ImportResult import_wfformat(const std::vector<std::string>& files);

} // namespace schedlab
