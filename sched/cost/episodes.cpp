#include "sched/cost/episodes.hpp"

#include <schedlab/random.hpp>

#include <algorithm>
#include <cmath>

namespace schedlab {

Seconds apply_episode(const Timing& timing, Seconds episode_duration, Worker worker, Seconds time, std::uint64_t draw,
                      Seconds mean, Seconds sample) {
  const std::vector<double>& factors = timing.episode_factors;
  if (factors.empty() || episode_duration <= 0 || timing.deviation <= 0) {
    return sample;
  }
  const double phase = Random(draw).stream(worker).uniform();
  const auto episode = static_cast<std::uint64_t>(time / episode_duration + phase);
  // Over consecutive draws, a Weyl sequence covers the quantiles evenly, so that their median converges quickly.
  constexpr std::array primes{2, 3, 5, 7, 11, 13, 19, 29};
  const double step = std::sqrt(primes[(worker + 3 * episode) % primes.size()]);
  const double quantile = std::fmod(Random(episode).stream(worker).uniform() + static_cast<double>(draw) * step, 1);
  double episode_variance = 0;
  for (const double factor : factors) {
    episode_variance += (factor - 1) * (factor - 1) / static_cast<double>(factors.size());
  }
  const double residual_share = std::max(0.0, 1 - episode_variance / std::pow(timing.deviation / timing.mean, 2));
  return factors[static_cast<std::size_t>(quantile * static_cast<double>(factors.size()))] *
         std::lerp(mean, sample, std::sqrt(residual_share));
}

} // namespace schedlab
