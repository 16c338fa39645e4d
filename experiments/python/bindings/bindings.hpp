#pragma once

#include <nanobind/nanobind.h>

namespace schedlab::python {

namespace nb = nanobind;

// Each adds the classes and functions of one source file to the extension module.
void bind_graph(nb::module_& module);
void bind_machine(nb::module_& module);
void bind_context(nb::module_& module);
void bind_planner(nb::module_& module);
void bind_policies(nb::module_& module);
void bind_traces(nb::module_& module);
void bind_results(nb::module_& module);
void bind_runs(nb::module_& module);
void bind_environments(nb::module_& module);

} // namespace schedlab::python
