#include "experiments/cli/command.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/results/result.hpp"
#include "sched/support/text.hpp"
#include "traces/analysis.hpp"
#include "traces/check.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

using Json = nlohmann::ordered_json;
using Unit = DiffRow::Unit;

double get_change(const DiffRow& row) { return row.values[1] - row.values[0]; }

std::string format_quantity(double value, Unit unit, bool with_sign = false) {
  if (std::isnan(value)) {
    return "";
  }
  const double magnitude = std::abs(value);
  const std::string text = value == 0              ? "0"
                           : unit == Unit::seconds ? format_seconds(magnitude)
                           : unit == Unit::bytes   ? format_bytes(static_cast<Bytes>(std::min(magnitude, 1e19)))
                           : unit == Unit::joules  ? fmt::format("{:.6g} J", magnitude)
                                                   : fmt::format("{:.0f}", magnitude);
  return (value < 0 ? "-" : with_sign && value > 0 ? "+" : "") + text;
}

// Keeps the rows of each kind with the largest changes. The remaining rows are summed into one, unless they are means.
std::vector<DiffRow> truncate_rows(const std::vector<DiffRow>& rows) {
  constexpr std::ptrdiff_t max_rows_per_kind = 12;
  std::vector<DiffRow> kept;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(first, rows.end(), [&](const DiffRow& row) { return row.kind != first->kind; });
    std::vector<DiffRow> kind(first, end);
    if (end - first > max_rows_per_kind) {
      std::ranges::stable_sort(kind, std::greater{}, [](const DiffRow& row) {
        return std::isnan(get_change(row)) ? 0 : std::abs(get_change(row));
      });
      DiffRow others{first->kind, fmt::format("{} others", end - first - max_rows_per_kind + 1), first->unit};
      for (; kind.size() >= max_rows_per_kind; kind.pop_back()) {
        for (const std::size_t run : {0, 1}) {
          others.values.at(run) += first->kind == "mean duration" ? std::nan("") : kind.back().values.at(run);
        }
      }
      kind.push_back(others);
    }
    kept.insert(kept.end(), kind.begin(), kind.end());
    first = end;
  }
  return kept;
}

void print_diff_table(const std::string& title, std::vector<DiffRow> contrasts, bool with_total) {
  if (contrasts.empty()) {
    return;
  }
  contrasts = truncate_rows(contrasts);
  if (with_total) {
    DiffRow total{"makespan"};
    for (const DiffRow& row : contrasts) {
      total.values = {total.values[0] + row.values[0], total.values[1] + row.values[1]};
    }
    contrasts.push_back(total);
  }
  std::vector<Row> rows;
  std::string kind;
  for (const DiffRow& row : contrasts) {
    // Sums taken in another order differ in their last digits.
    const double difference = std::abs(get_change(row)) < 1e-12 * row.values[0] ? 0 : get_change(row);
    rows.push_back({std::exchange(kind, row.kind) == row.kind ? "" : row.kind, row.name,
                    format_quantity(row.values[0], row.unit), format_quantity(row.values[1], row.unit),
                    format_quantity(difference, row.unit, true)});
  }
  fmt::print("\n{}\n{}", title,
             format_table({{""}, {""}, {"A", Align::right}, {"B", Align::right}, {"B - A", Align::right}}, rows));
}

// Returns the cause that contributes most to `makespan_change`. The time of an average worker cannot tell that, because
// workers idle whatever the bottleneck is.
const DiffRow& find_main_cause(const TraceDiff& difference, Seconds makespan_change) {
  return *std::ranges::max_element(difference.causes, {},
                                   [&](const DiffRow& row) { return get_change(row) * makespan_change; });
}

std::string format_headline(const Trace& a, const Trace& b, const TraceDiff& difference) {
  const Seconds makespan_change = get_run_duration(b) - get_run_duration(a);
  if (makespan_change == 0) {
    return "The makespans are equal.";
  }
  std::string text = fmt::format("B is {} {} than A", format_seconds(std::abs(makespan_change)),
                                 makespan_change > 0 ? "longer" : "shorter");
  text += get_run_duration(a) > 0 ? fmt::format(" ({:+.2f}%).", 100 * makespan_change / get_run_duration(a)) : ".";
  const DiffRow& cause = find_main_cause(difference, makespan_change);
  return text + fmt::format(" The largest part of that on the critical path is {}: {}, from {} to {}{}.", cause.kind,
                            format_quantity(get_change(cause), cause.unit, true),
                            format_quantity(cause.values[0], cause.unit), format_quantity(cause.values[1], cause.unit),
                            cause.name.empty() ? "" : ", with the largest change in " + cause.name);
}

void print_diff_text(const std::vector<std::string>& files, const Trace& a, const Trace& b,
                     const TraceDiff& difference) {
  const auto row = [](const char* name, const std::string& file, const Trace& trace) {
    const RunInfo& run = trace.run;
    return Row{name, file, run.workload, run.machine, run.policy, run.backend, format_seconds(get_run_duration(trace))};
  };
  fmt::print(
      "{}\n{}\n",
      format_table({{""}, {"trace"}, {"workload"}, {"machine"}, {"policy"}, {"back end"}, {"makespan", Align::right}},
                   {row("A", files[0], a), row("B", files[1], b)}),
      format_headline(a, b, difference));
  if (!difference.has_same_graph) {
    fmt::print("The runs have different graphs, so their decisions are not compared.\n");
  } else if (!difference.first_decision) {
    fmt::print("Every task has the same worker and the same position in that worker's order.\n");
  } else {
    fmt::print("First decision that differs: {}.\n", difference.first_decision->text);
    if (difference.first_placement) {
      fmt::print("First task in another memory or on another kind of worker: {}.\n", difference.first_placement->text);
    }
    fmt::print("Of {} tasks, {} have the same worker, and {} the same memory and kind of worker.\n", a.tasks.size(),
               difference.same_worker_count, difference.same_location_count);
  }
  print_diff_table("Time of an average worker", difference.workers, true);
  print_diff_table("Realised critical path", difference.path, true);
  print_diff_table("Kernels", difference.kernels, false);
  print_diff_table("Links", difference.links, false);
  print_diff_table("Totals", difference.totals, false);
}

void print_diff_json(const Trace& a, const Trace& b, const TraceDiff& difference) {
  const auto divergence = [](const std::optional<Divergence>& first) {
    return first ? Json{{"time", first->time}, {"task", +first->task}, {"text", first->text}} : Json();
  };
  const auto print = [](const char* table, const DiffRow& row, const Json& extra_keys) {
    Json object{{"table", table},
                {"kind", row.kind},
                {"name", row.name},
                {"unit", get_enum_name(row.unit)},
                {"a", row.values[0]},
                {"b", row.values[1]},
                {"difference", get_change(row)}};
    object.update(extra_keys);
    fmt::print("{}\n", format_json_line(object));
  };
  const Seconds makespan_change = get_run_duration(b) - get_run_duration(a);
  print("summary", {"run", "makespan", Unit::seconds, {get_run_duration(a), get_run_duration(b)}},
        {{"main_cause", makespan_change == 0 ? Json() : Json(find_main_cause(difference, makespan_change).kind)},
         {"same_graph", difference.has_same_graph},
         {"first_decision", divergence(difference.first_decision)},
         {"first_placement", divergence(difference.first_placement)},
         {"same_worker", difference.same_worker_count},
         {"same_place", difference.same_location_count}});
  for (const auto& [table, rows] : diff_tables) {
    for (const DiffRow& row : difference.*rows) {
      print(table, row, Json::object());
    }
  }
}

int run_diff_command(const Arguments& arguments) {
  const auto& files = arguments.get_values("TRACE");
  if (files.size() != 2) {
    throw InputError(fmt::format("diff takes two traces, but got {}", files.size()));
  }
  std::vector<Trace> traces;
  for (const std::string& file : files) {
    traces.push_back(read_trace(file));
    if (const std::string warning = check_trace(traces.back()).format_warning(); !warning.empty()) {
      fmt::print(stderr, "note: {}: {}\n", file, warning);
    }
  }
  const TraceDiff trace_difference = diff_traces(traces[0], traces[1]);
  arguments.has("--json") ? print_diff_json(traces[0], traces[1], trace_difference)
                          : print_diff_text(files, traces[0], traces[1], trace_difference);
  return 0;
}

const RegisterCommand diff_registration(
    {"diff",
     "Explain the difference between two runs",
     {{"TRACE", "The two trace files, which the output calls A and B", Arity::many, true}, make_json_flag()},
     run_diff_command});

} // namespace
} // namespace schedlab::cli
