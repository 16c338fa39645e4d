#pragma once

#include "sched/engine/problem.hpp"

namespace schedlab {

// Returns the built-in policy, or the plugin (a .cpp, .so or .py file), that `spec` names.
//
// A C++ plugin's code does not run in this process until PolicyChoice::make is called: a subprocess reads its name and
// parameters. If the plugin crashes or times out there, `make` throws a RunError with the cause.
PolicyChoice load_policy(const Spec& spec);

struct LoadedPolicy {
  PolicyChoice choice;
  std::vector<Parameter> plugin_parameters; // Empty for a built-in policy.
};

LoadedPolicy load_policy_with_parameters(const Spec& spec);

// Supplies the loader of .py files, which needs an interpreter. Without one, such a file is an InputError.
void set_python_policy_loader(std::function<LoadedPolicy(const Spec&)> loader);

} // namespace schedlab
