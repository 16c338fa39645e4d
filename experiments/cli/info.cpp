#include "experiments/cli/command.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/results/normal_form.hpp"
#include "experiments/results/units.hpp"
#include "sched/support/json.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/summary.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab::cli {
namespace {

void add_task_size(Json& object, const MeanTaskSize& size) {
  object["flops_per_task"] = size.get_flops() ? Json(size.get_flops().value()) : Json();
  object["bytes_per_task"] = size.get_bytes() ? Json(size.get_bytes().value()) : Json();
}

void print_info_json(const std::string& name, const Workload& workload, const GraphSummary& summary) {
  const Graph& graph = workload.graph;
  Json row{{"workload", name},
           {"tasks", graph.tasks().size()},
           {"edges", graph.edge_count()},
           {"work", summary.work},
           {"critical_path", summary.critical_path},
           {"unit", summary.unit},
           {"depth", summary.depth},
           {"width", summary.width},
           {"data", graph.data().size()},
           {"bytes", summary.bytes < 0x1p63 ? Json(static_cast<Bytes>(summary.bytes)) : Json(summary.bytes)},
           {"ccr", summary.ccr ? Json(*summary.ccr) : Json()},
           {"core_work", summary.core_work},
           {"max_cores", summary.max_cores},
           {"max_memory", summary.max_memory},
           {"jobs", graph.has_jobs() ? Json(graph.jobs().size()) : Json()},
           {"last_release_time", summary.last_release_time},
           {"processors", graph.processors().size()},
           {"kernels", Json::array()},
           {"notes", workload.notes}};
  add_task_size(row, summary.task_size);
  for (const KernelSummary& kernel : summary.kernels) {
    row["kernels"].push_back({{"name", kernel.name}, {"tasks", kernel.tasks}, {"work", kernel.work}});
    add_task_size(row["kernels"].back(), kernel.task_size);
  }
  fmt::print("{}\n", format_json_line(row));
}

void print_kernels(const GraphSummary& summary) {
  constexpr std::size_t max_listed_kernel_count = 12;
  std::vector<Row> rows;
  for (const KernelSummary& kernel :
       std::span(summary.kernels).first(std::min(max_listed_kernel_count, summary.kernels.size()))) {
    rows.push_back({kernel.name, std::to_string(kernel.tasks), fmt::format("{:.6g}", kernel.work),
                    summary.work > 0 ? fmt::format("{:.1f}%", 100 * kernel.work / summary.work) : "",
                    format_quantity(Quantity::flops, kernel.task_size.get_flops()),
                    format_quantity(Quantity::bytes, kernel.task_size.get_bytes())});
  }
  fmt::print("\n{}", format_table({{"kernel"},
                                   {"tasks", Align::right},
                                   {"work", Align::right},
                                   {"share", Align::right},
                                   {"flops/task", Align::right},
                                   {"bytes/task", Align::right}},
                                  rows));
  if (summary.kernels.size() > max_listed_kernel_count) {
    fmt::print("and {} more; --json lists all\n", summary.kernels.size() - max_listed_kernel_count);
  }
}

void print_info_text(const std::string& name, const Workload& workload, const GraphSummary& summary) {
  const Graph& graph = workload.graph;
  const auto print_field = [](std::string_view title, const auto& value) { fmt::print("{:<15}{}\n", title, value); };
  print_field("workload", name);
  print_field("tasks", graph.tasks().size());
  print_field("edges", graph.edge_count());
  print_field("work", fmt::format("{:.8g} {}", summary.work, summary.unit));
  print_field("critical path", fmt::format("{:.8g} {}", summary.critical_path, summary.unit));
  if (summary.critical_path > 0) {
    print_field("parallelism", fmt::format("{:.2f}", summary.work / summary.critical_path));
  }
  print_field("depth", summary.depth);
  print_field("widest level", summary.width);
  print_field("data", fmt::format("{}, {} in all", graph.data().size(),
                                  format_bytes(static_cast<Bytes>(std::min(summary.bytes, 0x1p63)))));
  if (summary.task_size.get_flops()) {
    print_field("flops per task", format_quantity(Quantity::flops, summary.task_size.get_flops()));
  }
  if (summary.task_size.get_bytes()) {
    print_field("bytes per task", format_quantity(Quantity::bytes, summary.task_size.get_bytes()));
  }
  if (graph.has_multicore_tasks()) {
    print_field("cores", fmt::format("up to {} per task; work times cores is at least {:.8g} {}", summary.max_cores,
                                     summary.core_work, summary.unit));
  }
  if (graph.has_memory_demands()) {
    print_field("memory", fmt::format("up to {} per task", format_bytes(summary.max_memory)));
  }
  if (graph.has_jobs()) {
    print_field("jobs", graph.jobs().size());
  }
  if (graph.has_release_times()) {
    print_field("last release", format_seconds(summary.last_release_time));
  }
  if (summary.ccr) {
    print_field("ccr", fmt::format("{:.4g}", *summary.ccr));
  }
  if (!graph.processors().empty()) {
    print_field("processors", fmt::format("{}; a task's cost is its mean over them", graph.processors().size()));
  }
  if (summary.kernels.size() > 1) {
    print_kernels(summary);
  }
}

void check_seed_usage(const Arguments& arguments) {
  if (!arguments.has("--seed")) {
    return;
  }
  std::vector<std::string> unaffected = arguments.get_values("WORKLOAD");
  const bool has_effect =
      std::erase_if(unaffected, [](const std::string& name) { return uses_run_seed(Spec::parse(name)); }) != 0;
  const std::string message = fmt::format(
      "--seed has no effect on {}: it applies only to a generator without a seed= key", fmt::join(unaffected, ", "));
  if (!has_effect) {
    throw InputError(message);
  }
  if (!unaffected.empty()) {
    fmt::print(stderr, "note: {}\n", message);
  }
}

int run_info_command(const Arguments& arguments) {
  check_seed_usage(arguments);
  const auto seed = static_cast<std::uint64_t>(get_integer_argument(arguments, "--seed", 0, INT64_MAX, 1));
  const char* separator = "";
  const auto& names = arguments.get_values("WORKLOAD");
  std::vector<WorkloadKeyUsage> key_usages;
  for (const std::string& name : names) {
    const Spec spec = Spec::parse(name);
    const Workload workload = inspect_workload(spec, seed);
    key_usages.push_back({spec, workload.unused_keys});
    if (key_usages.size() == names.size()) { // A refusal precedes the last workload's output.
      print_messages("note", check_workload_keys(key_usages));
    }
    for (const std::string& note : workload.notes) {
      fmt::print(stderr, "note: {}: {}\n", name, note);
    }
    if (arguments.has("--json")) {
      print_info_json(name, workload, summarise_graph(workload));
    } else {
      fmt::print("{}", std::exchange(separator, "\n"));
      print_info_text(name, workload, summarise_graph(workload));
    }
  }
  return 0;
}

const RegisterCommand info_registration({"info",
                                         "Describe the size and shape of a task graph",
                                         {{"WORKLOAD", "A built-in workload or a file", Arity::many, true},
                                          {"--seed", "The seed of a random workload (default 1)"},
                                          {"--json", "Print one JSON object for each workload", Arity::none}},
                                         run_info_command});

} // namespace
} // namespace schedlab::cli
