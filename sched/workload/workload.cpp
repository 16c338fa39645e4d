#include "sched/workload/workload.hpp"

#include "sched/support/plugin_file.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/jobs/jobs_file.hpp"
#include "sched/workload/readers/formats.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

std::vector<WorkloadKind>& get_workload_registry() {
  static std::vector<WorkloadKind> kinds;
  return kinds;
}

PluginWorkloadLoader plugin_workload_loader;
ProgramCombiner program_combiner = nullptr;

// Returns the built-in workload that `spec` names, or null if it names a file.
const WorkloadKind* find_built_in_workload(const Spec& spec) {
  std::vector<std::string> names;
  for (const WorkloadKind& kind : get_workload_registry()) {
    if (kind.name == to_lower_case(spec.name)) {
      return &kind;
    }
    names.push_back(kind.name);
  }
  if (std::error_code error;
      spec.name.find_first_of("./") == std::string::npos && !std::filesystem::exists(spec.name, error)) {
    throw InputError(format_unknown_name("workload", spec.name, names));
  }
  return nullptr;
}

Workload build_workload(const Spec& spec, std::uint64_t seed, ReadPurpose purpose) {
  if (is_plugin(spec.name)) {
    return plugin_workload_loader.load(spec);
  }
  const WorkloadKind* kind = find_built_in_workload(spec);
  return kind != nullptr ? kind->build(Options(spec, kind->parameters), seed) : read_workload(spec, purpose, seed);
}

bool has_seed_key(const Spec& spec) {
  return std::ranges::any_of(spec.values, [](const auto& entry) { return to_lower_case(entry.first) == "seed"; });
}

bool is_seeded_generator(const Spec& spec) {
  const auto kind = std::ranges::find(get_workload_registry(), to_lower_case(spec.name), &WorkloadKind::name);
  return kind != get_workload_registry().end() && std::ranges::contains(kind->parameters, "seed", &Parameter::name) &&
         !has_seed_key(spec);
}

// Returns the file that `spec` names. A plugin's library covers the headers that its source includes.
std::filesystem::path get_defining_file(const Spec& spec) {
  return is_plugin(spec.name) ? prepare_plugin(spec.name).library : std::filesystem::path(spec.name);
}

} // namespace

RegisterWorkload::RegisterWorkload(WorkloadKind kind) {
  const auto position = std::ranges::lower_bound(get_workload_registry(), kind.name, {}, &WorkloadKind::name);
  get_workload_registry().insert(position, std::move(kind));
}

RegisterPluginWorkloadLoader::RegisterPluginWorkloadLoader(const PluginWorkloadLoader& loader) {
  plugin_workload_loader = loader;
}

const PluginWorkloadLoader& get_plugin_workload_loader() { return plugin_workload_loader; }

RegisterProgramCombiner::RegisterProgramCombiner(ProgramCombiner combiner) { program_combiner = combiner; }

ProgramCombiner get_program_combiner() { return program_combiner; }

const std::vector<WorkloadKind>& get_workload_kinds() { return get_workload_registry(); }

Workload inspect_workload(const Spec& spec, std::uint64_t seed) {
  return build_workload(spec, seed, ReadPurpose::inspect);
}

Workload load_workload(const Spec& spec, std::uint64_t seed) {
  Workload workload = build_workload(spec, seed, ReadPurpose::run);
  if (workload.lacks_costs) {
    throw InputError(
        fmt::format("{0}: no task has a cost, so the graph cannot be run; to set a cost for all tasks (in {1}), "
                    "write {0}:default_cost=NUMBER",
                    spec.name, workload.unit.name));
  }
  for (std::string& note : workload.notes) { // A sweep prints the notes of all its workloads together.
    note.insert(0, std::filesystem::path(spec.name).filename().string() + ": ");
  }
  return workload;
}

bool uses_run_seed(const Spec& spec) {
  const auto jobs = has_seed_key(spec) ? std::nullopt : find_jobs_file(spec);
  return jobs ? jobs->arrivals || std::ranges::any_of(jobs->workloads, is_seeded_generator) : is_seeded_generator(spec);
}

std::vector<std::filesystem::path> list_workload_files(const Spec& spec) {
  if (find_built_in_workload(spec) != nullptr) {
    return {};
  }
  std::vector files{get_defining_file(spec)};
  if (const auto jobs = find_jobs_file(spec)) {
    for (const Spec& workload : jobs->workloads) {
      if (std::error_code ignored;
          std::filesystem::exists(workload.name, ignored) && !find_built_in_workload(workload)) {
        files.push_back(get_defining_file(workload));
      }
    }
  }
  return files;
}

} // namespace schedlab
