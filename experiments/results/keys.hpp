#pragma once

#include "experiments/results/normal_form.hpp"

#include <unordered_map>

namespace schedlab {

inline constexpr std::size_t displayed_hash_length = 8;
// Keys::get_value() returns this for a setting that has no meaning in a result, such as estimate_error with exact
// estimates.
inline constexpr std::string_view not_applicable = "-";

// Returns the canonical spelling of a spec: sorted lower-case keys, and a lexically normal path.
std::string canonicalize_label(std::string_view label);

// Compares strings with digit sequences ordered by numeric value, so that tiles=9 precedes tiles=10.
bool is_naturally_less(const std::string& left, const std::string& right);

// The sort key of a key's value. Quantities are in numeric order whatever their units, and precede other texts.
struct ValueOrder {
  explicit ValueOrder(const std::string& value);
  bool operator<(const ValueOrder& other) const {
    return quantity != other.quantity ? quantity < other.quantity : is_naturally_less(text, other.text);
  }

  std::string text;
  double quantity; // Infinite for a text that is no quantity, and lowest for an absent value.
};

// Computes the keys that identify and group results. It caches the parsed labels.
class ResultKeys {
public:
  // Returns the run's position in a results directory: its back end, labels, settings, seed and repeat.
  std::string get_slot(const Result& result) { return make_slot(result, &Label::canonical); }
  // Returns the slot without any `label=`.
  std::string get_unlabelled_slot(const Result& result) { return make_slot(result, &Label::unlabelled); }
  // Returns the input's content hash or built-in name, and its normalized parameters except `omitted_keys`. It is the
  // same for every spelling of a spec and every name of a file.
  std::string get_content(const Result& result, const InputField& field,
                          std::span<const std::string> omitted_keys = {});
  // Returns the back end, the contents of the workload and the machine, and the settings except the seed. Each of
  // `omitted_keys` counts as its default.
  std::string get_scenario(const Result& result, std::span<const std::string> omitted_keys = {});
  const Spec& get_normal_spec(const Result& result, const InputField& field);
  const std::string& get_canonical_label(const std::string& label) { return parse_label(label).canonical; }

  // Returns the value of `key`, or an empty string if the result's specs do not set it. `key` is workload, machine,
  // policy, backend, repeat, a setting, a parameter (tiles, or workload.tiles), or a spec's name without parameters
  // (workload.name).
  std::string get_value(const Result& result, const std::string& key);
  // Returns each parameter of the result's specs, under its qualified key such as workload.tiles.
  std::vector<std::pair<std::string, std::string>> list_parameters(const Result& result);
  // Returns `key`, qualified as in workload.tiles if it is a parameter. Throws an InputError if none of `results` has
  // `key`, or if `key` is ambiguous.
  std::string require_known_key(std::span<const Result> results, const std::string& key);

private:
  struct Label {
    Spec spec;
    std::string canonical;
    std::string unlabelled;                                            // `canonical` without `label=`.
    std::array<std::optional<Spec>, input_fields.size()> normal_specs; // By InputKind, computed on first use.
  };
  Label& parse_label(const std::string& label);
  std::string make_slot(const Result& result, std::string Label::* spelling);

  std::unordered_map<std::string, Label> labels_;
};

} // namespace schedlab
