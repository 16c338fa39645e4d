#pragma once

#include "experiments/runner/run.hpp"

#include <map>

namespace schedlab {

// Loads the inputs of consecutive runs, and keeps them for as long as the runs have the same workload and machine.
class InputCache {
public:
  // Invalidates the references to the previous workload, its machine and its costs, unless the workload is the same.
  const Workload& load_workload(const RunSpec& run_spec);
  // These two load the inputs that they depend on.
  const Machine& load_machine(const RunSpec& run_spec, bool policy_uses_estimates);
  const Costs& load_costs(const RunSpec& run_spec, bool policy_uses_estimates);
  // Requires that the machine of `run_spec` is the current one.
  ErrorModel& load_error_model(const RunSpec& run_spec);
  // Returns the time that it took to load the current workload.
  Seconds get_build_time() const { return build_time_; }

private:
  Spec workload_spec_;
  std::optional<std::uint64_t> seed_; // Empty if the workload does not depend on the run's seed.
  std::unique_ptr<const Workload> workload_;
  Seconds build_time_ = 0;
  Spec machine_spec_;
  std::shared_ptr<const Machine> machine_;
  std::unique_ptr<const Costs> costs_;
  // The machines that do not depend on a workload, by the text of their specs.
  std::map<std::string, std::shared_ptr<const Machine>> shared_machines_;
  std::map<std::string, std::shared_ptr<ErrorModel>> error_models_; // By machine name; "" without own records.
};

// Returns whether loading the inputs of `run_spec` runs a user's code or uses this host's hardware. A process that has
// loaded such inputs must not execute another run.
bool has_loading_side_effects(const RunSpec& run_spec);

} // namespace schedlab
