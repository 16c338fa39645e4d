#include "traces/figure/legend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <sstream>

namespace schedlab::figure {
namespace {

// A regular polygon, or a circle if it has no corners. A cross joins the opposite corners.
struct MarkerShape {
  enum class Kind : std::uint8_t { filled, hollow, cross };

  Kind kind;
  int corner_count;
  double rotation; // In degrees, from a corner at the top.
  double radius;
};

constexpr std::array<MarkerShape, 11> marker_shapes{{{MarkerShape::Kind::filled, 0, 0, 3.1},
                                                     {MarkerShape::Kind::hollow, 4, 45, 4},
                                                     {MarkerShape::Kind::filled, 3, 0, 4.3},
                                                     {MarkerShape::Kind::hollow, 4, 0, 4.1},
                                                     {MarkerShape::Kind::filled, 4, 45, 3.9},
                                                     {MarkerShape::Kind::cross, 4, 45, 4.3},
                                                     {MarkerShape::Kind::filled, 3, 180, 4.3},
                                                     {MarkerShape::Kind::hollow, 0, 0, 3.1},
                                                     {MarkerShape::Kind::filled, 4, 0, 4.1},
                                                     {MarkerShape::Kind::cross, 4, 0, 4.3},
                                                     {MarkerShape::Kind::hollow, 3, 0, 4.3}}};

// Okabe and Ito's colours without yellow, which is too faint for a line, and three of Paul Tol's.
constexpr std::array series_colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                    "#1a1a1a", "#56b4e9", "#882255", "#999933", "#332288"};

constexpr double line_symbol_width = 24;

} // namespace

const char* SeriesStyle::get_colour() const { return series_colours.at(index_ % series_colours.size()); }

Paint SeriesStyle::get_line_paint() const { return {get_colour(), {}, 1.3, static_cast<Dash>(index_ % 4)}; }

void SeriesStyle::draw_marker(Canvas& canvas, Point centre) const {
  const MarkerShape& shape = marker_shapes.at(index_ % marker_shapes.size());
  const Paint paint = shape.kind == MarkerShape::Kind::filled
                          ? Paint{{}, get_colour()}
                          : Paint{get_colour(), {}, 1.1}; // A hollow marker hides no other.
  std::vector<Point> corners;
  corners.reserve(static_cast<std::size_t>(shape.corner_count));
  for (int corner = 0; corner < shape.corner_count; ++corner) {
    const double angle = (shape.rotation + 360.0 * corner / shape.corner_count) * std::numbers::pi / 180;
    corners.push_back({centre.x + shape.radius * std::sin(angle), centre.y - shape.radius * std::cos(angle)});
  }
  if (corners.empty()) {
    canvas.draw_circle(centre, shape.radius, paint);
  } else if (shape.kind == MarkerShape::Kind::cross) {
    canvas.draw_line(corners[0], corners[2], {get_colour(), {}, 1.3});
    canvas.draw_line(corners[1], corners[3], {get_colour(), {}, 1.3});
  } else {
    if (shape.kind == MarkerShape::Kind::hollow) {
      corners.insert(corners.end(), {corners[0], corners[1]}); // This closes the path with a proper corner.
    }
    canvas.draw_path(std::move(corners), paint);
  }
}

LegendEntry make_swatch_entry(std::string text, Paint paint) {
  return {std::move(text), [paint = std::move(paint)](Canvas& canvas, Point centre) {
            canvas.draw_rectangle({centre.x - 5, centre.y - 5}, {10, 10}, paint);
          }};
}

LegendEntry make_line_entry(std::string text, Paint paint) {
  return {std::move(text),
          [paint = std::move(paint)](Canvas& canvas, Point centre) {
            canvas.draw_line({centre.x - line_symbol_width / 2, centre.y}, {centre.x + line_symbol_width / 2, centre.y},
                             paint);
          },
          line_symbol_width};
}

LegendEntry make_series_entry(std::string text, SeriesStyle style, bool has_line) {
  return {std::move(text),
          [=](Canvas& canvas, Point centre) {
            if (has_line) {
              make_line_entry({}, style.get_line_paint()).draw_symbol(canvas, centre);
            }
            style.draw_marker(canvas, centre);
          },
          has_line ? line_symbol_width : 10};
}

void append_legend(Canvas& canvas, const std::vector<LegendEntry>& entries) {
  constexpr double gap = 10;
  constexpr double padding = 4;
  if (entries.empty()) {
    return;
  }
  std::size_t row_count = 0;
  std::vector<double> column_widths;
  const auto get_total_width = [&] { return std::accumulate(column_widths.begin(), column_widths.end(), -gap); };
  while (row_count == 0 || (get_total_width() > canvas.width && column_widths.size() > 1)) {
    ++row_count;
    column_widths.assign((entries.size() + row_count - 1) / row_count, 0);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      double& width = column_widths[index % column_widths.size()];
      width = std::max(width, entries[index].symbol_width + padding + estimate_text_width(entries[index].text) + gap);
    }
  }
  double x = 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const LegendEntry& entry = entries[index];
    if (index % column_widths.size() == 0) {
      x = std::max(0.0, (canvas.width - get_total_width()) / 2);
      canvas.height += line_height;
    }
    const double y = canvas.height - line_height / 2;
    const double text_x = x + entry.symbol_width + padding;
    entry.draw_symbol(canvas, {x + entry.symbol_width / 2, y});
    canvas.draw_text({text_x, y}, shorten_text(entry.text, canvas.width - text_x + 1));
    x += column_widths[index % column_widths.size()];
  }
  canvas.height += 2;
}

void append_paragraph(Canvas& canvas, const std::string& text, const Font& font) {
  const double max_width = canvas.width / (font.is_bold ? 1.08 : 1);
  std::vector<std::string> lines;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (lines.empty() || estimate_text_width(lines.back() + ' ' + word, font.size) > max_width) {
      lines.push_back(shorten_text(word, max_width, font.size));
    } else {
      lines.back() += ' ' + word;
    }
  }
  for (const std::string& line : lines) {
    canvas.draw_text({0, canvas.height + line_height / 2}, line, font);
    canvas.height += line_height;
  }
}

} // namespace schedlab::figure
