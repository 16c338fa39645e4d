#pragma once

#include "experiments/results/result.hpp"

#include <span>

namespace schedlab {

enum class Quantity : std::uint8_t { ratio, fraction, count, time, bytes, energy, flops };

// A numeric key of a result, by which policies can be compared.
struct Metric {
  std::string_view key;
  std::string_view title; // For a table or an axis.
  Quantity quantity;
  // Exactly one of these two is set. A key with a `member` is null in the results to which it does not apply.
  std::optional<double> Result::* member = nullptr;
  std::optional<double> (*compute)(const Result&) = nullptr;
  bool is_higher_better = false;
  bool has_geometric_mean = false;

  // Returns nothing if the run failed or the key does not apply to it.
  std::optional<double> get_value(const Result& result) const {
    return !result.ok() ? std::nullopt : member != nullptr ? result.*member : compute(result);
  }
  // Returns the factor by which `value` is worse than `reference`. It is 1 for two zeros, and may be 0 or infinite.
  double compute_loss_factor(double value, double reference) const {
    return value == reference ? 1 : is_higher_better ? reference / value : value / reference;
  }
};

std::span<const Metric> get_metrics();
// Ignores letter case. Throws an InputError for an unknown `key`.
const Metric& find_metric(std::string_view key);

} // namespace schedlab
