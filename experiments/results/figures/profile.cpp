#include "experiments/results/figures/layout.hpp"
#include "experiments/results/pairwise.hpp"
#include "experiments/results/titles.hpp"

#include <fmt/format.h>

namespace schedlab::figure {
namespace {

double get_fraction_within(const std::vector<ProfileStep>& steps, double factor) {
  return std::prev(std::ranges::upper_bound(steps, factor, {}, &ProfileStep::factor))->fraction;
}

// `phase` is from 0 to 1, and shifts the markers so that those of different policies do not coincide.
void draw_profile(Canvas& canvas, const std::vector<ProfileStep>& steps, const Axis& x, const Axis& y,
                  SeriesStyle style, double phase) {
  std::vector<Point> points{{x.from, y.get_position(steps[0].fraction)}};
  for (std::size_t index = 1; index < steps.size(); ++index) {
    const auto get_column = [&](std::size_t step) { return std::floor(2 * x.get_position(steps[step].factor)); };
    if (index + 1 == steps.size() || get_column(index + 1) > get_column(index)) {
      const double position = x.get_position(steps[index].factor);
      points.insert(points.end(), {{position, points.back().y}, {position, y.get_position(steps[index].fraction)}});
    }
  }
  points.push_back({x.to, points.back().y});
  canvas.draw_path(std::move(points), style.get_line_paint());
  constexpr int marker_count = 5;
  for (int marker = 0; marker < marker_count; ++marker) {
    const double factor = std::pow(x.high, (marker + phase) / marker_count);
    style.draw_marker(canvas, {x.get_position(factor), y.get_position(get_fraction_within(steps, factor))});
  }
}

} // namespace

Canvas draw_profiles(std::span<const ComparisonGroup> groups, const CompareOptions& comparison,
                     const FigureOptions& options) {
  Canvas canvas = make_canvas(options);
  std::vector<std::string> policies;
  for (const ComparisonGroup& group : groups) {
    std::ranges::transform(group.policies, std::back_inserter(policies), &PolicySummary::policy);
  }
  const PolicyStyles styles(policies, options);
  append_legend(canvas, styles.make_legend());
  const std::vector<Box> boxes = append_panels(canvas, format_group_titles(groups, comparison.by), options);
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const std::vector<PolicySummary>& summaries = groups[index].policies;
    std::vector<std::vector<ProfileStep>> profiles;
    profiles.reserve(summaries.size());
    Axis x{1, 1.01, true};
    for (const PolicySummary& policy : summaries) {
      profiles.push_back(compute_performance_profile(groups[index], policy));
      x.high = std::max(x.high, std::pow(profiles.back().back().factor, 1.04));
    }
    set_axis_title(x, Quantity::ratio,
                   fmt::format("{} within this factor of the best", find_metric(comparison.metric).title),
                   options.x_title);
    Axis y{0, 1};
    set_axis_title(y, Quantity::fraction, "Instances", options.y_title);
    draw_axes(canvas, boxes[index], x, y);
    for (std::size_t policy = 0; policy < summaries.size(); ++policy) {
      const std::string tooltip =
          fmt::format("{}\nbest on {:.1f}%, within 10% of the best on {:.1f}%", summaries[policy].policy,
                      100 * profiles[policy][0].fraction, 100 * get_fraction_within(profiles[policy], 1.1));
      canvas.draw_with_tooltip(tooltip, [&] {
        draw_profile(canvas, profiles[policy], x, y, styles.get_style(summaries[policy].policy),
                     (static_cast<double>(policy) + 0.5) / static_cast<double>(summaries.size()));
      });
    }
  }
  return canvas;
}

} // namespace schedlab::figure
