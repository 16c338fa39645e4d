#include "experiments/results/figures/layout.hpp"
#include "experiments/results/pairing.hpp"
#include "sample_results.hpp"
#include "support/test.hpp"

#include <schedlab/random.hpp>

#include <fmt/format.h>

using namespace schedlab;
using namespace schedlab::figure;
using test::append_results;

namespace {

// Returns the value of each attribute `name` in `svg`.
std::vector<double> list_attribute_values(const std::string& svg, const std::string& name) {
  std::vector<double> values;
  const std::string prefix = ' ' + name + "=\"";
  for (std::size_t start = svg.find(prefix); start != std::string::npos; start = svg.find(prefix, start + 1)) {
    values.push_back(std::stod(svg.substr(start + prefix.size(), 20)));
  }
  return values;
}

} // namespace

TEST_CASE("a wide interval does not stretch the axis of the comparison") {
  std::vector<Result> results;
  for (const auto& [workload, makespan] : {std::pair{"first", 40.0}, std::pair{"second", 10.0}}) {
    append_results(results, "eager", {100}, workload);
    append_results(results, "mine", {makespan}, workload);
  }
  const Comparison comparison = compare(results, {});
  const Estimate speedup = comparison.groups.at(0).policies.at(0).speedup.value();
  REQUIRE(speedup.interval.value().high > 5000);
  CHECK(make_estimate_axis(std::array{speedup}, 1, 1).high < 12);
  // The points of the two policies, at 5 and at 1, are far apart on a canvas of 960 units.
  const std::vector<double> points =
      list_attribute_values(draw_comparison(comparison.groups, {}, true, {}).format_svg(), "cx");
  REQUIRE(points.size() == 2);
  CHECK(points[0] - points[1] > 250);
}

TEST_CASE("nine series differ in both colour and marker") {
  std::set<std::string> colours;
  std::set<std::string> markers;
  for (std::size_t index = 0; index < 9; ++index) {
    const SeriesStyle style(index);
    Canvas canvas(20);
    style.draw_marker(canvas, {10, 10});
    std::string svg = canvas.format_svg().substr(canvas.format_svg().find("#fff"));
    for (std::size_t start = svg.find(style.get_colour()); start != std::string::npos;
         start = svg.find(style.get_colour())) {
      svg.erase(start, 7);
    }
    colours.insert(style.get_colour());
    markers.insert(svg);
  }
  CHECK(colours.size() == 9);
  CHECK(markers.size() == 9);
}

TEST_CASE("the points of a curve are at their values") {
  std::vector<Result> results;
  append_results(results, "eager", {10}, "w:size=1");
  append_results(results, "eager", {40}, "w:size=2");
  append_results(results, "eager", {20}, "w:size=4");
  const std::string svg = draw_curves(compute_pivot(PairedResults(results), {}, "size"), {}).format_svg();
  const std::vector<double> x = list_attribute_values(svg, "cx"); // The first is the legend's marker.
  const std::vector<double> y = list_attribute_values(svg, "cy");
  REQUIRE(x.size() == 4);
  CHECK((x[3] - x[1]) / (x[2] - x[1]) == Approx(3).epsilon(0.001));
  CHECK((y[1] - y[2]) / (y[1] - y[3]) == Approx(3).epsilon(0.001));
  CHECK(y[1] > y[2]);
}

TEST_CASE("figures of random results, with failures and zeros, stay on their canvas") {
  for (std::uint64_t seed = 1; seed <= 25; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    const double spread = std::array{0.0, 1e-13, 0.01, 1.0, 6.0}.at(seed % 5);
    const double scale = std::exp(8 * random.normal());
    std::vector<Result> results;
    for (const char* workload : {"w:x=0,y=1", "w:x=3,y=1", "w:x=0,y=2", "w:x=3,y=2"}) {
      for (const char* policy :
           {"eager", "a policy whose name is long enough to be wider than a narrow figure's margin"}) {
        append_results(results, policy, {1, 1}, workload);
      }
    }
    for (Result& result : results) {
      result.makespan = scale * std::exp(spread * random.normal());
      result.energy = random.normal() > 1 ? 0 : result.makespan;
      result.status = &result != &results[0] && &result != &results[2] && random.normal() > 1 ? "stalled" : "ok";
    }
    results[0].energy = results[2].energy = results[1].energy = results[3].energy = 1;
    const PairedResults paired(results);
    const CompareOptions comparison{.metric = seed % 2 == 0 ? "energy" : "makespan"};
    CompareOptions by_y = comparison;
    by_y.by = {"y"};
    const FigureOptions options{.width = seed % 3 == 0 ? 360.0 : 960.0};
    const std::vector<ComparisonGroup> groups = compare(paired, comparison).groups;
    std::vector canvases{draw_profiles(groups, comparison, options),
                         draw_trade_off(compare(paired, {}).groups, groups, "makespan", comparison, options)};
    for (const bool is_relative : {false, true}) {
      canvases.push_back(draw_comparison(groups, comparison, is_relative, options));
      canvases.push_back(draw_curves(compute_pivot(paired, by_y, "x", is_relative), options));
    }
    canvases.push_back(draw_heat_maps(compute_pivot(paired, by_y, "x"), options));
    for (const Canvas& canvas : canvases) {
      const std::string svg = canvas.format_svg();
      CHECK_THAT(svg, !ContainsSubstring("nan ") && !ContainsSubstring("nan\"") && !ContainsSubstring("inf"));
      for (const auto& [name, limit] :
           {std::pair{"x", canvas.width}, {"cx", canvas.width}, {"y", canvas.height}, {"cy", canvas.height}}) {
        CHECK(std::ranges::all_of(list_attribute_values(svg, name),
                                  [&](double value) { return value >= 0 && value <= limit; }));
      }
    }
  }
}
