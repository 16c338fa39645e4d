#include "sched/engine/feature_check.hpp"

#include <fmt/format.h>

namespace schedlab {
namespace {

struct FeatureName {
  Features feature;
  std::string_view identifier;
  std::string_view description;
};

constexpr std::array<FeatureName, 6> feature_names{
    {{Features::multicore_tasks, "multicore_tasks", "tasks with several cores"},
     {Features::memory_demands, "memory_demands", "tasks with a memory demand"},
     {Features::release_times, "release_times", "release times"},
     {Features::jobs, "jobs", "jobs that arrive"},
     {Features::failures, "failures", "worker failures"},
     {Features::data_loss, "data_loss", "recomputation under failure_model lose_data"}}};

Features select_if(bool condition, Features feature) { return condition ? feature : Features::none; }

} // namespace

Features get_required_features(const Graph& graph, const Machine& machine) {
  return select_if(graph.has_multicore_tasks(), Features::multicore_tasks) |
         select_if(graph.has_memory_demands(), Features::memory_demands) |
         select_if(graph.has_release_times(), Features::release_times) | select_if(graph.has_jobs(), Features::jobs) |
         select_if(machine.has_failures(), Features::failures);
}

std::string describe_features(Features features) {
  std::vector<std::string_view> descriptions;
  for (const FeatureName& name : feature_names) {
    if (has_features(features, name.feature)) {
      descriptions.push_back(name.description);
    }
  }
  return fmt::to_string(fmt::join(descriptions, ", "));
}

void require_features(const PolicyChoice& policy, Features required, const RunSettings& settings) {
  const bool loses_data =
      has_features(required, Features::failures) && settings.failure_model == FailureModel::lose_data;
  required = required | select_if(loses_data, Features::data_loss);
  const Features handled =
      policy.features | select_if(!policy.needs_whole_graph, Features::release_times | Features::jobs);
  std::vector<std::string> missing;
  for (const auto& [feature, identifier, description] : feature_names) {
    if (has_features(required, feature) && !has_features(handled, feature)) {
      missing.push_back(fmt::format("{} (Features::{})", description, identifier));
    }
  }
  if (!missing.empty()) {
    throw InputError(fmt::format("policy {} does not handle {}; select a policy whose `features` include {}",
                                 policy.name, fmt::join(missing, ", "), missing.size() == 1 ? "it" : "them"));
  }
}

} // namespace schedlab
