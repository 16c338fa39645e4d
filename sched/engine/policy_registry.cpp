#include "sched/engine/policy_registry.hpp"

#include "sched/engine/feature_check.hpp"
#include "sched/support/text.hpp"

#include <schedlab/dry_run.hpp>

#include <algorithm>
#include <utility>

namespace schedlab {
namespace {

std::vector<PolicyKind>& get_builtin_registry() {
  static std::vector<PolicyKind> kinds;
  return kinds;
}

constinit std::optional<std::vector<PolicyKind>> plugin_kinds; // Set only while a plugin loads.

} // namespace

RegisterPolicy::RegisterPolicy(PolicyKind kind) {
  if (plugin_kinds) {
    plugin_kinds->push_back(std::move(kind));
    return;
  }
  const auto position = std::ranges::lower_bound(get_builtin_registry(), kind.name, {}, &PolicyKind::name);
  get_builtin_registry().insert(position, std::move(kind));
}

const std::vector<PolicyKind>& get_policy_kinds() { return get_builtin_registry(); }

std::vector<PolicyKind> collect_registered_policies(const std::function<void()>& load) {
  plugin_kinds.emplace();
  try {
    load();
  } catch (...) {
    plugin_kinds.reset();
    throw;
  }
  return std::exchange(plugin_kinds, std::nullopt).value();
}

PolicyChoice choose_policy(const PolicyKind& kind, const Spec& spec) {
  return {.name = kind.name,
          .make = kind.make,
          .options = Options(spec, kind.parameters),
          .uses_estimates = kind.uses_estimates,
          .needs_whole_graph = kind.needs_whole_graph,
          .features = kind.features};
}

PolicyChoice choose_builtin_policy(const Spec& spec) {
  std::vector<std::string> names;
  for (const PolicyKind& kind : get_builtin_registry()) {
    if (kind.name == to_lower_case(spec.name)) {
      return choose_policy(kind, spec);
    }
    names.push_back(kind.name);
  }
  throw InputError(format_unknown_name("policy", spec.name, names));
}

// The built-in policies read their options only in their constructors.
std::unique_ptr<Policy> make_builtin_policy(Context& context, std::string_view spec) {
  PolicyChoice choice = choose_builtin_policy(Spec::parse(spec));
  require_features(choice, context.get_features(), {});
  std::swap(context.options_, choice.options);
  const auto restore_options = [&](Options* options) { std::swap(context.options_, *options); };
  const std::unique_ptr<Options, decltype(restore_options)> guard(&choice.options, restore_options);
  return choice.make(context);
}

} // namespace schedlab
