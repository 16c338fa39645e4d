#pragma once

#include "experiments/results/result.hpp"

#include <span>

namespace schedlab {

// The keys in which a set of runs differ, apart from their policies.
struct Variation {
  std::vector<std::string>
      varying; // Keys for ResultKeys::get_value(). Specs with the same name contribute their parameters, such as tiles.
  std::string shared; // A description of the constant keys. It omits settings at their default.
};

// `results` must not be empty.
Variation find_variation(std::span<const Result> results);

// Returns the settings, other than the seed, that differ among `results`.
std::vector<std::string> list_varying_settings(std::span<const Result> results);

// Returns the subset of `keys` that vary within some group, when `results` are grouped by the keys `by`.
std::vector<std::string> list_keys_varying_within_groups(std::span<const Result> results, std::vector<std::string> keys,
                                                         const std::vector<std::string>& by);

} // namespace schedlab
