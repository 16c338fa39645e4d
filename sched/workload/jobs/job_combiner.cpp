#include "sched/workload/jobs/job_combiner.hpp"

#include "sched/support/digest.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab {

void JobCombiner::adopt_processors(const Graph& graph) {
  const Graph& combined = builder_.graph();
  if (graph.processors().empty()) {
    return;
  }
  if (combined.processors().empty()) {
    builder_.set_processors(graph.processors());
    builder_.set_processor_rates(graph.get_processor_rates());
  } else if (graph.processors() != combined.processors()) {
    throw InputError(fmt::format("its processors ({}) differ from those of an earlier job ({})",
                                 fmt::join(graph.processors(), ", "), fmt::join(combined.processors(), ", ")));
  } else if (graph.get_processor_rates() != combined.get_processor_rates()) {
    throw InputError("its transfer rates between processors differ from those of an earlier job");
  }
}

JobCombiner::Instance JobCombiner::add_instance(const Workload& workload, std::uint32_t source_index,
                                                std::string_view job_name) {
  const Graph& graph = workload.graph;
  adopt_processors(graph);
  Instance instance{.first_datum = Datum(builder_.graph().data().size())};
  instance.kernels.reserve(graph.kernels().size());
  for (const Kernel kernel : graph.kernels()) {
    KernelInfo info = graph[kernel];
    rule_.speedups.apply(info);
    const auto [entry, is_new] =
        kernels_.try_emplace({workload.program ? source_index : no_index, info.name, info.source, info.model, info.size,
                              info.flops, info.on_cpu, info.on_cuda, info.gpu_speedup, info.costs});
    if (is_new) {
      entry->second = builder_.add_kernel(std::move(info));
    }
    instance.kernels.push_back(entry->second);
  }
  for (const Datum datum : graph.data()) {
    DatumInfo info = graph[datum];
    info.name = fmt::format("{}/{}", job_name, info.name);
    info.merge = info.merge == no_kernel ? no_kernel : instance.kernels[info.merge];
    usage_.has_nonzero_datum |= info.bytes > 0 || info.delay > 0;
    rule_.scale_datum(info);
    builder_.add_datum(std::move(info));
  }
  if (workload.program && rule_.data_scale != 1) {
    throw InputError("data_scale cannot resize the data of a workload with code");
  }
  has_job_without_code_ |= !workload.program;
  if (workload.program) {
    program_parts_.push_back(
        {workload.program, instance.kernels, Task(builder_.graph().tasks().size()), graph.tasks().size()});
    code_digests_ += code_digests_.contains(workload.code_digest) ? "" : workload.code_digest;
  }
  return instance;
}

void JobCombiner::add_job(JobInfo job, const Workload& workload, const Instance& instance, IdRange<Task> tasks,
                          Seconds time_offset, double scale) {
  const Graph& graph = workload.graph;
  if (workload.program && scale * rule_.scale != 1) {
    throw InputError("a scale cannot change the durations of a workload with code");
  }
  const std::string prefix = job.name + '/';
  job.requested_time = job.requested_time == never ? never : job.requested_time * scale * rule_.scale;
  builder_.begin_job(std::move(job));
  const std::size_t first_id = builder_.graph().tasks().size();
  std::vector<Task> predecessors;
  std::vector<Access> accesses;
  for (const Task task : tasks) {
    predecessors.clear();
    for (const Task predecessor : graph.predecessors(task)) {
      predecessors.push_back(Task(first_id + predecessor - *tasks.begin()));
    }
    accesses.clear();
    for (const auto [datum, mode] : graph.accesses(task)) {
      accesses.push_back({Datum(instance.first_datum + datum), mode});
    }
    usage_.has_nonzero_cost |= graph.scale(task) > 0;
    const bool is_barrier = graph.scale(task) == 0 && graph[graph.kernel(task)].name == "barrier";
    builder_.add_task_verbatim(
        {.kernel = instance.kernels[graph.kernel(task)],
         .indices = graph.indices(task),
         .name = prefix + graph.name(task),
         .priority = graph.priority(task),
         .scale = graph.scale(task) * scale * rule_.scale,
         .pinned = graph.pinned(task),
         .after = predecessors,
         .demand = is_barrier || graph.is_merge(task) ? TaskDemand{} : rule_.demands.apply(graph.get_demand(task)),
         .release_time = time_offset + graph.get_release_time(task)},
        accesses);
  }
}

Workload JobCombiner::finish() {
  Workload workload{.graph = builder_.finish()};
  if (has_job_without_code_ && !program_parts_.empty()) {
    workload.notes.emplace_back("some jobs have no code, so a real run executes all jobs with synthetic kernels");
  } else if (!program_parts_.empty()) {
    workload.program = [parts = std::move(program_parts_), kernel_count = workload.graph.kernels().size()] {
      return get_program_combiner()(parts, kernel_count);
    };
    workload.code_digest = code_digests_.empty() ? "" : compute_digest(code_digests_);
  }
  rule_.report_unused_keys(workload.graph, usage_, workload.unused_keys);
  return workload;
}

} // namespace schedlab
