#include "traces/export/layout.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <queue>

namespace schedlab {

KernelColours::KernelColours(const Trace& trace) {
  std::vector<Seconds> times(trace.kernels.size(), -1);
  for (const TraceTask& task : trace.tasks) {
    times[task.kernel] = std::max(times[task.kernel], 0.0) + (task.has_run() ? task.end - task.start : 0);
  }
  std::map<std::string, Seconds> times_by_name;
  for (std::size_t kernel = 0; kernel < times.size(); ++kernel) {
    if (times[kernel] >= 0) {
      times_by_name[trace.kernels[kernel].name] += times[kernel];
      legend.push_back(trace.kernels[kernel].name);
    }
  }
  // Choosing by time and then ordering by name gives runs of one workload the same colours.
  std::ranges::sort(legend);
  legend.erase(std::unique(legend.begin(), legend.end()), legend.end());
  std::ranges::stable_sort(legend, std::greater{}, [&](const std::string& name) { return times_by_name[name]; });
  legend.resize(std::min(legend.size(), palette.size() - 1));
  std::ranges::sort(legend);
  for (const KernelInfo& kernel : trace.kernels) {
    colour_indices.push_back(static_cast<std::size_t>(std::ranges::find(legend, kernel.name) - legend.begin()));
  }
  if (times_by_name.size() > legend.size()) {
    legend.emplace_back("other");
  }
}

std::vector<TransferRow> make_transfer_rows(const Trace& trace, std::size_t max_link_count) {
  std::map<std::pair<Memory, Memory>, std::vector<std::uint32_t>> groups; // By destination, then source.
  for (const bool by_link : {true, false}) {
    groups.clear();
    for (std::uint32_t index = 0; index < trace.transfers.size(); ++index) {
      if (const TransferRecord& transfer = trace.transfers[index];
          transfer.start >= 0 && transfer.end >= transfer.start) {
        groups[{transfer.to, by_link ? transfer.from : no_memory}].push_back(index);
      }
    }
    if (groups.size() <= max_link_count) {
      break;
    }
  }
  std::vector<TransferRow> rows;
  for (auto& [memories, indices] : groups) {
    TransferRow& row = rows.emplace_back();
    row.label = memories.second == no_memory ? "to " + trace.memories[memories.first].name
                                             : format_link_name(trace, trace.transfers[indices.front()]);
    std::ranges::stable_sort(indices, {}, [&](std::uint32_t index) {
      return std::pair(trace.transfers[index].start, trace.transfers[index].end);
    });
    using TrackEnd = std::pair<Seconds, std::size_t>;
    std::priority_queue<TrackEnd, std::vector<TrackEnd>, std::greater<>> busy_tracks;
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free_tracks;
    for (const std::uint32_t index : indices) {
      for (; !busy_tracks.empty() && busy_tracks.top().first <= trace.transfers[index].start; busy_tracks.pop()) {
        free_tracks.push(busy_tracks.top().second);
      }
      if (free_tracks.empty()) {
        free_tracks.push(row.tracks.size());
        row.tracks.emplace_back();
      }
      row.tracks[free_tracks.top()].push_back(index);
      busy_tracks.emplace(trace.transfers[index].end, free_tracks.top());
      free_tracks.pop();
    }
  }
  return rows;
}

std::string format_caption(const Trace& trace) {
  const RunInfo& run = trace.run;
  std::string text = run.policy;
  text += run.workload.empty() ? "" : ", " + run.workload;
  text += run.machine.empty() ? "" : " on " + run.machine;
  text += run.backend == "sim" ? " (simulated" : " (" + run.backend;
  text += run.stand_ins ? ", synthetic kernels" : "";
  return text + (run.status == "ok" ? ")" : ", failed)");
}

std::string format_execution_name(const Trace& trace, const TaskExecution& execution) {
  const std::string& name = trace.tasks[execution.task].name;
  return execution.attempt == no_index ? name : name + " (" + execution.get_outcome() + ")";
}

Seconds get_outage_end(const Trace& trace, const Outage& outage) {
  return std::max(outage.down, outage.up == never ? get_run_duration(trace) : outage.up);
}

std::string sanitize_text(const std::string& text) {
  using nlohmann::json;
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  std::string sanitized =
      is_ascii ? text : json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
  std::ranges::replace_if(sanitized, [](unsigned char byte) { return byte < ' '; }, ' ');
  return sanitized;
}

} // namespace schedlab
