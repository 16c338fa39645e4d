#pragma once

#include "sched/support/task_size.hpp"
#include "sched/workload/workload.hpp"

#include <optional>

namespace schedlab {

struct KernelSummary {
  std::string name;
  std::size_t tasks = 0;
  double work = 0;
  MeanTaskSize task_size{};
};

// The size and shape of a task graph, independent of any machine.
struct GraphSummary {
  // The unit of all costs in the summary: the file's unit, or "tasks" if the kernels have no common unit.
  std::string unit;
  double work = 0;
  double critical_path = 0; // Excludes communication.
  std::size_t depth = 0;    // The number of tasks on the longest path.
  std::size_t width = 0;    // The maximum number of tasks at one depth.
  double bytes = 0;
  double core_work = 0; // The work on each task's minimum cores, multiplied by their number.
  std::uint32_t max_cores = 1;
  Bytes max_memory = 0;
  Seconds last_release_time = 0;
  MeanTaskSize task_size{};
  std::optional<double> ccr{};          // The mean stated edge time divided by the mean task cost.
  std::vector<KernelSummary> kernels{}; // Sorted by descending work; empty for a cost matrix.
};

GraphSummary summarise_graph(const Workload& workload);

} // namespace schedlab
