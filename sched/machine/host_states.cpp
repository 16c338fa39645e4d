#include "sched/machine/host_states.hpp"

#include "sched/machine/common_keys.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

std::vector<unsigned> count_cpu_workers_by_memory(const Machine& machine) {
  std::vector<unsigned> counts(machine.memories().size());
  for (const Worker worker : machine.workers()) {
    counts[machine.memory(worker)] += machine.kind(worker) == WorkerKind::cpu ? 1 : 0;
  }
  return counts;
}

void write_pstates(const MemoryInfo& host, Json& entry) {
  entry["cores"] = host.core_count;
  entry["pstate"] = host.initial_pstate;
  if (host.has_wattages()) {
    entry["off_power"] = host.off_power;
  }
  for (const auto& [speed_factor, wattage] : host.pstates) {
    Json state{{"speed_factor", speed_factor}};
    if (wattage) {
      state.update({{"idle", wattage->idle}, {"epsilon", wattage->epsilon}, {"all_cores", wattage->all_cores}});
    }
    entry["pstates"].push_back(std::move(state));
  }
}

PowerState read_pstate(const JsonView& entry) {
  entry.reject_unknown_keys({"speed_factor", "idle", "epsilon", "all_cores"});
  PowerState state;
  if (const auto factor = entry.find("speed_factor")) {
    state.speed_factor = factor->number();
  }
  if (entry.find("idle") || entry.find("epsilon") || entry.find("all_cores")) {
    state.wattage = {entry["idle"].number(), entry.find("epsilon").value_or(entry["idle"]).number(),
                     entry["all_cores"].number()};
  }
  return state;
}

void read_pstates(const JsonView& entry, unsigned worker_count, MemoryInfo& host) {
  if (const auto pstates = entry.find("pstates")) {
    std::ranges::transform(pstates->items(), std::back_inserter(host.pstates), read_pstate);
  }
  if (const auto cores = entry.find("cores"); cores || !host.pstates.empty()) {
    host.core_count = cores ? static_cast<unsigned>(cores->integer(no_index)) : std::max(worker_count, 1U);
  }
  if (const auto pstate = entry.find("pstate")) {
    host.initial_pstate = static_cast<std::uint32_t>(pstate->integer(no_index));
  }
  if (const auto power = entry.find("off_power")) {
    if (!host.has_wattages()) {
      power->reject("the key also needs 'pstates' with wattages");
    }
    host.off_power = power->number();
  }
  for (const char* key : {"cores", "pstate"}) {
    if (entry.find(key) && host.pstates.empty()) {
      entry[key].reject("the key also needs 'pstates'");
    }
  }
}

StateProfile read_state_profile(const JsonView& object, Memory host) {
  object.reject_unknown_keys({"changes", "period"});
  StateProfile profile{host};
  for (const JsonView& change : object["changes"].items()) {
    change.reject_unknown_keys({"time", "up"});
    profile.changes.push_back({change["time"].seconds(), change["up"].flag()});
  }
  if (const auto period = object.find("period")) {
    profile.period = period->seconds();
  }
  return profile;
}

void read_random_failures(const JsonView& document, Machine& machine) {
  const auto mtbf = document.find("mtbf");
  for (const char* key : {"repair_time", "failure_unit"}) {
    if (!mtbf && document.find(key)) {
      document[key].reject("the key also needs 'mtbf'");
    }
  }
  if (!mtbf) {
    return;
  }
  const auto repair_time = document.find("repair_time");
  machine.failures = {mtbf->seconds(), repair_time ? repair_time->seconds() : 0, get_default_failure_unit(machine)};
  if (const auto unit = document.find("failure_unit")) {
    const std::string name = to_lower_case(unit->text());
    if (name != "worker" && name != "host") {
      unit->reject(format_unknown_name("failure unit", name, {"worker", "host"}));
    }
    machine.failures.unit = name == "host" ? FailureUnit::host : FailureUnit::worker;
  }
}

void check_pstates(const MemoryInfo& host, unsigned worker_count) {
  const auto reject_host = [&](const std::string& cause) {
    throw InputError(fmt::format("memory {}: {}", host.name, cause));
  };
  if (host.is_device()) {
    reject_host("a device has no 'pstates'; its class states its power");
  }
  if (host.initial_pstate >= host.pstates.size()) {
    reject_host(fmt::format("pstate ({}) must be from 0 to {}", host.initial_pstate, host.pstates.size() - 1));
  }
  if (const double factor = host.pstates[host.initial_pstate].speed_factor; factor != 1) {
    reject_host(fmt::format("the speed_factor of the initial pstate ({}) must be 1", factor));
  }
  if (host.core_count < std::max(worker_count, 1U)) {
    reject_host(fmt::format("its pstates describe {} cores, but it needs at least {}", host.core_count,
                            std::max(worker_count, 1U)));
  }
  for (const PowerState& state : host.pstates) {
    if (state.wattage.has_value() != host.has_wattages()) {
      reject_host("either all or none of its pstates must have wattages");
    }
  }
}

void check_state_profile(const StateProfile& profile, const MemoryInfo& host) {
  if (host.is_device()) {
    throw InputError(fmt::format("memory {}: a device has no 'state_profile'; it fails with its host", host.name));
  }
  if (!std::ranges::is_sorted(profile.changes, {}, &StateProfile::Change::time)) {
    throw InputError(fmt::format("memory {}: the times of its state profile must ascend", host.name));
  }
  if (const Seconds end = profile.changes.empty() ? 0 : profile.changes.back().time;
      !(profile.period > 0 && profile.period >= end)) {
    throw InputError(fmt::format("memory {}: the period of its state profile ({}) must be above 0, and at least the "
                                 "time of the last change ({})",
                                 host.name, profile.period, end));
  }
}

} // namespace

void write_host_states(const Machine& machine, Json& document) {
  for (const Memory memory : machine.memories()) {
    if (!machine[memory].pstates.empty()) {
      write_pstates(machine[memory], document["memories"][memory]);
    }
  }
  for (const StateProfile& profile : machine.state_profiles) {
    Json& object = document["memories"][profile.host]["state_profile"] = {{"changes", Json::array()}};
    for (const auto& [time, is_up] : profile.changes) {
      object["changes"].push_back({{"time", time}, {"up", is_up}});
    }
    if (profile.period != never) {
      object["period"] = profile.period;
    }
  }
  if (const RandomFailures& failures = machine.failures; failures.mtbf != never) {
    document["mtbf"] = failures.mtbf;
    document["repair_time"] = failures.repair_time;
    document["failure_unit"] = failures.unit == FailureUnit::host ? "host" : "worker";
  }
}

void read_host_states(const JsonView& document, Machine& machine) {
  const auto entries = document["memories"].items();
  const auto worker_counts = count_cpu_workers_by_memory(machine);
  for (const Memory memory : machine.memories()) {
    read_pstates(entries[memory], worker_counts[memory], machine.memory_list[memory]);
    if (const auto profile = entries[memory].find("state_profile")) {
      machine.state_profiles.push_back(read_state_profile(*profile, memory));
    }
  }
  machine.top_speed = compute_max_speed_factor(machine);
  read_random_failures(document, machine);
}

void check_host_states(const Machine& machine) {
  const auto worker_counts = count_cpu_workers_by_memory(machine);
  for (const Memory memory : machine.memories()) {
    if (!machine[memory].pstates.empty()) {
      check_pstates(machine[memory], worker_counts[memory]);
    }
  }
  for (const StateProfile& profile : machine.state_profiles) {
    check_state_profile(profile, machine.memory_list.at(profile.host));
  }
  if (!(machine.failures.mtbf > 0)) {
    throw InputError(fmt::format("mtbf ({}) must be above 0", machine.failures.mtbf));
  }
}

double compute_max_speed_factor(const Machine& machine) {
  double max_factor = 1;
  for (const MemoryInfo& memory : machine.memory_list) {
    for (const PowerState& state : memory.pstates) {
      max_factor = std::max(max_factor, state.speed_factor);
    }
  }
  return max_factor;
}

} // namespace schedlab
