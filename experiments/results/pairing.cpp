#include "experiments/results/pairing.hpp"

#include "experiments/results/versions.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace schedlab {
namespace {

// Assigns consecutive indices to distinct strings, in order of first occurrence.
class IndexMap {
public:
  std::size_t operator()(const std::string& text) { return indices_.try_emplace(text, indices_.size()).first->second; }
  std::size_t size() const { return indices_.size(); }

private:
  std::unordered_map<std::string, std::size_t> indices_;
};

// Rounds a simulated makespan, whose last bits depend on the units in which its parameters were written.
double compute_outcome(const Result& result) {
  if (!result.ok() || result.backend == BackendKind::real) {
    return result.ok() ? result.makespan : -1;
  }
  constexpr int significant_bits = 40;
  int exponent = 0;
  const double mantissa = std::frexp(result.makespan, &exponent);
  return std::ldexp(std::round(std::ldexp(mantissa, significant_bits)), exponent - significant_bits);
}

class RunIndexer {
public:
  RunIndexer(ResultKeys& keys, std::vector<PolicyVersion>& policies) : keys_(keys), policies_(policies) {}

  std::size_t get_instance_count() const { return instances_.size(); }

  PairedRun make_run(const Result& result, const std::string& version) {
    const std::string& policy_hash = result.provenance.policy_hash;
    PairedRun run{.result = &result, .version = &version, .outcome = compute_outcome(result)};
    run.policy = policy_indices_(keys_.get_canonical_label(result.policy) + '\n' + policy_hash);
    if (run.policy == policies_.size()) {
      policies_.push_back({{}, result.policy, keys_.get_canonical_label(result.policy), policy_hash});
    }
    run.scenario = scenarios_(keys_.get_scenario(result) + version);
    if (run.scenario >= scenario_problems_.size()) {
      scenario_problems_.resize(run.scenario + 1, no_index);
    }
    if (scenario_problems_[run.scenario] == no_index) {
      scenario_problems_[run.scenario] =
          problems_(keys_.get_content(result, workload_field) + '\n' + keys_.get_content(result, machine_field));
    }
    run.problem = scenario_problems_[run.scenario];
    run.effective_scenario = result.unused_keys.empty()
                                 ? run.scenario
                                 : scenarios_(keys_.get_scenario(result, result.unused_keys) + version);

    // Real runs under two spellings of one input are two samples, so each further outcome is another instance.
    std::vector<double>& outcomes = outcomes_[{run.scenario, result.settings.seed, result.repeat, run.policy}];
    const auto occurrence = static_cast<std::size_t>(std::ranges::find(outcomes, run.outcome) - outcomes.begin());
    if (occurrence == outcomes.size()) {
      outcomes.push_back(run.outcome);
    }
    const auto get_instance = [&](std::size_t scenario, std::uint64_t seed) {
      return instances_.try_emplace({scenario, seed, result.repeat, occurrence}, instances_.size()).first->second;
    };
    run.instance = get_instance(run.scenario, result.settings.seed);
    run.effective_instance = get_instance(run.effective_scenario, result.settings.seed);
    run.random_instance = std::ranges::contains(result.unused_keys, "seed")
                              ? get_instance(run.effective_scenario, RunSettings().seed)
                              : run.effective_instance;
    return run;
  }

private:
  using RunKey = std::tuple<std::size_t, std::uint64_t, std::uint32_t, std::size_t>;

  ResultKeys& keys_;
  std::vector<PolicyVersion>& policies_;
  IndexMap policy_indices_;
  IndexMap problems_;
  IndexMap scenarios_;
  std::vector<std::size_t> scenario_problems_;
  std::map<RunKey, std::vector<double>> outcomes_; // By scenario, seed, repeat and policy.
  std::map<RunKey, std::size_t> instances_;        // By scenario, seed, repeat and index among those outcomes.
};

} // namespace

PairedResults::PairedResults(std::span<const Result> results)
    : results_(results), versions_(label_input_versions(results)), display_(results) {
  RunIndexer indexer(keys_, policies_);
  runs_.reserve(results.size());
  for (std::size_t index = 0; index < results.size(); ++index) {
    runs_.push_back(indexer.make_run(results[index], versions_[index]));
    if (std::string& label = policies_[runs_.back().policy].label; label.empty()) {
      label = display_.get_value(results[index], "policy");
    }
  }
  instance_count_ = indexer.get_instance_count();
  std::map<std::string, int> version_counts;
  for (const PolicyVersion& policy : policies_) {
    ++version_counts[policy.label];
  }
  for (PolicyVersion& policy : policies_) {
    if (version_counts[policy.label] > 1 && !policy.hash.empty()) {
      policy.suffix = '@' + policy.hash.substr(0, displayed_hash_length);
      policy.label += policy.suffix;
    }
  }
}

std::size_t PairedResults::find_policy(const std::string& name, std::string_view role) const {
  if (const auto exact = std::ranges::find(policies_, name, &PolicyVersion::label); exact != policies_.end()) {
    return static_cast<std::size_t>(exact - policies_.begin());
  }
  const std::string canonical = canonicalize_label(name);
  std::vector<std::string> labels;
  std::vector<std::string> matching_labels;
  std::size_t match = 0;
  for (const PolicyVersion& policy : policies_) {
    Spec unlabelled = parse_spec_or_name(policy.spec);
    extract_label(unlabelled);
    if (std::ranges::any_of(std::array{policy.label, policy.spec + policy.suffix, unlabelled.text() + policy.suffix},
                            [&](const std::string& text) { return canonicalize_label(text) == canonical; })) {
      match = labels.size();
      matching_labels.push_back(policy.label);
    }
    labels.push_back(policy.label);
  }
  if (matching_labels.size() != 1) {
    throw InputError(matching_labels.empty() ? format_unknown_name(role, name, labels)
                                             : fmt::format("the {} '{}' is ambiguous; use {}", role, name,
                                                           fmt::join(matching_labels, " or ")));
  }
  return match;
}

std::string PairedResults::find_default(const Result& result, const std::string& key) const {
  const std::size_t dot = key.find('.');
  const auto* field = std::ranges::find(input_fields, std::string_view(key).substr(0, dot), &InputField::name);
  if (dot == std::string::npos || field == input_fields.end()) {
    return {};
  }
  const std::string& name = keys_.get_normal_spec(result, *field).name;
  const auto [entry, is_new] = defaults_.try_emplace({key, name});
  if (is_new) {
    entry->second = find_default_value(field->kind, name, key.substr(dot + 1));
  }
  return entry->second;
}

std::size_t PairedResults::choose_default_baseline(BackendKind backend) const {
  const auto get_preference = [&](const PairedRun& run) {
    const PolicyVersion& policy = policies_[run.policy];
    const bool is_eager = policy.canonical == "eager" || policy.canonical.starts_with("eager:label=");
    return std::tuple(run.result->backend != backend, !run.result->ok(), !is_eager, !policy.hash.empty(),
                      std::string_view(policy.spec));
  };
  return std::ranges::min(runs_, {}, get_preference).policy;
}

} // namespace schedlab
