#include "experiments/results/pivot.hpp"

#include "experiments/results/pairing.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <map>

namespace schedlab {
namespace {

void mark_best_cells(std::vector<PivotCell*> cells, const CompareOptions& options, bool is_higher_better) {
  std::erase_if(cells, [](const PivotCell* cell) { return !cell->estimate; });
  const bool has_alternatives = cells.size() > 1;
  std::erase_if(cells, [](const PivotCell* cell) { return !cell->summary.value().is_complete(); });
  if (!has_alternatives || cells.empty()) {
    return;
  }
  const auto get_value = [](const PivotCell* cell) { return cell->estimate.value().value; };
  const auto [lowest, highest] = std::ranges::minmax(cells, {}, get_value);
  for (PivotCell* cell : cells) {
    cell->best_value = get_value(is_higher_better ? highest : lowest);
    cell->is_best = options.is_tie(get_value(cell), cell->best_value.value());
  }
}

// Returns the sets of cells within which one is the best.
std::vector<std::vector<PivotCell*>> list_comparable_cells(Pivot& pivot) {
  const bool has_one_policy =
      std::ranges::all_of(pivot.rows, [&](const PivotRow& row) { return row.policy == pivot.rows[0].policy; });
  std::vector<std::vector<PivotCell*>> cell_sets;
  const PivotRow* previous = nullptr;
  for (PivotRow& row : pivot.rows) {
    if (pivot.key == "policy") {
      std::ranges::transform(row.cells, std::back_inserter(cell_sets.emplace_back()), [](auto& cell) { return &cell; });
      continue;
    }
    if (previous == nullptr || (has_one_policy ? row.backend != previous->backend : !row.is_in_group_of(*previous))) {
      cell_sets.resize(cell_sets.size() + row.cells.size());
    }
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      cell_sets[cell_sets.size() - row.cells.size() + column].push_back(&row.cells[column]);
    }
    previous = &row;
  }
  return cell_sets;
}

} // namespace

std::size_t Pivot::get_first_value_column() const {
  return !columns.empty() && (columns.front().empty() || columns.front() == not_applicable) ? 1 : 0;
}

Pivot compute_pivot(const PairedResults& paired, const CompareOptions& options, const std::string& key,
                    bool is_relative) {
  const std::string qualified_key = paired.require_known_key(key);
  if (std::ranges::any_of(options.by,
                          [&](const auto& other) { return paired.require_known_key(other) == qualified_key; })) {
    throw InputError(fmt::format("the key '{}' cannot give both the rows and the columns", key));
  }
  const bool has_policy_columns = key == "policy";
  CompareOptions grouped = options;
  grouped.resolves_defaults = true;
  if (!has_policy_columns) {
    grouped.by.push_back(key);
  }
  Comparison comparison = compare(paired, grouped);
  const auto get_column = [&](const ComparisonGroup& group, const PolicySummary& policy) -> const std::string& {
    return has_policy_columns ? policy.family : group.values.back();
  };
  std::map<std::string, std::size_t> column_indices;
  for (const ComparisonGroup& group : comparison.groups) {
    for (const PolicySummary& policy : group.policies) {
      column_indices.try_emplace(get_column(group, policy));
    }
  }
  std::vector<ValueOrder> order;
  std::ranges::transform(column_indices, std::back_inserter(order),
                         [](const auto& entry) { return ValueOrder(entry.first); });
  std::ranges::sort(order, std::less<>());
  Pivot pivot{
      .options = options, .key = qualified_key, .is_relative = is_relative, .notes = std::move(comparison.notes)};
  for (const ValueOrder& column : order) {
    column_indices[column.text] = pivot.columns.size();
    pivot.columns.push_back(column.text);
  }
  constexpr std::size_t max_cell_count = 1'000'000;
  std::map<std::pair<BackendKind, std::vector<ValueOrder>>, PivotRow> rows;
  for (ComparisonGroup& group : comparison.groups) {
    for (PolicySummary& policy : group.policies) {
      // A pivot on the back end has both in one row.
      PivotRow row{key == "backend" ? BackendKind::sim : group.backend, group.values, group.version,
                   has_policy_columns ? "" : policy.family, group.baseline};
      row.values.resize(options.by.size());
      std::vector<ValueOrder> row_order(row.values.begin(), row.values.end());
      row_order.emplace_back(row.version);
      row_order.emplace_back(row.policy);
      auto& cells = rows.try_emplace({row.backend, std::move(row_order)}, row).first->second.cells;
      if (rows.size() * pivot.columns.size() > max_cell_count) {
        throw InputError(fmt::format("the pivot on {} is above the limit of {} cells", key, max_cell_count));
      }
      cells.resize(pivot.columns.size());
      PivotCell& cell = cells[column_indices.at(get_column(group, policy))];
      cell.estimate = is_relative ? policy.speedup : policy.mean;
      cell.summary = std::move(policy);
    }
  }
  for (auto& [row_order, row] : rows) {
    pivot.rows.push_back(std::move(row));
  }
  for (const auto& cells : list_comparable_cells(pivot)) {
    mark_best_cells(cells, options, is_relative || find_metric(options.metric).is_higher_better);
  }
  return pivot;
}

} // namespace schedlab
