#pragma once

#include "traces/figure/canvas.hpp"

namespace schedlab::figure {

struct Tick {
  double value;
  std::string text;
};

// Maps the values from `low` to `high` to the positions from `from` to `to`.
struct Axis {
  double low = 0;
  double high = 1;
  bool is_logarithmic = false;
  std::string title{};
  double unit_size = 1;      // It divides the values in generated ticks.
  std::vector<Tick> ticks{}; // If this is empty, set_positions() generates them.
  double from = 0;
  double to = 1;

  // Returns the position of `value`, or of the nearest end of the axis.
  double get_position(double value) const;
  // Widens the range by `fraction` at both ends, but not across 0. An empty range becomes a small one.
  void add_margin(double fraction);
  // Generated ticks are about `tick_spacing` apart.
  void set_positions(double from_position, double to_position, double tick_spacing);
};

struct Box {
  double left;
  double top;
  double right;
  double bottom;
};

// The space that the ticks and the title of a horizontal axis take.
inline constexpr double bottom_axis_height = 38;
inline constexpr double horizontal_tick_spacing = 60;

// Draws `axis` at the height `bottom`, with grid lines up to `top`. It omits a tick's text if that would overlap.
void draw_bottom_axis(Canvas& canvas, const Axis& axis, double top, double bottom);
// Positions the two axes so that they fill `box` together with their texts, and draws them with a grid.
void draw_axes(Canvas& canvas, Box box, Axis& x, Axis& y);

} // namespace schedlab::figure
