#include "sched/machine/common_keys.hpp"

#include <algorithm>

namespace schedlab {
namespace {

void apply_failure_keys(Machine& machine, const Options& options) {
  RandomFailures& failures = machine.failures;
  if (options.has("mtbf")) {
    failures.unit = failures.mtbf == never ? get_default_failure_unit(machine) : failures.unit;
    failures.mtbf = options.seconds("mtbf");
    if (failures.mtbf == 0) {
      options.reject("mtbf", "the value (0) must be above 0; without the key, nothing fails");
    }
  }
  for (const char* key : {"repair_time", "failure_unit"}) {
    if (options.has(key) && failures.mtbf == never) {
      options.reject(key, "the key also needs mtbf=");
    }
  }
  if (options.has("repair_time")) {
    failures.repair_time = options.seconds("repair_time");
  }
  if (options.has("failure_unit")) {
    const bool is_host = options.choice("failure_unit", {"worker", "host"}) == "host";
    failures.unit = is_host ? FailureUnit::host : FailureUnit::worker;
  }
}

} // namespace

std::vector<Parameter> add_common_parameters(std::vector<Parameter> parameters) {
  parameters.insert(parameters.end(),
                    {{"ram", "", "RAM of each host, which limits the total memory demand of its running tasks"},
                     {"mtbf", "", "mean time from a repair to the next random failure of a worker or host"},
                     {"repair_time", "", "time for which a random failure lasts; 0 by default"},
                     {"failure_unit", "", "what fails: worker or host; by default a host, unless there is only one"},
                     {"task_overhead", "", "time added before each task, as in a workflow system"},
                     {"dispatch_interval", "", "minimum time between two task starts, as in a workflow system"}});
  return parameters;
}

void apply_common_keys(Machine& machine, const Options& options) {
  if (options.has("ram")) {
    const Bytes capacity = options.bytes("ram");
    for (MemoryInfo& memory : machine.memory_list) {
      memory.ram_capacity = memory.is_device() ? unlimited : capacity;
    }
  }
  apply_failure_keys(machine, options);
  if (options.has("task_overhead")) {
    machine.overheads.task_overhead = options.seconds("task_overhead");
  }
  if (options.has("dispatch_interval")) {
    machine.overheads.dispatch_interval = options.seconds("dispatch_interval");
  }
}

FailureUnit get_default_failure_unit(const Machine& machine) {
  return std::ranges::count(machine.memory_list, no_memory, &MemoryInfo::host) > 1 ? FailureUnit::host
                                                                                   : FailureUnit::worker;
}

} // namespace schedlab
