#pragma once

#include "sched/cost/energy.hpp"

namespace schedlab {

// Returns the power that a task of `duration` adds to the idle power of a class that has one. A slowdown by other
// streams or by the power limit does not change the task's energy.
std::optional<Watts> find_active_power(const WorkerClassInfo& info, const Timing* timing, Seconds duration);

// Returns the power that a task adds to its idle machine by occupying `worker`, or nothing if no model covers it.
// `timing` is null for a stated cost. On a host with wattages, the result is the worker's share at full load.
std::optional<Watts> estimate_task_power(const Machine& machine, Worker worker, const Timing* timing,
                                         std::uint32_t pstate);

// Integrates a machine's power over a simulated run. Events may be added in any order.
class EnergyMeter {
public:
  // `machine` must outlive this object.
  explicit EnergyMeter(const Machine& machine);

  // Must be called for each worker of each attempt. `timing` is null for a stated cost.
  void add_task(Worker worker, Seconds start, Seconds end, const Timing* timing);
  // `path` is the direct route from `from` to `to`.
  void add_transfer(Memory from, Memory to, Bytes bytes, const Path& path);
  // Of two changes at the same time, the one that is added last holds.
  void set_pstate(Memory host, std::uint32_t pstate, Seconds time);
  // Calls for one worker must alternate between down and up.
  void set_worker_state(Worker worker, bool is_up, Seconds time);

  Energy compute_energy(Seconds makespan) const;

private:
  struct HostChange {
    Seconds time;
    std::int16_t busy_change = 0; // In the number of busy CPU workers.
    std::int16_t down_change = 0; // In the number of CPU workers that are down.
    std::uint32_t pstate = no_index;
  };

  struct WorkerAccount {
    Joules active_energy = 0; // Above the idle power.
    bool is_incomplete = false;
    std::vector<Seconds> state_changes; // Alternately down and up.
  };

  bool is_powered_by_host(Worker worker) const;
  Joules integrate_host_power(Memory host, unsigned worker_count, Seconds makespan) const;
  Seconds compute_uptime(Worker worker, Seconds makespan) const;

  const Machine& machine_;
  std::vector<std::vector<HostChange>> host_changes_; // By memory.
  std::vector<WorkerAccount> accounts_;               // By worker.
  std::vector<Worker> device_workers_;                // By memory: a worker of the device, or no_worker.
  Joules transfer_energy_ = 0;
};

} // namespace schedlab
