#include "traces/export.hpp"

#include "sched/support/csv.hpp"
#include "sched/support/task_size.hpp"
#include "sched/support/text.hpp"
#include "traces/export/formats.hpp"
#include "traces/format/stored_names.hpp"

#include <schedlab/error.hpp>

namespace schedlab {
namespace {

// Writes the last cells of a row. A negative or infinite number is unknown, and gives an empty cell.
void write_numbers(TextOutput& out, std::initializer_list<double> numbers) {
  for (const double number : numbers) {
    number < 0 || number == never ? out << ',' : out << ',' << number;
  }
  out << '\n';
}

void write_task_table(const Trace& trace, TextOutput& out) {
  out << "task,name,kernel,worker,kind,ready,committed,start,end,duration,flops,bytes\n";
  OperandByteCounter byte_counter(trace.data.size());
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    const TraceTask& task = trace.tasks[id];
    out << id << ',' << escape_csv_field(task.name) << ',' << escape_csv_field(trace.kernels[task.kernel].name) << ',';
    task.worker == no_worker ? out << ','
                             : out << escape_csv_field(trace.workers[task.worker].name) << ','
                                   << escape_csv_field(trace.workers[task.worker].kind);
    write_numbers(out, {task.ready, task.committed, task.start, task.end, task.has_run() ? task.end - task.start : -1,
                        compute_task_flops(trace.kernels[task.kernel], task.scale).value_or(-1),
                        byte_counter.count_bytes(get_operands(task), trace.data)});
  }
}

void write_attempt_table(const Trace& trace, TextOutput& out) {
  out << "task,name,job,outcome,workers,cores,memory,reason,release_time,ready,committed,start,end,duration\n";
  for (const TaskExecution& execution : list_executions(trace)) {
    const TaskDetails& details = trace.get_details(execution.task);
    std::string workers;
    execution.visit_workers(
        [&](Worker worker) { workers += (workers.empty() ? "" : " ") + trace.workers[worker].name; });
    out << execution.task << ',' << escape_csv_field(trace.tasks[execution.task].name) << ',';
    if (details.job != no_job) {
      out << details.job;
    }
    out << ',' << execution.get_outcome() << ',' << escape_csv_field(workers) << ',' << execution.get_core_count()
        << ',' << details.demand.memory << ',' << escape_csv_field(get_reason(trace, execution));
    write_numbers(out, {details.release_time, execution.record->ready, execution.record->committed, execution.start,
                        execution.end, execution.end - execution.start});
  }
}

void write_job_table(const Trace& trace, TextOutput& out) {
  if (trace.jobs.empty()) {
    throw InputError("the format csv-jobs needs a trace with jobs, and this trace has none");
  }
  std::vector<Seconds> starts(trace.jobs.size(), never);
  for (const TaskExecution& execution : list_executions(trace)) {
    Seconds& start = starts[trace.get_details(execution.task).job];
    start = std::min(start, execution.start);
  }
  const std::vector<Seconds> ends = compute_job_ends(trace);
  out << "job,name,user,release_time,start,end,flow_time\n";
  for (std::size_t job = 0; job < ends.size(); ++job) {
    const JobInfo& info = trace.jobs[job];
    out << job << ',' << escape_csv_field(info.name) << ',' << escape_csv_field(info.user);
    write_numbers(out, {info.release_time, starts[job], ends[job], ends[job] - info.release_time});
  }
}

void write_transfer_table(const Trace& trace, TextOutput& out) {
  out << "data,name,bytes,from,to,cause,requested,start,end\n";
  for (const TransferRecord& transfer : trace.transfers) {
    out << transfer.datum << ',' << escape_csv_field(trace.data[transfer.datum].name) << ','
        << trace.data[transfer.datum].bytes << ',' << escape_csv_field(trace.memories[transfer.from].name) << ','
        << escape_csv_field(trace.memories[transfer.to].name) << ',' << get_stored_name(transfer.cause);
    write_numbers(out, {transfer.requested, transfer.start, transfer.end});
  }
}

} // namespace

std::span<const ExportFormat> get_export_formats() {
  static constexpr std::array<ExportFormat, 8> formats{
      {{"perfetto", "Trace Event JSON, for Perfetto and chrome://tracing", write_perfetto},
       {"paje", "for ViTE and pj_dump", write_paje},
       {"csv", "a row for each task", write_task_table},
       {"csv-attempts", "a row for each execution, with its outcome and cores", write_attempt_table},
       {"csv-jobs", "a row for each job", write_job_table},
       {"csv-transfers", "a row for each transfer", write_transfer_table},
       {"svg", "a Gantt chart", write_svg},
       {"dot", "the task graph, for Graphviz", write_dot}}};
  return formats;
}

void export_trace(const Trace& trace, const std::string& format, const std::filesystem::path& file) {
  std::vector<std::string> names;
  for (const ExportFormat& candidate : get_export_formats()) {
    if (candidate.name == to_lower_case(format)) {
      TextOutput out(file);
      candidate.write(trace, out);
      out.commit();
      return;
    }
    names.emplace_back(candidate.name);
  }
  throw InputError(format_unknown_name("format", format, names));
}

} // namespace schedlab
