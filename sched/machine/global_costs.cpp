#include "sched/machine/global_costs.hpp"

#include <tuple>

namespace schedlab {
namespace {

bool operator==(const WorkflowOverheads& left, const WorkflowOverheads& right) {
  return left.task_overhead == right.task_overhead && left.dispatch_interval == right.dispatch_interval;
}

bool operator==(const RandomFailures& left, const RandomFailures& right) {
  return left.mtbf == right.mtbf && left.repair_time == right.repair_time && left.unit == right.unit;
}

// Calls `visit` with the machine-file key and the member pointer of each global cost.
void for_each_global_cost(const auto& visit) {
  visit("reference_speed", &Machine::reference_speed);
  visit("copy_delays", &Machine::copy_delays);
  visit("decision_costs", &Machine::decision_costs);
  visit("operand_cost", &Machine::operand_cost);
  visit("task_overhead and dispatch_interval", &Machine::overheads);
  visit("mtbf, repair_time and failure_unit", &Machine::failures);
}

} // namespace

void copy_global_costs(const Machine& source, Machine& target) {
  for_each_global_cost([&](std::string_view /*key*/, auto member) { target.*member = source.*member; });
}

std::vector<std::string_view> list_differing_global_costs(const Machine& left, const Machine& right) {
  std::vector<std::string_view> keys;
  for_each_global_cost([&](std::string_view key, auto member) {
    if (left.*member != right.*member) {
      keys.push_back(key);
    }
  });
  return keys;
}

bool operator==(const Delays& left, const Delays& right) {
  const auto tie_members = [](const Delays& delays) {
    return std::tie(delays.launch, delays.gap, delays.completion, delays.submission, delays.collection, delays.wake);
  };
  return tie_members(left) == tie_members(right);
}

} // namespace schedlab
