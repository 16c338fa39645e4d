#include "sched/engine/settings_table.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/support/json.hpp"
#include "sched/support/text.hpp"
#include "traces/check.hpp"
#include "traces/format/record_stream.hpp"
#include "traces/format/stored_names.hpp"

#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <ranges>
#include <set>
#include <unordered_map>

namespace schedlab {
namespace {

constexpr std::uint64_t max_stored_integer = std::uint64_t{1} << 63U;

template <class Enum> Enum parse_enum(const RecordView& record, RecordView::Key key, const std::string& text) {
  const auto& names = stored_names<Enum>;
  const auto* found = std::ranges::find(names, to_lower_case(text));
  if (found == names.end()) {
    record.reject(key, format_unknown_name("value", text, {names.begin(), names.end()}));
  }
  return static_cast<Enum>(found - names.begin());
}

template <class Value> void read_member(const JsonView& object, std::string_view key, Value& value) {
  const auto member = object.find(key);
  if (!member) {
    return;
  }
  if constexpr (std::is_same_v<Value, std::string>) {
    value = member->text();
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    std::ranges::transform(member->items(), std::back_inserter(value), &JsonView::text);
  } else {
    value = member->flag();
  }
}

void read_run(const JsonView& object, Trace& trace) {
  RunInfo& run = trace.run;
  run.status = object["status"].text();
  trace.makespan = run.status == "ok" || object.find("makespan") ? object["makespan"].number() : 0;
  read_member(object, "backend", run.backend);
  read_member(object, "workload", run.workload);
  read_member(object, "machine", run.machine);
  read_member(object, "policy", run.policy);
  run.settings = settings_from_json(object);
  read_member(object, "verified", run.verified);
  read_member(object, "stand_ins", run.stand_ins);
  read_member(object, "extrapolated", run.extrapolated);
  // Version 0.2.0 lacks the key. Its replays took recorded durations, and show that in one of two ways.
  const auto mentions_recording = [](const std::string& assumption) {
    return assumption.starts_with("durations come from a trace");
  };
  run.modelled_durations =
      !run.policy.starts_with("replay(") && std::ranges::none_of(run.extrapolated, mentions_recording);
  read_member(object, "modelled_durations", run.modelled_durations);
  if (const auto tasks = object.find("tasks")) {
    trace.stated_task_count = tasks->integer();
  }
  const auto read_energy = [&](std::string_view key) {
    const auto member = object.find(key);
    return member ? std::optional(member->number()) : std::nullopt;
  };
  trace.energy = {read_energy("host_energy"), read_energy("gpu_energy"), read_energy("link_energy")};
  const std::optional<Joules> sum = trace.energy.get_total();
  const std::optional<Joules> total = read_energy("energy");
  trace.energy.is_incomplete = sum && !total;
  constexpr double max_relative_error = 1e-9;
  if (sum && total && std::abs(*sum - *total) > max_relative_error * *sum) {
    object["energy"].reject(
        fmt::format("{} is not the sum of host_energy, gpu_energy and link_energy ({})", *total, *sum));
  }
}

void read_recorded_workers(const JsonView& list, Trace& trace) {
  if (!list.json().is_array()) {
    list.reject("expected a list of worker indices");
  }
  for (const Json& worker : list.json()) {
    if (!worker.is_null() && (!worker.is_number_unsigned() || worker.get<std::uint64_t>() >= trace.workers.size())) {
      list.reject(fmt::format("item {} ({}) is not the index of a worker; there are {}", trace.recorded_workers.size(),
                              worker.dump(), trace.workers.size()));
    }
    trace.recorded_workers.push_back(worker.is_null() ? no_worker : Worker{worker.get<std::uint32_t>()});
  }
}

KernelInfo read_kernel(const RecordView& record) {
  const auto costs = record.numbers("costs");
  KernelInfo kernel{.name = record.text("name"),
                    .source = parse_enum<CostSource>(record, "source", record.text("source")),
                    .model = record.text("model", ""),
                    .size = record.has("size") ? record.integer("size", max_stored_integer) : 0,
                    .flops = record.number("flops", 0),
                    .on_cpu = record.flag("on_cpu", true),
                    .on_cuda = record.flag("on_cuda", true),
                    .gpu_speedup = record.number("gpu_speedup", 1),
                    .costs = {costs.begin(), costs.end()}};
  if (const auto negative = std::ranges::find_if(costs, [](double cost) { return cost < 0; });
      negative != costs.end()) {
    record.reject("costs", fmt::format("cost {} is negative", *negative));
  }
  return kernel;
}

TraceMemory read_memory(const RecordView& record) {
  const auto read_capacity = [&](RecordView::Key key) {
    return record.has(key) ? record.integer(key, max_stored_integer) : unlimited;
  };
  return {record.text("name"), read_capacity("capacity"), read_capacity("ram_capacity"),
          record.optional_id<Memory>("host")};
}

JobInfo read_job(const RecordView& record) {
  return {record.text("name"), record.number("release_time", 0), record.text("user", ""),
          record.number("requested_time", never)};
}

TaskRecord read_execution(const RecordView& record) {
  const Seconds end = record.number("end", -1);
  return {.ready = record.number("ready", -1),
          .committed = record.number("committed", -1),
          .reserved = record.number("reserved", -1),
          .launched = record.number("launched", -1),
          .start = record.number("start", -1),
          .end = end,
          .worker = record.optional_id<Worker>("worker"),
          .order = record.optional_id<std::uint32_t>("order"),
          .noticed = record.number("noticed", end)};
}

std::vector<Worker> read_helpers(const RecordView& record, Worker worker) {
  std::vector<Worker> workers = record.ids<Worker>("workers");
  if (!workers.empty()) {
    if (workers.front() != worker) {
      record.reject("workers", fmt::format(R"(begins with {}, which is not the value of "worker")", +workers.front()));
    }
    workers.erase(workers.begin());
  }
  return workers;
}

TaskDemand read_demand(const RecordView& record) {
  const auto read_core_count = [&](RecordView::Key key) {
    return static_cast<std::uint32_t>(record.integer(key, max_task_cores));
  };
  TaskDemand demand;
  if (record.has("min_cores") || record.has("max_cores")) {
    demand = {read_core_count("min_cores"), read_core_count("max_cores"), true, record.number("serial_fraction", 0)};
  } else if (record.has("cores")) {
    demand.min_cores = read_core_count("cores");
    demand.max_cores = demand.min_cores;
  }
  demand.memory = record.has("memory") ? record.integer("memory", max_datum_bytes) : 0;
  return demand;
}

TraceAttempt read_attempt(const RecordView& record) {
  const std::string outcome = to_lower_case(record.text("outcome"));
  if (outcome != "failed" && outcome != "recomputed") {
    record.reject("outcome", format_unknown_name("value", outcome, {"failed", "recomputed"}));
  }
  TaskRecord execution = read_execution(record);
  execution.worker = record.id<Worker>("worker"); // These three keys are required.
  execution.start = record.number("start");
  execution.end = record.number("end");
  return {{record.id<Task>("task"), execution, outcome == "failed", read_helpers(record, execution.worker)},
          record.ids<Datum>("reads"),
          record.ids<Datum>("writes"),
          record.text("reason", "")};
}

Outage read_outage(const RecordView& record) {
  return {record.id<Worker>("worker"), record.number("down"), record.number("up", never)};
}

ReplicaRecord read_replica_change(const RecordView& record) {
  return {record.id<Datum>("data"), record.id<Memory>("memory"), record.number("time")};
}

PstateChange read_pstate_change(const RecordView& record) {
  return {record.number("time"), record.id<Memory>("memory"), record.id<std::uint32_t>("pstate")};
}

PowerStep read_power_step(const RecordView& record) { return {record.number("time"), record.number("watts")}; }

TraceWorker read_worker(const RecordView& record) {
  return {record.text("name"), to_lower_case(record.text("kind")), record.id<Memory>("memory")};
}

TraceDatum read_datum(const RecordView& record) {
  return {{record.text("name"), record.integer("bytes", max_datum_bytes), record.optional_id<Memory>("home"),
           record.number("delay", -1), record.optional_id<Kernel>("merge")},
          record.optional_id<Datum>("origin"),
          record.optional_id<Worker>("worker")};
}

TransferRecord read_transfer(const RecordView& record) {
  return {record.id<Datum>("data"),      record.id<Memory>("from"),
          record.id<Memory>("to"),       parse_enum<TransferCause>(record, "cause", record.text("cause", "demand")),
          record.number("start", -1),    record.number("end", -1),
          record.number("requested", -1)};
}

EvictionRecord read_eviction(const RecordView& record) {
  return {record.id<Datum>("data"), record.id<Memory>("memory"), record.number("time"),
          record.flag("discarded", false)};
}

HostAccess read_host_access(const RecordView& record) {
  return {record.id<Datum>("data"), record.flag("writes", false), record.number("time")};
}

Decision read_decision(const RecordView& record) {
  return {record.integer("call", max_stored_integer), parse_enum<Decision::Kind>(record, "do", record.text("do")),
          record.optional_id<std::uint32_t>("what"), record.optional_id<std::uint32_t>("where"),
          record.number("time", 0)};
}

class TraceReader {
public:
  Trace read(const std::filesystem::path& file) {
    const std::string origin = file.string();
    try {
      stream_records(file, [this](const std::string& name) { return make_section(name); });
      resolve_kernels();
    } catch (const InputError& error) {
      // A wrong format or a newer version is the likelier cause, so it is reported first.
      if (header_.contains("format") && header_.contains("version")) {
        JsonView(header_, origin).check_format_version(trace_format, trace_version);
      }
      throw InputError(fmt::format("{}: {}", origin, error.what()));
    }
    const JsonView root(header_, origin);
    root.check_format_version(trace_format, trace_version);
    for (const char* required_key : {"memories", "workers", "data", "tasks"}) {
      if (!list_names_.contains(required_key)) {
        root.reject(fmt::format("the key \"{}\" is missing", required_key));
      }
    }
    read_run(root["run"], trace_);
    read_member(root, "processors", trace_.processors);
    if (const auto workers = root.find("recorded_workers")) {
      read_recorded_workers(*workers, trace_);
    }
    if (const auto busy_time = root.find("recorded_busy_time")) {
      trace_.recorded_busy_time = busy_time->number();
    }
    if (const auto machine = root.find("machine")) {
      trace_.machine = machine_from_json(machine->json(), origin + ": machine");
      for (auto&& [memory, info] : std::views::zip(trace_.memories, trace_.machine->memory_list)) {
        memory.host = info.host;
      }
    }
    return std::move(trace_);
  }

private:
  template <class Item, class Read>
  Section make_list_section(const std::string& name, std::vector<Item>& items, Read read_item,
                            std::size_t limit = max_edges) {
    list_names_.insert(name);
    return {.on_record = [&items, read_item, name, limit](const RecordView& record) {
      if (items.size() == limit) {
        throw InputError(fmt::format("{}: more than the limit of {} records", name, limit));
      }
      items.push_back(read_item(record));
    }};
  }

  Section make_section(const std::string& name) {
    static const std::set<std::string> header_keys{
        "format", "version", "run", "machine", "processors", "recorded_workers", "recorded_busy_time"};
    if (header_keys.contains(name)) {
      return {.on_value = [this, name](Json value) { header_[name] = std::move(value); }};
    }
    const auto task_reader = [this](const RecordView& record) { return read_task(record); };
    return name == "kernels"          ? make_list_section(name, trace_.kernels, read_kernel, max_tasks)
           : name == "memories"       ? make_list_section(name, trace_.memories, read_memory)
           : name == "workers"        ? make_list_section(name, trace_.workers, read_worker)
           : name == "data"           ? make_list_section(name, trace_.data, read_datum, max_data)
           : name == "tasks"          ? make_list_section(name, trace_.tasks, task_reader, max_tasks)
           : name == "jobs"           ? make_list_section(name, trace_.jobs, read_job, max_tasks)
           : name == "attempts"       ? make_list_section(name, trace_.attempts, read_attempt)
           : name == "outages"        ? make_list_section(name, trace_.outages, read_outage)
           : name == "lost_replicas"  ? make_list_section(name, trace_.lost_replicas, read_replica_change)
           : name == "reloads"        ? make_list_section(name, trace_.reloads, read_replica_change)
           : name == "pstate_changes" ? make_list_section(name, trace_.pstate_changes, read_pstate_change)
           : name == "power"          ? make_list_section(name, trace_.power, read_power_step)
           : name == "transfers"      ? make_list_section(name, trace_.transfers, read_transfer)
           : name == "evictions"      ? make_list_section(name, trace_.evictions, read_eviction)
           : name == "host_accesses"  ? make_list_section(name, trace_.host_accesses, read_host_access)
           : name == "decisions"      ? make_list_section(name, trace_.decisions, read_decision)
                                      : Section{};
  }

  TraceTask read_task(const RecordView& record) {
    TraceTask task;
    task.name = record.text("name");
    const auto [name_entry, is_new] = name_ids_.try_emplace(record.text("kernel"), kernel_names_.size());
    if (is_new) {
      kernel_names_.push_back(name_entry->first);
    }
    task_name_ids_.push_back(name_entry->second);
    task.kernel = record.optional_id<Kernel>("kernel_index");
    task.deps = record.ids<Task>("deps");
    task.reads = record.ids<Datum>("reads");
    task.writes = record.ids<Datum>("writes");
    static_cast<TaskRecord&>(task) = read_execution(record);
    read_details(record, task.worker);
    trace_.has_task_order &= task.order != no_index;
    task.priority = record.signed_number("priority", 0);
    task.scale = record.number("scale", 1);
    task.pinned = record.optional_id<Worker>("pinned");
    const auto indices = record.ids<std::int32_t>("indices", std::numeric_limits<std::int32_t>::max());
    if (indices.size() > task.indices.size()) {
      record.reject("indices", fmt::format("has {} items, and the limit is {}", indices.size(), task.indices.size()));
    }
    std::ranges::copy(indices, task.indices.begin());
    const auto modes = record.texts("modes");
    const auto operands = record.ids<Datum>("operands");
    if (modes.size() != operands.size()) {
      record.reject("modes", fmt::format("has {} items, and \"operands\" has {}", modes.size(), operands.size()));
    }
    for (std::size_t index = 0; index < modes.size(); ++index) {
      task.operands.push_back({operands[index], parse_enum<Mode>(record, "modes", modes[index])});
    }
    return task;
  }

  // Stores the details of the task that is being read, unless they are all defaults.
  void read_details(const RecordView& record, Worker worker) {
    TaskDetails details{read_demand(record), record.number("release_time", 0), record.optional_id<Job>("job"),
                        read_helpers(record, worker), record.text("reason", "")};
    if (details != TaskDetails()) {
      trace_.edit_details(static_cast<Task>(trace_.tasks.size())) = std::move(details);
    }
  }

  // Resolves each task's kernel name. The list "kernels" may follow the tasks, or be absent.
  void resolve_kernels() {
    trace_.has_costs = list_names_.contains("kernels");
    if (!trace_.has_costs) {
      for (const std::string& name : kernel_names_) {
        trace_.kernels.push_back({.name = name, .model = name});
      }
    }
    std::vector<Kernel> first_kernels(kernel_names_.size(), no_kernel);
    for (std::size_t index = trace_.kernels.size(); index-- > 0;) {
      if (const auto name_entry = name_ids_.find(trace_.kernels[index].name); name_entry != name_ids_.end()) {
        first_kernels[name_entry->second] = static_cast<Kernel>(index);
      }
    }
    for (std::size_t index = 0; index < trace_.tasks.size(); ++index) {
      Kernel& kernel = trace_.tasks[index].kernel;
      const std::string& name = kernel_names_[task_name_ids_[index]];
      if (kernel == no_kernel || !trace_.has_costs) {
        kernel = first_kernels[task_name_ids_[index]];
      }
      if (kernel >= trace_.kernels.size() || trace_.kernels[kernel].name != name) {
        throw InputError(fmt::format("tasks[{}].kernel: \"kernels\" has no kernel named {}", index, name));
      }
    }
  }

  Trace trace_;
  Json header_ = Json::object();
  std::set<std::string> list_names_;
  std::unordered_map<std::string, std::uint32_t> name_ids_;
  std::vector<std::string> kernel_names_;
  std::vector<std::uint32_t> task_name_ids_;
};

} // namespace

Trace read_unchecked_trace(const std::filesystem::path& file) { return TraceReader().read(file); }

Trace read_trace(const std::filesystem::path& file) {
  Trace trace = read_unchecked_trace(file);
  if (const Verdict verdict = check_references(trace); !verdict.is_legal()) {
    throw InputError(fmt::format("{}: {}", file.string(), verdict.violations.front().message));
  }
  return trace;
}

} // namespace schedlab
