#include "experiments/results/metrics.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <array>

namespace schedlab {
namespace {

template <auto member> std::optional<double> get_member_value(const Result& result) {
  return static_cast<double>(result.*member);
}

std::optional<double> get_ratio_to_bound(const Result& result) {
  const std::optional<double> ratio = result.ratio_to_bound();
  return ratio > 0 ? ratio : std::nullopt;
}

constexpr auto metric_table = std::to_array<Metric>({
    {"makespan", "Makespan", Quantity::time, nullptr, get_member_value<&Result::makespan>},
    {"ratio_to_bound", "Makespan over the lower bound", Quantity::ratio, nullptr, get_ratio_to_bound, false, true},
    {"utilisation", "Utilisation", Quantity::fraction, nullptr, get_member_value<&Result::utilisation>, true},
    {"bytes_transferred", "Data moved", Quantity::bytes, nullptr, get_member_value<&Result::bytes_transferred>},
    {"setup_time", "Setup time", Quantity::time, nullptr, get_member_value<&Result::setup_time>},
    {"lower_bound", "Lower bound", Quantity::time, nullptr, get_member_value<&Result::lower_bound>},
    {"tasks", "Task count", Quantity::count, nullptr, get_member_value<&Result::tasks>},
    {"schedule_length_ratio", "Schedule length ratio", Quantity::ratio, &Result::schedule_length_ratio},
    {"speedup_over_serial", "Speed-up over serial", Quantity::ratio, &Result::speedup_over_serial, nullptr, true},
    {"efficiency", "Efficiency", Quantity::ratio, &Result::efficiency, nullptr, true},
    {"flops_per_task", "Work per task", Quantity::flops, &Result::flops_per_task},
    {"bytes_per_task", "Data per task", Quantity::bytes, &Result::bytes_per_task},
    {"energy", "Energy", Quantity::energy, &Result::energy},
    {"host_energy", "Host energy", Quantity::energy, &Result::host_energy},
    {"gpu_energy", "GPU energy", Quantity::energy, &Result::gpu_energy},
    {"link_energy", "Link energy", Quantity::energy, &Result::link_energy},
    {"mean_flow_time", "Mean flow time", Quantity::time, &Result::mean_flow_time},
    {"max_flow_time", "Maximum flow time", Quantity::time, &Result::max_flow_time},
    {"mean_stretch", "Mean stretch", Quantity::ratio, &Result::mean_stretch},
    {"max_stretch", "Maximum stretch", Quantity::ratio, &Result::max_stretch},
    {"failed_attempt_count", "Failed attempts", Quantity::count, &Result::failed_attempt_count},
    {"lost_work", "Lost work", Quantity::time, &Result::lost_work},
    {"predicted_makespan", "Predicted makespan", Quantity::time, &Result::predicted_makespan},
    {"prediction_low", "Lower prediction limit", Quantity::time, &Result::prediction_low},
    {"prediction_high", "Upper prediction limit", Quantity::time, &Result::prediction_high},
    {"optimum_lower_bound", "Solver's lower bound", Quantity::time, &Result::optimum_lower_bound},
    {"ratio_to_optimum", "Makespan over the optimum", Quantity::ratio, &Result::ratio_to_optimum, nullptr, false, true},
});

} // namespace

std::span<const Metric> get_metrics() { return metric_table; }

const Metric& find_metric(std::string_view key) {
  std::vector<std::string> keys;
  keys.reserve(metric_table.size());
  for (const Metric& metric : metric_table) {
    if (metric.key == to_lower_case(key)) {
      return metric;
    }
    keys.emplace_back(metric.key);
  }
  throw InputError(format_unknown_name("metric", key, keys));
}

} // namespace schedlab
