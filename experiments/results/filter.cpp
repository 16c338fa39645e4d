#include "experiments/results/filter.hpp"

#include "experiments/results/labels.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace schedlab {
namespace {

bool is_same_value(const std::string& left, const std::string& right) {
  const double quantity = ValueOrder(left).quantity;
  return to_lower_case(canonicalize_label(left)) == to_lower_case(canonicalize_label(right)) ||
         (std::isfinite(quantity) && std::abs(quantity - ValueOrder(right).quantity) <= 1e-15 * std::abs(quantity));
}

// Sets the entry of `matches` for each result in which `key` has `expected`.
void mark_matching_results(std::span<const Result> results, const std::string& key, const std::string& expected,
                           std::vector<bool>& matches) {
  ResultKeys keys;
  DisplayValues display(results);
  keys.require_known_key(results, key);
  std::map<std::string, bool> outcomes; // By displayed value.
  for (std::size_t index = 0; index < results.size(); ++index) {
    const auto [outcome, is_new] = outcomes.try_emplace(display.get_value(results[index], key));
    if (is_new) {
      Spec unlabelled = parse_spec_or_name(keys.get_value(results[index], key));
      extract_label(unlabelled);
      outcome->second = is_same_value(outcome->first, expected) || is_same_value(unlabelled.text(), expected);
    }
    matches[index] = matches[index] || outcome->second;
  }
  if (std::ranges::none_of(outcomes, [](const auto& outcome) { return outcome.second; })) {
    std::vector<std::string> values;
    std::ranges::transform(outcomes, std::back_inserter(values), [](const auto& outcome) { return outcome.first; });
    throw InputError(
        fmt::format("no result has {}={}: {}", key, expected, format_unknown_name("value", expected, values)));
  }
}

} // namespace

std::vector<Result> filter_results(std::vector<Result> results, std::span<const std::string> conditions) {
  std::map<std::string, std::vector<bool>> matches_by_key;
  for (const std::string_view condition : conditions) {
    const std::size_t equals = condition.find('=');
    if (equals == std::string_view::npos) {
      throw InputError(fmt::format("the condition '{}' is not of the form KEY=VALUE", condition));
    }
    const std::string key = to_lower_case(trim_whitespace(condition.substr(0, equals)));
    mark_matching_results(results, key, std::string(trim_whitespace(condition.substr(equals + 1))),
                          matches_by_key.try_emplace(key, results.size()).first->second);
  }
  if (conditions.empty()) {
    return results;
  }
  std::vector<Result> selected;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (std::ranges::all_of(matches_by_key, [&](const auto& matches) -> bool { return matches.second[index]; })) {
      selected.push_back(std::move(results[index]));
    }
  }
  if (selected.empty()) {
    throw InputError(fmt::format("no result has all of {}", fmt::join(conditions, ", ")));
  }
  return selected;
}

} // namespace schedlab
