#include "experiments/results/figures/layout.hpp"

#include "experiments/results/pairing.hpp"
#include "experiments/results/titles.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

namespace schedlab::figure {

std::vector<std::string> list_policy_labels(const PairedResults& paired) {
  std::vector<std::string> labels;
  std::ranges::transform(paired.get_policies(), std::back_inserter(labels), &PolicyVersion::label);
  std::ranges::sort(labels, is_naturally_less);
  return labels;
}

Canvas make_canvas(const FigureOptions& options) {
  Canvas canvas(options.width);
  append_paragraph(canvas, options.title, {.is_bold = true});
  return canvas;
}

void require_panel_count(std::size_t count) {
  if (count > max_panel_count) {
    throw InputError(fmt::format("a figure of {} panels is above the limit of {}; select fewer results with --where",
                                 count, max_panel_count));
  }
}

std::vector<Box> append_panels(Canvas& canvas, const std::vector<std::string>& titles, const FigureOptions& options,
                               double min_panel_width) {
  constexpr double gap = 12;
  require_panel_count(titles.size());
  const auto count = static_cast<double>(std::max<std::size_t>(titles.size(), 1));
  const double row_count = std::ceil(count / std::max(1.0, std::floor(canvas.width / min_panel_width)));
  const auto column_count = static_cast<std::size_t>(std::ceil(count / row_count));
  const double width = (canvas.width + gap) / static_cast<double>(column_count) - gap;
  const double height = options.panel_height > 0 ? options.panel_height : std::clamp(0.62 * width, 190.0, 340.0);
  const double title_height = titles.size() > 1 ? line_height + 2 : 0;
  std::vector<Box> boxes;
  boxes.reserve(titles.size());
  for (const std::string& title : titles) {
    const std::size_t column = boxes.size() % column_count;
    canvas.height += column == 0 ? title_height + height : 0;
    const double left = static_cast<double>(column) * (width + gap);
    boxes.push_back({left, canvas.height - height, left + width, canvas.height});
    if (titles.size() > 1) {
      canvas.draw_text({left + width / 2, boxes.back().top - 6}, shorten_text(title, width / 1.08),
                       {.anchor = Anchor::middle, .is_bold = true});
    }
  }
  return boxes;
}

PolicyStyles::PolicyStyles(const std::vector<std::string>& labels, const FigureOptions& options) {
  std::set<std::size_t> used_indices;
  for (const std::string& label : std::set(labels.begin(), labels.end())) {
    if (const auto known = std::ranges::find(options.policies, label); known != options.policies.end()) {
      indices_[label] = static_cast<std::size_t>(known - options.policies.begin());
      used_indices.insert(indices_[label]);
    }
  }
  std::size_t free_index = 0;
  for (const std::string& label : labels) {
    while (used_indices.contains(free_index)) {
      ++free_index;
    }
    if (indices_.try_emplace(label, free_index).second) {
      used_indices.insert(free_index);
    }
  }
}

std::vector<LegendEntry> PolicyStyles::make_legend(bool has_lines) const {
  std::vector<LegendEntry> entries;
  entries.reserve(indices_.size());
  for (const auto& [label, index] : indices_) {
    entries.push_back(make_series_entry(label, SeriesStyle(index), has_lines));
  }
  std::ranges::sort(entries, is_naturally_less, &LegendEntry::text);
  return entries;
}

Axis make_estimate_axis(std::span<const Estimate> estimates, std::optional<double> reference,
                        double logarithmic_factor) {
  Axis axis{reference.value_or(estimates.empty() ? 0 : never), reference.value_or(0)};
  Interval extent{axis.low, axis.high};
  for (const Estimate& estimate : estimates) {
    axis.low = std::min(axis.low, estimate.value);
    axis.high = std::max(axis.high, estimate.value);
    const Interval interval = estimate.interval.value_or(Interval{estimate.value, estimate.value});
    extent = {std::min(extent.low, interval.low), std::max(extent.high, interval.high)};
  }
  axis.is_logarithmic = axis.low > 0 && axis.high >= logarithmic_factor * axis.low;
  // Values that nearly coincide leave a tenth of their size for the intervals.
  const double factor = axis.is_logarithmic ? std::clamp(axis.high / axis.low, 1.1, 2.0) : 1;
  const double margin = axis.is_logarithmic ? 0 : std::max(axis.high - axis.low, 0.1 * axis.high);
  axis.low = std::max({extent.low, axis.low / factor - margin, 0.0});
  axis.high = std::min(extent.high, axis.high * factor + margin);
  axis.add_margin(0.04);
  return axis;
}

void set_axis_title(Axis& axis, Quantity quantity, const std::string& title, const std::string& user_title) {
  const DisplayUnit unit = choose_display_unit(quantity, axis.high / 2);
  axis.unit_size = unit.size;
  axis.title = unit.append_to(user_title.empty() ? title : user_title);
}

void draw_interval(Canvas& canvas, const Axis& axis, bool is_vertical, double offset, Interval interval,
                   const std::string& colour) {
  const auto make_point = [&](double along, double across) {
    return is_vertical ? Point{offset + across, along} : Point{along, offset + across};
  };
  const Paint paint{colour, {}, 0.75};
  const double low = axis.get_position(interval.low);
  const double high = axis.get_position(interval.high);
  const bool is_low_clipped = interval.low < axis.low && axis.low > 0; // No metric is negative.
  if (std::abs(high - low) < 3 && !is_low_clipped && interval.high <= axis.high) {
    return; // The marker covers it.
  }
  canvas.draw_line(make_point(low, 0), make_point(high, 0), paint);
  const double direction = axis.to > axis.from ? 1 : -1;
  for (const auto& [end, inward] : {std::pair{low, is_low_clipped ? 5 * direction : 0.0},
                                    std::pair{high, interval.high > axis.high ? -5 * direction : 0.0}}) {
    canvas.draw_path({make_point(end + inward, -2.5), make_point(end, 0), make_point(end + inward, 2.5)}, paint);
  }
}

std::string format_estimate(const Estimate& estimate, Quantity quantity) {
  const NumberFormat format(quantity, std::array{estimate.value});
  const std::string value = format.format_with_unit(estimate.value);
  return estimate.interval ? fmt::format("{} ({} to {})", value, format.format_with_unit(estimate.interval.value().low),
                                         format.format_with_unit(estimate.interval.value().high))
                           : value;
}

std::string describe_incomplete_runs(const PolicySummary& summary) {
  std::vector<std::string> parts;
  for (const auto& [count, name] :
       {std::pair{summary.failed_count, "failed"}, std::pair{summary.missing_count, "missing"},
        std::pair{summary.null_count, "null"}}) {
    if (count != 0) {
      parts.push_back(fmt::format("{} {}", count, name));
    }
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void append_incomplete_note(Canvas& canvas) {
  append_paragraph(canvas, std::string(incomplete_note), {.size = small_font_size});
}

} // namespace schedlab::figure
