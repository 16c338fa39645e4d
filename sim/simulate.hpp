#pragma once

#include "sched/engine/backend.hpp"
#include "sim/duration_model.hpp"

namespace schedlab {

// SimGrid allows one platform in a process, so all runs on machines with links must have the same memories, links and
// routes.
class SimulatedBackend final : public Backend {
public:
  explicit SimulatedBackend(DurationModel durations = {}) : durations_(std::move(durations)) {}

  bool has_modelled_durations() const override { return !durations_.recorded_duration; }
  RunOutcome run(const Problem& problem) override;

private:
  DurationModel durations_;
};

inline Record simulate(const Problem& problem, const DurationModel& durations = {}) {
  return SimulatedBackend(durations).run(problem).record;
}

// If `is_isolated`, later simulations run SimGrid in server processes and never load it into this one. Any machines can
// then be simulated in any order, and SimGrid's signal handlers and aborts do not reach this process.
void set_simgrid_isolated(bool is_isolated);

struct PlatformHost {
  std::string name;
  std::vector<double> speeds; // By pstate: the speed of one core, in flop/s.
  std::uint32_t pstate = 0;
  unsigned cores = 0;
  std::string role; // The property `role` of the host or of its zone; empty if there is none.
  std::map<std::string, std::string> properties; // Those that make_host_memory() reads.

  double get_speed() const { return speeds[pstate]; }
};

struct PlatformSurvey {
  std::vector<PlatformHost> hosts; // In the file's order.
  std::vector<std::string> ignored_settings;
  std::vector<Watts> link_idle_powers; // Of each link that states wattages.
};

// Loads Machine::platform into SimGrid, which makes it this process's only platform.
PlatformSurvey survey_platform(const Machine& machine);

// Sets Machine::platform_path, if the machine has a platform. SimGrid loads the platform on the first path query.
void attach_platform(Machine& machine);

// Loads SimGrid without starting it, so that forked children need not. Throws if it was not built in.
void preload_simulator();
// Builds SimGrid's platform if `machine` needs one, so that forked children inherit it.
void prepare_platform(const Machine& machine);
// Returns whether simulating `machine` requires SimGrid, that is, whether it has links.
inline bool requires_simgrid(const Machine& machine) {
  return machine.network == Network::platform || !machine.routes.empty();
}

} // namespace schedlab
