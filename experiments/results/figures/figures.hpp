#pragma once

#include "experiments/results/pivot.hpp"
#include "traces/figure/canvas.hpp"

// The figures that compare policies. The report and `schedlab plot` both draw them with these functions. Each draws one
// panel for each group, and throws an InputError for more than max_panel_count.
namespace schedlab::figure {

inline constexpr std::size_t max_panel_count = 36;

struct FigureOptions {
  double width = 960;
  double panel_height = 0; // With its axes. If this is 0, it follows from the width.
  std::string title{};
  std::string x_title{}; // These two replace the titles of the axes.
  std::string y_title{};
  bool has_intervals = true; // Whether curves have error bars.
  // A policy's index in this list selects its colour and marker, so that they are the same in every figure.
  std::vector<std::string> policies{};
};

// Returns the labels for FigureOptions::policies.
std::vector<std::string> list_policy_labels(const PairedResults& paired);

// Draws each policy's paired speed-up over the baseline if `is_relative`, and otherwise a bar for its mean.
Canvas draw_comparison(std::span<const ComparisonGroup> groups, const CompareOptions& comparison, bool is_relative,
                       const FigureOptions& options);
// Draws Dolan-Moré performance profiles.
Canvas draw_profiles(std::span<const ComparisonGroup> groups, const CompareOptions& comparison,
                     const FigureOptions& options);

// Draws a line for each row of `pivot`. A policy that lacks the pivot's key, if that is a policy's, is a level line.
Canvas draw_curves(const Pivot& pivot, const FigureOptions& options);
// Draws a heat map for each policy. Its rows are the values of the last key of the pivot's CompareOptions::by.
Canvas draw_heat_maps(const Pivot& pivot, const FigureOptions& options);

// Draws each policy's mean of CompareOptions::metric against that of `x_metric`, with one point for each group. Both
// comparisons must have the same groups.
Canvas draw_trade_off(std::span<const ComparisonGroup> x_groups, std::span<const ComparisonGroup> y_groups,
                      const std::string& x_metric, const CompareOptions& comparison, const FigureOptions& options);

// A policy's mean makespans on one case that ran on both back ends.
struct Prediction {
  std::string label;
  std::string policy;
  Estimate real;
  Seconds simulated;
};
std::vector<Prediction> list_predictions(const PairedResults& paired, const CompareOptions& comparison);
// Draws the simulated against the real makespans, and their relative errors. `predictions` must not be empty.
Canvas draw_predictions(std::span<const Prediction> predictions, const FigureOptions& options);

} // namespace schedlab::figure
