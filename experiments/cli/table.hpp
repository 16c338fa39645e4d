#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace schedlab::cli {

enum class Format : std::uint8_t { text, json, csv, markdown, latex };
enum class Align : std::uint8_t { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

using Row = std::vector<std::string>;

// A best cell is bold, or has a star in plain text. An incomplete cell has a dagger.
enum class CellMark : std::uint8_t { best, incomplete };

struct Table {
  std::vector<Column> columns{};
  std::vector<Row> rows{};
  std::map<std::pair<std::size_t, std::size_t>, CellMark> marks{}; // By row and column.
  std::set<std::size_t> group_starts{}; // The rows that LaTeX separates from the previous one.
  std::string title{};                  // It heads the right-aligned columns at the end.
};

// Returns a plain-text table with a header row. Each column is padded to its widest cell.
std::string format_table(const std::vector<Column>& columns, const std::vector<Row>& rows);
// Returns `table` as text, Markdown or LaTeX with booktabs, between `heading` and `notes`. In LaTeX, those two become
// comments. Markup in any text is escaped.
std::string format_page(const std::string& heading, const Table& table, const std::vector<std::string>& notes,
                        Format format);

// Returns `text` with each control character replaced by a space.
std::string replace_control_characters(std::string text);

} // namespace schedlab::cli
