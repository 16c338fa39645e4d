#include "experiments/cli/compare_arguments.hpp"
#include "experiments/cli/result_tables.hpp"
#include "experiments/results/figures/layout.hpp"
#include "experiments/results/filter.hpp"
#include "experiments/results/pairing.hpp"
#include "sched/support/files.hpp"
#include "sched/support/text.hpp"
#include "traces/figure/gantt.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

namespace schedlab::cli {
namespace {

struct PlotRequest {
  const Arguments& arguments;
  const PairedResults& paired;
  CompareOptions comparison;
  figure::FigureOptions options;
  std::vector<std::string> notes{}; // The drawing function appends the caveats of its data.

  std::vector<ComparisonGroup> compute_groups(const CompareOptions& compare_options) {
    Comparison result = compare(paired, compare_options);
    notes = std::move(result.notes);
    return std::move(result.groups);
  }
  Pivot compute_pivot_on_x() {
    Pivot pivot = compute_pivot(paired, comparison, get_key("--x"), arguments.has("--relative"));
    notes = pivot.notes;
    return pivot;
  }
  std::string get_key(const char* flag) const {
    if (!arguments.has(flag)) {
      throw InputError(fmt::format("the figure {} needs {} KEY", arguments.get_value("FIGURE"), flag));
    }
    return to_lower_case(arguments.get_value(flag));
  }
};

figure::Canvas plot_speedups(PlotRequest& request) {
  return figure::draw_comparison(request.compute_groups(request.comparison), request.comparison, true, request.options);
}

figure::Canvas plot_means(PlotRequest& request) {
  return figure::draw_comparison(request.compute_groups(request.comparison), request.comparison, false,
                                 request.options);
}

figure::Canvas plot_curves(PlotRequest& request) {
  return figure::draw_curves(request.compute_pivot_on_x(), request.options);
}

figure::Canvas plot_heat_maps(PlotRequest& request) {
  request.comparison.by.push_back(request.get_key("--y"));
  if (request.get_key("--x") == "policy" || request.get_key("--y") == "policy") {
    throw InputError("a heat map has one panel for each policy, so neither --x nor --y can be policy");
  }
  return figure::draw_heat_maps(request.compute_pivot_on_x(), request.options);
}

figure::Canvas plot_profiles(PlotRequest& request) {
  return figure::draw_profiles(request.compute_groups(request.comparison), request.comparison, request.options);
}

figure::Canvas plot_trade_off(PlotRequest& request) {
  CompareOptions x_options = request.comparison;
  x_options.metric = find_metric(request.arguments.get_value("--x", "makespan")).key;
  request.comparison.metric = find_metric(request.arguments.get_value("--y", "energy")).key;
  const std::vector<ComparisonGroup> x_groups = request.compute_groups(x_options);
  return figure::draw_trade_off(x_groups, request.compute_groups(request.comparison), x_options.metric,
                                request.comparison, request.options);
}

figure::Canvas plot_predictions(PlotRequest& request) {
  const std::vector<figure::Prediction> predictions = figure::list_predictions(request.paired, request.comparison);
  if (predictions.empty()) {
    throw InputError("the figure prediction needs a case that completed on both back ends, with the same policy");
  }
  return figure::draw_predictions(predictions, request.options);
}

figure::Canvas plot_gantt_charts(PlotRequest& request) {
  const std::span<const Result> results = request.paired.get_results();
  figure::require_panel_count(results.size());
  const std::vector<std::string> labels = label_runs(results);
  std::deque<Trace> traces;
  std::vector<figure::GanttPanel> panels;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].trace.empty()) {
      throw InputError(fmt::format("the run '{}' has no trace; `schedlab run --traces` keeps them", labels[index]));
    }
    panels.push_back({&traces.emplace_back(read_trace(results[index].trace)),
                      labels[index] + (results[index].ok() ? "" : " (failed)")});
  }
  figure::Canvas canvas = figure::make_canvas(request.options);
  figure::append_gantt_chart(canvas, panels, {!request.arguments.has("--workers-only"), request.options.x_title});
  return canvas;
}

struct FigureKind {
  std::string_view name;
  std::string_view description;
  figure::Canvas (*plot)(PlotRequest&);
  std::string_view flags; // Those of specific_flags that it reads, each followed by a space.
};

constexpr std::array specific_flags{
    "--metric", "--baseline", "--by",     "--confidence", "--tie",          "--x",
    "--y",      "--relative", "--height", "--y-title",    "--workers-only", "--no-intervals"};

constexpr auto figure_kinds = std::to_array<FigureKind>({
    {"comparison", "each policy's paired speed-up over the baseline", plot_speedups,
     "--metric --baseline --by --confidence --tie "},
    {"bars", "each policy's mean", plot_means, "--metric --by --confidence "},
    {"curve", "the metric against the key --x", plot_curves,
     "--metric --baseline --by --confidence --x --relative --height --y-title --no-intervals "},
    {"heatmap", "the metric over the keys --x and --y", plot_heat_maps,
     "--metric --baseline --by --x --y --relative --height --y-title "},
    {"profile", "performance profiles", plot_profiles, "--metric --by --height --y-title "},
    {"tradeoff", "the metric --y (default energy) against the metric --x (default makespan)", plot_trade_off,
     "--by --x --y --height --y-title "},
    {"prediction", "simulated against real makespans", plot_predictions, "--confidence --height --y-title "},
    {"gantt", "the schedules of runs that have traces", plot_gantt_charts, "--workers-only "},
});

const FigureKind& find_figure_kind(const Arguments& arguments) {
  const std::string name = to_lower_case(arguments.get_value("FIGURE"));
  const auto* kind = std::ranges::find(figure_kinds, name, &FigureKind::name);
  if (kind == figure_kinds.end()) {
    std::vector<std::string> names;
    std::ranges::transform(figure_kinds, std::back_inserter(names),
                           [](const auto& other) { return std::string(other.name); });
    throw InputError(format_unknown_name("figure", name, names));
  }
  for (const char* flag : specific_flags) {
    if (!kind->flags.contains(std::string(flag) + ' ')) {
      reject_flags(arguments, {flag}, "on the figure " + name);
    }
  }
  if (kind->flags.contains("--relative") && !arguments.has("--relative")) {
    reject_flags(arguments, {"--baseline"}, "without --relative");
  }
  return *kind;
}

// Returns the value of `flag` in the canvas's units.
double get_length_argument(const Arguments& arguments, const std::string& flag, const std::string& default_value) {
  static const std::map<std::string, double> points_by_unit{
      {"cm", 72.27 / 2.54}, {"mm", 7.227 / 2.54}, {"in", 72.27}, {"pt", 1}};
  constexpr double min_points = 85;
  constexpr double max_points = 2850;
  const std::string text = to_lower_case(arguments.get_value(flag, default_value));
  const std::size_t unit_start = text.size() - std::min<std::size_t>(text.size(), 2);
  const auto unit = points_by_unit.find(text.substr(unit_start));
  const double points =
      unit == points_by_unit.end() ? 0 : parse_any_quantity(text.substr(0, unit_start)).value_or(0) * unit->second;
  if (points < min_points || points > max_points) {
    throw InputError(fmt::format("{}: '{}' is not a length from 3cm to 100cm, in cm, mm, in or pt", flag, text));
  }
  return points / figure::points_per_unit;
}

int run_plot_command(const Arguments& arguments) {
  const FigureKind& kind = find_figure_kind(arguments);
  const std::filesystem::path file = arguments.get_value("--output");
  const std::string extension = to_lower_case(file.extension().string());
  if (extension != ".svg" && extension != ".tex" && extension != ".tikz") {
    throw InputError(
        fmt::format("{}: a figure is written as .svg, or as .tex or .tikz for LaTeX's \\input; for another "
                    "format, convert the SVG, as in `rsvg-convert -f pdf -o figure.pdf figure.svg`",
                    file.string()));
  }
  figure::FigureOptions options{
      .width = get_length_argument(arguments, "--width", extension == ".svg" ? "17cm" : "8.4cm"),
      .panel_height = arguments.has("--height") ? get_length_argument(arguments, "--height", {}) : 0,
      .title = arguments.get_value("--title"),
      .x_title = arguments.get_value("--x-title"),
      .y_title = arguments.get_value("--y-title"),
      .has_intervals = !arguments.has("--no-intervals")};
  const CompareOptions comparison = parse_compare_options(arguments);
  std::vector<Result> results = read_sources(arguments);
  options.policies = figure::list_policy_labels(PairedResults(results)); // The styles do not depend on --where.
  results = filter_results(std::move(results), arguments.get_values("--where"));
  const PairedResults paired(results);
  PlotRequest request{arguments, paired, comparison, std::move(options)};
  const figure::Canvas canvas = kind.plot(request);
  const std::string text = extension == ".svg" ? canvas.format_svg() : canvas.format_tikz();
  write_file(file, text);
  constexpr std::ptrdiff_t max_tikz_line_count = 15'000;
  if (extension != ".svg" && std::ranges::count(text, '\n') > max_tikz_line_count) {
    request.notes.push_back(
        fmt::format("{} has over {} lines, which may exceed pdfTeX's memory; use LuaLaTeX, or convert an SVG",
                    file.string(), max_tikz_line_count));
  }
  print_messages("note", request.notes);
  print_messages("note", describe_failures(results));
  return 0;
}

std::string describe_figure_kinds() {
  std::vector<std::string> entries;
  entries.reserve(figure_kinds.size());
  for (const FigureKind& kind : figure_kinds) {
    entries.push_back(fmt::format("{}: {}", kind.name, kind.description));
  }
  return fmt::to_string(fmt::join(entries, "\n"));
}

const RegisterCommand plot_registration(
    {"plot", "Write a figure of stored results or traces, as SVG or for LaTeX",
     list_compare_arguments(
         {{"FIGURE", describe_figure_kinds(), Arity::one, true},
          {"SOURCE", "Results directories, .jsonl files or trace files", Arity::many, true},
          make_where_argument(),
          {"--x", "The key of the horizontal axis, such as tasks or policy.beta"},
          {"--y", "The key of the vertical axis"},
          {"--relative", "Draw the paired speed-ups over the baseline, instead of means", Arity::none},
          {"--no-intervals", "Omit the error bars from curves", Arity::none},
          {"--workers-only", "Omit the transfers and memories from a Gantt chart", Arity::none},
          {"--width", "The figure's width, such as 3.3in (default 17cm for SVG, and 8.4cm for LaTeX)"},
          {"--height", "The height of each panel, with its axes"},
          {"--title", "A title above the figure"},
          {"--x-title", "The title of the horizontal axis"},
          {"--y-title", "The title of the vertical axis"},
          {"-o,--output", "The file to write: .svg, or .tex for TikZ", Arity::one, true}}),
     run_plot_command});

} // namespace
} // namespace schedlab::cli
