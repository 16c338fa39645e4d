#include "sched/engine/recorded_interference.hpp"

#include "sched/cost/costs.hpp"

#include <algorithm>
#include <tuple>

namespace schedlab {

std::vector<InterferenceFeatures> compute_recorded_interference(const Graph& graph, const Machine& machine,
                                                                std::span<const TaskRecord> tasks,
                                                                std::span<const TransferRecord> transfers) {
  enum class Kind : std::uint8_t { task_end, transfer_end, transfer_start, task_start };
  std::vector<std::tuple<Seconds, Kind, std::size_t>> events;
  const auto add_events = [&](const auto& records, Kind start_kind, Kind end_kind) {
    for (std::size_t index = 0; index < records.size(); ++index) {
      if (records[index].start >= 0 && records[index].end > records[index].start) {
        events.insert(events.end(), {{records[index].start, start_kind, index}, {records[index].end, end_kind, index}});
      }
    }
  };
  add_events(tasks, Kind::task_start, Kind::task_end);
  add_events(transfers, Kind::transfer_start, Kind::transfer_end);
  std::ranges::sort(events);

  std::optional<Costs> costs;
  if (std::ranges::any_of(machine.class_list, [](const auto& info) { return GpuSpeedTracker::is_tracked(info); })) {
    costs.emplace(graph, machine);
  }
  InterferenceTracker tracker(graph, machine);
  std::vector<InterferenceFeatures> result(tasks.size());
  for (const auto& [time, kind, index] : events) {
    if (kind == Kind::task_start) {
      const Worker worker = tasks[index].worker;
      tracker.begin_task(Task(index), worker,
                         costs ? costs->find_timing(Task(index), machine.class_of(worker)) : nullptr, time);
    } else if (kind == Kind::task_end) {
      result[index] = tracker.get_features(tasks[index].worker, time);
      tracker.end_task(tasks[index].worker, time);
    } else if (const TransferRecord& transfer = transfers[index]; kind == Kind::transfer_start) {
      tracker.begin_transfer(transfer.from, transfer.to, time);
    } else {
      tracker.end_transfer(transfer.datum, transfer.from, transfer.to, time);
    }
  }
  return result;
}

} // namespace schedlab
