#pragma once

#include "policy_fixtures.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/workload/workload.hpp"
#include "sim/simulate.hpp"
#include "traces/check.hpp"

#include <schedlab/graph_builder.hpp>

namespace schedlab::policy_test {

// A job of independent, equal tasks.
struct JobSpec {
  Seconds release_time = 0;
  Seconds duration = 1;
  std::uint32_t cores = 1;
  Bytes memory = 0;
  Seconds requested_time = never;
  int task_count = 1;
  std::string user{};
};

inline Kernel add_cpu_kernel(GraphBuilder& builder) {
  return builder.add_kernel({.name = "work", .source = CostSource::seconds, .on_cuda = false});
}

inline Graph build_jobs(const std::vector<JobSpec>& jobs) {
  GraphBuilder builder;
  const Kernel kernel = add_cpu_kernel(builder);
  int task_index = 0;
  for (const JobSpec& job : jobs) {
    builder.begin_job({fmt::format("job{}", task_index), job.release_time, job.user, job.requested_time});
    for (const int end_index = task_index + job.task_count; task_index < end_index; ++task_index) {
      builder.add_task({.kernel = kernel,
                        .indices = {task_index, -1, -1},
                        .scale = job.duration,
                        .demand = {.min_cores = job.cores, .max_cores = job.cores, .memory = job.memory}});
    }
  }
  return builder.finish();
}

// Simulates `policy`, and requires a legal trace.
inline Record simulate_policy(const Graph& graph, const Machine& machine, const std::string& policy,
                              const RunSettings& settings = {}) {
  const Costs costs(graph, machine);
  Record record = simulate({graph, machine, costs, choose_builtin_policy(Spec::parse(policy)), settings});
  INFO(policy << ": " << record.failure);
  REQUIRE(record.failure.empty());
  RunInfo run;
  run.settings = settings;
  const Verdict verdict = check_trace(make_trace(graph, machine, record, run));
  INFO(verdict.format_text());
  REQUIRE(verdict.is_legal());
  return record;
}

// Returns the start times of a simulation, by task.
inline std::vector<Seconds> simulate_starts(const Graph& graph, const std::string& machine, const std::string& policy) {
  const Record record = simulate_policy(graph, load_machine(Spec::parse(machine), graph), policy);
  std::vector<Seconds> starts(record.tasks.size());
  std::ranges::transform(record.tasks, starts.begin(), &TaskRecord::start);
  return starts;
}

inline std::vector<std::string> list_policies_with_all_features() {
  std::vector<std::string> names;
  for (const PolicyKind& kind : get_policy_kinds()) {
    if (kind.features == Features::all) {
      names.push_back(kind.name);
    }
  }
  return names;
}

} // namespace schedlab::policy_test
