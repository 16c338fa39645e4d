#pragma once

#include "experiments/results/labels.hpp"
#include "experiments/results/metrics.hpp"

#include <algorithm>
#include <set>

// The texts that tables and figures share.
namespace schedlab {

inline constexpr std::string_view incomplete_note =
    "† Covers fewer instances, because runs failed, are missing or have no value.";

// Returns the title of a column or an axis for `key`, such as "GPU memory" for machine.gpu_memory.
std::string format_key_title(std::string_view key);
// Returns `title` for use within a sentence. An acronym keeps its capitals.
std::string start_in_lower_case(std::string title);

// Returns the title of the means of `metric`, or of the paired ratios to `baselines` if `is_relative`.
std::string format_metric_title(const Metric& metric, bool is_relative, const std::set<std::string>& baselines);

// `groups` is a range of ComparisonGroup or PivotRow.
template <class Groups> std::set<std::string> list_baselines(const Groups& groups) {
  std::set<std::string> baselines;
  for (const auto& group : groups) {
    baselines.insert(group.baseline);
  }
  return baselines;
}

std::string format_group_title(BackendKind backend, std::span<const std::string> keys,
                               std::span<const std::string> values, const std::string& version, bool names_backend);

// Returns a title for each of `groups`, from its values of `keys` and its version. It names the back end if there are
// several.
template <class Groups>
std::vector<std::string> format_group_titles(const Groups& groups, std::span<const std::string> keys) {
  const bool has_both_backends =
      std::ranges::any_of(groups, [&](const auto& group) { return group.backend != groups.front().backend; });
  std::vector<std::string> titles;
  titles.reserve(groups.size());
  for (const auto& group : groups) {
    titles.push_back(format_group_title(group.backend, keys, group.values, group.version, has_both_backends));
  }
  return titles;
}

} // namespace schedlab
