#include "experiments/results/intervals/error_model.hpp"

#include "sched/cost/kernel_model.hpp"
#include "support/test.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <random>

namespace schedlab {
namespace {

// Generates records whose logarithmic errors are normal. Every third problem is CPU-bound.
struct RecordGenerator {
  double gpu_deviation = 0.015;
  double cpu_deviation = 0.06;
  double correlation = 0.7; // Between the errors of two policies on one problem.
  std::size_t policy_count = 3;
  std::string machine = "node.json";
  std::mt19937_64 engine{1}; // NOLINT(bugprone-random-generator-seed)
  std::size_t next_problem = 0;

  ValidationRecords generate_records(std::size_t problem_count) {
    std::normal_distribution normal;
    ValidationRecords records;
    for (const std::size_t end = next_problem + problem_count; next_problem < end; ++next_problem) {
      const bool is_cpu_bound = next_problem % 3 == 0;
      const double shared_error = std::sqrt(correlation) * normal(engine);
      for (std::size_t policy = 0; policy < policy_count; ++policy) {
        const double error = (is_cpu_bound ? cpu_deviation : gpu_deviation) *
                             (shared_error + std::sqrt(1 - correlation) * normal(engine));
        records.push_back({.problem = {fmt::format("{}{}", machine, next_problem), 4, 1},
                           .machine = machine,
                           .policy = std::to_string(policy),
                           .real = std::exp(error),
                           .predicted = 1,
                           .mean_run = 1,
                           .sampled_run = 1,
                           .features = {.cpu_share = is_cpu_bound ? 1.0 : 0.0}});
      }
    }
    return records;
  }
};

// Returns one record for each of 1%, 2% and so on, with equal features.
ValidationRecords make_graded_records(std::size_t count) {
  ValidationRecords records;
  records.reserve(count);
  for (std::size_t index = 1; index <= count; ++index) {
    const double real = std::exp(0.01 * static_cast<double>(index));
    records.push_back(
        {.problem = {std::to_string(index)}, .real = real, .predicted = 1, .mean_run = 1, .sampled_run = 1});
  }
  return records;
}

ErrorBounds estimate_new_problem(ErrorModel model, Predictor predictor = Predictor::mean_run) {
  return model.estimate_bounds({"new"}, predictor, {}).value();
}

} // namespace

TEST_CASE("prediction intervals and resolutions cover 90% of new cases, and are wider for the less predictable kind") {
  const double correlation = GENERATE(0.0, 0.7, 0.99);
  CAPTURE(correlation);
  RecordGenerator generator{.correlation = correlation};
  constexpr std::size_t suite_count = 100;
  std::array<std::vector<double>, 2> half_widths; // Of GPU-bound and of CPU-bound cases.
  std::array<double, 2> covered_counts{};
  std::vector<double> gpu_resolutions;
  double covered_pair_count = 0;
  double pair_count = 0;
  for (std::size_t suite = 0; suite < suite_count; ++suite) {
    ErrorModel model(generator.generate_records(30), {});
    const ValidationRecords new_cases = generator.generate_records(30);
    for (std::size_t index = 0; index < new_cases.size(); index += generator.policy_count) {
      const ValidationRecord& record = new_cases[index];
      const ErrorBounds bounds = model.estimate_bounds(record.problem, Predictor::mean_run, record.features).value();
      const std::size_t kind = record.features.cpu_share > 0 ? 1 : 0;
      half_widths.at(kind).push_back(bounds.half_width);
      covered_counts.at(kind) += std::abs(std::log(record.real)) <= bounds.half_width ? 1 : 0;
      const double resolution = combine_resolutions(bounds.resolution, bounds.resolution);
      covered_pair_count += std::abs(std::log(record.real / new_cases[index + 1].real)) <= resolution ? 1 : 0;
      ++pair_count;
      if (kind == 0) {
        gpu_resolutions.push_back(resolution);
      }
    }
  }
  constexpr double normal_quantile = 1.645;
  CHECK((covered_counts[0] + covered_counts[1]) / pair_count == Approx(0.9).epsilon(0).margin(0.025));
  CHECK(covered_counts[0] / static_cast<double>(half_widths[0].size()) > 0.86);
  CHECK(covered_counts[1] / static_cast<double>(half_widths[1].size()) > 0.86);
  CHECK(covered_pair_count / pair_count == Approx(0.9).epsilon(0).margin(0.025));
  CHECK(compute_median(half_widths[0]) == Approx(normal_quantile * generator.gpu_deviation).epsilon(0.15));
  CHECK(compute_median(half_widths[1]) == Approx(normal_quantile * generator.cpu_deviation).epsilon(0.15));
  CHECK(compute_median(gpu_resolutions) ==
        Approx(normal_quantile * generator.gpu_deviation * std::sqrt(2 * (1 - correlation))).epsilon(0.15));
}

TEST_CASE("the interval of draws follows their spread if the errors do") {
  ValidationRecords records = RecordGenerator{.gpu_deviation = 1, .cpu_deviation = 1}.generate_records(120);
  for (std::size_t index = 0; index < records.size(); ++index) {
    const double spread = index / 3 % 2 == 0 ? 0.01 : 0.05;
    records[index].features = {.simulated_spread = spread};
    records[index].real = std::pow(records[index].real, spread);
  }
  ErrorModel model(records, {});
  for (const double spread : {0.01, 0.05}) {
    CHECK(model.estimate_bounds({"new"}, Predictor::draws, {.simulated_spread = spread}).value().half_width ==
          Approx(1.645 * spread).epsilon(0.2));
  }
}

TEST_CASE("the half-width is the conformal order statistic, which needs nine other problems") {
  CHECK_FALSE(ErrorModel(make_graded_records(8), {}).estimate_bounds({"new"}, Predictor::mean_run, {}));
  CHECK_FALSE(ErrorModel(make_graded_records(9), {}).estimate_bounds({"1"}, Predictor::mean_run, {}));
  // The score of rank 0.9 (n + 1) is that error over the mean of the other errors, and the scale is the mean of all.
  CHECK(estimate_new_problem({make_graded_records(9), {}}).half_width == Approx(0.09 / 0.045 * 0.05));
  const ErrorBounds bounds = estimate_new_problem({make_graded_records(19), {}});
  CHECK(bounds.half_width == Approx(0.18 / ((1.9 - 0.18) / 18) * 0.1));
  CHECK(bounds.resolution == bounds.half_width); // The records have no pair of policies.
}

TEST_CASE("an interval uses no record of its own problem, and only the errors of its own predictor") {
  ValidationRecords records = RecordGenerator().generate_records(12);
  const ProblemKey problem = records.front().problem;
  const auto get_half_width = [&](const ProblemKey& key, Predictor predictor) {
    return ErrorModel(records, {}).estimate_bounds(key, predictor, {}).value().half_width;
  };
  const double own_half_width = get_half_width(problem, Predictor::mean_run);
  const double draws_half_width = get_half_width({"new"}, Predictor::draws);
  for (ValidationRecord& record : std::span(records).first(3)) {
    record.mean_run = 3;
  }
  CHECK(get_half_width(problem, Predictor::mean_run) == own_half_width);
  CHECK(get_half_width({"new"}, Predictor::draws) == draws_half_width);
  CHECK(get_half_width({"new"}, Predictor::mean_run) > 2 * own_half_width);
}

TEST_CASE("shipped records substitute for missing ones, but cannot hide a machine's own errors") {
  const ValidationRecords shipped = RecordGenerator{.machine = "shipped"}.generate_records(90);
  const ErrorBounds fallback = estimate_new_problem({{}, shipped});
  CHECK(fallback.uses_shipped_records);
  CHECK(fallback.half_width == Approx(1.645 * 0.015).epsilon(0.2));

  ValidationRecords own = make_graded_records(2);
  own[0].real = own[1].real = std::exp(0.2);
  CHECK(estimate_new_problem({own, shipped}).half_width >= 0.2);

  own = make_graded_records(min_own_problem_count);
  CHECK_FALSE(estimate_new_problem({own, shipped}).uses_shipped_records);
  CHECK(estimate_new_problem({own, shipped}).half_width == estimate_new_problem({own, {}}).half_width);
  CHECK_FALSE(estimate_new_problem({make_graded_records(9), make_graded_records(9)}).uses_shipped_records);
}

TEST_CASE("the features of a case divide the time in which the busiest GPU is idle") {
  Machine machine;
  machine.class_list = {{.name = "cpu"}, {.name = "gpu", .kind = WorkerKind::cuda}};
  machine.worker_list = {
      {"a", WorkerClass{0}}, {"b", WorkerClass{0}}, {"c", WorkerClass{1}, Memory{1}}, {"d", WorkerClass{1}, Memory{1}}};
  machine.memory_list = {{"ram"}, {"gpu", unlimited, Memory{0}}};
  CHECK(compute_case_features(machine, std::array{1.0, 1.0, 4.0, 2.0}, 8) == CaseFeatures{0.125, 0.375});
  CHECK(compute_case_features(machine, std::array{8.0, 8.0, 8.0, 0.0}, 8) == CaseFeatures{0, 0});
  CHECK(compute_case_features(machine, std::array{6.0, 6.0, 0.0, 0.0}, 8) == CaseFeatures{1, 0});
  CHECK(make_problem_key({.workload = "w"}, machine) == ProblemKey{"w", 2, 2});
  machine.class_list[1].stream_count = 2;
  CHECK(compute_case_features(machine, std::array{0.0, 0.0, 4.0, 2.0}, 8) == CaseFeatures{0, 0.375});
  CHECK(make_problem_key({.workload = "w"}, machine) == ProblemKey{"w", 2, 1});
}

TEST_CASE("validation records survive JSON, replace those of their case, and are checked when read") {
  ValidationRecords records = RecordGenerator().generate_records(2);
  Json list = records_to_json(records);
  CHECK(records_from_json(JsonView(list, "m.json")) == records);
  list[1]["real"] = 0;
  CHECK_THROWS_WITH(records_from_json(JsonView(list, "m.json")),
                    ContainsSubstring("m.json") && ContainsSubstring("[1].real"));

  ValidationRecord changed = records.front();
  changed.real = 5;
  merge_records(records, {changed});
  CHECK(records.size() == 6);
  CHECK(records.back() == changed);

  const auto get_key = [](const char* workload) { return make_problem_key({.workload = workload}, {}); };
  CHECK(get_key("cholesky:tiles=12,tile=384") == get_key("Cholesky:tile=384,tiles=12,label=x"));
  CHECK(get_key("cholesky:tiles=12,tile=384") != get_key("cholesky:tiles=13,tile=384"));
  CHECK(get_key("/home/a/w.cpp").workload == "w.cpp");
}

} // namespace schedlab
