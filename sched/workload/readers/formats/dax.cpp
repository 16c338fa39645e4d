#include "sched/support/text.hpp"
#include "sched/support/xml.hpp"
#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/workflow_files.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace schedlab {
namespace {

using NameList = std::initializer_list<std::string_view>;

// The Pegasus profiles of a job or an executable that are read.
struct Profiles {
  std::optional<double> runtime;
  std::optional<double> cores;
  std::optional<double> memory; // In MiB.
};

class DaxReader {
public:
  explicit DaxReader(const GraphFile& file)
      : xml_(file.text, file.name), graph_(file.name, CostSource::seconds, {"seconds"}) {}

  Workload read(const GraphFile& file) {
    if (const std::string_view root_tag = XmlFile::get_local_name(xml_.root()); root_tag != "adag") {
      xml_.reject(xml_.root(), root_tag == "platform"
                                   ? "the file is a SimGrid platform; pass it to --machine"
                                   : fmt::format("a DAX workflow starts with <adag>, not <{}>", root_tag));
    }
    read_catalogs();
    std::size_t subworkflow_count = 0;
    for (const auto element : xml_.root()) {
      if (const std::string_view tag = XmlFile::get_local_name(element); tag == "job" || tag == "dax" || tag == "dag") {
        add_job(element);
        subworkflow_count += tag == "job" ? 0 : 1;
      } else if (element.type() == pugi::node_element &&
                 !std::ranges::contains(NameList{"child", "executable", "file", "filename", "invoke", "metadata"},
                                        tag)) {
        graph_.report_unused_attribute(fmt::format("<{}>", tag));
      }
    }
    for (const auto element : xml_.root()) {
      if (XmlFile::get_local_name(element) == "child") {
        add_edges(element);
      }
    }
    graph_.add_count_note(subworkflow_count, "sub-workflow", "not opened, each run as one task");
    xml_.release();
    files_.add_to_graph(graph_, file.options, true); // Pegasus infers edges from files by default since version 4.4.
    return graph_.finish(file.rule);
  }

private:
  std::optional<double> find_number(pugi::xml_node element, const char* attribute) const {
    return element.attribute(attribute) ? std::optional(xml_.number(element, attribute)) : std::nullopt;
  }

  // Parses the text of a <profile> or <metadata> element.
  double parse_content(pugi::xml_node element) const {
    try {
      return parse_number(trim_whitespace(element.text().get()));
    } catch (const InputError& error) {
      xml_.reject(element, fmt::format("{} {}: {}", XmlFile::get_local_name(element), element.attribute("key").value(),
                                       error.what()));
    }
  }

  void report_unused_attributes(pugi::xml_node element, NameList known_names) {
    for (const auto attribute : element.attributes()) {
      if (!std::ranges::contains(known_names, std::string_view(attribute.name()))) {
        graph_.report_unused_attribute(fmt::format("{} {}", XmlFile::get_local_name(element), attribute.name()));
      }
    }
  }

  // Returns `preferred` if it has a value, and then reports a different `fallback` as not used.
  std::optional<double> select_value(std::optional<double> preferred, std::optional<double> fallback,
                                     std::string_view fallback_name) {
    if (preferred && fallback && preferred != fallback) {
      graph_.report_unused_attribute(fallback_name);
    }
    return preferred ? preferred : fallback;
  }

  Profiles read_profiles(pugi::xml_node owner) {
    Profiles profiles;
    for (const auto element : owner) {
      if (XmlFile::get_local_name(element) != "profile") {
        continue;
      }
      const std::string name = to_lower_case(
          fmt::format("{}::{}", element.attribute("namespace").value(), element.attribute("key").value()));
      if (name == "pegasus::runtime" || name == "pegasus::cores" || name == "pegasus::memory") {
        auto& value = name == "pegasus::runtime" ? profiles.runtime
                      : name == "pegasus::cores" ? profiles.cores
                                                 : profiles.memory;
        value = select_value(parse_content(element), value, "a repeated profile's earlier value");
      } else if (!name.starts_with("env::")) {
        graph_.report_unused_attribute("profile " + name);
      }
    }
    return profiles;
  }

  // Returns the `size` attribute of a <uses> or <file> element, or else its metadata of that name.
  std::optional<double> read_size(pugi::xml_node element) {
    std::optional<double> size = find_number(element, "size");
    for (const auto child : element) {
      if (XmlFile::get_local_name(child) == "metadata" && to_lower_case(child.attribute("key").value()) == "size") {
        size = select_value(size, parse_content(child), "metadata size where it contradicts the attribute");
      }
    }
    return size;
  }

  // Pegasus takes a missing version as 1.0.
  static std::string get_transformation_id(pugi::xml_node element) {
    return fmt::format("{}::{}:{}", element.attribute("namespace").value(), element.attribute("name").value(),
                       element.attribute("version").as_string("1.0"));
  }

  void read_catalogs() {
    for (const auto element : xml_.root()) {
      if (const std::string_view tag = XmlFile::get_local_name(element); tag == "executable") {
        const Profiles profiles = read_profiles(element);
        Profiles& known = executables_[get_transformation_id(element)];
        known = {select_value(known.runtime, profiles.runtime, "the runtime profile of a repeated executable"),
                 select_value(known.cores, profiles.cores, "the cores profile of a repeated executable"),
                 select_value(known.memory, profiles.memory, "the memory profile of a repeated executable")};
        for (const auto location : element) {
          if (XmlFile::get_local_name(location) == "pfn" && read_profiles(location).runtime) {
            graph_.report_unused_attribute("the runtime profile of a <pfn>");
          }
        }
      } else if (const auto size = tag == "file" ? read_size(element) : std::nullopt) {
        files_.declare_size(xml_.text(element, "name"), *size);
      }
    }
  }

  // An attribute overrides the job's profile, which overrides that of its executable.
  Profiles resolve_profiles(pugi::xml_node job) {
    Profiles profiles = read_profiles(job);
    profiles = {
        select_value(find_number(job, "runtime"), profiles.runtime, "a runtime profile that the attribute overrides"),
        select_value(find_number(job, "cores"), profiles.cores, "a cores profile that the attribute overrides"),
        profiles.memory};
    const auto executable = executables_.empty() ? executables_.end() : executables_.find(get_transformation_id(job));
    if (executable == executables_.end()) {
      return profiles;
    }
    return {select_value(profiles.runtime, executable->second.runtime, "an executable's runtime that a job overrides"),
            select_value(profiles.cores, executable->second.cores, "an executable's cores that a job overrides"),
            select_value(profiles.memory, executable->second.memory, "an executable's memory that a job overrides")};
  }

  void add_job(pugi::xml_node job) {
    const std::string_view id = xml_.text(job, "id");
    if (ids_.add(id) != graph_.size()) {
      xml_.reject(job, fmt::format("duplicate job id '{}'", id));
    }
    report_unused_attributes(job,
                             {"id", "name", "runtime", "namespace", "version", "cores", "level", "node-label", "file"});
    const Profiles profiles = resolve_profiles(job);
    const Node node = graph_.add_node(
        {std::string(id), graph_.get_or_add_kernel(job.attribute("name").as_string("job")), profiles.runtime});
    graph_.set_demand(node, profiles.cores,
                      profiles.memory.transform([](double mebibytes) { return mebibytes * 0x1p20; }));
    for (const auto element : job) {
      const std::string_view tag = XmlFile::get_local_name(element);
      if (tag == "uses") {
        add_use(node, element, "none");
      } else if (tag == "stdin" || tag == "stdout" || tag == "stderr") {
        if (!has_use(job, get_file_name(element))) {
          add_use(node, element, tag == "stdin" ? "input" : "output");
        }
      } else if (tag == "metadata") {
        graph_.report_unused_attribute(fmt::format("metadata {}", element.attribute("key").value()));
      } else if (element.type() == pugi::node_element && tag != "argument" && tag != "profile" && tag != "invoke") {
        graph_.report_unused_attribute(fmt::format("<{}>", tag));
      }
    }
  }

  std::string_view get_file_name(pugi::xml_node use) const {
    return xml_.text(use, use.attribute("file") ? "file" : "name");
  }

  bool has_use(pugi::xml_node job, std::string_view file_name) const {
    return std::ranges::any_of(job.children(), [&](pugi::xml_node element) {
      return XmlFile::get_local_name(element) == "uses" && get_file_name(element) == file_name;
    });
  }

  void add_use(Node job, pugi::xml_node use, const char* default_link) {
    report_unused_attributes(use, {"file", "name", "link", "size", "register", "optional", "type", "namespace",
                                   "version", "executable", "varname"});
    const std::string_view name = get_file_name(use);
    const std::string link = to_lower_case(use.attribute("link").as_string(default_link));
    const bool reads = link == "input" || link == "inout";
    const bool writes = link == "output" || link == "inout" || link == "checkpoint";
    if (!reads && !writes && link != "none") {
      xml_.reject(use, format_unknown_name("link", link, {"input", "output", "inout", "checkpoint", "none"}));
    }
    if (!reads && !writes) {
      graph_.report_unused_attribute("<uses> without a link");
      return;
    }
    const std::optional<double> size = read_size(use);
    if (reads) {
      files_.add_input(job, name, size);
    }
    if (writes) {
      files_.add_output(job, name, size);
    }
  }

  Node resolve_reference(pugi::xml_node element) const {
    const Node node = ids_.find(xml_.text(element, "ref"));
    if (node == no_index) {
      xml_.reject(element, fmt::format("no job has the id '{}'", xml_.text(element, "ref")));
    }
    return node;
  }

  void add_edges(pugi::xml_node child) {
    const Node to = resolve_reference(child);
    for (const auto parent : child) {
      if (XmlFile::get_local_name(parent) == "parent") {
        graph_.add_edge(resolve_reference(parent), to);
        report_unused_attributes(parent, {"ref", "edge-label"});
      } else if (parent.type() == pugi::node_element) {
        graph_.report_unused_attribute(fmt::format("<{}>", XmlFile::get_local_name(parent)));
      }
    }
  }

  XmlFile xml_;
  UnsortedGraph graph_;
  NameTable ids_; // The index of an id is its node.
  WorkflowFiles files_;
  std::map<std::string, Profiles> executables_;
};

} // namespace

Workload read_dax(const GraphFile& file) { return DaxReader(file).read(file); }

} // namespace schedlab
