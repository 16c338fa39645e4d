#include "experiments/results/figures/layout.hpp"
#include "experiments/results/titles.hpp"

#include <fmt/format.h>

namespace schedlab::figure {
namespace {

constexpr double policy_row_height = 18;
constexpr const char* bound_colour = "#d55e00";

// A chart with a row for each policy: its label, its mark on one axis, and its numbers.
class ComparisonChart {
public:
  ComparisonChart(std::span<const ComparisonGroup> groups, const CompareOptions& comparison, bool is_relative,
                  const FigureOptions& options)
      : groups_(groups), comparison_(comparison), metric_(find_metric(comparison.metric)), is_relative_(is_relative),
        has_bounds_(!is_relative && metric_.key == "makespan"), canvas_(make_canvas(options)) {
    std::vector<Estimate> estimates;
    for (const ComparisonGroup& group : groups) {
      for (const PolicySummary& policy : group.policies) {
        if (const std::optional<Estimate>& estimate = get_estimate(policy)) {
          estimates.push_back(estimate.value());
          values_.push_back(estimate.value().value);
        }
      }
    }
    axis_ = make_estimate_axis(estimates, is_relative ? 1 : 0, is_relative ? 1 : never);
    set_axis_title(axis_, is_relative ? Quantity::ratio : metric_.quantity,
                   format_metric_title(metric_, is_relative, list_baselines(groups)), options.x_title);
  }

  Canvas draw_chart() && {
    const NumberFormat format(metric_.quantity, values_);
    double label_width = 0;
    std::array<double, 2> column_widths{};
    const bool is_wide = canvas_.width > 500;
    const std::array<std::string, 2> headers{
        is_relative_ && is_wide ? fmt::format("mean and {:g}% interval", 100 * comparison_.confidence) : "",
        is_relative_ ? "win/tie/loss" : ""};
    const auto widen_columns = [&](const std::array<std::string, 2>& texts) {
      for (std::size_t column = 0; column < texts.size(); ++column) {
        const double width = texts.at(column).empty() ? 0 : estimate_text_width(texts.at(column)) + 10;
        column_widths.at(column) = std::max(column_widths.at(column), width);
      }
    };
    const auto draw_columns = [&](const std::array<std::string, 2>& texts, double y, const char* colour) {
      canvas_.draw_text({canvas_.width - column_widths[1], y}, texts[0], {.anchor = Anchor::end, .colour = colour});
      canvas_.draw_text({canvas_.width, y}, texts[1], {.anchor = Anchor::end, .colour = colour});
    };
    widen_columns(headers);
    for (const ComparisonGroup& group : groups_) {
      for (const PolicySummary& policy : group.policies) {
        label_width = std::max(label_width, estimate_text_width(policy.policy));
        widen_columns(format_columns(group, policy, format, is_wide));
      }
    }
    label_width = std::min(label_width, 0.35 * canvas_.width);
    const double left = label_width + 8;
    axis_.set_positions(left, std::max(left + 40, canvas_.width - column_widths[0] - column_widths[1] - 4),
                        horizontal_tick_spacing);
    if (is_relative_) {
      canvas_.height += line_height;
      draw_columns(headers, canvas_.height - line_height / 2, grey);
    }
    const double top = canvas_.height;
    std::size_t row_count = groups_.size() > 1 ? groups_.size() : 0;
    for (const ComparisonGroup& group : groups_) {
      row_count += group.policies.size();
    }
    const double bottom = top + policy_row_height * static_cast<double>(row_count) + 2;
    draw_bottom_axis(canvas_, axis_, top, bottom);
    const double reference = axis_.get_position(is_relative_ ? 1 : 0);
    canvas_.draw_line({reference, top}, {reference, bottom}, {black, {}, 0.75});
    const std::vector<std::string> titles = format_group_titles(groups_, comparison_.by);
    double y = top - policy_row_height / 2;
    bool is_complete = true;
    for (std::size_t index = 0; index < groups_.size(); ++index) {
      if (groups_.size() > 1) {
        y += policy_row_height;
        canvas_.draw_rectangle({0, y - policy_row_height / 2}, {canvas_.width, policy_row_height}, {{}, "#f2f2f2"});
        canvas_.draw_text({0, y}, shorten_text(titles[index], canvas_.width / 1.08), {.is_bold = true});
      }
      for (const PolicySummary& policy : groups_[index].policies) {
        y += policy_row_height;
        is_complete = is_complete && policy.is_complete();
        canvas_.draw_with_tooltip(format_tooltip(policy), [&] {
          canvas_.draw_text({label_width, y}, shorten_text(policy.policy, label_width), {Anchor::end});
          draw_mark(policy, y);
          draw_columns(format_columns(groups_[index], policy, format, is_wide), y, black);
        });
      }
    }
    canvas_.height = bottom + bottom_axis_height;
    if (has_bounds_) {
      append_legend(canvas_, {{"Lower bound", draw_bound, 2}});
    }
    if (!is_complete) {
      append_incomplete_note(canvas_);
    }
    return std::move(canvas_);
  }

private:
  const std::optional<Estimate>& get_estimate(const PolicySummary& policy) const {
    return is_relative_ ? policy.speedup : policy.mean;
  }

  std::array<std::string, 2> format_columns(const ComparisonGroup& group, const PolicySummary& policy,
                                            const NumberFormat& format, bool has_interval) const {
    const std::optional<Estimate>& estimate = get_estimate(policy);
    const std::string mark = policy.is_complete() ? "" : "†";
    if (!is_relative_) {
      return {(estimate ? format.format_with_unit(estimate.value().value) : "-") + mark, ""};
    }
    if (policy.policy == group.baseline) {
      return {"baseline" + mark, ""};
    }
    std::string text = estimate ? format_ratio(estimate.value()) : "-";
    if (has_interval && estimate && estimate.value().interval) {
      text += ' ' + format_ratio_interval(estimate.value());
    }
    return {text + mark, fmt::format("{}/{}/{}", policy.wins, policy.ties, policy.losses)};
  }

  std::string format_tooltip(const PolicySummary& policy) const {
    return fmt::format("{}\n{}\n{} runs{}", policy.policy,
                       policy.mean ? format_estimate(policy.mean.value(), metric_.quantity) : "no value",
                       policy.run_count, policy.is_complete() ? "" : ": " + describe_incomplete_runs(policy));
  }

  static void draw_bound(Canvas& canvas, Point centre) {
    canvas.draw_line({centre.x, centre.y - 7}, {centre.x, centre.y + 7}, {bound_colour, {}, 2});
  }

  void draw_mark(const PolicySummary& policy, double y) {
    if (!get_estimate(policy)) {
      return;
    }
    const Estimate& estimate = get_estimate(policy).value();
    const double x = axis_.get_position(estimate.value);
    const double origin = axis_.get_position(is_relative_ ? 1 : 0);
    const char* colour = !policy.is_complete() ? "#c4c4c4" : is_relative_ && x < origin ? "#f0c27a" : "#8ec6ea";
    canvas_.draw_rectangle({std::min(x, origin), y - 6}, {std::abs(x - origin), 12}, {{}, colour});
    if (estimate.interval) {
      draw_interval(canvas_, axis_, false, y, estimate.interval.value(), black);
    }
    if (is_relative_) {
      canvas_.draw_circle({x, y}, 2.2, {{}, black});
    }
    if (has_bounds_ && policy.lower_bound > 0) {
      draw_bound(canvas_, {axis_.get_position(policy.lower_bound.value()), y});
    }
  }

  std::span<const ComparisonGroup> groups_;
  const CompareOptions& comparison_;
  const Metric& metric_;
  bool is_relative_;
  bool has_bounds_;
  Canvas canvas_;
  Axis axis_;
  std::vector<double> values_;
};

} // namespace

Canvas draw_comparison(std::span<const ComparisonGroup> groups, const CompareOptions& comparison, bool is_relative,
                       const FigureOptions& options) {
  require_panel_count(groups.size());
  return ComparisonChart(groups, comparison, is_relative, options).draw_chart();
}

} // namespace schedlab::figure
