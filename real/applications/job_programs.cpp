#include "real/program/program.hpp"
#include "sched/workload/workload.hpp"

#include <algorithm>

namespace schedlab {
namespace {

// Concatenates the programs of a jobs file's workloads. Each job gets its own data, and its own verification.
std::shared_ptr<Program> combine_programs(std::span<const ProgramPart> parts, std::size_t kernel_count) {
  auto combined = std::make_shared<Program>();
  combined->code.resize(kernel_count);
  combined->has_declared_size.resize(kernel_count);
  std::vector<std::pair<std::size_t, std::function<void(const Results&)>>> checks; // Each with its first datum.
  for (const ProgramPart& part : parts) {
    const std::shared_ptr<Program> program = part.make_program();
    if (program->create_isolated_instance ||
        std::ranges::any_of(program->data, [](const Storage& storage) { return storage.host != nullptr; })) {
      throw InputError("a workload plugin in a jobs file can run for real only if its kernels are pure and schedlab "
                       "allocates its data, because its jobs would otherwise share state");
    }
    for (std::size_t kernel = 0; kernel < part.kernels.size(); ++kernel) {
      combined->code[part.kernels[kernel]] = program->code[kernel];
      combined->has_declared_size[part.kernels[kernel]] = program->has_declared_size[kernel];
    }
    for (const Task task : IdRange<Task>(part.task_count)) {
      combined->add_argument(Task(part.first_task + task), program->get_argument(task));
    }
    if (program->verify) {
      checks.emplace_back(combined->data.size(), program->verify);
    }
    combined->data.insert(combined->data.end(), program->data.begin(), program->data.end());
  }
  if (!checks.empty()) {
    combined->verify = [checks = std::move(checks)](const Results& results) {
      for (const auto& [first_datum, verify] : checks) {
        verify(Results([&](Datum datum) { return results.get_buffer(Datum(first_datum + datum)); }));
      }
    };
  }
  return combined;
}

const RegisterProgramCombiner program_combiner_registration(&combine_programs);

} // namespace
} // namespace schedlab
