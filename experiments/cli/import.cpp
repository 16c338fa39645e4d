#include "sched/machine/importers/import.hpp"
#include "experiments/cli/command.hpp"
#include "experiments/replay/overhead_fit.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/files.hpp"

#include <fmt/format.h>

#include <set>

namespace schedlab::cli {
namespace {

const Argument import_output_argument{"-o,--output", "The machine file to write", Arity::one, true};

int write_imported_machine(const ImportResult& imported, const Arguments& arguments) {
  const Machine& machine = imported.machine;
  write_machine(machine, arguments.get_value("--output"));
  print_messages("note", imported.notes);
  std::set<std::string_view> models;
  for (const WorkerClassInfo& worker_class : machine.class_list) {
    for (const auto& kernel : worker_class.kernels) {
      models.insert(kernel.first);
    }
  }
  fmt::print(stderr, "wrote {}: {} CPU workers, {} GPUs, {} links and {} kernels\n", arguments.get_value("--output"),
             machine.count(WorkerKind::cpu), machine.count(WorkerKind::cuda), machine.links.size(), models.size());
  return 0;
}

const RegisterCommand
    starpu_registration({"import starpu",
                         "Create a machine file from StarPU's kernel and bus measurements",
                         {{"DIR", "StarPU's sampling directory, which contains bus/ and codelets/", Arity::one, true},
                          {"--host", "The host name in the names of StarPU's files", Arity::one, true},
                          import_output_argument},
                         [](const Arguments& arguments) {
                           return write_imported_machine(
                               import_starpu(arguments.get_value("DIR"), arguments.get_value("--host")), arguments);
                         }});

const RegisterCommand
    hwloc_registration({"import hwloc",
                        "Create a machine file from an hwloc topology",
                        {{"XML", "The XML file that lstopo wrote", Arity::one, true},
                         {"--machine", "A calibrated machine that supplies kernel timings and link parameters"},
                         import_output_argument},
                        [](const Arguments& arguments) {
                          std::optional<Machine> source;
                          if (arguments.has("--machine")) {
                            source = load_machine(Spec::parse(arguments.get_value("--machine")), {});
                          }
                          return write_imported_machine(import_hwloc(arguments.get_value("XML"), source), arguments);
                        }});

const RegisterCommand wfformat_registration(
    {"import wfformat",
     "Create a machine file from the machines and makespans of recorded workflow executions",
     {{"FILE", "WfFormat instances; the first supplies the machine, and the overheads are fitted to all", Arity::many,
       true},
      import_output_argument},
     [](const Arguments& arguments) {
       require_writable(arguments.get_value("--output"));
       return write_imported_machine(import_wfformat(arguments.get_values("FILE")), arguments);
     }});

} // namespace
} // namespace schedlab::cli
