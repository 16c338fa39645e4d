#pragma once

#include <schedlab/plan.hpp>

namespace schedlab {

// Returns, by task, the worker whose list in `plan` has it.
std::vector<Worker> get_assigned_workers(const Plan& plan, std::size_t task_count);

// Validates `plan`, and returns all tasks in a topological order, by predicted start time. If `starts` is empty, the
// times come from executing the plan with zero-cost transfers and with estimated or unit durations.
std::vector<Task> sort_by_start_time(const Context& context, const Plan& plan, bool uses_estimates,
                                     std::vector<Seconds> starts);

} // namespace schedlab
