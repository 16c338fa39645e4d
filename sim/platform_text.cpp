#include "sim/platform_text.hpp"

#include "sched/support/files.hpp"
#include "sched/support/text.hpp"
#include "sched/support/xml.hpp"
#include "sim/platform_profile.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>
#include <utility>

namespace schedlab {
namespace {

constexpr std::string_view xml_header =
    "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">";
constexpr int max_depth = 64;

bool is_profile_attribute(pugi::xml_node element, pugi::xml_attribute attribute) {
  const std::string_view name = attribute.name();
  return *attribute.value() != '\0' &&
         (name.ends_with("_file") || (name == "file" && XmlFile::get_local_name(element) == "trace"));
}

// Old files spell some keys with underscores. Those are passed on too, so that SimGrid reports their current spelling.
bool affects_timing(std::string setting) {
  std::ranges::replace(setting, '_', '-');
  constexpr std::array prefixes{"network/",  "cpu/",           "host/",           "maxmin/",        "precision/",
                                "surf/prec", "smpi/bw-factor", "smpi/lat-factor", "smpi/IB-penalty"};
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return setting.starts_with(prefix); });
}

std::string escape_xml(std::string_view text) {
  std::string result;
  for (const char character : text) {
    result += character == '&'   ? "&amp;"
              : character == '<' ? "&lt;"
              : character == '"' ? "&quot;"
                                 : std::string(1, character);
  }
  return result;
}

// Returns the number of hosts in a list such as "1-29,58-60". SimGrid validates its syntax.
double count_radical_hosts(const std::string& radical) {
  double size = 0;
  std::istringstream ranges(radical);
  for (std::string range; std::getline(ranges, range, ',');) {
    const std::size_t dash = range.find('-');
    size += 1 + (dash == std::string::npos
                     ? 0
                     : std::abs(std::strtod(&range[dash + 1], nullptr) - std::strtod(range.c_str(), nullptr)));
  }
  return size;
}

void for_each_element(const XmlFile& xml, pugi::xml_node element, const auto& visit, int depth = 0) {
  if (depth > max_depth) {
    xml.reject(element, fmt::format("nested deeper than the limit of {}", max_depth));
  }
  visit(element);
  for (const auto child : element) {
    if (child.type() == pugi::node_element) {
      for_each_element(xml, child, visit, depth + 1);
    }
  }
}

// Returns the id of the host whose state profile `element` sets, or an empty string.
std::string_view find_state_profile_host(pugi::xml_node element) {
  const std::string_view tag = element.name();
  if (tag == "trace_connect" && std::string_view(element.attribute("kind").as_string("HOST_AVAIL")) == "HOST_AVAIL") {
    return element.attribute("element").value();
  }
  const bool is_host = tag == "host" || tag == "peer";
  return is_host && *element.attribute("state_file").value() != '\0' ? element.attribute("id").value() : "";
}

// Parses the profile file `name`, or `inline_text` if the machine has no such file.
std::optional<PlatformProfile> load_profile(const Machine& machine, const std::string& name,
                                            const std::string& inline_text = {}, Seconds periodicity = 0) {
  const auto profile = machine.profiles.find(name);
  const bool is_file = profile != machine.profiles.end();
  return parse_platform_profile(is_file ? profile->second : inline_text,
                                fmt::format("{}: profile {}", machine.name, name), is_file ? 0 : periodicity);
}

bool is_property_used(std::string_view parent_tag, std::string_view id) {
  if (parent_tag == "link") {
    return id == "wattage_range";
  }
  return id == "role" ||
         ((parent_tag == "host" || parent_tag == "cluster") && std::ranges::contains(host_property_keys, id));
}

void check_root(const XmlFile& xml) {
  if (const std::string_view root_tag = xml.root().name(); root_tag != "platform") {
    xml.reject(xml.root(), XmlFile::get_local_name(xml.root()) == "adag" ? "this is a workflow; give it to --workload"
                           : root_tag == "topology"
                               ? "this is an hwloc topology; `schedlab import hwloc` makes a machine of it"
                               : fmt::format("a SimGrid platform starts with <platform>, not <{}>", root_tag));
  }
  if (const double version = xml.number(xml.root(), "version"); version < 4 || version > 4.1) {
    xml.reject(xml.root(), fmt::format("SimGrid reads platform versions 4 and 4.1, not {}{}", version,
                                       version < 4 ? "; its simgrid_update_xml converts older files" : ""));
  }
}

} // namespace

// Writes each tag on a line of its own.
class StagedPlatform::Sanitizer {
public:
  explicit Sanitizer(StagedPlatform& staged) : staged_(staged), xml_(staged.machine_.platform, staged.machine_.name) {}

  std::string sanitize_platform() {
    check_root(xml_);
    for (const StateProfile& profile : staged_.machine_.state_profiles) {
      engine_controlled_hosts_.insert(staged_.machine_[profile.host].name);
    }
    for_each_element(xml_, xml_.root(), [this](pugi::xml_node element) { inspect_element(element); });
    if (has_bypasses_) {
      staged_.flat_clusters_.clear();
    }
    write_node(xml_.root());
    return std::move(text_);
  }

private:
  void inspect_element(pugi::xml_node element) {
    const std::string_view tag = element.name();
    host_count_ += tag == "host" || tag == "peer" ? 1 : count_radical_hosts(element.attribute("radical").value());
    if (host_count_ > max_platform_hosts) {
      xml_.reject(element,
                  fmt::format("the host count ({}) is above the limit of {} hosts", host_count_, max_platform_hosts));
    }
    if (tag == "cluster" && std::string_view(element.attribute("topology").as_string("FLAT")) == "FLAT") {
      staged_.flat_clusters_.emplace(element.attribute("id").value());
    }
    has_bypasses_ |= tag.starts_with("bypass");
    staged_.has_profiles_ |= tag == "trace";
  }

  bool accept_setting(pugi::xml_node property) {
    const std::string id(xml_.text(property, "id"));
    const std::string_view value = xml_.text(property, "value");
    if (!affects_timing(id)) {
      if (id != "path") {
        staged_.ignored_settings_.insert(id);
      }
      return false;
    }
    staged_.applied_settings_.insert(id);
    // SimGrid splits "id:value" at blanks and commas into further settings.
    if (id.find_first_of(" \t\n,:") != std::string::npos ||
        trim_whitespace(value).find_first_of(" \t\n,") != std::string::npos || value == "help" ||
        (id == "network/model" && (value == "Constant" || value == "ns-3"))) {
      xml_.reject(property, fmt::format("the setting {}:{} is not supported", id, value));
    }
    return true;
  }

  // Each use gets its own file, because SimGrid refuses to read one file twice.
  std::string stage_profile(pugi::xml_node element, const std::string& name) {
    const auto profile = staged_.machine_.profiles.find(name);
    if (profile == staged_.machine_.profiles.end()) {
      xml_.reject(element, fmt::format("the machine does not contain the profile {}", name));
    }
    load_profile(staged_.machine_, name); // Rejects a malformed one.
    std::string staged_name = fmt::format("profile-{}.staged", staged_.profiles_.size());
    write_file(staged_.directory_ / staged_name, profile->second);
    staged_.profiles_.push_back(name);
    staged_.has_profiles_ = true;
    return staged_name;
  }

  void end_line(pugi::xml_node node) {
    text_ += '\n';
    staged_.offsets_.push_back(node.offset_debug());
  }

  void write_node(pugi::xml_node node) {
    if (node.type() != pugi::node_element) {
      std::istringstream lines(node.value());
      for (std::string line; std::getline(lines, line);) {
        text_ += escape_xml(line);
        end_line(node);
      }
      return;
    }
    if (std::string_view(node.parent().name()) == "config" && !accept_setting(node)) {
      return;
    }
    const bool omits_state_profile = engine_controlled_hosts_.contains(find_state_profile_host(node));
    if (omits_state_profile && std::string_view(node.name()) == "trace_connect") {
      return;
    }
    text_ += fmt::format("<{}", node.name());
    for (const auto attribute : node.attributes()) {
      if (omits_state_profile && std::string_view(attribute.name()) == "state_file") {
        continue;
      }
      text_ += fmt::format(" {}=\"{}\"", attribute.name(),
                           is_profile_attribute(node, attribute) ? stage_profile(node, attribute.value())
                                                                 : escape_xml(attribute.value()));
    }
    text_ += node.first_child().empty() ? "/>" : ">";
    end_line(node);
    for (const auto child : node) {
      write_node(child);
    }
    if (!node.first_child().empty()) {
      text_ += fmt::format("</{}>", node.name());
      end_line(node);
    }
  }

  StagedPlatform& staged_;
  XmlFile xml_;
  std::string text_{xml_header};
  std::set<std::string_view> engine_controlled_hosts_; // The engine applies their state profiles, not SimGrid.
  double host_count_ = 0;
  bool has_bypasses_ = false;
};

std::set<std::string> list_profile_names(const std::string& xml, const std::string& origin) {
  const XmlFile file(xml, origin);
  check_root(file);
  std::set<std::string> names;
  for_each_element(file, file.root(), [&](pugi::xml_node element) {
    for (const auto attribute : element.attributes()) {
      if (is_profile_attribute(element, attribute)) {
        names.insert(attribute.value());
      }
    }
  });
  return names;
}

std::vector<std::string> find_profile_directories(const std::string& xml, const std::string& origin) {
  const XmlFile file(xml, origin);
  std::vector<std::string> directories;
  for (const auto config : file.root().children("config")) {
    for (const auto property : config.children("prop")) {
      if (file.text(property, "id") == "path") {
        directories.emplace_back(file.text(property, "value"));
      }
    }
  }
  return directories;
}

std::set<std::string> find_unused_platform_attributes(const std::string& xml, const std::string& origin) {
  constexpr std::array<std::string_view, 7> unused_tags{"disk",  "storage", "storage_type", "mount",
                                                        "actor", "process", "model_prop"};
  const XmlFile file(xml, origin);
  std::set<std::string> attributes;
  for_each_element(file, file.root(), [&](pugi::xml_node element) {
    const std::string_view tag = element.name();
    const std::string_view parent_tag = element.parent().name();
    const std::string_view id = element.attribute("id").value();
    if (parent_tag == "config" || std::ranges::contains(unused_tags, parent_tag)) {
      return;
    }
    if (std::ranges::contains(unused_tags, tag)) {
      attributes.insert(fmt::format("<{}>", tag));
    } else if (tag == "prop" && !is_property_used(parent_tag, id)) {
      attributes.emplace(id);
    }
  });
  return attributes;
}

double compute_top_speed(const Machine& machine) {
  const XmlFile file(machine.platform, machine.name);
  std::map<std::string_view, pugi::xml_node> traces;
  std::set<std::pair<std::string, std::string>> speeds; // A file name or inline text. Many hosts share one.
  for_each_element(file, file.root(), [&](pugi::xml_node element) {
    for (const char* key : {"speed_file", "availability_file"}) {
      speeds.emplace(element.attribute(key).value(), "");
    }
    if (const std::string_view kind = element.attribute("kind").value(); XmlFile::get_local_name(element) == "trace") {
      traces[element.attribute("id").value()] = element;
    } else if (XmlFile::get_local_name(element) == "trace_connect" && (kind == "SPEED" || kind == "POWER")) {
      const pugi::xml_node trace = traces[element.attribute("trace").value()];
      speeds.emplace(trace.attribute("file").value(), trace.child_value());
    }
  });
  double max_factor = 1;
  for (const auto& [name, text] : speeds) {
    const auto profile = load_profile(machine, name, text);
    if (!profile) {
      return never;
    }
    for (const auto& [time, factor] : profile->values) {
      max_factor = std::max(max_factor, factor);
    }
  }
  return max_factor;
}

std::vector<StateProfile> read_state_profiles(const Machine& machine) {
  const XmlFile file(machine.platform, machine.name);
  std::map<std::string_view, pugi::xml_node> traces;
  std::map<std::string_view, pugi::xml_node> elements_by_host;
  for_each_element(file, file.root(), [&](pugi::xml_node element) {
    if (XmlFile::get_local_name(element) == "trace") {
      traces[element.attribute("id").value()] = element;
    } else if (const std::string_view host = find_state_profile_host(element); !host.empty()) {
      elements_by_host[host] = element;
    }
  });
  std::vector<StateProfile> state_profiles;
  for (const Memory memory : machine.memories()) {
    const auto entry = elements_by_host.find(machine[memory].name);
    if (entry == elements_by_host.end()) {
      continue;
    }
    const pugi::xml_node trace = traces[entry->second.attribute("trace").value()];
    const auto file_name = trace.empty() ? entry->second.attribute("state_file") : trace.attribute("file");
    if (const auto profile =
            load_profile(machine, file_name.value(), trace.child_value(), trace.attribute("periodicity").as_double())) {
      StateProfile& states = state_profiles.emplace_back(StateProfile{.host = memory, .period = profile->period});
      states.changes.reserve(profile->values.size());
      for (const auto& [time, value] : profile->values) {
        states.changes.push_back({time, value > 0});
      }
    }
  }
  return state_profiles;
}

StagedPlatform::StagedPlatform(const Machine& machine) : machine_(machine) {
  std::string directory = (std::filesystem::temp_directory_path() / "schedlab-platform-XXXXXX").string();
  if (::mkdtemp(directory.data()) == nullptr) {
    throw RunError(fmt::format("{}: cannot create the directory: {}", directory, std::strerror(errno)));
  }
  directory_ = directory;
  try {
    write_file(get_path(), Sanitizer(*this).sanitize_platform());
  } catch (...) {
    std::filesystem::remove_all(directory_);
    throw;
  }
}

StagedPlatform::~StagedPlatform() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

std::string StagedPlatform::translate_error(std::string message) const {
  // SimGrid's XML lexer prints "Invalid XML (XML input line 3, state 74): " before the cause.
  if (const std::size_t position = message.find("Invalid XML ("); position != std::string::npos) {
    message.erase(position, message.find("): ", position) + 3 - position);
  }
  if (const std::string location_prefix = fmt::format("Parse error at {}:", get_path().string());
      message.starts_with(location_prefix)) {
    char* end = nullptr;
    const auto line =
        std::clamp<std::size_t>(std::strtoul(&message[location_prefix.size()], &end, 10), 1, offsets_.size());
    message = fmt::format("line {}{}", get_line_number(machine_.platform, offsets_[line - 1]), end);
  }
  const auto replace = [&](const std::string& staged_name, const std::string& original) {
    if (const std::size_t position = message.find(staged_name); position != std::string::npos) {
      message.replace(position, staged_name.size(), original);
    }
  };
  replace(get_path().string(), machine_.name);
  for (std::size_t index = 0; index < profiles_.size(); ++index) {
    replace(fmt::format("profile-{}.staged", index), profiles_[index]);
  }
  return message;
}

} // namespace schedlab
