#include "sched/machine/unused_keys.hpp"

#include "sched/machine/overrides.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/machine/textbook.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace schedlab {
namespace {

// The properties of a graph on a machine that decide whether a machine key has an effect.
struct Usage {
  bool has_cpu_seconds = false; // A CPU worker can run a task whose cost is stated in seconds.
  bool has_cpu_flops = false;
  bool has_gpu_flops = false;
  bool has_gpu_task = false;
  bool has_gpu_bytes = false; // A GPU can run a task that accesses a datum of nonzero size.
  bool has_data = false;      // A task accesses a datum that can be transferred.
  bool has_bytes = false;
  bool has_memory_demands = false;
  bool has_untimed_bytes = false;                      // A datum of nonzero size states no transfer time.
  std::set<std::pair<WorkerKind, std::string>> models; // The measured kernels that each kind of worker can run.
};

Usage compute_usage(const Machine& machine, const Graph& graph) {
  const bool has_cpus = machine.count(WorkerKind::cpu) > 0;
  const bool has_gpus = machine.count(WorkerKind::cuda) > 0;
  Usage usage{.has_memory_demands = graph.has_memory_demands()};
  std::vector<bool> is_kernel_seen(graph.kernels().size());
  for (const Task task : graph.tasks()) {
    const KernelInfo& kernel = graph[graph.kernel(task)];
    const Worker pinned = graph.pinned(task);
    const auto is_allowed = [&](WorkerKind kind) {
      return pinned >= machine.worker_list.size() || machine.kind(pinned) == kind;
    };
    const bool on_cpu = has_cpus && kernel.on_cpu && is_allowed(WorkerKind::cpu);
    const bool on_gpu = has_gpus && kernel.on_cuda && is_allowed(WorkerKind::cuda);
    usage.has_gpu_task |= on_gpu;
    if (graph.scale(task) > 0) {
      usage.has_cpu_seconds |= on_cpu && kernel.source == CostSource::seconds;
      usage.has_cpu_flops |= on_cpu && kernel.source == CostSource::flops;
      usage.has_gpu_flops |= on_gpu && kernel.source == CostSource::flops;
    }
    if (kernel.source == CostSource::model && !is_kernel_seen[graph.kernel(task)]) {
      is_kernel_seen[graph.kernel(task)] = pinned == no_worker;
      if (on_cpu) {
        usage.models.emplace(WorkerKind::cpu, kernel.model);
      }
      if (on_gpu) {
        usage.models.emplace(WorkerKind::cuda, kernel.model);
      }
    }
    for (const Access& access : graph.accesses(task)) {
      const DatumInfo& datum = graph[access.datum];
      usage.has_gpu_bytes |= on_gpu && datum.bytes > 0;
      if (access.mode != Mode::scratch) {
        usage.has_data = true;
        usage.has_bytes |= datum.bytes > 0;
        usage.has_untimed_bytes |= datum.bytes > 0 && datum.delay < 0;
      }
    }
  }
  return usage;
}

// Returns the usage of a workload that needs everything that `machine` offers.
Usage compute_max_usage(const Machine& machine) {
  Usage usage{true, true, true, true, true, true, true, true, true, {}};
  for (const WorkerClassInfo& class_info : machine.class_list) {
    for (const auto& kernel : class_info.kernels) {
      usage.models.emplace(class_info.kind, kernel.first);
    }
  }
  return usage;
}

bool has_one_worker_per_host(const Machine& machine) {
  std::set<Memory> hosts;
  return std::ranges::all_of(machine.worker_list,
                             [&](const WorkerInfo& worker) { return hosts.insert(machine.ram(worker.memory)).second; });
}

// Each of the find_*_reason functions returns why `key` has no effect, or an empty string if it has one.

std::string_view find_transfer_reason(const Usage& usage, bool needs_bytes) {
  if (!usage.has_data) {
    return "the workload transfers no data";
  }
  return needs_bytes && !usage.has_bytes ? "all data of the workload have a size of 0 bytes" : "";
}

std::string_view find_textbook_reason(std::string_view key, const Machine& machine, const Usage& usage) {
  if (key == "speed" && !usage.has_cpu_flops) {
    return "no task of the workload states its cost in flops";
  }
  if (key != "bandwidth" && key != "latency") {
    return {};
  }
  if (machine.memory_list.size() == 1) {
    return "the machine has one processor";
  }
  if (key == "bandwidth" && usage.has_data && !usage.has_untimed_bytes) {
    return "every edge of the workload states its transfer time or has a size of 0 bytes";
  }
  return find_transfer_reason(usage, false);
}

std::string_view find_gpu_reason(std::string_view key, const Machine& machine, const Usage& usage) {
  if (machine.count(WorkerKind::cuda) == 0) {
    return "the machine has no GPU";
  }
  if (!usage.has_gpu_task && key != "split") { // Each logical GPU takes a core from the CPU workers.
    return "no task of the workload can run on a GPU";
  }
  return (key == "gpu_memory" || key == "bandwidth") && !usage.has_gpu_bytes
             ? "no task that can run on a GPU accesses any data"
             : "";
}

std::string_view find_speedup_reason(const Spec& spec, const Usage& usage) {
  const Options options(spec, list_override_parameters());
  const auto is_selected = [&](const auto& model) {
    return is_selected_by_speedup(options, model.first, model.second);
  };
  return std::ranges::any_of(usage.models, is_selected)
             ? ""
             : "no task of the workload runs a measured kernel that kernel= and speedup_on= select";
}

// On a platform, `cpus` can only remove cores.
std::string_view find_core_limit_reason(const Spec& spec, const Machine& machine) {
  std::vector<std::int64_t> core_counts(machine.memory_list.size());
  for (const WorkerInfo& worker : machine.worker_list) {
    ++core_counts[worker.memory];
  }
  const auto limit = Options(spec, list_platform_parameters()).integer("cpus", 1, no_index);
  return std::ranges::max(core_counts) < limit ? "every host of the platform has fewer cores" : "";
}

std::string_view find_reason(std::string_view key, const Spec& spec, const Machine& machine, const Usage& usage) {
  if (key == "ram" && !usage.has_memory_demands) {
    return "no task of the workload states a memory demand";
  }
  if (key == "failure_unit" && has_one_worker_per_host(machine)) {
    return "no host has more than one worker";
  }
  if (is_textbook_spec(spec)) {
    return find_textbook_reason(key, machine, usage);
  }
  if (key == "reference_speed" && !usage.has_cpu_seconds && !usage.has_gpu_flops) {
    return "no CPU task of the workload states its cost in seconds, and no GPU task in flops";
  }
  if (key == "cpus" && is_platform_file(spec.name)) {
    return find_core_limit_reason(spec, machine);
  }
  if (key == "gpu_memory" || key == "lookahead" || key == "bandwidth" || key == "split" || key == "streams" ||
      key == "sync") {
    return find_gpu_reason(key, machine, usage);
  }
  if (key == "speedup" || key == "kernel" || key == "speedup_on") {
    return find_speedup_reason(spec, usage);
  }
  if (key == "network_bandwidth" || key == "network_latency" || key == "backbone") {
    return std::ranges::count(machine.memory_list, no_memory, &MemoryInfo::host) == 1
               ? "the machine has one node"
               : find_transfer_reason(usage, key != "network_latency");
  }
  return {};
}

std::vector<UnusedKey> find_unused_keys(const Spec& spec, const Machine& machine, const Usage& usage) {
  std::vector<UnusedKey> unused_keys;
  for (const auto& entry : spec.values) {
    const std::string key = to_lower_case(entry.first);
    if (const std::string_view reason = find_reason(key, spec, machine, usage); !reason.empty()) {
      unused_keys.push_back({key, std::string(reason)});
    }
  }
  return unused_keys;
}

} // namespace

std::vector<UnusedKey> find_unused_machine_keys(const Spec& spec, const Machine& machine, const Graph& graph) {
  return find_unused_keys(spec, machine, spec.values.empty() ? Usage{} : compute_usage(machine, graph));
}

std::vector<UnusedKey> find_disabled_machine_keys(const Spec& spec, const Machine& machine) {
  return find_unused_keys(spec, machine, compute_max_usage(machine));
}

void reject_disabled_machine_keys(const Spec& spec, const Machine& machine) {
  if (const auto disabled_keys = find_disabled_machine_keys(spec, machine); !disabled_keys.empty()) {
    throw InputError(fmt::format("machine {}: key '{}' has no effect: {}", spec.text(), disabled_keys.front().key,
                                 disabled_keys.front().reason));
  }
}

} // namespace schedlab
