#pragma once

#include "experiments/results/result.hpp"

#include <schedlab/options.hpp>

#include <array>
#include <span>

namespace schedlab {

enum class InputKind : std::uint8_t { workload, machine, policy };

// The members of a Result that describe one of its three inputs.
struct InputField {
  InputKind kind;
  std::string_view name;
  std::string Result::* label;
  std::string Provenance::* hash;
  std::string Provenance::* path;
};

inline constexpr InputField workload_field{InputKind::workload, "workload", &Result::workload,
                                           &Provenance::workload_hash, &Provenance::workload_path};
inline constexpr InputField machine_field{InputKind::machine, "machine", &Result::machine, &Provenance::machine_hash,
                                          &Provenance::machine_path};
inline constexpr InputField policy_field{InputKind::policy, "policy", &Result::policy, &Provenance::policy_hash,
                                         &Provenance::policy_path};
inline constexpr std::array input_fields{workload_field, machine_field, policy_field};

// The key of any spec that names the input in tables and figures. It affects no run.
inline constexpr std::string_view label_key = "label";

// Parses `text` as a spec, or else takes it as a name: a trace from another tool may have a label that is not a spec.
Spec parse_spec_or_name(std::string_view text);
// Removes `label=` from `spec`, and returns its value or an empty string.
std::string extract_label(Spec& spec);

// Returns a number, time, size or bandwidth in its base unit, or nothing if `text` is none of them.
std::optional<double> parse_any_quantity(const std::string& text);

// Returns whether schedlab's code alone defines the input: a generator, an application, `textbook` or a built-in
// policy. A content hash identifies any other.
bool is_defined_by_code(InputKind kind, const std::string& name);

// Returns the default value of the parameter `key` of the input `name`, or an empty string if none is known.
std::string find_default_value(InputKind kind, const std::string& name, std::string_view key);

// Returns `spec` with lower-case keys in sorted order, quantities in base units, no label, and no key that states its
// default.
// A plugin's defaults are known only if the caller passes `plugin_parameters`.
Spec normalize_spec(InputKind kind, Spec spec, std::span<const Parameter> plugin_parameters = {});

// Returns why the back end or another setting disables the setting `name`, or an empty string if it applies.
std::string_view find_disabling_reason(std::string_view name, const RunSettings& settings, BackendKind backend);

// Returns `settings` with each disabled setting at its default.
RunSettings normalize_settings(RunSettings settings, BackendKind backend);

} // namespace schedlab
