#include "real/topology/importers/hwloc_topology.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/machine/global_costs.hpp"
#include "sched/machine/importers/import.hpp"
#include "sched/machine/topology.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace schedlab {
namespace {

// PCIe 3 with 16 lanes: the default if neither a measured machine nor the file describes a link.
constexpr Path default_pci_link{10e-6, 15.75e9};
// PCIe 1 with 16 lanes, to which an idle GPU drops its link.
constexpr double max_idle_bandwidth = 4e9;

// The measurements of the first core and the first GPU of a measured machine.
struct SourceMeasurements {
  std::optional<WorkerClassInfo> cpu;
  std::optional<WorkerClassInfo> gpu;
  Bytes gpu_memory = unlimited;
  std::optional<Path> to_gpu;
  std::optional<Path> from_gpu;
};

SourceMeasurements extract_measurements(const Machine& source) {
  SourceMeasurements measurements;
  const Topology topology(source);
  for (const Worker worker : source.workers()) {
    auto& worker_class = source.kind(worker) == WorkerKind::cpu ? measurements.cpu : measurements.gpu;
    if (worker_class) {
      continue;
    }
    worker_class = source[source.class_of(worker)];
    if (const Memory memory = source.memory(worker); source[memory].is_device()) {
      measurements.gpu_memory = source[memory].capacity;
      measurements.to_gpu = topology.get_path(source.ram(memory), memory);
      measurements.from_gpu = topology.get_path(memory, source.ram(memory));
    }
  }
  return measurements;
}

// hwloc reports a link's current speed. Returns an estimate of the speed under load of the PCI link of `gpu`, or 0 if
// the file has none. If the reported speed is that of an idle link, or is below `measured_bandwidth`, the estimate is
// the speed of the fastest bridge above `gpu` or of the fastest GPU.
double estimate_pci_bandwidth(const HardwareTopology& topology, const TopologyGpu& gpu, double measured_bandwidth) {
  if (gpu.pci_bandwidth > std::max(max_idle_bandwidth, measured_bandwidth)) {
    return gpu.pci_bandwidth;
  }
  const auto fastest_gpu = std::ranges::max_element(topology.gpus, {}, &TopologyGpu::pci_bandwidth);
  return std::max(gpu.max_bridge_bandwidth, fastest_gpu->pci_bandwidth);
}

class RouteBuilder {
public:
  RouteBuilder(const HardwareTopology& topology, Machine& machine) : topology_(topology), machine_(machine) {}

  // Adds the routes between RAM and the GPUs in one direction. A GPU with NVLinks to a processor uses those, and any
  // other uses `measured`. A bridge above several GPUs has the same ratio to that link as in the file.
  void add_host_routes(const std::optional<Path>& measured, bool to_gpu) {
    const char* direction = to_gpu ? "down" : "up";
    const std::size_t first_route = machine_.routes.size();
    const auto estimate_bandwidth = [&](std::size_t gpu) {
      return estimate_pci_bandwidth(topology_, topology_.gpus[gpu], measured ? measured->bandwidth : 0);
    };
    for (std::size_t gpu = 0; gpu < topology_.gpus.size(); ++gpu) {
      Path path = measured.value_or(default_pci_link);
      if (topology_.gpus[gpu].host_bandwidth > 0) {
        path.bandwidth = topology_.gpus[gpu].host_bandwidth;
      } else if (!measured && estimate_bandwidth(gpu) > max_idle_bandwidth) {
        path.bandwidth = estimate_bandwidth(gpu);
      }
      machine_.routes.push_back({to_gpu ? Memory{0} : get_gpu_memory(gpu),
                                 to_gpu ? get_gpu_memory(gpu) : Memory{0},
                                 {add_link(fmt::format("gpu{} {}", gpu, direction), path)}});
    }
    for (SharedBridge bridge : topology_.bridges) {
      std::erase_if(bridge.gpus, [&](std::size_t gpu) { return topology_.gpus[gpu].host_bandwidth > 0; });
      if (bridge.gpus.empty()) {
        continue;
      }
      const double gpu_bandwidth = std::ranges::max(bridge.gpus | std::views::transform(estimate_bandwidth));
      const double efficiency = measured ? measured->bandwidth / gpu_bandwidth : 1;
      const std::uint32_t shared_link =
          add_link(fmt::format("bridge of gpu{} {}", fmt::join(bridge.gpus, ","), direction),
                   {0, bridge.bandwidth * efficiency});
      for (const std::size_t gpu : bridge.gpus) {
        machine_.routes[first_route + gpu].links.push_back(shared_link);
      }
    }
  }

  // Adds the routes between GPUs, and returns whether there are any.
  bool add_nvlinks(Seconds latency) {
    const auto& gpus = topology_.gpus;
    std::vector<std::uint32_t> switch_links(gpus.size(),
                                            no_index); // The index of the outbound link. The inbound link follows it.
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      if (const Path port{latency / 2, gpus[gpu].switch_bandwidth}; port.bandwidth > 0) {
        switch_links[gpu] = add_link(fmt::format("gpu{} nvlink out", gpu), port);
        add_link(fmt::format("gpu{} nvlink in", gpu), port);
      }
    }
    const std::size_t initial_route_count = machine_.routes.size();
    for (std::size_t from = 0; from < gpus.size(); ++from) {
      for (std::size_t to = 0; to < gpus.size(); ++to) {
        if (const double peer_bandwidth = gpus[from].peer_bandwidth[to]; from != to && peer_bandwidth > 0) {
          const std::uint32_t direct_link =
              add_link(fmt::format("nvlink gpu{} to gpu{}", from, to), {latency, peer_bandwidth});
          machine_.routes.push_back({get_gpu_memory(from), get_gpu_memory(to), {direct_link}});
        } else if (from != to && switch_links[from] != no_index && switch_links[to] != no_index) {
          machine_.routes.push_back(
              {get_gpu_memory(from), get_gpu_memory(to), {switch_links[from], switch_links[to] + 1}});
        }
      }
    }
    return machine_.routes.size() > initial_route_count;
  }

private:
  static Memory get_gpu_memory(std::size_t gpu) { return Memory(gpu + 1); }
  std::uint32_t add_link(std::string name, Path path) {
    machine_.links.push_back({std::move(name), path.bandwidth, path.latency});
    return static_cast<std::uint32_t>(machine_.links.size() - 1);
  }

  const HardwareTopology& topology_;
  Machine& machine_;
};

void add_gpus(const HardwareTopology& topology, const SourceMeasurements& measurements, ImportResult& imported) {
  Machine& machine = imported.machine;
  machine.class_list.push_back(measurements.gpu.value_or(WorkerClassInfo{.kind = WorkerKind::cuda, .lookahead = 2}));
  machine.class_list.back().name = "gpu";
  for (const TopologyGpu& gpu : topology.gpus) {
    const std::string name = fmt::format("gpu{}", machine.worker_list.size());
    machine.worker_list.push_back({name, WorkerClass{1}, Memory(machine.memory_list.size())});
    machine.memory_list.push_back(
        {name, gpu.memory > 0 ? compute_usable_gpu_memory(gpu.memory) : measurements.gpu_memory, Memory{0}});
    if (!gpu.model.empty()) {
      machine.provenance[name] = gpu.model;
    }
  }
  if (std::ranges::count(topology.gpus, 0U, &TopologyGpu::memory) > 0) {
    imported.notes.push_back(fmt::format("the file states no GPU memory size, so it is {}; gpu_memory= overrides it",
                                         measurements.gpu_memory == unlimited ? "unlimited" : "the named machine's"));
  }
  RouteBuilder route_builder(topology, machine);
  route_builder.add_host_routes(measurements.to_gpu, true);
  route_builder.add_host_routes(measurements.from_gpu, false);
  const auto uses_pci = [](const TopologyGpu& gpu) { return gpu.host_bandwidth == 0; };
  if (const auto idle_count = std::ranges::count_if(
          topology.gpus,
          [&](const TopologyGpu& gpu) { return uses_pci(gpu) && gpu.pci_bandwidth <= max_idle_bandwidth; });
      idle_count > 0) {
    imported.notes.push_back(fmt::format("the file gives {} of its GPUs no PCI speed or that of an idle link, so their "
                                         "speed under load is estimated; run "
                                         "lstopo while they are busy to record it",
                                         idle_count));
    machine.extrapolated.emplace_back("the PCI speed under load of GPUs that were idle");
  }
  if (!measurements.to_gpu && std::ranges::any_of(topology.gpus, uses_pci)) {
    machine.extrapolated.emplace_back("PCI links at their nominal bandwidth, with a latency of 10 us");
  }
  if (route_builder.add_nvlinks(measurements.to_gpu.value_or(default_pci_link).latency) ||
      !std::ranges::all_of(topology.gpus, uses_pci)) {
    machine.extrapolated.emplace_back("NVLinks at their nominal bandwidth");
  }
}

} // namespace

ImportResult import_hwloc(const std::filesystem::path& file, const std::optional<Machine>& source) {
  if (source && source->network != Network::links) {
    throw InputError(fmt::format("machine {} has no measured kernels or links to import", source->name));
  }
  const HardwareTopology topology = read_hwloc_topology(file);
  const SourceMeasurements measurements = source ? extract_measurements(*source) : SourceMeasurements{};
  const std::size_t gpu_count = topology.gpus.size();
  ImportResult imported{
      {.name = file.stem().string(),
       .description = fmt::format("An hwloc topology: {} cores and {} GPUs", topology.cores, gpu_count),
       .provenance = {{"topology", file.filename().string()}},
       .class_list = {measurements.cpu.value_or(WorkerClassInfo{})},
       .memory_list = {{.name = "ram"}}}};
  Machine& machine = imported.machine;
  machine.class_list[0].name = "cpu";
  if (source) {
    copy_global_costs(*source, machine);
    machine.extrapolated = source->extrapolated;
    machine.extrapolated.push_back(fmt::format("the kernel and link figures of {} on another topology", source->name));
  }
  if (gpu_count > 0) {
    add_gpus(topology, measurements, imported);
  }
  for (std::size_t core = 0; core == 0 || core + gpu_count < topology.cores; ++core) {
    machine.worker_list.push_back({fmt::format("cpu{}", core)});
  }
  if (gpu_count > 0) {
    imported.notes.push_back(fmt::format("of the {} cores, {}", topology.cores,
                                         gpu_count < topology.cores ? "one is reserved for each GPU"
                                                                    : "all but one are reserved for the GPUs"));
  }
  if (topology.numa_nodes > 1) {
    imported.notes.push_back(fmt::format("the {} NUMA nodes are modelled as one RAM", topology.numa_nodes));
  }
  if (!measurements.cpu || (gpu_count > 0 && !measurements.gpu)) {
    imported.notes.push_back(
        fmt::format("the {} have no kernel timings, so they run only tasks with costs in seconds or flops; "
                    "--machine imports the timings of a measured machine",
                    measurements.cpu   ? "GPUs"
                    : measurements.gpu ? "cores"
                                       : "workers"));
  }
  add_streams(machine);
  machine.validate();
  return imported;
}

} // namespace schedlab
