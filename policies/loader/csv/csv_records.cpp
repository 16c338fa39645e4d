#include "policies/loader/csv_records.hpp"

#include <csv.h>

#include <memory>
#include <utility>

namespace schedlab {
namespace {

struct ParserState {
  std::vector<CsvRecord>& records;
  std::vector<std::string> fields{};
  std::size_t line = 0;
};

void append_field(void* bytes, std::size_t size, void* state) {
  static_cast<ParserState*>(state)->fields.emplace_back(std::string_view(static_cast<const char*>(bytes), size));
}

void append_record(int /*terminator*/, void* opaque_state) {
  ParserState& state = *static_cast<ParserState*>(opaque_state);
  state.records.push_back({state.line, std::exchange(state.fields, {})});
}

} // namespace

void schedlab_parse_csv(std::string_view text, char delimiter, std::vector<CsvRecord>& records) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  ParserState state{records};
  // libcsv has no line numbers, so it receives one line at a time.
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
    const std::size_t size = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
    ++state.line;
    if (csv_parse(&parser, text.data(), size, append_field, append_record, &state) != size) {
      throw std::bad_alloc(); // Without CSV_STRICT, no other error exists.
    }
    text.remove_prefix(size);
  }
  csv_fini(&parser, append_field, append_record, &state);
}

} // namespace schedlab
