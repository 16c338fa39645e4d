#include "experiments/cli/table.hpp"

#include "traces/figure/latex.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace schedlab::cli {
namespace {

std::size_t count_code_points(const std::string& text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

std::string escape_markdown(const std::string& text) {
  std::string escaped;
  for (const char character : replace_control_characters(text)) {
    if (std::string_view("\\`*_[]<>|&~$#").find(character) != std::string_view::npos) {
      escaped += '\\';
    }
    escaped += character;
  }
  return escaped;
}

std::string escape_text(const std::string& text, Format format) {
  return format == Format::markdown ? escape_markdown(text)
         : format == Format::latex  ? escape_latex(text)
                                    : replace_control_characters(text);
}

std::string apply_mark(const std::string& cell, CellMark mark, Format format) {
  if (mark == CellMark::incomplete) {
    return cell + (format == Format::latex ? "\\rlap{$^\\dagger$}" : "†");
  }
  return format == Format::latex      ? "\\textbf{" + cell + '}'
         : format == Format::markdown ? "**" + cell + "**"
                                      : cell + '*';
}

// Returns the header row and the rows, with each cell escaped, marked and padded to its column's width.
std::vector<Row> pad_cells(const Table& table, Format format) {
  std::vector<Row> lines(1);
  std::ranges::transform(table.columns, std::back_inserter(lines[0]), &Column::title);
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());
  std::vector<bool> has_marks(table.columns.size());
  for (const auto& [position, mark] : table.marks) {
    has_marks[position.second] = true;
  }
  std::vector<std::size_t> widths(table.columns.size());
  for (std::size_t row = 0; row < lines.size(); ++row) {
    lines[row].resize(widths.size());
    for (std::size_t column = 0; column < widths.size(); ++column) {
      std::string& cell = lines[row][column];
      cell = escape_text(cell, format);
      if (const auto mark = table.marks.find({row - 1, column}); mark != table.marks.end()) {
        cell = apply_mark(cell, mark->second, format);
      } else if (has_marks[column] && format == Format::text) {
        cell += ' '; // This keeps the digits aligned.
      }
      widths[column] = std::max(widths[column], count_code_points(cell));
    }
  }
  for (Row& line : lines) {
    for (std::size_t index = 0; index < line.size(); ++index) {
      std::string& cell = line[index];
      cell.insert(table.columns[index].align == Align::left ? cell.size() : 0, widths[index] - count_code_points(cell),
                  ' ');
    }
  }
  return lines;
}

std::string format_text_table(const Table& table) {
  std::string text = table.title.empty() ? "" : replace_control_characters(table.title) + '\n';
  for (const Row& line : pad_cells(table, Format::text)) {
    text += fmt::to_string(fmt::join(line, "  "));
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string format_markdown_table(const Table& table) {
  std::vector<Row> lines = pad_cells(table, Format::markdown);
  Row rule;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    rule.emplace_back(std::max<std::size_t>(count_code_points(lines[0][index]), 2), '-');
    rule.back().back() = table.columns[index].align == Align::right ? ':' : '-';
  }
  lines.insert(lines.begin() + 1, rule);
  std::string text = table.title.empty() ? "" : escape_markdown(table.title) + "\n\n";
  for (const Row& line : lines) {
    text += fmt::format("| {} |\n", fmt::join(line, " | "));
  }
  return text;
}

std::string format_latex_table(const Table& table) {
  std::string alignments;
  for (const Column& column : table.columns) {
    alignments += column.align == Align::left ? 'l' : 'r';
  }
  std::string text = "% Requires \\usepackage{booktabs}.\n\\begin{tabular}{" + alignments + "}\n\\toprule\n";
  if (!table.title.empty()) {
    const std::size_t first = alignments.rfind('l') + 1;
    text += fmt::format("{}\\multicolumn{{{}}}{{c}}{{{}}} \\\\\n\\cmidrule(l){{{}-{}}}\n", std::string(first, '&'),
                        alignments.size() - first, escape_latex(table.title), first + 1, alignments.size());
  }
  const std::vector<Row> lines = pad_cells(table, Format::latex);
  for (std::size_t row = 0; row < lines.size(); ++row) {
    text += fmt::format("{} \\\\\n{}", fmt::join(lines[row], " & "),
                        row == 0                           ? "\\midrule\n"
                        : table.group_starts.contains(row) ? "\\addlinespace\n"
                                                           : "");
  }
  return text + "\\bottomrule\n\\end{tabular}\n";
}

std::string format_paragraphs(const std::vector<std::string>& messages, Format format) {
  std::string text;
  for (const std::string& message : messages) {
    text += format == Format::markdown ? escape_markdown(message) + "\n\n"
            : format == Format::latex  ? "% " + replace_control_characters(message) + '\n'
                                       : replace_control_characters(message) + '\n';
  }
  return text;
}

} // namespace

std::string replace_control_characters(std::string text) {
  std::ranges::replace_if(text, [](unsigned char character) { return std::iscntrl(character) != 0; }, ' ');
  return text;
}

std::string format_table(const std::vector<Column>& columns, const std::vector<Row>& rows) {
  return format_text_table({columns, rows});
}

std::string format_page(const std::string& heading, const Table& table, const std::vector<std::string>& notes,
                        Format format) {
  std::string text = heading.empty() ? "" : format_paragraphs({heading}, format) + (format == Format::text ? "\n" : "");
  text += format == Format::markdown ? format_markdown_table(table)
          : format == Format::latex  ? format_latex_table(table)
                                     : format_text_table(table);
  // In LaTeX, an empty line would end the paragraph of the document that includes the table.
  return text + (notes.empty() || format == Format::latex ? "" : "\n") + format_paragraphs(notes, format);
}

} // namespace schedlab::cli
