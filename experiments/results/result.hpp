#pragma once

#include "sched/engine/backend_kind.hpp"

#include <schedlab/ids.hpp>
#include <schedlab/settings.hpp>

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace schedlab {

// The origin of a result. A single run that is not stored has no id, and only its policy is hashed.
struct Provenance {
  std::string id; // A hash of the content of every input, and of schedlab's own code.
  std::string schedlab;
  std::string build_hash;
  std::string workload_hash;
  std::string machine_hash;
  std::string policy_hash; // Empty for a built-in policy.
  // The user's files, relative to the results directory. They distinguish two files with the same label.
  std::string workload_path;
  std::string machine_path;
  std::string policy_path;
  std::string host;
  std::string date; // When the run ended, in ISO 8601 and UTC.
  // These two hash the graph and the machine of a result that was read from a trace. They are never stored.
  std::string embedded_graph_hash;
  std::string embedded_machine_hash;
};

struct JobResult {
  std::string name;
  Seconds release_time = 0;
  Seconds flow_time = 0;           // From the job's release to the end of its last task.
  std::optional<double> stretch{}; // Empty for a job that takes no time.
};

// One line of the "schedlab-result" format.
struct Result {
  std::string status = "ok"; // "ok", or the cause of the failure.
  std::string workload;
  std::string machine;
  std::string policy;
  std::string policy_name{}; // The name that a policy registered. It is empty if that is the name in `policy`.
  BackendKind backend = BackendKind::sim;
  RunSettings settings;
  std::uint32_t repeat = 1;

  // These are valid only if ok(), and are null in JSON otherwise.
  std::uint64_t tasks = 0;
  Seconds makespan = 0;
  Seconds setup_time = 0;
  Bytes bytes_transferred = 0;
  Seconds lower_bound = 0;
  double utilisation = 0; // The fraction of all workers' time that was spent in kernels.
  // Each of these is empty if it does not apply to the run. docs/experiments.md defines them.
  std::optional<double> schedule_length_ratio{};
  std::optional<double> speedup_over_serial{};
  std::optional<double> efficiency{};
  std::optional<double> flops_per_task{};
  std::optional<double> bytes_per_task{};
  std::optional<double> energy{};
  std::optional<double> host_energy{};
  std::optional<double> gpu_energy{};
  std::optional<double> link_energy{};
  std::optional<Seconds> mean_flow_time{};
  std::optional<Seconds> max_flow_time{};
  std::optional<double> mean_stretch{};
  std::optional<double> max_stretch{};
  std::optional<double> failed_attempt_count{};
  std::optional<Seconds> lost_work{};
  std::vector<JobResult> jobs{};

  // A simulation on a calibrated machine predicts the median of real runs. docs/fidelity.md defines these.
  std::optional<Seconds> predicted_makespan{};
  std::optional<Seconds> prediction_low{};
  std::optional<Seconds> prediction_high{};
  std::optional<double> resolution{};
  std::optional<std::string> interval_source{}; // "machine" or "shipped": whose validation records gave the interval.
  std::optional<std::uint32_t> draw_count{};

  // These two are set if the run executed a solver's schedule.
  std::optional<bool> is_optimal{};
  std::optional<Seconds> optimum_lower_bound{};
  std::optional<double> ratio_to_optimum{}; // set_ratios_to_optimum() sets it when results are read.

  bool verified = false;  // Whether a real run's numerical result was checked and correct.
  bool stand_ins = false; // Whether a real run executed synthetic kernels.
  std::vector<std::string> extrapolated;
  std::vector<std::string> notes;
  std::vector<std::string> unused_keys; // Settings, and keys such as machine.bandwidth, that could not affect this run.
  std::string trace;                    // In a stored result, the path is relative to the results directory.
  Provenance provenance;

  bool ok() const { return status == "ok"; }
  // Returns makespan / lower_bound, or nothing if the run failed or its bound is zero.
  std::optional<double> ratio_to_bound() const;
};

inline double compute_utilisation(Seconds busy_time, Seconds makespan, std::size_t worker_count) {
  return makespan > 0 && worker_count > 0 ? busy_time / (makespan * static_cast<double>(worker_count)) : 0;
}

void to_json(nlohmann::ordered_json& object, const JobResult& job);
nlohmann::ordered_json result_to_json(const Result& result);
// Serializes `object` without a trailing newline. Bytes that are not valid UTF-8 become U+FFFD.
std::string format_json_line(const nlohmann::ordered_json& object);
std::string format_result_line(const Result& result);
// Returns whether `text` starts as the output of format_result_line() does.
bool has_result_prefix(std::string_view text);
// Returns whether `line` is a proper prefix of a line from format_result_line().
bool is_truncated_result(std::string_view line);
// Throws an InputError that names the key and the cause.
Result parse_result(std::string_view line);

} // namespace schedlab
