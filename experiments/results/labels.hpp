#pragma once

#include "experiments/results/keys.hpp"

#include <unordered_map>

namespace schedlab {

// The names of the workloads, machines or policies of a set of results, for tables and figures. An input has its
// `label=`, or else its name and parameters. A policy that is a file has its registered name, or else its file name.
// Inputs that would have the same name get the parameters or the paths in which they differ.
class InputLabels {
public:
  // The names omit the parameters in `omitted_keys`, written as `beta` or `policy.beta`. Inputs that differ only in
  // those have one name.
  InputLabels(std::span<const Result> results, const InputField& field, std::span<const std::string> omitted_keys = {});

  // `text` must be the spec of this input in one of the results.
  const std::string& get_label(const std::string& text) const { return labels_.at(text); }
  const std::string& get_label(const Result& result) const { return get_label(result.*member_); }

private:
  std::string Result::* member_;
  std::unordered_map<std::string, std::string> labels_;
};

// Gives the values of ResultKeys::get_value(), but with InputLabels for the keys workload, machine and policy.
class DisplayValues {
public:
  explicit DisplayValues(std::span<const Result> results);

  std::string get_value(const Result& result, const std::string& key);
  std::vector<std::string> get_values(const Result& result, std::span<const std::string> keys);

private:
  std::array<InputLabels, input_fields.size()> labels_; // By InputKind.
  ResultKeys keys_;
};

// Returns a label such as "cholesky:tiles=8 on h100, estimates=noisy".
std::string format_group_label(std::span<const std::string> keys, std::span<const std::string> values);

// Returns a label for each of `results`: its policy, and the keys in which `results` differ.
std::vector<std::string> label_runs(std::span<const Result> results);

} // namespace schedlab
