#include "experiments/python/bindings/arrays.hpp"
#include "experiments/python/bindings/casters.hpp"
#include "traces/check.hpp"

namespace schedlab::python {

namespace {

// Builds the columns of a DataFrame with a row for each element of `rows`.
template <class Row> class Columns {
public:
  explicit Columns(const std::vector<Row>& rows) : rows_(rows) {}

  // no_task and its like become -1. Text and lists become Python lists.
  template <class Projection> Columns& add(const char* name, Projection projection) {
    using Value = std::decay_t<std::invoke_result_t<Projection, const Row&>>;
    if constexpr (std::is_arithmetic_v<Value> || Id<Value>) {
      using Element =
          std::conditional_t<std::is_floating_point_v<Value> || std::is_same_v<Value, bool>, Value, std::int64_t>;
      const Array<Element> array = make_array<Element>({rows_.size()});
      std::ranges::transform(rows_, array.elements, [&](const Row& row) {
        const Value value = std::invoke(projection, row);
        if constexpr (Id<Value>) {
          return value == no_index ? Element{-1} : Element{value};
        } else {
          return static_cast<Element>(value);
        }
      });
      columns_[name] = array.object;
    } else {
      nb::list values;
      for (const Row& row : rows_) {
        values.append(nb::cast(Value(std::invoke(projection, row))));
      }
      columns_[name] = values;
    }
    return *this;
  }

  // A stage that a failed run never reached becomes NaN.
  template <class Projection> Columns& add_time(const char* name, Projection projection) {
    return add(name, [&](const Row& row) {
      const Seconds time = std::invoke(projection, row);
      return time < 0 || time == never ? std::numeric_limits<double>::quiet_NaN() : time;
    });
  }

  nb::dict get_columns() const { return columns_; }

private:
  const std::vector<Row>& rows_;
  nb::dict columns_;
};

nb::dict tabulate_tasks(const Trace& trace) {
  const auto get_details = [&](const TraceTask& task) -> const TaskDetails& {
    return trace.get_details(Task(&task - trace.tasks.data()));
  };
  return Columns(trace.tasks)
      .add("name", &TraceTask::name)
      .add("kernel", [&](const TraceTask& task) { return trace.kernels[task.kernel].name; })
      .add("worker", &TraceTask::worker)
      .add_time("ready", &TraceTask::ready)
      .add_time("committed", &TraceTask::committed)
      .add_time("launched", &TraceTask::launched)
      .add_time("start", &TraceTask::start)
      .add_time("end", &TraceTask::end)
      .add("priority", &TraceTask::priority)
      .add("cores", [&](const TraceTask& task) { return get_details(task).helpers.size() + 1; })
      .add("job", [&](const TraceTask& task) { return get_details(task).job; })
      .add("release_time", [&](const TraceTask& task) { return get_details(task).release_time; })
      .add("reason", [&](const TraceTask& task) { return get_details(task).reason; })
      .add("predecessors", &TraceTask::deps)
      .get_columns();
}

nb::dict tabulate_executions(const Trace& trace) {
  using Row = std::pair<Worker, TaskExecution>;
  std::vector<Row> rows;
  for (const TaskExecution& execution : list_executions(trace)) {
    execution.visit_workers([&](Worker worker) { rows.emplace_back(worker, execution); });
  }
  return Columns(rows)
      .add("task", [](const Row& row) { return row.second.task; })
      .add("worker", &Row::first)
      .add("start", [](const Row& row) { return row.second.record->start; })
      .add("end", [](const Row& row) { return row.second.record->end; })
      .add("outcome", [](const Row& row) { return std::string(row.second.get_outcome()); })
      .get_columns();
}

nb::dict tabulate_transfers(const Trace& trace) {
  static constexpr std::array cause_names{"demand", "prefetch", "write_back"};
  return Columns(trace.transfers)
      .add("datum", &TransferRecord::datum)
      .add("bytes", [&](const TransferRecord& transfer) { return trace.data[transfer.datum].bytes; })
      .add("source", &TransferRecord::from)
      .add("destination", &TransferRecord::to)
      .add("cause",
           [](const TransferRecord& transfer) { return std::string(cause_names[std::to_underlying(transfer.cause)]); })
      .add("start", &TransferRecord::start)
      .add("end", &TransferRecord::end)
      .get_columns();
}

nb::dict tabulate_jobs(const Trace& trace) {
  const std::vector<Seconds> ends = compute_job_ends(trace);
  return Columns(trace.jobs)
      .add("name", &JobInfo::name)
      .add("user", &JobInfo::user)
      .add("release_time", &JobInfo::release_time)
      .add_time("end", [&](const JobInfo& job) { return ends[static_cast<std::size_t>(&job - trace.jobs.data())]; })
      .get_columns();
}

nb::dict tabulate_evictions(const Trace& trace) {
  return Columns(trace.evictions)
      .add("datum", &EvictionRecord::datum)
      .add("memory", &EvictionRecord::memory)
      .add("time", &EvictionRecord::time)
      .add("is_discarded", &EvictionRecord::discarded)
      .get_columns();
}

nb::dict tabulate_workers(const Trace& trace) {
  return Columns(trace.workers)
      .add("name", &TraceWorker::name)
      .add("kind", &TraceWorker::kind)
      .add("memory", &TraceWorker::memory)
      .get_columns();
}

nb::dict tabulate_memories(const Trace& trace) {
  return Columns(trace.memories)
      .add("name", &TraceMemory::name)
      .add("capacity", [](const TraceMemory& memory) { return to_optional_size(memory.capacity); })
      .get_columns();
}

nb::dict tabulate_data(const Trace& trace) {
  return Columns(trace.data).add("name", &TraceDatum::name).add("bytes", &TraceDatum::bytes).get_columns();
}

nb::dict tabulate_outages(const Trace& trace) {
  return Columns(trace.outages)
      .add("worker", &Outage::worker)
      .add("down", &Outage::down)
      .add_time("up", &Outage::up)
      .get_columns();
}

nb::dict tabulate_power(const Trace& trace) {
  return Columns(trace.power).add("time", &PowerStep::time).add("watts", &PowerStep::power).get_columns();
}

std::vector<std::pair<std::string, std::string>> list_violations(const Trace& trace) {
  std::vector<std::pair<std::string, std::string>> violations;
  std::ranges::transform(check_trace(trace).violations, std::back_inserter(violations), [](const Violation& violation) {
    return std::pair<std::string, std::string>(get_enum_name(violation.rule), violation.message);
  });
  return violations;
}

} // namespace

void bind_traces(nb::module_& module) {
  nb::class_<Trace>(module, "Trace")
      .def_ro("makespan", &Trace::makespan)
      .def_prop_ro("run",
                   [](const Trace& trace) {
                     const RunInfo& run = trace.run;
                     return std::map<std::string, std::string>{{"workload", run.workload},
                                                               {"machine", run.machine},
                                                               {"policy", run.policy},
                                                               {"backend", run.backend},
                                                               {"status", run.status}};
                   })
      .def("save", [](const Trace& trace, const std::string& file) { write_trace(trace, file); })
      .def("list_violations", &list_violations)
      .def("tabulate_tasks", &tabulate_tasks, nb::sig("def tabulate_tasks(self) -> dict[str, typing.Any]"))
      .def("tabulate_executions", &tabulate_executions,
           nb::sig("def tabulate_executions(self) -> dict[str, typing.Any]"))
      .def("tabulate_transfers", &tabulate_transfers, nb::sig("def tabulate_transfers(self) -> dict[str, typing.Any]"))
      .def("tabulate_evictions", &tabulate_evictions, nb::sig("def tabulate_evictions(self) -> dict[str, typing.Any]"))
      .def("tabulate_jobs", &tabulate_jobs, nb::sig("def tabulate_jobs(self) -> dict[str, typing.Any]"))
      .def("tabulate_outages", &tabulate_outages, nb::sig("def tabulate_outages(self) -> dict[str, typing.Any]"))
      .def("tabulate_power", &tabulate_power, nb::sig("def tabulate_power(self) -> dict[str, typing.Any]"))
      .def("tabulate_workers", &tabulate_workers, nb::sig("def tabulate_workers(self) -> dict[str, typing.Any]"))
      .def("tabulate_memories", &tabulate_memories, nb::sig("def tabulate_memories(self) -> dict[str, typing.Any]"))
      .def("tabulate_data", &tabulate_data, nb::sig("def tabulate_data(self) -> dict[str, typing.Any]"));
  module.def("read_trace", [](const std::string& file) { return read_trace(file); });
}

} // namespace schedlab::python
