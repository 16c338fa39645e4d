#include "policies/loader/csv_records.hpp"
#include "policies/loader/schedule_file.hpp"
#include "sched/support/files.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::array<std::string_view, 3> schedule_columns{"task", "worker", "order"};

// Returns `field` without the blanks and no-break spaces around it.
std::string_view trim_field(std::string_view field) {
  constexpr std::string_view no_break_space = "\u00a0";
  field = trim_whitespace(field);
  if (field.starts_with(no_break_space)) {
    field.remove_prefix(no_break_space.size());
  }
  if (field.ends_with(no_break_space)) {
    field.remove_suffix(no_break_space.size());
  }
  return field;
}

std::vector<std::string> normalize_header(const CsvRecord& record) {
  std::vector<std::string> names;
  names.reserve(record.fields.size());
  for (const std::string& field : record.fields) {
    names.push_back(to_lower_case(trim_field(field)));
  }
  return names;
}

bool is_schedule_header(const CsvRecord& record) {
  const std::vector<std::string> names = normalize_header(record);
  return std::ranges::all_of(schedule_columns,
                             [&](std::string_view column) { return std::ranges::contains(names, column); });
}

// A point or a comma may be the decimal separator. Before exactly three digits it may also separate thousands, except
// for a point in a comma-separated file.
double parse_order(std::string text, char delimiter) {
  const std::size_t separator = text.find_first_of(".,");
  if (separator != std::string::npos && (text[separator] == ',' || delimiter != ',')) {
    if (separator >= 1 && separator <= 3 && text.size() == separator + 4 && text.front() != '0') {
      throw InputError(fmt::format("'{}' is ambiguous; save the column without a thousands separator, and with other "
                                   "than three decimals",
                                   text));
    }
    text[separator] = '.';
  }
  return parse_number(text);
}

// `records` starts with the header.
std::vector<ScheduleRow> read_schedule_rows(const std::string& name, std::span<const CsvRecord> records,
                                            char delimiter) {
  const std::vector<std::string> header = normalize_header(records.front());
  const auto make_error = [&](const CsvRecord& record, std::string_view cause) {
    return InputError(fmt::format("{}: line {}: {}", name, record.line, cause));
  };
  for (const std::string_view column : schedule_columns) {
    if (std::ranges::count(header, column) > 1) {
      throw make_error(records.front(), fmt::format("the header has the column '{}' twice", column));
    }
  }
  const auto is_blank = [](const std::string& field) { return trim_field(field).empty(); };
  std::vector<ScheduleRow> rows;
  rows.reserve(records.size());
  for (const CsvRecord& record : records.subspan(1)) {
    if (std::ranges::all_of(record.fields, is_blank)) {
      continue;
    }
    if (!std::ranges::all_of(record.fields | std::views::drop(header.size()), is_blank)) {
      throw make_error(record, fmt::format("the row has {} fields, and the header has {}; a name that contains '{}' "
                                           "must be in double quotes",
                                           record.fields.size(), header.size(), delimiter));
    }
    const auto get_field = [&](std::string_view column) {
      const auto index = static_cast<std::size_t>(std::ranges::find(header, column) - header.begin());
      if (index >= record.fields.size() || is_blank(record.fields[index])) {
        throw make_error(record, fmt::format("the column '{}' is empty", column));
      }
      return std::string(trim_field(record.fields[index]));
    };
    ScheduleRow& row = rows.emplace_back(record.line, get_field("task"), get_field("worker"), 0.0);
    const std::string order = get_field("order");
    try {
      row.order = parse_order(order, delimiter);
    } catch (const InputError& error) {
      throw make_error(record, fmt::format("order: {}", error.what()));
    }
  }
  return rows;
}

} // namespace

bool is_schedule_file(std::string_view name) { return to_lower_case(name).ends_with(".csv"); }

// The header selects the delimiter. Rows above it, such as a title, are skipped.
ScheduleFile read_schedule_file(const std::string& name) {
  static auto* const parse_csv = load_module_function<decltype(schedlab_parse_csv)>("csv", "schedlab_parse_csv");
  const std::string text = read_text(name);
  for (const char delimiter : {',', ';', '\t', '|'}) {
    std::vector<CsvRecord> records;
    parse_csv(text, delimiter, records);
    if (const auto header = std::ranges::find_if(records, is_schedule_header); header != records.end()) {
      return {name, read_schedule_rows(name, {header, records.end()}, delimiter)};
    }
  }
  throw InputError(fmt::format("{}: no line is a header with the columns task, worker and order, separated by commas, "
                               "semicolons or tabs",
                               name));
}

} // namespace schedlab
