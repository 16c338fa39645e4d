#include "sched/machine/platform_loader.hpp"

#include "sched/machine/common_keys.hpp"
#include "sched/support/text.hpp"

namespace schedlab {

namespace {

PlatformLoader registered_platform_loader;

} // namespace

bool is_platform_file(const std::filesystem::path& file) { return to_lower_case(file.extension().string()) == ".xml"; }

std::vector<Parameter> list_platform_parameters() {
  return add_common_parameters(
      {{"match", "*", "uses the hosts whose names match this pattern"},
       {"hosts", "", "uses only the first N compute hosts"},
       {"home", "", "the host where data start; by default the first that is not a Batsim master"},
       {"cpus", "", "uses at most this many cores per host"},
       {"pstate", "", "the initial power state of each host that has several"},
       {"reference_speed", "1e9", "flop/s of the core to which a workload's costs in seconds refer"}});
}

RegisterPlatformLoader::RegisterPlatformLoader(const PlatformLoader& loader) { registered_platform_loader = loader; }

const PlatformLoader& get_platform_loader() { return registered_platform_loader; }

} // namespace schedlab
