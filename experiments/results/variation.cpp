#include "experiments/results/variation.hpp"

#include "experiments/results/keys.hpp"
#include "sched/engine/settings_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace schedlab {
namespace {

class VariationAnalysis {
public:
  explicit VariationAnalysis(std::span<const Result> results) : results_(results) {
    std::set<std::string_view> labels;
    for (const Result& result : results) {
      const auto is_new = [&](const std::string& label) { return labels.insert(label).second ? 1 : 0; };
      if (is_new(result.workload) + is_new(result.machine) + is_new(result.policy) != 0) {
        for (const auto& [key, value] : keys_.list_parameters(result)) {
          parameters_.insert(key);
        }
      }
    }
  }

  void add_input(const std::string& input, std::string Result::* member) {
    const std::string label = keys_.get_value(results_.front(), input + ".label");
    if (!has_several_values(input)) {
      shared_.push_back(fmt::format("{} {}", input, label.empty() ? results_.front().*member : label));
      return;
    }
    if (has_several_values(input + ".name") || has_several_values(input + ".label")) {
      varying_.push_back(input);
      return;
    }
    Spec common{keys_.get_value(results_.front(), input + ".name")};
    for (const std::string& key : parameters_) {
      if (!key.starts_with(input + '.')) {
        continue;
      }
      const std::string name = key.substr(input.size() + 1);
      if (has_several_values(key)) {
        varying_.push_back(is_unambiguous(name) ? name : key);
      } else {
        common.values.emplace_back(name, keys_.get_value(results_.front(), key));
      }
    }
    shared_.push_back(fmt::format("{} {}", input, label.empty() ? common.text() : label));
  }

  void add_key(const std::string& key) {
    const std::string first = find_first_value(key);
    const auto* setting = std::ranges::find(get_setting_table(), key, &Setting::name);
    const std::string default_value =
        setting == get_setting_table().end() ? keys_.get_value(Result(), key) : setting->format_value({});
    if (has_several_values(key)) {
      varying_.push_back(key);
    } else if (key == "backend" || (first != default_value && first != not_applicable)) {
      shared_.push_back(fmt::format("{} {}", key, first));
    }
  }

  Variation finish() { return {std::move(varying_), fmt::to_string(fmt::join(shared_, "; "))}; }

private:
  // Skips the results to which `key` does not apply.
  std::string find_first_value(const std::string& key) {
    for (const Result& result : results_) {
      if (std::string value = keys_.get_value(result, key); value != not_applicable) {
        return value;
      }
    }
    return std::string(not_applicable);
  }

  bool has_several_values(const std::string& key) {
    const std::string first = find_first_value(key);
    return first != not_applicable && std::ranges::any_of(results_, [&](const Result& result) {
             const std::string value = keys_.get_value(result, key);
             return value != first && value != not_applicable;
           });
  }

  // Returns whether the unqualified `name` matches one parameter, and no setting or table column.
  bool is_unambiguous(const std::string& name) const {
    return name != "tasks" && std::ranges::count(get_setting_table(), name, &Setting::name) == 0 &&
           std::ranges::count_if(parameters_, [&](const std::string& key) { return key.ends_with('.' + name); }) == 1;
  }

  std::span<const Result> results_;
  ResultKeys keys_;
  std::set<std::string> parameters_;
  std::vector<std::string> varying_;
  std::vector<std::string> shared_;
};

} // namespace

Variation find_variation(std::span<const Result> results) {
  VariationAnalysis analysis(results);
  analysis.add_input("workload", &Result::workload);
  analysis.add_input("machine", &Result::machine);
  analysis.add_key("backend");
  for (const Setting& setting : std::span(get_setting_table()).subspan(1)) {
    analysis.add_key(std::string(setting.name));
  }
  analysis.add_key("seed");
  analysis.add_key("repeat");
  return analysis.finish();
}

std::vector<std::string> list_varying_settings(std::span<const Result> results) {
  std::vector<std::string> names;
  for (const Setting& setting : std::span(get_setting_table()).subspan(1)) {
    const std::string first = results.empty() ? "" : setting.format_value(results.front().settings);
    if (std::ranges::any_of(results,
                            [&](const Result& result) { return setting.format_value(result.settings) != first; })) {
      names.emplace_back(setting.name);
    }
  }
  return names;
}

std::vector<std::string> list_keys_varying_within_groups(std::span<const Result> results, std::vector<std::string> keys,
                                                         const std::vector<std::string>& by) {
  ResultKeys result_keys;
  std::erase_if(keys, [&](const std::string& key) {
    std::map<std::string, std::string> first_values;
    return std::ranges::all_of(results, [&](const Result& result) {
      std::string group = get_enum_name(result.backend);
      for (const std::string& name : by) {
        group += '\n' + result_keys.get_value(result, name);
      }
      const std::string value = result_keys.get_value(result, key);
      return first_values.try_emplace(group, value).first->second == value;
    });
  });
  return keys;
}

} // namespace schedlab
