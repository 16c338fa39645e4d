#include "sched/engine/settings_table.hpp"
#include "sched/machine/machine_file.hpp"
#include "traces/format/json_output.hpp"
#include "traces/format/stored_names.hpp"

#include <nlohmann/json.hpp>

#include <unordered_set>

namespace schedlab {
namespace {

// Maps a time that a failed run never reached to `never`, which is written as null.
Seconds to_nullable_time(Seconds time) {
  if (time < 0) {
    return never;
  }
  return time;
}

std::string dump_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void write_run(TextOutput& out, const Trace& trace) {
  const RunInfo& run = trace.run;
  Json object{{"backend", run.backend}, {"workload", run.workload}, {"machine", run.machine},
              {"policy", run.policy},   {"status", run.status},     {"makespan", trace.makespan}};
  if (trace.stated_task_count) {
    object["tasks"] = *trace.stated_task_count;
  }
  settings_to_json(run.settings, object);
  if (run.verified) {
    object["verified"] = *run.verified;
  }
  if (run.backend == "sim") {
    object["modelled_durations"] = run.modelled_durations;
  }
  if (const Energy& energy = trace.energy; energy.hosts || energy.gpus || energy.links) {
    const auto to_json = [](const std::optional<Joules>& joules) { return joules ? Json(*joules) : Json(); };
    object["energy"] = to_json(energy.get_total());
    object["host_energy"] = to_json(energy.hosts);
    object["gpu_energy"] = to_json(energy.gpus);
    object["link_energy"] = to_json(energy.links);
  }
  object["stand_ins"] = run.stand_ins;
  object["extrapolated"] = run.extrapolated;
  out << dump_json(object);
}

void write_kernel(JsonObject& object, const KernelInfo& kernel) {
  object("name", kernel.name)("source", get_stored_name(kernel.source))("model", kernel.model, "")("size", kernel.size,
                                                                                                   0U);
  object("flops", kernel.flops, 0)("on_cpu", kernel.on_cpu, true)("on_cuda", kernel.on_cuda, true);
  object("gpu_speedup", kernel.gpu_speedup, 1)("costs", kernel.costs, std::vector<Seconds>{});
}

void write_datum(JsonObject& object, const TraceDatum& datum) {
  object("name", datum.name)("bytes", datum.bytes)("home", datum.home)("delay", to_nullable_time(datum.delay), never);
  object("merge", datum.merge, no_kernel)("origin", datum.origin, no_datum)("worker", datum.worker, no_worker);
}

void write_execution(JsonObject& object, const TaskRecord& record, std::span<const Worker> helpers, bool has_order) {
  object("worker", record.worker);
  if (!helpers.empty()) {
    std::vector<Worker> workers{record.worker};
    workers.insert(workers.end(), helpers.begin(), helpers.end());
    object("workers", workers);
  }
  object("ready", to_nullable_time(record.ready))("committed", to_nullable_time(record.committed));
  object("reserved", to_nullable_time(record.reserved))("launched", to_nullable_time(record.launched));
  object("start", to_nullable_time(record.start))("end", to_nullable_time(record.end));
  object("noticed", to_nullable_time(record.noticed < 0 ? record.end : record.noticed));
  if (has_order) {
    object("order", record.order);
  }
}

void write_details(JsonObject& object, const TaskDetails& details) {
  const TaskDemand& demand = details.demand;
  if (demand.is_moldable) {
    object("min_cores", demand.min_cores)("max_cores", demand.max_cores)("serial_fraction", demand.serial_fraction, 0);
  } else {
    object("cores", demand.min_cores, 1U);
  }
  object("memory", demand.memory, 0U)("release_time", details.release_time, 0)("job", details.job, no_job);
  object("reason", details.reason, "");
}

// Returns the oldest version of the format that can express `trace`.
int select_version(const Trace& trace) {
  const auto constrains_execution = [](const TaskDetails& details) {
    return details.demand != single_core_demand || details.release_time > 0;
  };
  const bool is_basic = trace.jobs.empty() && trace.attempts.empty() && trace.outages.empty() &&
                        trace.pstate_changes.empty() && std::ranges::none_of(trace.task_details, constrains_execution);
  return is_basic ? 1 : trace_version;
}

TextOutput& begin_section(TextOutput& out, std::string_view name) { return out << ",\n\"" << name << "\":"; }

// Omits the section if `items` is empty.
template <class Items, class WriteMembers>
void write_optional_section(TextOutput& out, std::string_view name, const Items& items, WriteMembers write_members) {
  if (!items.empty()) {
    write_records(begin_section(out, name), items, write_members);
  }
}

void write_failures(TextOutput& out, const Trace& trace) {
  write_optional_section(out, "attempts", trace.attempts, [&](JsonObject& object, const TraceAttempt& attempt) {
    object("task", attempt.task)("outcome", attempt.has_failed ? "failed" : "recomputed");
    object("reads", attempt.reads)("writes", attempt.writes);
    write_execution(object, attempt.record, attempt.helpers, trace.has_task_order);
    object("reason", attempt.reason, "");
  });
  write_optional_section(out, "outages", trace.outages, [](JsonObject& object, const Outage& outage) {
    object("worker", outage.worker)("down", outage.down)("up", outage.up);
  });
  const auto write_change = [](JsonObject& object, const ReplicaRecord& change) {
    object("data", change.datum)("memory", change.memory)("time", change.time);
  };
  write_optional_section(out, "lost_replicas", trace.lost_replicas, write_change);
  write_optional_section(out, "reloads", trace.reloads, write_change);
}

void write_power(TextOutput& out, const Trace& trace) {
  write_optional_section(out, "pstate_changes", trace.pstate_changes,
                         [](JsonObject& object, const PstateChange& change) {
                           object("time", change.time)("memory", change.memory)("pstate", change.pstate);
                         });
  write_optional_section(out, "power", trace.power, [](JsonObject& object, const PowerStep& step) {
    object("time", step.time)("watts", step.power);
  });
}

void write_tasks(TextOutput& out, const Trace& trace) {
  std::unordered_set<std::string_view> names;
  std::vector<bool> is_first_with_name;
  is_first_with_name.reserve(trace.kernels.size());
  for (const KernelInfo& kernel : trace.kernels) {
    is_first_with_name.push_back(names.insert(kernel.name).second);
  }
  write_records(out, trace.tasks, [&](JsonObject& object, const TraceTask& task) {
    object("name", task.name)("kernel", trace.kernels.at(task.kernel).name);
    if (!is_first_with_name[task.kernel]) {
      object("kernel_index", task.kernel);
    }
    object("deps", task.deps)("reads", task.reads)("writes", task.writes);
    const TaskDetails& details = trace.get_details(static_cast<Task>(&task - trace.tasks.data()));
    write_execution(object, task, details.helpers, trace.has_task_order);
    if (!trace.task_details.empty()) {
      write_details(object, details);
    }
    object("priority", task.priority, 0)("scale", task.scale, 1)("pinned", task.pinned, no_worker);
    const auto* last = std::ranges::find_if(task.indices, [](std::int32_t index) { return index < 0; });
    if (last != task.indices.begin()) {
      object("indices", std::span(task.indices.begin(), last));
    }
    if (!task.operands.empty()) {
      object("operands", project_list(task.operands, &Access::datum));
      object("modes", project_list(task.operands, [](const Access& access) { return get_stored_name(access.mode); }));
    }
  });
}

} // namespace

void write_trace(const Trace& trace, const std::filesystem::path& file) {
  TextOutput out(file);
  JsonObject{out}("format", trace_format)("version", select_version(trace));
  write_run(begin_section(out, "run"), trace);
  if (trace.machine) {
    begin_section(out, "machine") << dump_json(machine_to_json(*trace.machine));
  }
  if (!trace.processors.empty()) {
    write_json(begin_section(out, "processors"), trace.processors);
  }
  if (trace.has_costs) {
    write_records(begin_section(out, "kernels"), trace.kernels, write_kernel);
  }
  write_records(begin_section(out, "memories"), trace.memories, [&](JsonObject& object, const TraceMemory& memory) {
    object("name", memory.name)("capacity", memory.capacity, unlimited)("ram_capacity", memory.ram_capacity, unlimited);
    if (!trace.machine) { // Otherwise the machine states it.
      object("host", memory.host, no_memory);
    }
  });
  write_records(begin_section(out, "workers"), trace.workers, [](JsonObject& object, const TraceWorker& worker) {
    object("name", worker.name)("kind", worker.kind)("memory", worker.memory);
  });
  write_records(begin_section(out, "data"), trace.data, write_datum);
  write_optional_section(out, "jobs", trace.jobs, [](JsonObject& object, const JobInfo& job) {
    object("name", job.name)("release_time", job.release_time)("user", job.user, "");
    object("requested_time", job.requested_time, never);
  });
  write_tasks(begin_section(out, "tasks"), trace);
  write_failures(out, trace);
  write_power(out, trace);
  write_records(begin_section(out, "transfers"), trace.transfers,
                [](JsonObject& object, const TransferRecord& transfer) {
                  object("data", transfer.datum)("from", transfer.from)("to", transfer.to)(
                      "start", to_nullable_time(transfer.start));
                  object("end", to_nullable_time(transfer.end))("cause", get_stored_name(transfer.cause));
                  object("requested", to_nullable_time(transfer.requested), never);
                });
  write_records(begin_section(out, "evictions"), trace.evictions,
                [](JsonObject& object, const EvictionRecord& eviction) {
                  object("data", eviction.datum)("memory", eviction.memory)("time", eviction.time);
                  object("discarded", eviction.discarded, false);
                });
  write_optional_section(out, "host_accesses", trace.host_accesses, [](JsonObject& object, const HostAccess& access) {
    object("data", access.datum)("writes", access.writes)("time", access.time);
  });
  if (!trace.recorded_workers.empty()) {
    write_json(begin_section(out, "recorded_workers"), trace.recorded_workers);
  }
  if (trace.recorded_busy_time) {
    write_json(begin_section(out, "recorded_busy_time"), *trace.recorded_busy_time);
  }
  write_optional_section(out, "decisions", trace.decisions, [](JsonObject& object, const Decision& decision) {
    object("call", decision.call)("do", get_stored_name(decision.kind))("what", decision.what, no_index);
    object("where", decision.where, no_index)("time", decision.time, 0);
  });
  out << "}\n";
  out.commit();
}

} // namespace schedlab
