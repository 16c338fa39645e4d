#pragma once

#include <string>
#include <vector>

namespace schedlab {

struct CsvRecord {
  std::size_t line; // The number of the line on which the record ends.
  std::vector<std::string> fields;
};

// The entry point of the module `csv`. Appends the records of `text` to `records`, with the blanks around unquoted
// fields removed. A quoted field that is never closed extends to the end of `text`.
extern "C" void schedlab_parse_csv(std::string_view text, char delimiter, std::vector<CsvRecord>& records);

} // namespace schedlab
