#pragma once

#include "experiments/results/result.hpp"
#include "sched/engine/backend.hpp"
#include "sched/support/child.hpp"
#include "sched/workload/workload.hpp"

#include <filesystem>

namespace schedlab {

class ErrorModel;
struct Trace;

inline constexpr Seconds default_time_limit = 600;

// A workload, machine or policy.
struct Input {
  Input() = default;
  Input(Spec input_spec) : spec(std::move(input_spec)), label(spec.text()) {}

  Spec spec;         // The spec to load, with its path resolved.
  std::string label; // The name in results. A config's paths stay relative to the config.
};

struct RunSpec {
  Input workload;
  Input machine;
  Input policy;
  BackendKind backend = BackendKind::sim;
  RunSettings settings{};
  std::uint32_t repeat = 1;
  unsigned draw_count = 0;       // The number of further simulations whose median is Result::predicted_makespan.
  std::filesystem::path trace{}; // If not empty, the trace is written here, even if the run fails.
  std::function<void(Trace)> receive_trace{}; // If set, it receives the trace, even if the run fails.
};

// Returns whether `spec` names the machine that a trace embeds.
bool is_recorded_machine(const Spec& spec);

// A callback that the run's process invokes after loading the inputs. It may throw an InputError.
using InputCheck = std::function<void(const Workload&, const Costs&)>;

// Executes one run in a child process. Invalid input throws an InputError; any other failure is reported in
// Result::status.
Result run_isolated(const RunSpec& run_spec, Seconds time_limit = default_time_limit, const InputCheck& check = {});
// Executes one run as run_isolated() does, but in this process and with no timeout.
Result run_in_process(const RunSpec& run_spec, const InputCheck& check = {});

// Removes the regular file `file`, if any. It empties the target of a symbolic link, and leaves a device or a pipe.
void discard_trace(const std::filesystem::path& file);

// Returns a result with the labels and settings of `run_spec`, and no measurements.
Result make_blank_result(const RunSpec& run_spec);
// Returns a stored simulation under the labels of `run_spec`, which is another spelling of the same run.
Result relabel_result(Result stored, const RunSpec& run_spec, const Provenance& identity);
// Sets the provenance of a run that has just ended: `identity`, the version, the host and the date.
void set_provenance(Result& result, Provenance identity);
// Returns the result that a child process serialized with format_result_line(), or a result that describes the child's
// failure.
Result parse_child_result(const RunSpec& run_spec, const ChildOutcome& outcome, Provenance identity = {});

// The functions below may initialize SimGrid or CUDA, so call them only in a child process.

class InputCache;
// Loads the inputs that `inputs` does not hold yet, and executes one run.
Result execute_run(const RunSpec& run_spec, PolicyChoice policy, InputCache& inputs, const InputCheck& check = {});

// Loads the machine of `run_spec`. `local` is calibrated if the run needs performance models.
Machine load_run_machine(const RunSpec& run_spec, const Workload& workload, bool policy_uses_estimates);
// Throws an InputError, with the command that would measure them, if the run needs models that the machine lacks.
void require_models(const RunSpec& run_spec, const Costs& costs, bool policy_uses_estimates);
// Runs `problem` on the back end of `run_spec`, and writes its trace. It uses only the labels of the inputs in
// `run_spec`, and sets Problem::keep_events. `backend`, if not null, replaces the default back end of that kind.
// `error_model`, if not null, gives the result its prediction interval.
Result run_problem(const RunSpec& run_spec, const Workload& workload, Problem problem, Backend* backend = nullptr,
                   ErrorModel* error_model = nullptr);

} // namespace schedlab
