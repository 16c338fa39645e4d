#include "experiments/results/intervals/resolution.hpp"

#include "experiments/results/intervals/error_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace schedlab {

std::optional<PolicyDifference>
compute_policy_difference(std::span<const PairedRun* const> runs,
                          const std::function<const PairedRun*(std::size_t)>& find_other_run) {
  PolicyDifference sum;
  double pair_count = 0;
  for (const PairedRun* run : runs) {
    const PairedRun* other_run = find_other_run(run->instance);
    if (other_run == nullptr || !run->result->ok() || !other_run->result->ok()) {
      continue;
    }
    const Result& result = *run->result;
    const Result& other = *other_run->result;
    if (!result.resolution || !other.resolution) {
      return std::nullopt;
    }
    sum.log_ratio += std::log(result.makespan / other.makespan);
    sum.resolution += combine_resolutions(result.resolution.value(), other.resolution.value());
    ++pair_count;
  }
  // The errors of a model are systematic, so the resolution of a mean does not shrink with the number of instances.
  return pair_count == 0 ? std::nullopt
                         : std::optional(PolicyDifference{sum.log_ratio / pair_count, sum.resolution / pair_count});
}

void mark_unresolved_policies(std::span<PolicySummary> policies,
                              const std::map<std::string, std::span<const PairedRun* const>>& runs_by_label) {
  const auto index_runs = [&](const PolicySummary& policy) {
    std::unordered_map<std::size_t, const PairedRun*> runs_by_instance;
    for (const PairedRun* run : runs_by_label.at(policy.policy)) {
      runs_by_instance[run->instance] = run;
    }
    return runs_by_instance;
  };
  auto best_runs = index_runs(policies.front());
  for (std::size_t rank = 1; rank < policies.size(); ++rank) {
    const auto is_unresolved_from = [&](auto& other_runs) {
      const auto difference = compute_policy_difference(runs_by_label.at(policies[rank].policy),
                                                        [&](std::size_t instance) { return other_runs[instance]; });
      return difference && !difference.value().is_resolved();
    };
    if (is_unresolved_from(best_runs)) {
      policies[rank].unresolved_from = policies.front().policy;
    } else if (auto previous_runs = index_runs(policies[rank - 1]); is_unresolved_from(previous_runs)) {
      policies[rank].unresolved_from = policies[rank - 1].policy;
    }
  }
}

std::optional<std::string> describe_unresolved_policies(std::span<const ComparisonGroup> groups) {
  constexpr std::size_t max_listed_count = 4;
  std::vector<std::string> pairs;
  std::size_t pair_count = 0;
  for (const ComparisonGroup& group : groups) {
    for (const PolicySummary& policy : group.policies) {
      pair_count += policy.unresolved_from.empty() ? 0 : 1;
      if (!policy.unresolved_from.empty() && pairs.size() < max_listed_count) {
        pairs.push_back(fmt::format("{} and {}{}", policy.unresolved_from, policy.policy,
                                    group.values.empty() ? "" : fmt::format(" ({})", fmt::join(group.values, ", "))));
      }
    }
  }
  if (pairs.empty()) {
    return std::nullopt;
  }
  return fmt::format("Closer than the model can resolve, so real runs may rank them either way: {}{}.",
                     fmt::join(pairs, "; "),
                     pair_count > pairs.size() ? fmt::format("; and {} more", pair_count - pairs.size()) : "");
}

} // namespace schedlab
