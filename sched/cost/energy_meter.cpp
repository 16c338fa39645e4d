#include "sched/cost/energy_meter.hpp"

#include "sched/cost/gpu_speed_tracker.hpp"

#include <algorithm>

namespace schedlab {
namespace {

void add_energy(std::optional<Joules>& total, Joules energy) { total = total.value_or(0) + energy; }

} // namespace

std::optional<Watts> find_active_power(const WorkerClassInfo& info, const Timing* timing, Seconds duration) {
  if (timing == nullptr || !timing->power) {
    return info.busy_power.transform([&](Watts total) { return total - info.idle_power.value(); });
  }
  const Watts power = timing->power.value() - info.idle_power.value();
  return GpuSpeedTracker::is_tracked(info) && duration > 0
             ? power * std::min(1.0, timing->mean / timing->stream_slowdown / duration)
             : power;
}

std::optional<Watts> estimate_task_power(const Machine& machine, Worker worker, const Timing* timing,
                                         std::uint32_t pstate) {
  const WorkerClassInfo& info = machine[machine.class_of(worker)];
  const MemoryInfo& host = machine[machine.memory(worker)];
  std::optional<Watts> power =
      info.idle_power ? find_active_power(info, timing, timing != nullptr ? timing->mean : 0) : std::nullopt;
  if (info.kind == WorkerKind::cpu && host.has_wattages() && (power || !info.idle_power)) {
    const HostWattage& wattage = host.pstates.at(pstate).wattage.value();
    add_energy(power, (wattage.all_cores - wattage.idle) / host.core_count);
  }
  return power;
}

EnergyMeter::EnergyMeter(const Machine& machine)
    : machine_(machine), host_changes_(machine.memories().size()), accounts_(machine.workers().size()),
      device_workers_(machine.memories().size(), no_worker) {
  for (const Worker worker : machine.workers()) {
    if (machine[machine.memory(worker)].is_device()) {
      device_workers_[machine.memory(worker)] = worker;
    }
  }
}

bool EnergyMeter::is_powered_by_host(Worker worker) const {
  return machine_[machine_.memory(worker)].has_wattages() && machine_.kind(worker) == WorkerKind::cpu;
}

void EnergyMeter::add_task(Worker worker, Seconds start, Seconds end, const Timing* timing) {
  if (end <= start) {
    return;
  }
  if (const WorkerClassInfo& info = machine_[machine_.class_of(worker)]; info.idle_power) {
    const auto power = find_active_power(info, timing, end - start);
    accounts_[worker].active_energy += power.value_or(0) * (end - start);
    accounts_[worker].is_incomplete |= !power;
  }
  if (is_powered_by_host(worker)) {
    auto& changes = host_changes_[machine_.memory(worker)];
    changes.push_back({.time = start, .busy_change = 1});
    changes.push_back({.time = end, .busy_change = -1});
  }
}

void EnergyMeter::add_transfer(Memory from, Memory to, Bytes bytes, const Path& path) {
  transfer_energy_ += path.energy_per_byte * static_cast<double>(bytes);
  for (const Worker worker : {device_workers_[from], device_workers_[to]}) {
    if (worker != no_worker) {
      accounts_[worker].active_energy += machine_[machine_.class_of(worker)].copy_energy * static_cast<double>(bytes);
    }
  }
}

void EnergyMeter::set_pstate(Memory host, std::uint32_t pstate, Seconds time) {
  if (machine_[host].has_wattages()) {
    host_changes_[host].push_back({.time = time, .pstate = pstate});
  }
}

void EnergyMeter::set_worker_state(Worker worker, bool is_up, Seconds time) {
  accounts_[worker].state_changes.push_back(time);
  if (is_powered_by_host(worker)) {
    host_changes_[machine_.memory(worker)].push_back(
        {.time = time, .down_change = static_cast<std::int16_t>(is_up ? -1 : 1)});
  }
}

Joules EnergyMeter::integrate_host_power(Memory host, unsigned worker_count, Seconds makespan) const {
  const MemoryInfo& info = machine_[host];
  std::vector<HostChange> changes = host_changes_[host];
  changes.push_back({.time = makespan});
  std::ranges::stable_sort(changes, {}, &HostChange::time);
  Joules energy = 0;
  Seconds time = 0;
  std::int64_t busy_count = 0;
  std::int64_t down_count = 0;
  std::uint32_t pstate = info.initial_pstate;
  for (const HostChange& change : changes) {
    const HostWattage& wattage = info.pstates[pstate].wattage.value();
    Watts power = worker_count > 0 && down_count == worker_count ? info.off_power : wattage.idle;
    if (busy_count > 0) {
      const double load = static_cast<double>(busy_count) / info.core_count;
      power = wattage.epsilon + load * (wattage.all_cores - wattage.epsilon);
    }
    energy += power * (std::min(change.time, makespan) - time);
    time = std::min(change.time, makespan);
    busy_count += change.busy_change;
    down_count += change.down_change;
    pstate = change.pstate == no_index ? pstate : change.pstate;
  }
  return energy;
}

Seconds EnergyMeter::compute_uptime(Worker worker, Seconds makespan) const {
  const std::vector<Seconds>& changes = accounts_[worker].state_changes;
  Seconds uptime = makespan;
  for (std::size_t index = 0; index < changes.size(); index += 2) {
    const Seconds repair = index + 1 < changes.size() ? changes[index + 1] : never;
    uptime -= std::min(repair, makespan) - std::min(changes[index], makespan);
  }
  return uptime;
}

Energy EnergyMeter::compute_energy(Seconds makespan) const {
  Energy energy;
  std::vector<unsigned> worker_counts(machine_.memories().size());
  for (const Worker worker : machine_.workers()) {
    worker_counts[machine_.memory(worker)] += is_powered_by_host(worker) ? 1 : 0;
    if (const WorkerClassInfo& info = machine_[machine_.class_of(worker)]; info.idle_power) {
      add_energy(info.kind == WorkerKind::cpu ? energy.hosts : energy.gpus,
                 *info.idle_power / info.stream_count * compute_uptime(worker, makespan) +
                     accounts_[worker].active_energy);
    }
  }
  for (const Memory memory : machine_.memories()) {
    if (machine_[memory].has_wattages()) {
      add_energy(energy.hosts, integrate_host_power(memory, worker_counts[memory], makespan));
    }
  }
  std::optional<Watts> link_power = machine_.platform_link_power;
  for (const Link& link : machine_.links) {
    if (link.idle_power) {
      add_energy(link_power, *link.idle_power);
    }
  }
  energy.links = link_power.transform([&](Watts power) { return power * makespan + transfer_energy_; });
  for (const Worker worker : machine_.workers()) {
    if (accounts_[worker].is_incomplete) {
      (machine_.kind(worker) == WorkerKind::cpu ? energy.hosts : energy.gpus).reset();
      energy.is_incomplete = true;
    }
  }
  return energy;
}

} // namespace schedlab
