#include "sim/simulate.hpp"

#include "sched/machine/host_states.hpp"
#include "sched/machine/platform_paths.hpp"
#include "sched/support/installation.hpp"
#include "sim/platform_text.hpp"
#include "sim/remote/client.hpp"
#include "sim/simulator.hpp"

#include <schedlab/error.hpp>

namespace schedlab {
namespace {

bool is_simgrid_isolated = false;

const RegisterBackend simulated_backend_registration(BackendKind::sim,
                                                     [](const BackendOptions& /*options*/) -> std::unique_ptr<Backend> {
                                                       return std::make_unique<SimulatedBackend>();
                                                     });

} // namespace

void set_simgrid_isolated(bool is_isolated) { is_simgrid_isolated = is_isolated; }

std::unique_ptr<sim::SharedResources> sim::make_shared_resources(const Problem& problem, Completions& completions) {
  if (is_simgrid_isolated) {
    return make_remote_resources(problem, completions);
  }
  preload_simulator();
  std::unique_ptr<SharedResources> resources;
  load_module_function<MakeSharedResources>("simgrid", "schedlab_make_shared_resources")(problem, completions,
                                                                                         resources);
  return resources;
}

RunOutcome SimulatedBackend::run(const Problem& problem) {
  return {sim::Simulator(problem, durations_).run_to_completion()};
}

PlatformSurvey survey_platform(const Machine& machine) {
  preload_simulator();
  PlatformSurvey survey;
  load_module_function<void(const Machine&, PlatformSurvey&)>("simgrid", "schedlab_survey_platform")(machine, survey);
  return survey;
}

void attach_platform(Machine& machine) {
  if (machine.network == Network::platform) {
    machine.top_speed = compute_top_speed(machine) * compute_max_speed_factor(machine);
    if (is_simgrid_isolated) {
      machine.platform_path = sim::make_remote_paths(machine);
      return;
    }
    preload_simulator();
    PlatformPaths paths;
    load_module_function<void(const Machine&, PlatformPaths&)>("simgrid", "schedlab_attach_platform")(machine, paths);
    machine.platform_path = std::move(paths);
  }
}

void prepare_platform(const Machine& machine) {
  if (requires_simgrid(machine)) {
    preload_simulator();
    load_module_function<void(const Machine&)>("simgrid", "schedlab_prepare_platform")(machine);
  }
}

void preload_simulator() {
  if (!has_module("simgrid")) {
    throw InputError("this schedlab was built without SimGrid, so it cannot simulate a machine with links; use "
                     "--backend real, or install SimGrid and build again");
  }
  load_module_function<sim::MakeSharedResources>("simgrid", "schedlab_make_shared_resources");
}

} // namespace schedlab
