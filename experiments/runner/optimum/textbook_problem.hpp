#pragma once

#include "sched/engine/problem.hpp"

#include <nlohmann/json_fwd.hpp>

namespace schedlab {

// The workers of the textbook machine are numbered by processor, and then by core.
inline std::size_t count_processor_cores(const Machine& machine) {
  return machine.workers().size() / machine.memories().size();
}

// Returns the processors, the tasks' modes and the edges of `problem` as the solver reads them, and appends its
// assumptions to `notes`. Throws an InputError that names each property that the description cannot represent.
nlohmann::json describe_textbook_problem(const Spec& machine, const Problem& problem, std::vector<std::string>& notes);

} // namespace schedlab
