#pragma once

#include "experiments/runner/sweep.hpp"

namespace schedlab::python {

// The values of config keys, by the singular of each key and spelled as on the command line.
using SweepKeys = std::map<std::string, std::vector<std::string>>;

inline Sweep make_sweep(const SweepKeys& keys, Sweep sweep = {}) {
  for (const auto& [key, values] : keys) {
    try {
      sweep.set(key, values);
    } catch (const InputError& error) {
      throw InputError(key + ": " + error.what());
    }
  }
  return sweep;
}

} // namespace schedlab::python
