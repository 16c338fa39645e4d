#include "sched/machine/stream_default.hpp"

#include "sched/cost/gpu_streams.hpp"
#include "sched/support/text.hpp"

#include <algorithm>

namespace schedlab {

bool defaults_to_one_stream(const Spec& spec, const Graph& graph) {
  if (std::ranges::any_of(spec.values, [](const auto& entry) { return to_lower_case(entry.first) == "streams"; })) {
    return false;
  }
  bool has_stated_cost = false;
  for (const Kernel kernel : graph.kernels()) {
    if (const KernelInfo& info = graph[kernel]; info.on_cuda) {
      if (info.source == CostSource::model) {
        return false;
      }
      has_stated_cost = true;
    }
  }
  return has_stated_cost;
}

void reduce_to_one_stream(Machine& machine) {
  const std::size_t worker_count = machine.worker_list.size();
  remove_streams(machine);
  for (WorkerClassInfo& info : machine.class_list) {
    info.stream_count = 1;
  }
  if (machine.worker_list.size() < worker_count) {
    machine.notes.emplace_back(
        "each GPU has one stream, because the workload states its costs; streams= sets another count");
  }
}

} // namespace schedlab
