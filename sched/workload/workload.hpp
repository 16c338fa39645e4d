#pragma once

#include "sched/workload/unused_workload_keys.hpp"

#include <schedlab/graph.hpp>
#include <schedlab/options.hpp>

#include <filesystem>
#include <functional>
#include <memory>

namespace schedlab {

class Program;

// The unit in which a file states costs, if it differs from the graph's unit.
struct CostUnit {
  std::string name{};
  double size = 1; // The size of the unit, in seconds or flops.
};

struct Workload {
  Graph graph;
  // Creates the code and data of a real run. If it is empty, real runs use synthetic kernels.
  std::function<std::shared_ptr<Program>()> program{};
  std::vector<std::string> notes{}; // The reader's assumptions and omissions, printed once.
  CostUnit unit{};
  bool lacks_costs = false;  // The file states no costs, so the workload can be inspected but not run.
  std::string code_digest{}; // The digest of user kernels, which invalidates timings of older code.
  // Loading accepts unused keys, which may affect other workloads of a sweep. check_workload_keys() rejects them.
  std::vector<UnusedKey> unused_keys{};
};

struct WorkloadKind {
  std::string name;
  std::string description;
  std::vector<Parameter> parameters;
  std::function<Workload(const Options& options, std::uint64_t seed)> build;
};

// A static instance registers a built-in workload for `list workloads` and load_workload().
struct RegisterWorkload {
  explicit RegisterWorkload(WorkloadKind kind);
};

// The operations on a user's workload in a .cpp or .so file, which the real back end supplies. Both run the plugin's
// code in this process.
struct PluginWorkloadLoader {
  Workload (*load)(const Spec& spec);
  std::vector<Parameter> (*list_parameters)(const Spec& spec);
};

struct RegisterPluginWorkloadLoader {
  explicit RegisterPluginWorkloadLoader(const PluginWorkloadLoader& loader);
};

const PluginWorkloadLoader& get_plugin_workload_loader();

// The code of one job of a jobs file, and its ids in the combined graph. Its data follow those of the previous part.
struct ProgramPart {
  std::function<std::shared_ptr<Program>()> make_program;
  std::vector<Kernel> kernels; // By the kernel's id in the job's own graph.
  Task first_task;
  std::size_t task_count;
};

// Combines the programs of a graph's jobs. The real back end supplies it.
using ProgramCombiner = std::shared_ptr<Program> (*)(std::span<const ProgramPart> parts, std::size_t kernel_count);

struct RegisterProgramCombiner {
  explicit RegisterProgramCombiner(ProgramCombiner combiner);
};

ProgramCombiner get_program_combiner();

// Returns the built-in workloads, sorted by name.
const std::vector<WorkloadKind>& get_workload_kinds();

// Loads the built-in workload or file that `spec` names. A generator without the key `seed` uses `seed`.
Workload load_workload(const Spec& spec, std::uint64_t seed);
// Loads like load_workload(), but accepts a file that states no costs.
Workload inspect_workload(const Spec& spec, std::uint64_t seed);

// Returns whether the seed of load_workload() can change the workload.
bool uses_run_seed(const Spec& spec);

// Returns the files whose content defines a workload; the list is empty for a built-in workload.
std::vector<std::filesystem::path> list_workload_files(const Spec& spec);

} // namespace schedlab
