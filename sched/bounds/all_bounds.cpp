#include "sched/bounds/all_bounds.hpp"

#include "sched/bounds/bounds.hpp"
#include "sched/bounds/linear_bounds.hpp"
#include "sched/bounds/task_rows.hpp"
#include "sched/bounds/windows.hpp"
#include "sched/bounds/write_back_path.hpp"
#include "sched/support/installation.hpp"

#include <numeric>

namespace schedlab {

std::vector<NamedBound> compute_all_bounds(const Graph& graph, const Machine& machine, const Costs& model,
                                           bool includes_write_back, bool has_link_contention) {
  const CheapBounds cheap = compute_cheap_bounds(graph, machine, model);
  const BoundCosts costs(graph, model);
  LinearBounds linear;
  Seconds transfer_path = 0;
  Seconds windows = 0;
  if (graph.tasks().size() > 0) {
    load_module_function<SolveLinearBounds>("lp", "schedlab_linear_bounds")(graph, machine, costs, includes_write_back,
                                                                            linear);
    // The dual prices are exact only to the solver's tolerance, and a valid bound needs `machine_price` <= 1.
    const double machine_price =
        std::inner_product(linear.prices.begin(), linear.prices.end(), count_workers_by_class(machine).begin(), 0.0);
    for (double& price : linear.prices) {
      price /= std::max(1.0, machine_price);
    }
    transfer_path = HeadsAndTails(graph, machine, costs, has_link_contention).compute_longest_path();
    // The simulator adds the terms of cores, overheads, release times and shared links in another order.
    transfer_path = costs.is_plain() && !graph.has_release_times() && machine.links.empty() ? transfer_path
                                                                                            : round_down(transfer_path);
    windows =
        compute_window_bound(graph, machine, HeadsAndTails(graph, machine, costs, has_link_contention, linear.prices),
                             linear.prices, cheap.get_tightest_bound());
  }
  std::vector<NamedBound> bounds{
      {"critical_path", "the longest path, with each task's minimum duration", cheap.critical_path},
      {"area", "the total work, divided among the worker classes", round_down(linear.area)},
      {"iterative",
       linear.has_converged ? "area and paths in one LP" : "area and paths in one LP, stopped at its limit",
       round_down(linear.iterative)},
      {"traffic", "the work, with the values that links must carry at least once",
       round_down(has_link_contention ? linear.traffic : linear.area)},
      {"reloads", "the work, with the loads that limited reuse and limited memory require",
       round_down(has_link_contention ? linear.reloads : linear.area)},
      {"transfer_path", "the longest path, with transfers between memories", transfer_path},
      {"windows", "the work, with start-up and wind-down idle time and indivisible tasks", round_down(windows)}};
  if (includes_write_back) {
    bounds.push_back({"write_back_path", "the longest path, with the write-back of a final value",
                      round_down(compute_write_back_path(graph, machine, costs))});
  }
  for (const NamedBound& bound :
       {NamedBound{"released_area", "a release time, plus the work that cannot start before it", cheap.released_area},
        {"ram", "the byte-seconds of RAM that tasks hold, divided by the capacity", cheap.ram},
        {"dispatch", "the task starts, spaced by dispatch_interval", cheap.dispatch},
        {"availability", "the total work, on the workers that the state profiles leave up", cheap.availability}}) {
    if (bound.value > 0) {
      bounds.push_back(bound);
    }
  }
  return bounds;
}

Seconds get_tightest_bound(std::span<const NamedBound> bounds) {
  return std::ranges::max(bounds, {}, &NamedBound::value).value;
}

} // namespace schedlab
