// The rule that the energy of a simulation follows from its events and the power model of its embedded machine.
#include "traces/check/checker.hpp"
#include "traces/power.hpp"

#include <schedlab/error.hpp>

#include <algorithm>
#include <cmath>

namespace schedlab::check {
namespace {

constexpr double max_relative_energy_error = 1e-9;

void compare_energy(const CheckContext& context, const char* key, std::optional<Joules> stated, Joules expected) {
  if (!stated && context.trace.energy.is_incomplete) {
    return;
  }
  if (std::abs(stated.value_or(0) - expected) > max_relative_energy_error * expected) {
    context.report_violation(Rule::energy, "{} is {}, and the machine's power model gives {:.10g} J", key,
                             stated ? fmt::format("{:.10g} J", *stated) : "null", expected);
  }
}

// Returns the energy that transfers add to the GPUs at their ends.
Joules compute_copy_energy(const Trace& trace, const Machine& machine) {
  std::vector<Joules> energy_per_byte(machine.memory_list.size());
  for (const Worker worker : machine.workers()) {
    if (const WorkerClassInfo& info = machine[machine.class_of(worker)];
        machine[machine.memory(worker)].is_device() && info.idle_power) {
      energy_per_byte[machine.memory(worker)] = info.copy_energy;
    }
  }
  Joules energy = 0;
  for (const TransferRecord& transfer : trace.transfers) {
    energy += static_cast<double>(trace.data[transfer.datum].bytes) *
              (energy_per_byte[transfer.from] + energy_per_byte[transfer.to]);
  }
  return energy;
}

// A link's power is linear in its load, so a byte costs the same at any rate.
void check_link_energy(const CheckContext& context, const Machine& machine) {
  const Trace& trace = context.trace;
  Joules energy = machine.platform_link_power.value_or(0) * trace.makespan;
  if (machine.network == Network::platform) { // Its routes need SimGrid, so only the idle part is known.
    compare_energy(context, "link_energy", trace.energy.links, std::max(energy, trace.energy.links.value_or(0)));
    return;
  }
  for (const Link& link : machine.links) {
    energy += link.idle_power.value_or(0) * trace.makespan;
  }
  std::map<std::pair<Memory, Memory>, Joules> energy_per_byte;
  for (const Route& route : machine.routes) {
    for (const std::uint32_t index : route.links) {
      if (const Link& link = machine.links[index]; link.idle_power) {
        energy_per_byte[{route.from, route.to}] += (link.busy_power - *link.idle_power) / link.bandwidth;
      }
    }
  }
  for (const TransferRecord& transfer : trace.transfers) {
    if (const auto entry = energy_per_byte.find({transfer.from, transfer.to}); entry != energy_per_byte.end()) {
      energy += static_cast<double>(trace.data[transfer.datum].bytes) * entry->second;
    }
  }
  compare_energy(context, "link_energy", trace.energy.links, energy);
}

} // namespace

void check_energy(const CheckContext& context) {
  const Trace& trace = context.trace;
  const Energy& stated = trace.energy;
  if (!trace.machine || trace.run.backend != "sim" || !(stated.hosts || stated.gpus || stated.links)) {
    return;
  }
  PowerProfile profile;
  try {
    profile = compute_power_profile(trace);
  } catch (const InputError& error) {
    context.report_violation(Rule::energy, "the trace's kernels do not apply to its machine: {}", error.what());
    return;
  }
  compare_energy(context, "host_energy", stated.hosts, profile.host_energy);
  compare_energy(context, "gpu_energy", stated.gpus, profile.gpu_energy + compute_copy_energy(trace, *trace.machine));
  check_link_energy(context, *trace.machine);
  if (!trace.power.empty()) {
    compare_energy(context, "the integral of \"power\"", integrate_power(trace.power, trace.makespan),
                   profile.host_energy + profile.gpu_energy);
  }
}

} // namespace schedlab::check
