#include "experiments/results/csv.hpp"

#include "experiments/results/labels.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/csv.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

std::string format_csv_value(const Json& value) {
  if (value.is_array()) {
    return escape_csv_field(fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), "; ")));
  }
  if (value.is_string()) {
    return escape_csv_field(value.get_ref<const std::string&>());
  }
  return value.is_null() ? "" : format_json_scalar(JsonView(value, {}));
}

} // namespace

std::string format_csv_table(std::size_t row_count, const std::function<Json(std::size_t)>& get_row) {
  std::unordered_map<std::string, std::size_t> columns;
  std::vector<std::string> titles;
  std::vector<std::pair<std::string, std::size_t>> lines; // Each line, with its cell count.
  for (std::size_t index = 0; index < row_count; ++index) {
    const Json row = get_row(index);
    std::vector<std::string> cells(titles.size());
    for (const auto& [key, value] : row.get_ref<const Json::object_t&>()) {
      const auto [column, is_new] = columns.try_emplace(key, titles.size());
      if (is_new) {
        titles.push_back(escape_csv_field(key));
        cells.emplace_back();
      }
      cells[column->second] = format_csv_value(value);
    }
    lines.emplace_back(fmt::to_string(fmt::join(cells, ",")), cells.size());
  }
  std::string table = fmt::format("{}\n", fmt::join(titles, ","));
  for (const auto& [line, cell_count] : lines) {
    table.append(line).append(titles.size() - cell_count, ',') += '\n';
  }
  return table;
}

std::string format_results_csv(std::span<const Result> results) {
  ResultKeys keys;
  DisplayValues display(results);
  return format_csv_table(results.size(), [&](std::size_t index) {
    Json row = result_to_json(results[index]);
    row.erase("format");
    row.erase("version");
    row.erase("jobs");
    row.erase("policy_name");
    for (const InputField& field : input_fields) {
      row[fmt::format("{}_label", field.name)] = display.get_value(results[index], std::string(field.name));
    }
    for (const auto& [key, value] : keys.list_parameters(results[index])) {
      row[key] = value;
    }
    return row;
  });
}

} // namespace schedlab
