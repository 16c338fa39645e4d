#pragma once

#include "sched/engine/problem.hpp"

#include <schedlab/plan.hpp>

namespace schedlab {

// Returns whether a policy's `name` is the path of a fixed schedule in CSV.
bool is_schedule_file(std::string_view name);

struct ScheduleRow {
  std::size_t line;
  std::string task;
  std::string worker;
  double order;
};

struct ScheduleFile {
  std::string name;
  std::vector<ScheduleRow> rows;
};

// Reads the columns `task`, `worker` and `order`. Throws an InputError with the line of a malformed row.
ScheduleFile read_schedule_file(const std::string& name);

// Resolves the names in `schedule`. Throws an InputError with the lines concerned unless the schedule lists each task
// once for each of its cores, on workers that can run it, in an order that cannot deadlock.
Plan resolve_schedule(const ScheduleFile& schedule, const Graph& graph, const Machine& machine,
                      const std::function<bool(Task, Worker)>& can_run);

// Returns the policy that executes the schedule in the file that `spec` names. A policy does not see jobs before they
// arrive, so a run with jobs needs its `problem` to resolve the names.
PolicyChoice load_schedule_policy(const Spec& spec, const Problem* problem = nullptr);

} // namespace schedlab
