#include "sched/workload/readers/cost_rule.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace schedlab {
namespace {

constexpr const char* speedup_key = "gpu_speedup";

bool has_stated_cost(const KernelInfo& kernel) {
  return kernel.source == CostSource::seconds || kernel.source == CostSource::flops;
}

double parse_speedup(std::string_view text) {
  const double factor = parse_number(text);
  if (factor != 0 && (factor < 1e-9 || factor > 1e9)) {
    throw InputError(fmt::format("speed-up ({}) must be 0, or from 1e-9 to 1e9", text));
  }
  return factor;
}

} // namespace

Parameter make_gpu_speedup_parameter(const char* default_value) {
  return {speedup_key, default_value,
          "speed-up of a GPU over the reference core, or a list such as mProject:10+mAdd:2; 0 for CPU only"};
}

std::vector<Parameter> list_cost_parameters() {
  std::vector<Parameter> parameters{
      make_gpu_speedup_parameter(""),
      {"scale", "1", "multiplies the cost of every task"},
      {"data_scale", "1", "multiplies the size, or stated time, of every datum"},
      {"default_cost", "", "cost of a task for which the file states none, in the file's unit"}};
  std::ranges::move(list_demand_parameters(), std::back_inserter(parameters));
  return parameters;
}

GpuSpeedups::GpuSpeedups(const Options& options) : options_(options) {
  if (options.has(speedup_key) && options.text(speedup_key).empty()) {
    options.reject(speedup_key, "the value is empty; expected a number, or a list such as mProject:10+mAdd:2");
  }
  for (std::string_view rest = options.text(speedup_key); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find('+'));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::size_t colon = entry.rfind(':');
    try {
      const double factor = parse_speedup(entry.substr(colon + 1));
      if (colon == std::string_view::npos
              ? std::exchange(default_speedup_, factor).has_value()
              : !kernel_speedups_.emplace(trim_whitespace(entry.substr(0, colon)), factor).second) {
        throw InputError(fmt::format("'{}' repeats an earlier entry", entry));
      }
    } catch (const InputError& error) {
      options.reject(speedup_key, error.what());
    }
  }
}

void GpuSpeedups::apply(KernelInfo& kernel) const {
  const auto entry = kernel_speedups_.find(kernel.name);
  if (const auto factor = entry == kernel_speedups_.end() ? default_speedup_ : entry->second;
      factor && has_stated_cost(kernel)) {
    kernel.on_cuda = *factor > 0;
    kernel.on_cpu |= !kernel.on_cuda;
    kernel.gpu_speedup = kernel.on_cuda ? *factor : 1;
  }
}

void GpuSpeedups::append_unused_entries(const Graph& graph, std::vector<UnusedKey>& unused_keys) const {
  if (!options_.has(speedup_key)) {
    return;
  }
  std::vector<bool> is_used(graph.kernels().size());
  for (const Task task : graph.tasks()) {
    // GraphBuilder adds zero-length tasks of a kernel `barrier`, to which no speed-up is applied.
    if (const Kernel kernel = graph.kernel(task); graph.scale(task) > 0 || graph[kernel].name != "barrier") {
      is_used[kernel] = true;
    }
  }
  std::set<std::string> names;
  for (const Kernel kernel : graph.kernels()) {
    if (is_used[kernel] && has_stated_cost(graph[kernel])) {
      names.insert(graph[kernel].name);
    }
  }
  if (names.empty()) {
    append_unused_keys(unused_keys, options_, {speedup_key}, "no task has its cost in seconds or flops");
    return;
  }
  for (const auto& [name, factor] : kernel_speedups_) {
    if (!names.contains(name)) {
      unused_keys.push_back(
          {.key = speedup_key,
           .reason = "it names an " + format_unknown_name("kernel", name, {names.begin(), names.end()}),
           .entry = fmt::format("{}:{}", name, factor)});
    }
  }
  if (default_speedup_ &&
      std::ranges::all_of(names, [&](const std::string& name) { return kernel_speedups_.contains(name); })) {
    unused_keys.push_back(
        {.key = speedup_key, .reason = "every kernel has its own entry", .entry = fmt::to_string(*default_speedup_)});
  }
}

CostRule CostRule::parse_file_options(const Options& options) {
  return {GpuSpeedups(options),
          options.number("scale", 1e-30, 1e30),
          options.number("data_scale", 0, 1e30),
          options.has("default_cost") ? std::optional(options.number("default_cost")) : std::nullopt,
          options,
          DemandRule(options)};
}

void CostRule::report_unused_keys(const Graph& graph, const CostUsage& usage,
                                  std::vector<UnusedKey>& unused_keys) const {
  speedups.append_unused_entries(graph, unused_keys);
  demands.report_unused_keys(graph, unused_keys);
  if (!usage.has_missing_cost) {
    append_unused_keys(unused_keys, file_options, {"default_cost"}, "every task has a cost");
  }
  if (!usage.has_nonzero_cost && (!usage.has_missing_cost || default_cost.value_or(0) == 0)) {
    append_unused_keys(unused_keys, file_options, {"scale"},
                       "no task has a cost above 0 from the file or from default_cost");
  }
  if (!usage.has_nonzero_datum) {
    append_unused_keys(unused_keys, file_options, {"data_scale"},
                       "no task accesses a datum with a size or a transfer time");
  }
}

void CostRule::scale_datum(DatumInfo& datum) const {
  datum.bytes = static_cast<Bytes>(std::min(std::round(static_cast<double>(datum.bytes) * data_scale), 0x1p63));
  if (datum.delay > 0) {
    datum.delay *= data_scale;
  }
}

} // namespace schedlab
