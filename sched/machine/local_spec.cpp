#include "sched/machine/local_spec.hpp"

#include "sched/machine/common_keys.hpp"
#include "sched/support/text.hpp"

namespace schedlab {

bool is_local(const Spec& machine) { return to_lower_case(machine.name) == "local"; }

std::vector<Parameter> list_local_parameters() {
  return add_common_parameters(
      {{"cpus", "", "number of CPU workers; by default, one for each core that drives no GPU"},
       {"gpus", "", "number of physical GPUs; by default, all usable ones"},
       {"split", "1", "logical GPUs per physical GPU"},
       {"streams", "",
        "kernels that may run at once on each GPU, each on a worker of its own; by default 8, or 1 with split or "
        "stated costs"},
       {"gpu_memory", "", "usable memory of each GPU; by default, its share of 90% of the free memory"},
       {"lookahead", "3", "maximum number of tasks committed to a GPU worker"},
       {"sync", "false", "run GPU tasks one at a time, to identify a task that faults"}});
}

} // namespace schedlab
