#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/workflow_files.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace schedlab {
namespace {

// Returns the value of the first of `keys` that `object` has. Schema versions differ in their keys, and some files mix
// versions.
std::optional<JsonView> find_first_member(const JsonView& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (auto value = object.find(key)) {
      return value;
    }
  }
  return std::nullopt;
}

std::optional<double> find_signed_number(const JsonView& object, std::initializer_list<std::string_view> keys) {
  const auto value = find_first_member(object, keys);
  if (!value) {
    return std::nullopt;
  }
  return value->json().is_number() ? value->json().get<double>() : value->number();
}

void for_each_label(const JsonView& object, std::string_view key, const auto& visit) {
  if (const auto list = object.find(key)) {
    for (const JsonView& item : list->items()) {
      visit(read_json_id(item));
    }
  }
}

// Returns the task's program, or an empty string if it is a whole script, as Nextflow records.
std::string_view get_program_name(const JsonView& task) {
  constexpr std::size_t max_name_length = 64;
  const auto command = task.find("command");
  const auto program = command && command->json().is_object() ? command->find("program") : std::nullopt;
  const std::string_view text = program && program->json().is_string() ? program->text() : std::string_view();
  return text.size() <= max_name_length && text.find_first_of(" \t\n") == std::string_view::npos ? text : "";
}

// Returns "mProject" for "mProject_ID0000004".
std::string_view strip_numeric_suffix(std::string_view name) {
  std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  stem.remove_suffix(stem.ends_with("_ID") ? 3 : stem.ends_with('_') ? 1 : 0);
  return stem.empty() ? "task" : stem;
}

// Schemas up to 1.3 define `size` in KB, but the instances that Pegasus recorded hold bytes.
bool is_recorded_by_pegasus(const JsonView& root) {
  const auto system = find_first_member(root, {"wms", "runtimeSystem"});
  const auto name = system && system->json().is_object() ? system->find("name") : system;
  return name && name->json().is_string() && to_lower_case(name->text()).contains("pegasus");
}

class WfFormatReader {
public:
  explicit WfFormatReader(const GraphFile& file) : graph_(file.name, CostSource::seconds, {"seconds"}) {}

  void add_task(const JsonView& task) {
    const auto node = static_cast<Node>(entries_.size());
    Entry& entry = entries_.emplace_back();
    const auto id = task.find("id");
    entry.name = labels_.add(read_json_id(id ? task.find("name").value_or(*id) : task["name"]));
    entry.id = id ? labels_.add(read_json_id(*id)) : entry.name;
    entry.run = read_run(task);
    if (const auto type = task.find("type"); type && type->text() == "transfer" && !entry.run.runtime) {
      entry.transfer_bytes = find_signed_number(task, {"writtenBytes", "bytesWritten"}).value_or(0);
    }
    report_unknown_keys(task,
                        {"name", "id", "parents", "children", "inputFiles", "outputFiles", "files", "type", "category",
                         "command", "arguments", "runtimeInSeconds", "runtime", "coreCount", "cores", "memoryInBytes",
                         "memory"},
                        entry.transfer_bytes.has_value());
    for_each_label(task, "parents", [&](const std::string& other) { parents_.push_back({node, labels_.add(other)}); });
    for_each_label(task, "children",
                   [&](const std::string& other) { children_.push_back({node, labels_.add(other)}); });
    for_each_label(task, "inputFiles", [&](const std::string& name) { files_.add_input(node, name); });
    for_each_label(task, "outputFiles", [&](const std::string& name) { files_.add_output(node, name); });
    if (const auto files = task.find("files")) {
      for (const JsonView& use : files->items()) {
        add_use(node, use);
      }
    }
  }
  void add_file(const JsonView& file) {
    report_unknown_keys(file, {"id", "name", "sizeInBytes", "size"});
    if (const auto bytes = read_size(file)) {
      files_.declare_size(read_json_id(file["id"]), *bytes);
    }
  }
  void add_run(const JsonView& task) {
    report_unknown_keys(task, {"id", "name", "category", "command", "executedAt", "runtimeInSeconds", "runtime",
                               "coreCount", "cores", "memoryInBytes", "memory"});
    runs_.emplace_back(labels_.add(read_json_id(task["id"])), read_run(task));
  }

  Workload finish(const JsonView& root, bool refers_by_id, const GraphFile& file) {
    const JsonView workflow = root["workflow"];
    if (const JsonView execution = workflow.find("execution").value_or(workflow); execution.find("machines")) {
      graph_.report_unused_attribute("machines");
    }
    if (has_unitless_size_ && !is_recorded_by_pegasus(root) && !file.options.has("data_scale")) {
      graph_.add_note("the unit of the key \"size\" is ambiguous: schemas up to 1.3 define KB, but published instances "
                      "hold bytes. It is read as bytes; data_scale=1000 reads KB, and data_scale=1 confirms bytes");
    }
    index_labels();
    prefers_ids_ = refers_by_id || has_duplicate_names_;
    join_runs();
    for (const Entry& entry : entries_) {
      const std::string_view name = labels_[entry.name];
      const std::string_view program =
          entry.run.program == no_index ? strip_numeric_suffix(name) : programs_[entry.run.program];
      const Node node = graph_.add_node(
          {has_duplicate_names_ && !refers_by_id ? fmt::format("{}#{}", name, labels_[entry.id])
                                                 : std::string(labels_[refers_by_id ? entry.id : entry.name]),
           entry.transfer_bytes ? no_kernel : graph_.get_or_add_kernel(program), entry.run.runtime});
      graph_.set_demand(node, entry.run.cores, entry.run.memory);
    }
    add_edges();
    files_.add_to_graph(graph_, file.options, !graph_.has_edges());
    return graph_.finish(file.rule);
  }

private:
  static constexpr Node ambiguous_node = no_index - 1;

  struct Run {
    std::optional<double> runtime{};
    std::optional<double> cores{};
    std::uint32_t program = no_index;
    std::optional<double> memory{};
  };
  struct Entry {
    std::uint32_t name = 0;
    std::uint32_t id = 0;
    Run run;
    std::optional<double> transfer_bytes; // Set for a transfer entry of SimGrid's dialect, which is a dummy node.
  };
  struct Reference {
    Node from;
    std::uint32_t label;
  };

  void report_unknown_keys(const JsonView& object, std::initializer_list<std::string_view> known_keys,
                           bool is_transfer = false) {
    if (!object.json().is_object()) {
      return;
    }
    for (const auto& [key, value] : object.json().get_ref<const Json::object_t&>()) {
      if (!std::ranges::contains(known_keys, key) &&
          !(is_transfer && (key == "writtenBytes" || key == "bytesWritten"))) {
        graph_.report_unused_attribute(key);
      }
    }
  }

  std::optional<double> read_size(const JsonView& file) {
    if (const auto bytes = find_signed_number(file, {"sizeInBytes"})) {
      return bytes;
    }
    const auto size = find_signed_number(file, {"size"});
    has_unitless_size_ |= size.value_or(0) > 0;
    return size;
  }

  // The older key "memory" is in KB.
  static std::optional<double> read_memory(const JsonView& task) {
    return find_signed_number(task, {"memoryInBytes"}).or_else([&] {
      return find_signed_number(task, {"memory"}).transform([](double kilobytes) { return kilobytes * 1000; });
    });
  }

  Run read_run(const JsonView& task) {
    const auto category = task.find("category");
    const std::string_view program = category ? category->text() : get_program_name(task);
    return {find_signed_number(task, {"runtimeInSeconds", "runtime"}), find_signed_number(task, {"coreCount", "cores"}),
            program.empty() ? no_index : programs_.add(program), read_memory(task)};
  }

  void add_use(Node task, const JsonView& use) {
    std::string name = read_json_id(use["name"]);
    if (const auto path = use.find("path"); path && !path->text().empty()) {
      name.insert(0, path->text().ends_with('/') ? path->text() : path->text() + '/');
    }
    report_unknown_keys(use, {"link", "name", "id", "path", "sizeInBytes", "size"});
    const auto bytes = read_size(use);
    if (const std::string link = to_lower_case(use["link"].text()); link == "input") {
      files_.add_input(task, name, bytes);
    } else if (link == "output") {
      files_.add_output(task, name, bytes);
    } else {
      use["link"].reject(fmt::format("expected input or output, found '{}'", link));
    }
  }

  void index_labels() {
    nodes_by_name_.assign(labels_.size(), no_index);
    nodes_by_id_.assign(labels_.size(), no_index);
    for (Node node = 0; node < entries_.size(); ++node) {
      for (Node* slot : {&nodes_by_name_[entries_[node].name], &nodes_by_id_[entries_[node].id]}) {
        *slot = *slot == no_index ? node : ambiguous_node;
      }
      has_duplicate_names_ |= nodes_by_name_[entries_[node].name] == ambiguous_node;
    }
  }

  Node resolve_label(std::uint32_t label, std::string_view referrer) const {
    const Node first = (prefers_ids_ ? nodes_by_id_ : nodes_by_name_)[label];
    const Node node = first != no_index ? first : (prefers_ids_ ? nodes_by_name_ : nodes_by_id_)[label];
    if (node == no_index) {
      graph_.reject(fmt::format("{} refers to the unknown task '{}'", referrer, labels_[label]));
    }
    if (node == ambiguous_node) {
      graph_.reject(fmt::format("{} refers to '{}', which matches several tasks", referrer, labels_[label]));
    }
    return node;
  }

  void join_runs() {
    std::vector<bool> is_joined(entries_.size());
    for (const auto& [id, run] : std::exchange(runs_, {})) {
      const Node node = resolve_label(id, "the execution");
      if (is_joined[node]) {
        graph_.reject(fmt::format("the execution lists task '{}' twice", labels_[id]));
      }
      is_joined[node] = true;
      // Some files state these values in the specification, and the execution need not repeat them.
      Run& merged = entries_[node].run;
      merged = {run.runtime ? run.runtime : merged.runtime, run.cores ? run.cores : merged.cores,
                run.program != no_index ? run.program : merged.program, run.memory ? run.memory : merged.memory};
    }
  }

  void add_edges() {
    for (const auto& [child, label] : parents_) {
      add_edge(resolve_label(label, graph_[child].name), child);
    }
    for (const auto& [parent, label] : children_) {
      add_edge(parent, resolve_label(label, graph_[parent].name));
    }
    if (std::ranges::any_of(entries_, [](const Entry& entry) { return entry.transfer_bytes.has_value(); })) {
      graph_.add_note(
          "the file has SimGrid's transfer entries, taken as data; runtimes are read as seconds, where SimGrid "
          "reads flop: scale=1e-9 gives the times at 1 Gflop/s");
    }
  }

  void add_edge(Node from, Node to) {
    graph_.add_edge(from, to);
    if (const auto bytes = entries_[to].transfer_bytes) {
      files_.add_output(from, graph_[to].name, bytes);
    }
    if (const auto bytes = entries_[from].transfer_bytes) {
      files_.add_input(to, graph_[from].name, bytes);
    }
  }

  UnsortedGraph graph_;
  WorkflowFiles files_;
  NameTable labels_; // The task names and ids.
  NameTable programs_;
  std::vector<Entry> entries_;
  std::vector<std::pair<std::uint32_t, Run>> runs_;
  std::vector<Reference> parents_;
  std::vector<Reference> children_;
  std::vector<Node> nodes_by_name_;
  std::vector<Node> nodes_by_id_;
  bool has_duplicate_names_ = false;
  bool prefers_ids_ = false;
  bool has_unitless_size_ = false;
};

} // namespace

// The file's structure selects the dialect, not its stated schema version. Unknown keys of tasks and files are
// reported.
Workload read_wfformat(const GraphFile& file) {
  WfFormatReader reader(file);
  const auto add_task = std::bind_front(&WfFormatReader::add_task, &reader);
  const Json document =
      stream_json(file.text, file.name,
                  {{{"workflow", "jobs"}, add_task},
                   {{"workflow", "tasks"}, add_task},
                   {{"workflow", "specification", "tasks"}, add_task},
                   {{"workflow", "specification", "files"}, std::bind_front(&WfFormatReader::add_file, &reader)},
                   {{"workflow", "execution", "tasks"}, std::bind_front(&WfFormatReader::add_run, &reader)}});
  const JsonView root(document, file.name);
  const JsonView workflow = root["workflow"];
  const auto specification = workflow.find("specification");
  if ((specification ? 1 : 0) + (workflow.find("jobs") ? 1 : 0) + (workflow.find("tasks") ? 1 : 0) != 1) {
    workflow.reject(R"(expected exactly one of "specification", "tasks" and "jobs")");
  }
  return reader.finish(root, specification.has_value(), file);
}

} // namespace schedlab
