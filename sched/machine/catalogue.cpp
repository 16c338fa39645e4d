#include "sched/machine/catalogue.hpp"

#include "sched/machine/cluster.hpp"
#include "sched/machine/local_spec.hpp"
#include "sched/machine/machine_file.hpp"
#include "sched/machine/overrides.hpp"
#include "sched/machine/platform_loader.hpp"
#include "sched/machine/stream_default.hpp"
#include "sched/machine/textbook.hpp"
#include "sched/machine/unused_attributes.hpp"
#include "sched/machine/unused_keys.hpp"
#include "sched/support/files.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/json.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

std::map<std::string, fs::path> list_shipped_machines() {
  std::map<std::string, fs::path> files;
  std::error_code ignored_error;
  for (const auto& entry : fs::directory_iterator(get_data_directory() / "machines", ignored_error)) {
    if (entry.path().extension() == ".json") {
      files[entry.path().stem().string()] = entry.path();
    }
  }
  return files;
}

// Records the default reference speed as an assumption if it affects `graph`: a platform file does not state one.
void report_default_reference_speed(Machine& machine, const Graph& graph) {
  bool has_cost_in_seconds = false;
  for (const Task task : graph.tasks()) {
    has_cost_in_seconds |= graph[graph.kernel(task)].source == CostSource::seconds && graph.scale(task) > 0;
  }
  if (has_cost_in_seconds &&
      (machine.class_list.size() > 1 || machine.class_list[0].speed != machine.reference_speed)) {
    machine.extrapolated.emplace_back(
        "stated seconds are taken to hold on a core of 1 Gflop/s; reference_speed= sets another");
  }
}

// Returns the file of the shipped machine `name`, or else `name` as a path relative to `base_directory`.
fs::path resolve_machine_path(const std::string& name, const fs::path& base_directory = {}) {
  std::vector<std::string> names{"local", "textbook"};
  for (const auto& [shipped_name, file] : list_shipped_machines()) {
    if (shipped_name == to_lower_case(name)) {
      return file;
    }
    names.push_back(shipped_name);
  }
  if (std::error_code error;
      name.find_first_of("./") == std::string::npos && !fs::exists(base_directory / name, error)) {
    throw InputError(format_unknown_name("machine", name, names));
  }
  return base_directory / name;
}

Machine add_unused_attribute_notes(Machine machine) {
  machine.notes = find_unused_machine_attributes(machine);
  return machine;
}

// A machine file, which may be a cluster whose nodes are other machine files.
class MachineDocument {
public:
  explicit MachineDocument(fs::path file)
      : file_(std::move(file)), document_(parse_json(read_text(file_), file_.string())),
        root_(document_, file_.string()) {}

  Machine build_machine() const {
    return root_.find("nodes") ? build_cluster()
                               : add_unused_attribute_notes(machine_from_json(document_, file_.string()));
  }

  std::vector<fs::path> list_files() const {
    std::vector<fs::path> files{file_};
    if (const auto nodes = root_.find("nodes")) {
      for (const JsonView& entry : nodes->items()) {
        files.push_back(resolve_machine_path(Spec::parse(entry["machine"].text()).name, file_.parent_path()));
      }
    }
    return files;
  }

private:
  NodeGroup read_node_group(const JsonView& entry) const {
    entry.reject_unknown_keys({"machine", "count"});
    const std::string text = entry["machine"].text();
    const auto count = entry.find("count") ? entry["count"].integer(max_node_count) : 1;
    try {
      const Spec spec = Spec::parse(text);
      Machine node = apply_overrides(
          add_unused_attribute_notes(read_machine(resolve_machine_path(spec.name, file_.parent_path()))),
          Options(spec, list_override_parameters()));
      for (const UnusedKey& unused : find_disabled_machine_keys(spec, node)) {
        node.notes.push_back(fmt::format("key '{}' of node '{}' has no effect: {}", unused.key, text, unused.reason));
      }
      return {std::move(node), count};
    } catch (const InputError& error) {
      entry.reject(error.what());
    }
  }

  Machine build_cluster() const {
    root_.check_format_version("schedlab-machine", 1);
    root_.reject_unknown_keys({"format", "version", "name", "description", "nodes", "network"});
    const auto entries = root_["nodes"].items();
    if (entries.size() > max_node_count) {
      root_["nodes"].reject(
          fmt::format("the entry count ({}) is above the limit of {} nodes", entries.size(), max_node_count));
    }
    std::vector<NodeGroup> groups;
    groups.reserve(entries.size());
    for (const JsonView& entry : entries) {
      groups.push_back(read_node_group(entry));
    }
    const JsonView network = root_["network"];
    network.reject_unknown_keys({"bandwidth", "latency", "backbone"});
    const Interconnect interconnect{network["bandwidth"].bandwidth(), network["latency"].seconds(),
                                    network.find("backbone") ? network["backbone"].bandwidth() : never};
    const std::string name = root_["name"].text();
    Machine machine;
    try {
      machine = make_cluster(name, groups, interconnect);
    } catch (const InputError& error) {
      root_["nodes"].reject(error.what());
    }
    if (const auto description = root_.find("description")) {
      machine.description = description->text();
    }
    return machine;
  }

  fs::path file_;
  Json document_;
  JsonView root_;
};

} // namespace

std::vector<MachineKind> list_machine_kinds() {
  std::vector<MachineKind> kinds{{"local", "This machine's own cores and GPUs", list_local_parameters()},
                                 {"textbook",
                                  make_textbook_machine(Options({}, list_textbook_parameters()), {}).description,
                                  list_textbook_parameters()}};
  for (const auto& [name, file] : list_shipped_machines()) {
    kinds.push_back({name, MachineDocument(file).build_machine().description, list_override_parameters()});
  }
  return kinds;
}

Machine load_machine(const Spec& spec, const Graph& graph) {
  if (is_textbook_spec(spec)) {
    return make_textbook_machine(Options(spec, list_textbook_parameters()), graph);
  }
  const fs::path file = resolve_machine_path(spec.name);
  if (is_platform_file(file)) {
    const Options options(spec, list_platform_parameters());
    Machine machine = get_platform_loader().read_machine(file, options);
    if (!options.has("reference_speed")) {
      report_default_reference_speed(machine, graph);
    }
    return machine;
  }
  Machine machine = apply_overrides(MachineDocument(file).build_machine(), Options(spec, list_override_parameters()));
  if (defaults_to_one_stream(spec, graph)) {
    reduce_to_one_stream(machine);
  }
  get_platform_loader().attach_paths(machine);
  return machine;
}

std::vector<fs::path> list_machine_files(const Spec& spec) {
  if (is_textbook_spec(spec) || is_local(spec)) {
    return {};
  }
  const fs::path file = resolve_machine_path(spec.name);
  return is_platform_file(file) ? get_platform_loader().list_files(file) : MachineDocument(file).list_files();
}

} // namespace schedlab
