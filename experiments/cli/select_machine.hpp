#pragma once

#include "real/calibration/local.hpp"
#include "real/execution/hardware.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/common_keys.hpp"
#include "sched/machine/unused_keys.hpp"

namespace schedlab::cli {

// Returns the machine that --machine names, for a command without a workload. `local` has no measurements. Throws an
// InputError for a key that can affect no workload.
inline Machine select_machine(const Spec& spec) {
  Machine machine = is_local(spec) ? describe_hardware(parse_local_selection(spec)) : load_machine(spec, {});
  if (is_local(spec)) {
    apply_common_keys(machine, Options(spec, list_local_parameters()));
  }
  reject_disabled_machine_keys(spec, machine);
  return machine;
}

} // namespace schedlab::cli
