#include "experiments/search/search.hpp"
#include "experiments/cli/command.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/runner/stages/destinations.hpp"
#include "sched/support/host.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

void print_search_table(const SearchOutcome& outcome, const SearchLimits& limits) {
  const Result& result = outcome.result;
  const auto make_row = [&](const std::string& name, Seconds time) {
    return Row{name, format_seconds(time),
               result.lower_bound > 0 ? fmt::format("{:.3f}", time / result.lower_bound) : ""};
  };
  fmt::print(
      "{} on {}\n\n{}\n", result.workload, result.machine,
      format_table({{""}, {"makespan", Align::right}, {"over bound", Align::right}},
                   {make_row("best policy tried: " + outcome.baseline, outcome.baseline_makespan),
                    make_row("best schedule found", result.makespan), make_row("lower bound", result.lower_bound)}));
  fmt::print("{} {} schedules were tried{}.\n",
             result.makespan <= result.lower_bound * (1 + 1e-6) ? "The schedule is optimal."
                                                                : "The optimum lies between the last two.",
             outcome.schedules,
             outcome.is_repeatable ? fmt::format("; --seed {} --jobs {} --rounds {} repeats the search",
                                                 result.settings.seed, limits.job_count, outcome.rounds)
                                   : "");
}

void print_search_json(const SearchOutcome& outcome, const SearchLimits& limits) {
  auto object = result_to_json(outcome.result);
  object.update(nlohmann::ordered_json{{"best_policy", outcome.baseline},
                                       {"best_policy_makespan", outcome.baseline_makespan},
                                       {"jobs", limits.job_count},
                                       {"rounds", outcome.rounds},
                                       {"schedules", outcome.schedules},
                                       {"repeatable", outcome.is_repeatable}});
  fmt::print("{}\n", format_json_line(object));
}

int run_search_command(const Arguments& arguments) {
  constexpr std::int64_t max_integer = std::numeric_limits<std::int64_t>::max();
  RunSpec run_spec{Spec::parse(arguments.get_value("--workload")), Spec::parse(arguments.get_value("--machine")),
                   Spec{"search", {}}};
  run_spec.settings.seed = get_integer_argument(arguments, "--seed", 0, max_integer, 1);
  run_spec.settings.write_back = get_boolean_argument(arguments, "--write-back");
  if (arguments.has("--trace")) {
    run_spec.trace = arguments.get_value("--trace");
    require_usable_output(run_spec.trace, {run_spec.workload.spec, run_spec.machine.spec});
  }
  SearchLimits limits{
      .rounds = static_cast<std::size_t>(get_integer_argument(arguments, "--rounds", 0, max_integer, max_integer)),
      .job_count = static_cast<unsigned>(get_integer_argument(arguments, "--jobs", 1, 4096, count_usable_cores()))};
  if (arguments.has("--budget") || arguments.has("--rounds")) {
    limits.budget = arguments.has("--budget") ? parse_seconds(arguments.get_value("--budget")) : never;
  }
  discard_trace(run_spec.trace);
  const SearchOutcome outcome = search_best_schedule(run_spec, limits);
  if (!outcome.result.ok()) {
    throw RunError(outcome.result.status);
  }
  print_messages("note", outcome.result.notes);
  print_messages("assumed", outcome.result.extrapolated);
  if (outcome.interrupt_signal != 0) {
    fmt::print(stderr, "note: signal {} stopped the search after {} rounds{}\n", outcome.interrupt_signal,
               outcome.rounds,
               run_spec.trace.empty() ? "" : "; the best schedule so far is in " + run_spec.trace.string());
  }
  arguments.has("--json") ? print_search_json(outcome, limits) : print_search_table(outcome, limits);
  return get_exit_status(outcome.interrupt_signal);
}

const RegisterCommand search_registration(
    {"search",
     "Search offline for the best schedule, which either back end can replay",
     {{"--workload", "The workload", Arity::one, true},
      {"--machine", "The machine", Arity::one, true},
      {"--trace", "Write the best schedule's trace to this file"},
      {"--budget", "The wall-clock time budget (default 60s, or none with --rounds)"},
      {"--rounds", "Stop after this many rounds, which makes a search repeatable"},
      {"--jobs", "The number of parallel search processes (default: one per core)"},
      {"--seed", "The seed of the search and of a random workload (default 1)"},
      {"--write-back",
       "Whether the makespan includes writing modified data back to their home memory: true or false (default)"},
      make_json_flag()},
     run_search_command});

} // namespace
} // namespace schedlab::cli
