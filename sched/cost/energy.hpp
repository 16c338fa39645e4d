#pragma once

#include <schedlab/machine.hpp>

namespace schedlab {

// The energy of a run, from time 0 to its makespan. A part is empty if it was neither modelled nor measured.
struct Energy {
  std::optional<Joules> hosts{}; // Includes CPU workers that have a power model of their own.
  std::optional<Joules> gpus{};
  std::optional<Joules> links{};
  // Whether a part is empty although it has a power model, because that does not cover one of its tasks.
  bool is_incomplete = false;

  // Returns the sum of the parts that are known.
  std::optional<Joules> get_total() const {
    if (is_incomplete || !(hosts || gpus || links)) {
      return std::nullopt;
    }
    return hosts.value_or(0) + gpus.value_or(0) + links.value_or(0);
  }
};

} // namespace schedlab
