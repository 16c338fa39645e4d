#include "experiments/results/intervals/validation_record.hpp"

#include "experiments/results/keys.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/engine/settings_table.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

namespace schedlab {
namespace {

// Omits the directories of a file, which differ between the hosts that use a machine file.
std::string format_portable_spec(InputKind kind, const std::string& label) {
  Spec spec = normalize_spec(kind, parse_spec_or_name(canonicalize_label(label)));
  spec.name = std::filesystem::path(spec.name).filename().string();
  return spec.text();
}

double read_number_in_range(const JsonView& value, double min_value, double max_value) {
  if (value.number() < min_value || value.number() > max_value) {
    value.reject(fmt::format("the value ({}) must be from {:g} to {:g}", value.number(), min_value, max_value));
  }
  return value.number();
}

ValidationRecord read_validation_record(const JsonView& entry) {
  entry.reject_unknown_keys({"workload", "cpu_workers", "gpus", "machine", "settings", "policy", "real", "predicted",
                             "mean_run", "sampled_run", "cpu_share", "stall_share", "simulated_spread"});
  const auto read_makespan = [&](const char* key) { return read_number_in_range(entry[key], 1e-12, 1e12); };
  return {{entry["workload"].text(), entry["cpu_workers"].integer(), entry["gpus"].integer()},
          entry["machine"].text(),
          entry["settings"].text(),
          entry["policy"].text(),
          read_makespan("real"),
          read_makespan("predicted"),
          read_makespan("mean_run"),
          read_makespan("sampled_run"),
          {read_number_in_range(entry["cpu_share"], 0, 1), read_number_in_range(entry["stall_share"], 0, 1),
           read_number_in_range(entry["simulated_spread"], 0, 100)}};
}

} // namespace

CaseFeatures compute_case_features(const Machine& machine, std::span<const Seconds> busy_times, Seconds makespan) {
  Seconds total_cpu_time = 0;
  for (const Worker worker : machine.workers()) {
    total_cpu_time += machine.kind(worker) == WorkerKind::cpu ? busy_times[worker] : 0;
  }
  double gpu_idle_share = 1;
  for (const std::vector<Worker>& streams : list_gpus(machine)) {
    // The exact union of the streams' busy intervals would need every run to keep its events. This takes the streams
    // to be independent, which gives a union between the largest busy time and their sum.
    double idle_share = 1;
    for (const Worker stream : streams) {
      idle_share *= std::max(0.0, 1 - busy_times[stream] / makespan);
    }
    gpu_idle_share = std::min(gpu_idle_share, idle_share);
  }
  const double cpu_share = gpu_idle_share * std::min(1.0, total_cpu_time / makespan);
  return {cpu_share, std::max(0.0, gpu_idle_share - cpu_share)};
}

ProblemKey make_problem_key(const Result& result, const Machine& machine) {
  return {format_portable_spec(InputKind::workload, result.workload), machine.count(WorkerKind::cpu),
          list_gpus(machine).size()};
}

ValidationRecord make_blank_record(const Result& result, const Machine& machine) {
  ValidationRecord record{.problem = make_problem_key(result, machine),
                          .machine = format_portable_spec(InputKind::machine, result.machine),
                          .policy = format_portable_spec(InputKind::policy, result.policy)};
  for (const Setting& setting : get_setting_table()) {
    if (const std::string value = setting.format_value(result.settings); value != setting.format_value({})) {
      record.settings += fmt::format("{}{}={}", record.settings.empty() ? "" : ",", setting.name, value);
    }
  }
  return record;
}

void merge_records(ValidationRecords& records, const ValidationRecords& new_records) {
  for (const ValidationRecord& new_record : new_records) {
    std::erase_if(records, [&](const ValidationRecord& record) {
      return record.policy == new_record.policy && record.get_instance() == new_record.get_instance();
    });
    records.push_back(new_record);
  }
}

Json records_to_json(const ValidationRecords& records) {
  Json list = Json::array();
  for (const ValidationRecord& record : records) {
    list.push_back({{"workload", record.problem.workload},
                    {"cpu_workers", record.problem.cpu_workers},
                    {"gpus", record.problem.gpus},
                    {"machine", record.machine},
                    {"settings", record.settings},
                    {"policy", record.policy},
                    {"real", record.real},
                    {"predicted", record.predicted},
                    {"mean_run", record.mean_run},
                    {"sampled_run", record.sampled_run},
                    {"cpu_share", record.features.cpu_share},
                    {"stall_share", record.features.stall_share},
                    {"simulated_spread", record.features.simulated_spread}});
  }
  return list;
}

ValidationRecords records_from_json(const JsonView& list) {
  const std::vector<JsonView> entries = list.items();
  if (entries.size() > max_validation_record_count) {
    list.reject(
        fmt::format("the record count ({}) is above the limit of {}", entries.size(), max_validation_record_count));
  }
  ValidationRecords records;
  records.reserve(entries.size());
  std::ranges::transform(entries, std::back_inserter(records), read_validation_record);
  return records;
}

} // namespace schedlab
