#pragma once

#include "sched/workload/readers/cost_rule.hpp"
#include "sched/workload/workload.hpp"

#include <schedlab/graph_builder.hpp>

#include <map>
#include <tuple>

namespace schedlab {

// Builds one graph from copies of other graphs, each as a job with its own data.
class JobCombiner {
public:
  // The ids in the combined graph of one copy of a workload's kernels and data.
  struct Instance {
    std::vector<Kernel> kernels;
    Datum first_datum{0};
  };

  // `rule` applies to every job, and must outlive this object.
  explicit JobCombiner(const CostRule& rule) : rule_(rule) {}

  // Adds the kernels and data of `workload`. Equal kernels are shared; those with code only within one `source_index`.
  Instance add_instance(const Workload& workload, std::uint32_t source_index, std::string_view job_name);
  // Adds `tasks` of `workload` as a job. `time_offset` is added to their release times, and `scale` multiplies their
  // costs. Jobs must be added in order of release time.
  void add_job(JobInfo job, const Workload& workload, const Instance& instance, IdRange<Task> tasks,
               Seconds time_offset, double scale);

  Workload finish();

private:
  using KernelKey = std::tuple<std::uint32_t, std::string, CostSource, std::string, std::uint64_t, double, bool, bool,
                               double, std::vector<Seconds>>;

  void adopt_processors(const Graph& graph);

  const CostRule& rule_;
  GraphBuilder builder_;
  std::map<KernelKey, Kernel> kernels_;
  std::vector<ProgramPart> program_parts_;
  std::string code_digests_;
  bool has_job_without_code_ = false;
  CostUsage usage_;
};

} // namespace schedlab
