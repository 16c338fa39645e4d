#include "sched/workload/readers/demand_rule.hpp"

#include "sched/support/text.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace schedlab {
namespace {

TaskDemand parse_cores_key(const Options& options) {
  const std::string_view text = options.text("cores");
  const auto parse_count = [&](std::string_view digits) {
    digits = trim_whitespace(digits);
    std::uint32_t count = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
    if (error != std::errc() || end != digits.end() || count < 1 || count > max_task_cores) {
      options.reject("cores", fmt::format("expected an integer from 1 to {}, or a range such as 1-8, found '{}'",
                                          max_task_cores, text));
    }
    return count;
  };
  const std::size_t dash = text.find('-');
  const TaskDemand demand{parse_count(text.substr(0, dash)), parse_count(text.substr(dash + 1)),
                          dash != std::string_view::npos};
  if (demand.min_cores > demand.max_cores) {
    options.reject("cores", fmt::format("the range {} must not decrease", text));
  }
  return demand;
}

} // namespace

std::vector<Parameter> list_demand_parameters() {
  return {{"cores", "", "cores of every task: a number, or a range such as 1-8 for moldable tasks"},
          {"serial_fraction", "", "fraction of every moldable task's cost that more cores do not reduce"},
          {"memory", "", "RAM that every task holds while it runs"}};
}

DemandRule::DemandRule(const Options& options) : options_(options) {
  if (options.has("cores")) {
    cores_ = parse_cores_key(options);
  }
  if (options.has("serial_fraction")) {
    serial_fraction_ = options.number("serial_fraction", 0, 1);
  }
  if (options.has("memory")) {
    memory_ = options.bytes("memory");
  }
}

TaskDemand DemandRule::apply(TaskDemand stated) const {
  TaskDemand demand = cores_.value_or(stated);
  demand.serial_fraction = demand.is_moldable ? serial_fraction_.value_or(stated.serial_fraction) : 0;
  demand.memory = memory_.value_or(stated.memory);
  return demand;
}

void DemandRule::report_unused_keys(const Graph& graph, std::vector<UnusedKey>& unused_keys) const {
  if (serial_fraction_ && std::ranges::none_of(graph.tasks(), [&](Task task) {
        return graph.get_demand(task).is_moldable && graph.get_demand(task).max_cores > 1;
      })) {
    append_unused_keys(unused_keys, options_, {"serial_fraction"},
                       "no task is moldable; a range such as cores=1-8 makes them so");
  }
}

} // namespace schedlab
