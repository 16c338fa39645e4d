#pragma once

#include <schedlab/plan.hpp>

namespace schedlab {

// Returns a policy that executes `plan`, also with jobs that arrive. A task runs on all the workers that list it. If
// `prefetches`, each value is sent to the memories of its readers as soon as it exists.
std::unique_ptr<Policy> make_schedule_follower(Context& context, Plan plan, bool prefetches);

} // namespace schedlab
