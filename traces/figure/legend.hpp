#pragma once

#include "traces/figure/canvas.hpp"

#include <functional>

namespace schedlab::figure {

// The colour, marker and dash of one of a chart's series. Any two of the first 11 differ in their markers, so that they
// are distinguishable without colour, and no two of the first 110 have both the same colour and the same marker.
class SeriesStyle {
public:
  explicit SeriesStyle(std::size_t index) : index_(index) {}

  const char* get_colour() const;
  Paint get_line_paint() const;
  void draw_marker(Canvas& canvas, Point centre) const;

private:
  std::size_t index_;
};

struct LegendEntry {
  std::string text;
  std::function<void(Canvas&, Point centre)> draw_symbol;
  double symbol_width = 10;
};

LegendEntry make_swatch_entry(std::string text, Paint paint);
LegendEntry make_line_entry(std::string text, Paint paint);
LegendEntry make_series_entry(std::string text, SeriesStyle style, bool has_line = true);

// Draws `entries` centred at the bottom of `canvas`, in as few rows as fit, and extends the canvas by them.
void append_legend(Canvas& canvas, const std::vector<LegendEntry>& entries);
// Likewise draws `text`, broken into lines at its spaces. An empty text takes no space.
void append_paragraph(Canvas& canvas, const std::string& text, const Font& font);

} // namespace schedlab::figure
