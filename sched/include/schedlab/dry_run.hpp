#pragma once

#include <schedlab/policy.hpp>

#include <functional>

namespace schedlab {

using PolicyFactory = std::function<std::unique_ptr<Policy>(Context&)>;

// Constructs a built-in policy, such as "dmdas:beta=4", on `context`. The caller forwards the engine's calls to it, or
// returns it from a PolicyFactory. Throws an InputError if `spec` is invalid.
std::unique_ptr<Policy> make_builtin_policy(Context& context, std::string_view spec);

struct DryRunOptions {
  // The dry run may stop once its time exceeds this.
  Seconds time_limit = never;
  // If set, it multiplies the duration of each task. The simulated policy's estimates do not change.
  std::function<double(Task, Worker)> get_duration_factor{};
};

struct DryRun {
  struct Execution {
    Task task;
    Worker worker;
    Seconds start;
    Seconds end;
    Seconds notification_time; // Context::now() in Policy::finished().
  };
  Seconds makespan = never;            // `never` if the run stopped at DryRunOptions::time_limit.
  std::vector<Execution> executions{}; // In order of completion.
  std::size_t transfer_count = 0;
};

// Returns false if a dry run would reveal the future (jobs, failures, speed profiles), if the graph is streamed, or if
// the machine has links and schedlab was built without SimGrid.
bool can_dry_run(const Context& context);

// Simulates the whole graph of `context` under the policy of `make_policy`, from time 0 and with all data at home. Each
// task takes its estimate, to which the machine's delays and interference are applied. So under exact estimates and
// mean durations, the result equals that of a simulated run. The run of `context` is not affected. Throws a RunError if
// the simulated policy fails, or unless can_dry_run(context).
DryRun dry_run_policy(const Context& context, const PolicyFactory& make_policy, const DryRunOptions& options = {});

} // namespace schedlab
