#include "experiments/results/optima.hpp"

#include "experiments/results/keys.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

bool is_proven_optimum(const Result& result) {
  return result.ok() && result.is_optimal.value_or(false) && result.makespan > 0;
}

} // namespace

void set_ratios_to_optimum(std::span<Result> results) {
  if (std::ranges::none_of(results, is_proven_optimum)) {
    return;
  }
  // These settings change only what a policy is told.
  const std::vector<std::string> policy_settings{"estimates", "estimate_error", "priorities"};
  ResultKeys keys;
  const auto get_key = [&](const Result& result) {
    return fmt::format("{}\n{}", keys.get_scenario(result, policy_settings), result.settings.seed);
  };
  std::unordered_map<std::string, Seconds> optima;
  for (const Result& result : results) {
    if (is_proven_optimum(result)) {
      Seconds& optimum = optima.try_emplace(get_key(result), never).first->second;
      optimum = std::min(optimum, result.makespan);
    }
  }
  for (Result& result : results) {
    if (const auto optimum = optima.find(get_key(result));
        optimum != optima.end() && result.ok() && result.makespan > 0) {
      result.ratio_to_optimum = result.makespan / optimum->second;
    }
  }
}

std::vector<std::string> describe_optima(std::span<const Result> results) {
  constexpr double rounding_tolerance = 1e-9;
  std::size_t completed_count = 0;
  std::size_t ratio_count = 0;
  std::size_t unproven_count = 0;
  std::size_t contradiction_count = 0;
  for (const Result& result : results) {
    completed_count += result.ok() ? 1 : 0;
    ratio_count += result.ratio_to_optimum ? 1 : 0;
    unproven_count += result.is_optimal == false && !result.ratio_to_optimum ? 1 : 0;
    contradiction_count += result.ratio_to_optimum.value_or(1) < 1 - rounding_tolerance ? 1 : 0;
  }
  std::vector<std::string> notes;
  if (unproven_count != 0) {
    notes.push_back(fmt::format(
        "{} of the solver's schedules are not proven optimal, and give no ratio to the optimum.", unproven_count));
  }
  if (ratio_count != 0 && ratio_count < completed_count) {
    notes.push_back(fmt::format("The ratio to the optimum covers the {} of {} completed runs whose instance has a "
                                "proven optimum.",
                                ratio_count, completed_count));
  }
  if (contradiction_count != 0) {
    notes.push_back(fmt::format(
        "{} runs are shorter than their stored optimum, which therefore does not hold for them.", contradiction_count));
  }
  return notes;
}

} // namespace schedlab
