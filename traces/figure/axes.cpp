#include "traces/figure/axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace schedlab::figure {
namespace {

constexpr double tick_length = 4;

std::string format_tick(double value, int decimal_count) {
  const std::string text = std::abs(value) >= 1e7 || decimal_count > 9
                               ? fmt::format("{:.9g}", std::abs(value))
                               : fmt::format("{:.{}f}", std::abs(value), std::max(decimal_count, 0));
  return value < 0 ? "−" + text : text;
}

int count_decimals(double step) { return -static_cast<int>(std::floor(std::log10(step) + 1e-9)); }

std::vector<Tick> make_linear_ticks(double low, double high, double max_count) {
  const double min_step = (high - low) / max_count;
  const double decade = std::pow(10, std::floor(std::log10(min_step)));
  const double step = decade * (min_step <= 1.2 * decade   ? 1
                                : min_step <= 2.5 * decade ? 2
                                : min_step <= 6 * decade   ? 5
                                                           : 10);
  std::vector<Tick> ticks;
  const double first = std::ceil(low / step - 1e-9);
  for (int index = 0; index < 100 && (first + index) * step <= high + 1e-9 * step; ++index) {
    ticks.push_back({(first + index) * step, format_tick((first + index) * step, count_decimals(step))});
  }
  return ticks;
}

std::vector<Tick> make_logarithmic_ticks(double low, double high, double max_count) {
  const double decade_count = std::log10(high / low);
  const int stride = static_cast<int>(std::ceil(decade_count / max_count));
  const std::vector<double> factors = decade_count < 1.3 && max_count > 5 ? std::vector{1.0, 2.0, 3.0, 5.0}
                                      : decade_count < 2 || 3 * decade_count < 1.3 * max_count
                                          ? std::vector{1.0, 2.0, 5.0}
                                          : std::vector{1.0};
  std::vector<Tick> ticks;
  for (int power = stride * static_cast<int>(std::floor(std::log10(low) / stride)); power <= std::log10(high);
       power += stride) {
    for (const double factor : factors) {
      if (const double value = factor * std::pow(10, power); value >= low * (1 - 1e-9) && value <= high * (1 + 1e-9)) {
        ticks.push_back({value, format_tick(value, -power)});
      }
    }
  }
  return ticks;
}

} // namespace

double Axis::get_position(double value) const {
  value = std::clamp(value, low, high);
  return std::lerp(from, to,
                   is_logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low));
}

void Axis::add_margin(double fraction) {
  if (!(high - low > 1e-9 * std::abs(high))) {
    const double margin = high == 0 ? 1 : 0.05 * std::abs(high);
    low -= low == 0 ? 0 : margin;
    high += margin;
  } else if (is_logarithmic) {
    const double factor = std::pow(high / low, fraction);
    low /= factor;
    high *= factor;
  } else {
    const double margin = (high - low) * fraction;
    low = low < 0 ? low - margin : std::max(low - margin, 0.0);
    high += margin;
  }
}

void Axis::set_positions(double from_position, double to_position, double tick_spacing) {
  from = from_position;
  to = to_position;
  if (ticks.empty()) {
    const double max_count = std::clamp(std::abs(to - from) / tick_spacing, 3.0, 10.0);
    ticks = (is_logarithmic && high > 5 * low ? make_logarithmic_ticks
                                              : make_linear_ticks)(low / unit_size, high / unit_size, max_count);
    for (Tick& tick : ticks) {
      tick.value *= unit_size;
    }
  }
}

void draw_bottom_axis(Canvas& canvas, const Axis& axis, double top, double bottom) {
  double free_x = -line_height;
  for (const Tick& tick : axis.ticks) {
    const double x = axis.get_position(tick.value);
    if (top < bottom) {
      canvas.draw_line({x, top}, {x, bottom}, {light_grey, {}, 0.75});
    }
    canvas.draw_line({x, bottom}, {x, bottom + tick_length}, {black, {}, 0.75});
    const double half_width = estimate_text_width(tick.text) / 2;
    if (const double centre = std::min(x, canvas.width - half_width); centre - half_width >= free_x) {
      canvas.draw_text({centre, bottom + 12}, tick.text, {Anchor::middle});
      free_x = centre + half_width + 4;
    }
  }
  canvas.draw_line({axis.from, bottom}, {axis.to, bottom}, {black, {}, 0.75});
  const std::string title = shorten_text(axis.title, canvas.width);
  const double half_width = std::min(estimate_text_width(title), canvas.width) / 2;
  canvas.draw_text({std::clamp((axis.from + axis.to) / 2, half_width, canvas.width - half_width), bottom + 28}, title,
                   {Anchor::middle});
}

void draw_axes(Canvas& canvas, Box box, Axis& x, Axis& y) {
  constexpr double vertical_tick_spacing = 32;
  y.set_positions(box.bottom - bottom_axis_height, box.top + 6, vertical_tick_spacing);
  double text_width = 0;
  for (const Tick& tick : y.ticks) {
    text_width = std::max(text_width, estimate_text_width(tick.text));
  }
  x.set_positions(box.left + line_height + text_width + 10, box.right - 6, horizontal_tick_spacing);
  for (const Tick& tick : y.ticks) {
    const double position = y.get_position(tick.value);
    canvas.draw_line({x.from, position}, {x.to, position}, {light_grey, {}, 0.75});
    canvas.draw_line({x.from - tick_length, position}, {x.from, position}, {black, {}, 0.75});
    canvas.draw_text({x.from - 7, position}, tick.text, {Anchor::end});
  }
  draw_bottom_axis(canvas, x, y.to, y.from);
  canvas.draw_line({x.from, y.from}, {x.from, y.to}, {black, {}, 0.75});
  // A long title may extend beside the horizontal axis's texts.
  const std::string title = shorten_text(y.title, 1.15 * (box.bottom - box.top));
  const double centre = std::max((y.from + y.to) / 2, box.top + 0.45 * estimate_text_width(title));
  canvas.draw_text({box.left + 6, centre}, title, {.anchor = Anchor::middle, .is_vertical = true});
}

} // namespace schedlab::figure
