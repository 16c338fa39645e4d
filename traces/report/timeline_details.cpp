#include "traces/report/timeline_data.hpp"

#include <numeric>

namespace schedlab {
namespace {

// A list of items for each task or execution.
struct ItemLists {
  std::vector<std::size_t> sizes;
  DeltaList values;

  void write_lists(TextOutput& out) const { JsonObject(out)("sizes", sizes)("values", values).close(); }
};

class DetailWriter {
public:
  DetailWriter(const CauseIndex& causes, TextOutput& out)
      : causes_(causes), trace_(causes.get_trace()), encoding_(trace_), executions_(list_executions(trace_)),
        object_(out) {}

  void write_details() {
    write_waits();
    write_causes();
    write_predecessors();
    write_inputs();
    write_reasons();
    object_("transferDelays", project_list(trace_.transfers, [&](const TransferRecord& transfer) {
              return get_ticks_between(transfer.requested, transfer.start);
            }));
    object_("releaseTimes", project_list(trace_.task_details, [&](const TaskDetails& details) {
              return encoding_.to_ticks(details.release_time);
            }));
    object_("ramDemands",
            project_list(trace_.task_details, [](const TaskDetails& details) { return details.demand.memory; }));
    object_.close();
  }

private:
  // Returns -1 if `from` was not recorded.
  std::int64_t get_ticks_between(Seconds from, Seconds to) const {
    return from < 0 ? -1 : encoding_.to_ticks(to) - encoding_.to_ticks(from);
  }

  // The largest part of a wait absorbs the rounding errors, so that the parts sum to the time from ready to start.
  void write_waits() {
    const std::vector<WaitTimes> waits = compute_wait_times(causes_);
    std::array<std::vector<std::int64_t>, wait_cause_count> columns;
    std::vector<std::int64_t> commit_delays(waits.size(), -1);
    for (const TaskExecution& execution : executions_) {
      const std::uint32_t index = get_execution_index(trace_, execution);
      std::array<std::int64_t, wait_cause_count> ticks{};
      std::ranges::transform(waits[index], ticks.begin(), std::bind_front(&TimelineEncoding::to_ticks, &encoding_));
      const std::int64_t error = get_ticks_between(causes_.get_state_times(execution).ready, execution.start) -
                                 std::accumulate(ticks.begin(), ticks.end(), std::int64_t{0});
      *std::ranges::max_element(ticks) += error;
      for (std::size_t cause = 0; cause < wait_cause_count; ++cause) {
        if (ticks.at(cause) != 0) { // A column ends at its last nonzero entry.
          columns.at(cause).resize(index);
          columns.at(cause).push_back(ticks.at(cause));
        }
      }
      commit_delays[index] = get_ticks_between(execution.record->committed, execution.start);
    }
    object_("waits", columns)("commitDelays", commit_delays);
  }

  // Writes, by item, its distance from the item that it waited for last, or 0 if there is none.
  void write_causes() {
    std::vector<std::int64_t> distances(count_execution_indices(trace_) + trace_.transfers.size());
    const auto add_cause = [&](const Activity& activity) {
      if (const Activity cause = causes_.find_cause(activity); cause.kind != Activity::Kind::none) {
        const std::int64_t item = encoding_.get_item(activity);
        distances[static_cast<std::size_t>(item)] = item - encoding_.get_item(cause);
      }
    };
    for (const TaskExecution& execution : executions_) {
      add_cause(make_activity(execution));
    }
    for (std::uint32_t index = 0; index < trace_.transfers.size(); ++index) {
      add_cause(causes_.get_transfer_activity(index));
    }
    object_("causes", distances);
  }

  void write_predecessors() {
    ItemLists lists;
    lists.sizes.reserve(trace_.tasks.size());
    for (const TraceTask& task : trace_.tasks) {
      lists.sizes.push_back(task.deps.size());
      for (const Task predecessor : task.deps) {
        lists.values.append_value(predecessor);
      }
    }
    lists.write_lists(object_.write_key("predecessors"));
  }

  // An execution's inputs are the transfers whose value it read first, and those that arrived while it was ready.
  void write_inputs() {
    std::vector<std::pair<std::int64_t, std::uint32_t>> inputs; // An execution and a transfer.
    for (std::uint32_t index = 0; index < trace_.transfers.size(); ++index) {
      if (const Activity consumer = causes_.find_served_activity(causes_.get_transfer_activity(index));
          consumer.kind == Activity::Kind::task && trace_.transfers[index].end >= 0) {
        inputs.emplace_back(encoding_.get_item(consumer), index);
      }
    }
    for (const TaskExecution& execution : executions_) {
      const Seconds ready = causes_.get_state_times(execution).ready;
      for (const Datum datum : get_execution_reads(trace_, execution)) {
        if (const Activity arrival =
                causes_.find_last_arrival(datum, get_execution_memory(trace_, execution), execution.start);
            arrival.end > ready) {
          inputs.emplace_back(get_execution_index(trace_, execution), arrival.index);
        }
      }
    }
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    ItemLists lists{.sizes = std::vector<std::size_t>(count_execution_indices(trace_))};
    for (const auto& [execution, transfer] : inputs) {
      ++lists.sizes[static_cast<std::size_t>(execution)];
      lists.values.append_value(encoding_.get_transfer_item(transfer));
    }
    lists.write_lists(object_.write_key("inputs"));
  }

  void write_reasons() {
    std::vector<std::string_view> reasons; // By execution, until the last that has one.
    for (const TaskExecution& execution : executions_) {
      if (const std::string& reason = get_reason(trace_, execution); !reason.empty()) {
        reasons.resize(get_execution_index(trace_, execution));
        reasons.emplace_back(reason);
      }
    }
    object_("reasons", reasons);
  }

  const CauseIndex& causes_;
  const Trace& trace_;
  TimelineEncoding encoding_;
  std::vector<TaskExecution> executions_;
  JsonObject object_;
};

} // namespace

void write_timeline_details(const CauseIndex& causes, TextOutput& out) { DetailWriter(causes, out).write_details(); }

} // namespace schedlab
