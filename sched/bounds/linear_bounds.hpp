#pragma once

#include "sched/bounds/bound_costs.hpp"

namespace schedlab {

struct LinearBounds {
  Seconds area = 0;
  Seconds iterative = 0;
  bool has_converged = true;  // False if `iterative` reached its work limit. It is still a valid bound.
  std::vector<double> prices; // The area LP's dual solution, by worker class.
  Seconds traffic = 0;
  Seconds reloads = 0;
};

// The entry point of the module `lp`.
using SolveLinearBounds = void(const Graph&, const Machine&, const BoundCosts&, bool includes_write_back,
                               LinearBounds&);

} // namespace schedlab
