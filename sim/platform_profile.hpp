#pragma once

#include <schedlab/ids.hpp>

#include <optional>
#include <string>
#include <vector>

namespace schedlab {

// A deterministic SimGrid profile.
struct PlatformProfile {
  std::vector<std::pair<Seconds, double>> values; // By ascending time.
  Seconds period = never;
};

// Returns nothing for a stochastic profile. `periodicity` is the attribute of a <trace>, or 0. Throws an InputError for
// a malformed profile, of which SimGrid names neither the file nor the line; it hangs on a loop with a period of 0.
std::optional<PlatformProfile> parse_platform_profile(const std::string& text, const std::string& origin,
                                                      Seconds periodicity = 0);

} // namespace schedlab
