#include "experiments/results/figures/layout.hpp"
#include "experiments/results/titles.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab::figure {
namespace {

// Both scales are legible with the common forms of colour blindness. The first is viridis, from light to dark.
constexpr std::array sequential_colours{"#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"};
constexpr std::array diverging_colours{"#b35806", "#f1a340", "#f7f7f7", "#67a9cf", "#2166ac"};

std::string format_cell_label(const std::string& value) { return value.empty() ? "not set" : value; }

class HeatMaps {
public:
  HeatMaps(const Pivot& pivot, const FigureOptions& options)
      : pivot_(pivot), options_(options), metric_(find_metric(pivot.options.metric)),
        quantity_(pivot.is_relative ? Quantity::ratio : metric_.quantity), canvas_(make_canvas(options)) {
    const auto outer_keys = std::span(pivot.options.by).first(pivot.options.by.size() - 1);
    const std::vector<std::string> group_titles = format_group_titles(pivot.rows, outer_keys);
    const bool has_groups =
        std::ranges::any_of(group_titles, [&](const auto& title) { return title != group_titles[0]; });
    for (std::size_t index = 0; index < pivot.rows.size(); ++index) {
      const PivotRow& row = pivot.rows[index];
      if (pivot.is_relative && row.policy == row.baseline) {
        continue;
      }
      const std::string title = has_groups ? fmt::format("{}, {}", row.policy, group_titles[index]) : row.policy;
      const auto panel = static_cast<std::size_t>(std::ranges::find(titles_, title) - titles_.begin());
      if (panel == titles_.size()) {
        titles_.push_back(title);
        panels_.emplace_back();
        require_panel_count(panels_.size());
      }
      panels_[panel].push_back(&row);
      for (const PivotCell& cell : row.cells) {
        if (cell.estimate) {
          values_.push_back(cell.estimate.value().value);
        }
      }
    }
    if (values_.empty()) {
      throw InputError("the heat map has no value: no completed run is left, other than the baseline's");
    }
  }

  Canvas draw_chart() && {
    const auto [low, high] = std::ranges::minmax(values_);
    const double factor = std::max({high, 1 / low, 1.001});
    scale_ = pivot_.is_relative ? Axis{1 / factor, factor, true} : Axis{low, high, low > 0 && high >= 20 * low};
    scale_.add_margin(0);
    const NumberFormat format(quantity_, values_);
    const std::vector<Box> boxes = append_panels(canvas_, titles_, options_,
                                                 std::max(220.0, 70 + 38 * static_cast<double>(pivot_.columns.size())));
    for (std::size_t index = 0; index < boxes.size(); ++index) {
      draw_panel(panels_[index], boxes[index], format);
    }
    append_colour_bar(format);
    if (has_incomplete_cell_) {
      append_incomplete_note(canvas_);
    }
    return std::move(canvas_);
  }

private:
  std::string get_colour(double fraction) const {
    const auto& colours = pivot_.is_relative ? diverging_colours : sequential_colours;
    const double position = fraction * static_cast<double>(colours.size() - 1);
    const std::size_t index = std::min(static_cast<std::size_t>(position), colours.size() - 2);
    return mix_colours(colours.at(index), colours.at(index + 1), position - static_cast<double>(index));
  }

  template <class Values> static Axis make_cell_axis(const Values& values, std::string title) {
    Axis axis{0, static_cast<double>(values.size()), false, std::move(title)};
    for (const std::string& value : values) {
      axis.ticks.push_back({static_cast<double>(axis.ticks.size()) + 0.5, format_cell_label(value)});
    }
    return axis;
  }

  void draw_panel(const std::vector<const PivotRow*>& rows, Box box, const NumberFormat& format) {
    const std::string& row_key = pivot_.options.by.back();
    std::vector<std::string> row_values;
    std::ranges::transform(rows, std::back_inserter(row_values),
                           [](const PivotRow* row) { return row->values.back(); });
    Axis x = make_cell_axis(pivot_.columns, options_.x_title.empty() ? format_key_title(pivot_.key) : options_.x_title);
    Axis y = make_cell_axis(row_values, options_.y_title.empty() ? format_key_title(row_key) : options_.y_title);
    draw_axes(canvas_, box, x, y);
    const Point size{(x.to - x.from) / x.high, (y.from - y.to) / y.high};
    const auto can_fit_label = [&](double value) {
      return estimate_text_width(format.format_number(value), small_font_size) + 2 < size.x;
    };
    const bool has_texts = size.y > small_font_size && std::ranges::all_of(values_, can_fit_label);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t column = 0; column < pivot_.columns.size(); ++column) {
        const PivotCell& cell = rows[row]->cells[column];
        const Point centre{x.get_position(x.ticks[column].value), y.get_position(y.ticks[row].value)};
        const std::string colour = cell.estimate ? get_colour(scale_.get_position(cell.estimate.value().value)) : white;
        std::string text = !cell.estimate ? "-" : has_texts ? format.format_number(cell.estimate.value().value) : "";
        if (cell.summary && !cell.summary.value().is_complete()) {
          has_incomplete_cell_ = true;
          text += "†";
        }
        const std::string tooltip =
            fmt::format("{}={}, {}={}\n{}", pivot_.key, x.ticks[column].text, row_key, y.ticks[row].text,
                        cell.estimate ? format_estimate(cell.estimate.value(), quantity_) : "no value");
        canvas_.draw_with_tooltip(tooltip, [&] {
          canvas_.draw_rectangle({centre.x - size.x / 2, centre.y - size.y / 2}, size, {white, colour, 0.75});
          canvas_.draw_text(centre, text, {Anchor::middle, small_font_size, choose_text_colour(colour)});
        });
      }
    }
  }

  void append_colour_bar(const NumberFormat& format) {
    constexpr int step_count = 48;
    Axis bar = scale_;
    bar.unit_size = format.unit.size;
    bar.title = format.unit.append_to(format_metric_title(metric_, pivot_.is_relative, list_baselines(pivot_.rows)));
    if (titles_.size() == 1) {
      bar.title = fmt::format("{}: {}", titles_[0], start_in_lower_case(bar.title));
    }
    const double width = std::min(canvas_.width - 60, 320.0);
    bar.set_positions((canvas_.width - width) / 2, (canvas_.width + width) / 2, horizontal_tick_spacing);
    const double top = canvas_.height + 4;
    for (int step = 0; step < step_count; ++step) { // Each covers the rest, which leaves no seams.
      const double left = std::lerp(bar.from, bar.to, 1.0 * step / step_count);
      canvas_.draw_rectangle({left, top}, {bar.to - left, 9}, {{}, get_colour((step + 0.5) / step_count)});
    }
    draw_bottom_axis(canvas_, bar, top + 9, top + 9);
    canvas_.height = top + 9 + bottom_axis_height;
  }

  const Pivot& pivot_;
  const FigureOptions& options_;
  const Metric& metric_;
  Quantity quantity_;
  Canvas canvas_;
  std::vector<std::string> titles_;
  std::vector<std::vector<const PivotRow*>> panels_;
  std::vector<double> values_;
  Axis scale_; // It maps a value to its fraction of the colour scale.
  bool has_incomplete_cell_ = false;
};

} // namespace

Canvas draw_heat_maps(const Pivot& pivot, const FigureOptions& options) {
  return HeatMaps(pivot, options).draw_chart();
}

} // namespace schedlab::figure
