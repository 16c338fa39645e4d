#include "experiments/python/bindings/bindings.hpp"
#include "experiments/python/bindings/handle.hpp"

namespace schedlab::python {

void bind_machine(nb::module_& module) {
  nb::enum_<WorkerKind>(module, "WorkerKind", "A CPU core or a CUDA device.")
      .value("CPU", WorkerKind::cpu)
      .value("CUDA", WorkerKind::cuda);
  nb::class_<MemoryInfo>(module, "MemoryInfo", "The RAM of a node, or the memory of a device.")
      .def_ro("name", &MemoryInfo::name)
      .def_prop_ro("is_device", &MemoryInfo::is_device, "Whether it is the memory of a GPU.")
      .def_prop_ro(
          "capacity", [](const MemoryInfo& memory) { return to_optional_size(memory.capacity); },
          "The bytes of data that it can hold, or None if unlimited.")
      .def_prop_ro(
          "ram_capacity", [](const MemoryInfo& memory) { return to_optional_size(memory.ram_capacity); },
          "The limit on the memory demands of a host's tasks, or None.")
      .def_prop_ro(
          "pstate_speeds",
          [](const MemoryInfo& memory) {
            std::vector<double> speeds;
            std::ranges::transform(memory.pstates, std::back_inserter(speeds), &PowerState::speed_factor);
            return speeds;
          },
          "By pstate: the host's speed relative to its initial pstate.");
  nb::class_<Handle<const Machine>>(module, "Machine", "The workers and memories of a run. Ids are integers.")
      .def_prop_ro("name", guard(+[](const Machine& machine) { return machine.name; }), "The name of the machine.")
      .def_prop_ro("workers", guard<const Machine>(&Machine::workers), "The workers.")
      .def_prop_ro("memories", guard<const Machine>(&Machine::memories), "The memories. Data start in memory 0.")
      .def_prop_ro("classes", guard<const Machine>(&Machine::classes),
                   "The classes of workers that differ only in their memory.")
      .def("get_worker_name", guard(+[](const Machine& machine, Worker worker) { return machine[worker].name; }),
           nb::arg("worker"), "Returns the name of `worker`.")
      .def("get_memory", guard<const Machine>(&Machine::memory), nb::arg("worker"),
           "Returns the memory in which `worker` computes.")
      .def("get_class", guard<const Machine>(&Machine::class_of), nb::arg("worker"), "Returns the class of `worker`.")
      .def("get_class_name",
           guard(+[](const Machine& machine, WorkerClass worker_class) { return machine[worker_class].name; }),
           nb::arg("worker_class"), "Returns the name of a class.")
      .def("get_kind", guard<const Machine>(&Machine::kind), nb::arg("worker"),
           "Returns whether `worker` is a CPU core or a GPU.")
      .def("get_lookahead", guard<const Machine>(&Machine::lookahead), nb::arg("worker"),
           "Returns how many tasks can be committed to `worker` at once.")
      .def("get_ram", guard<const Machine>(&Machine::ram), nb::arg("memory"),
           "Returns the RAM of the node of `memory`.")
      .def("count_workers", guard<const Machine>(&Machine::count), nb::arg("kind"),
           "Returns the number of workers of a kind.")
      .def("get_memory_info", guard(+[](const Machine& machine, Memory memory) { return machine[memory]; }),
           nb::arg("memory"), "Describes `memory`.");
}

} // namespace schedlab::python
