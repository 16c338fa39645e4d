#include "experiments/results/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace schedlab {
namespace {

constexpr int max_decimal_count = 12;

// `names` are successive multiples of `factor`, and the first has `first_size`.
DisplayUnit choose_multiple(double magnitude, double first_size, double factor,
                            std::initializer_list<const char*> names) {
  DisplayUnit unit{first_size, *names.begin()};
  double size = first_size;
  for (const char* name : names) {
    if ((magnitude > 0 ? magnitude : 1) >= size * (1 - 1e-9)) {
      unit = {size, name};
    }
    size *= factor;
  }
  return unit;
}

} // namespace

std::string DisplayUnit::append_to(std::string_view title) const {
  return name.empty() ? std::string(title) : fmt::format("{} ({})", title, name);
}

DisplayUnit choose_display_unit(Quantity quantity, double magnitude) {
  switch (quantity) {
  case Quantity::time:
    return choose_multiple(magnitude, 1e-9, 1000, {"ns", "µs", "ms", "s"});
  case Quantity::bytes:
    return choose_multiple(magnitude, 1, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
  case Quantity::energy:
    return choose_multiple(magnitude, 1e-6, 1000, {"µJ", "mJ", "J", "kJ", "MJ", "GJ"});
  case Quantity::flops:
    return choose_multiple(magnitude, 1, 1000, {"flop", "kflop", "Mflop", "Gflop", "Tflop", "Pflop"});
  case Quantity::fraction:
    return {0.01, "%"};
  default:
    return {};
  }
}

NumberFormat::NumberFormat(Quantity quantity, std::span<const double> values) {
  double smallest = never;
  double largest = 0;
  for (const double value : values) {
    if (std::isnormal(value)) {
      smallest = std::min(smallest, std::abs(value));
      largest = std::max(largest, std::abs(value));
    }
  }
  // The smallest value selects the unit, unless the largest would then have more than five integer digits.
  unit = choose_display_unit(quantity, largest == 0 ? 0 : std::max(smallest, largest / 100));
  const bool are_integers = quantity == Quantity::count &&
                            std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  if (largest > 0 && !are_integers) {
    const auto count_decimals = [&](double value, int digit_count) {
      return digit_count - 1 - static_cast<int>(std::floor(std::log10(value / unit.size) + 1e-9));
    };
    decimal_count =
        std::clamp(std::max(count_decimals(smallest, 3), count_decimals(largest, largest < unit.size ? 3 : 4)), 0,
                   max_decimal_count);
  }
}

std::string NumberFormat::format_number(double value) const {
  return fmt::format("{:.{}f}", value / unit.size, decimal_count);
}

std::string NumberFormat::format_with_unit(double value) const {
  return format_number(value) + (unit.name.empty() || unit.name == "%" ? "" : " ") + unit.name;
}

std::string format_quantity(Quantity quantity, std::optional<double> value) {
  return value ? NumberFormat(quantity, std::array{value.value()}).format_with_unit(value.value()) : "-";
}

int count_ratio_decimals(const Estimate& ratio) {
  const auto [low, high] = ratio.interval.value_or(Interval{1, 1});
  int count = 3;
  const auto is_hidden = [&](double left, double right) {
    return std::abs(left - right) > 1e-11 &&
           fmt::format("{:.{}f}", left, count) == fmt::format("{:.{}f}", right, count);
  };
  while (count < max_decimal_count &&
         (is_hidden(low, 1) || is_hidden(high, 1) || (is_hidden(low, high) && count < 5))) {
    ++count;
  }
  return count;
}

std::string format_ratio(const Estimate& ratio) {
  return fmt::format("{:.{}f}", ratio.value, count_ratio_decimals(ratio));
}

std::string format_ratio_interval(const Estimate& ratio) {
  if (!ratio.interval) {
    return {};
  }
  const auto format_end = [&](double end) {
    return end >= 1e5 || end < 1e-3 ? fmt::format("{:.1e}", end)
                                    : fmt::format("{:.{}f}", end, count_ratio_decimals(ratio));
  };
  return fmt::format("[{}, {}]", format_end(ratio.interval.value().low), format_end(ratio.interval.value().high));
}

} // namespace schedlab
