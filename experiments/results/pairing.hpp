#pragma once

#include "experiments/results/labels.hpp"

#include <map>
#include <set>

namespace schedlab {

// One version of a policy's code, with one set of parameters.
struct PolicyVersion {
  std::string label; // Unique among the results; see InputLabels.
  std::string spec;  // As its first result spells it.
  std::string canonical;
  std::string hash;
  std::string suffix{}; // Such as "@1a2b3c4d" if the code has several versions. It ends `label`.
};

// A result, with the index of each equivalence class that it belongs to.
struct PairedRun {
  const Result* result;
  const std::string* version;
  double outcome; // Equal for two results of the same run.
  std::size_t policy;
  std::size_t problem;            // The workload and the machine.
  std::size_t scenario;           // The problem, the back end and the settings except the seed.
  std::size_t instance;           // The scenario, the seed and the repeat. Results are paired by it.
  std::size_t effective_scenario; // The scenario without the result's unused keys.
  std::size_t effective_instance; // The effective scenario, the seed and the repeat.
  std::size_t random_instance;    // The effective instance, without the seed if that is unused.
};

// Remembers runs, or pairs of runs, by one of PairedRun's indices and their outcomes.
class SeenRuns {
public:
  explicit SeenRuns(std::size_t PairedRun::* index) : index_(index) {}

  // Returns whether the pair is new.
  bool insert(const PairedRun& run, const PairedRun& other) {
    return seen_.emplace(run.*index_, other.*index_, run.outcome, other.outcome).second;
  }

private:
  std::size_t PairedRun::* index_;
  std::set<std::tuple<std::size_t, std::size_t, double, double>> seen_;
};

// An index of results by policy and by instance. An instance is a run's specification without its policy, and two
// results of one instance form a pair. Its methods fill caches, so it is not thread-safe.
class PairedResults {
public:
  // `results` must outlive this object.
  explicit PairedResults(std::span<const Result> results);
  PairedResults(const PairedResults&) = delete;
  PairedResults& operator=(const PairedResults&) = delete;

  std::span<const Result> get_results() const { return results_; }
  const std::vector<PairedRun>& get_runs() const { return runs_; }
  const std::vector<PolicyVersion>& get_policies() const { return policies_; }
  std::size_t get_instance_count() const { return instance_count_; }

  // Returns the index of the policy whose label or spec is `name`. Throws an InputError that calls it a `role`.
  std::size_t find_policy(const std::string& name, std::string_view role) const;
  // Returns the index of `eager`, or else of the first built-in policy by name, among those that ran on `backend`.
  std::size_t choose_default_baseline(BackendKind backend) const;

  // See DisplayValues and ResultKeys::require_known_key().
  std::string get_value(const Result& result, const std::string& key) const { return display_.get_value(result, key); }
  std::string require_known_key(const std::string& key) const { return keys_.require_known_key(results_, key); }
  // Returns the default of the qualified parameter `key` in `result`, or an empty string if none is known.
  std::string find_default(const Result& result, const std::string& key) const;

private:
  std::span<const Result> results_;
  std::vector<std::string> versions_; // By result.
  mutable ResultKeys keys_;
  mutable DisplayValues display_;
  mutable std::map<std::pair<std::string, std::string>, std::string> defaults_; // By key and input name.
  std::vector<PolicyVersion> policies_;
  std::vector<PairedRun> runs_;
  std::size_t instance_count_ = 0;
};

} // namespace schedlab
