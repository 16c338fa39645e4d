#include "experiments/results/filter.hpp"
#include "experiments/results/pairing.hpp"
#include "experiments/results/pairwise.hpp"
#include "experiments/results/pivot.hpp"
#include "experiments/results/units.hpp"
#include "sample_results.hpp"
#include "support/test.hpp"

#include <fmt/format.h>

using namespace schedlab;
using test::append_results;

namespace {

using Texts = std::vector<std::string>;

// Sets `member` of the last results to `values`. A negative value stays null.
void set_values(std::vector<Result>& results, std::optional<double> Result::* member,
                const std::vector<double>& values) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    results[results.size() - values.size() + index].*member =
        values[index] < 0 ? std::nullopt : std::optional(values[index]);
  }
}

Texts list_ranked_policies(const std::vector<Result>& results, const CompareOptions& options) {
  const Comparison comparison = compare(results, options);
  Texts labels;
  std::ranges::transform(comparison.groups.at(0).policies, std::back_inserter(labels), &PolicySummary::policy);
  return labels;
}

// Returns each row as its policy and its cells, with a star on the best.
Texts format_pivot_rows(const Pivot& pivot) {
  Texts rows;
  for (const PivotRow& row : pivot.rows) {
    std::string& text = rows.emplace_back(row.policy);
    for (const PivotCell& cell : row.cells) {
      text += cell.estimate ? fmt::format(" {:.3g}{}", cell.estimate.value().value, cell.is_best ? "*" : "") : " -";
    }
  }
  return rows;
}

} // namespace

TEST_CASE("each metric ranks in its own direction") {
  std::vector<Result> results;
  append_results(results, "eager", {10, 20});
  set_values(results, &Result::energy, {100, 400});
  set_values(results, &Result::efficiency, {0.2, 0.1});
  append_results(results, "fast", {5, 10});
  set_values(results, &Result::energy, {200, 3200});
  set_values(results, &Result::efficiency, {0.4, 0.2});
  CHECK(list_ranked_policies(results, {}) == Texts{"fast", "eager"});
  CHECK(list_ranked_policies(results, {.metric = "efficiency"}) == Texts{"fast", "eager"});
  CHECK(list_ranked_policies(results, {.metric = "energy"}) == Texts{"eager", "fast"});

  const PolicySummary energy = compare(results, {.metric = "energy"}).groups.at(0).policies.at(1);
  CHECK(energy.mean.value().value == 1700);
  CHECK(energy.speedup.value().value == Approx(0.25)); // The geometric mean of 1/2 and 1/8.
  CHECK(energy.losses == 2);
  CHECK(energy.ratios_to_best == std::vector{2.0, 8.0});
  const PolicySummary efficiency = compare(results, {.metric = "efficiency"}).groups.at(0).policies.at(0);
  CHECK(efficiency.speedup.value().value == Approx(2));
  CHECK(efficiency.wins == 2);
  CHECK_THROWS_WITH(compare(results, {.metric = "energi"}), ContainsSubstring("did you mean 'energy'"));
  CHECK_THROWS_WITH(compare(results, {.metric = "lost_work"}), ContainsSubstring("lost_work is null in every result"));
}

TEST_CASE("a null is never a zero, and a zero is never dropped from a ranking") {
  std::vector<Result> results;
  append_results(results, "eager", {1, 2});
  set_values(results, &Result::lost_work, {10, 10});
  append_results(results, "partial", {1, 2});
  set_values(results, &Result::lost_work, {1, -1});
  append_results(results, "safe", {1, 2});
  set_values(results, &Result::lost_work, {0, 11}); // Its only finite ratio to the baseline is a loss.
  const Comparison comparison = compare(results, {.metric = "lost_work"});
  CHECK(list_ranked_policies(results, {.metric = "lost_work"}) == Texts{"safe", "eager", "partial"});
  CHECK_FALSE(comparison.groups[0].policies[0].speedup);
  CHECK(comparison.groups[0].policies[0].wins == 1);
  CHECK(comparison.groups[0].policies[2].null_count == 1);
  CHECK(comparison.groups[0].policies[2].mean.value().value == 1);
  CHECK(comparison.notes.size() == 2);
}

TEST_CASE("optional metrics and jobs survive a result line") {
  std::vector<Result> results;
  append_results(results, "mine.cpp", {4});
  results[0].policy_name = "mine";
  results[0].failed_attempt_count = 0;
  results[0].jobs = {{"a", 0, 2, 1.5}, {"b", 1, 3, std::nullopt}};
  const std::string line = format_result_line(results[0]);
  CHECK_THAT(line, ContainsSubstring(R"("failed_attempt_count":0,"lost_work":null)") &&
                       ContainsSubstring(R"({"name":"b","release_time":1.0,"flow_time":3.0,"stretch":null})"));
  CHECK(format_result_line(parse_result(line)) == line);
  CHECK_THROWS_WITH(parse_result(R"({"jobs":[{"name":"a"}]})"), ContainsSubstring("release_time"));
}

TEST_CASE("inputs have their labels or registered names, and distinct inputs have distinct names") {
  std::vector<Result> results;
  const Texts specs{"heft:label=HEFT",
                    "/long/path/a.cpp:k=1",
                    "x/b.cpp",
                    "y/b.cpp",
                    "dir/schedule.csv",
                    "dmda:beta=1,window=2,label=D",
                    "dmda:beta=2,window=2,label=D"};
  for (const std::string& spec : specs) {
    append_results(results, spec, {1});
  }
  results[1].policy_name = "first";
  results[2].policy_name = results[3].policy_name = "second";
  const Texts expected{"HEFT",         "first:k=1", "second (x/b.cpp)", "second (y/b.cpp)",
                       "schedule.csv", "D:beta=1",  "D:beta=2"};
  CHECK(label_runs(results) == expected);
  const PairedResults paired(results);
  for (std::size_t index = 0; index < specs.size(); ++index) {
    CHECK(paired.find_policy(expected[index], "baseline") == index);
    CHECK(paired.find_policy(specs[index], "baseline") == index);
  }
  CHECK(paired.find_policy("heft", "baseline") == 0);

  results.resize(1);
  append_results(results, "heft:label=HEFT", {1, 1}, "w:tasks=9");
  results[0].workload = "w:tasks=8";
  CHECK(label_runs(results) == Texts{"HEFT, tasks=8, seed=1", "HEFT, tasks=9, seed=1", "HEFT, tasks=9, seed=2"});
}

TEST_CASE("a pivot orders quantities, resolves defaults, and marks the best complete cells") {
  std::vector<Result> results;
  append_results(results, "eager", {4, 6}, "layered");
  append_results(results, "eager", {8, 8}, "layered:ccr=0.25");
  append_results(results, "eager", {3, 3}, "layered:ccr=0.5");
  append_results(results, "heft", {5, 5}, "layered");
  append_results(results, "heft", {2, 2}, "layered:ccr=0.25");
  append_results(results, "heft", {1}, "layered:ccr=0.5");
  const PairedResults paired(results);
  const Pivot pivot = compute_pivot(paired, {}, "ccr");
  CHECK(pivot.columns == Texts{"0.1", "0.25", "0.5"});
  CHECK(format_pivot_rows(pivot) == Texts{"eager 5* 8 3*", "heft 5* 2* 1"});
  CHECK(format_pivot_rows(compute_pivot(paired, {}, "ccr", true)) == Texts{"eager 1* 1 1*", "heft 0.98 4* 3"});
  CHECK(format_pivot_rows(compute_pivot(paired, {.by = {"ccr"}}, "policy")) == Texts{" 5* 5*", " 8 2*", " 3* 1"});
  CHECK_THROWS_WITH(compute_pivot(paired, {.by = {"workload.ccr"}}, "ccr"), ContainsSubstring("both the rows and"));
  CHECK(ValueOrder("400MiB") < ValueOrder("4GiB"));
}

TEST_CASE("a pivot on a policy's parameter has one row for all its values") {
  std::vector<Result> results;
  append_results(results, "eager", {12});
  append_results(results, "dmda:beta=2", {4});
  append_results(results, "dmda:beta=10", {3});
  const PairedResults paired(results);
  CHECK(format_pivot_rows(compute_pivot(paired, {}, "beta", true)) == Texts{"dmda - 3 4", "eager 1 - -"});
}

TEST_CASE("pairwise counts, losses and profiles match a count by hand") {
  std::vector<Result> results;
  append_results(results, "a", {10, 10, 30, 8});
  append_results(results, "b", {10, 20, 10, 4});
  append_results(results, "c", {5, 40, 60, 4});
  const PairedResults paired(results);
  const PairwiseGroup group = compare_pairwise(paired, {}).groups.at(0);
  REQUIRE(group.policies == Texts{"b", "a", "c"});
  const auto format_counts = [](WinCounts counts) {
    return fmt::format("{}/{}/{}", counts.wins, counts.ties, counts.losses);
  };
  CHECK(format_counts(group.counts[0][1]) == "2/1/1");
  CHECK(format_counts(group.counts[1][0]) == "1/1/2");
  CHECK(format_counts(group.counts[1][2]) == "2/0/2");
  CHECK(format_counts(group.sum_counts(0)) == "4/2/2");

  const std::vector<Loss> losses = list_losses(paired, {}, "a");
  REQUIRE(losses.size() == 3);
  CHECK(std::tuple(losses[0].result->settings.seed, losses[0].winner_label, losses[0].factor) ==
        std::tuple(3U, "b", 3.0));
  CHECK(list_losses(paired, {.baseline = "c"}, "a").size() == 2);

  const ComparisonGroup compared = compare(paired, {}).groups.at(0);
  std::string steps;
  for (const ProfileStep& step :
       compute_performance_profile(compared, *std::ranges::find(compared.policies, "a", &PolicySummary::policy))) {
    steps += fmt::format("{}:{} ", step.factor, step.fraction);
  }
  CHECK(steps == "1:0.25 2:0.75 3:1 ");
}

TEST_CASE("conditions select by quantity, label or spec") {
  std::vector<Result> results;
  for (const char* workload : {"w:size=1KiB", "w:size=2KiB"}) {
    append_results(results, "heft:label=Ours", {1, 2}, workload);
    append_results(results, "cpop", {1, 2}, workload);
  }
  CHECK(filter_results(results, Texts{"size=1024"}).size() == 4);
  CHECK(filter_results(results, Texts{"policy=ours", "seed=2"}).size() == 2);
  CHECK(filter_results(results, Texts{"policy=heft", "policy=cpop"}).size() == 8);
  CHECK_THROWS_WITH(filter_results(results, Texts{"size=3KiB"}), ContainsSubstring("no result has size=3KiB"));
  CHECK_THROWS_WITH(filter_results(results, Texts{"size"}), ContainsSubstring("KEY=VALUE"));
}

TEST_CASE("rounding never moves the end of an interval onto 1, and a column has one unit") {
  CHECK(format_ratio_interval({0.987, Interval{0.976, 0.999}}) == "[0.976, 0.999]");
  CHECK(format_ratio_interval({0.987, Interval{0.976, 0.99996}}) == "[0.97600, 0.99996]");
  CHECK(format_ratio_interval({1, Interval{1, 1}}) == "[1.000, 1.000]");
  const NumberFormat format(Quantity::time, std::array{0.00095, 0.0125});
  CHECK(format.format_with_unit(0.00095) == "950 µs");
  CHECK(format.format_with_unit(0.0125) == "12500 µs");
  CHECK(format_quantity(Quantity::energy, 12340) == "12.34 kJ");
}
