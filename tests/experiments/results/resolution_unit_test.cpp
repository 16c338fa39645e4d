#include "experiments/results/comparison.hpp"
#include "experiments/results/optima.hpp"
#include "sample_results.hpp"
#include "support/test.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace schedlab {
namespace {

std::string join_comparison_notes(const Comparison& comparison) {
  return fmt::to_string(fmt::join(comparison.notes, "\n"));
}

} // namespace

TEST_CASE("compare names the policies that are closer than the model's resolution") {
  std::vector<Result> results;
  test::append_results(results, "best", {100, 200});
  test::append_results(results, "close", {104, 208});
  test::append_results(results, "eager", {108, 216});
  test::append_results(results, "slow", {150, 300});
  for (Result& result : results) {
    result.resolution = result.policy == "best" ? 0.04 : 0.03;
  }
  const Comparison comparison = compare(results, {});
  const std::vector<PolicySummary>& policies = comparison.groups.at(0).policies;
  CHECK(policies[0].unresolved_from.empty());
  CHECK(policies[1].unresolved_from == "best");
  CHECK(policies[2].unresolved_from == "close");
  CHECK(policies[3].unresolved_from.empty());
  CHECK(policies[0].baseline_difference.value().resolution == Approx(0.05));
  CHECK(policies[0].baseline_difference.value().is_resolved());
  CHECK_FALSE(policies[1].baseline_difference.value().is_resolved());
  CHECK_FALSE(policies[2].baseline_difference);
  CHECK_THAT(join_comparison_notes(comparison), ContainsSubstring("best and close; close and eager."));

  CHECK(compare(results, {.metric = "lower_bound"}).notes.empty());
  results.front().resolution.reset();
  CHECK_FALSE(compare(results, {}).groups.at(0).policies[0].baseline_difference);
}

TEST_CASE("only a proven optimum of the same instance gives a ratio to the optimum") {
  std::vector<Result> results;
  test::append_results(results, "optimal", {10, 20, 30});
  test::append_results(results, "heft", {11, 88, 33, 44});
  test::append_results(results, "heft", {12}, "other");
  results[0].is_optimal = results[1].is_optimal = true;
  results[2].is_optimal = false;
  results[3].settings.estimates = Estimates::blind;
  set_ratios_to_optimum(results);
  std::vector<double> ratios(results.size());
  std::ranges::transform(results, ratios.begin(),
                         [](const Result& result) { return result.ratio_to_optimum.value_or(0); });
  CHECK(ratios == std::vector<double>{1, 1, 0, 1.1, 4.4, 0, 0, 0});

  const Comparison comparison = compare(results, {});
  const PolicySummary& heft = *std::ranges::find(comparison.groups.at(0).policies, "heft", &PolicySummary::policy);
  CHECK(heft.ratio_to_optimum.value().value == Approx(2.2));
  CHECK(heft.optimum_count == 2);
  CHECK_THAT(join_comparison_notes(comparison), ContainsSubstring("1 of the solver's schedules are not proven") &&
                                                    ContainsSubstring("4 of 8 completed runs"));
  CHECK(parse_result(format_result_line(results[2])).is_optimal == std::optional(false));
  CHECK_FALSE(parse_result(format_result_line(results[3])).is_optimal);

  results[3].makespan = 9;
  set_ratios_to_optimum(results);
  CHECK_THAT(join_comparison_notes(compare(results, {})), ContainsSubstring("shorter than their stored optimum"));
}

} // namespace schedlab
