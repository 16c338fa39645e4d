#include "experiments/cli/command_line.hpp"
#include "experiments/python/bindings/handle.hpp"
#include "experiments/python/bindings/python_policy.hpp"
#include "experiments/python/bindings/sweep_keys.hpp"
#include "experiments/runner/input_cache.hpp"
#include "experiments/runner/stages/key_usage.hpp"
#include "policies/loader/optimal_policy.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/host.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/unique_names.hpp"
#include "sim/simulate.hpp"
#include "traces/trace.hpp"

namespace schedlab::python {

namespace {

// Executes one run in this process, and returns its result line and its trace. `driver` describes a Python policy,
// unless `keys` name another. `labels` replace the specs of the workload and the policy in the result.
std::pair<std::string, std::shared_ptr<Trace>> run_in_interpreter(const SweepKeys& keys, const nb::object& driver,
                                                                  const std::map<std::string, std::string>& labels,
                                                                  bool keeps_trace) {
  Sweep sweep = make_sweep(keys);
  const bool is_python_policy = nb::cast<bool>(driver.attr("has_policy"));
  if (labels.contains("policy")) {
    sweep.policies = {Spec{"policy.py", {}}};
    sweep.policies[0].label = labels.at("policy");
  }
  const RunList runs(std::move(sweep));
  if (runs.size() != 1) {
    throw InputError(fmt::format("the arguments describe {} runs; use run_sweep() for more than one", runs.size()));
  }
  RunSpec run_spec = runs[0];
  run_spec.workload.label = labels.contains("workload") ? labels.at("workload") : run_spec.workload.label;
  std::shared_ptr<Trace> trace;
  if (keeps_trace) {
    run_spec.receive_trace = [&](Trace received) { trace = std::make_shared<Trace>(std::move(received)); };
  }
  const PolicyChoice policy = is_python_policy ? choose_python_policy(driver, run_spec.policy.spec).choice
                                               : make_interruptible(load_policy(run_spec.policy.spec), driver);
  // A simulation keeps the GIL, which serializes its use of the SimGrid servers.
  std::optional<nb::gil_scoped_release> released_gil;
  if (run_spec.backend == BackendKind::real) {
    released_gil.emplace();
  }
  const FileLock machine_lock = run_spec.backend == BackendKind::real ? acquire_host_lock() : FileLock();
  InputCache inputs;
  Result result = execute_run(run_spec, policy, inputs, [&](const Workload& workload, const Costs& costs) {
    require_effective_keys(run_spec, workload, costs, &runs.get_sweep());
  });
  set_provenance(result, {});
  return {format_result_line(result), trace};
}

pid_t fork_interpreter() {
  const nb::gil_scoped_acquire gil;
  PyOS_BeforeFork();
  const pid_t process_id = ::fork();
  const int error = errno;
  process_id == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  errno = error;
  return process_id;
}

// The solver is imported on first use, because OR-Tools is optional.
Solver import_solver() {
  const auto import_function = []() -> nb::object {
    return nb::module_::import_("schedlab._solver").attr("solve_request");
  };
  const nb::gil_scoped_acquire gil;
  try {
    import_function();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) {
      throw;
    }
    throw InputError(fmt::format("policy optimal needs OR-Tools ({}); install schedlab's extra `optimal`, or run `pip "
                                 "install ortools`",
                                 nb::str(error.value()).c_str()));
  }
  return [import_function](const std::string& request) {
    const nb::gil_scoped_acquire solver_gil;
    return nb::cast<std::string>(import_function()(request));
  };
}

// `load_file` returns the driver of a .py policy, and the other files that it has read.
int run_python_command_line(std::vector<std::string> launcher, const std::vector<nb::bytes>& arguments,
                            const nb::callable& load_file) {
  set_simgrid_isolated(false); // Each run has a process of its own.
  set_fork_function(&fork_interpreter);
  set_python_policy_loader([function = nb::handle(load_file)](const Spec& spec) {
    const nb::gil_scoped_acquire gil;
    try {
      const auto [driver, files] = nb::cast<std::pair<nb::object, std::vector<std::string>>>(function(spec.name));
      set_python_dependencies(spec.name, {files.begin(), files.end()});
      LoadedPolicy policy = choose_python_policy(driver, spec);
      policy.choice.digest = prepare_plugin(spec.name).digest;
      return policy;
    } catch (const nb::python_error& error) {
      throw InputError(nb::str(error.value()).c_str());
    }
  });
  std::vector<const char*> words{"schedlab"};
  std::ranges::transform(arguments, std::back_inserter(words), &nb::bytes::c_str);
  const nb::gil_scoped_release released_gil;
  return cli::run_command_line(std::move(launcher), words);
}

} // namespace

void bind_runs(nb::module_& module) {
  set_solver_loader(&import_solver);
  module.def("run_in_interpreter", &run_in_interpreter);
  module.def("run_command_line", &run_python_command_line);
  module.def("count_runs", [](const SweepKeys& keys, const std::string& config) {
    return RunList(make_sweep(keys, config.empty() ? Sweep() : read_config(config))).size();
  });
  module.def("list_setting_names", [] {
    std::vector<std::string_view> names{"draws"};
    std::ranges::transform(get_setting_table(), std::back_inserter(names), &Setting::name);
    return names;
  });
  module.def("parse_spec", [](std::string_view text) {
    Spec spec = Spec::parse(text);
    return std::pair(std::move(spec.name), std::move(spec.values));
  });
  module.def("make_names_unique", &make_names_unique);
  module.def("is_plugin", &is_plugin);
  module.def("is_python_file", &is_python_file);
  module.def("load_graph", [](const std::string& spec, std::uint64_t seed) {
    const auto graph = std::make_shared<const Graph>(inspect_workload(Spec::parse(spec), seed).graph);
    return Handle<const Graph>{graph, std::make_shared<Scope>(graph.get())};
  });
}

} // namespace schedlab::python
