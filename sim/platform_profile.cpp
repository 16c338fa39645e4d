#include "sim/platform_profile.hpp"

#include "sched/support/lines.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab {

std::optional<PlatformProfile> parse_platform_profile(const std::string& text, const std::string& origin,
                                                      Seconds periodicity) {
  PlatformProfile profile;
  Seconds last_time = 0;
  std::optional<Seconds> loop_delay;
  for (LineReader lines(text, origin); lines.read_next_tokens();) {
    const auto& words = lines.words();
    if (words[0] == "STOCHASTIC") {
      return std::nullopt;
    }
    if (words[0].starts_with('%')) {
      continue;
    }
    if (words.size() < 2) {
      lines.reject("expected a time and a value");
    }
    if (const double value = lines.number(words[1]); words[0] == "LOOPAFTER") {
      loop_delay = value;
    } else if (words[0] == "PERIODICITY") {
      periodicity = value;
      loop_delay = loop_delay.value_or(0);
    } else if (const Seconds time = lines.number(words[0]); time < last_time) {
      lines.reject(time < 0 ? fmt::format("time ({}) must not be negative", time)
                            : fmt::format("time ({}) must be at least the previous time ({})", time, last_time));
    } else {
      last_time = time;
      profile.values.emplace_back(time, value);
    }
  }
  profile.period = periodicity > 0 ? periodicity : last_time + loop_delay.value_or(never);
  if (profile.period <= 0) {
    throw InputError(fmt::format("{}: the loop period ({}) must be positive", origin, profile.period));
  }
  return profile;
}

} // namespace schedlab
