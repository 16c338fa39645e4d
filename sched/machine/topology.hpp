#pragma once

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>

#include <vector>

namespace schedlab {

struct NetworkFactors;

// Returns the rate that divides a stated transfer time on an ideal network.
inline double get_ideal_rate(const Machine& machine, Memory from, Memory to) {
  return machine.ideal_rates.empty() ? 1 : machine.ideal_rates[from * machine.memory_list.size() + to];
}

// Returns, by memory, the highest get_ideal_rate() from any other memory.
std::vector<double> find_best_inbound_rates(const Machine& machine);

// Returns the time of a transfer between two processors of an ideal network: the latency, plus the datum's stated time
// divided by `rate`, or else its size divided by the bandwidth.
inline Seconds compute_ideal_transfer_time(const Machine& machine, const DatumInfo& datum, double rate) {
  return datum.delay >= 0 ? machine.ideal_path.latency + datum.delay / rate : machine.ideal_path.time(datum.bytes);
}

// Computes the routes and transfer times between the memories of a machine.
class Topology {
public:
  explicit Topology(const Machine& machine);

  bool is_connected(Memory from, Memory to) const { return get_path(from, to).bandwidth > 0; }
  // Returns the source of the last hop from `from` to `to`: `from` itself, or a node's RAM. Throws an InputError if
  // there is no route.
  Memory find_last_hop(Memory from, Memory to) const;
  // Returns the time of an uncontended transfer over all its hops, or `never` if there is no route.
  Seconds compute_transfer_time(const DatumInfo& datum, Memory from, Memory to) const {
    if (from == to) {
      return 0;
    }
    if (machine_.network == Network::ideal) {
      return compute_ideal_transfer_time(machine_, datum, get_ideal_rate(machine_, from, to));
    }
    const Path& direct = get_path(from, to);
    return direct.bandwidth > 0 && size_factors_ == nullptr ? direct.time(datum.bytes)
                                                            : compute_general_time(datum, from, to);
  }
  // Returns the latency and bandwidth of the direct route. The bandwidth is 0 if there is no direct route.
  const Path& get_path(Memory from, Memory to) const {
    if (machine_.network == Network::ideal) {
      return machine_.ideal_path;
    }
    const auto& row = paths_[from];
    return !row.empty() && row[to].bandwidth >= 0 ? row[to] : resolve_path(from, to);
  }

private:
  const Path& resolve_path(Memory from, Memory to) const;
  Seconds compute_general_time(const DatumInfo& datum, Memory from, Memory to) const;

  const Machine& machine_;
  std::vector<std::vector<const Route*>> routes_from_;
  // A lazily filled cache, because runs on large platforms use few pairs. A negative bandwidth marks an unresolved
  // pair.
  mutable std::vector<std::vector<Path>> paths_;
  mutable const NetworkFactors* size_factors_ = nullptr; // Non-null if transfer times depend on size factors.
};

} // namespace schedlab
