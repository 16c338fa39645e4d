#pragma once

#include "experiments/results/comparison.hpp"

namespace schedlab {

struct PivotCell {
  std::optional<PolicySummary> summary{}; // Empty if the row has no run in this column.
  std::optional<Estimate> estimate{};     // The summary's `mean`, or its `speedup` in a relative pivot.
  // Whether it is the best complete cell, or ties with that, among the policies that share its instances. With only
  // one policy, it is the best of its column.
  bool is_best = false;
  std::optional<double> best_value{}; // Of those cells. It is empty if this one is incomplete or has no alternative.
};

struct PivotRow {
  BackendKind backend;
  std::vector<std::string> values; // The values of the keys in CompareOptions::by.
  std::string version;             // As in ComparisonGroup.
  std::string policy;              // PolicySummary::family; empty if the policies are the columns.
  std::string baseline;
  std::vector<PivotCell> cells; // By column.

  bool is_in_group_of(const PivotRow& other) const {
    return backend == other.backend && values == other.values && version == other.version;
  }
};

// A comparison with one key's values as columns. It is also the data of curves, which have one line for each row, and
// of heat maps.
struct Pivot {
  CompareOptions options;
  std::string key; // Qualified, as in workload.ccr.
  bool is_relative = false;
  std::vector<std::string> columns; // In numeric order. An empty text stands for runs without `key` or a known default.
  std::vector<PivotRow> rows;       // Sorted by group and then by policy.
  std::vector<std::string> notes;

  // Returns 1 if the first column holds the runs that have no value of `key`, and otherwise 0.
  std::size_t get_first_value_column() const;
};

// `key` is `policy`, or a key as in CompareOptions::by. Throws as compare() does.
Pivot compute_pivot(const PairedResults& paired, const CompareOptions& options, const std::string& key,
                    bool is_relative = false);

} // namespace schedlab
