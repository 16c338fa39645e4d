#include "experiments/runner/sweep.hpp"

#include "sched/engine/settings_table.hpp"
#include "sched/support/files.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace schedlab {
namespace {

constexpr std::string_view format_name = "schedlab-config";
constexpr std::size_t max_spec_count = 100'000;

// Returns a map from each spelling of a config key to the name that Sweep::set() takes.
std::map<std::string, std::string> list_config_keys() {
  std::map<std::string, std::string> keys{{"workloads", "workload"},
                                          {"machines", "machine"},
                                          {"policies", "policy"},
                                          {"backends", "backend"},
                                          {"seeds", "seed"}};
  for (const char* key :
       {"workload", "machine", "policy", "backend", "repeats", "draws", "time_limit", "traces", "out"}) {
    keys[key] = key;
  }
  for (const Setting& setting : get_setting_table()) {
    keys.emplace(setting.name, setting.name);
  }
  return keys;
}

std::vector<JsonView> list_elements(const JsonView& value) {
  if (!value.json().is_array()) {
    return {value};
  }
  if (value.json().empty()) {
    value.reject("an empty list is not allowed; give at least one value");
  }
  return value.items();
}

std::vector<std::string> list_scalar_texts(const JsonView& value) {
  std::vector<std::string> texts;
  std::ranges::transform(list_elements(value), std::back_inserter(texts), format_json_scalar);
  return texts;
}

// Calls `function`, and adds the file and the JSON path of `location` to any InputError that it throws.
template <class Function> auto call_with_location(const JsonView& location, Function function) {
  try {
    return function();
  } catch (const InputError& error) {
    location.reject(error.what());
  }
}

// Appends the specs of `entry`: a spec string, or an object with "name" and parameters. Each list in it is swept.
void add_specs(const JsonView& entry, std::vector<Spec>& specs) {
  const bool is_object = entry.json().is_object();
  const std::vector<std::string> names = is_object ? list_scalar_texts(entry["name"]) : std::vector{entry.text()};
  std::vector<std::pair<std::string, std::vector<std::string>>> parameters;
  auto count = static_cast<double>(names.size());
  for (const auto& [key, value] : is_object ? entry.members() : std::vector<std::pair<std::string, JsonView>>()) {
    if (key != "name") {
      count *= static_cast<double>(parameters.emplace_back(key, list_scalar_texts(value)).second.size());
    }
  }
  if (count + static_cast<double>(specs.size()) > max_spec_count) {
    entry.reject(fmt::format("{:.0f} combinations are above the limit of {}", count, max_spec_count));
  }
  for (std::size_t index = 0; index < static_cast<std::size_t>(count); ++index) {
    std::size_t stride = static_cast<std::size_t>(count) / names.size();
    Spec spec = call_with_location(entry, [&] { return Spec::parse(names[index / stride]); });
    for (const auto& [key, values] : parameters) {
      stride /= values.size();
      const std::string& value = values[index / stride % values.size()];
      if (value.find(',') != std::string::npos) {
        entry[key].reject(fmt::format("'{}' must not contain a comma; write a list to sweep several values", value));
      }
      spec.values.emplace_back(key, value);
    }
    specs.push_back(std::move(spec));
  }
}

Sweep apply_config_keys(const JsonView& config, const std::filesystem::path& file, Sweep sweep) {
  const auto keys = list_config_keys();
  std::set<std::string> seen_keys;
  for (const auto& [spelling, value] : config.members()) {
    if (spelling == "format" || spelling == "version" || spelling == "$schema" || spelling == "description" ||
        spelling == "cases") {
      continue;
    }
    const auto known = keys.find(to_lower_case(spelling));
    if (known == keys.end()) {
      std::vector<std::string> names;
      std::ranges::transform(keys, std::back_inserter(names), [](const auto& pair) { return pair.first; });
      config.reject(format_unknown_name("key", spelling, names));
    }
    const std::string& key = known->second;
    if (value.json().is_null()) {
      continue;
    }
    if (!seen_keys.insert(key).second) {
      value.reject("is given twice, under two spellings");
    }
    if (key == "workload" || key == "machine" || key == "policy") {
      std::vector<Spec> specs;
      for (const JsonView& entry : list_elements(value)) {
        add_specs(entry, specs);
      }
      call_with_location(value, [&] { sweep.set_inputs(key, specs, file.parent_path()); });
    } else {
      const std::vector<std::string> values = list_scalar_texts(value);
      call_with_location(value, [&] { sweep.set(key, values, file.parent_path()); });
    }
  }
  return sweep;
}

} // namespace

std::vector<Sweep> read_cases(const std::filesystem::path& file, const Sweep& defaults) {
  const Json document = parse_json(read_text(file), file.string());
  const JsonView config(document, file.string());
  if (config.find("format") || config.find("version")) {
    config.check_format_version(format_name, 1);
  }
  Sweep common = apply_config_keys(config, file, defaults);
  common.config_file = file;
  if (!config.find("cases")) {
    return {common};
  }
  std::vector<Sweep> sweeps;
  for (const JsonView& entry : list_elements(config["cases"])) {
    if (entry.find("cases")) {
      entry.reject("\"cases\" must not be nested");
    }
    sweeps.push_back(apply_config_keys(entry, file, common));
  }
  return sweeps;
}

Sweep read_config(const std::filesystem::path& file) {
  std::vector<Sweep> sweeps = read_cases(file, {});
  if (sweeps.size() > 1) {
    throw InputError(fmt::format(
        "{}: \"cases\" has {} entries, but only `fidelity` accepts more than one; write one config for each",
        file.string(), sweeps.size()));
  }
  return std::move(sweeps.front());
}

} // namespace schedlab
