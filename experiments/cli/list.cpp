#include "experiments/cli/command.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/results/result.hpp"
#include "policies/loader/optimal_policy.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/support/json.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/workload.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

void print_list_json(const std::string& name, const std::string& description,
                     const std::vector<Parameter>& parameters) {
  Json object{{"name", name}, {"description", description}, {"parameters", Json::array()}};
  for (const Parameter& parameter : parameters) {
    object["parameters"].push_back(
        {{"name", parameter.name},
         {"default", parameter.default_value.empty() ? Json() : Json(parameter.default_value)},
         {"description", parameter.help}});
  }
  fmt::print("{}\n", format_json_line(object));
}

// Prints `kinds`. `file_entries` are placeholders such as FILE.cpp; JSON output omits them, so that each name in it is
// a valid spec.
template <class Kind> int print_kinds(std::vector<Kind> kinds, const std::vector<Kind>& file_entries, bool json) {
  if (json) {
    for (const Kind& kind : kinds) {
      print_list_json(kind.name, kind.description, kind.parameters);
    }
    return 0;
  }
  kinds.insert(kinds.end(), file_entries.begin(), file_entries.end());
  std::vector<Row> rows;
  for (const Kind& kind : kinds) {
    rows.push_back({kind.name, kind.description});
    for (const Parameter& parameter : kind.parameters) {
      rows.push_back({fmt::format("  {}={}", parameter.name, parameter.default_value), "  " + parameter.help});
    }
  }
  fmt::print("{}", format_table({{"name"}, {"description"}}, rows));
  return 0;
}

WorkloadKind make_graph_file_entry() {
  std::vector<std::string_view> names;
  for (const GraphFormat& format : get_graph_formats()) {
    names.push_back(format.name);
  }
  return {"FILE", fmt::format("A graph in one of the formats {}", fmt::join(names, ", ")),
          list_graph_file_parameters()};
}

int run_list_command(const Arguments& arguments) {
  const std::string category = to_lower_case(arguments.get_value("WHAT"));
  const bool json = arguments.has("--json");
  if (category == "policies") {
    return print_kinds(get_policy_kinds(),
                       {{"optimal", "The optimal schedule on textbook, from the Python package with OR-Tools",
                         list_optimal_parameters()},
                        {"FILE.cpp", "Your own policy, compiled on first use; or FILE.so"}},
                       json);
  }
  if (category == "workloads") {
    return print_kinds(get_workload_kinds(), {make_graph_file_entry()}, json);
  }
  if (category == "machines") {
    return print_kinds(list_machine_kinds(),
                       {{"FILE.json", "A machine file, from calibrate or import", list_override_parameters()},
                        {"FILE.xml", "A SimGrid platform", list_platform_parameters()}},
                       json);
  }
  throw InputError(format_unknown_name("list", category, {"policies", "workloads", "machines"}));
}

const RegisterCommand
    list_registration({"list",
                       "List the built-in policies, workloads or machines, with their parameters and defaults",
                       {{"WHAT", "What to list: policies, workloads or machines", Arity::one, true}, make_json_flag()},
                       run_list_command});

} // namespace
} // namespace schedlab::cli
