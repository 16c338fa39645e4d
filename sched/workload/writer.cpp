#include "sched/workload/writer.hpp"

#include "sched/support/files.hpp"
#include "sched/support/json.hpp"
#include "sched/support/unique_names.hpp"
#include "sched/workload/readers/formats/schedlab_graph.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace schedlab {
namespace {

// A file of a few million tasks would need gigabytes as one document, so each list item is serialized on its own.
class GraphWriter {
public:
  explicit GraphWriter(const Workload& workload)
      : graph_(workload.graph), has_costs_(!workload.lacks_costs),
        kernel_names_(list_unique_names(graph_.kernels(), [&](Kernel kernel) { return graph_[kernel].name; })),
        datum_names_(list_unique_names(graph_.data(), [&](Datum datum) { return graph_[datum].name; })),
        task_names_(list_unique_names(graph_.tasks(), [&](Task task) { return graph_.name(task); })),
        is_kernel_used_(graph_.kernels().size()) {
    for (const Task task : graph_.tasks()) {
      is_kernel_used_[graph_.kernel(task)] = true;
    }
    for (const Datum datum : graph_.data()) {
      if (graph_[datum].merge != no_kernel) {
        is_kernel_used_[graph_[datum].merge] = true;
      }
    }
  }

  std::string format_graph() {
    text_ = serialize({{"format", "schedlab-graph"}, {"version", graph_format_version}, {"dependencies", "explicit"}});
    text_.pop_back();
    write_processors();
    begin_list("kernels");
    for (const Kernel kernel : graph_.kernels()) {
      if (is_kernel_used_[kernel]) {
        write_item(describe_kernel(kernel));
      }
    }
    text_ += ']';
    begin_list("data");
    for (const Datum datum : graph_.data()) {
      write_item(describe_datum(datum));
    }
    text_ += ']';
    begin_list("tasks");
    for (const Task task : graph_.tasks()) {
      if (const Job job = graph_.get_job(task); job != no_job && task == *graph_.get_tasks(job).begin()) {
        write_item({{"job", describe_job(graph_[job])}});
      }
      write_item(describe_task(task));
    }
    text_ += "]}\n";
    return std::move(text_);
  }

private:
  template <class Id> static std::vector<std::string> list_unique_names(IdRange<Id> ids, const auto& get_name) {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const Id id : ids) {
      names.push_back(get_name(id));
    }
    return make_names_unique(std::move(names));
  }

  static std::string serialize(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

  void begin_list(std::string_view key) { text_.append(",\n\"").append(key).append("\":["); }
  void write_item(const Json& item) { text_.append(text_.back() == '[' ? "\n " : ",\n ").append(serialize(item)); }

  // An infinite cost or rate is serialized as null.
  void write_processors() {
    const std::vector<std::string>& processors = graph_.processors();
    if (!processors.empty()) {
      text_.append(",\n\"processors\":").append(serialize(processors));
    }
    if (const std::vector<double>& rates = graph_.get_processor_rates(); !rates.empty()) {
      begin_list("processor_rates");
      for (std::size_t first = 0; first < rates.size(); first += processors.size()) {
        write_item(std::span(rates).subspan(first, processors.size()));
      }
      text_ += ']';
    }
  }

  Json describe_kernel(Kernel id) const {
    const KernelInfo& kernel = graph_[id];
    Json entry{{"name", kernel_names_[id]}};
    if (kernel.source == CostSource::matrix) {
      entry["costs"] = kernel.costs;
      return entry;
    }
    if (kernel.source == CostSource::model) {
      entry["model"] = kernel.model;
      entry["size"] = kernel.size;
    } else {
      entry["unit"] = kernel.source == CostSource::flops ? "flop" : "seconds";
      if (kernel.on_cuda) {
        entry["gpu_speedup"] = kernel.gpu_speedup;
      }
    }
    if (kernel.flops > 0) {
      entry["flops"] = kernel.flops;
    }
    entry["on"] = !kernel.on_cuda ? "cpu" : kernel.on_cpu ? "any" : "cuda";
    return entry;
  }

  Json describe_datum(Datum id) const {
    const DatumInfo& datum = graph_[id];
    Json entry{{"name", datum_names_[id]}, {"bytes", datum.bytes}};
    if (datum.delay >= 0) {
      entry["delay"] = datum.delay;
    }
    if (datum.home != Memory{0}) {
      entry["home"] = datum.home == no_memory ? Json("none") : Json(+datum.home);
    }
    if (datum.merge != no_kernel) {
      entry["merge"] = kernel_names_[datum.merge];
    }
    return entry;
  }

  static Json describe_job(const JobInfo& job) {
    Json entry{{"name", job.name}, {"release_time", job.release_time}};
    if (!job.user.empty()) {
      entry["user"] = job.user;
    }
    if (job.requested_time != never) {
      entry["requested_time"] = job.requested_time;
    }
    return entry;
  }

  Json describe_task(Task task) const {
    Json entry{{"name", task_names_[task]}, {"kernel", kernel_names_[graph_.kernel(task)]}};
    const CostSource source = graph_[graph_.kernel(task)].source;
    if (has_costs_ && (source == CostSource::seconds || source == CostSource::flops || graph_.scale(task) != 1)) {
      entry["cost"] = graph_.scale(task);
    }
    if (graph_.priority(task) != 0) {
      entry["priority"] = graph_.priority(task);
    }
    if (graph_.pinned(task) != no_worker) {
      entry["worker"] = +graph_.pinned(task);
    }
    add_demand(task, entry);
    for (const Task predecessor : graph_.predecessors(task)) {
      entry["after"].push_back(task_names_[predecessor]);
    }
    add_operands(graph_.accesses(task), entry);
    return entry;
  }

  void add_demand(Task task, Json& entry) const {
    const TaskDemand& demand = graph_.get_demand(task);
    if (demand.is_moldable) {
      entry["cores"] = {{"min", demand.min_cores}, {"max", demand.max_cores}};
      entry["serial_fraction"] = demand.serial_fraction;
    } else if (demand.max_cores > 1) {
      entry["cores"] = demand.max_cores;
    }
    if (demand.memory > 0) {
      entry["memory"] = demand.memory;
    }
    const Job job = graph_.get_job(task);
    if (graph_.get_release_time(task) > (job == no_job ? 0 : graph_[job].release_time)) {
      entry["release_time"] = graph_.get_release_time(task);
    }
  }

  void add_operands(std::span<const Access> accesses, Json& entry) const {
    std::vector<std::size_t> order(accesses.size());
    std::size_t listed_count = 0;
    for (const auto& [key, mode] : mode_keys) {
      for (std::size_t index = 0; index < accesses.size(); ++index) {
        if (accesses[index].mode == mode) {
          entry[std::string(key)].push_back(datum_names_[accesses[index].datum]);
          order[index] = listed_count++;
        }
      }
    }
    if (!std::ranges::is_sorted(order)) {
      entry["operand_order"] = order;
    }
  }

  const Graph& graph_;
  bool has_costs_;
  std::vector<std::string> kernel_names_;
  std::vector<std::string> datum_names_;
  std::vector<std::string> task_names_;
  std::vector<bool> is_kernel_used_;
  std::string text_;
};

} // namespace

std::string format_workload(const Workload& workload) { return GraphWriter(workload).format_graph(); }

void save_workload(const Workload& workload, const std::filesystem::path& file) {
  write_file(file, format_workload(workload));
}

} // namespace schedlab
