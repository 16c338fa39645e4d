#include "traces/check.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {

const char* get_enum_name(Rule rule) {
  constexpr std::array names{"reference",  "incomplete",    "missing_task", "time",     "placement",
                             "dependency", "overlap",       "stale_read",   "eviction", "capacity",
                             "reduction",  "duration",      "cores",        "ram",      "release",
                             "outage",     "recomputation", "energy",       "overhead"};
  return names.at(static_cast<std::size_t>(rule));
}

bool Verdict::has_violation(Rule rule) const { return std::ranges::count(violations, rule, &Violation::rule) > 0; }

void Verdict::add_violation(Rule rule, std::string message) {
  ++violation_count;
  if (static_cast<std::size_t>(std::ranges::count(violations, rule, &Violation::rule)) < max_violations_per_rule) {
    violations.push_back({rule, std::move(message)});
  }
}

std::string Verdict::format_text() const {
  std::string lines;
  for (const Violation& violation : violations) {
    std::string rule = get_enum_name(violation.rule);
    std::ranges::replace(rule, '_', ' ');
    lines += rule + ": " + violation.message + '\n';
  }
  if (violation_count > violations.size()) {
    lines += "and " + std::to_string(violation_count - violations.size()) + " more\n";
  }
  return lines;
}

const char* Verdict::get_status() const {
  return is_legal() ? "ok" : violation_count == 1 && has_violation(Rule::incomplete) ? "incomplete" : "illegal";
}

std::string Verdict::format_warning() const {
  return is_legal() ? "" : std::string("the trace is ") + get_status() + ": " + violations.front().message;
}

std::string Verdict::format_json(const std::string& file) const {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Violation& violation : violations) {
    list.push_back({{"rule", get_enum_name(violation.rule)}, {"message", violation.message}});
  }
  const Json object{{"trace", file}, {"status", get_status()}, {"count", violation_count}, {"violations", list}};
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace schedlab
