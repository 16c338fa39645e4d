#pragma once

#include "experiments/results/comparison.hpp"

// Comparisons of policies instance by instance.
namespace schedlab {

struct WinCounts {
  std::size_t wins = 0;
  std::size_t ties = 0;
  std::size_t losses = 0;

  std::size_t get_total() const { return wins + ties + losses; }
};

struct PairwiseGroup {
  BackendKind backend;
  std::vector<std::string> values; // As in ComparisonGroup.
  std::string version;
  std::vector<std::string> policies;          // Sorted by their share of wins, best first.
  std::vector<std::vector<WinCounts>> counts; // counts[i][j] is policy i against policy j.

  // Returns the sum of the counts of the policy `index` against all others.
  WinCounts sum_counts(std::size_t index) const;
};

struct PairwiseComparison {
  std::vector<PairwiseGroup> groups;
  std::vector<std::string> notes;
};

// Compares every policy with every other. It ignores CompareOptions::baseline, and throws as compare() does.
PairwiseComparison compare_pairwise(const PairedResults& paired, const CompareOptions& options);

struct Loss {
  const Result* result;
  const Result* winner;
  std::string winner_label;
  double factor; // By which `result` is worse. It is infinite if exactly one of the two values is zero.
};

// Returns the instances on which `policy` loses, by descending factor. The opponent is CompareOptions::baseline, or
// else the best other policy of each instance.
std::vector<Loss> list_losses(const PairedResults& paired, const CompareOptions& options, const std::string& policy);

// A step of a Dolan-Moré performance profile: on `fraction` of the instances, the policy is within `factor` of the
// best.
struct ProfileStep {
  double factor;
  double fraction;
};

// The first step has the factor 1. An instance on which `policy` has no value never counts for it.
std::vector<ProfileStep> compute_performance_profile(const ComparisonGroup& group, const PolicySummary& policy);

} // namespace schedlab
