#pragma once

#include "experiments/results/figures/figures.hpp"
#include "experiments/results/units.hpp"
#include "traces/figure/axes.hpp"
#include "traces/figure/legend.hpp"

#include <map>

// Parts that several figures share.
namespace schedlab::figure {

// Returns a canvas with the figure's title, if any.
Canvas make_canvas(const FigureOptions& options);

// Throws an InputError if `count` exceeds max_panel_count.
void require_panel_count(std::size_t count);
// Extends `canvas` by a grid with a panel for each of `titles`, and returns their boxes. A single panel has no title.
std::vector<Box> append_panels(Canvas& canvas, const std::vector<std::string>& titles, const FigureOptions& options,
                               double min_panel_width = 220);

// Assigns a style to each policy of a figure, and lists them in a legend.
class PolicyStyles {
public:
  // A policy of `labels` that FigureOptions::policies lacks gets a style that no other of `labels` has.
  PolicyStyles(const std::vector<std::string>& labels, const FigureOptions& options);

  SeriesStyle get_style(const std::string& label) const { return SeriesStyle(indices_.at(label)); }
  std::vector<LegendEntry> make_legend(bool has_lines = true) const;

private:
  std::map<std::string, std::size_t> indices_;
};

// Returns an axis that covers the values of `estimates`, and `reference` if any. It covers their intervals only as far
// as that at most triples the range. It is logarithmic if the highest value is `logarithmic_factor` times the lowest.
Axis make_estimate_axis(std::span<const Estimate> estimates, std::optional<double> reference,
                        double logarithmic_factor);
// Sets the unit and the title of `axis`. A non-empty `user_title` replaces `title`.
void set_axis_title(Axis& axis, Quantity quantity, const std::string& title, const std::string& user_title);

// Draws `interval` along `axis` at the position `offset` of the other axis. An end beyond the axis is an arrowhead.
void draw_interval(Canvas& canvas, const Axis& axis, bool is_vertical, double offset, Interval interval,
                   const std::string& colour);

// Returns text such as "12.3 ms (11.9 ms to 12.7 ms)".
std::string format_estimate(const Estimate& estimate, Quantity quantity);
// Returns text such as "2 failed, 1 missing", which is empty for a complete `summary`.
std::string describe_incomplete_runs(const PolicySummary& summary);
// Appends the note that explains the dagger on a value that is not complete.
void append_incomplete_note(Canvas& canvas);

} // namespace schedlab::figure
