#include <schedlab/features.hpp>

#include "experiments/python/bindings/bindings.hpp"
#include "experiments/python/bindings/handle.hpp"

namespace schedlab::python {

namespace {

void bind_options(nb::module_& module) {
  nb::class_<Handle<const Options>>(module, "Options", "The keys of a policy on the command line.")
      .def("has", guard<const Options>(&Options::has), nb::arg("key"), "Returns whether `key` was given.")
      .def("get_text", guard<const Options>(&Options::text), nb::arg("key"), "Returns a value as it was written.")
      .def("get_flag", guard<const Options>(&Options::flag), nb::arg("key"), "Parses a boolean.")
      .def("get_integer", guard(+[](const Options& options, std::string_view key) {
             return options.integer(key, -(std::int64_t{1} << 53), std::int64_t{1} << 53);
           }),
           nb::arg("key"), "Parses an integer.")
      .def("get_number",
           guard(+[](const Options& options, std::string_view key) { return options.number(key, -1e300); }),
           nb::arg("key"), "Parses a number.");
}

void bind_random(nb::module_& module) {
  nb::class_<Handle<Random>>(module, "Random", "The random numbers of a run, which equal those of a C++ policy.")
      .def("derive_seed", guard(+[](Random& random, std::uint64_t key) { return random.stream(key).bits() >> 32U; }),
           nb::arg("key"), "Returns a 32-bit seed for another generator. It draws nothing.")
      .def("draw_bits", guard<Random>(&Random::bits), "Returns 64 random bits.")
      .def("draw_uniform", guard(+[](Random& random) { return random.uniform(); }), "Returns a value in [0, 1).")
      .def("draw_below", guard<Random>(&Random::below), nb::arg("count"), "Returns an integer in [0, count).")
      .def("draw_normal", guard<Random>(&Random::normal), "Returns a standard normal value.");
}

} // namespace

void bind_context(nb::module_& module) {
  bind_options(module);
  bind_random(module);
  nb::enum_<Features>(module, "Features", "The properties of a run that a policy must declare to handle.",
                      nb::is_flag())
      .value("NONE", Features::none)
      .value("MULTICORE_TASKS", Features::multicore_tasks)
      .value("MEMORY_DEMANDS", Features::memory_demands)
      .value("RELEASE_TIMES", Features::release_times)
      .value("JOBS", Features::jobs)
      .value("FAILURES", Features::failures)
      .value("DATA_LOSS", Features::data_loss)
      .value("ALL", Features::all);

  nb::enum_<TaskState>(module, "TaskState", "The stages of a task.")
      .value("WAITING", TaskState::waiting)
      .value("READY", TaskState::ready)
      .value("COMMITTED", TaskState::committed)
      .value("LAUNCHED", TaskState::launched)
      .value("FINISHED", TaskState::finished);
  using Self = Handle<Context>;
  nb::class_<Self>(module, "Context", "A policy's queries and actions. It exposes estimates, never true durations.")
      .def_prop_ro(
          "graph", [](const Self& self) { return self.share(self.get().graph()); }, "The task graph.")
      .def_prop_ro(
          "machine", [](const Self& self) { return self.share(self.get().machine()); }, "The workers and memories.")
      .def_prop_ro(
          "options", [](const Self& self) { return self.share(self.get().options()); },
          "The policy's keys on the command line.")
      .def_prop_ro(
          "random", [](const Self& self) { return self.share(self.get().random()); },
          "Random numbers from the seed of the run.")
      .def_prop_ro("now", guard<Context>(&Context::now), "The current time, in seconds.")
      .def_prop_ro("includes_write_back", guard<Context>(&Context::includes_write_back),
                   "Whether the makespan includes writing modified data back.")
      .def_prop_ro("features", guard<Context>(&Context::get_features), "The features that this run has.")
      .def_prop_ro("group_count", guard<Context>(&Context::group_count), "The number of groups.")
      .def_prop_ro("can_set_pstate", guard<Context>(&Context::can_set_pstate), "False in a real run.")
      .def("can_run", guard<Context>(&Context::can_run), nb::arg("task"), nb::arg("worker"),
           "Returns whether `worker` has the code and the memory for `task`.")
      .def("get_group", guard<Context>(&Context::group), nb::arg("task"),
           "Returns a number that is equal for tasks that can run on the same workers.")
      .def("get_candidates", guard<Context>(&Context::candidates), nb::arg("task"),
           "Returns the workers that can run `task`, in ascending order.")
      .def("estimate", guard<Context>(&Context::estimate), nb::arg("task"), nb::arg("worker"),
           "Returns the estimated duration, or infinity if `task` cannot run on `worker`.")
      .def("estimate_on_cores", guard<Context>(&Context::estimate_on_cores), nb::arg("task"), nb::arg("worker"),
           nb::arg("core_count"), "Like estimate(), on `core_count` cores.")
      .def("estimate_power", guard<Context>(&Context::estimate_power), nb::arg("task"), nb::arg("worker"),
           "Returns the watts at the current pstate, or None if the machine states no power.")
      .def("get_priority", guard<Context>(&Context::priority), nb::arg("task"),
           "Returns the priority of `task`. A higher value should run first.")
      .def("estimate_transfer", guard(+[](Context& context, Datum datum, Memory source, Memory destination) {
             return context.transfer_estimate(datum, source, destination);
           }),
           nb::arg("datum"), nb::arg("source"), nb::arg("destination"),
           "Returns the time of an uncontended transfer between two memories.")
      .def("estimate_fetch", guard(+[](Context& context, Datum datum, Memory memory) {
             return context.transfer_estimate(datum, memory);
           }),
           nb::arg("datum"), nb::arg("memory"),
           "Returns the transfer time from the nearest replica, or 0 if expects(memory, datum).")
      .def("estimate_input_transfers",
           guard(+[](Context& context, Task task, Worker worker) { return context.transfer_estimate(task, worker); }),
           nb::arg("task"), nb::arg("worker"), "Returns the sum of estimate_fetch() over the inputs of `task`.")
      .def("holds", guard<Context>(&Context::holds), nb::arg("memory"), nb::arg("datum"),
           "Returns whether `memory` has a valid replica of `datum`.")
      .def("expects", guard<Context>(&Context::expects), nb::arg("memory"), nb::arg("datum"),
           "Returns whether that replica is valid, in transfer, or requested.")
      .def("get_missing_bytes", guard<Context>(&Context::missing_bytes), nb::arg("task"), nb::arg("worker"),
           "Returns the size of the inputs that have no valid replica in the memory of `worker`.")
      .def("get_free_bytes", guard<Context>(&Context::free_bytes), nb::arg("memory"),
           "Returns the unallocated bytes of `memory`.")
      .def("get_free_ram", guard<Context>(&Context::get_free_ram), nb::arg("memory"),
           "Returns the RAM capacity of a node, less the demands of its committed tasks.")
      .def("get_state", guard<Context>(&Context::state), nb::arg("task"), "Returns the stage of `task`.")
      .def("get_worker", guard(+[](Context& context, Task task) { return to_optional(context.worker_of(task)); }),
           nb::arg("task"), "Returns the worker to which `task` was committed, if any.")
      .def("get_workers", guard<Context>(&Context::get_workers), nb::arg("task"),
           "Returns the workers that a committed or launched task holds so far.")
      .def("get_committed_tasks", guard<Context>(&Context::committed), nb::arg("worker"),
           "Returns the committed and launched tasks of `worker`, in execution order.")
      .def("get_busy_until", guard<Context>(&Context::busy_until), nb::arg("worker"),
           "Returns the estimated end of those tasks, ignoring transfers, or `now`.")
      .def("is_up", guard<Context>(&Context::is_up), nb::arg("worker"), "Returns False while `worker` is down.")
      .def("get_pstate", guard<Context>(&Context::get_pstate), nb::arg("memory"), "Returns the power state of a host.")
      .def("prefetch_datum",
           guard(+[](Context& context, Datum datum, Memory memory) { return context.prefetch(datum, memory); }),
           nb::arg("datum"), nb::arg("memory"), "Requests a transfer, behind those that committed tasks need.")
      .def("prefetch_inputs",
           guard(+[](Context& context, Task task, Worker worker) { return context.prefetch(task, worker); }),
           nb::arg("task"), nb::arg("worker"), "Prefetches each input of `task`.")
      .def("take_back", guard<Context>(&Context::take_back), nb::arg("task"),
           "Returns a committed task to the policy. The result is False if it is launched.")
      .def("wake_at", guard<Context>(&Context::wake_at), nb::arg("time"), "Offers every free slot again at `time`.")
      .def("set_reason", guard<Context>(&Context::set_reason), nb::arg("task"), nb::arg("reason"),
           "Attaches an explanation to the decision about `task`, for the trace and the report.")
      .def("set_core_count", guard<Context>(&Context::set_core_count), nb::arg("task"), nb::arg("core_count"),
           "Selects the core count of a moldable task for its next commit.")
      .def("add_worker", guard<Context>(&Context::add_worker), nb::arg("task"), nb::arg("worker"),
           "Names a further core of a multi-core task for its next commit.")
      .def("set_pstate", guard<Context>(&Context::set_pstate), nb::arg("memory"), nb::arg("pstate"),
           "Changes the speed and power of a host at once.");
}

} // namespace schedlab::python
