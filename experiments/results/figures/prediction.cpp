#include "experiments/results/figures/layout.hpp"
#include "experiments/results/pairing.hpp"
#include "experiments/results/titles.hpp"
#include "experiments/results/variation.hpp"

#include <fmt/format.h>

namespace schedlab::figure {

std::vector<Prediction> list_predictions(const PairedResults& paired, const CompareOptions& comparison) {
  if (!std::ranges::contains(paired.get_results(), BackendKind::real, &Result::backend)) {
    return {};
  }
  CompareOptions options{.by = {"workload", "machine"}, .confidence = comparison.confidence};
  std::ranges::copy_if(list_varying_settings(paired.get_results()), std::back_inserter(options.by),
                       [](const std::string& key) { return !key.starts_with("duration"); });
  std::map<std::pair<std::string, std::string>, Seconds> simulated_makespans;
  std::vector<Prediction> predictions;
  for (const ComparisonGroup& group : compare(paired, options).groups) { // Simulations come first.
    const std::string label = format_group_title(group.backend, options.by, group.values, group.version, false);
    for (const PolicySummary& policy : group.policies) {
      if (!policy.makespan || policy.makespan.value().value <= 0) {
        continue;
      }
      if (group.backend == BackendKind::sim) {
        simulated_makespans[{label, policy.policy}] = policy.makespan.value().value;
      } else if (const auto found = simulated_makespans.find({label, policy.policy});
                 found != simulated_makespans.end()) {
        predictions.push_back({label, policy.policy, policy.makespan.value(), found->second});
      }
    }
  }
  return predictions;
}

Canvas draw_predictions(std::span<const Prediction> predictions, const FigureOptions& options) {
  constexpr double tolerance = 0.05;
  const Paint band_paint{{}, "#e3eef5"};
  const auto get_error = [](const Prediction& prediction) { return prediction.simulated / prediction.real.value - 1; };
  std::vector<std::string> policies;
  std::vector<double> errors;
  Axis x{never, 0, true};
  for (const Prediction& prediction : predictions) {
    policies.push_back(prediction.policy);
    errors.push_back(std::abs(get_error(prediction)));
    x.low = std::min({x.low, prediction.real.value / 1.2, prediction.simulated / 1.2});
    x.high = std::max({x.high, prediction.real.value * 1.2, prediction.simulated * 1.2});
  }
  std::ranges::sort(errors);
  const double median = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2;
  Canvas canvas = make_canvas(options);
  append_paragraph(canvas,
                   fmt::format("{} {}: median error {:.1f}%, largest {:.1f}%", errors.size(),
                               errors.size() == 1 ? "case" : "cases", 100 * median, 100 * errors.back()),
                   {});
  const PolicyStyles styles(policies, options);
  std::vector<LegendEntry> legend = styles.make_legend(false);
  legend.push_back(make_swatch_entry("Within 5%", band_paint));
  append_legend(canvas, legend);
  Axis y = x;
  set_axis_title(x, Quantity::time, "Real makespan", options.x_title);
  set_axis_title(y, Quantity::time, "Predicted makespan", options.y_title);
  Axis error_x = x;
  const double max_error = 1.15 * std::max(tolerance, errors.back());
  Axis error_y{-std::min(1.0, max_error), max_error};
  set_axis_title(error_y, Quantity::fraction, "Prediction error", {});
  const std::vector<Box> boxes = append_panels(canvas, {"", ""}, options);
  draw_axes(canvas, boxes[0], x, y);
  draw_axes(canvas, boxes[1], error_x, error_y);
  canvas.draw_rectangle(
      {error_x.from + 1, error_y.get_position(tolerance)},
      {error_x.to - error_x.from - 1, error_y.get_position(-tolerance) - error_y.get_position(tolerance)}, band_paint);
  canvas.draw_line({x.from, y.from}, {x.to, y.to}, {grey});
  canvas.draw_line({error_x.from, error_y.get_position(0)}, {error_x.to, error_y.get_position(0)}, {grey});
  for (const Prediction& prediction : predictions) {
    const SeriesStyle style = styles.get_style(prediction.policy);
    const std::string tooltip =
        fmt::format("{}\n{}\nreal {}\npredicted {}, {:+.1f}%", prediction.policy, prediction.label,
                    format_estimate(prediction.real, Quantity::time),
                    format_estimate({prediction.simulated}, Quantity::time), 100 * get_error(prediction));
    canvas.draw_with_tooltip(tooltip, [&] {
      const double height = y.get_position(prediction.simulated);
      if (prediction.real.interval) {
        draw_interval(canvas, x, false, height, prediction.real.interval.value(), style.get_colour());
      }
      style.draw_marker(canvas, {x.get_position(prediction.real.value), height});
      style.draw_marker(canvas,
                        {error_x.get_position(prediction.real.value), error_y.get_position(get_error(prediction))});
    });
  }
  return canvas;
}

} // namespace schedlab::figure
