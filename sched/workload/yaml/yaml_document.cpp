#include "sched/workload/readers/formats/yaml_document.hpp"

#include "sched/support/json_reader.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <yaml.h>

#include <map>
#include <set>
#include <utility>

namespace schedlab {
namespace {

std::string_view to_view(const yaml_char_t* text) {
  return text == nullptr ? std::string_view() : reinterpret_cast<const char*>(text);
}

class YamlConverter {
public:
  explicit YamlConverter(const GraphFile& file)
      : origin_(file.name), max_alias_bytes_(4 * file.text.size() + (std::size_t{1} << 20U)) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(file.text.data()), file.text.size());
  }
  YamlConverter(const YamlConverter&) = delete;
  YamlConverter& operator=(const YamlConverter&) = delete;
  ~YamlConverter() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Json read_document() {
    read_event(); // The start of the stream.
    if (read_event() != YAML_DOCUMENT_START_EVENT) {
      reject("the file has no YAML document");
    }
    read_event();
    Json document = read_node(1);
    read_event(); // The end of the document.
    if (read_event() != YAML_STREAM_END_EVENT) {
      reject("the file has a second YAML document");
    }
    return document;
  }

private:
  struct AnchoredNode {
    Json value;
    std::size_t bytes; // The size of its text with aliases expanded.
    int height;
  };

  [[noreturn]] void reject(std::string_view cause, const yaml_mark_t& mark) const {
    throw InputError(fmt::format("{}: line {}, column {}: {}", origin_, mark.line + 1, mark.column + 1, cause));
  }
  [[noreturn]] void reject(std::string_view cause) const { reject(cause, event_.start_mark); }

  yaml_event_type_t read_event() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      const std::string_view problem = parser_.problem == nullptr ? "out of memory" : parser_.problem;
      if (parser_.error == YAML_READER_ERROR) {
        throw InputError(fmt::format("{}: byte {}: {}; save it as UTF-8", origin_, parser_.problem_offset, problem));
      }
      reject(problem, parser_.problem_mark);
    }
    return event_.type;
  }

  void record_depth(int depth) {
    max_depth_ = std::max(max_depth_, depth);
    if (depth > max_json_depth) {
      reject(fmt::format("nested deeper than the limit of {}", max_json_depth));
    }
  }

  void record_copy(std::size_t bytes) {
    copied_bytes_ += bytes;
    if (copied_bytes_ > max_alias_bytes_) {
      reject(fmt::format("anchors and aliases expand to more than the limit of {} bytes", max_alias_bytes_));
    }
  }

  // Converts the node that starts with the current event.
  Json read_node(int depth) {
    if (event_.type == YAML_ALIAS_EVENT) {
      return expand_alias(depth);
    }
    const bool is_scalar = event_.type == YAML_SCALAR_EVENT;
    const bool is_sequence = event_.type == YAML_SEQUENCE_START_EVENT;
    const std::string anchor(to_view(is_scalar     ? event_.data.scalar.anchor
                                     : is_sequence ? event_.data.sequence_start.anchor
                                                   : event_.data.mapping_start.anchor));
    const std::size_t start = event_.start_mark.index + copied_bytes_;
    const int outer_max_depth = std::exchange(max_depth_, 0);
    record_depth(depth);
    Json value = is_scalar ? read_scalar() : is_sequence ? read_sequence(depth) : read_mapping(depth);
    if (!anchor.empty()) {
      const std::size_t bytes = event_.end_mark.index + copied_bytes_ - start;
      record_copy(bytes);
      anchors_.insert_or_assign(anchor, AnchoredNode{value, bytes, max_depth_ - depth});
    }
    record_depth(outer_max_depth);
    return value;
  }

  Json expand_alias(int depth) {
    const std::string name(to_view(event_.data.alias.anchor));
    const auto entry = anchors_.find(name);
    if (entry == anchors_.end()) {
      reject(fmt::format("the alias *{} follows no complete node with that anchor", name));
    }
    record_depth(depth + entry->second.height);
    record_copy(entry->second.bytes);
    return entry->second.value;
  }

  Json read_scalar() const {
    const std::string_view text = to_view(event_.data.scalar.value);
    const bool is_null = event_.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                         (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL");
    return is_null ? Json() : Json(text);
  }

  Json read_sequence(int depth) {
    Json items = Json::array();
    while (read_event() != YAML_SEQUENCE_END_EVENT) {
      items.push_back(read_node(depth + 1));
    }
    return items;
  }

  Json read_mapping(int depth) {
    const std::size_t line = event_.start_mark.line + 1;
    JsonContainerBuilder builder;
    builder.open(Json::value_t::object);
    std::set<std::string> keys;
    Json merged = Json::array();
    while (read_event() != YAML_MAPPING_END_EVENT) {
      const Json key = read_node(depth + 1);
      if (!key.is_string()) {
        reject("a key must be a non-null scalar");
      }
      read_event();
      Json value = read_node(depth + 1);
      if (key == "<<") {
        merged = value.is_array() ? std::move(value) : Json::array({std::move(value)});
      } else {
        builder.add_key(*keys.insert(key.get<std::string>()).first);
        builder.add_value(std::move(value));
      }
    }
    for (const Json& mapping : merged) {
      if (!mapping.is_object()) {
        reject("the value of the merge key << must be a mapping or a list of mappings");
      }
      for (const auto& member : mapping.items()) {
        if (keys.insert(member.key()).second) {
          builder.add_key(member.key());
          builder.add_value(member.value());
        }
      }
    }
    return builder.close(fmt::format("{}: line {}", origin_, line));
  }

  const std::string& origin_;
  std::size_t max_alias_bytes_;
  std::size_t copied_bytes_ = 0;
  int max_depth_ = 0; // Within the node that is being read.
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, AnchoredNode> anchors_;
};

} // namespace

void schedlab_parse_yaml_file(const GraphFile& file, Json& document) { document = YamlConverter(file).read_document(); }

} // namespace schedlab
