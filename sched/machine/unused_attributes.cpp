#include "sched/machine/unused_attributes.hpp"

#include "sched/machine/global_costs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace schedlab {
namespace {

// The names of the links or classes that each note applies to.
using Findings = std::map<std::string_view, std::vector<std::string_view>>;

void check_links(const Machine& machine, Findings& findings) {
  std::vector<bool> is_on_route(machine.links.size());
  std::vector<bool> starts_route(machine.links.size());
  for (const Route& route : machine.routes) {
    starts_route[route.links.front()] = true;
    for (const std::uint32_t link : route.links) {
      is_on_route[link] = true;
    }
  }
  for (std::size_t index = 0; index < machine.links.size(); ++index) {
    const Link& link = machine.links[index];
    if (machine.network != Network::links) {
      findings["links have no effect beside 'ideal_network' or 'platform'"].push_back(link.name);
    } else if (!is_on_route[index]) {
      findings["links that are on no route have no effect"].push_back(link.name);
    } else if (!starts_route[index] && (link.serial || link.weight != 1 || link.drift > 0)) {
      findings["'serial', 'weight' and 'drift' have no effect on a link that starts no route"].push_back(link.name);
    }
  }
}

void check_class(const Machine& machine, WorkerClass worker_class, Findings& findings) {
  const WorkerClassInfo& info = machine[worker_class];
  const auto report_if = [&](bool condition, std::string_view note) {
    if (condition) {
      findings[note].push_back(info.name);
    }
  };
  const auto any_timing = [&](auto predicate) {
    return std::ranges::any_of(info.kernels | std::views::values | std::views::join, predicate);
  };
  report_if(!std::ranges::contains(machine.worker_list, worker_class, &WorkerInfo::worker_class),
            "classes that have no worker have no effect");
  // Written files hold one of these two values for every GPU class.
  report_if(info.kind == WorkerKind::cuda && info.speed != WorkerClassInfo{}.speed &&
                info.speed != machine.reference_speed,
            "'speed' has no effect on a GPU class, which runs at reference_speed times a kernel's gpu_speedup");
  report_if(info.measured_workers <= 1 &&
                any_timing([](const Timing& timing) { return timing.uncontended_factor != 1; }),
            "'alone' has no effect in a class whose 'measured_workers' is 1");
  report_if(!info.idle_power && (info.busy_power || info.copy_energy > 0 ||
                                 any_timing([](const Timing& timing) { return timing.power.has_value(); })),
            "'power', 'busy_power' and 'copy_energy' have no effect in a class without 'idle_power'");
  report_if(info.cache == 0 && any_timing([](const Timing& timing) {
              return timing.cold_cache_penalty > 0 || !timing.cache_savings.empty() ||
                     std::ranges::max(timing.transfer_interference) > 0;
            }),
            "'cold', 'reuse' and 'beside' have no effect in a class without 'cache'");
}

} // namespace

std::vector<std::string> find_unused_machine_attributes(const Machine& machine) {
  Findings findings;
  check_links(machine, findings);
  for (const WorkerClass worker_class : machine.classes()) {
    check_class(machine, worker_class, findings);
  }
  std::vector<std::string> notes;
  for (const auto& [note, names] : findings) {
    notes.push_back(fmt::format("{}: {}", note, fmt::join(names, ", ")));
  }
  if (machine.network == Network::ideal && machine.copy_delays != Delays{}) {
    notes.emplace_back("'copy_delays' has no effect beside 'ideal_network'");
  }
  return notes;
}

} // namespace schedlab
