#include "sched/support/installation.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats/yaml_document.hpp"
#include "sched/workload/readers/json_graph.hpp"
#include "sched/workload/readers/workflow_files.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

namespace schedlab {
namespace {

class PegasusYamlReader {
public:
  explicit PegasusYamlReader(const GraphFile& file) : graph_(file.name, CostSource::seconds, {"seconds"}) {}

  Workload read_workflow(const GraphFile& file) {
    static auto* const parse =
        load_module_function<decltype(schedlab_parse_yaml_file)>("yaml", "schedlab_parse_yaml_file");
    Json document;
    parse(file, document);
    const JsonView root(document, file.name);
    if (!document.is_object() || !root.find("pegasus") || !root.find("jobs")) {
      graph_.reject(fmt::format(R"(not a Pegasus 5 workflow, which has the keys "pegasus" and "jobs"; {})",
                                python_conversion_hint));
    }
    report_other_keys(graph_, root, "",
                      {"pegasus", "x-pegasus", "name", "jobs", "jobDependencies", "replicaCatalog",
                       "transformationCatalog", "siteCatalog", "hooks", "metadata", "profiles"});
    workflow_profiles_ = read_profiles(root);
    read_catalogs(root);
    for (const JsonView& job : root["jobs"].items()) {
      add_job(job);
    }
    for (const JsonView& entry : find_items(root, "jobDependencies")) {
      entry.reject_unknown_keys({"id", "children"});
      const Node parent = resolve_job(entry["id"]);
      for (const JsonView& child : find_items(entry, "children")) {
        graph_.add_edge(parent, resolve_job(child));
      }
    }
    graph_.add_count_note(subworkflow_count_, "sub-workflow", "not opened, each run as one task");
    files_.add_to_graph(graph_, file.options, true);
    return graph_.finish(file.rule);
  }

private:
  struct JobProfiles {
    std::optional<double> runtime;
    std::optional<double> cores;
    std::optional<double> memory; // In bytes.
  };

  static std::optional<double> find_number(const std::optional<JsonView>& object, std::string_view key) {
    const auto value = object ? object->find(key) : std::nullopt;
    if (!value) {
      return std::nullopt;
    }
    const std::string& text = value->text();
    try {
      return parse_number(trim_whitespace(text));
    } catch (const InputError& error) {
      value->reject(error.what());
    }
  }

  static std::string get_text(const JsonView& object, std::string_view key, const char* default_value) {
    const auto value = object.find(key);
    return value ? value->text() : default_value;
  }

  // Pegasus takes a missing version as 1.0.
  static std::string get_transformation_id(const JsonView& entry) {
    return fmt::format("{}::{}:{}", get_text(entry, "namespace", ""), get_text(entry, "name", ""),
                       get_text(entry, "version", "1.0"));
  }

  JobProfiles read_profiles(const JsonView& owner) {
    JobProfiles profiles;
    const auto spaces = owner.find("profiles");
    if (!spaces) {
      return profiles;
    }
    for (const auto& [space, entries] : spaces->members()) {
      if (entries.json().is_null() || to_lower_case(space) == "env") {
        continue;
      }
      for (const auto& [key, value] : entries.members()) {
        const std::string name = to_lower_case(fmt::format("{}::{}", space, key));
        if (name == "pegasus::runtime" || name == "pegasus::cores") {
          (name == "pegasus::runtime" ? profiles.runtime : profiles.cores) = find_number(entries, key);
        } else if (name == "pegasus::memory") {
          const bool has_unit = value.text().ends_with('B');
          profiles.memory = has_unit ? static_cast<double>(value.bytes()) : find_number(entries, key).value() * 0x1p20;
        } else {
          graph_.report_unused_attribute("profile " + name);
        }
      }
    }
    return profiles;
  }

  static std::optional<double> read_size(const JsonView& file) {
    return find_number(file, "size").or_else([&] { return find_number(file.find("metadata"), "size"); });
  }

  void read_catalogs(const JsonView& root) {
    if (const auto catalog = root.find("replicaCatalog")) {
      for (const JsonView& replica : find_items(*catalog, "replicas")) {
        if (const auto size = read_size(replica)) {
          files_.declare_size(replica["lfn"].text(), *size);
        }
      }
    }
    if (const auto catalog = root.find("transformationCatalog")) {
      for (const JsonView& transformation : find_items(*catalog, "transformations")) {
        transformations_[get_transformation_id(transformation)] = read_profiles(transformation);
        for (const JsonView& site : find_items(transformation, "sites")) {
          if (read_profiles(site).runtime) {
            graph_.report_unused_attribute("the runtime profile of a transformation's site");
          }
        }
      }
    }
  }

  // A job's profile overrides that of its transformation, which overrides the workflow's.
  JobProfiles resolve_profiles(const JsonView& job) {
    JobProfiles profiles = read_profiles(job);
    for (const JobProfiles& fallback : {transformations_[get_transformation_id(job)], workflow_profiles_}) {
      profiles = {profiles.runtime ? profiles.runtime : fallback.runtime,
                  profiles.cores ? profiles.cores : fallback.cores,
                  profiles.memory ? profiles.memory : fallback.memory};
    }
    return profiles;
  }

  void add_job(const JsonView& job) {
    const std::string id = job["id"].text();
    if (ids_.add(id) != graph_.size()) {
      job.reject(fmt::format("duplicate job id '{}'", id));
    }
    report_other_keys(graph_, job, "job ",
                      {"id", "type", "name", "namespace", "version", "file", "nodeLabel", "arguments", "stdin",
                       "stdout", "stderr", "uses", "profiles", "hooks", "metadata"});
    if (const auto metadata = job.find("metadata")) {
      report_other_keys(graph_, *metadata, "metadata ", {});
    }
    subworkflow_count_ += get_text(job, "type", "job") == "job" ? 0 : 1;
    const JobProfiles profiles = resolve_profiles(job);
    const Node node = graph_.add_node({id, graph_.get_or_add_kernel(get_text(job, "name", "job")), profiles.runtime});
    graph_.set_demand(node, profiles.cores, profiles.memory);
    for (const JsonView& use : find_items(job, "uses")) {
      add_use(node, use);
    }
  }

  void add_use(Node job, const JsonView& use) {
    report_other_keys(graph_, use, "uses ",
                      {"lfn", "type", "size", "metadata", "stageOut", "registerReplica", "optional", "bypass",
                       "forPlanning", "namespace", "version", "executable"});
    const std::string type = to_lower_case(use["type"].text());
    const bool is_read = type == "input" || type == "inout";
    const bool is_written = type == "output" || type == "inout" || type == "checkpoint";
    if (!is_read && !is_written) {
      use["type"].reject(format_unknown_name("type", type, {"input", "output", "inout", "checkpoint"}));
    }
    if (is_read) {
      files_.add_input(job, use["lfn"].text(), read_size(use));
    }
    if (is_written) {
      files_.add_output(job, use["lfn"].text(), read_size(use));
    }
  }

  Node resolve_job(const JsonView& id) const {
    const Node node = ids_.find(id.text());
    if (node == no_index) {
      id.reject(fmt::format("no job has the id '{}'", id.text()));
    }
    return node;
  }

  UnsortedGraph graph_;
  NameTable ids_; // The index of an id is its node.
  WorkflowFiles files_;
  JobProfiles workflow_profiles_;
  std::map<std::string, JobProfiles> transformations_;
  std::size_t subworkflow_count_ = 0;
};

} // namespace

Workload read_pegasus_yaml(const GraphFile& file) { return PegasusYamlReader(file).read_workflow(file); }

} // namespace schedlab
