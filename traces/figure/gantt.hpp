#pragma once

#include "traces/figure/canvas.hpp"
#include "traces/trace.hpp"

namespace schedlab::figure {

struct GanttPanel {
  const Trace* trace;
  std::string title; // The run's duration is appended to it.
};

struct GanttOptions {
  bool has_data_rows = true; // Whether transfers and memories are drawn below the workers.
  std::string time_title{};  // It replaces the title of the time axis.
};

// Appends a Gantt chart of each of `panels` to `canvas`, with one time axis. The chart's size does not grow with the
// number of tasks: a bar that is narrower than a unit is drawn as its fraction of that unit's column.
void append_gantt_chart(Canvas& canvas, std::span<const GanttPanel> panels, const GanttOptions& options = {});

} // namespace schedlab::figure
