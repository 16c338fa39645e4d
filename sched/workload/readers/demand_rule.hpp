#pragma once

#include "sched/workload/unused_workload_keys.hpp"

#include <schedlab/graph.hpp>
#include <schedlab/options.hpp>

#include <optional>

namespace schedlab {

// Returns the workload keys `cores`, `serial_fraction` and `memory`.
std::vector<Parameter> list_demand_parameters();

// The user's overrides of the cores and the RAM that a workload states for its tasks.
class DemandRule {
public:
  DemandRule() = default;
  explicit DemandRule(const Options& options);

  // `stated.serial_fraction` may be set on a rigid task; it applies if `cores` makes the task moldable.
  TaskDemand apply(TaskDemand stated) const;
  // Whether `cores` is a range, and `serial_fraction` is left to the workload.
  bool needs_serial_fractions() const { return cores_ && cores_->is_moldable && !serial_fraction_; }
  // Appends the keys that cannot affect `graph` to `unused_keys`.
  void report_unused_keys(const Graph& graph, std::vector<UnusedKey>& unused_keys) const;

private:
  Options options_;
  std::optional<TaskDemand> cores_;
  std::optional<double> serial_fraction_;
  std::optional<Bytes> memory_;
};

} // namespace schedlab
