#pragma once

#include "experiments/search/instance_space.hpp"

namespace schedlab {

struct ScoredInstance {
  Instance instance;
  double ratio = 0; // The policy's makespan divided by the baseline's.
};

// Returns the ratio of an instance, or 0 to reject it.
using RatioFunction = std::function<double(const Instance&)>;

// Returns `instance` less the task without which the ratio is highest. The ratio is 0 if there is no such instance.
ScoredInstance remove_least_relevant_task(const Instance& instance, const RatioFunction& compute_ratio);

// Removes tasks, processors and edges while the ratio stays at least `min_ratio`, and then rounds the costs and delays
// whose values do not matter.
ScoredInstance shrink_instance(ScoredInstance start, const InstanceSpace& space, double min_ratio,
                               const RatioFunction& compute_ratio);

} // namespace schedlab
