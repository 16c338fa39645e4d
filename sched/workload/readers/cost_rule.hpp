#pragma once

#include "sched/workload/readers/demand_rule.hpp"

#include <schedlab/graph.hpp>
#include <schedlab/options.hpp>

#include <map>
#include <optional>

namespace schedlab {

Parameter make_gpu_speedup_parameter(const char* default_value);
// Returns the keys that scale or supply the costs of a workload file.
std::vector<Parameter> list_cost_parameters();

// The value of the key `gpu_speedup`: one number for all kernels, or a list such as mProject:10+mAdd:2.5+1.
class GpuSpeedups {
public:
  explicit GpuSpeedups(const Options& options);

  // Sets the GPU speed-up of `kernel`. A kernel that no entry matches is left unchanged.
  void apply(KernelInfo& kernel) const;
  // Appends the entries that apply to no task of `graph` to `unused_keys`.
  void append_unused_entries(const Graph& graph, std::vector<UnusedKey>& unused_keys) const;

private:
  Options options_;
  std::map<std::string, double> kernel_speedups_;
  std::optional<double> default_speedup_;
};

// Properties of a file's costs before `scale` and `data_scale` are applied.
struct CostUsage {
  bool has_nonzero_cost = false;
  bool has_missing_cost = false;
  bool has_nonzero_datum = false; // A task accesses a datum with a size or a transfer time.
};

// The user's adjustments to the costs that a graph states.
struct CostRule {
  static CostRule parse_file_options(const Options& options);
  void scale_datum(DatumInfo& datum) const;
  // Appends the keys that cannot affect `graph` to `unused_keys`.
  void report_unused_keys(const Graph& graph, const CostUsage& usage, std::vector<UnusedKey>& unused_keys) const;

  GpuSpeedups speedups;
  double scale = 1;
  double data_scale = 1;
  std::optional<double> default_cost{};
  Options file_options{};
  DemandRule demands{};
};

} // namespace schedlab
