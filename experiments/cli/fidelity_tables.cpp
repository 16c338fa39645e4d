#include "experiments/cli/fidelity_tables.hpp"

#include "experiments/cli/table.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

nlohmann::ordered_json optional_to_json(std::optional<double> value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

std::string format_optional_percentage(std::optional<double> fraction) {
  return fraction ? fmt::format("{:.1f}%", 100 * fraction.value()) : "-";
}

nlohmann::ordered_json interval_to_json(const std::optional<Interval>& interval) {
  return interval ? nlohmann::ordered_json{interval.value().low, interval.value().high} : nullptr;
}

nlohmann::ordered_json coverage_to_json(const FidelityCase& fidelity_case, const std::optional<Interval>& interval) {
  return interval ? nlohmann::ordered_json(fidelity_case.is_covered_by(interval.value())) : nullptr;
}

std::string describe_intervals(const FidelitySummary& summary) {
  if (summary.coverage.interval_count == 0) {
    return fmt::format("There is no prediction interval, which needs the errors of {} other problems.\n",
                       min_problem_count);
  }
  return fmt::format(
      "The {:g}% interval covers the real median in {} of {} cases, with a median half-width of {}.\n"
      "That of one simulation with mean durations covers {}, with {}. Of the {} pairs that it resolves, {} keep their "
      "order.\n{}",
      100 * interval_coverage, summary.coverage.covered_count, summary.coverage.interval_count,
      format_optional_percentage(summary.coverage.median_half_width), summary.mean_run_coverage.covered_count,
      format_optional_percentage(summary.mean_run_coverage.median_half_width), summary.resolved_pair_count,
      summary.concordant_resolved_pair_count,
      summary.uses_shipped_records ? fmt::format("The intervals also use the validation records of the shipped "
                                                 "machines, because this one has fewer than {} other problems.\n",
                                                 min_own_problem_count)
                                   : "");
}

} // namespace

void print_fidelity_json(const std::vector<FidelityCase>& cases) {
  const FidelitySummary summary = summarise_fidelity(cases);
  for (const FidelityCase& fidelity_case : cases) {
    nlohmann::ordered_json row{{"kind", "case"},
                               {"status", fidelity_case.status},
                               {"workload", fidelity_case.workload},
                               {"machine", fidelity_case.machine},
                               {"policy", fidelity_case.policy}};
    if (fidelity_case.ok()) {
      const auto& [decisions, kernels, copies, overheads] = fidelity_case.split;
      const std::optional<Interval> interval = fidelity_case.get_interval(Predictor::draws);
      const std::optional<Interval> mean_run_interval = fidelity_case.get_interval(Predictor::mean_run);
      const CaseFeatures& features = fidelity_case.record.features;
      row.update(
          {{"real", fidelity_case.record.real},
           {"predicted", fidelity_case.record.predicted},
           {"error", fidelity_case.get_error()},
           {"real_spread", optional_to_json(fidelity_case.get_real_spread())},
           {"real_runs", fidelity_case.real},
           {"interval", interval_to_json(interval)},
           {"covered", coverage_to_json(fidelity_case, interval)},
           {"interval_source", interval ? nlohmann::ordered_json(fidelity_case.bounds.value().get_source()) : nullptr},
           {"mean_run", fidelity_case.record.mean_run},
           {"mean_run_interval", interval_to_json(mean_run_interval)},
           {"mean_run_covered", coverage_to_json(fidelity_case, mean_run_interval)},
           {"cpu_share", features.cpu_share},
           {"stall_share", features.stall_share},
           {"simulated_spread", features.simulated_spread},
           {"split", {{"kernels", kernels}, {"copies", copies}, {"overheads", overheads}, {"decisions", decisions}}}});
    }
    fmt::print("{}\n", format_json_line(row));
  }
  if (summary.case_count > 0) {
    fmt::print("{}\n", format_json_line({{"kind", "summary"},
                                         {"cases", summary.case_count},
                                         {"median_error", summary.median_error},
                                         {"p90_error", summary.p90_error},
                                         {"worst_error", summary.worst_error},
                                         {"median_real_spread", optional_to_json(summary.median_real_spread)},
                                         {"pairs", summary.pair_count},
                                         {"pairs_in_order", summary.concordant_pair_count},
                                         {"intervals", summary.coverage.interval_count},
                                         {"covered", summary.coverage.covered_count},
                                         {"median_half_width", optional_to_json(summary.coverage.median_half_width)},
                                         {"mean_run_covered", summary.mean_run_coverage.covered_count},
                                         {"mean_run_median_half_width",
                                          optional_to_json(summary.mean_run_coverage.median_half_width)},
                                         {"resolved_pairs", summary.resolved_pair_count},
                                         {"resolved_pairs_in_order", summary.concordant_resolved_pair_count}}));
  }
}

void print_fidelity_table(const std::vector<FidelityCase>& cases) {
  const FidelitySummary summary = summarise_fidelity(cases);
  std::vector<Row> rows;
  std::string failures;
  for (const FidelityCase& fidelity_case : cases) {
    Row& row = rows.emplace_back(Row{fidelity_case.workload, fidelity_case.machine, fidelity_case.policy});
    if (!fidelity_case.ok()) {
      row.emplace_back("failed");
      failures += fmt::format("{} on {} under {}: {}\n", fidelity_case.workload, fidelity_case.machine,
                              fidelity_case.policy, fidelity_case.status);
      continue;
    }
    const auto format_percentage = [&](Seconds part) {
      return fmt::format("{:+.1f}", 100 * part / fidelity_case.record.real);
    };
    const std::optional<Interval> interval = fidelity_case.get_interval(Predictor::draws);
    row.insert(row.end(),
               {format_seconds(fidelity_case.record.real), format_optional_percentage(fidelity_case.get_real_spread()),
                format_seconds(fidelity_case.record.predicted),
                fmt::format("{:+.1f}%", 100 * fidelity_case.get_error()),
                interval ? fmt::format("{:.1f}%", 100 * std::sinh(fidelity_case.bounds.value().half_width)) : "-",
                !interval                                       ? "-"
                : fidelity_case.is_covered_by(interval.value()) ? "yes"
                                                                : "no",
                format_percentage(fidelity_case.split.kernels), format_percentage(fidelity_case.split.transfers),
                format_percentage(fidelity_case.split.overheads), format_percentage(fidelity_case.split.decisions)});
  }
  std::vector<Column> columns{{"workload"}, {"machine"}, {"policy"}};
  for (const char* title : {"real", "spread", "predicted", "error", "half-width", "covered", "kernels", "copies",
                            "overheads", "decisions"}) {
    columns.push_back({title, Align::right});
  }
  fmt::print("{}\n{}", format_table(columns, rows), failures);
  if (summary.case_count > 0) {
    fmt::print("Absolute error over {} cases: median {:.1f}%, 90th percentile {:.1f}%, worst {:.1f}%. {}\n"
               "Of {} pairs of policies whose real makespans differ by over 5%, {} keep their order.\n"
               "{}The last four columns split the error.\n",
               summary.case_count, 100 * summary.median_error, 100 * summary.p90_error, 100 * summary.worst_error,
               summary.median_real_spread
                   ? "Real runs spread by " + format_optional_percentage(summary.median_real_spread) + " in the median."
                   : "With one real run per case, their spread is unknown.",
               summary.pair_count, summary.concordant_pair_count, describe_intervals(summary));
  }
}

} // namespace schedlab::cli
