#include "experiments/python/bindings/bindings.hpp"
#include "experiments/python/bindings/handle.hpp"

namespace schedlab::python {

void bind_graph(nb::module_& module) {
  nb::enum_<Mode>(module, "Mode", "How a task accesses a datum.")
      .value("READ", Mode::read)
      .value("WRITE", Mode::write)
      .value("READ_WRITE", Mode::read_write)
      .value("COMMUTE", Mode::commute)
      .value("REDUCE", Mode::reduce)
      .value("SCRATCH", Mode::scratch)
      .value("MERGE", Mode::merge);
  nb::enum_<CostSource>(module, "CostSource", "The source of a kernel's duration.")
      .value("MODEL", CostSource::model)
      .value("SECONDS", CostSource::seconds)
      .value("FLOPS", CostSource::flops)
      .value("MATRIX", CostSource::matrix);
  nb::class_<KernelInfo>(module, "KernelInfo", "A kernel. Its costs are withheld unless estimates are exact.")
      .def_ro("name", &KernelInfo::name)
      .def_ro("source", &KernelInfo::source)
      .def_ro("model", &KernelInfo::model)
      .def_ro("size", &KernelInfo::size)
      .def_ro("flops", &KernelInfo::flops)
      .def_ro("on_cpu", &KernelInfo::on_cpu)
      .def_ro("on_cuda", &KernelInfo::on_cuda)
      .def_ro("gpu_speedup", &KernelInfo::gpu_speedup)
      .def_ro("costs", &KernelInfo::costs);
  nb::class_<DatumInfo>(module, "DatumInfo", "A piece of data that tasks access.")
      .def_ro("name", &DatumInfo::name)
      .def_ro("bytes", &DatumInfo::bytes)
      .def_prop_ro(
          "home", [](const DatumInfo& datum) { return to_optional(datum.home); }, "The memory of its initial value.")
      .def_prop_ro(
          "delay", [](const DatumInfo& datum) { return datum.delay < 0 ? std::nullopt : std::optional(datum.delay); },
          "Its stated transfer time on `textbook`.");
  nb::class_<TaskDemand>(module, "TaskDemand", "The cores and RAM that a task holds while it runs.")
      .def_ro("min_cores", &TaskDemand::min_cores)
      .def_ro("max_cores", &TaskDemand::max_cores)
      .def_ro("is_moldable", &TaskDemand::is_moldable)
      .def_ro("serial_fraction", &TaskDemand::serial_fraction)
      .def_ro("memory", &TaskDemand::memory);
  nb::class_<JobInfo>(module, "JobInfo", "A set of tasks that arrive together.")
      .def_ro("name", &JobInfo::name)
      .def_ro("release_time", &JobInfo::release_time)
      .def_ro("user", &JobInfo::user)
      .def_ro("requested_time", &JobInfo::requested_time);
  nb::class_<Handle<const Graph>>(module, "Graph",
                                  "A task graph. Ids are integers, and those of tasks are in topological order.")
      .def_prop_ro("tasks", guard<const Graph>(&Graph::tasks), "The tasks of the jobs that have arrived.")
      .def_prop_ro("data", guard<const Graph>(&Graph::data), "The data of those tasks.")
      .def_prop_ro("kernels", guard<const Graph>(&Graph::kernels), "The kernels.")
      .def_prop_ro("jobs", guard<const Graph>(&Graph::jobs), "The jobs that have arrived.")
      .def_prop_ro("edge_count", guard<const Graph>(&Graph::edge_count), "The number of dependencies.")
      .def_prop_ro("processors", guard<const Graph>(&Graph::processors), "The column names of a cost matrix.")
      .def("get_name", guard<const Graph>(&Graph::name), nb::arg("task"), "Returns the name of `task`.")
      .def("get_kernel", guard<const Graph>(&Graph::kernel), nb::arg("task"), "Returns the kernel of `task`.")
      .def("get_scale", guard<const Graph>(&Graph::scale), nb::arg("task"),
           "Returns the factor on the kernel's cost. It raises RunError unless estimates are exact.")
      .def("get_priority", guard<const Graph>(&Graph::priority), nb::arg("task"),
           "Returns the priority that the workload states. A policy calls Context.get_priority().")
      .def("get_predecessors", guard<const Graph>(&Graph::predecessors), nb::arg("task"),
           "Returns the predecessors in ascending order.")
      .def("get_successors", guard<const Graph>(&Graph::successors), nb::arg("task"),
           "Returns the successors in ascending order.")
      .def("get_pinned_worker", guard(+[](const Graph& graph, Task task) { return to_optional(graph.pinned(task)); }),
           nb::arg("task"), "Returns the only worker on which `task` may run, if any.")
      .def("get_indices", guard(+[](const Graph& graph, Task task) {
             std::vector<int> indices = to_vector(graph.indices(task));
             std::erase_if(indices, [](int index) { return index < 0; });
             return indices;
           }),
           nb::arg("task"), "Returns the indices in a name such as gemm(3,2,1).")
      .def("get_accesses", guard(+[](const Graph& graph, Task task) {
             std::vector<std::pair<Datum, Mode>> accesses;
             accesses.reserve(graph.accesses(task).size());
             for (const auto [datum, mode] : graph.accesses(task)) {
               accesses.emplace_back(datum, mode);
             }
             return accesses;
           }),
           nb::arg("task"), "Returns a (datum, mode) pair for each operand.")
      .def("get_demand", guard(+[](const Graph& graph, Task task) { return graph.get_demand(task); }), nb::arg("task"),
           "Returns the cores and RAM of `task`.")
      .def("get_release_time", guard<const Graph>(&Graph::get_release_time), nb::arg("task"),
           "Returns the time before which `task` is not ready.")
      .def("get_job", guard(+[](const Graph& graph, Task task) { return to_optional(graph.get_job(task)); }),
           nb::arg("task"), "Returns the job of `task`, if the workload has jobs.")
      .def("get_job_tasks", guard<const Graph>(&Graph::get_tasks), nb::arg("job"), "Returns the tasks of `job`.")
      .def("get_job_info", guard(+[](const Graph& graph, Job job) { return graph[job]; }), nb::arg("job"),
           "Describes `job`.")
      .def("get_kernel_info", guard(+[](const Graph& graph, Kernel kernel) { return graph[kernel]; }),
           nb::arg("kernel"), "Describes `kernel`.")
      .def("get_datum_info", guard(+[](const Graph& graph, Datum datum) { return graph[datum]; }), nb::arg("datum"),
           "Describes `datum`.");
}

} // namespace schedlab::python
