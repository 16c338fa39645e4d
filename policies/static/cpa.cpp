#include <schedlab/planner.hpp>

namespace schedlab {
namespace {

// The second phase of CPA and MCPA: list scheduling by bottom level, on the cores that are free first. StaticPolicy
// performs the first phase, which selects the core counts.
Plan plan_by_bottom_level(Context& context) {
  Planner planner(context);
  for (const Task task : priority_order(planner.flow(), static_levels(context.graph(), mean_costs(context)))) {
    planner.place(task, planner.find_earliest_slot(task, false));
  }
  return planner.plan();
}

using Cpa = StaticPolicy<plan_by_bottom_level, CoreAllocation::cpa>;
SCHEDLAB_POLICY(Cpa, "cpa", "Static: gives moldable tasks cores until the critical path equals the work per worker");

using Mcpa = StaticPolicy<plan_by_bottom_level, CoreAllocation::mcpa>;
SCHEDLAB_POLICY(Mcpa, "mcpa", "Static: cpa, with at most all workers for the tasks of one precedence level");

} // namespace
} // namespace schedlab
