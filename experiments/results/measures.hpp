#pragma once

#include "experiments/results/result.hpp"
#include "sched/engine/problem.hpp"
#include "sched/engine/record.hpp"

namespace schedlab {

// Sets the lower bound and the optional metrics of `result` from the `record` of a completed run. If
// `has_recorded_durations`, the tasks' durations come from Record::tasks, and otherwise from the problem's model.
void set_derived_metrics(Result& result, const Problem& problem, const Record& record, bool has_recorded_durations);

} // namespace schedlab
