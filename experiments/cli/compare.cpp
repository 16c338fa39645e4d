#include "experiments/cli/compare_arguments.hpp"
#include "experiments/cli/comparison_tables.hpp"
#include "experiments/results/collect.hpp"
#include "experiments/results/filter.hpp"
#include "experiments/results/pairing.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/files.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>
#include <schedlab/options.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace schedlab::cli {
namespace {

// Parses the value of `flag` as a fraction below 1, written as in 0.95 or 95%.
double get_fraction_argument(const Arguments& arguments, const std::string& flag, double default_value) {
  if (!arguments.has(flag)) {
    return default_value;
  }
  const std::string text = arguments.get_value(flag);
  const bool is_percentage = text.ends_with('%');
  double value = 0;
  parse_option_value(text.substr(0, text.size() - (is_percentage ? 1 : 0)), flag,
                     [&](const Options& option, std::string_view key) {
                       value = option.number(key) / (is_percentage ? 100 : 1);
                       if (value >= 1) {
                         option.reject(key, fmt::format("'{}' must be below 1 (100%)", text));
                       }
                     });
  return value;
}

Format parse_output_format(const Arguments& arguments) {
  const std::map<std::string, Format> names{{"text", Format::text},
                                            {"json", Format::json},
                                            {"csv", Format::csv},
                                            {"markdown", Format::markdown},
                                            {"latex", Format::latex}};
  const std::map<std::string, std::string> extensions{
      {".json", "json"}, {".jsonl", "json"}, {".csv", "csv"}, {".md", "markdown"}, {".tex", "latex"}};
  const auto implied =
      extensions.find(to_lower_case(std::filesystem::path(arguments.get_value("--output")).extension().string()));
  const std::string name = to_lower_case(arguments.get_value("--format", arguments.has("--json")       ? "json"
                                                                         : implied != extensions.end() ? implied->second
                                                                                                       : "text"));
  if (!names.contains(name)) {
    throw InputError(format_unknown_name("format", name, {"text", "json", "csv", "markdown", "latex"}));
  }
  if (arguments.has("--json") && name != "json") {
    throw InputError(fmt::format("--json conflicts with --format {}", name));
  }
  return names.at(name);
}

void write_output(const Arguments& arguments, const std::string& text) {
  if (arguments.has("--output")) {
    write_file(arguments.get_value("--output"), text);
  } else {
    fmt::print("{}", text);
  }
}

std::vector<Argument> list_source_arguments() {
  return {{"SOURCE", "Results directories, .jsonl files or trace files", Arity::many, true},
          make_where_argument(),
          {"--format", "The output format: text, json, csv, markdown or latex"},
          make_json_flag(),
          {"-o,--output", "The output file; its extension selects the default format"}};
}

std::vector<Argument> list_table_arguments() {
  std::vector<Argument> arguments{
      {"--pivot", "Print a table with the values of this key, or of `policy`, as its columns"},
      {"--relative", "Fill a pivot with the paired speed-ups over the baseline, instead of means", Arity::none},
      {"--pairwise", "Print how often each policy beats, ties with and loses to each other", Arity::none},
      {"--losses", "List the instances on which this policy loses most, to --baseline or else to the best policy"},
      {"--limit", "The number of instances that --losses lists (default 10)"}};
  std::ranges::move(list_source_arguments(), std::back_inserter(arguments));
  return list_compare_arguments(arguments);
}

void check_table_arguments(const Arguments& arguments) {
  if (arguments.has("--pairwise")) {
    reject_flags(arguments, {"--pivot", "--losses", "--baseline", "--confidence"}, "with --pairwise");
  }
  if (arguments.has("--losses")) {
    reject_flags(arguments, {"--pivot", "--by", "--confidence"}, "with --losses");
  } else {
    reject_flags(arguments, {"--limit"}, "without --losses");
  }
  if (!arguments.has("--pivot")) {
    reject_flags(arguments, {"--relative"}, "without --pivot");
  }
}

int run_compare_command(const Arguments& arguments) {
  const Format format = parse_output_format(arguments);
  const CompareOptions options = parse_compare_options(arguments);
  check_table_arguments(arguments);
  const auto limit = static_cast<std::size_t>(get_integer_argument(arguments, "--limit", 1, INT32_MAX, 10));
  const std::vector<Result> results = filter_results(read_sources(arguments), arguments.get_values("--where"));
  const PairedResults paired(results);
  std::vector<std::string> notes;
  if (arguments.has("--pivot")) {
    const std::string key = to_lower_case(arguments.get_value("--pivot"));
    const Pivot pivot = compute_pivot(paired, options, key, arguments.has("--relative"));
    write_output(arguments, format_pivot(pivot, key, results, format));
    notes = pivot.notes;
  } else if (arguments.has("--pairwise")) {
    const PairwiseComparison pairwise = compare_pairwise(paired, options);
    write_output(arguments, format_pairwise(pairwise, results, options, format));
    notes = pairwise.notes;
  } else if (arguments.has("--losses")) {
    write_output(arguments, format_losses(paired, options, arguments.get_value("--losses"), limit, format));
  } else {
    const Comparison comparison = compare(paired, options);
    write_output(arguments, format_comparison(comparison, results, options, format));
    notes = comparison.notes;
  }
  // These formats omit the notes, or have them only as comments.
  if (format == Format::json || format == Format::csv || (format == Format::latex && arguments.has("--output"))) {
    for (const auto& messages : {notes, describe_failures(results)}) {
      std::ranges::for_each(messages, [](const std::string& message) { fmt::print(stderr, "{}\n", message); });
    }
  }
  return 0;
}

int run_results_command(const Arguments& arguments) {
  const Format format = parse_output_format(arguments);
  const std::vector<Result> results = filter_results(read_sources(arguments), arguments.get_values("--where"));
  write_output(arguments, (arguments.has("--per-job") ? format_job_results : format_results)(results, format));
  return 0;
}

std::vector<Argument> list_results_arguments() {
  std::vector<Argument> arguments = list_source_arguments();
  arguments.push_back({"--per-job", "Print one row for each job of each run", Arity::none});
  return arguments;
}

const RegisterCommand compare_registration({"compare", "Rank policies from stored results or traces",
                                            list_table_arguments(), run_compare_command});
const RegisterCommand results_registration({"results", "List stored results, one row per run, or export them as CSV",
                                            list_results_arguments(), run_results_command});

} // namespace

std::vector<Result> read_sources(const Arguments& arguments) {
  const std::vector<std::string>& sources = arguments.get_values("SOURCE");
  std::vector<Result> results = collect_results(sources);
  if (arguments.has("--output")) {
    require_distinct_from_sources(arguments.get_value("--output"), sources, results);
    require_writable(arguments.get_value("--output"));
  }
  return results;
}

Argument make_where_argument() {
  return {"--where", "KEY=VALUE: use only the matching results. Conditions on one key are alternatives", Arity::many};
}

void reject_flags(const Arguments& arguments, std::initializer_list<const char*> flags, std::string_view context) {
  for (const char* flag : flags) {
    if (arguments.has(flag)) {
      throw InputError(fmt::format("{} has no effect {}", flag, context));
    }
  }
}

std::vector<Argument> list_compare_arguments(const std::vector<Argument>& others) {
  std::vector<Argument> arguments{
      {"--metric", "The numeric result key to rank by, such as energy or schedule_length_ratio (default makespan)"},
      {"--baseline",
       "The label or spec of the reference policy for speed-ups (default eager, or else the first by name)"},
      {"--by", "Group by workload, machine, a setting or a parameter such as tiles", Arity::many},
      {"--confidence", "The confidence level of the intervals (default 95%)"},
      {"--tie", "The relative tolerance within which two values tie, such as 1% (default 1e-9)"}};
  arguments.insert(arguments.end(), others.begin(), others.end());
  return arguments;
}

CompareOptions parse_compare_options(const Arguments& arguments) {
  CompareOptions options{arguments.get_value("--baseline")};
  for (const std::string& list : arguments.get_values("--by")) {
    std::istringstream keys(to_lower_case(list));
    for (std::string key; std::getline(keys, key, ',');) {
      key = trim_whitespace(key);
      if (key.empty()) {
        throw InputError(fmt::format("--by: '{}' has an empty key", list));
      }
      // The comparison always separates policies and back ends.
      if (key != "policy" && key != "backend" && std::ranges::count(options.by, key) == 0) {
        options.by.push_back(key);
      }
    }
  }
  options.confidence = get_fraction_argument(arguments, "--confidence", options.confidence);
  if (options.confidence == 0) {
    throw InputError("--confidence must be above 0");
  }
  options.metric = find_metric(arguments.get_value("--metric", options.metric)).key;
  options.tie = get_fraction_argument(arguments, "--tie", options.tie);
  return options;
}

} // namespace schedlab::cli
