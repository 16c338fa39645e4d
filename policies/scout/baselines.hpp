#pragma once

#include "problem_model.hpp"

namespace schedlab::scout {

// A built-in policy that scout tries as a candidate.
struct Baseline {
  std::string spec;
  bool is_static;
  Seconds cost; // The estimated time of its decisions, in addition to that of a dry run.
};

// Returns the baselines that can behave differently on this problem, the most promising first.
std::vector<Baseline> list_baselines(const ProblemModel& model);

} // namespace schedlab::scout
