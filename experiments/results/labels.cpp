#include "experiments/results/labels.hpp"

#include "experiments/results/variation.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <set>

namespace schedlab {
namespace {

// One input, under every spelling that the results have for it.
struct LabelledInput {
  std::vector<std::string> texts;
  Spec spec;              // Without `label=` and the omitted keys.
  std::string user_label; // The value of `label=`.
  std::string registered_name;
  std::string label;
};

std::vector<LabelledInput> list_labelled_inputs(std::span<const Result> results, const InputField& field,
                                                std::span<const std::string> omitted_keys) {
  std::vector<LabelledInput> inputs;
  std::unordered_map<std::string_view, std::size_t> indices_by_text;
  std::map<std::pair<std::string, std::string>, std::size_t> indices_by_identity;
  for (const Result& result : results) {
    const std::string& text = result.*field.label;
    const auto [index, is_new] = indices_by_text.try_emplace(text);
    if (is_new) {
      LabelledInput input{.spec = parse_spec_or_name(text)};
      input.user_label = extract_label(input.spec);
      std::erase_if(input.spec.values, [&](const auto& entry) {
        const std::string key = to_lower_case(entry.first);
        return std::ranges::contains(omitted_keys, key) ||
               std::ranges::contains(omitted_keys, fmt::format("{}.{}", field.name, key));
      });
      index->second =
          indices_by_identity.try_emplace({canonicalize_label(input.spec.text()), input.user_label}, inputs.size())
              .first->second;
      if (index->second == inputs.size()) {
        inputs.push_back(std::move(input));
      }
      inputs[index->second].texts.push_back(text);
    }
    if (field.kind == InputKind::policy && !result.policy_name.empty()) {
      inputs[index->second].registered_name = result.policy_name;
    }
  }
  return inputs;
}

// Returns the sets of two or more inputs for which `get_key` returns the same text.
template <class GetKey>
std::vector<std::vector<LabelledInput*>> list_collisions(std::vector<LabelledInput>& inputs, GetKey get_key) {
  std::map<std::string, std::vector<LabelledInput*>> inputs_by_key;
  for (LabelledInput& input : inputs) {
    inputs_by_key[std::invoke(get_key, input)].push_back(&input);
  }
  std::vector<std::vector<LabelledInput*>> collisions;
  std::ranges::copy_if(inputs_by_key | std::views::values, std::back_inserter(collisions),
                       [](const auto& members) { return members.size() > 1; });
  return collisions;
}

std::string make_default_label(const LabelledInput& input, InputKind kind) {
  Spec spec = input.spec;
  if (!input.registered_name.empty()) {
    spec.name = input.registered_name;
  } else if (kind == InputKind::policy && spec.name.find_first_of(" (") == std::string::npos) {
    spec.name = std::filesystem::path(spec.name).filename().string();
  }
  return spec.text();
}

void append_differences(std::span<LabelledInput* const> inputs) {
  std::map<std::pair<std::string, std::string>, std::size_t> value_counts;
  std::set<std::string> names;
  for (const LabelledInput* input : inputs) {
    names.insert(input->spec.name);
    for (const auto& entry : input->spec.values) {
      ++value_counts[entry];
    }
  }
  for (LabelledInput* input : inputs) {
    Spec difference{input->label, input->spec.values};
    std::erase_if(difference.values, [&](const auto& entry) { return value_counts[entry] == inputs.size(); });
    input->label = difference.text() + (names.size() > 1 ? fmt::format(" ({})", input->spec.name) : "");
  }
}

} // namespace

InputLabels::InputLabels(std::span<const Result> results, const InputField& field,
                         std::span<const std::string> omitted_keys)
    : member_(field.label) {
  std::vector<LabelledInput> inputs = list_labelled_inputs(results, field, omitted_keys);
  for (LabelledInput& input : inputs) {
    input.label = input.user_label.empty() ? make_default_label(input, field.kind) : input.user_label;
  }
  std::ranges::for_each(list_collisions(inputs, &LabelledInput::label), append_differences);
  for (const auto& collision : list_collisions(inputs, &LabelledInput::label)) {
    for (LabelledInput* input : collision) {
      input->label = input->texts.front();
    }
  }
  for (const LabelledInput& input : inputs) {
    for (const std::string& text : input.texts) {
      labels_[text] = input.label;
    }
  }
}

std::string format_group_label(std::span<const std::string> keys, std::span<const std::string> values) {
  std::string label;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::string_view key = std::string_view(keys[index]).substr(keys[index].find('.') + 1);
    const bool is_input_name =
        key == "workload" || key == "machine" || key == "policy" || key == "name" || key == label_key;
    if (!values[index].empty() && values[index] != not_applicable) {
      label += label.empty() ? "" : is_input_name && keys[index].starts_with("machine") ? " on " : ", ";
      label += is_input_name      ? values[index]
               : key == "backend" ? (values[index] == "sim" ? "simulated" : "real")
                                  : fmt::format("{}={}", key, values[index]);
    }
  }
  return label;
}

std::vector<std::string> label_runs(std::span<const Result> results) {
  if (results.empty()) {
    return {};
  }
  std::vector<std::string> keys = find_variation(results).varying;
  keys.insert(keys.begin(), "policy");
  DisplayValues display(results);
  std::vector<std::string> labels;
  labels.reserve(results.size());
  for (const Result& result : results) {
    labels.push_back(format_group_label(keys, display.get_values(result, keys)));
  }
  return labels;
}

DisplayValues::DisplayValues(std::span<const Result> results)
    : labels_{InputLabels(results, workload_field), InputLabels(results, machine_field),
              InputLabels(results, policy_field)} {}

std::string DisplayValues::get_value(const Result& result, const std::string& key) {
  for (const InputField& field : input_fields) {
    if (key == field.name) {
      return labels_.at(std::to_underlying(field.kind)).get_label(result);
    }
  }
  return keys_.get_value(result, key);
}

std::vector<std::string> DisplayValues::get_values(const Result& result, std::span<const std::string> keys) {
  std::vector<std::string> values;
  values.reserve(keys.size());
  for (const std::string& key : keys) {
    values.push_back(get_value(result, key));
  }
  return values;
}

} // namespace schedlab
