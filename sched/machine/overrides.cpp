#include "sched/machine/overrides.hpp"

#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/model_key.hpp"
#include "sched/machine/cluster.hpp"
#include "sched/machine/common_keys.hpp"
#include "sched/machine/resize.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace schedlab {
namespace {

constexpr std::int64_t max_cpu_count = 4096;
constexpr std::int64_t max_gpu_count = 64;

void require_gpus(const Machine& machine, const Options& options, std::string_view key) {
  if (machine.count(WorkerKind::cuda) == 0) {
    options.reject(key, "the machine has no GPU");
  }
}

void require_key(const Options& options, std::initializer_list<std::string_view> keys, std::string_view required_key) {
  for (const std::string_view key : keys) {
    if (options.has(key) && !options.has(required_key)) {
      options.reject(key, fmt::format("the key also needs {}=", required_key));
    }
  }
}

void set_gpu_memory(Machine& machine, const Options& options) {
  const Bytes capacity = options.bytes("gpu_memory");
  Bytes min_capacity = unlimited;
  for (MemoryInfo& memory : machine.memory_list) {
    if (memory.is_device()) {
      min_capacity = std::min(min_capacity, std::exchange(memory.capacity, capacity));
    }
  }
  if (capacity > min_capacity) {
    machine.extrapolated.push_back(
        fmt::format("{} a GPU where there were {}", format_bytes(capacity), format_bytes(min_capacity)));
  }
}

void set_lookahead(Machine& machine, const Options& options) {
  for (WorkerClassInfo& class_info : machine.class_list) {
    if (class_info.kind == WorkerKind::cuda) {
      class_info.lookahead = static_cast<unsigned>(options.integer("lookahead", 1, 64));
    }
  }
}

void set_stream_count(Machine& machine, const Options& options) {
  const auto stream_count = static_cast<unsigned>(options.integer("streams", 1, max_stream_count));
  remove_streams(machine);
  unsigned measured_count = stream_count;
  bool has_other_power = false;
  std::set<Memory> memories;
  for (const WorkerInfo& worker : machine.worker_list) {
    if (WorkerClassInfo& info = machine.class_list[worker.worker_class]; info.kind == WorkerKind::cuda) {
      if (!machine[worker.memory].is_device() || !memories.insert(worker.memory).second) {
        options.reject("streams", fmt::format("GPU {} has no device memory of its own", worker.name));
      }
      info.stream_count = stream_count;
      has_other_power = has_other_power || (info.idle_power && info.measured_stream_count > stream_count);
      measured_count = std::min(measured_count, info.measured_stream_count);
    }
  }
  add_streams(machine);
  if (has_other_power) {
    machine.extrapolated.push_back(
        fmt::format("the energy of a kernel with {} streams, which was measured with more", stream_count));
  }
  if (measured_count < stream_count) {
    machine.extrapolated.push_back(fmt::format("{} streams where {}", stream_count,
                                               measured_count == 1
                                                   ? "one was measured, so each kernel is taken to occupy the whole GPU"
                                                   : fmt::format("{} were measured", measured_count)));
  }
}

// Scales all GPU links by one factor, which preserves their contention ratios.
void set_bandwidth(Machine& machine, const Options& options) {
  double max_bandwidth = 0;
  std::set<std::uint32_t> links;
  for (const Route& route : machine.routes) {
    if (machine[route.from].is_device() || machine[route.to].is_device()) {
      links.insert(route.links.begin(), route.links.end());
    }
    if (machine[route.to].host == route.from) {
      max_bandwidth = std::max(max_bandwidth, machine.path(route).bandwidth);
    }
  }
  if (max_bandwidth == 0) {
    options.reject("bandwidth", "the machine has no link from RAM to a GPU");
  }
  const double bandwidth = options.bandwidth("bandwidth");
  for (const std::uint32_t link : links) {
    machine.links[link].bandwidth *= bandwidth / max_bandwidth;
  }
  machine.extrapolated.push_back(
      fmt::format("{:.4g} GB/s to a GPU where there were {:.4g} GB/s", bandwidth / 1e9, max_bandwidth / 1e9));
}

// Returns whether `name` selects `model`. The model "sgemm_nt" matches "sgemm_nt", "gemm_nt", "sgemm" and "gemm".
bool matches_kernel_name(std::string_view model, std::string_view name) {
  const auto matches = [name](std::string_view full) { return full == name || full.substr(0, full.find('_')) == name; };
  return matches(model) || ((model.starts_with('s') || model.starts_with('d')) && matches(model.substr(1)));
}

bool is_kind_selected(const Options& options, WorkerKind kind) {
  const std::string selection = options.choice("speedup_on", {"all", "cpu", "cuda"});
  return selection == "all" || selection == get_enum_name(kind);
}

void apply_speedup(Machine& machine, const Options& options) {
  const double factor = options.number("speedup", 1e-6, 1e6);
  const std::string kind = options.choice("speedup_on", {"all", "cpu", "cuda"});
  const std::string kernel = to_lower_case(options.text("kernel"));
  std::set<std::string> known_kernels;
  std::set<std::string> changed_kernels;
  for (WorkerClassInfo& class_info : machine.class_list) {
    for (auto& [model, timings] : class_info.kernels) {
      if (is_kind_selected(options, class_info.kind)) {
        known_kernels.emplace(get_model_name(model));
      }
      if (!is_selected_by_speedup(options, class_info.kind, model)) {
        continue;
      }
      changed_kernels.emplace(get_model_name(model));
      for (Timing& timing : timings) {
        timing.mean /= factor;
        timing.deviation /= factor;
        for (Seconds& quantile : timing.quantiles) {
          quantile /= factor;
        }
      }
    }
  }
  if (changed_kernels.empty()) {
    options.reject("kernel",
                   format_unknown_name("measured kernel", kernel, {known_kernels.begin(), known_kernels.end()}));
  }
  machine.extrapolated.push_back(
      fmt::format("{} made {} times as fast on {} workers", fmt::join(changed_kernels, ", "), factor, kind));
}

} // namespace

std::vector<Parameter> list_override_parameters() {
  return add_common_parameters(
      {{"cpus", "", "CPU workers per node"},
       {"gpus", "", "GPUs per node"},
       {"gpu_memory", "", "usable memory of each GPU"},
       {"streams", "", "kernels that may run at once on each GPU, each on a worker of its own"},
       {"lookahead", "", "maximum number of tasks committed to a GPU worker"},
       {"bandwidth", "", "uncontended bandwidth from RAM to a GPU; a node's other links scale in proportion"},
       {"speedup", "", "divides the duration of a measured kernel by this factor"},
       {"kernel", "all", "the kernel that speedup changes, such as gemm or sgemm_nt"},
       {"speedup_on", "all", "the workers that speedup changes: all, cpu or cuda"},
       {"reference_speed", "", "flop/s of the core to which a workload's costs in seconds refer"},
       {"nodes", "", "number of identical nodes in a cluster"},
       {"network_bandwidth", "100Gbit/s", "bandwidth of each node's link, per direction"},
       {"network_latency", "2us", "latency between two nodes"},
       {"backbone", "", "bandwidth shared by all transfers between nodes"}});
}

bool is_selected_by_speedup(const Options& options, WorkerKind kind, std::string_view model) {
  const std::string kernel = to_lower_case(options.text("kernel"));
  return is_kind_selected(options, kind) &&
         (kernel == "all" || matches_kernel_name(to_lower_case(get_model_name(model)), kernel));
}

Machine apply_overrides(Machine machine, const Options& options) {
  require_key(options, {"kernel", "speedup_on"}, "speedup");
  require_key(options, {"network_bandwidth", "network_latency", "backbone"}, "nodes");
  if (options.has("cpus")) {
    resize_workers(machine, WorkerKind::cpu, static_cast<std::size_t>(options.integer("cpus", 0, max_cpu_count)));
  }
  // These keys apply before `gpus`, so that a sweep over `gpus` may include 0.
  for (const auto& [key, apply_key] :
       {std::pair{"gpu_memory", &set_gpu_memory}, std::pair{"lookahead", &set_lookahead},
        std::pair{"bandwidth", &set_bandwidth}, std::pair{"streams", &set_stream_count}}) {
    if (options.has(key)) {
      require_gpus(machine, options, key);
      apply_key(machine, options);
    }
  }
  if (options.has("speedup")) {
    apply_speedup(machine, options);
  }
  if (options.has("gpus")) {
    resize_workers(machine, WorkerKind::cuda, static_cast<std::size_t>(options.integer("gpus", 0, max_gpu_count)));
  }
  if (options.has("cpus") || options.has("gpus")) {
    remove_unused_components(machine);
  }
  if (options.has("reference_speed")) {
    machine.reference_speed = options.number("reference_speed", 1e-9, 1e30);
  }
  if (const auto node_count = options.has("nodes") ? options.integer("nodes", 1, max_node_count) : 1; node_count > 1) {
    const Interconnect network{options.bandwidth("network_bandwidth"), options.seconds("network_latency"),
                               options.has("backbone") ? options.bandwidth("backbone") : never};
    machine = make_cluster(machine.name, {{machine, static_cast<std::size_t>(node_count)}}, network);
  }
  apply_common_keys(machine, options);
  machine.validate();
  return machine;
}

} // namespace schedlab
