#pragma once

#include "experiments/runner/sweep.hpp"
#include "sched/machine/unused_keys.hpp"

#include <set>

namespace schedlab {

// The properties of a workload on a machine that decide which settings can affect its runs. The defaults describe a
// pair that was not loaded, on which anything may have an effect.
struct ProblemTraits {
  bool has_measured_spread = true; // Some task has a measured distribution on a worker that can run it.
  bool has_constant_cost = true;   // Some task has a nonzero cost and no measured distribution on such a worker.
  bool has_transfers = true;       // The tasks access data, and the machine has several memories.
  bool has_gpus = true;
  bool has_power_model = true;
  bool is_calibrated = true;
  bool has_failures = true;
  bool has_random_failures = true;                         // They depend on the seed.
  bool has_outputs = true;                                 // Some task modifies a datum.
  Priorities automatic_priorities = Priorities::automatic; // What `automatic` resolves to.
  std::vector<UnusedKey> unused_keys;                      // With full names, such as machine.bandwidth.
  std::vector<UnusedKey> unused_workload_keys;             // The keys that cannot affect the graph itself.
};

ProblemTraits compute_problem_traits(const RunSpec& run_spec, const Workload& workload, const Costs& costs);

// Returns the value of Result::unused_keys for a run.
std::vector<std::string> list_unused_keys(const RunSpec& run_spec, const ProblemTraits& traits);

// Counts, for each setting and key that the user gave, the runs that it can and cannot affect.
class KeyUsage {
public:
  // `sweep` is the sweep that contains the run, or null for a command that takes one value for each setting.
  void add_run(const RunSpec& run_spec, const ProblemTraits& traits, const Sweep* sweep = nullptr);

  // Returns a message for each key that can affect no run.
  std::vector<std::string> list_errors() const;
  // Throws an InputError with those messages, or else prints a note for each key that affects only some runs.
  void report() const;

private:
  struct Unaffected {
    std::size_t run_count = 0;
    std::set<std::string> subjects; // Such as "policy eager".
  };
  struct Counts {
    std::size_t affected_count = 0;
    std::map<std::string, Unaffected> unaffected; // By reason.
  };

  std::map<std::string, Counts> counts_; // By key.
  std::vector<WorkloadKeyUsage> workloads_;
  std::map<std::string, std::size_t> workload_indices_; // The index in workloads_, by the text of the spec.
  std::size_t run_count_ = 0;
};

// Applies KeyUsage::report() to a command that consists of one run.
void require_effective_keys(const RunSpec& run_spec, const Workload& workload, const Costs& costs,
                            const Sweep* sweep = nullptr);

// Throws an InputError if a key of `spec` cannot affect a run of `graph` on `machine`, the result of loading `spec`.
void require_effective_machine_keys(const Spec& spec, const Machine& machine, const Graph& graph);

} // namespace schedlab
