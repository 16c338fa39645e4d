#include "experiments/cli/comparison_tables.hpp"

#include "experiments/results/pairing.hpp"
#include "experiments/results/titles.hpp"
#include "experiments/results/units.hpp"
#include "experiments/results/variation.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace schedlab::cli {
namespace {

bool is_data_format(Format format) { return format == Format::json || format == Format::csv; }

// A Group is a ComparisonGroup, a PivotRow or a PairwiseGroup.
template <class Group> Json identify_group(const Group& group, const CompareOptions& options) {
  Json object{{"backend", get_enum_name(group.backend)}};
  for (std::size_t index = 0; index < options.by.size(); ++index) {
    object[options.by[index]] = group.values[index];
  }
  if (!group.version.empty()) {
    object[version_key] = group.version;
  }
  return object;
}

template <class Group>
Json summary_to_json(const Group& group, const PolicySummary& policy, const CompareOptions& options) {
  Json object = identify_group(group, options);
  const auto add = [&](const std::string& key, const std::optional<double>& value) {
    object[key] = value ? Json(*value) : Json();
  };
  const auto add_estimate = [&](const std::string& key, const std::optional<Estimate>& estimate) {
    const auto interval = estimate ? estimate->interval : std::nullopt;
    add(key, estimate ? std::optional(estimate->value) : std::nullopt);
    add(key + "_low", interval ? std::optional(interval->low) : std::nullopt);
    add(key + "_high", interval ? std::optional(interval->high) : std::nullopt);
  };
  object.update({{"policy", policy.policy},
                 {"runs", policy.run_count},
                 {"failed", policy.failed_count},
                 {"missing", policy.missing_count}});
  add_estimate("makespan", policy.makespan);
  add("lower_bound", policy.lower_bound);
  add_estimate("ratio_to_bound", policy.ratio_to_bound);
  object["baseline"] = group.baseline;
  add_estimate("speedup", policy.speedup);
  add("p_value", policy.speedup ? policy.speedup->p_value : std::nullopt);
  object.update(
      {{"confidence", options.confidence}, {"wins", policy.wins}, {"ties", policy.ties}, {"losses", policy.losses}});
  add("bytes_transferred", policy.bytes_transferred);
  add("utilisation", policy.utilisation);
  object["samples"] = policy.sample_count;
  object["policy_spec"] = policy.spec;
  object["metric"] = options.metric;
  add_estimate(options.metric, policy.mean);
  object["nulls"] = policy.null_count;
  add_estimate("ratio_to_optimum", policy.ratio_to_optimum);
  object["optima"] = policy.optimum_count;
  const std::optional<PolicyDifference>& difference = policy.baseline_difference;
  add("resolution", difference ? std::optional(difference.value().resolution) : std::nullopt);
  object["is_resolved"] = difference ? Json(difference.value().is_resolved()) : Json();
  object["unresolved_from"] = policy.unresolved_from.empty() ? Json() : Json(policy.unresolved_from);
  return object;
}

// Builds a table whose first columns name a group of results. Only a group's first row repeats them.
class GroupedTable : public Table {
public:
  template <class Groups> GroupedTable(const Groups& groups, const CompareOptions& options) : options_(options) {
    for (const auto& group : groups) {
      has_backends_ = has_backends_ || group.backend != groups.front().backend;
      has_versions_ = has_versions_ || !group.version.empty();
    }
    columns.assign(has_backends_ ? 1 : 0, {"backend"});
    for (const std::string& key : options.by) {
      columns.push_back({key});
    }
    if (has_versions_) {
      columns.push_back({version_key});
    }
    key_column_count_ = columns.size();
  }

  template <class Group> Row& add_row(const Group& group) {
    Row names(has_backends_ ? 1 : 0, get_enum_name(group.backend));
    std::ranges::transform(group.values, std::back_inserter(names), format_key_value);
    names.resize(key_column_count_, group.version);
    if (names == last_names_) {
      return rows.emplace_back(key_column_count_);
    }
    group_starts.insert(rows.size());
    last_names_ = names;
    return rows.emplace_back(std::move(names));
  }

  void add_numeric_column(std::string column_title) { columns.push_back({std::move(column_title), Align::right}); }
  void mark_last_cell(CellMark mark) { marks[{rows.size() - 1, rows.back().size() - 1}] = mark; }

  // Removes the column `column_title` if each of its cells equals `cell`. No cell may be marked yet.
  void drop_constant_column(const std::string& column_title, const std::string& cell) {
    const auto index = std::ranges::find(columns, column_title, &Column::title) - columns.begin();
    if (std::ranges::all_of(rows, [&](const Row& row) { return row[index] == cell; })) {
      columns.erase(columns.begin() + index);
      for (Row& row : rows) {
        row.erase(row.begin() + index);
      }
    }
  }

  // `separating_keys` are those, other than CompareOptions::by, over which the table takes no means.
  std::string format_as_page(std::span<const Result> results, std::vector<std::string> separating_keys,
                             std::vector<std::string> notes, Format output_format) {
    if (group_starts.size() == rows.size()) {
      group_starts.clear();
    }
    for (std::size_t index = 0; output_format == Format::latex && index < key_column_count_; ++index) {
      columns[index].title = format_key_title(columns[index].title);
    }
    const Variation variation = find_variation(results);
    std::string heading = variation.shared;
    separating_keys.insert(separating_keys.end(), options_.by.begin(), options_.by.end());
    if (const auto pooled = list_keys_varying_within_groups(results, variation.varying, separating_keys);
        !pooled.empty()) {
      heading += fmt::format("{}means over {}", heading.empty() ? "" : "; ", fmt::join(pooled, ", "));
    }
    std::ranges::copy(describe_failures(results), std::back_inserter(notes));
    return format_page(heading, *this, notes, output_format);
  }

private:
  const CompareOptions& options_;
  bool has_backends_ = false;
  bool has_versions_ = false;
  std::size_t key_column_count_;
  std::optional<Row> last_names_;
};

std::string format_policy_title(Format format) { return format == Format::latex ? "Policy" : "policy"; }

Row make_paired_cells(const ComparisonGroup& group, const PolicySummary& policy) {
  if (policy.policy == group.baseline) {
    return {"baseline", "-", "-", "-"};
  }
  const Estimate speedup = policy.speedup.value_or(Estimate());
  return {policy.speedup ? format_ratio(speedup) : "-", speedup.interval ? format_ratio_interval(speedup) : "-",
          policy.baseline_difference ? fmt::format("{:.1f}%", 100 * policy.baseline_difference.value().resolution)
                                     : "-",
          fmt::format("{}/{}/{}", policy.wins, policy.ties, policy.losses)};
}

// Returns the number format of each column. They share one unit unless that would lose digits or add many.
std::vector<NumberFormat> choose_column_formats(const Pivot& pivot, Quantity quantity) {
  std::vector<std::vector<double>> values(pivot.columns.size());
  std::vector<double> all_values;
  for (const PivotRow& row : pivot.rows) {
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (const std::optional<Estimate>& estimate = row.cells[column].estimate) {
        values[column].push_back(estimate.value().value);
        all_values.push_back(estimate.value().value);
      }
    }
  }
  NumberFormat shared(quantity, all_values);
  shared.decimal_count = std::max(shared.decimal_count, pivot.is_relative ? 3 : 0);
  const bool is_shared = shared.decimal_count <= 3 || pivot.key == "policy";
  std::vector<NumberFormat> formats;
  formats.reserve(values.size());
  for (const std::vector<double>& column_values : values) {
    formats.push_back(is_shared ? shared : NumberFormat(quantity, column_values));
  }
  return formats;
}

std::string serialize_pivot(const Pivot& pivot, const std::string& key, Format format) {
  std::vector<Json> objects;
  for (const PivotRow& row : pivot.rows) {
    Json wide = identify_group(row, pivot.options);
    if (!row.policy.empty()) {
      wide["policy"] = row.policy;
    }
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const PivotCell& cell = row.cells[column];
      wide[fmt::format("{}={}", key, pivot.columns[column])] =
          cell.estimate ? Json(cell.estimate.value().value) : Json();
      if (format == Format::json && cell.summary) {
        Json& object = objects.emplace_back(summary_to_json(row, cell.summary.value(), pivot.options));
        object[key] = pivot.columns[column];
        object["is_best"] = cell.is_best;
      }
    }
    if (format == Format::csv) {
      objects.push_back(std::move(wide));
    }
  }
  return serialize_rows(objects, format);
}

} // namespace

std::string format_comparison(const Comparison& comparison, std::span<const Result> results,
                              const CompareOptions& options, Format format) {
  std::vector<Json> objects;
  std::vector<double> means;
  for (const ComparisonGroup& group : comparison.groups) {
    for (const PolicySummary& policy : group.policies) {
      if (is_data_format(format)) {
        objects.push_back(summary_to_json(group, policy, options));
      } else if (policy.mean) {
        means.push_back(policy.mean.value().value);
      }
    }
  }
  if (is_data_format(format)) {
    return serialize_rows(objects, format);
  }
  const Metric& metric = find_metric(options.metric);
  const bool is_makespan = metric.key == "makespan";
  const NumberFormat number_format(metric.quantity, means);
  const std::string mean_title = start_in_lower_case(std::string(metric.title));
  const std::string interval = fmt::format("{:g}% interval", 100 * options.confidence);
  GroupedTable table(comparison.groups, options);
  table.columns.push_back({"policy"});
  for (const std::string& title :
       Row{"runs", "failed", "missing", "null",
           format == Format::latex ? number_format.unit.append_to(mean_title) : mean_title,
           is_makespan ? "vs bound" : "makespan", "vs optimum", is_makespan ? "speed-up" : "improvement", interval,
           "resolution", "win/tie/loss", "moved", "utilisation"}) {
    table.add_numeric_column(title);
  }
  table.columns.push_back({"unresolved from"});
  for (const ComparisonGroup& group : comparison.groups) {
    for (const PolicySummary& policy : group.policies) {
      const double mean = policy.mean.value_or(Estimate()).value;
      Row& row = table.add_row(group);
      row.insert(row.end(), {policy.policy, std::to_string(policy.run_count), std::to_string(policy.failed_count),
                             std::to_string(policy.missing_count), std::to_string(policy.null_count)});
      row.push_back(!policy.mean              ? "-"
                    : format == Format::latex ? number_format.format_number(mean)
                    : is_makespan             ? format_seconds(mean)
                                              : format_quantity(metric.quantity, mean));
      const std::optional<Estimate>& second = is_makespan ? policy.ratio_to_bound : policy.makespan;
      row.push_back(!second       ? "-"
                    : is_makespan ? format_ratio({second.value().value})
                                  : format_seconds(second.value().value));
      row.push_back(policy.ratio_to_optimum && metric.key != "ratio_to_optimum"
                        ? format_ratio({policy.ratio_to_optimum.value().value})
                        : "-");
      std::ranges::move(make_paired_cells(group, policy), std::back_inserter(row));
      row.push_back(policy.bytes_transferred ? format_bytes(static_cast<Bytes>(policy.bytes_transferred.value()))
                                             : "-");
      row.push_back(policy.utilisation ? fmt::format("{:.1f}%", 100 * policy.utilisation.value()) : "-");
      row.push_back(policy.unresolved_from.empty() ? "-" : policy.unresolved_from);
    }
  }
  for (const char* title : {"failed", "missing", "null"}) {
    table.drop_constant_column(title, "0");
  }
  for (const std::string& title : Row{interval, "vs optimum", "resolution", "unresolved from"}) {
    table.drop_constant_column(title, "-");
  }
  for (Column& column : table.columns) {
    if (format == Format::latex &&
        (column.align == Align::right || column.title == "policy" || column.title == "unresolved from")) {
      column.title[0] = static_cast<char>(std::toupper(column.title[0]));
    }
  }
  return table.format_as_page(results, {}, comparison.notes, format);
}

std::string format_pivot(const Pivot& pivot, const std::string& key, std::span<const Result> results, Format format) {
  if (is_data_format(format)) {
    return serialize_pivot(pivot, key, format);
  }
  const Metric& metric = find_metric(pivot.options.metric);
  const std::vector<NumberFormat> formats =
      choose_column_formats(pivot, pivot.is_relative ? Quantity::ratio : metric.quantity);
  const bool has_one_unit =
      std::ranges::all_of(formats, [&](const auto& other) { return other.unit.name == formats[0].unit.name; });
  const bool has_ratios = !pivot.is_relative && !pivot.options.baseline.empty();
  GroupedTable table(pivot.rows, pivot.options);
  const bool has_policy_column =
      pivot.key != "policy" && (table.columns.empty() || std::ranges::any_of(pivot.rows, [&](const PivotRow& row) {
                                  return row.policy != pivot.rows[0].policy;
                                }));
  if (has_policy_column) {
    table.columns.push_back({format_policy_title(format)});
  }
  table.title = format_metric_title(metric, pivot.is_relative, list_baselines(pivot.rows));
  table.title = has_one_unit ? formats[0].unit.append_to(table.title) : table.title;
  if (!has_policy_column && pivot.key != "policy") {
    table.title += " of " + pivot.rows[0].policy;
  }
  if (pivot.key != "policy") {
    table.title += " by " + start_in_lower_case(format_key_title(pivot.key));
  }
  if (has_ratios) {
    table.title += fmt::format(", with the {} over {}", metric.key == "makespan" ? "speed-up" : "improvement",
                               pivot.rows[0].baseline);
  }
  for (std::size_t column = 0; column < formats.size(); ++column) {
    const std::string value = pivot.columns[column].empty() ? "(not set)" : pivot.columns[column];
    table.add_numeric_column(has_one_unit ? value : formats[column].unit.append_to(value));
  }
  for (const PivotRow& row : pivot.rows) {
    Row& cells = table.add_row(row);
    if (has_policy_column) {
      cells.push_back(row.policy);
    }
    for (std::size_t column = 0; column < formats.size(); ++column) {
      const PivotCell& cell = row.cells[column];
      cells.push_back(cell.estimate ? formats[column].format_number(cell.estimate.value().value) : "-");
      // A difference that the table does not show marks no winner.
      const bool is_best =
          cell.is_best || (cell.best_value && cells.back() == formats[column].format_number(cell.best_value.value()));
      if (has_ratios && cell.estimate && cell.summary.value().speedup) {
        cells.back() += fmt::format(" ({})", format_ratio({cell.summary.value().speedup.value().value}));
      }
      if (is_best || (cell.summary && !cell.summary.value().is_complete())) {
        table.mark_last_cell(is_best ? CellMark::best : CellMark::incomplete);
      }
    }
  }
  std::vector<std::string> notes = pivot.notes;
  if (std::ranges::any_of(table.marks, [](const auto& mark) { return mark.second == CellMark::incomplete; })) {
    notes.emplace(notes.begin(), incomplete_note);
  }
  return table.format_as_page(results, {pivot.key}, notes, format);
}

std::string format_pairwise(const PairwiseComparison& pairwise, std::span<const Result> results,
                            const CompareOptions& options, Format format) {
  std::vector<Json> objects;
  std::vector<std::string> opponents;
  for (const PairwiseGroup& group : pairwise.groups) {
    for (std::size_t row = 0; row < group.policies.size(); ++row) {
      if (!std::ranges::contains(opponents, group.policies[row])) {
        opponents.push_back(group.policies[row]);
      }
      for (std::size_t column = 0; column < group.policies.size(); ++column) {
        if (const WinCounts& counts = group.counts[row][column]; row != column) {
          objects.emplace_back(identify_group(group, options))
              .update({{"metric", options.metric},
                       {"policy", group.policies[row]},
                       {"opponent", group.policies[column]},
                       {"wins", counts.wins},
                       {"ties", counts.ties},
                       {"losses", counts.losses}});
        }
      }
    }
  }
  if (is_data_format(format)) {
    return serialize_rows(objects, format);
  }
  GroupedTable table(pairwise.groups, options);
  table.title = fmt::format("{}: share of instances (%)", find_metric(options.metric).title);
  table.columns.insert(table.columns.end(), {{format_policy_title(format)}, {""}});
  std::ranges::for_each(opponents, [&](const std::string& opponent) { table.add_numeric_column(opponent); });
  table.add_numeric_column(format == Format::latex ? "All" : "all");
  for (const PairwiseGroup& group : pairwise.groups) {
    for (std::size_t row = 0; row < group.policies.size(); ++row) {
      table.group_starts.insert(table.rows.size());
      for (const auto& [outcome, count] : {std::pair{"better", &WinCounts::wins}, std::pair{"equal", &WinCounts::ties},
                                           std::pair{"worse", &WinCounts::losses}}) {
        const auto format_share = [&](const WinCounts& counts) {
          return counts.get_total() == 0 ? "-"
                                         : fmt::format("{:.1f}", 100 * static_cast<double>(counts.*count) /
                                                                     static_cast<double>(counts.get_total()));
        };
        Row& cells = table.add_row(group);
        cells.insert(cells.end(), {count == &WinCounts::wins ? group.policies[row] : "", outcome});
        for (const std::string& opponent : opponents) {
          const auto column =
              static_cast<std::size_t>(std::ranges::find(group.policies, opponent) - group.policies.begin());
          cells.push_back(column == row || column == group.policies.size() ? ""
                                                                           : format_share(group.counts[row][column]));
        }
        cells.push_back(format_share(group.sum_counts(row)));
      }
    }
  }
  return table.format_as_page(results, {}, pairwise.notes, format);
}

std::string format_losses(const PairedResults& paired, const CompareOptions& options, const std::string& policy,
                          std::size_t max_row_count, Format format) {
  const Metric& metric = find_metric(options.metric);
  const std::vector<Loss> all_losses = list_losses(paired, options, policy);
  const auto losses = std::span(all_losses).first(std::min(max_row_count, all_losses.size()));
  const auto get_value = [&](const Result* result) { return metric.get_value(*result).value(); };
  const std::string& label = paired.get_policies()[paired.find_policy(policy, "policy")].label;
  if (is_data_format(format)) {
    std::vector<Json> objects;
    objects.reserve(losses.size());
    for (const Loss& loss : losses) {
      objects.emplace_back(identify_run(*loss.result))
          .update({{"policy_label", label},
                   {"metric", options.metric},
                   {"value", get_value(loss.result)},
                   {"winner", loss.winner_label},
                   {"winner_value", get_value(loss.winner)},
                   {"factor", loss.factor < never ? Json(loss.factor) : Json()}});
    }
    return serialize_rows(objects, format);
  }
  const Variation variation = find_variation(paired.get_results());
  std::vector<double> values;
  for (const Loss& loss : losses) {
    values.insert(values.end(), {get_value(loss.result), get_value(loss.winner)});
  }
  const NumberFormat number_format(metric.quantity, values);
  Table table{.title = number_format.unit.append_to(metric.title)};
  const bool has_baseline = !options.baseline.empty();
  Row titles = variation.varying;
  titles.insert(titles.end(), has_baseline ? 0 : 1, "winner");
  titles.emplace_back("factor");
  for (const std::string& title : titles) {
    table.columns.push_back({format == Format::latex ? format_key_title(title) : title});
  }
  table.columns.push_back({label, Align::right});
  table.columns.push_back({has_baseline ? paired.get_policies()[paired.find_policy(options.baseline, "baseline")].label
                           : format == Format::latex ? "Winner"
                                                     : "winner",
                           Align::right});
  for (const Loss& loss : losses) {
    Row& row = table.rows.emplace_back();
    for (const std::string& key : variation.varying) {
      row.push_back(format_key_value(paired.get_value(*loss.result, key)));
    }
    row.insert(row.end(), has_baseline ? 0 : 1, loss.winner_label);
    row.insert(row.end(), {loss.factor < never ? format_ratio({loss.factor}) : "∞",
                           number_format.format_number(get_value(loss.result)),
                           number_format.format_number(get_value(loss.winner))});
  }
  std::vector<std::string> notes = describe_failures(paired.get_results());
  notes.insert(notes.begin(), fmt::format("{} loses on {} {}{}.", label, all_losses.size(),
                                          all_losses.size() == 1 ? "instance" : "instances",
                                          losses.size() < all_losses.size() ? "; --limit lists more" : ""));
  return format_page(variation.shared, table, notes, format);
}

} // namespace schedlab::cli
