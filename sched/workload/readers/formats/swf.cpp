#include "sched/support/lines.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/unsorted_graph.hpp"

#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace schedlab {
namespace {

// The columns of a record that are read. -1 marks a missing value.
enum SwfField : std::uint8_t {
  swf_job_number = 0,
  swf_submit_time = 1,
  swf_run_time = 3,
  swf_allocated_processors = 4,
  swf_used_memory = 6,
  swf_requested_processors = 7,
  swf_requested_time = 8,
  swf_requested_memory = 9,
  swf_status = 10,
  swf_user = 11,
  swf_preceding_job = 16,
  swf_field_count = 18,
};

class SwfReader {
public:
  explicit SwfReader(const GraphFile& file) : file_(file), lines_(file.text, file.name) {}

  Workload read() {
    std::vector<std::string_view> tokens;
    while (lines_.next()) {
      if (trim_whitespace(lines_.line()).contains('\r')) {
        lines_.reject("a line ends with CR alone; save the file with LF or CRLF line endings");
      }
      const std::size_t comment_start = lines_.line().find(';');
      split_tokens(lines_.line().substr(0, comment_start), tokens);
      if (!tokens.empty()) {
        add_record(tokens);
      }
    }
    if (records_.empty()) {
      throw InputError(fmt::format("{}: the log has no job with a submit time, a run time and processors", file_.name));
    }
    std::ranges::stable_sort(records_, {}, [](const Record& record) { return record.job.release_time; });
    if (file_.options.has("count")) {
      records_.resize(static_cast<std::size_t>(file_.options.integer("count", 1, std::ssize(records_))));
    }
    return build_workload();
  }

private:
  struct Record {
    JobInfo job;
    Seconds run_time = 0;
    TaskDemand demand;
  };

  void add_record(std::span<const std::string_view> tokens) {
    if (tokens.size() != swf_field_count) {
      lines_.reject(fmt::format("a record must have {} fields separated by whitespace, and this line has {}",
                                int{swf_field_count}, tokens.size()));
    }
    const auto get_field = [&](SwfField field) { return lines_.number(tokens[field]); };
    const auto get_first_positive = [&](SwfField preferred, SwfField fallback) {
      return get_field(preferred) > 0 ? get_field(preferred) : std::max(0.0, get_field(fallback));
    };
    if (const double status = get_field(swf_status); status >= 2 && status <= 4) {
      ++partial_count_;
      return;
    }
    const double core_count = get_first_positive(swf_allocated_processors, swf_requested_processors);
    if (get_field(swf_submit_time) < 0 || get_field(swf_run_time) < 0 || core_count == 0) {
      ++incomplete_count_;
      return;
    }
    if (core_count != std::floor(core_count) || core_count > max_task_cores) {
      lines_.reject(
          fmt::format("the processor count ({}) must be an integer from 1 to {}", core_count, max_task_cores));
    }
    constexpr double bytes_per_kilobyte = 1024;
    const double bytes = get_first_positive(swf_requested_memory, swf_used_memory) * bytes_per_kilobyte * core_count;
    if (bytes > static_cast<double>(max_datum_bytes)) {
      lines_.reject(fmt::format("the job's memory ({:g} bytes) is above the limit of 1 PiB", bytes));
    }
    dependent_count_ += get_field(swf_preceding_job) > 0 ? 1 : 0;
    const auto cores = static_cast<std::uint32_t>(core_count);
    const Seconds requested_time = get_field(swf_requested_time);
    records_.push_back({{.name = fmt::format("job{}", lines_.integer(tokens[swf_job_number])),
                         .release_time = get_field(swf_submit_time),
                         .user = get_field(swf_user) < 0 ? "" : fmt::format("user{}", get_field(swf_user)),
                         .requested_time = requested_time > 0 ? requested_time * file_.rule.scale : never},
                        get_field(swf_run_time),
                        {.min_cores = cores, .max_cores = cores, .memory = static_cast<Bytes>(std::round(bytes))}});
  }

  Workload build_workload() {
    const CostRule& rule = file_.rule;
    const double arrival_scale = parse_arrival_scale(file_.options);
    GraphBuilder builder;
    builder.reserve(static_cast<double>(records_.size()));
    KernelInfo kernel_info{.name = "job", .source = CostSource::seconds, .on_cuda = false};
    rule.speedups.apply(kernel_info);
    const Kernel kernel = builder.add_kernel(std::move(kernel_info));
    CostUsage usage;
    Workload workload{.unit = {"seconds"}};
    try {
      for (Record& record : records_) {
        record.job.release_time *= arrival_scale;
        usage.has_nonzero_cost |= record.run_time > 0;
        builder.begin_job(record.job);
        builder.add_task({.kernel = kernel,
                          .name = record.job.name,
                          .scale = record.run_time * rule.scale,
                          .demand = rule.demands.apply(record.demand)});
      }
      workload.graph = builder.finish();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", file_.name, error.what()));
    }
    for (const auto& [count, text] :
         {std::pair(incomplete_count_, "without a submit time, a run time or processors, skipped"),
          {partial_count_, "of partial executions (status 2 to 4), skipped"},
          {dependent_count_, "with a preceding job, released at the submit time regardless"}}) {
      if (count > 0) {
        workload.notes.push_back(fmt::format("{} {}", format_noun_count(count, "record"), text));
      }
    }
    rule.report_unused_keys(workload.graph, usage, workload.unused_keys);
    return workload;
  }

  const GraphFile& file_;
  LineReader lines_;
  std::vector<Record> records_;
  std::size_t incomplete_count_ = 0;
  std::size_t partial_count_ = 0;
  std::size_t dependent_count_ = 0;
};

} // namespace

// The Standard Workload Format of the Parallel Workloads Archive. Each record becomes a job with one rigid task.
Workload read_swf(const GraphFile& file) { return SwfReader(file).read(); }

} // namespace schedlab
