#include "traces/export/layout.hpp"
#include "traces/report/timeline_data.hpp"

namespace schedlab {
namespace {

class OverviewWriter {
public:
  OverviewWriter(const CauseIndex& causes, TextOutput& out)
      : causes_(causes), trace_(causes.get_trace()), encoding_(trace_), object_(out) {}

  void write_overview() {
    object_("tick", encoding_.get_tick())("memoryNames", project_list(trace_.memories, &TraceMemory::name));
    object_("evictionCount", count_evictions(trace_));
    write_tasks();
    write_transfers();
    write_jobs();
    write_workers();
    write_links();
    write_timeline_series(trace_, object_.write_key("series"));
    write_time_use();
    object_.close();
  }

private:
  void write_tasks() {
    KernelColours colours(trace_);
    colours.legend.resize(std::min(colours.legend.size(), palette.size() - 1));
    object_("kernels", project_list(trace_.kernels, &KernelInfo::name))("colouredKernels", colours.legend);
    object_("names", project_list(trace_.tasks, &TraceTask::name));
    object_("kernel", project_list(trace_.tasks, &TraceTask::kernel));
    JsonObject attempts(object_.write_key("attempts"));
    attempts("task", project_list(trace_.attempts, &TraceAttempt::task));
    attempts("failed", project_list(trace_.attempts, &TraceAttempt::has_failed)).close();
  }

  void write_transfers() {
    const auto& records = trace_.transfers;
    if (!records.empty()) {
      object_("data", project_list(trace_.data, &TraceDatum::name));
      object_("bytes", project_list(trace_.data, &TraceDatum::bytes));
    }
    JsonObject transfers(object_.write_key("transfers"));
    transfers("datum", project_list(records, &TransferRecord::datum));
    transfers("from", project_list(records, &TransferRecord::from))("to", project_list(records, &TransferRecord::to));
    transfers("cause", project_list(records, [](const auto& record) { return static_cast<int>(record.cause); }))
        .close();
  }

  // A job's times are its release, its first start and its end. An unfinished job lasts until the end of the run.
  void write_jobs() {
    const Seconds run_end = get_run_duration(trace_);
    const std::vector<Seconds> ends = compute_job_ends(trace_);
    std::vector<Seconds> starts(trace_.jobs.size(), run_end);
    for (const TaskExecution& execution : starts.empty() ? std::vector<TaskExecution>() : list_executions(trace_)) {
      if (const Job job = trace_.get_details(execution.task).job; job != no_job) {
        starts[job] = std::min(starts[job], execution.start);
      }
    }
    object_("job", project_list(trace_.task_details, &TaskDetails::job));
    write_records(object_.write_key("jobs"), IdRange<Job>(starts.size()), [&](JsonObject& entry, Job job) {
      DeltaList times;
      for (const Seconds time : {trace_.jobs[job].release_time, starts[job], ends[job]}) {
        times.append_value(encoding_.to_ticks(std::min(time, run_end)));
      }
      entry("label", trace_.jobs[job].name)("times", times)("isUnfinished", ends[job] == never, false);
    });
  }

  void write_track(JsonObject& track, const auto& entries, const auto& get_activity) const {
    DeltaList times;
    DeltaList items;
    for (const auto& entry : entries) {
      const Activity activity = get_activity(entry);
      times.append_value(encoding_.to_ticks(activity.start));
      times.append_value(encoding_.to_ticks(activity.end));
      items.append_value(encoding_.get_item(activity));
    }
    track("times", times)("items", items);
  }

  void write_workers() {
    const Seconds run_end = get_run_duration(trace_);
    const auto executions = list_executions_by_worker(trace_);
    write_records(object_.write_key("workers"), IdRange<Worker>(executions.size()), [&](JsonObject& track, Worker id) {
      const TraceWorker& worker = trace_.workers[id];
      track("label", worker.name)("kind", worker.kind)("node", get_node(trace_, worker.memory));
      write_track(track, executions[id], make_activity);
      DeltaList outages;
      causes_.get_outages(id).visit_intervals([&](Seconds down, Seconds up) {
        outages.append_value(encoding_.to_ticks(std::min(down, run_end)));
        outages.append_value(encoding_.to_ticks(std::min(up, run_end)));
      });
      track("outages", outages);
    });
  }

  void write_links() {
    const auto get_activity = std::bind_front(&CauseIndex::get_transfer_activity, &causes_);
    write_records(object_.write_key("links"), make_transfer_rows(trace_, max_chart_link_count),
                  [&](JsonObject& link, const TransferRow& row) {
                    link("label", row.label)("node", get_node(trace_, trace_.transfers[row.tracks[0][0]].to));
                    write_records(link.write_key("tracks"), row.tracks, [&](JsonObject& track, const auto& indices) {
                      write_track(track, indices, get_activity);
                    });
                  });
  }

  void write_time_use() {
    const RealisedPath path = find_realised_path(causes_);
    DeltaList steps;
    for (const Activity& step : path.steps) {
      steps.append_value(encoding_.get_item(step));
    }
    object_("path", steps);
    object_("pathTimes", std::array{path.kernel_time, path.transfer_time, path.overhead_time, path.waiting_time,
                                    path.attempt_time, path.release_time, path.down_time});
    const TraceDiff figures = tabulate_run(causes_, path);
    JsonObject tables(object_.write_key("tables"));
    for (const auto& [name, table] : diff_tables) {
      write_records(tables.write_key(name), figures.*table, [](JsonObject& entry, const DiffRow& row) {
        entry("kind", row.kind)("name", row.name)("unit", get_enum_name(row.unit))("value", row.values[0]);
      });
    }
    tables.close();
  }

  const CauseIndex& causes_;
  const Trace& trace_;
  TimelineEncoding encoding_;
  JsonObject object_;
};

} // namespace

void write_timeline_overview(const CauseIndex& causes, TextOutput& out) {
  OverviewWriter(causes, out).write_overview();
}

} // namespace schedlab
