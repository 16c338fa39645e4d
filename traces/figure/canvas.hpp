#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// A vector drawing that is written as SVG or as TikZ. A unit is 2/3 of a point, so that the default text is 8 pt.
namespace schedlab::figure {

inline constexpr double points_per_unit = 2.0 / 3;
inline constexpr double default_font_size = 12;
inline constexpr double small_font_size = 10.5;
inline constexpr double line_height = 16;
inline constexpr const char* black = "#1a1a1a";
inline constexpr const char* grey = "#707070";
inline constexpr const char* light_grey = "#e4e4e4";
inline constexpr const char* white = "#ffffff";

// The origin is the top left corner.
struct Point {
  double x;
  double y;
};

enum class Dash : std::uint8_t { solid, dashed, dotted, dash_dotted };

// Colours have the form #rrggbb. An empty one is not painted.
struct Paint {
  std::string stroke{};
  std::string fill{};
  double width = 1;
  Dash dash = Dash::solid;
};

enum class Anchor : std::uint8_t { start, middle, end };

struct Font {
  Anchor anchor = Anchor::start;
  double size = default_font_size;
  std::string colour = black;
  bool is_bold = false;
  bool is_vertical = false; // The text runs upwards.
};

class Canvas {
public:
  explicit Canvas(double canvas_width) : width(canvas_width) {}

  // A path with a fill is closed.
  void draw_path(std::vector<Point> points, Paint paint);
  void draw_line(Point from, Point to, Paint paint = {black}) { draw_path({from, to}, std::move(paint)); }
  void draw_rectangle(Point corner, Point size, Paint paint);
  void draw_circle(Point centre, double radius, Paint paint);
  // `position` is at half the height of a capital letter.
  void draw_text(Point position, std::string text, Font font = {});
  // The shapes that `draw` adds show `text` under the pointer, in SVG.
  template <class Draw> void draw_with_tooltip(std::string text, Draw draw) {
    shapes_.emplace_back(TooltipStart{std::move(text)});
    draw();
    shapes_.emplace_back(TooltipEnd{});
  }

  std::string format_svg() const;
  // Returns a tikzpicture, whose text is in the font of the document that includes it.
  std::string format_tikz() const;

  double width;
  double height = 0;

private:
  struct Path {
    std::vector<Point> points;
    Paint paint;
  };
  struct Rectangle {
    Point corner;
    Point size;
    Paint paint;
  };
  struct Circle {
    Point centre;
    double radius;
    Paint paint;
  };
  struct Text {
    Point baseline;
    std::string text;
    Font font;
  };
  struct TooltipStart {
    std::string text;
  };
  struct TooltipEnd {};
  class SvgWriter;
  class TikzWriter;

  std::vector<std::variant<Path, Rectangle, Circle, Text, TooltipStart, TooltipEnd>> shapes_;
};

// Estimates the width of `text`, from above for the usual serif and sans-serif fonts.
double estimate_text_width(std::string_view text, double font_size = default_font_size);
// Returns `text`, with its middle replaced by an ellipsis if it is wider than `max_width`.
std::string shorten_text(const std::string& text, double max_width, double font_size = default_font_size);

// Returns the colour at `fraction` of the way from `from` to `to`.
std::string mix_colours(std::string_view from, std::string_view to, double fraction);
// Returns black or white, whichever is legible on `background`.
const char* choose_text_colour(std::string_view background);

} // namespace schedlab::figure
