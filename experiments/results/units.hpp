#pragma once

#include "experiments/results/metrics.hpp"
#include "experiments/results/statistics.hpp"

namespace schedlab {

struct DisplayUnit {
  double size = 1;    // In the quantity's base unit.
  std::string name{}; // Empty for a pure number.

  // Returns `title`, followed by the unit in parentheses.
  std::string append_to(std::string_view title) const;
};

// Returns the largest unit of `quantity` in which `magnitude` is at least 1.
DisplayUnit choose_display_unit(Quantity quantity, double magnitude);

// One unit and one decimal count for a set of values, such as a table's column.
struct NumberFormat {
  // Each of `values` keeps three significant digits, and the largest keeps four unless it is below 1.
  NumberFormat(Quantity quantity, std::span<const double> values);

  std::string format_number(double value) const;
  std::string format_with_unit(double value) const;

  DisplayUnit unit;
  int decimal_count = 0;
};

// Returns `value` with four significant digits and a unit, or "-" if it is empty.
std::string format_quantity(Quantity quantity, std::optional<double> value);

// Returns the decimal count, from 3 to 12, at which each end of the interval of `ratio` differs from 1 if the exact
// end does. Up to 5 decimals also serve to tell the two ends apart.
int count_ratio_decimals(const Estimate& ratio);
// Returns the value of `ratio`, with that decimal count.
std::string format_ratio(const Estimate& ratio);
// Returns text such as "[0.976, 0.9996]", or an empty string if `ratio` has no interval.
std::string format_ratio_interval(const Estimate& ratio);

} // namespace schedlab
