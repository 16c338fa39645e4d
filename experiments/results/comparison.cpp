#include "experiments/results/comparison.hpp"

#include "experiments/results/intervals/resolution.hpp"
#include "experiments/results/observations.hpp"
#include "experiments/results/optima.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace schedlab {
namespace {

using PairedRuns = std::vector<const PairedRun*>;

class Comparer {
public:
  Comparer(const PairedResults& paired, const CompareOptions& options)
      : paired_(paired), options_(options), metric_(find_applicable_metric(paired.get_results(), options.metric)),
        families_(paired.get_results(), policy_field, options.by), baseline_runs_(paired.get_instance_count()) {
    qualified_keys_.reserve(options.by.size());
    for (const std::string& key : options.by) {
      qualified_keys_.push_back(paired.require_known_key(key));
    }
    for (const BackendKind backend : {BackendKind::sim, BackendKind::real}) {
      choose_baseline(backend);
    }
  }

  std::vector<ComparisonGroup> compute_groups() {
    using Key = std::pair<BackendKind, std::vector<std::string>>; // The values of `by`, and then the version.
    std::map<Key, PairedRuns> members;
    for (const PairedRun& run : paired_.get_runs()) {
      Key key{run.result->backend, {}};
      key.second.reserve(options_.by.size() + 1);
      for (const std::string& name : qualified_keys_) {
        key.second.push_back(paired_.get_value(*run.result, name));
        if (options_.resolves_defaults && key.second.back().empty()) {
          key.second.back() = paired_.find_default(*run.result, name);
        }
      }
      key.second.push_back(*run.version);
      members[key].push_back(&run);
    }
    std::multimap<std::pair<BackendKind, std::vector<ValueOrder>>, const std::pair<const Key, PairedRuns>*> order;
    for (const auto& member : members) {
      const auto& [backend, values] = member.first;
      order.emplace(std::pair(backend, std::vector<ValueOrder>(values.begin(), values.end())), &member);
    }
    std::vector<ComparisonGroup> groups;
    groups.reserve(members.size());
    for (const auto& [sort_key, member] : order) {
      const auto& [backend, values] = member->first;
      groups.push_back(summarise_group({.backend = backend,
                                        .values = {values.begin(), values.end() - 1},
                                        .baseline = paired_.get_policies()[baselines_.at(backend)].label,
                                        .version = values.back()},
                                       member->second));
    }
    return groups;
  }

  // Returns how many results compute_groups() left out because they repeat another result of their group.
  std::size_t get_duplicate_count() const { return duplicate_count_; }
  // Returns whether compute_groups() met a pair that has no ratio.
  bool has_undefined_ratios() const { return has_undefined_ratios_; }

private:
  void choose_baseline(BackendKind backend) {
    if (paired_.get_runs().empty()) {
      return;
    }
    const std::size_t baseline = options_.baseline.empty() ? paired_.choose_default_baseline(backend)
                                                           : paired_.find_policy(options_.baseline, "baseline");
    baselines_[backend] = baseline;
    for (const PairedRun& run : paired_.get_runs()) {
      if (run.policy == baseline && run.result->backend == backend && metric_.get_value(*run.result)) {
        baseline_runs_[run.instance] = &run;
      }
    }
  }

  ComparisonGroup summarise_group(ComparisonGroup group, const PairedRuns& runs) {
    std::map<std::size_t, PairedRuns> runs_by_policy;
    std::unordered_map<std::size_t, std::optional<double>> best_values;
    for (const PairedRun* run : runs) {
      runs_by_policy[run->policy].push_back(run);
      std::optional<double>& best = best_values[run->instance];
      if (const auto value = metric_.get_value(*run->result);
          value && (!best || metric_.compute_loss_factor(value.value(), best.value()) < 1)) {
        best = value;
      }
    }
    group.instance_count = best_values.size();
    bool has_all_ratios = true;
    for (const auto& [policy_index, policy_runs] : runs_by_policy) {
      std::set<std::size_t> instances;
      PairedRuns distinct;
      SeenRuns seen(&PairedRun::effective_instance);
      for (const PairedRun* run : policy_runs) {
        instances.insert(run->instance);
        if (seen.insert(*run, *run)) {
          distinct.push_back(run);
        }
      }
      duplicate_count_ += policy_runs.size() - distinct.size();
      const PolicyVersion& policy = paired_.get_policies()[policy_index];
      PolicySummary& summary = group.policies.emplace_back(PolicySummary{policy.label, distinct.size()});
      summary.spec = policy.spec;
      summary.family = families_.get_label(policy.spec) + policy.suffix;
      summary.missing_count = group.instance_count - instances.size();
      add_means(summary, distinct);
      add_metric_statistics(summary, distinct, best_values);
      has_all_ratios = add_paired_statistics(summary, policy_runs) && has_all_ratios;
    }
    has_undefined_ratios_ = has_undefined_ratios_ || !has_all_ratios;
    const auto get_rank = [&](const PolicySummary& summary) {
      return std::tuple(!summary.is_complete(), has_all_ratios && summary.speedup ? -summary.speedup->value : 0.0,
                        !summary.mean ? never : summary.mean->value * (metric_.is_higher_better ? -1 : 1),
                        std::string_view(summary.policy));
    };
    std::ranges::sort(group.policies, {}, get_rank);
    if (&metric_ == &makespan_metric_ &&
        std::ranges::any_of(runs, [](const PairedRun* run) { return run->result->resolution.has_value(); })) {
      add_resolutions(group, runs_by_policy);
    }
    return group;
  }

  void add_resolutions(ComparisonGroup& group, const std::map<std::size_t, PairedRuns>& runs_by_policy) const {
    std::map<std::string, std::span<const PairedRun* const>> runs_by_label;
    for (const auto& [policy_index, policy_runs] : runs_by_policy) {
      runs_by_label[paired_.get_policies()[policy_index].label] = policy_runs;
    }
    mark_unresolved_policies(group.policies, runs_by_label);
    for (PolicySummary& summary : group.policies) {
      if (summary.policy != group.baseline) {
        summary.baseline_difference = compute_policy_difference(
            runs_by_label.at(summary.policy), [&](std::size_t instance) { return baseline_runs_[instance]; });
      }
    }
  }

  // Returns the mean of `metric` over `runs`. A quantity with a unit has an interval only for a single scenario.
  std::optional<Estimate> estimate_metric(const Metric& metric, const PairedRuns& runs,
                                          std::size_t* sample_count = nullptr) const {
    Observations observations;
    for (const PairedRun* run : runs) {
      if (const auto value = metric.get_value(*run->result)) {
        observations.add(*run, value.value());
      }
    }
    if (observations.empty()) {
      return std::nullopt;
    }
    const std::vector<Sample> samples = observations.compute_samples();
    if (sample_count != nullptr) {
      *sample_count = samples.size();
    }
    Estimate mean = (metric.has_geometric_mean ? estimate_geometric_mean : estimate_mean)(samples, options_.confidence);
    const bool has_unit = metric.quantity != Quantity::ratio && metric.quantity != Quantity::fraction;
    return Estimate{mean.value, has_unit && !observations.has_single_scenario() ? std::nullopt : mean.interval};
  }

  void add_means(PolicySummary& summary, const PairedRuns& runs) const {
    double bound_sum = 0;
    double byte_sum = 0;
    double utilisation_sum = 0;
    for (const PairedRun* run : runs) {
      const Result& result = *run->result;
      if (!result.ok()) {
        ++summary.failed_count;
        continue;
      }
      summary.optimum_count += result.ratio_to_optimum ? 1 : 0;
      bound_sum += result.lower_bound;
      byte_sum += static_cast<double>(result.bytes_transferred);
      utilisation_sum += result.utilisation;
    }
    if (summary.failed_count == summary.run_count) {
      return;
    }
    summary.makespan = estimate_metric(makespan_metric_, runs, &summary.sample_count);
    summary.ratio_to_bound = estimate_metric(ratio_metric_, runs);
    summary.ratio_to_optimum = estimate_metric(optimum_metric_, runs);
    const auto completed_count = static_cast<double>(summary.run_count - summary.failed_count);
    summary.lower_bound = bound_sum / completed_count;
    summary.bytes_transferred = byte_sum / completed_count;
    summary.utilisation = utilisation_sum / completed_count;
  }

  void add_metric_statistics(PolicySummary& summary, const PairedRuns& runs,
                             const std::unordered_map<std::size_t, std::optional<double>>& best_values) const {
    summary.mean =
        &metric_ == &makespan_metric_ ? summary.makespan : estimate_metric(metric_, runs, &summary.sample_count);
    for (const PairedRun* run : runs) {
      if (const auto value = metric_.get_value(*run->result)) {
        summary.ratios_to_best.push_back(
            metric_.compute_loss_factor(value.value(), best_values.at(run->instance).value()));
      } else if (run->result->ok()) {
        ++summary.null_count;
      }
    }
  }

  // Returns false if some pair has no ratio, because exactly one of its values is zero.
  bool add_paired_statistics(PolicySummary& summary, const PairedRuns& runs) const {
    Observations speedups;
    SeenRuns seen_instances(&PairedRun::effective_instance);
    SeenRuns seen_random_instances(&PairedRun::random_instance);
    bool has_all_ratios = true;
    for (const PairedRun* run : runs) {
      const PairedRun* baseline = baseline_runs_[run->instance];
      const std::optional<double> value = metric_.get_value(*run->result);
      if (baseline == nullptr || !value || !seen_instances.insert(*run, *baseline)) {
        continue;
      }
      const double baseline_value = metric_.get_value(*baseline->result).value();
      const double speedup = metric_.compute_loss_factor(baseline_value, value.value());
      if (seen_random_instances.insert(*run, *baseline)) {
        ++(options_.is_tie(value.value(), baseline_value) ? summary.ties : speedup > 1 ? summary.wins : summary.losses);
      }
      if (std::isnormal(speedup)) {
        speedups.add(*run, speedup, baseline->outcome);
      } else {
        has_all_ratios = false;
      }
    }
    if (!speedups.empty() && has_all_ratios) {
      summary.speedup = estimate_geometric_mean(speedups.compute_samples(), options_.confidence);
    }
    return has_all_ratios;
  }

  const PairedResults& paired_;
  const CompareOptions& options_;
  const Metric& metric_;
  const Metric& makespan_metric_ = find_metric("makespan");
  const Metric& ratio_metric_ = find_metric("ratio_to_bound");
  const Metric& optimum_metric_ = find_metric("ratio_to_optimum");
  std::vector<std::string> qualified_keys_; // Of CompareOptions::by.
  InputLabels families_;
  std::map<BackendKind, std::size_t> baselines_;
  PairedRuns baseline_runs_; // By instance; null where the baseline has no value.
  std::size_t duplicate_count_ = 0;
  bool has_undefined_ratios_ = false;
};

std::vector<std::string> list_caveats(std::span<const Result> results, const std::vector<ComparisonGroup>& groups) {
  std::vector<std::string> notes;
  const auto is_partial = [](const PolicySummary& summary) {
    return summary.failed_count + summary.missing_count != 0;
  };
  if (std::ranges::any_of(groups, [&](const auto& group) { return std::ranges::any_of(group.policies, is_partial); })) {
    notes.emplace_back("A policy with failed or missing runs is ranked last. Its means cover fewer instances, so "
                       "compare it by speed-up, which is paired.");
  }
  if (std::ranges::any_of(groups, [](const ComparisonGroup& group) { return !group.version.empty(); })) {
    notes.emplace_back("These results use different contents under one workload or machine name, so each version is a "
                       "separate group. Rerun the whole sweep to replace the results of an edited file.");
  }
  std::set<std::string_view> builds;
  for (const Result& result : results) {
    if (!result.provenance.build_hash.empty()) {
      builds.insert(result.provenance.build_hash);
    }
  }
  if (builds.size() > 1) {
    notes.push_back(fmt::format("These results come from {} different builds of schedlab.", builds.size()));
  }
  if (const auto note = describe_unresolved_policies(groups)) {
    notes.push_back(note.value());
  }
  std::ranges::copy(describe_optima(results), std::back_inserter(notes));
  std::ranges::copy(describe_assumptions(results), std::back_inserter(notes));
  return notes;
}

} // namespace

std::vector<std::string> describe_assumptions(std::span<const Result> results) {
  std::vector<std::string> notes;
  std::set<std::string> extrapolations;
  std::size_t synthetic_run_count = 0;
  bool uses_shipped_records = false;
  bool has_extrapolated_interval = false;
  for (const Result& result : results) {
    extrapolations.insert(result.extrapolated.begin(), result.extrapolated.end());
    synthetic_run_count += result.stand_ins ? 1 : 0;
    uses_shipped_records |= result.interval_source == "shipped";
    has_extrapolated_interval |= result.interval_source && !result.extrapolated.empty();
  }
  if (uses_shipped_records) {
    notes.emplace_back(
        "The model's error was estimated with the validation records of the shipped machines, because this "
        "one has too few of its own; `schedlab fidelity --save` adds them.");
  }
  if (has_extrapolated_interval) {
    notes.emplace_back("Prediction intervals and resolutions exclude the error of extrapolated values.");
  }
  if (synthetic_run_count != 0) {
    notes.push_back(
        fmt::format("Synthetic kernels, not a workload's own code, ran in {} of the real runs.", synthetic_run_count));
  }
  if (!extrapolations.empty()) {
    constexpr std::size_t max_listed_count = 8;
    const std::size_t listed_count = std::min(extrapolations.size(), max_listed_count);
    notes.push_back(fmt::format(
        "Extrapolated, not measured: {}{}.",
        fmt::join(extrapolations.begin(), std::next(extrapolations.begin(), static_cast<int>(listed_count)), "; "),
        listed_count < extrapolations.size() ? fmt::format("; and {} more", extrapolations.size() - listed_count)
                                             : ""));
  }
  return notes;
}

const Metric& find_applicable_metric(std::span<const Result> results, std::string_view key) {
  const Metric& metric = find_metric(key);
  if (std::ranges::any_of(results, &Result::ok) &&
      std::ranges::none_of(results, [&](const Result& result) { return metric.get_value(result).has_value(); })) {
    throw InputError(
        fmt::format("the metric {} is null in every result: it does not apply to these runs, or an earlier "
                    "version of schedlab stored them",
                    metric.key));
  }
  return metric;
}

Comparison compare(const PairedResults& paired, const CompareOptions& options) {
  Comparer comparer(paired, options);
  Comparison comparison{comparer.compute_groups()};
  comparison.notes = list_caveats(paired.get_results(), comparison.groups);
  const auto has_only_gpu_energy = [](const Result& result) {
    return result.energy && !result.host_energy && result.gpu_energy;
  };
  if (options.metric == "energy" && std::ranges::any_of(paired.get_results(), has_only_gpu_energy)) {
    comparison.notes.emplace_back(
        "The energy of some runs excludes the hosts, which have no power model or measurement.");
  }
  std::size_t null_count = 0;
  for (const ComparisonGroup& group : comparison.groups) {
    for (const PolicySummary& policy : group.policies) {
      null_count += policy.null_count;
    }
  }
  if (null_count != 0) {
    comparison.notes.push_back(
        fmt::format("{} is null in {} completed runs, which its statistics omit.", options.metric, null_count));
  }
  if (comparer.has_undefined_ratios()) {
    comparison.notes.push_back(
        fmt::format("A policy has no ratio to the baseline if {} is 0 for only one of them on some "
                    "instance. Its group is then ranked by the mean.",
                    options.metric));
  }
  if (const std::size_t count = comparer.get_duplicate_count(); count != 0) {
    comparison.notes.push_back(fmt::format(
        "{} of the {} results have the same effective inputs as another of their group, and are not counted again.",
        count, paired.get_results().size()));
  }
  return comparison;
}

Comparison compare(std::span<const Result> results, const CompareOptions& options) {
  return compare(PairedResults(results), options);
}

} // namespace schedlab
