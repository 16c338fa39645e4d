// The Trace Event format: workers, links, memories, power and jobs are processes, and times are microseconds.
#include "traces/export/formats.hpp"
#include "traces/export/layout.hpp"
#include "traces/format/json_output.hpp"
#include "traces/format/stored_names.hpp"

#include <utility>

namespace schedlab {
namespace {

constexpr double microseconds_per_second = 1e6;
constexpr int workers_process = 1;
constexpr int links_process = 2;
constexpr int memories_process = 3;
constexpr int power_process = 4;
constexpr int jobs_process = 5;

class TraceEventWriter {
public:
  explicit TraceEventWriter(TextOutput& out) : out_(out) {}

  // `write_arguments` fills the event's "args", and `write_members` adds further members to the event.
  template <class WriteMembers, class WriteArguments>
  void write_event(const char* phase, std::string_view name, int process_id, std::size_t thread_id,
                   WriteMembers write_members, WriteArguments write_arguments) {
    out_ << std::exchange(separator_, ",\n");
    JsonObject event(out_);
    write_members(event("ph", phase)("name", name)("pid", process_id)("tid", thread_id));
    JsonObject values(event.write_key("args"));
    write_arguments(values);
    values.close();
    event.close();
  }
  void write_metadata(const char* metadata_name, int process_id, std::size_t thread_id, const std::string& name) {
    write_event(
        "M", metadata_name, process_id, thread_id, [](JsonObject&) {},
        [&](JsonObject& values) { values("name", name); });
  }
  template <class WriteArguments>
  void write_slice(const std::string& name, std::string_view category, int process_id, std::size_t thread_id,
                   Seconds start, Seconds end, WriteArguments write_arguments) {
    // Viewers store integer nanoseconds. Rounding both ends in the same way keeps adjacent slices from overlapping.
    const double start_ns = std::round(start * 1e9);
    const double end_ns = std::round(end * 1e9);
    const auto write_times = [&](JsonObject& event) {
      event("cat", category)("ts", start_ns / 1e3)("dur", (end_ns - start_ns) / 1e3);
    };
    write_event("X", name, process_id, thread_id, write_times, write_arguments);
  }
  template <class Value>
  void write_counter(const std::string& name, int process_id, Seconds time, std::string_view unit, Value value) {
    write_event(
        "C", name, process_id, 0, [&](JsonObject& event) { event("ts", time * microseconds_per_second); },
        [&](JsonObject& values) { values(unit, value); });
  }

private:
  TextOutput& out_;
  const char* separator_ = "\n";
};

void write_execution_slice(const Trace& trace, const TaskExecution& execution, std::size_t thread_id,
                           TraceEventWriter& events) {
  const TraceTask& task = trace.tasks[execution.task];
  const bool is_attempt = execution.attempt != no_index;
  events.write_slice(format_execution_name(trace, execution), is_attempt ? execution.get_outcome() : "task",
                     workers_process, thread_id, execution.start, execution.end, [&](JsonObject& values) {
                       values("task", execution.task)("kernel", trace.kernels[task.kernel].name)("deps", task.deps);
                       values("cores", execution.get_core_count(), 1U)("job", trace.get_details(execution.task).job,
                                                                       no_job);
                       values("reason", get_reason(trace, execution), "");
                     });
}

void write_power_counters(const Trace& trace, TraceEventWriter& events) {
  if (!trace.power.empty() || !trace.pstate_changes.empty()) {
    events.write_metadata("process_name", power_process, 0, "power");
  }
  for (const PowerStep& step : trace.power) {
    events.write_counter("power", power_process, step.time, "watts", step.power);
  }
  for (const PstateChange& change : trace.pstate_changes) {
    events.write_counter(trace.memories[change.memory].name, power_process, change.time, "pstate", change.pstate);
  }
}

// Jobs overlap, so each is a pair of asynchronous events from its release to its end.
void write_job_events(const Trace& trace, TraceEventWriter& events) {
  if (!trace.jobs.empty()) {
    events.write_metadata("process_name", jobs_process, 0, "jobs");
  }
  const std::vector<Seconds> ends = compute_job_ends(trace);
  for (std::size_t job = 0; job < ends.size(); ++job) {
    const JobInfo& info = trace.jobs[job];
    const Seconds end = ends[job] == never ? std::max(get_run_duration(trace), info.release_time) : ends[job];
    for (const auto& [phase, time] : {std::pair("b", info.release_time), std::pair("e", end)}) {
      events.write_event(
          phase, info.name, jobs_process, 0,
          [&](JsonObject& event) { event("cat", "job")("id", job)("ts", time * microseconds_per_second); },
          [&](JsonObject& values) { values("job", job); });
    }
  }
}

} // namespace

void write_perfetto(const Trace& trace, TextOutput& out) {
  out << R"({"displayTimeUnit":"ns","otherData":{"run":)" << Quoted{format_caption(trace)} << R"(},"traceEvents":[)";
  TraceEventWriter events(out);
  events.write_metadata("process_name", workers_process, 0, "workers");
  events.write_metadata("process_name", links_process, 0, "links");
  events.write_metadata("process_name", memories_process, 0, "memories");

  std::size_t thread_id = 0; // Thread ids start at 1, and are unique across processes.
  for (const std::vector<TaskExecution>& executions : list_executions_by_worker(trace)) {
    const std::string& worker = trace.workers[thread_id].name;
    events.write_metadata("thread_name", workers_process, ++thread_id, worker);
    for (const TaskExecution& execution : executions) {
      write_execution_slice(trace, execution, thread_id, events);
    }
  }
  for (const Outage& outage : trace.outages) {
    events.write_slice("down", "outage", workers_process, outage.worker + std::size_t{1}, outage.down,
                       get_outage_end(trace, outage), [&](JsonObject& values) { values("worker", outage.worker); });
  }
  for (const TransferRow& row : make_transfer_rows(trace, trace.transfers.size())) {
    for (const auto& track : row.tracks) {
      events.write_metadata("thread_name", links_process, ++thread_id, row.label);
      for (const std::uint32_t index : track) {
        const TransferRecord& transfer = trace.transfers[index];
        const TraceDatum& datum = trace.data[transfer.datum];
        events.write_slice(
            datum.name, "transfer", links_process, thread_id, transfer.start, transfer.end,
            [&](JsonObject& values) { values("bytes", datum.bytes)("cause", get_stored_name(transfer.cause)); });
      }
    }
  }
  const auto memory_usage = compute_memory_usage(trace);
  for (std::size_t memory = 0; memory < memory_usage.size(); ++memory) {
    for (const MemoryUsage& usage : memory_usage[memory]) {
      events.write_counter(trace.memories[memory].name, memories_process, usage.time, "bytes", usage.bytes);
    }
  }
  write_power_counters(trace, events);
  write_job_events(trace, events);
  out << "\n]}\n";
}

} // namespace schedlab
