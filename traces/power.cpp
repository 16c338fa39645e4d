#include "traces/power.hpp"

#include "sched/cost/energy_meter.hpp"
#include "traces/embedded_durations.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// A change in the state of one worker or host.
struct PowerEvent {
  Seconds time;
  Memory memory;
  std::int8_t busy_core_change = 0;
  std::int8_t up_core_change = 0;
  bool is_gpu = false;
  std::uint32_t pstate = no_index;
  Watts worker_power_change = 0;
};

struct HostLoad {
  int busy_core_count = 0;
  int up_core_count = 0;
  bool has_cores = false;
  std::uint32_t pstate = 0;
};

Watts compute_host_power(const MemoryInfo& host, const HostLoad& load) {
  if (!host.has_wattages()) {
    return 0;
  }
  if (load.has_cores && load.up_core_count <= 0) {
    return host.off_power;
  }
  const HostWattage& wattage = host.pstates[load.pstate].wattage.value();
  const double busy_fraction = static_cast<double>(load.busy_core_count) / std::max(1U, host.core_count);
  return load.busy_core_count <= 0 ? wattage.idle
                                   : wattage.epsilon + busy_fraction * (wattage.all_cores - wattage.epsilon);
}

std::vector<PowerEvent> list_power_events(const Trace& trace, const Machine& machine) {
  std::vector<PowerEvent> events;
  // Adds an interval in which the state of `worker` differs by the given amounts.
  const auto add_interval = [&](Worker worker, Seconds start, Seconds end, int busy_change, int up_change,
                                Watts power) {
    const Memory memory = machine.memory(worker);
    const bool is_gpu = machine.kind(worker) == WorkerKind::cuda;
    if (start >= end || (power == 0 && !machine[memory].has_wattages())) {
      return;
    }
    for (const int sign : {1, -1}) {
      const int core_sign = is_gpu ? 0 : sign;
      events.push_back({sign > 0 ? start : end, memory, static_cast<std::int8_t>(core_sign * busy_change),
                        static_cast<std::int8_t>(core_sign * up_change), is_gpu, no_index, sign * power});
    }
  };
  const auto get_idle_power = [&](Worker worker) {
    const WorkerClassInfo& info = machine[machine.class_of(worker)];
    return info.idle_power.value_or(0) / info.stream_count;
  };
  for (const Worker worker : machine.workers()) {
    add_interval(worker, 0, never, 0, 1, get_idle_power(worker));
  }
  for (const Outage& outage : trace.outages) {
    add_interval(outage.worker, outage.down, outage.up, 0, -1, -get_idle_power(outage.worker));
  }
  const EmbeddedDurations model(trace);
  for (const TaskExecution& execution : list_executions(trace)) {
    execution.visit_workers([&](Worker worker) {
      const WorkerClassInfo& info = machine[machine.class_of(worker)];
      Watts added_power = 0;
      if (info.idle_power) {
        const Timing* timing = model.find_timing(execution.task, machine.class_of(worker));
        added_power = find_active_power(info, timing, execution.end - execution.start).value_or(0);
      }
      add_interval(worker, execution.start, execution.end, 1, 0, added_power);
    });
  }
  for (const PstateChange& change : trace.pstate_changes) {
    events.push_back({.time = change.time, .memory = change.memory, .pstate = change.pstate});
  }
  std::ranges::stable_sort(events, {}, &PowerEvent::time);
  return events;
}

} // namespace

PowerProfile compute_power_profile(const Trace& trace) {
  const Machine& machine = trace.machine.value();
  std::vector<HostLoad> loads(machine.memory_list.size());
  for (const Worker worker : machine.workers()) {
    loads[machine.memory(worker)].has_cores |= machine.kind(worker) == WorkerKind::cpu;
  }
  // The extended precision keeps the running sums from drifting over millions of events.
  long double host_power = 0;
  long double gpu_power = 0;
  for (const Memory memory : machine.memories()) {
    loads[memory].pstate = machine[memory].initial_pstate;
    host_power += compute_host_power(machine[memory], loads[memory]);
  }
  PowerProfile profile;
  Seconds now = 0;
  const auto advance_to = [&](Seconds time) {
    if (time > now) {
      const Watts power = std::max(0.0, static_cast<Watts>(host_power + gpu_power));
      if (profile.steps.empty() || profile.steps.back().power != power) {
        profile.steps.push_back({now, power});
      }
      profile.host_energy += static_cast<Watts>(host_power) * (time - now);
      profile.gpu_energy += static_cast<Watts>(gpu_power) * (time - now);
      now = time;
    }
  };
  for (const PowerEvent& event : list_power_events(trace, machine)) {
    advance_to(std::min(event.time, trace.makespan));
    HostLoad& load = loads[event.memory];
    host_power -= compute_host_power(machine[event.memory], load);
    load.busy_core_count += event.busy_core_change;
    load.up_core_count += event.up_core_change;
    load.pstate = event.pstate == no_index ? load.pstate : event.pstate;
    host_power += compute_host_power(machine[event.memory], load);
    (event.is_gpu ? gpu_power : host_power) += event.worker_power_change;
  }
  advance_to(trace.makespan);
  return profile;
}

Joules integrate_power(std::span<const PowerStep> steps, Seconds end) {
  Joules energy = 0;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    energy += steps[index].power * ((index + 1 < steps.size() ? steps[index + 1].time : end) - steps[index].time);
  }
  return energy;
}

std::vector<PowerStep> limit_step_count(std::vector<PowerStep> steps, Seconds end, std::size_t max_count) {
  if (steps.size() <= max_count) {
    return steps;
  }
  std::vector<PowerStep> means;
  means.reserve(max_count);
  std::size_t step_index = 0;
  Seconds now = 0;
  for (std::size_t interval = 1; interval <= max_count; ++interval) {
    const Seconds interval_start = now;
    const Seconds interval_end = end * (static_cast<double>(interval) / static_cast<double>(max_count));
    Joules energy = 0;
    for (; step_index + 1 < steps.size() && steps[step_index + 1].time < interval_end; ++step_index) {
      energy += steps[step_index].power * (steps[step_index + 1].time - now);
      now = steps[step_index + 1].time;
    }
    energy += steps[step_index].power * (interval_end - now);
    now = interval_end;
    means.push_back({interval_start, energy / (interval_end - interval_start)});
  }
  return means;
}

} // namespace schedlab
