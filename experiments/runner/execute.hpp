#pragma once

#include "experiments/runner/cluster/shard.hpp"

namespace schedlab {

inline constexpr unsigned max_jobs = 1000;

struct ExecuteOptions {
  unsigned jobs = 1; // The maximum number of concurrent simulations.
  std::optional<Shard> shard{};
  std::filesystem::path trace{}; // The trace file of a sweep of one run.
  std::filesystem::path csv{};   // The caller writes this file; it is only checked here, before any run.
  bool is_in_process = false;    // Whether the sweep's only run executes in the calling process.
  // This is called for each result in sweep order, as soon as all earlier results are available.
  std::function<void(const Result&)> on_result{};
};

struct Execution {
  std::vector<Result> results; // All results in sweep order, including the reused ones.
  std::size_t reused_count = 0;
  std::size_t superseded_count = 0; // Successful results that moved to superseded/.
  bool has_input_error = false;     // True if a run raised an InputError that validation had not detected.
};

// Validates all inputs, then executes the runs that have no result in Sweep::output_directory: first the simulations in
// parallel, then the real runs serially. A failed run is recorded, does not stop the sweep, and is retried by the next
// call.
Execution execute(const RunList& runs, const ExecuteOptions& options);

// Executes several sweeps of real runs, as execute() does, and returns the results of each. It makes the first repeat
// of all sweeps, then the second, and so on, so that a slow period of the host affects few repeats of any run. A key
// needs to affect the runs of only one sweep. Each sweep must have an output directory and keep its traces.
std::vector<std::vector<Result>> execute_interleaved(std::span<const RunList> sweeps);

// Validates the inputs, and returns a blank result with the status "stored" or "planned" for each run of the shard. It
// neither calibrates nor writes.
std::vector<Result> list_planned_runs(const RunList& runs, const ExecuteOptions& options);

} // namespace schedlab
