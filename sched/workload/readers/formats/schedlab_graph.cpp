#include "sched/workload/readers/formats/schedlab_graph.hpp"

#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/access_order.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/json_graph.hpp"

#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

std::uint32_t resolve_name(const NameTable& names, std::string_view kind, const JsonView& name) {
  const std::uint32_t index = names.find(name.text());
  if (index == no_index) {
    name.reject(format_unknown_name(kind, name.text(), names.list_names()));
  }
  return index;
}

void declare_name(NameTable& names, const JsonView& name) {
  if (const std::size_t next = names.size(); names.add(name.text()) != next) {
    name.reject(fmt::format("'{}' is declared twice", name.text()));
  }
}

// Runs `action`, and adds the file position of `location` to an InputError that it throws.
auto locate_errors(const JsonView& location, const auto& action) {
  try {
    return action();
  } catch (const InputError& error) {
    location.reject(error.what());
  }
}

TaskDemand read_task_demand(const JsonView& task) {
  const auto read_count = [](const JsonView& count) {
    return static_cast<std::uint32_t>(count.integer(max_task_cores));
  };
  TaskDemand demand;
  if (const auto cores = task.find("cores"); cores && cores->json().is_object()) {
    cores->reject_unknown_keys({"min", "max"});
    demand = {cores->find("min") ? read_count((*cores)["min"]) : 1, read_count((*cores)["max"]), true};
  } else if (cores) {
    demand = {read_count(*cores), read_count(*cores)};
  }
  if (const auto fraction = task.find("serial_fraction")) {
    if (!demand.is_moldable) {
      fraction->reject(R"(it applies only to a moldable task, whose "cores" are {"min": A, "max": B})");
    }
    demand.serial_fraction = fraction->number();
  }
  if (const auto memory = task.find("memory")) {
    demand.memory = memory->bytes();
  }
  return demand;
}

class SchedlabGraphReader {
public:
  explicit SchedlabGraphReader(const CostRule& rule) : rule_(rule) {}

  void read_header(const JsonView& root) {
    root.check_format_version("schedlab-graph", graph_format_version);
    root.reject_unknown_keys({"format", "version", "name", "description", "unit", "dependencies", "processors",
                              "processor_rates", "kernels", "data", "tasks"});
    cost_source_ = read_unit(root);
    if (const auto dependencies = root.find("dependencies")) {
      has_explicit_dependencies_ = dependencies->text() == "explicit";
      if (!has_explicit_dependencies_ && dependencies->text() != "inferred") {
        dependencies->reject(format_unknown_name("value", dependencies->text(), {"inferred", "explicit"}));
      }
    }
    std::vector<std::string> processors;
    for (const JsonView& name : find_items(root, "processors")) {
      processors.push_back(name.text());
    }
    builder_.set_processor_rates(read_processor_rates(root, processors.size()));
    builder_.set_processors(std::move(processors));
    for (const JsonView& kernel : find_items(root, "kernels")) {
      add_kernel(kernel);
    }
    declares_kernels_ = kernel_names_.size() > 0;
    // Both lists are streamed, so these calls only check that they are lists.
    find_items(root, "data");
    root["tasks"].items();
  }

  void add_datum(const JsonView& entry) {
    entry.reject_unknown_keys({"name", "bytes", "home", "delay", "merge"});
    declare_name(datum_names_, entry["name"]);
    DatumInfo datum{.name = entry["name"].text()};
    if (const auto delay = entry.find("delay")) {
      datum.delay = delay->seconds();
    }
    datum.bytes = datum.delay < 0 || entry.find("bytes") ? entry["bytes"].bytes() : 0;
    if (const auto home = entry.find("home")) {
      datum.home = home->json() == "none" ? no_memory : Memory(home->integer(no_index - 1));
    }
    const auto merge = entry.find("merge");
    if (merge) {
      datum.merge = kernel_ids_[resolve_name(kernel_names_, "kernel", *merge)];
      if (!kernel_costs_[datum.merge] && !has_explicit_dependencies_) {
        merge->reject(fmt::format("the merge kernel '{}' has no cost", merge->text()));
      }
    }
    datum_usages_.push_back({.is_nonzero = datum.bytes > 0 || datum.delay > 0});
    rule_.scale_datum(datum);
    const Datum id = locate_errors(entry, [&] { return builder_.add_datum(datum); });
    if (merge) {
      builder_.set_merge_scale(id, kernel_costs_[datum.merge].value_or(0) * rule_.scale);
    }
  }

  void add_task(const JsonView& entry) {
    if (const auto barrier = entry.find("barrier"); barrier && barrier->flag()) {
      entry.reject_unknown_keys({"barrier"});
      if (has_explicit_dependencies_) {
        barrier->reject(R"(a barrier infers edges, which "dependencies": "explicit" excludes)");
      }
      builder_.barrier();
      return;
    }
    if (const auto job = entry.find("job")) {
      entry.reject_unknown_keys({"job"});
      begin_job(*job);
      return;
    }
    entry.reject_unknown_keys({"name", "kernel", "cost", "priority", "cores", "serial_fraction", "memory",
                               "release_time", "worker", "after", "reads", "writes", "updates", "commutes", "reduces",
                               "scratch", "merges", "operand_order"});
    TaskSpec task{.kernel = resolve_kernel(entry), .indices = {static_cast<std::int32_t>(task_count_++), -1, -1}};
    task.scale = resolve_cost(entry, task.kernel) * rule_.scale;
    if (const auto priority = entry.find("priority")) {
      task.priority = priority->json().is_number() ? priority->json().get<double>() : priority->number();
    }
    if (const auto worker = entry.find("worker")) {
      task.pinned = Worker(worker->integer(no_index - 1));
    }
    task.demand = rule_.demands.apply(read_task_demand(entry));
    if (const auto release_time = entry.find("release_time")) {
      task.release_time = release_time->seconds();
    }
    after_.clear();
    for (const JsonView& name : find_items(entry, "after")) {
      after_.push_back(task_ids_[resolve_name(task_names_, "earlier task", name)]);
    }
    task.after = after_;
    accesses_.clear();
    for (const auto& [key, mode] : mode_keys) {
      for (const JsonView& name : find_items(entry, key)) {
        accesses_.push_back({Datum{resolve_name(datum_names_, "datum", name)}, mode});
        DatumUsage& usage = datum_usages_[accesses_.back().datum];
        usage.is_accessed = true;
        usage.is_reduced |= mode == Mode::reduce;
      }
    }
    if (const auto order = entry.find("operand_order")) {
      reorder_operands(*order);
    }
    if (const auto merges = entry.find("merges"); merges && (!has_explicit_dependencies_ || accesses_.size() != 1)) {
      merges->reject(R"(a merge task requires "dependencies": "explicit", and has exactly one operand)");
    }
    const auto name = entry.find("name");
    if (name) {
      declare_name(task_names_, *name);
      task.name = name->text();
    }
    const Task id = locate_errors(entry, [&] {
      return has_explicit_dependencies_ ? builder_.add_task_verbatim(task, accesses_)
                                        : builder_.add_task(task, accesses_);
    });
    if (name) {
      task_ids_.push_back(id);
    }
  }

  Workload finish(const JsonView& root, const std::string& origin) {
    if (task_count_ == 0) {
      root.reject("the graph has no tasks");
    }
    Workload workload{.graph = locate_errors(root, [&] { return builder_.finish(); }),
                      .lacks_costs = missing_cost_count_ == task_count_};
    if (workload.lacks_costs) {
      workload.unit.name = cost_source_ == CostSource::flops ? "flop" : "seconds";
    } else if (missing_cost_count_ > 0) {
      root.reject(fmt::format("{} of {} have no cost, the first at tasks[{}]; state one, or write default_cost=",
                              format_noun_count(missing_cost_count_, "task"), task_count_, first_missing_cost_index_));
    }
    if (has_explicit_dependencies_) {
      check_access_order(workload.graph, origin);
    }
    report_usage(root, workload);
    return workload;
  }

private:
  struct DatumUsage {
    bool is_nonzero = false; // The file states a size or a delay above 0.
    bool is_accessed = false;
    bool is_reduced = false;
  };

  // Reports the declarations that no task uses, and the workload keys that have no effect.
  void report_usage(const JsonView& root, Workload& workload) {
    const Graph& graph = workload.graph;
    CostUsage usage{.has_missing_cost = has_missing_cost_};
    std::vector<bool> is_kernel_used(graph.kernels().size());
    for (const Task task : graph.tasks()) {
      is_kernel_used[graph.kernel(task)] = true;
      usage.has_nonzero_cost |= graph.scale(task) > 0;
    }
    bool has_stated_kernel = false;
    for (const Kernel kernel : kernel_ids_) {
      has_stated_kernel |= is_kernel_used[kernel] && graph[kernel].source == cost_source_;
      if (!is_kernel_used[kernel]) {
        unused_attributes_.add("kernel " + graph[kernel].name);
      }
    }
    if (!has_stated_kernel && root.find("unit")) {
      unused_attributes_.add("unit");
    }
    bool has_time_only_datum = false;
    for (const Datum datum : graph.data()) {
      const DatumUsage& datum_usage = datum_usages_[datum];
      usage.has_nonzero_datum |= datum_usage.is_accessed && datum_usage.is_nonzero;
      has_time_only_datum |= datum_usage.is_accessed && graph[datum].delay > 0 && graph[datum].bytes == 0;
      if (!datum_usage.is_accessed) {
        unused_attributes_.add("datum " + graph[datum].name);
      } else if (graph[datum].merge != no_kernel && !datum_usage.is_reduced) {
        unused_attributes_.add("merge of datum " + graph[datum].name);
      }
    }
    if (has_time_only_datum && graph.processors().empty()) {
      workload.notes.emplace_back(time_only_data_note);
    }
    unused_attributes_.append_note(workload.notes);
    rule_.report_unused_keys(graph, usage, workload.unused_keys);
  }

  void begin_job(const JsonView& entry) {
    entry.reject_unknown_keys({"name", "release_time", "user", "requested_time"});
    JobInfo job = read_job_info(entry);
    if (job.name.empty()) {
      job.name = fmt::format("job{}", builder_.graph().jobs().size() + 1);
    }
    job.requested_time *= rule_.scale;
    locate_errors(entry, [&] { return builder_.begin_job(std::move(job)); });
  }

  void reorder_operands(const JsonView& order) {
    std::vector<Access> listed = std::exchange(accesses_, {});
    if (order.items().size() != listed.size()) {
      order.reject(fmt::format("expected one index for each of the task's {} operands", listed.size()));
    }
    for (const JsonView& index : order.items()) {
      accesses_.push_back(std::exchange(listed[index.integer(listed.size() - 1)], {no_datum, Mode::read}));
      if (accesses_.back().datum == no_datum) {
        index.reject("the index is given twice");
      }
    }
  }

  // Returns the source of the costs that `object` states, which is the graph's unless `object` has a unit.
  CostSource read_unit(const JsonView& object) const {
    const auto unit = object.find("unit");
    if (unit && unit->text() != "seconds" && unit->text() != "flop") {
      unit->reject(format_unknown_name("unit", unit->text(), {"seconds", "flop"}));
    }
    return !unit ? cost_source_ : unit->text() == "flop" ? CostSource::flops : CostSource::seconds;
  }

  static double parse_cost(const JsonView& cost, CostSource source) {
    return source == CostSource::seconds ? cost.seconds() : cost.number();
  }

  Kernel add_kernel(KernelInfo kernel, std::optional<double> cost) {
    rule_.speedups.apply(kernel);
    const Kernel id = builder_.add_kernel(std::move(kernel));
    kernel_costs_.resize(id + std::size_t{1});
    kernel_costs_[id] = cost;
    return id;
  }

  void add_kernel(const JsonView& entry) {
    entry.reject_unknown_keys({"name", "cost", "unit", "gpu_speedup", "model", "size", "flops", "costs", "on"});
    declare_name(kernel_names_, entry["name"]);
    KernelInfo kernel{.name = entry["name"].text(), .source = cost_source_, .on_cuda = false};
    std::optional<double> cost = 1;
    if (const auto model = entry.find("model")) {
      entry.reject_unknown_keys({"name", "model", "size", "flops", "on"});
      kernel = {kernel.name, CostSource::model, model->text(), entry["size"].integer()};
    } else if (const auto costs = entry.find("costs")) {
      entry.reject_unknown_keys({"name", "costs"});
      kernel.source = CostSource::matrix;
      kernel.costs = read_cost_row(*costs, &JsonView::seconds);
      if (kernel.costs.empty()) {
        costs->reject("the list must not be empty");
      }
      if (const std::size_t processor_count = builder_.graph().processors().size();
          kernel.costs.size() != processor_count) {
        costs->reject(fmt::format(R"(the number of costs ({}) must equal the number of "processors" ({}))",
                                  kernel.costs.size(), processor_count));
      }
    } else {
      entry.reject_unknown_keys({"name", "cost", "unit", "flops", "gpu_speedup", "on"});
      kernel.source = read_unit(entry);
      cost = entry.find("cost") ? std::optional(parse_cost(entry["cost"], kernel.source)) : std::nullopt;
      if (const auto speedup = entry.find("gpu_speedup")) {
        kernel.on_cuda = speedup->number() > 0;
        kernel.gpu_speedup = kernel.on_cuda ? speedup->number() : 1;
      }
    }
    kernel.flops = entry.find("flops") ? entry["flops"].number() : 0;
    if (const auto on = entry.find("on")) {
      kernel.on_cpu = on->text() == "cpu" || on->text() == "any";
      kernel.on_cuda = on->text() == "cuda" || on->text() == "any";
      if (!kernel.on_cpu && !kernel.on_cuda) {
        on->reject(format_unknown_name("worker kind", on->text(), {"cpu", "cuda", "any"}));
      }
      if (const auto speedup = entry.find("gpu_speedup"); speedup && kernel.on_cuda && speedup->number() == 0) {
        speedup->reject(fmt::format("0 makes the kernel CPU-only, which contradicts \"on\": \"{}\"", on->text()));
      } else if (speedup && !kernel.on_cuda && speedup->number() > 0) {
        unused_attributes_.add("gpu_speedup of the CPU-only kernel " + kernel.name);
      }
    }
    kernel_ids_.push_back(add_kernel(std::move(kernel), cost));
  }

  Kernel resolve_kernel(const JsonView& task) {
    const auto name = task.find("kernel");
    if (name && declares_kernels_) {
      return kernel_ids_[resolve_name(kernel_names_, "kernel", *name)];
    }
    const std::string_view text = name ? std::string_view(name->text()) : "task";
    const std::uint32_t index = kernel_names_.add(text);
    if (index == kernel_ids_.size()) {
      kernel_ids_.push_back(
          add_kernel({.name = std::string(text), .source = cost_source_, .on_cuda = false}, std::nullopt));
    }
    return kernel_ids_[index];
  }

  double resolve_cost(const JsonView& task, Kernel kernel) {
    if (const auto cost = task.find("cost")) {
      return parse_cost(*cost, builder_.graph()[kernel].source);
    }
    has_missing_cost_ |= !kernel_costs_[kernel];
    const auto cost = kernel_costs_[kernel] ? kernel_costs_[kernel] : rule_.default_cost;
    if (!cost && missing_cost_count_++ == 0) {
      first_missing_cost_index_ = task_count_ - 1;
    }
    return cost.value_or(0);
  }

  const CostRule& rule_;
  GraphBuilder builder_;
  CostSource cost_source_ = CostSource::seconds;
  NameTable kernel_names_;
  NameTable datum_names_;
  NameTable task_names_;
  std::vector<Kernel> kernel_ids_; // Indexed like the table of names.
  std::vector<std::optional<double>> kernel_costs_;
  std::vector<Task> task_ids_; // Indexed like the table of names.
  std::vector<Task> after_;
  std::vector<Access> accesses_;
  std::vector<DatumUsage> datum_usages_;
  UnusedAttributes unused_attributes_;
  bool has_missing_cost_ = false;
  bool declares_kernels_ = false;
  bool has_explicit_dependencies_ = false;
  std::size_t task_count_ = 0;
  std::size_t missing_cost_count_ = 0;
  std::size_t first_missing_cost_index_ = 0;
};

} // namespace

// Parses the text in three passes (header, data, tasks), because each part refers to the previous one and the keys of a
// JSON object may come in any order.
Workload read_schedlab_graph(const GraphFile& file) {
  SchedlabGraphReader reader(file.rule);
  const auto run_pass = [&](StreamedJsonArray data, StreamedJsonArray tasks) {
    data.keys = {"data"};
    tasks.keys = {"tasks"};
    return stream_json(file.text, file.name, {data, tasks});
  };
  const Json header = run_pass({}, {});
  const JsonView root(header, file.name);
  reader.read_header(root);
  if (root.find("data")) {
    run_pass({.on_item = std::bind_front(&SchedlabGraphReader::add_datum, &reader)}, {});
  }
  run_pass({}, {.on_item = std::bind_front(&SchedlabGraphReader::add_task, &reader)});
  return reader.finish(root, file.name);
}

} // namespace schedlab
