#include "policies/loader/load_policy.hpp"

#include "policies/loader/optimal_policy.hpp"
#include "policies/loader/schedule_file.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/support/backtrace.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/subprocess.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, name, default_value, help)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyKind, name, parameters, uses_estimates, needs_whole_graph, features)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PluginFile, name, library)

namespace {

constexpr Seconds plugin_load_timeout = 20;

std::function<LoadedPolicy(const Spec&)> python_policy_loader;

// Loads `plugin` into this process, and returns the policy that it registers.
PolicyKind open_policy_plugin(const PluginFile& plugin) {
  static std::mutex mutex;
  // The static initializers of a library run only the first time that it is opened.
  static std::map<std::filesystem::path, std::vector<PolicyKind>> kinds_by_library;
  const std::scoped_lock lock(mutex);
  if (!kinds_by_library.contains(plugin.library)) {
    kinds_by_library.emplace(plugin.library, collect_registered_policies([&] { open_plugin(plugin); }));
  }
  const std::vector<PolicyKind>& kinds = kinds_by_library.at(plugin.library);
  if (kinds.size() != 1) {
    throw InputError(fmt::format("{} must contain exactly one SCHEDLAB_POLICY, found {}", plugin.name, kinds.size()));
  }
  return kinds.front();
}

// The reply has no PolicyKind::make.
const SubprocessFunction inspect_policy_plugin(
    "inspect_policy_plugin", +[](const PluginFile& plugin) {
      install_backtrace_handler();
      return open_policy_plugin(plugin);
    });

LoadedPolicy load_plugin_policy(const Spec& spec) {
  const PluginFile plugin = prepare_plugin(spec.name);
  const CallOutcome<PolicyKind> outcome = inspect_policy_plugin.call(plugin, plugin_load_timeout);
  if (!outcome.has_reply() && outcome.termination != ChildOutcome::Termination::input_error) {
    const std::string failure =
        fmt::format("policy {} failed while being loaded: {}{}", plugin.name,
                    outcome.termination == ChildOutcome::Termination::threw ? "" : "it ", outcome.text);
    return {{.name = plugin.name,
             .make = [failure](Context&) -> std::unique_ptr<Policy> { throw RunError(failure); },
             .uses_estimates = false,
             .digest = plugin.digest,
             .features = Features::all}};
  }
  const PolicyKind kind = outcome.get_reply();
  PolicyChoice choice = choose_policy(kind, spec);
  choice.make = [plugin](Context& context) { return open_policy_plugin(plugin).make(context); };
  choice.digest = plugin.digest;
  return {choice, kind.parameters};
}

} // namespace

void set_python_policy_loader(std::function<LoadedPolicy(const Spec&)> loader) {
  python_policy_loader = std::move(loader);
}

LoadedPolicy load_policy_with_parameters(const Spec& spec) {
  if (is_schedule_file(spec.name)) {
    return {load_schedule_policy(spec)};
  }
  if (is_optimal_policy(spec)) {
    parse_solver_limits(spec);
    // The command's loader of Python policies starts an interpreter, which has the solver.
    return !has_solver_loader() && python_policy_loader ? python_policy_loader(spec)
                                                        : LoadedPolicy{load_optimal_policy(spec)};
  }
  if (is_python_file(spec.name)) {
    if (!python_policy_loader) {
      throw InputError(fmt::format("{}: a Python policy runs from the schedlab command or from Python, and not in a "
                                   "C++ program",
                                   spec.name));
    }
    return python_policy_loader(spec);
  }
  return is_plugin(spec.name) ? load_plugin_policy(spec) : LoadedPolicy{choose_builtin_policy(spec)};
}

PolicyChoice load_policy(const Spec& spec) { return load_policy_with_parameters(spec).choice; }

} // namespace schedlab
