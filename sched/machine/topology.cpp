#include "sched/machine/topology.hpp"

#include "sched/machine/platform_paths.hpp"

#include <schedlab/error.hpp>
#include <schedlab/staging.hpp>

#include <fmt/format.h>

namespace schedlab {

std::vector<double> find_best_inbound_rates(const Machine& machine) {
  std::vector<double> rates(machine.memory_list.size(), machine.ideal_rates.empty() ? 1 : 0);
  for (std::size_t index = 0; index < machine.ideal_rates.size(); ++index) {
    if (const std::size_t to = index % rates.size(); to != index / rates.size()) {
      rates[to] = std::max(rates[to], machine.ideal_rates[index]);
    }
  }
  return rates;
}

Topology::Topology(const Machine& machine)
    : machine_(machine), routes_from_(machine.memory_list.size()), paths_(machine.memory_list.size()) {
  for (const Route& route : machine.routes) {
    routes_from_[route.from].push_back(&route);
  }
}

const Path& Topology::resolve_path(Memory from, Memory to) const {
  auto& row = paths_[from];
  if (row.empty()) {
    row.assign(paths_.size(), Path{0, machine_.network == Network::platform ? -1.0 : 0.0});
    for (const Route* route : routes_from_[from]) {
      row[route->to] = machine_.path(*route);
    }
  }
  if (row[to].bandwidth < 0) {
    if (!machine_.platform_path) {
      throw InputError(fmt::format("machine {}: its SimGrid platform is not attached", machine_.name));
    }
    row[to] = machine_.platform_path(from, to).value_or(Path{});
    if (const auto* platform = machine_.platform_path.target<PlatformPaths>()) {
      const NetworkFactors& factors = platform->get_factors();
      size_factors_ = factors.depend_on_size() ? &factors : nullptr;
    }
  }
  return row[to];
}

Memory Topology::find_last_hop(Memory from, Memory to) const {
  if (is_connected(from, to)) {
    return from;
  }
  const Memory hop = select_staging_memory(machine_, from, to);
  if (!is_connected(hop, to)) {
    throw InputError(fmt::format("machine {} has no route from {} to {}, and the schedule needs that transfer",
                                 machine_.name, machine_[hop].name, machine_[to].name));
  }
  return hop;
}

Seconds Topology::compute_general_time(const DatumInfo& datum, Memory from, Memory to) const {
  if (const Path& direct = get_path(from, to); direct.bandwidth > 0) {
    return (size_factors_ == nullptr ? direct : size_factors_->rescale_path(direct, datum.bytes)).time(datum.bytes);
  }
  const Memory hop = select_staging_memory(machine_, from, to);
  return hop == from ? never : compute_transfer_time(datum, from, hop) + compute_transfer_time(datum, hop, to);
}

} // namespace schedlab
