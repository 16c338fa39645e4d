#include "experiments/python/bindings/bindings.hpp"
#include "experiments/python/bindings/casters.hpp"
#include "experiments/results/collect.hpp"
#include "experiments/results/labels.hpp"
#include "experiments/results/pairwise.hpp"

namespace schedlab::python {

namespace {

using Lines = std::vector<std::string_view>;

std::vector<Result> parse_results(const Lines& lines) {
  std::vector<Result> results;
  results.reserve(lines.size());
  std::ranges::transform(lines, std::back_inserter(results), parse_result);
  return results;
}

std::vector<std::string> read_result_lines(const std::vector<std::string>& sources) {
  std::vector<std::string> lines;
  std::ranges::transform(collect_results(sources), std::back_inserter(lines), format_result_line);
  return lines;
}

// Returns the label of each workload, machine and policy, by its spec.
std::vector<std::map<std::string, std::string>> label_inputs(const Lines& lines) {
  const std::vector<Result> results = parse_results(lines);
  std::vector<std::map<std::string, std::string>> labels;
  for (const InputField& field : input_fields) {
    const InputLabels names(results, field);
    auto& labels_by_spec = labels.emplace_back();
    for (const Result& result : results) {
      labels_by_spec.try_emplace(result.*field.label, names.get_label(result));
    }
  }
  return labels;
}

// Returns the back end, the policy, the factor and the fraction of instances of each step of a profile.
auto compute_profiles(const Lines& lines, const std::string& metric) {
  std::vector<std::tuple<std::string, std::string, double, double>> steps;
  const Comparison comparison = compare(parse_results(lines), {.metric = metric});
  for (const ComparisonGroup& group : comparison.groups) {
    const std::string name = get_enum_name(group.backend) + (group.version.empty() ? "" : ", " + group.version);
    for (const PolicySummary& summary : group.policies) {
      for (const auto [factor, fraction] : compute_performance_profile(group, summary)) {
        steps.emplace_back(name, summary.policy, factor, fraction);
      }
    }
  }
  return steps;
}

} // namespace

void bind_results(nb::module_& module) {
  module.def("read_result_lines", &read_result_lines);
  module.def("label_inputs", &label_inputs);
  module.def("compute_profiles", &compute_profiles);
}

} // namespace schedlab::python
