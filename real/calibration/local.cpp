// The machine `local`: this machine, calibrated on demand into the user's cache.
#include "real/calibration/local.hpp"
#include "real/calibration/calibration.hpp"
#include "real/program/trial_program.hpp"
#include "real/topology/card_energy.hpp"
#include "real/topology/cores.hpp"
#include "real/topology/placement.hpp"
#include "sched/cost/costs.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/machine/common_keys.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/machine/stream_default.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/file_lock.hpp"
#include "sched/support/files.hpp"
#include "sched/support/host.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/progress.hpp"
#include "sched/support/shared_libraries.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <set>

namespace schedlab {
namespace {

// Lists what the provenance lacks: the kind and package of each worker's core, and the routes between memories.
std::string describe_layout(const Machine& machine) {
  const Cores& cores = Cores::get_instance();
  std::string layout;
  for (const Placement& placement : place_workers(machine)) {
    layout += fmt::format("\ncore {} {}", cores.get_kind_names()[cores.get_kind(placement.core)],
                          cores.get_package(placement.core));
  }
  for (const Route& route : machine.routes) {
    layout += fmt::format("\nroute {} {}", machine[route.from].name, machine[route.to].name);
  }
  return layout;
}

// The file name is a digest of everything that can affect the measurements.
std::filesystem::path get_cache_path(const Machine& machine, const std::string& code_digest) {
  const char* blas_kernels = std::getenv("OPENBLAS_CORETYPE");
  std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", get_version(), list_kernel_libraries(), get_host_name(),
                                machine.description, code_digest, blas_kernels == nullptr ? "" : blas_kernels);
  for (const auto& [name, value] : machine.provenance) {
    key += '\n' + value;
  }
  return get_cache_directory() / "machines" / (compute_digest(key + describe_layout(machine)) + ".json");
}

Bytes compute_max_task_bytes(const Graph& graph) {
  Bytes max_bytes = 0;
  for (const Task task : graph.tasks()) {
    Bytes bytes = 0;
    for (const auto [datum, mode] : graph.accesses(task)) {
      bytes += graph[datum].bytes * (mode == Mode::merge ? 2 : 1);
    }
    max_bytes = std::max(max_bytes, bytes);
  }
  return max_bytes;
}

// Returns the kernels without a measured power on each card that `graph` can keep at its power limit.
std::vector<Calibration::KernelSet> find_kernels_without_power(const Graph& graph, const Machine& machine) {
  constexpr Seconds min_work = 0.3; // A shorter run hardly exceeds the burst energy.
  std::vector<Calibration::KernelSet> kernel_sets;
  if (machine.count(WorkerKind::cuda) == 0 || get_split(machine) > 1) {
    return kernel_sets;
  }
  const Costs costs(graph, machine);
  const std::vector<Placement> placements = place_workers(machine);
  for (const std::vector<Worker>& streams : list_gpus(machine)) {
    const WorkerClass worker_class = machine.class_of(streams.front());
    Seconds work = 0;
    std::set<Kernel> kernels;
    for (const Task task : graph.tasks()) {
      if (const Timing* timing = costs.find_timing(task, worker_class)) {
        work += costs.get_min_duration(task, worker_class) * timing->occupancy;
        if (!timing->power && timing->size == graph[graph.kernel(task)].size) {
          kernels.insert(graph.kernel(task));
        }
      }
    }
    if (work > min_work && !kernels.empty() && read_power_limit(placements[streams.front()].card)) {
      kernel_sets.push_back({{kernels.begin(), kernels.end()}, worker_class});
    }
  }
  return kernel_sets;
}

// The cache key guarantees that `measured` has the workers and memories of `machine`.
void apply_measurements(Machine& machine, Machine measured) {
  measured.notes = machine.notes;
  measured.extrapolated = machine.extrapolated;
  machine = copy_configuration(std::move(measured), machine);
}

} // namespace

Selection parse_local_selection(const Spec& spec) {
  const Options options(spec, list_local_parameters());
  const auto read_count = [&](const char* key) {
    return options.has(key) ? std::optional<std::size_t>(options.integer(key, 0, 1 << 16)) : std::nullopt;
  };
  return {.cpus = read_count("cpus"),
          .gpus = read_count("gpus"),
          .split = static_cast<std::size_t>(options.integer("split", 1, 16)),
          .streams = options.has("streams")
                         ? std::optional(static_cast<unsigned>(options.integer("streams", 1, max_stream_count)))
                         : std::nullopt,
          .gpu_memory = options.has("gpu_memory") ? std::optional(options.bytes("gpu_memory")) : std::nullopt,
          .lookahead = options.has("lookahead")
                           ? std::optional(static_cast<unsigned>(options.integer("lookahead", 1, 64)))
                           : std::nullopt,
          .synchronous = options.flag("sync")};
}

namespace {

Machine add_measurements(Machine machine, const Workload& workload, bool needs_models) {
  const Eligibility eligibility(workload.graph, machine); // Rejects an unrunnable task before any measurement.
  const std::filesystem::path file = get_cache_path(machine, workload.code_digest);
  const FileLock lock(file.string() + ".lock");
  lock.acquire("another schedlab that is measuring this machine");
  const bool is_cached = std::filesystem::exists(file);
  if (is_cached) {
    apply_measurements(machine, read_machine(file));
  }
  // Lower bounds need the link bandwidths, even if the policy uses no estimates.
  const bool needs_machine = !is_cached && (needs_models || machine.count(WorkerKind::cuda) > 0);
  const auto kernel_sets = needs_models ? Calibration::find_unmeasured_kernels(workload.graph, machine)
                                        : std::vector<Calibration::KernelSet>();
  const bool needs_kernels =
      !kernel_sets.empty() || (needs_models && !find_kernels_without_power(workload.graph, machine).empty());
  if (!needs_machine && !needs_kernels) {
    return machine;
  }

  fmt::print(stderr, "schedlab: measuring {}{}{} on this machine, once, into {}\n", is_cached ? "" : "delays",
             is_cached || !needs_kernels ? "" : " and ", needs_kernels ? "kernels" : "", file.parent_path().string());
  // The limit holds four tasks for each stream, and is low enough to fit beside the arenas that a Runtime has open.
  const Bytes task_count = Bytes{4} * machine.class_list.front().stream_count;
  Machine measured =
      configure_for_measurement(machine, task_count * compute_max_task_bytes(workload.graph) + (Bytes{1} << 30U));
  measured.notes.clear();
  measured.extrapolated.clear();
  Calibration calibration(std::move(measured));
  Progress progress("measuring", kernel_sets.size());
  if (!is_cached) {
    calibration.measure_machine();
  }
  const auto program = needs_kernels ? create_trial_program(workload) : nullptr;
  for (const Calibration::KernelSet& kernel_set : kernel_sets) {
    calibration.measure_kernel_set(workload.graph, *program, kernel_set);
    progress.advance();
  }
  for (const Calibration::KernelSet& kernel_set :
       needs_kernels ? find_kernels_without_power(workload.graph, calibration.get_machine())
                     : std::vector<Calibration::KernelSet>()) {
    calibration.measure_power(workload.graph, *program, kernel_set);
  }
  progress.erase();
  for (const std::string& warning : calibration.get_warnings()) {
    fmt::print(stderr, "warning: {}\n", warning);
  }
  write_machine(calibration.get_machine(), file);
  apply_measurements(machine, calibration.get_machine());
  return machine;
}

} // namespace

Machine load_local_machine(const Spec& spec, const Workload& workload, bool needs_models) {
  Selection selection = parse_local_selection(spec);
  selection.has_one_stream_by_default = defaults_to_one_stream(spec, workload.graph);
  Machine machine = add_measurements(describe_hardware(selection), workload, needs_models);
  apply_common_keys(machine, Options(spec, list_local_parameters()));
  return machine;
}

} // namespace schedlab
