#include "experiments/results/figures/layout.hpp"
#include "experiments/results/titles.hpp"

#include <fmt/format.h>

namespace schedlab::figure {
namespace {

struct TradeOffPoint {
  std::string policy;
  std::string group; // Empty if there is one group.
  Estimate x;
  Estimate y;
  bool is_complete;
};

// Returns the corners of the staircase through the complete points that no other beats in both metrics.
std::vector<Point> make_pareto_front(std::vector<TradeOffPoint> points, const Metric& x_metric, const Metric& y_metric,
                                     const Axis& x, const Axis& y) {
  const auto get_costs = [&](const TradeOffPoint& point) {
    return std::pair(x_metric.is_higher_better ? -point.x.value : point.x.value,
                     y_metric.is_higher_better ? -point.y.value : point.y.value);
  };
  std::ranges::sort(points, {}, get_costs);
  std::vector<Point> corners;
  double best_cost = never;
  for (const TradeOffPoint& point : points) {
    if (point.is_complete && get_costs(point).second < best_cost) {
      best_cost = get_costs(point).second;
      if (!corners.empty()) {
        corners.push_back({x.get_position(point.x.value), corners.back().y});
      }
      corners.push_back({x.get_position(point.x.value), y.get_position(point.y.value)});
    }
  }
  return corners;
}

// Draws each text beside its point, unless it would be close to an earlier text.
class Annotations {
public:
  void draw_text(Canvas& canvas, Point point, const std::string& text) {
    const double width = estimate_text_width(text, small_font_size);
    const double left = point.x + 6 + width < canvas.width ? point.x + 6 : point.x - 6 - width;
    const auto is_near_text = [&](const Box& box) {
      return left < box.right && box.left < left + width && std::abs(box.top - point.y) < 2 * small_font_size;
    };
    if (!text.empty() && left >= 0 && std::ranges::none_of(boxes_, is_near_text)) {
      boxes_.push_back({left, point.y, left + width, point.y});
      canvas.draw_text({left, point.y - 6}, text, {.size = small_font_size, .colour = grey});
    }
  }

private:
  std::vector<Box> boxes_;
};

} // namespace

Canvas draw_trade_off(std::span<const ComparisonGroup> x_groups, std::span<const ComparisonGroup> y_groups,
                      const std::string& x_metric, const CompareOptions& comparison, const FigureOptions& options) {
  const std::array metrics{&find_metric(x_metric), &find_metric(comparison.metric)};
  const std::vector<std::string> titles = format_group_titles(y_groups, comparison.by);
  std::vector<TradeOffPoint> points;
  std::vector<std::string> policies;
  std::array<std::vector<Estimate>, 2> estimates;
  for (std::size_t index = 0; index < y_groups.size(); ++index) {
    for (const PolicySummary& second : y_groups[index].policies) {
      const PolicySummary& first = *std::ranges::find(x_groups[index].policies, second.policy, &PolicySummary::policy);
      if (first.mean && second.mean) {
        points.push_back({second.family, y_groups.size() > 1 ? titles[index] : "", first.mean.value(),
                          second.mean.value(), first.is_complete() && second.is_complete()});
        policies.push_back(second.family);
        estimates[0].push_back({first.mean.value().value});
        estimates[1].push_back({second.mean.value().value});
      }
    }
  }
  Axis x = make_estimate_axis(estimates[0], std::nullopt, 20);
  Axis y = make_estimate_axis(estimates[1], std::nullopt, 20);
  y.add_margin(0.04); // For the texts above the points.
  set_axis_title(x, metrics[0]->quantity, std::string(metrics[0]->title), options.x_title);
  set_axis_title(y, metrics[1]->quantity, std::string(metrics[1]->title), options.y_title);
  const PolicyStyles styles(policies, options);
  const Paint front_paint{grey, {}, 1, Dash::dotted};
  std::vector<LegendEntry> legend = styles.make_legend(false);
  if (make_pareto_front(points, *metrics[0], *metrics[1], x, y).size() > 1) {
    legend.push_back(make_line_entry("Pareto front", front_paint));
  }
  Canvas canvas = make_canvas(options);
  append_legend(canvas, legend);
  draw_axes(canvas, append_panels(canvas, {""}, options).front(), x, y);
  canvas.draw_path(make_pareto_front(points, *metrics[0], *metrics[1], x, y), front_paint);
  Annotations annotations;
  for (const TradeOffPoint& point : points) {
    const Point position{x.get_position(point.x.value), y.get_position(point.y.value)};
    const SeriesStyle style = styles.get_style(point.policy);
    const std::string tooltip =
        fmt::format("{}\n{}\n{}\n{}", point.policy, format_estimate(point.x, metrics[0]->quantity),
                    format_estimate(point.y, metrics[1]->quantity), point.group);
    // Error bars of unpaired means would cover the other points, so only the tooltip has the intervals.
    canvas.draw_with_tooltip(tooltip, [&] { style.draw_marker(canvas, position); });
    annotations.draw_text(canvas, position, point.group);
    canvas.draw_text({position.x - 4, position.y - 6}, point.is_complete ? "" : "†", {Anchor::end});
  }
  if (!std::ranges::all_of(points, &TradeOffPoint::is_complete)) {
    append_incomplete_note(canvas);
  }
  return canvas;
}

} // namespace schedlab::figure
