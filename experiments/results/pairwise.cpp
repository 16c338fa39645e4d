#include "experiments/results/pairwise.hpp"

#include "experiments/results/pairing.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <map>
#include <numeric>

namespace schedlab {
namespace {

void sort_by_wins(PairwiseGroup& group) {
  std::vector<std::size_t> order(group.policies.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t index) {
    const WinCounts sum = group.sum_counts(index);
    return std::pair(-static_cast<double>(sum.wins) / static_cast<double>(std::max<std::size_t>(sum.get_total(), 1)),
                     group.policies[index]);
  });
  const PairwiseGroup unsorted = group;
  for (std::size_t row = 0; row < order.size(); ++row) {
    group.policies[row] = unsorted.policies[order[row]];
    for (std::size_t column = 0; column < order.size(); ++column) {
      group.counts[row][column] = unsorted.counts[order[row]][order[column]];
    }
  }
}

} // namespace

WinCounts PairwiseGroup::sum_counts(std::size_t index) const {
  WinCounts sum;
  for (std::size_t other = 0; other < policies.size(); ++other) {
    if (other != index) {
      sum.wins += counts[index][other].wins;
      sum.ties += counts[index][other].ties;
      sum.losses += counts[index][other].losses;
    }
  }
  return sum;
}

PairwiseComparison compare_pairwise(const PairedResults& paired, const CompareOptions& options) {
  constexpr std::size_t max_policy_count = 100;
  if (const std::size_t count = paired.get_policies().size(); count < 2 || count > max_policy_count) {
    throw InputError(
        fmt::format("a pairwise comparison needs 2 to {} policies, but the results have {}", max_policy_count, count));
  }
  PairwiseComparison pairwise;
  CompareOptions against = options;
  for (const PolicyVersion& opponent : paired.get_policies()) {
    against.baseline = opponent.label;
    const Comparison comparison = compare(paired, against);
    pairwise.notes = comparison.notes;
    for (std::size_t index = 0; index < comparison.groups.size(); ++index) {
      const ComparisonGroup& group = comparison.groups[index];
      if (index == pairwise.groups.size()) {
        PairwiseGroup& added = pairwise.groups.emplace_back(PairwiseGroup{group.backend, group.values, group.version});
        std::ranges::transform(group.policies, std::back_inserter(added.policies), &PolicySummary::policy);
        added.counts.assign(added.policies.size(), std::vector<WinCounts>(added.policies.size()));
      }
      PairwiseGroup& table = pairwise.groups[index];
      const auto find_index = [&](const std::string& label) {
        return static_cast<std::size_t>(std::ranges::find(table.policies, label) - table.policies.begin());
      };
      if (const std::size_t column = find_index(opponent.label); column < table.policies.size()) {
        for (const PolicySummary& policy : group.policies) {
          table.counts[find_index(policy.policy)][column] = {policy.wins, policy.ties, policy.losses};
        }
      }
    }
  }
  std::ranges::for_each(pairwise.groups, sort_by_wins);
  return pairwise;
}

std::vector<Loss> list_losses(const PairedResults& paired, const CompareOptions& options, const std::string& policy) {
  const Metric& metric = find_applicable_metric(paired.get_results(), options.metric);
  const std::size_t loser = paired.find_policy(policy, "policy");
  const std::size_t baseline = options.baseline.empty() ? no_index : paired.find_policy(options.baseline, "baseline");
  if (loser == baseline || paired.get_policies().size() < 2) {
    throw InputError(fmt::format("the losses of {} need another policy to compare it with", policy));
  }
  const auto get_value = [&](const PairedRun& run) { return metric.get_value(*run.result).value(); };
  std::vector<const PairedRun*> opponents(paired.get_instance_count());
  for (const PairedRun& run : paired.get_runs()) {
    const PairedRun*& opponent = opponents[run.instance];
    if ((baseline == no_index ? run.policy != loser : run.policy == baseline) && metric.get_value(*run.result) &&
        (opponent == nullptr || metric.compute_loss_factor(get_value(run), get_value(*opponent)) < 1)) {
      opponent = &run;
    }
  }
  std::vector<Loss> losses;
  SeenRuns seen(&PairedRun::random_instance);
  for (const PairedRun& run : paired.get_runs()) {
    const PairedRun* opponent = opponents[run.instance];
    if (run.policy != loser || opponent == nullptr || !metric.get_value(*run.result) || !seen.insert(run, *opponent)) {
      continue;
    }
    const double factor = metric.compute_loss_factor(get_value(run), get_value(*opponent));
    if (factor > 1 && !options.is_tie(get_value(run), get_value(*opponent))) {
      losses.push_back({run.result, opponent->result, paired.get_policies()[opponent->policy].label, factor});
    }
  }
  std::ranges::stable_sort(losses, std::greater(), &Loss::factor);
  return losses;
}

std::vector<ProfileStep> compute_performance_profile(const ComparisonGroup& group, const PolicySummary& policy) {
  std::vector<double> factors = policy.ratios_to_best;
  std::erase(factors, never);
  std::ranges::sort(factors);
  // Runs with the same effective inputs count once, so the group's instance count may be too high.
  const auto instance_count =
      static_cast<double>(std::min(group.instance_count, policy.run_count + policy.missing_count));
  std::vector<ProfileStep> steps{{1, 0}};
  for (std::size_t index = 0; index < factors.size(); ++index) {
    if (!CompareOptions().is_tie(factors[index], steps.back().factor)) {
      steps.push_back({factors[index], 0});
    }
    steps.back().fraction = static_cast<double>(index + 1) / instance_count;
  }
  return steps;
}

} // namespace schedlab
