#pragma once

#include "sched/cost/costs.hpp"
#include "sched/engine/problem.hpp"
#include "sched/engine/record.hpp"

#include <algorithm>
#include <functional>

namespace schedlab {

// Returns the duration of a task on an eligible worker class, on one core if it is moldable, or `never` if it is
// unknown.
using DurationFunction = std::function<Seconds(Task, WorkerClass)>;

// Lower bounds on the makespan that take linear time and no LP solver.
struct CheapBounds {
  Seconds critical_path = 0; // Uses each task's minimum duration, and release times.
  Seconds area = 0;          // From a feasible point of the area LP's dual, so at most the LP's optimum.
  // Each of the following is 0 unless the run has the feature. See resource_bounds.hpp.
  Seconds released_area = 0;
  Seconds ram = 0;
  Seconds dispatch = 0;
  Seconds availability = 0;
  Seconds get_tightest_bound() const {
    return std::max({critical_path, area, released_area, ram, dispatch, availability});
  }
};

// Rounds `bound` down to ten significant digits, so that rounding error cannot raise it above the optimum.
Seconds round_down(Seconds bound);

// Computes the bounds for mean durations. They hold for every seed, so they ignore random failures.
CheapBounds compute_cheap_bounds(const Graph& graph, const Machine& machine, const Costs& costs);
// A task with no known duration counts as 0.
CheapBounds compute_cheap_bounds(const Graph& graph, const Machine& machine, const Costs& costs,
                                 const DurationFunction& get_duration);

// Computes the bounds for a simulation's own durations: the means, or the samples of its seed, and for its failures.
CheapBounds compute_simulation_bounds(const Problem& problem);
// Computes the bounds for a real run or a replay. A task has its recorded duration on the class where it ran, and its
// modelled mean, if any, on the other classes. Overheads and failures are ignored. Requires Problem::keep_events.
CheapBounds compute_record_bounds(const Problem& problem, const Record& record);

} // namespace schedlab
