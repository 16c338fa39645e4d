#include "experiments/cli/command.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/runner/stages/destinations.hpp"
#include "experiments/search/instance_search.hpp"
#include "sched/support/host.hpp"
#include "sched/support/shell.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/writer.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

InstanceSpace read_instance_space(const Arguments& arguments) {
  const auto get_count = [&](const std::string& flag, std::size_t min_count, std::size_t max_count,
                             std::size_t default_count) {
    return static_cast<std::size_t>(get_integer_argument(arguments, flag, static_cast<std::int64_t>(min_count),
                                                         static_cast<std::int64_t>(max_count),
                                                         static_cast<std::int64_t>(default_count)));
  };
  constexpr int max_seconds = 1'000'000;
  InstanceSpace space;
  space.max_task_count = get_count("--max-tasks", 2, Instance::task_capacity, space.max_task_count);
  space.min_worker_count = get_count("--workers", 1, Instance::worker_capacity, space.min_worker_count);
  space.max_worker_count = get_count("--workers", 1, Instance::worker_capacity, space.max_worker_count);
  space.max_cost = static_cast<int>(get_integer_argument(arguments, "--max-cost", 1, max_seconds, space.max_cost));
  space.max_delay = static_cast<int>(get_integer_argument(arguments, "--max-delay", 0, max_seconds, space.max_delay));
  parse_option_value(arguments.get_value("--processors", "unrelated"), "--processors",
                     [&](const Options& option, std::string_view key) {
                       const std::string choice = option.choice(key, {"unrelated", "related", "identical"});
                       space.heterogeneity = choice == "unrelated" ? Heterogeneity::unrelated
                                             : choice == "related" ? Heterogeneity::related
                                                                   : Heterogeneity::identical;
                     });
  return space;
}

Seconds get_positive_seconds(const Arguments& arguments, const std::string& flag, Seconds default_value) {
  Seconds value = default_value;
  if (arguments.has(flag)) {
    parse_option_value(arguments.get_value(flag), flag, [&](const Options& option, std::string_view key) {
      value = option.seconds(key);
      if (value == 0) {
        option.reject(key, "must be positive");
      }
    });
  }
  return value;
}

InstanceSearchSpec read_instance_search_spec(const Arguments& arguments) {
  constexpr std::int64_t max_integer = std::numeric_limits<std::int64_t>::max();
  InstanceSearchSpec spec{
      {Spec::parse(arguments.get_value("--policy")), Spec::parse(arguments.get_value("--baseline"))},
      read_instance_space(arguments),
      {.budget = get_positive_seconds(arguments, "--budget", arguments.has("--rounds") ? never : 10),
       .rounds = static_cast<std::size_t>(get_integer_argument(arguments, "--rounds", 1, max_integer, max_integer)),
       .job_count = static_cast<unsigned>(get_integer_argument(arguments, "--jobs", 1, 4096, count_usable_cores()))},
      static_cast<std::uint64_t>(get_integer_argument(arguments, "--seed", 0, max_integer, 1))};
  if (spec.policies[0] == spec.policies[1]) {
    throw InputError(fmt::format("--policy and --baseline are both {}", spec.policies[0].text()));
  }
  spec.run_timeout = get_positive_seconds(arguments, "--time-limit", spec.run_timeout);
  if (arguments.has("--shrink-tolerance")) {
    parse_option_value(
        arguments.get_value("--shrink-tolerance"), "--shrink-tolerance",
        [&](const Options& option, std::string_view key) { spec.shrink_tolerance = option.number(key, 0, 1); });
  }
  return spec;
}

std::string format_instance_table(const InstanceSearchSpec& spec, const InstanceSearchOutcome& outcome) {
  const Instance& instance = outcome.instance;
  const Graph graph = make_instance_workload(instance).graph;
  std::vector<Column> columns{{"task"}};
  for (const std::string& processor : graph.processors()) {
    columns.push_back({"on " + processor, Align::right});
  }
  columns.insert(columns.end(), {{"after (delay)"}, {spec.policies[0].text()}, {spec.policies[1].text()}});
  std::vector<Row> rows(instance.task_count);
  for (const Task task : graph.tasks()) {
    Row& row = rows[task] = {graph.name(task)};
    for (std::size_t worker = 0; worker < instance.worker_count; ++worker) {
      row.push_back(std::to_string(instance.get_cost(task, worker)));
    }
    std::string& edges = row.emplace_back();
    for (const Task predecessor : graph.predecessors(task)) {
      edges += fmt::format("{}{} ({})", edges.empty() ? "" : ", ", graph.name(predecessor),
                           instance.delays[task][predecessor]);
    }
    for (const InstanceSchedule& schedule : outcome.schedules) {
      const auto& [worker, start, end] = schedule.slots[task];
      row.push_back(fmt::format("{}, {} to {}", graph.processors()[worker], start, end));
    }
  }
  return format_table(columns, rows);
}

void print_instance_summary(const InstanceSearchSpec& spec, const InstanceSearchOutcome& outcome) {
  const auto& [policy, baseline] = outcome.schedules;
  if (policy.makespan > baseline.makespan) {
    fmt::print("{} takes {:.4g} times as long as {}: {} s against {} s\n\n{}\n", spec.policies[0].text(),
               policy.makespan / baseline.makespan, spec.policies[1].text(), policy.makespan, baseline.makespan,
               format_instance_table(spec, outcome));
    fmt::print("Before shrinking, the ratio was {:.4g} with {} tasks.\n", outcome.unshrunk.ratio,
               outcome.unshrunk.instance.task_count);
  } else {
    fmt::print("{} was never slower than {}; the highest ratio was {:.4g}.\n", spec.policies[0].text(),
               spec.policies[1].text(), policy.makespan / baseline.makespan);
  }
  fmt::print("{} instances were tried{}.\n", outcome.instance_count,
             outcome.is_repeatable ? fmt::format("; --seed {} --jobs {} --rounds {} repeats the search", spec.seed,
                                                 spec.limits.job_count, outcome.rounds)
                                   : "");
}

void print_instance_json(const InstanceSearchSpec& spec, const InstanceSearchOutcome& outcome) {
  const auto& [policy, baseline] = outcome.schedules;
  fmt::print("{}\n", format_json_line({{"policy", spec.policies[0].text()},
                                       {"baseline", spec.policies[1].text()},
                                       {"makespan_ratio", policy.makespan / baseline.makespan},
                                       {"makespan", policy.makespan},
                                       {"baseline_makespan", baseline.makespan},
                                       {"tasks", outcome.instance.task_count},
                                       {"workers", outcome.instance.worker_count},
                                       {"unshrunk_makespan_ratio", outcome.unshrunk.ratio},
                                       {"unshrunk_tasks", outcome.unshrunk.instance.task_count},
                                       {"instances", outcome.instance_count},
                                       {"seed", spec.seed},
                                       {"jobs", spec.limits.job_count},
                                       {"rounds", outcome.rounds},
                                       {"repeatable", outcome.is_repeatable}}));
}

int run_search_instance_command(const Arguments& arguments) {
  const InstanceSearchSpec spec = read_instance_search_spec(arguments);
  const std::filesystem::path output = arguments.get_value("--output");
  if (arguments.has("--output")) {
    require_graph_extension(output);
    for (const Spec& policy : spec.policies) {
      require_usable_output(output, {.policy = policy});
    }
  }
  const InstanceSearchOutcome outcome = search_worst_instance(spec);
  if (arguments.has("--output")) {
    save_workload(make_instance_workload(outcome.instance), output);
  }
  if (!outcome.failure.empty()) {
    throw RunError(fmt::format("{}\n{}", outcome.failure,
                               arguments.has("--output")
                                   ? fmt::format("To repeat it, run that policy with --workload {} --machine textbook",
                                                 quote_shell_word(output.string()))
                                   : "--output saves the instance on which it failed"));
  }
  print_messages("note", outcome.notes);
  if (outcome.interrupt_signal != 0) {
    fmt::print(stderr, "note: signal {} stopped the search after {} rounds\n", outcome.interrupt_signal,
               outcome.rounds);
  }
  arguments.has("--json") ? print_instance_json(spec, outcome) : print_instance_summary(spec, outcome);
  return get_exit_status(outcome.interrupt_signal);
}

const RegisterCommand search_instance_registration(
    {"search-instance",
     "Search for a small instance on which one policy loses most to another",
     {{"--policy", "The policy whose makespan is maximised: a name, or a .cpp, .so or .py file", Arity::one, true},
      {"--baseline", "The policy whose makespan divides it", Arity::one, true},
      {"-o,--output", "Write the instance to this .json file, for --machine textbook"},
      {"--budget", "The wall-clock time budget (default 10s, or none with --rounds)"},
      {"--rounds", "Stop after this many rounds, which makes a search repeatable"},
      {"--jobs", "The number of parallel search processes (default: one per core)"},
      {"--seed", "The seed of the search (default 1)"},
      {"--max-tasks", "The most tasks of an instance, up to 32 (default 10)"},
      {"--workers", "The number of processors, up to 16 (default: from 2 to 4)"},
      {"--processors", "unrelated (default), related (each is 1 to 10 times slower than the costs) or identical"},
      {"--max-cost", "Costs are integers from 1 to this many seconds (default 100)"},
      {"--max-delay", "Transfer times are integers from 0 to this many seconds (default 100)"},
      {"--shrink-tolerance", "The fraction of the loss that shrinking may give up (default 0.2)"},
      {"--time-limit", "The wall-clock timeout of one run of a policy (default 5s)"},
      make_json_flag()},
     run_search_instance_command});

} // namespace
} // namespace schedlab::cli
