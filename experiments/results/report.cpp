#include "experiments/results/report.hpp"

#include "experiments/results/labels.hpp"
#include "experiments/results/report_sections.hpp"
#include "traces/check.hpp"
#include "traces/report.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>

namespace schedlab {
namespace {

constexpr std::size_t max_timeline_count = 40;
constexpr std::uint64_t max_timeline_task_count = 2'500'000;

using Names = std::vector<std::string>;

// Returns the results that have traces, by display priority: the first run of every policy and case precedes any second
// run, and the runs of a case are sorted by makespan.
std::vector<const Result*> order_timelines(std::span<const Result> results) {
  std::map<std::tuple<std::string_view, std::string_view, BackendKind>, std::size_t> cases;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> seen;
  std::vector<std::tuple<std::size_t, BackendKind, std::size_t, bool, Seconds, const Result*>> ranked;
  for (const Result& result : results) {
    if (!result.trace.empty()) {
      const std::size_t id =
          cases.try_emplace({result.workload, result.machine, result.backend}, cases.size()).first->second;
      ranked.emplace_back(seen[{id, result.policy}]++, result.backend, id, !result.ok(), result.makespan, &result);
    }
  }
  std::ranges::sort(ranked);
  std::vector<const Result*> order;
  std::ranges::transform(ranked, std::back_inserter(order), [](const auto& entry) { return std::get<5>(entry); });
  return order;
}

// Adds timelines to `page` up to the limits, and their results to `shown`. Returns a note on the omitted traces, or an
// empty string.
std::string add_timelines(std::span<const Result> results, ReportWriter& page, std::vector<Result>& shown,
                          Names& notes) {
  const auto traced = order_timelines(results);
  std::size_t attempted_count = 0;
  std::size_t added_count = 0;
  std::uint64_t task_count = 0;
  for (const Result* result : traced) {
    if (attempted_count == max_timeline_count ||
        (added_count > 0 && task_count + result->tasks > max_timeline_task_count)) {
      continue;
    }
    if (std::error_code ignored; !std::filesystem::exists(result->trace, ignored)) {
      notes.push_back(fmt::format("The trace {} does not exist.", result->trace));
      ++attempted_count;
      continue;
    }
    const Trace trace = read_trace(result->trace);
    if (const Verdict verdict = check_trace(trace); std::string_view(verdict.get_status()) == "illegal") {
      notes.push_back(fmt::format("{}: {}.", result->trace, verdict.format_warning()));
    }
    page.add_trace(trace);
    shown.push_back(*result);
    ++added_count;
    ++attempted_count;
    task_count += trace.tasks.size();
  }
  return added_count == traced.size()
             ? ""
             : fmt::format("This page contains {} of {} traces; to see another, pass its file to `schedlab report`.",
                           added_count, traced.size());
}

std::string describe_runs(std::span<const Result> results) {
  const auto real = static_cast<std::size_t>(std::ranges::count(results, BackendKind::real, &Result::backend));
  const auto format_run_count = [](std::size_t count, const char* kind) {
    return fmt::format("{} {} {}", count, kind, count == 1 ? "run" : "runs");
  };
  const std::string text = real == 0                ? format_run_count(results.size(), "simulated")
                           : real == results.size() ? format_run_count(real, "real")
                                                    : format_run_count(results.size() - real, "simulated") + " and " +
                                                          format_run_count(real, "real");
  const bool traced = std::ranges::any_of(results, [](const Result& result) { return !result.trace.empty(); });
  return text + (traced ? "." : ". There is no timeline, as no traces were kept; `run --traces` keeps them.");
}

} // namespace

void write_report(std::span<const Result> results, const CompareOptions& options, std::vector<std::string> notes,
                  const std::filesystem::path& file) {
  const bool has_only_timeline = results.size() == 1 && std::filesystem::exists(results.front().trace);
  Json object{{"description", describe_runs(results)},
              {"confidence", fmt::format("{:g}%", 100 * options.confidence)},
              {"sections", make_report_sections(results, options, notes)}};
  if (has_only_timeline) {
    object["sections"].clear();
  }
  ReportWriter page(file);
  std::vector<Result> shown;
  object["leftOut"] = add_timelines(results, page, shown, notes);
  object["runLabels"] = label_runs(shown);
  object["notes"] = notes;
  page.finish(format_json_line(object));
}

} // namespace schedlab
