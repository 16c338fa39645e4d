#include "experiments/python/bindings/bindings.hpp"
#include "experiments/python/bindings/handle.hpp"

#include <schedlab/planner.hpp>

namespace schedlab::python {

namespace {

using Values = const std::vector<double>&;

// An edge that does not refer to its Dataflow.
struct DataflowEdge {
  std::optional<Task> source;
  Task target;
  Seconds mean_time;
  std::vector<Datum> data;
};

std::vector<DataflowEdge> copy_edges(const Dataflow& flow, std::span<const Dataflow::Edge> edges) {
  std::vector<DataflowEdge> copies;
  copies.reserve(edges.size());
  for (const Dataflow::Edge& edge : edges) {
    copies.push_back({to_optional(edge.from), edge.to, edge.mean, to_vector(flow.data(edge))});
  }
  return copies;
}

std::span<const double> check_values(Values values, std::size_t count, const char* name) {
  if (values.size() != count) {
    throw nb::value_error(fmt::format("expected {} {}, but got {}", count, name, values.size()).c_str());
  }
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    throw nb::value_error(fmt::format("the {} contain NaN", name).c_str());
  }
  return values;
}

std::span<const double> check_task_values(const Dataflow& flow, Values values) {
  return check_values(values, flow.context().graph().tasks().size(), "values by task");
}

Slot find_slot(const Planner& planner, Task task, Worker worker) {
  const Context& context = planner.flow().context();
  if (!context.can_run(task, worker)) {
    throw nb::value_error(
        fmt::format("task {} cannot run on worker {}", context.graph().name(task), context.machine()[worker].name)
            .c_str());
  }
  return planner.slot_on(task, worker);
}

void place_task(const Handle<Planner>& self, Task task, const Slot& slot) {
  Planner& planner = self.get(task, slot.worker);
  const std::string name = self.scope->graph->name(task);
  if (planner[task].worker != no_worker) {
    throw nb::value_error(fmt::format("task {} is already placed", name).c_str());
  }
  if (!(slot.start >= 0 && slot.end >= slot.start && slot.end != never) || !planner.is_idle(slot)) {
    throw nb::value_error(fmt::format("task {}: worker {} is not idle from {} to {}", name,
                                      (*self.scope->machine)[slot.worker].name, slot.start, slot.end)
                              .c_str());
  }
  if (planner.has_demand(task)) {
    const Slot feasible = planner.find_slot(task, {&slot.worker, 1}, true, slot.start);
    if (feasible.start != slot.start || feasible.end != slot.end) {
      throw nb::value_error(
          fmt::format("task {} needs cores or RAM, so its slot must come from the planner", name).c_str());
    }
  }
  planner.place(task, slot);
}

void bind_dataflow(nb::module_& module) {
  nb::class_<DataflowEdge>(module, "Edge", "A dependency with its data. `source` is None for an initial value.")
      .def_ro("source", &DataflowEdge::source)
      .def_ro("target", &DataflowEdge::target)
      .def_ro("mean_time", &DataflowEdge::mean_time)
      .def_ro("data", &DataflowEdge::data);
  using Self = Handle<const Dataflow>;
  nb::class_<Self>(module, "Dataflow", "The task graph of the list-scheduling literature, whose edges carry data.")
      .def(
          "__init__",
          [](Self* self, const Handle<Context>& context) {
            new (self)
                Self{std::make_shared<Dataflow>(context.get()), context.scope, context.get().graph().tasks().size()};
          },
          nb::arg("context"))
      .def("get_in_edges", guard(+[](const Dataflow& flow, Task task) { return copy_edges(flow, flow.into(task)); }),
           nb::arg("task"), "Returns the incoming edges by ascending source, with those of initial values last.")
      .def("get_out_edges", guard(+[](const Dataflow& flow, Task task) { return copy_edges(flow, flow.out_of(task)); }),
           nb::arg("task"), "Returns the outgoing edges by ascending target.")
      .def("estimate_edge", guard(+[](const Dataflow& flow, Task source, Task target, Memory from, Memory to) {
             const auto edge = std::ranges::find(flow.into(target), source, &Dataflow::Edge::from);
             return edge == flow.into(target).end() ? 0 : flow.cost(*edge, from, to);
           }),
           nb::arg("source"), nb::arg("target"), nb::arg("source_memory"), nb::arg("target_memory"),
           "Returns the uncontended time to transfer the data of an edge, or 0 if there is none.")
      .def("estimate_write_back", guard(+[](const Dataflow& flow, Task task, Memory memory) {
             return flow.get_write_backs().estimate_time(task, memory);
           }),
           nb::arg("task"), nb::arg("memory"),
           "Returns the time to write back the final outputs of `task`, if the makespan includes it.")
      .def("compute_upward_ranks", guard(+[](const Dataflow& flow, Values costs) {
             return upward_ranks(flow, check_task_values(flow, costs));
           }),
           nb::arg("costs"),
           "Returns, by task, the longest path from the task's start to an exit, with mean transfer times.")
      .def("compute_downward_ranks", guard(+[](const Dataflow& flow, Values costs) {
             return downward_ranks(flow, check_task_values(flow, costs));
           }),
           nb::arg("costs"), "Returns, by task, the longest path from an entry to the task's start.")
      .def("compute_static_levels", guard(+[](const Dataflow& flow, Values costs) {
             return static_levels(flow.context().graph(), check_task_values(flow, costs));
           }),
           nb::arg("costs"), "Returns the upward ranks with zero-cost edges.")
      .def("sort_by_priority", guard(+[](const Dataflow& flow, Values priorities) {
             return priority_order(flow, check_task_values(flow, priorities));
           }),
           nb::arg("priorities"),
           "Returns the topological order that always selects the ready task with the highest priority.");
  module.def("compute_mean_costs", guard(+[](Context& context) { return mean_costs(context); }), nb::arg("context"),
             "Returns, by task, the mean estimate over the workers that can run it.");
  module.def("compute_median_costs", guard(+[](Context& context) { return median_costs(context); }), nb::arg("context"),
             "Returns, by task, the median estimate over the workers that can run it.");
}

void bind_task_queue(nb::module_& module) {
  using Self = Handle<TaskQueue>;
  nb::class_<Self>(module, "TaskQueue", "Ready tasks by descending priority, and FIFO within a priority.")
      .def(
          "__init__",
          [](Self* self, const Handle<Context>& context) {
            new (self) Self{std::make_shared<TaskQueue>(context.get()), context.scope};
          },
          nb::arg("context"))
      .def("__len__", guard<TaskQueue>(&TaskQueue::size))
      .def("push", guard(+[](TaskQueue& queue, Task task, double priority) {
             check_values({priority}, 1, "priorities");
             queue.push(task, priority);
           }),
           nb::arg("task"), nb::arg("priority") = 0.0, "Adds a task.")
      .def("peek_runnable_on", guard<TaskQueue>(&TaskQueue::peek_runnable_on), nb::arg("worker"),
           "Returns the first task that `worker` can run.")
      .def("pop_runnable_on", guard<TaskQueue>(&TaskQueue::pop_runnable_on), nb::arg("worker"),
           "Removes and returns that task.")
      .def("peek_last_runnable_on", guard<TaskQueue>(&TaskQueue::peek_last_runnable_on), nb::arg("worker"),
           "Returns the last task that `worker` can run.")
      .def("pop_last_runnable_on", guard<TaskQueue>(&TaskQueue::pop_last_runnable_on), nb::arg("worker"),
           "Removes and returns that task.");
}

// Each call of `make_plan` receives a context that may last only for that call.
Handle<Policy> make_python_static_policy(const Handle<Context>& context,
                                         std::function<Plan(Handle<Context>)> make_plan) {
  const auto plan_job = [context, function = std::move(make_plan)](Context& job_context) {
    if (&job_context == context.object.get()) {
      return function(context);
    }
    const auto scope = std::make_shared<Scope>(&job_context.graph(), &job_context.machine());
    const std::unique_ptr<Scope, void (*)(Scope*)> closer(scope.get(), [](Scope* open) { open->graph = nullptr; });
    return function(borrow_context(job_context, scope));
  };
  return {make_static_policy(context.get(), plan_job, CoreAllocation::mcpa), context.scope};
}

void bind_plans(nb::module_& module) {
  nb::enum_<Prefetch>(module, "Prefetch", "When the data of a plan are transferred.")
      .value("NONE", Prefetch::none)
      .value("AHEAD", Prefetch::ahead)
      .value("TIMED", Prefetch::timed);

  const nb::class_<Handle<Policy>> native_policy(module, "NativePolicy");
  module.def("make_static_policy", &make_python_static_policy);
  module.def("follow_plan", [](const Handle<Context>& context, Plan plan, Prefetch prefetch) {
    return Handle<Policy>{std::make_shared<PlanFollower>(context.get(), std::move(plan), prefetch), context.scope};
  });
  module.def(
      "plan_by_pairs",
      [](const Handle<Context>& context, decltype(PairRule::cost) cost, decltype(PairRule::urgency) urgency,
         bool drains_ready_set) {
        return plan_by_pairs(context.get(), {.cost = std::move(cost),
                                             .urgency = std::move(urgency),
                                             .uses_second = true,
                                             .drains_ready_set = drains_ready_set});
      },
      nb::arg("context"), nb::arg("cost"), nb::arg("urgency"), nb::arg("drains_ready_set") = false,
      "Plans like min-min: it repeatedly appends the most urgent ready task at its slot of least cost(slot).\n\n"
      "urgency(task, best, second) returns a pair, from the costs of the task's two best slots.");
}

} // namespace

void bind_planner(nb::module_& module) {
  bind_dataflow(module);
  bind_task_queue(module);
  nb::class_<Slot>(module, "Slot", "A time interval on a worker.")
      .def(nb::init<Worker, Seconds, Seconds>(), nb::arg("worker"), nb::arg("start"), nb::arg("end"))
      .def_ro("worker", &Slot::worker)
      .def_ro("start", &Slot::start)
      .def_ro("end", &Slot::end)
      .def("__repr__",
           [](const Slot& slot) { return fmt::format("Slot({}, {}, {})", +slot.worker, slot.start, slot.end); });
  bind_plans(module);
  using Self = Handle<Planner>;
  nb::class_<Self>(module, "Planner", "Builds a plan task by task, with uncontended transfers and unlimited memory.")
      .def(
          "__init__",
          [](Self* self, const Handle<Context>& context) {
            new (self)
                Self{std::make_shared<Planner>(context.get()), context.scope, context.get().graph().tasks().size()};
          },
          nb::arg("context"))
      .def_prop_ro(
          "flow", [](const Self& self) { return self.share(self.get().flow()); }, "The graph with its transfer times.")
      .def("get_slot", guard(+[](Planner& planner, Task task) {
             return planner[task].worker == no_worker ? std::nullopt : std::optional(planner[task]);
           }),
           nb::arg("task"), "Returns the slot of `task`, or None until it is placed.")
      .def("get_last_end", guard<Planner>(&Planner::last_end), nb::arg("worker"),
           "Returns the end of the last slot of `worker`.")
      .def("get_data_ready_time", guard<Planner>(&Planner::data_ready), nb::arg("task"), nb::arg("memory"),
           "Returns when the inputs from the placed predecessors would be in `memory`.")
      .def("find_slot",
           guard(+[](Planner& planner, Task task, Worker worker) { return find_slot(planner, task, worker); }),
           nb::arg("task"), nb::arg("worker"),
           "Returns the earliest slot for `task` on `worker`, which may be in an idle gap.")
      .def("find_earliest_finish",
           guard(+[](Planner& planner, Task task, const std::optional<std::vector<double>>& penalties) {
             const std::size_t count = planner.flow().context().machine().workers().size();
             return planner.earliest_finish(task, penalties ? check_values(*penalties, count, "penalties by worker")
                                                            : std::span<const double>());
           }),
           nb::arg("task"), nb::arg("penalties") = nb::none(),
           "Returns the slot with the least end plus penalty. Ties go to the lowest worker.")
      .def("place_task", &place_task, nb::arg("task"), nb::arg("slot"), "Assigns an idle slot to `task`.")
      .def("set_checkpoint", guard<Planner>(&Planner::remember), "Marks the state to which undo_placements() returns.")
      .def("undo_placements", guard<Planner>(&Planner::undo), "Reverts the placements since set_checkpoint().")
      .def("get_plan", guard<Planner>(&Planner::plan),
           "Returns, by worker, the placed tasks in the order of their starts.");
}

} // namespace schedlab::python
