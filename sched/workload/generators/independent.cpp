#include "sched/workload/readers/demand_rule.hpp"
#include "sched/workload/workload.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

namespace schedlab {
namespace {

Workload build_uniform_tasks(const Options& options, bool is_chain) {
  const auto task_count = static_cast<int>(options.integer("tasks", 1, max_tasks));
  const Seconds duration = options.seconds("duration");
  const Bytes bytes = options.bytes("bytes");
  const DemandRule demands(options);
  const TaskDemand demand = demands.apply({});
  GraphBuilder builder;
  builder.reserve(task_count, bytes > 0 && !is_chain ? task_count : 0);
  const Kernel kernel = builder.add_kernel({.name = "task", .source = CostSource::seconds});
  std::vector<Access> accesses;
  for (int index = 0; index < task_count; ++index) {
    if (bytes > 0 && (index == 0 || !is_chain)) {
      accesses = {{builder.add_datum({.name = fmt::format("x[{}]", index), .bytes = bytes}), Mode::read_write}};
    }
    const auto previous = Task(index - 1);
    builder.add_task({.kernel = kernel,
                      .indices = {index, -1, -1},
                      .scale = duration,
                      .after = std::span(&previous, is_chain && index > 0 ? 1 : 0),
                      .demand = demand},
                     accesses);
  }
  Workload workload{builder.finish()};
  demands.report_unused_keys(workload.graph, workload.unused_keys);
  return workload;
}

std::vector<Parameter> list_uniform_parameters(const char* bytes_help) {
  std::vector<Parameter> parameters{{"tasks", "1000", "number of tasks"},
                                    {"duration", "1ms", "duration of each task, on any worker"},
                                    {"bytes", "0", bytes_help}};
  std::ranges::move(list_demand_parameters(), std::back_inserter(parameters));
  return parameters;
}

const RegisterWorkload independent_registration(
    {"independent", "Identical tasks with no dependencies",
     list_uniform_parameters("size of the private datum that each task updates"),
     [](const Options& options, std::uint64_t) { return build_uniform_tasks(options, false); }});

const RegisterWorkload
    chain_registration({"chain", "Identical tasks, each dependent on the previous one",
                        list_uniform_parameters("size of one datum that every task updates"),
                        [](const Options& options, std::uint64_t) { return build_uniform_tasks(options, true); }});

} // namespace
} // namespace schedlab
