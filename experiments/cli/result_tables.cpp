#include "experiments/cli/result_tables.hpp"

#include "experiments/results/csv.hpp"
#include "experiments/results/intervals/error_model.hpp"
#include "experiments/results/titles.hpp"
#include "experiments/results/units.hpp"
#include "experiments/results/variation.hpp"
#include "experiments/results/versions.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>

namespace schedlab::cli {
namespace {

// The metrics that a table of runs shows if any run has them.
constexpr std::array optional_metric_keys{"energy", "mean_flow_time", "mean_stretch", "failed_attempt_count",
                                          "ratio_to_optimum"};

void add_metric_column(Table& table, std::span<const Result> results, const Metric& metric) {
  if (std::ranges::none_of(results, [&](const Result& result) { return metric.get_value(result).has_value(); })) {
    return;
  }
  table.columns.push_back({start_in_lower_case(std::string(metric.title)), Align::right});
  for (std::size_t index = 0; index < results.size(); ++index) {
    table.rows[index].push_back(format_quantity(metric.quantity, metric.get_value(results[index])));
  }
}

void add_prediction_column(Table& table, std::span<const Result> results) {
  const auto has_interval = [](const Result& result) { return result.prediction_low && result.prediction_high; };
  if (std::ranges::none_of(results, has_interval)) {
    return;
  }
  table.columns.push_back({fmt::format("{:g}% prediction", 100 * interval_coverage), Align::right});
  for (std::size_t index = 0; index < results.size(); ++index) {
    const Result& result = results[index];
    table.rows[index].push_back(has_interval(result)
                                    ? fmt::format("{} to {}", format_seconds(result.prediction_low.value()),
                                                  format_seconds(result.prediction_high.value()))
                                    : "-");
  }
}

} // namespace

std::string add_identifying_columns(std::span<const Result> results, Table& table) {
  Variation variation = find_variation(results);
  variation.varying.emplace_back("policy");
  const std::vector<std::string> versions = label_input_versions(results);
  const bool has_versions = !std::ranges::all_of(versions, &std::string::empty);
  if (has_versions) {
    variation.varying.insert(variation.varying.end() - 1, version_key);
  }
  for (const std::string& key : variation.varying) {
    table.columns.push_back({key});
  }
  DisplayValues display(results);
  for (std::size_t index = 0; index < results.size(); ++index) {
    Row& row = table.rows.emplace_back();
    for (const std::string& key : variation.varying) {
      row.push_back(has_versions && key == version_key ? versions[index]
                                                       : format_key_value(display.get_value(results[index], key)));
    }
  }
  return variation.shared;
}

Json identify_run(const Result& run) {
  Json object{{"workload", run.workload},
              {"machine", run.machine},
              {"policy", run.policy},
              {"backend", get_enum_name(run.backend)}};
  settings_to_json(run.settings, object);
  object["repeat"] = run.repeat;
  return object;
}

std::string serialize_rows(const std::vector<Json>& objects, Format format) {
  if (format == Format::csv) {
    return format_csv_table(objects.size(), [&](std::size_t index) { return objects[index]; });
  }
  std::string lines;
  for (const Json& object : objects) {
    lines += format_json_line(object) + '\n';
  }
  return lines;
}

std::vector<std::string> describe_failures(std::span<const Result> results) {
  std::map<std::pair<std::string, std::string>, std::pair<const Result*, std::size_t>> causes;
  for (const Result& result : results) {
    if (!result.ok()) {
      ++causes.try_emplace({result.policy, result.status}, &result, 0).first->second.second;
    }
  }
  constexpr std::size_t max_listed_cause_count = 20;
  const InputLabels policies(results, policy_field);
  std::vector<std::string> messages;
  for (const auto& [cause, runs] : causes) {
    if (messages.size() == max_listed_cause_count) {
      messages.push_back(fmt::format("Failed for {} other causes, which `schedlab results --json` lists.",
                                     causes.size() - max_listed_cause_count));
      break;
    }
    const auto& [first, count] = runs;
    messages.push_back(fmt::format("Failed: {} for {} on {} ({}, seed {}){}: {}", policies.get_label(*first),
                                   first->workload, first->machine, get_enum_name(first->backend), first->settings.seed,
                                   count == 1 ? "" : fmt::format(" and {} more", count - 1), first->status));
  }
  return messages;
}

std::string format_plan(std::span<const Result> plan, Format format) {
  if (format == Format::json) {
    std::string lines;
    for (const Result& run : plan) {
      Json object{{"status", run.status}};
      object.update(identify_run(run));
      lines += format_json_line(object) + '\n';
    }
    return lines;
  }
  Table table;
  const std::string heading = add_identifying_columns(plan, table);
  table.columns.push_back({"status"});
  for (std::size_t index = 0; index < plan.size(); ++index) {
    table.rows[index].push_back(plan[index].status);
  }
  return format_page(heading, table, {}, format);
}

std::string format_results(std::span<const Result> results, Format format) {
  if (format == Format::csv) {
    return format_results_csv(results);
  }
  if (format == Format::json) {
    std::string lines;
    for (const Result& result : results) {
      lines += format_result_line(result) + '\n';
    }
    return lines;
  }
  Table table;
  const std::string heading = add_identifying_columns(results, table);
  for (const char* title : {"tasks", "makespan", "vs bound", "moved", "utilisation"}) {
    table.columns.push_back({title, Align::right});
  }
  auto row = table.rows.begin();
  for (const Result& result : results) {
    if (result.ok()) {
      row->insert(row->end(),
                  {std::to_string(result.tasks), format_seconds(result.makespan),
                   result.ratio_to_bound() ? format_ratio({result.ratio_to_bound().value()}) : "-",
                   format_bytes(result.bytes_transferred), fmt::format("{:.1f}%", 100 * result.utilisation)});
    }
    row->resize(table.columns.size(), "-");
    ++row;
  }
  add_prediction_column(table, results);
  for (const char* key : optional_metric_keys) {
    add_metric_column(table, results, find_metric(key));
  }
  table.columns.push_back({"status"});
  for (std::size_t index = 0; index < results.size(); ++index) {
    table.rows[index].emplace_back(!results[index].ok() ? "failed" : results[index].verified ? "ok, verified" : "ok");
  }
  std::vector<std::string> notes = describe_assumptions(results);
  std::ranges::copy(describe_failures(results), std::back_inserter(notes));
  return format_page(heading, table, notes, format);
}

std::string format_job_results(std::span<const Result> results, Format format) {
  if (std::ranges::all_of(results, [](const Result& result) { return result.jobs.empty(); })) {
    throw InputError("--per-job: no completed run has jobs");
  }
  Table runs;
  const std::string heading = add_identifying_columns(results, runs);
  Table table{runs.columns};
  table.columns.insert(
      table.columns.end(),
      {{"job"}, {"release time", Align::right}, {"flow time", Align::right}, {"stretch", Align::right}});
  std::vector<Json> objects;
  for (std::size_t index = 0; index < results.size(); ++index) {
    for (const JobResult& job : results[index].jobs) {
      if (format == Format::json || format == Format::csv) {
        Json& object = objects.emplace_back(identify_run(results[index]));
        object["policy_label"] = runs.rows[index].back();
        object["job"] = job.name;
        object.update(Json(job));
        object.erase("name");
      } else {
        Row& row = table.rows.emplace_back(runs.rows[index]);
        row.insert(row.end(), {job.name, format_seconds(job.release_time), format_seconds(job.flow_time),
                               format_quantity(Quantity::ratio, job.stretch)});
      }
    }
  }
  return objects.empty() ? format_page(heading, table, describe_failures(results), format)
                         : serialize_rows(objects, format);
}

} // namespace schedlab::cli
