#pragma once

#include "experiments/results/pairing.hpp"
#include "experiments/results/statistics.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace schedlab {

// Reduces observed values to independent samples by comparing their outcomes, which also works for plugins and for
// older results that do not list their unused keys. The seeds of a scenario are one sample if they all gave the same
// outcome. Simulations of one problem and seed are one sample if their settings left the outcome unchanged.
class Observations {
public:
  void add(const PairedRun& run, double value, double other_outcome = 0) {
    observations_.push_back({&run, value, {run.outcome, other_outcome}});
  }
  bool empty() const { return observations_.empty(); }
  bool has_single_scenario() const {
    return std::ranges::all_of(observations_, [&](const Observation& observation) {
      return observation.run->effective_scenario == observations_[0].run->effective_scenario;
    });
  }

  std::vector<Sample> compute_samples() {
    constexpr std::uint64_t any_seed = std::numeric_limits<std::uint64_t>::max();
    const auto get_scenario = [](const Observation& observation) { return observation.run->scenario; };
    std::ranges::stable_sort(observations_, {}, get_scenario);
    std::vector<Sample> samples;
    std::map<std::tuple<std::size_t, std::uint64_t, Outcome>, std::size_t> sample_indices;
    for (auto first = observations_.begin(), last = first; first != observations_.end(); first = last) {
      last = std::ranges::upper_bound(first, observations_.end(), get_scenario(*first), {}, get_scenario);
      const bool is_constant = std::all_of(first, last, [&](const Observation& observation) {
        return observation.outcome == first->outcome && observation.value == first->value;
      });
      for (const Observation& observation : std::span(first, last)) {
        const std::uint64_t seed = is_constant ? any_seed : observation.run->result->settings.seed;
        const auto [index, is_new] =
            sample_indices.try_emplace({observation.run->problem, seed, observation.outcome}, samples.size());
        const bool is_repeatable = is_constant || observation.run->result->backend == BackendKind::sim;
        if (is_new || !is_repeatable || samples[index->second].value != observation.value) {
          samples.push_back({observation.value});
        } else {
          ++samples[index->second].weight;
        }
      }
    }
    return samples;
  }

private:
  using Outcome = std::pair<double, double>;
  struct Observation {
    const PairedRun* run;
    double value;
    Outcome outcome;
  };
  std::vector<Observation> observations_;
};

} // namespace schedlab
