#pragma once

#include "experiments/python/bindings/bindings.hpp"
#include "policies/loader/load_policy.hpp"

namespace schedlab::python {

// Returns the policy that `driver`, a schedlab._driver.PolicyDriver, describes, with the keys of `spec`.
LoadedPolicy choose_python_policy(const nb::object& driver, const Spec& spec);

// Returns `choice` with a check for Ctrl-C between its decisions. `driver` receives the KeyboardInterrupt.
PolicyChoice make_interruptible(PolicyChoice choice, const nb::object& driver);

} // namespace schedlab::python
