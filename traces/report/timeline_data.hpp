#pragma once

#include "traces/analysis/causes.hpp"
#include "traces/analysis/executions.hpp"
#include "traces/format/json_output.hpp"

#include <algorithm>
#include <utility>

// The JSON that page/runs.js decodes. It is columnar, and times are delta-encoded integer ticks, which keeps a million
// tasks small.
namespace schedlab {

// Converts the times and activities of one run to integers.
class TimelineEncoding {
public:
  explicit TimelineEncoding(const Trace& trace)
      : trace_(trace), tick_(std::pow(10, std::floor(std::log10(std::max(get_run_duration(trace), 1e-12))) - 9)) {}

  Seconds get_tick() const { return tick_; }
  std::int64_t to_ticks(Seconds time) const { return std::llround(std::clamp(time / tick_, -1e15, 1e15)); }
  // Items number the executions, and then the transfers.
  std::int64_t get_item(const Activity& activity) const {
    return activity.kind == Activity::Kind::task ? get_execution_index(trace_, activity)
                                                 : get_transfer_item(activity.index);
  }
  std::int64_t get_transfer_item(std::uint32_t index) const {
    return static_cast<std::int64_t>(count_execution_indices(trace_)) + index;
  }

private:
  const Trace& trace_;
  Seconds tick_;
};

// Stores each value as its difference from the previous one.
class DeltaList {
public:
  void append_value(std::int64_t value) { deltas_.push_back(value - std::exchange(last_, value)); }
  auto begin() const { return deltas_.begin(); }
  auto end() const { return deltas_.end(); }

private:
  std::vector<std::int64_t> deltas_;
  std::int64_t last_ = 0;
};

// Writes what the chart and the tables show.
void write_timeline_overview(const CauseIndex& causes, TextOutput& out);
// Writes the step functions of the chart: memory use, RAM demand, pstates, power, and jobs in the system.
void write_timeline_series(const Trace& trace, TextOutput& out);
// Writes what explains a selected task or transfer.
void write_timeline_details(const CauseIndex& causes, TextOutput& out);

} // namespace schedlab
