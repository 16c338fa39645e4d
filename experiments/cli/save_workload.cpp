#include "experiments/cli/command.hpp"
#include "experiments/results/normal_form.hpp"
#include "sched/support/files.hpp"
#include "sched/workload/writer.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab::cli {
namespace {

int run_save_workload_command(const Arguments& arguments) {
  const Spec spec = Spec::parse(arguments.get_value("WORKLOAD"));
  const std::filesystem::path output = arguments.get_value("--output");
  require_graph_extension(output);
  if (arguments.has("--seed") && !uses_run_seed(spec)) {
    throw InputError(
        fmt::format("--seed has no effect on {}: it applies only to a generator without a seed= key", spec.text()));
  }
  require_distinct_output(output, list_workload_files(spec));
  require_writable(output);
  const auto seed = static_cast<std::uint64_t>(get_integer_argument(arguments, "--seed", 0, INT64_MAX, 1));
  const Workload workload = inspect_workload(spec, seed);
  print_messages("note", check_workload_keys(std::vector<WorkloadKeyUsage>{{spec, workload.unused_keys}}));
  print_messages("note", workload.notes);
  if (workload.program) {
    print_messages("note", {"the file has no kernel code, so a real run of it uses synthetic kernels"});
  }
  save_workload(workload, output);
  fmt::print(stderr, "wrote {}\n", output.string());
  return 0;
}

const RegisterCommand save_workload_registration({"save-workload",
                                                  "Write a workload in schedlab's graph format",
                                                  {{"WORKLOAD", "A built-in workload or a file", Arity::one, true},
                                                   {"-o,--output", "The .json file to write", Arity::one, true},
                                                   {"--seed", "The seed of a random workload (default 1)"}},
                                                  run_save_workload_command});

} // namespace
} // namespace schedlab::cli
