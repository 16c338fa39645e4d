#pragma once

#include "experiments/results/normal_form.hpp"
#include "sched/support/json.hpp"

#include <schedlab/machine.hpp>

namespace schedlab {

inline constexpr std::size_t max_validation_record_count = 2000;

// The properties of a simulated case on which the size of its prediction error depends.
struct CaseFeatures {
  // These two divide the fraction of the makespan in which the busiest GPU runs no kernel.
  double cpu_share = 0;        // The part that CPU kernels can account for.
  double stall_share = 0;      // The remainder, which transfers and overheads take.
  double simulated_spread = 0; // The standard deviation of the logarithms of the draws' makespans.

  bool operator==(const CaseFeatures&) const = default;
};

// `busy_times` has the time in kernels of each worker. The result has no `simulated_spread`.
CaseFeatures compute_case_features(const Machine& machine, std::span<const Seconds> busy_times, Seconds makespan);

// A workload on a number of CPU workers and GPUs. The cases of one problem have correlated errors.
struct ProblemKey {
  std::string workload; // In normal form.
  std::uint64_t cpu_workers = 0;
  std::uint64_t gpus = 0;

  auto operator<=>(const ProblemKey&) const = default;
};

ProblemKey make_problem_key(const Result& result, const Machine& machine);

// The real and the simulated makespans of one case that `fidelity` has measured.
struct ValidationRecord {
  ProblemKey problem;
  std::string machine{};
  std::string settings{}; // Those that differ from their defaults.
  std::string policy{};
  Seconds real = 0;        // The median of the real runs.
  Seconds predicted = 0;   // The median of the draws.
  Seconds mean_run = 0;    // One simulation with mean durations.
  Seconds sampled_run = 0; // One simulation with sampled durations.
  CaseFeatures features{};

  // Two records with the same instance differ at most in their policies.
  auto get_instance() const { return std::tie(problem, machine, settings); }
  bool operator==(const ValidationRecord&) const = default;
};

using ValidationRecords = std::vector<ValidationRecord>;

// Returns a record that identifies the case of `result`, and has no measurements.
ValidationRecord make_blank_record(const Result& result, const Machine& machine);
// Adds `new_records` to `records`. Each replaces an earlier record of the same case.
void merge_records(ValidationRecords& records, const ValidationRecords& new_records);

Json records_to_json(const ValidationRecords& records);
ValidationRecords records_from_json(const JsonView& list);

} // namespace schedlab
