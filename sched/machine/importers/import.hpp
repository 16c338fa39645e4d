#pragma once

#include <schedlab/machine.hpp>

#include <filesystem>

namespace schedlab {

struct ImportResult {
  Machine machine;
  std::vector<std::string> notes{}; // The importer's omissions and assumptions.
};

// Returns 90% of `total` in whole MiB, as StarPU does: the CUDA runtime and its libraries need the remainder.
constexpr Bytes compute_usable_gpu_memory(Bytes total) { return ((total >> 20U) * 9 / 10) << 20U; }

// Imports the machine `host` from StarPU's sampling directory, which contains bus/ and codelets/.
ImportResult import_starpu(const std::filesystem::path& sampling_directory, const std::string& host);

// Imports the cores, GPUs and links of an hwloc XML file, with the kernel and link timings of `source`.
ImportResult import_hwloc(const std::filesystem::path& file, const std::optional<Machine>& source);

// What a WfFormat instance records about its execution.
struct RecordedExecution {
  Seconds makespan = 0;
  std::optional<ImportResult> imported{}; // Its hosts, with a free network and no overheads; empty if it lists none.
};

RecordedExecution read_recorded_execution(const std::filesystem::path& file);

} // namespace schedlab
