#pragma once

#include <schedlab/ids.hpp>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace schedlab {

using Watts = double;
using Joules = double;

// The measured duration of one kernel at one size.
struct Timing {
  std::uint64_t size = 0;
  Seconds mean = 0;
  Seconds deviation = 0;
  std::uint64_t samples = 0;
  std::vector<Seconds> quantiles{}; // Evenly spaced. If empty, samples are log-normal.
  // The distribution applies under the reference conditions: all workers of the class busy, work queued, and no
  // concurrent transfer. The following members describe deviations from them.

  // The factor on the duration when no other worker of the class is busy.
  double uncontended_factor = 1;
  // The time from launch to start on an idle GPU. 0 selects Delays::launch.
  Seconds launch_latency = 0;
  // The time for which the launch occupies a GPU's driver thread. 0 selects Delays::submission.
  Seconds submission = 0;
  // Added to `submission` while all driver threads of the class are active.
  Seconds contended = 0;
  // Added on a GPU if the kernel's code has been evicted from the cache.
  Seconds cold_cache_penalty = 0;
  // Added on a GPU by a transfer that overlaps the whole task: into the GPU, out of it, and within it. The fourth entry
  // is added for each of the first two while the whole class is busy.
  std::array<Seconds, 4> transfer_interference{};
  // By operand: the fraction of the duration that a GPU saves if the operand is in the cache.
  std::vector<double> cache_savings{};
  // On a GPU with several streams, a kernel slows down by max(all, 1 + sensitivity * others), where `all` is the sum
  // of the occupancies of the running kernels, and `others` is that sum without its own.
  double occupancy = 1;
  double sensitivity = 1;
  // The slowdown by other streams that `mean` includes. It is 1 in a Machine.
  double stream_slowdown = 1;
  // The factors on a CPU worker's durations in its episodes, as evenly spaced quantiles.
  std::vector<double> episode_factors{};
  // The relative standard deviation of `mean` over time.
  double drift = 0;
  // The power of a worker while it runs the kernel, including WorkerClassInfo::idle_power.
  std::optional<Watts> power{};
};

// The operand count for which Machine::decision_costs were measured.
inline constexpr std::size_t reference_operand_count = 3;

// How long an idle worker spins before it sleeps.
inline constexpr Seconds spin_time = 2e-3;

// The overheads of a kernel or a transfer on real hardware, which the simulator adds.
struct Delays {
  Seconds launch = 0;     // From the engine's command to the start, if the queue is empty.
  Seconds gap = 0;        // From the previous command's end to the start, if it was queued.
  Seconds completion = 0; // From the end until the engine receives the completion.
  Seconds submission = 0; // The time that a GPU's driver thread spends on the submission.
  Seconds collection = 0; // The time that a GPU's driver thread spends on reporting the completion.
  Seconds wake = 0;       // Added to a launch when the worker has been idle for `spin_time`, and sleeps.
};

// Workers that differ only in their memory.
struct WorkerClassInfo {
  std::string name;
  WorkerKind kind = WorkerKind::cpu;
  unsigned lookahead = 1; // Tasks committed to a worker at once, the running one included.
  double speed = 1e9;     // Flop/s, for tasks whose cost is stated in seconds or flops.
  Delays delays{};
  std::map<std::string, std::vector<Timing>> kernels{}; // By KernelInfo::model, each by ascending size.
  unsigned measured_workers = 1;                        // Busy workers during kernel calibration.
  double contention = 1; // The factor on a driver thread's times while all others are in CUDA calls.
  Bytes cache = 0;       // The size of the cache that the GPUs of the class share.
  // If above 1, each memory of the class has this many workers. They are the streams of one GPU: they share its driver
  // thread and its idle power, and slow each other.
  unsigned stream_count = 1;
  unsigned measured_stream_count = 1;
  Seconds episode_duration = 0; // The mean time for which a worker keeps one of Timing::episode_factors.

  std::optional<Watts> idle_power{}; // Of each worker. If it is empty, the workers have no power model of their own.
  std::optional<Watts> busy_power{}; // Replaces `idle_power` during a task that has no Timing::power.
  Joules copy_energy = 0;            // Added for each byte that is transferred into or out of a GPU.
  // A GPU slows down to stay at this power, once it has drawn `burst_energy` above it.
  std::optional<Watts> power_limit{};
  Joules burst_energy = 0;
};

struct WorkerInfo {
  std::string name;
  WorkerClass worker_class{0};
  Memory memory{0};
};

// The power of a host in SimGrid's model: `idle` with no load, and otherwise epsilon + load * (all_cores - epsilon).
struct HostWattage {
  Watts idle = 0;
  Watts epsilon = 0;
  Watts all_cores = 0;
};

// One pstate of a host.
struct PowerState {
  double speed_factor = 1; // Divides the durations on the host's CPU workers. It is 1 in the initial pstate.
  std::optional<HostWattage> wattage{};
};

// A node's RAM, which holds any amount of data, or a device's memory. A RAM also represents its host.
struct MemoryInfo {
  std::string name;
  Bytes capacity = unlimited;
  Memory host = no_memory;           // For a device, the RAM that it writes back to.
  Bytes ram_capacity = unlimited;    // Limits the total memory demand of the host's running tasks.
  std::vector<PowerState> pstates{}; // Either all or none of them have a wattage.
  std::uint32_t initial_pstate = 0;
  Watts off_power = 0;     // The power of a host that has wattages while all its workers are down.
  unsigned core_count = 0; // If the host has pstates, its load is the number of busy CPU workers divided by this.

  bool has_wattages() const { return !pstates.empty() && pstates.front().wattage.has_value(); }
  bool is_device() const { return host != no_memory; }
};

struct Link {
  std::string name;
  double bandwidth = 0; // In bytes per second, shared among the transfers on the link.
  Seconds latency = 0;
  bool serial = false; // Transfers whose routes start with it are serialized, as on a GPU's copy engine.
  double weight = 1;   // The bandwidth-sharing weight of transfers whose routes start with it.
  double drift = 0;    // The relative standard deviation of those transfers' rate over time.
  std::optional<Watts> idle_power{};
  Watts busy_power = 0; // At full bandwidth, if there is an `idle_power`. The power is linear in the load.
};

// One direction. Memories with no route between them exchange data through their nodes' RAM.
struct Route {
  Memory from;
  Memory to;
  std::vector<std::uint32_t> links;
};

// The latency and bandwidth of an uncontended transfer on a route.
struct Path {
  Seconds latency = 0;
  double bandwidth = 0;
  Joules energy_per_byte = 0; // Above the idle power of the links.
  Seconds time(Bytes bytes) const { return latency + static_cast<double>(bytes) / bandwidth; }
};

enum class Network : std::uint8_t {
  links,    // `links` and `routes`.
  ideal,    // The textbook model: all pairs, no contention; a datum's stated delay, or else `ideal_path`.
  platform, // A SimGrid platform file whose hosts have the memories' names; `platform_path` describes it.
};

enum class FailureUnit : std::uint8_t { worker, host };

// Each unit alternates independently between an exponentially distributed time up and a constant time down.
struct RandomFailures {
  Seconds mtbf = never; // The mean time from a repair to the unit's next failure.
  Seconds repair_time = 0;
  FailureUnit unit = FailureUnit::worker;
};

// The times at which a host goes down and up. It is up until the first change.
struct StateProfile {
  struct Change {
    Seconds time = 0;
    bool is_up = true;
  };

  Memory host{0};
  std::vector<Change> changes{}; // By ascending time.
  Seconds period = never;        // The changes repeat at this interval.
};

// The overheads of a workflow system. They precede a task's start, and occupy its workers.
struct WorkflowOverheads {
  Seconds task_overhead = 0;     // Added to each task.
  Seconds dispatch_interval = 0; // The minimum time between two task starts on the whole machine.
  bool is_zero() const { return task_overhead == 0 && dispatch_interval == 0; }
};

struct Machine {
  std::string name;
  std::string description;
  std::map<std::string, std::string> provenance; // Where and how it was measured.
  std::vector<std::string> extrapolated;         // Descriptions of values that were assumed, not measured.
  std::vector<std::string> notes;                // Keys and attributes of its source that do not affect a run.
  std::string validation;                        // The "validation" array of its file as JSON text, or empty.

  std::vector<WorkerClassInfo> class_list;
  std::vector<WorkerInfo> worker_list;
  std::vector<MemoryInfo> memory_list; // The first is the RAM where data start.
  double reference_speed = 1e9;        // Flop/s of the core to which stated seconds refer.

  // The time of the engine and a policy per task, by built-in policy. The entry "" is their median, which a simulation
  // charges to every policy, so that a policy's name never changes a result.
  std::map<std::string, Seconds> decision_costs;
  Seconds operand_cost =
      0; // Added to a decision's cost for each operand above `reference_operand_count`, or subtracted.

  WorkflowOverheads overheads{};
  RandomFailures failures{};
  std::vector<StateProfile> state_profiles{}; // At most one for each host.

  Network network = Network::links;
  std::vector<Link> links;
  std::vector<Route> routes;
  Delays copy_delays;
  Path ideal_path{0, never};
  std::vector<double>
      ideal_rates{};    // By ordered pair of memories, row-major: divides a stated delay. Empty if all are 1.
  std::string platform; // The text of its XML file.
  std::map<std::string, std::string> profiles; // The text of each file that `platform` names.
  double top_speed = 1;                        // The highest factor of profiles and pstates on a speed, if above 1.
  std::optional<Watts> platform_link_power{};  // The total idle power of the platform's links.
  std::function<std::optional<Path>(Memory from, Memory to)> platform_path;

  IdRange<Worker> workers() const { return IdRange<Worker>(worker_list.size()); }
  IdRange<WorkerClass> classes() const { return IdRange<WorkerClass>(class_list.size()); }
  IdRange<Memory> memories() const { return IdRange<Memory>(memory_list.size()); }
  const WorkerInfo& operator[](Worker worker) const { return worker_list[worker]; }
  const WorkerClassInfo& operator[](WorkerClass worker_class) const { return class_list[worker_class]; }
  const MemoryInfo& operator[](Memory memory) const { return memory_list[memory]; }

  Memory memory(Worker worker) const { return worker_list[worker].memory; }
  WorkerClass class_of(Worker worker) const { return worker_list[worker].worker_class; }
  WorkerKind kind(Worker worker) const { return class_list[class_of(worker)].kind; }
  unsigned lookahead(Worker worker) const { return class_list[class_of(worker)].lookahead; }
  // Returns the RAM of the node of `memory`.
  Memory ram(Memory memory) const { return memory_list[memory].is_device() ? memory_list[memory].host : memory; }
  std::size_t count(WorkerKind kind) const;
  Path path(const Route& route) const;
  bool has_failures() const { return failures.mtbf != never || !state_profiles.empty(); }
  // Returns whether a host has more than one pstate.
  bool has_pstates() const;
  // Returns whether a worker, a host or a link states its power.
  bool has_power_model() const;

  // Throws an InputError that names the first inconsistency.
  void validate() const;
};

} // namespace schedlab
