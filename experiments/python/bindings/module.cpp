#include "experiments/python/bindings/bindings.hpp"
#include "sched/support/installation.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

NB_MODULE(_core, module) {
  using namespace schedlab;
  using namespace schedlab::python;
  nb::set_leak_warnings(false);
  set_simgrid_isolated(true);
  module.attr("version") = std::string(get_version()).c_str();
  nb::exception<InputError>(module, "InputError", PyExc_ValueError).attr("__doc__") =
      "A workload, machine, policy, setting or action is invalid.";
  nb::exception<RunError>(module, "RunError", PyExc_RuntimeError).attr("__doc__") =
      "A run failed, through an illegal decision, a stall, or a failed kernel or device.";
  bind_graph(module);
  bind_machine(module);
  bind_context(module);
  bind_planner(module);
  bind_policies(module);
  bind_traces(module);
  bind_results(module);
  bind_runs(module);
  bind_environments(module);
}
