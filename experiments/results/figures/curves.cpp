#include "experiments/results/figures/layout.hpp"
#include "experiments/results/titles.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <numeric>

namespace schedlab::figure {
namespace {

const Paint bound_paint{grey, {}, 1, Dash::dotted};

// Returns the smallest gap between successive `values`, as a fraction of their range.
double compute_smallest_gap(std::vector<double> values, bool is_logarithmic) {
  std::ranges::transform(values, values.begin(),
                         [&](double value) { return is_logarithmic ? std::log(value) : value; });
  const double range = values.back() - values.front();
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  return *std::min_element(values.begin() + 1, values.end()) / range;
}

// Returns an axis with a tick for each of `columns`. Texts that are no quantities are evenly spaced, and quantities are
// on a logarithmic scale if that spaces them much more evenly.
Axis make_column_axis(std::span<const std::string> columns) {
  std::vector<double> values;
  std::ranges::transform(columns, std::back_inserter(values),
                         [](const auto& text) { return ValueOrder(text).quantity; });
  const bool is_numeric = values.back() < never && std::ranges::adjacent_find(values) == values.end();
  if (!is_numeric) {
    std::iota(values.begin(), values.end(), 1.0);
  }
  Axis axis{values.front(), values.back()};
  axis.is_logarithmic = values.size() > 2 && axis.low > 0 && axis.high >= 8 * axis.low &&
                        compute_smallest_gap(values, true) > 1.5 * compute_smallest_gap(values, false);
  for (std::size_t index = 0; index < columns.size(); ++index) {
    axis.ticks.push_back({values[index], columns[index]});
  }
  if (is_numeric) {
    axis.add_margin(0.04);
  } else {
    axis.low -= 0.5;
    axis.high += 0.5;
  }
  return axis;
}

class CurveChart {
public:
  CurveChart(const Pivot& pivot, const FigureOptions& options)
      : pivot_(pivot), options_(options), metric_(find_metric(pivot.options.metric)), canvas_(make_canvas(options)),
        first_column_(pivot.get_first_value_column()),
        has_levels_(first_column_ == 1 && pivot.key.starts_with("policy.")),
        has_bounds_(!pivot.is_relative && metric_.key == "makespan") {
    first_text_column_ = static_cast<std::size_t>(
        std::ranges::count_if(pivot.columns, [](const auto& text) { return ValueOrder(text).quantity < never; }));
    if (pivot.columns.size() < first_column_ + 2) {
      throw InputError(fmt::format("a curve needs at least 2 values of {}, but the results have {}", pivot.key,
                                   pivot.columns.size() - first_column_));
    }
  }

  Canvas draw_chart() && {
    std::vector<std::string> policies;
    std::ranges::transform(pivot_.rows, std::back_inserter(policies), &PivotRow::policy);
    const PolicyStyles styles(policies, options_);
    std::vector<LegendEntry> legend = styles.make_legend();
    if (has_bounds_) {
      legend.push_back(make_line_entry("Lower bound", bound_paint));
    }
    append_legend(canvas_, legend);
    const std::vector<std::string> row_titles = format_group_titles(pivot_.rows, pivot_.options.by);
    std::vector<std::span<const PivotRow>> panels;
    std::vector<std::string> titles;
    for (std::size_t index = 0; index < pivot_.rows.size(); ++index) {
      if (panels.empty() || !pivot_.rows[index].is_in_group_of(panels.back().front())) {
        panels.emplace_back(&pivot_.rows[index], 0);
        titles.push_back(row_titles[index]);
      }
      panels.back() = {panels.back().data(), panels.back().size() + 1};
    }
    const std::vector<Box> boxes = append_panels(canvas_, titles, options_);
    for (std::size_t index = 0; index < panels.size(); ++index) {
      draw_panel(panels[index], boxes[index], styles);
    }
    if (has_incomplete_cell_) {
      append_incomplete_note(canvas_);
    }
    if (first_column_ == 1 && !has_levels_) {
      append_paragraph(canvas_, fmt::format("The runs without a value of {} are not shown.", pivot_.key),
                       {.size = small_font_size});
    }
    return std::move(canvas_);
  }

private:
  Quantity get_quantity() const { return pivot_.is_relative ? Quantity::ratio : metric_.quantity; }

  void draw_panel(std::span<const PivotRow> rows, Box box, const PolicyStyles& styles) {
    std::vector<Estimate> estimates;
    std::vector<Seconds> bounds(pivot_.columns.size(), never);
    for (const PivotRow& row : rows) {
      for (std::size_t column = has_levels_ ? 0 : first_column_; column < row.cells.size(); ++column) {
        if (const PivotCell& cell = row.cells[column]; cell.estimate) {
          estimates.push_back(options_.has_intervals ? cell.estimate.value() : Estimate{cell.estimate.value().value});
          const Seconds bound = cell.summary.value().lower_bound.value_or(0);
          bounds[column] = has_bounds_ && bound > 0 ? std::min(bounds[column], bound) : never;
        }
      }
    }
    for (const Seconds bound : bounds) {
      if (bound < never) {
        estimates.push_back({bound});
      }
    }
    Axis x = make_column_axis(std::span(pivot_.columns).subspan(first_column_));
    x.title = options_.x_title.empty() ? format_key_title(pivot_.key) : options_.x_title;
    Axis y = make_estimate_axis(estimates, pivot_.is_relative ? std::optional(1.0) : std::nullopt,
                                get_quantity() == Quantity::ratio ? 5.5 : 20);
    set_axis_title(y, get_quantity(), format_metric_title(metric_, pivot_.is_relative, list_baselines(rows)),
                   options_.y_title);
    draw_axes(canvas_, box, x, y);
    std::vector<Point> bound_points;
    for (std::size_t column = first_column_; column < bounds.size(); ++column) {
      if (bounds[column] < never) {
        bound_points.push_back({x.get_position(x.ticks[column - first_column_].value), y.get_position(bounds[column])});
      }
    }
    canvas_.draw_path(std::move(bound_points), bound_paint);
    for (const PivotRow& row : rows) {
      draw_row(row, x, y, styles.get_style(row.policy));
    }
  }

  void draw_row(const PivotRow& row, const Axis& x, const Axis& y, SeriesStyle style) {
    const auto get_point = [&](std::size_t column) {
      return Point{column < first_column_ ? x.to : x.get_position(x.ticks[column - first_column_].value),
                   y.get_position(row.cells[column].estimate.value().value)};
    };
    std::vector<std::size_t> columns;
    std::vector<Point> points;
    if (has_levels_ && row.cells[0].estimate) {
      canvas_.draw_line({x.from, get_point(0).y}, get_point(0), style.get_line_paint());
      columns.push_back(0);
    }
    for (std::size_t column = first_column_; column < row.cells.size(); ++column) {
      if (column == first_text_column_) { // A line does not continue from the quantities to a value such as `auto`.
        canvas_.draw_path(std::exchange(points, {}), style.get_line_paint());
      }
      if (row.cells[column].estimate) {
        columns.push_back(column);
        points.push_back(get_point(column));
      } else if (row.cells[column].summary) { // A line does not bridge a value at which every run failed.
        canvas_.draw_path(std::exchange(points, {}), style.get_line_paint());
      }
    }
    canvas_.draw_path(std::move(points), style.get_line_paint());
    for (const std::size_t column : columns) {
      const Estimate& estimate = row.cells[column].estimate.value();
      const PolicySummary& summary = row.cells[column].summary.value();
      const Point point = get_point(column);
      const std::string tooltip = fmt::format(
          "{}\n{}={}\n{}\n{}", summary.policy, pivot_.key, column < first_column_ ? "-" : pivot_.columns[column],
          format_estimate(estimate, get_quantity()), describe_incomplete_runs(summary));
      canvas_.draw_with_tooltip(tooltip, [&] {
        if (estimate.interval && options_.has_intervals) {
          draw_interval(canvas_, y, true, point.x, estimate.interval.value(), style.get_colour());
        }
        style.draw_marker(canvas_, point);
      });
      if (!summary.is_complete()) {
        has_incomplete_cell_ = true;
        canvas_.draw_text({point.x + 4, point.y - 6}, "†", {.colour = style.get_colour()});
      }
    }
  }

  const Pivot& pivot_;
  const FigureOptions& options_;
  const Metric& metric_;
  Canvas canvas_;
  std::size_t first_column_; // 1 if the first column holds the runs without a value of the key.
  bool has_levels_;          // Whether that column is drawn as level lines.
  bool has_bounds_;
  std::size_t first_text_column_; // The columns before it are quantities.
  bool has_incomplete_cell_ = false;
};

} // namespace

Canvas draw_curves(const Pivot& pivot, const FigureOptions& options) { return CurveChart(pivot, options).draw_chart(); }

} // namespace schedlab::figure
