#include "traces/figure/canvas.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace schedlab::figure {
namespace {

bool is_continuation_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// Returns a fraction of the font size. The first byte of a UTF-8 sequence has the width of its character.
double estimate_byte_width(char byte) {
  return is_continuation_byte(byte)                                ? 0
         : static_cast<unsigned char>(byte) >= 0xE0                ? 1
         : std::string_view(" !'(),./:;I[]fijlrt|").contains(byte) ? 0.36
         : std::string_view("%@MWmw").contains(byte)               ? 0.92
         : (byte >= 'A' && byte <= 'Z') || byte == '='             ? 0.74
                                                                   : 0.56;
}

std::array<double, 3> parse_colour(std::string_view colour) {
  const unsigned long value = std::stoul(std::string(colour.substr(1)), nullptr, 16);
  return {static_cast<double>(value >> 16U), static_cast<double>((value >> 8U) & 0xFFU),
          static_cast<double>(value & 0xFFU)};
}

} // namespace

void Canvas::draw_path(std::vector<Point> points, Paint paint) {
  if (points.size() > 1) {
    shapes_.emplace_back(Path{std::move(points), std::move(paint)});
  }
}

void Canvas::draw_rectangle(Point corner, Point size, Paint paint) {
  shapes_.emplace_back(Rectangle{corner, {std::max(size.x, 0.0), std::max(size.y, 0.0)}, std::move(paint)});
}

void Canvas::draw_circle(Point centre, double radius, Paint paint) {
  shapes_.emplace_back(Circle{centre, radius, std::move(paint)});
}

void Canvas::draw_text(Point position, std::string text, Font font) {
  (font.is_vertical ? position.x : position.y) += 0.35 * font.size;
  if (!text.empty()) {
    shapes_.emplace_back(Text{position, std::move(text), std::move(font)});
  }
}

double estimate_text_width(std::string_view text, double font_size) {
  double width = 0;
  for (const char byte : text) {
    width += estimate_byte_width(byte);
  }
  return width * font_size;
}

std::string shorten_text(const std::string& text, double max_width, double font_size) {
  if (estimate_text_width(text, font_size) <= max_width) {
    return text;
  }
  const double half_width = (max_width / font_size - 1) / 2;
  std::size_t head_end = 0;
  for (double width = 0; width + estimate_byte_width(text[head_end]) <= half_width; ++head_end) {
    width += estimate_byte_width(text[head_end]);
  }
  std::size_t tail_start = text.size();
  for (double width = 0; width + estimate_byte_width(text[tail_start - 1]) <= half_width; --tail_start) {
    width += estimate_byte_width(text[tail_start - 1]);
  }
  while (tail_start < text.size() && is_continuation_byte(text[tail_start])) {
    ++tail_start;
  }
  return text.substr(0, head_end) + "…" + text.substr(tail_start);
}

std::string mix_colours(std::string_view from, std::string_view to, double fraction) {
  std::string colour = "#";
  for (std::size_t channel = 0; channel < 3; ++channel) {
    colour += fmt::format(
        "{:02x}", std::lround(std::lerp(parse_colour(from).at(channel), parse_colour(to).at(channel), fraction)));
  }
  return colour;
}

const char* choose_text_colour(std::string_view background) {
  const auto [red, green, blue] = parse_colour(background);
  return 0.299 * red + 0.587 * green + 0.114 * blue < 135 ? white : black;
}

} // namespace schedlab::figure
