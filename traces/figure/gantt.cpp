#include "traces/figure/gantt.hpp"

#include "sched/support/text.hpp"
#include "traces/export/formats.hpp"
#include "traces/export/layout.hpp"
#include "traces/figure/axes.hpp"
#include "traces/figure/legend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace schedlab {
namespace figure {
namespace {

constexpr std::string_view plain_task_colour = "#a9d0ea";
constexpr std::string_view failed_attempt_colour = "#7a0000";
constexpr std::string_view outage_colour = "#f3c4c4";
constexpr double bar_fraction = 0.86; // Of a row's height.

struct Bar {
  Seconds start;
  Seconds end;
  std::string_view colour;
  std::string_view name;
  bool has_short_text = false; // Whether its text omits the kernel, which the colour already gives.

  // Returns "2,1" for gemm(2,1) if `has_short_text`.
  std::string_view get_text() const {
    const std::size_t offset = name.find('(') + 1;
    return has_short_text && offset > 0 && name.ends_with(')') ? name.substr(offset, name.size() - offset - 1) : name;
  }
};

// Collects the rows of all panels, and then draws them with a margin that fits their labels.
class GanttChart {
public:
  GanttChart(Canvas& canvas, std::span<const GanttPanel> panels, const GanttOptions& options) : canvas_(canvas) {
    time_.high = 0;
    for (const GanttPanel& panel : panels) {
      time_.high = std::max(time_.high, get_run_duration(*panel.trace));
      rows_.push_back(
          {.label = fmt::format("{}: {}", panel.title, format_seconds(get_run_duration(*panel.trace))), .height = 0});
      add_worker_rows(*panel.trace);
      if (options.has_data_rows) {
        add_link_rows(*panel.trace);
        add_memory_rows(*panel.trace);
      }
    }
    time_.high = time_.high > 0 ? time_.high : 1;
    const int power = std::clamp(static_cast<int>(std::floor(std::log10(time_.high / 3) / 3)), -3, 0);
    time_.unit_size = std::pow(1000, power);
    time_.title = options.time_title.empty() ? fmt::format("Time ({})", std::array{"s", "ms", "µs", "ns"}.at(-power))
                                             : options.time_title;
  }

  void draw_chart() {
    double label_width = 0;
    for (const Row& row : rows_) {
      label_width = std::max(label_width, row.height > 0 ? estimate_text_width(row.label) : 0);
    }
    label_width = std::min(label_width, canvas_.width / 4);
    time_.set_positions(std::ceil(label_width) + 6, canvas_.width - 4, horizontal_tick_spacing);
    append_legend(canvas_, legend_);
    double free_label_y = 0;
    for (const Row& row : rows_) {
      if (row.height == 0) {
        canvas_.height += 4;
        append_paragraph(canvas_, row.label, {.is_bold = true});
        continue;
      }
      const double top = canvas_.height;
      const double height = row.height * bar_fraction;
      if (top + height / 2 >= free_label_y) {
        canvas_.draw_text({time_.from - 5, top + height / 2}, shorten_text(row.label, label_width), {Anchor::end});
        free_label_y = top + height / 2 + default_font_size;
      }
      canvas_.draw_rectangle({time_.from, top}, {time_.to - time_.from, height}, {{}, "#f2f2f2"});
      const double track_height = height / static_cast<double>(std::max<std::size_t>(row.tracks.size(), 1));
      for (std::size_t track = 0; track < row.tracks.size(); ++track) {
        draw_bars(row.tracks[track], top + height - track_height * static_cast<double>(track + 1), track_height);
      }
      draw_usage(row, top + height, height);
      canvas_.height += row.height;
    }
    draw_bottom_axis(canvas_, time_, canvas_.height + 2, canvas_.height + 2);
    canvas_.height += 2 + bottom_axis_height;
  }

private:
  struct Row {
    std::string label;
    double height; // 0 for the title of a panel.
    std::vector<std::vector<Bar>> tracks{};
    std::vector<MemoryUsage> usage{};
    Bytes usage_scale = 0;
  };

  static double get_row_height(std::size_t row_count, double max_height) {
    return std::clamp(480.0 / static_cast<double>(row_count), 2.0, max_height);
  }

  std::string_view add_to_legend(std::string_view colour, const std::string& name) {
    if (legend_keys_.emplace(colour, name).second) {
      legend_.push_back(make_swatch_entry(shorten_text(name, 160), {{}, std::string(colour)}));
    }
    return colour;
  }

  void add_worker_rows(const Trace& trace) {
    const KernelColours colours(trace);
    // In a cost matrix each task has its own kernel.
    const bool has_kernel_colours = colours.legend.size() > 1 && trace.processors.empty();
    for (std::size_t index = 0; has_kernel_colours && index < colours.legend.size(); ++index) {
      add_to_legend(palette.at(index), colours.legend[index]);
    }
    std::vector<std::vector<Bar>> bars(trace.workers.size());
    for (const Outage& outage : trace.outages) {
      bars.at(outage.worker)
          .push_back({outage.down,
                      std::min(outage.up, get_run_duration(trace)),
                      add_to_legend(outage_colour, "worker down"),
                      {}});
    }
    const auto get_prefix = [](std::string_view name) { return name.substr(0, name.find('(')); };
    const bool has_one_prefix = std::ranges::all_of(
        trace.tasks, [&](const TraceTask& task) { return get_prefix(task.name) == get_prefix(trace.tasks[0].name); });
    const auto has_redundant_prefix = [&](const TraceTask& task) {
      return has_one_prefix ||
             (has_kernel_colours && colours.legend[colours.colour_indices[task.kernel]] == get_prefix(task.name));
    };
    const auto executions = list_executions_by_worker(trace);
    for (std::size_t worker = 0; worker < executions.size(); ++worker) {
      for (const TaskExecution& execution : executions[worker]) {
        const TraceTask& task = trace.tasks[execution.task];
        const std::string_view colour = execution.has_failed ? add_to_legend(failed_attempt_colour, "failed attempt")
                                        : has_kernel_colours ? palette.at(colours.colour_indices[task.kernel])
                                                             : plain_task_colour;
        bars[worker].push_back(
            {execution.start, execution.end, colour, task.name, !execution.has_failed && has_redundant_prefix(task)});
      }
      rows_.push_back({trace.workers[worker].name, get_row_height(trace.workers.size(), 18)});
      rows_.back().tracks.push_back(std::move(bars[worker]));
    }
  }

  void add_link_rows(const Trace& trace) {
    const std::vector<TransferRow> links = make_transfer_rows(trace, max_chart_link_count);
    for (const TransferRow& link : links) {
      Row& row = rows_.emplace_back(Row{link.label, get_row_height(2 * links.size(), 14)});
      for (const auto& track : link.tracks) {
        std::ranges::transform(track, std::back_inserter(row.tracks.emplace_back()), [&](std::uint32_t index) {
          const TransferRecord& transfer = trace.transfers[index];
          const auto cause = static_cast<std::size_t>(transfer.cause);
          return Bar{transfer.start, transfer.end,
                     add_to_legend(transfer_colours.at(cause), transfer_cause_names.at(cause)),
                     trace.data[transfer.datum].name};
        });
      }
    }
  }

  // Adds the memories with a finite capacity. A row's scale is the capacity if the peak exceeds half of it, and
  // otherwise the peak.
  void add_memory_rows(const Trace& trace) {
    auto usage = compute_memory_usage(trace);
    const auto is_drawn = [](const TraceMemory& memory) { return memory.capacity != unlimited && memory.capacity > 0; };
    const auto count = static_cast<std::size_t>(std::ranges::count_if(trace.memories, is_drawn));
    for (std::size_t memory = 0; memory < usage.size(); ++memory) {
      if (const TraceMemory& info = trace.memories[memory]; is_drawn(info)) {
        const Bytes peak = std::ranges::max(usage[memory], {}, &MemoryUsage::bytes).bytes;
        const Bytes scale = peak > info.capacity / 2 || peak == 0 ? info.capacity : peak;
        usage[memory].push_back({get_run_duration(trace), 0});
        rows_.push_back({info.name + ", " + format_bytes(scale),
                         get_row_height(2 * count, 18),
                         {},
                         std::move(usage[memory]),
                         scale});
      }
    }
  }

  void draw_bars(const std::vector<Bar>& bars, double top, double height) {
    std::map<int, std::map<std::string_view, double>> columns;
    for (const Bar& bar : bars) {
      const double left = time_.get_position(bar.start);
      const double width = time_.get_position(bar.end) - left;
      if (width >= 1) {
        canvas_.draw_with_tooltip(shorten_text(std::string(bar.name), 900),
                                  [&] { draw_bar(bar, {left, top}, {width, height}); });
      } else if (width > 0) {
        const double column = std::floor(left);
        const double first_part = std::min(width, column + 1 - left);
        columns[static_cast<int>(column)][bar.colour] += first_part;
        columns[static_cast<int>(column) + 1][bar.colour] += width - first_part;
      }
    }
    for (const auto& [column, fractions] : columns) {
      double bottom = top + height;
      for (const auto& [colour, fraction] : fractions) {
        bottom -= fraction * height;
        if (fraction > 0) {
          canvas_.draw_rectangle({static_cast<double>(column), bottom}, {1, fraction * height},
                                 {{}, std::string(colour)});
        }
      }
    }
  }

  void draw_bar(const Bar& bar, Point corner, Point size) {
    const bool has_outline = size.x > 4 && size.y > 6 && bar.colour != outage_colour;
    canvas_.draw_rectangle(corner, size,
                           {has_outline ? mix_colours(bar.colour, black, 0.6) : "", std::string(bar.colour), 0.5});
    if (size.y >= small_font_size + 2 && estimate_text_width(bar.get_text(), small_font_size) <= size.x) {
      canvas_.draw_text({corner.x + size.x / 2, corner.y + size.y / 2}, std::string(bar.get_text()),
                        {Anchor::middle, small_font_size, choose_text_colour(bar.colour)});
    }
  }

  // Draws the peak usage within each unit's column.
  void draw_usage(const Row& row, double bottom, double height) {
    if (row.usage.empty()) {
      return;
    }
    std::vector<Point> outline{{time_.from, bottom}};
    auto usage = row.usage.begin();
    for (int column = 0; time_.from + column < time_.to; ++column) {
      const double x = time_.from + column;
      Bytes peak = usage->bytes;
      for (; usage + 1 != row.usage.end() && time_.get_position(usage[1].time) < x + 1; ++usage) {
        peak = std::max(peak, usage[1].bytes);
      }
      const double fraction = std::min(1.0, static_cast<double>(peak) / static_cast<double>(row.usage_scale));
      if (const double y = bottom - fraction * height; std::abs(y - outline.back().y) > 0.05) {
        outline.insert(outline.end(), {{x, outline.back().y}, {x, y}});
      }
    }
    outline.insert(outline.end(), {{time_.to, outline.back().y}, {time_.to, bottom}});
    canvas_.draw_path(std::move(outline), {{}, "#8a9bab"});
  }

  Canvas& canvas_;
  Axis time_;
  std::vector<Row> rows_;
  std::vector<LegendEntry> legend_;
  std::set<std::pair<std::string_view, std::string>> legend_keys_;
};

} // namespace

void append_gantt_chart(Canvas& canvas, std::span<const GanttPanel> panels, const GanttOptions& options) {
  GanttChart(canvas, panels, options).draw_chart();
}

} // namespace figure

void write_svg(const Trace& trace, TextOutput& out) {
  figure::Canvas canvas(960);
  figure::append_gantt_chart(canvas, std::array{figure::GanttPanel{&trace, format_caption(trace)}});
  out << canvas.format_svg();
}

} // namespace schedlab
