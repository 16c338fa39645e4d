#include "sched/machine/textbook.hpp"

#include "sched/machine/common_keys.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

namespace schedlab {

bool is_textbook_spec(const Spec& spec) { return to_lower_case(spec.name) == "textbook"; }

std::vector<Parameter> list_textbook_parameters() {
  return add_common_parameters(
      {{"workers", "4", "number of identical processors; a cost matrix defines its own"},
       {"cpus", "1", "cores of each processor, which share its memory"},
       {"speed", "1e9", "flop/s of each processor, for costs stated in flops"},
       {"bandwidth", "", "bandwidth between two processors, for data that state no transfer time; infinite by default"},
       {"latency", "0", "latency of every transfer, including one whose time is stated"}});
}

Machine make_textbook_machine(const Options& options, const Graph& graph) {
  constexpr std::int64_t max_worker_count = 4096;
  constexpr std::int64_t max_core_count = 1'000'000;
  const auto& processors = graph.processors();
  const auto worker_count = static_cast<std::size_t>(options.integer("workers", 1, max_worker_count));
  if (options.has("workers") && !processors.empty() && worker_count != processors.size()) {
    options.reject("workers", fmt::format("the workload has costs for {} processors", processors.size()));
  }
  const std::size_t processor_count = processors.empty() ? worker_count : processors.size();
  const auto core_count =
      static_cast<std::size_t>(options.integer("cpus", 1, max_core_count / static_cast<std::int64_t>(processor_count)));
  Machine machine{
      .name = "textbook",
      .description = "The model of the list-scheduling papers: no overheads and no contention",
      .reference_speed = options.number("speed", 1e-9, 1e30),
      .network = Network::ideal,
      .ideal_path = {options.seconds("latency"), options.has("bandwidth") ? options.bandwidth("bandwidth") : never}};
  for (std::size_t index = 0; index < processor_count; ++index) {
    const std::string name = processors.empty() ? fmt::format("P{}", index + 1) : processors[index];
    if (index == 0 || !processors.empty()) {
      machine.class_list.push_back({.name = processors.empty() ? "cpu" : name, .speed = machine.reference_speed});
    }
    for (std::size_t core = 0; core < core_count; ++core) {
      machine.worker_list.push_back({core_count == 1 ? name : fmt::format("{}/{}", name, core),
                                     WorkerClass(machine.class_list.size() - 1), Memory(index)});
    }
    machine.memory_list.push_back({name});
  }
  apply_common_keys(machine, options);
  machine.ideal_rates = graph.get_processor_rates();
  machine.validate();
  return machine;
}

} // namespace schedlab
