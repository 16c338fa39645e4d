#include "sched/workload/readers/formats.hpp"

#include "sched/support/files.hpp"
#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/jobs/jobs_file.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

const GraphFormat& select_json_format(const GraphFile& file) {
  std::vector<std::string_view> all_keys;
  for (const auto member : {&GraphFormat::json_key, &GraphFormat::fallback_json_key}) {
    std::vector<std::string_view> keys;
    for (const GraphFormat& format : get_graph_formats()) {
      if (!(format.*member).empty() && !std::ranges::contains(keys, format.*member)) {
        keys.push_back(format.*member);
      }
    }
    if (const std::string key = find_first_key(file.text, file.name, keys); !key.empty()) {
      return key == "format" && is_jobs_document(file.text)
                 ? *std::ranges::find(get_graph_formats(), "jobs", &GraphFormat::name)
                 : *std::ranges::find(get_graph_formats(), key, member);
    }
    all_keys.insert(all_keys.end(), keys.begin(), keys.end());
  }
  throw InputError(fmt::format("{}: not a task graph: the document has none of the keys \"{}\"; {}", file.name,
                               fmt::join(all_keys, "\", \""), python_conversion_hint));
}

const GraphFormat& select_format(const GraphFile& file, const Options& options) {
  const auto& formats = get_graph_formats();
  std::vector<std::string> names;
  names.reserve(formats.size());
  for (const GraphFormat& format : formats) {
    names.emplace_back(format.name);
  }
  if (options.has("format")) {
    const auto match = std::ranges::find(formats, to_lower_case(options.text("format")), &GraphFormat::name);
    if (match == formats.end()) {
      options.reject("format", fmt::format("{}; {}", format_unknown_name("format", options.text("format"), names),
                                           python_conversion_hint));
    }
    return *match;
  }
  const std::string extension = to_lower_case(std::filesystem::path(file.name).extension().string());
  if (extension == ".json") {
    return select_json_format(file);
  }
  for (const GraphFormat& format : formats) {
    if (std::ranges::contains(format.extensions, extension)) {
      return format;
    }
  }
  if (extension == ".gz" || extension == ".zst" || extension == ".xz" || extension == ".bz2" || extension == ".zip") {
    throw InputError(fmt::format("{}: the file is compressed; decompress it first", file.name));
  }
  throw InputError(
      fmt::format("{0}: the file extension identifies no format; write {0}:format=NAME, with one of {1}; {2}",
                  file.name, fmt::join(names, ", "), python_conversion_hint));
}

} // namespace

const std::vector<GraphFormat>& get_graph_formats() {
  static const std::vector<GraphFormat> formats{
      {"schedlab", "schedlab's own JSON graph", {".json"}, "format", read_schedlab_graph},
      {"jobs",
       "Other workloads as jobs that arrive",
       {".json"},
       "format",
       read_jobs,
       {"arrival_scale", "count", "mean_interarrival", "seed"}},
      {"swf", "A job log in the Standard Workload Format", {".swf"}, "", read_swf, {"arrival_scale", "count"}},
      {"matrix", "A cost matrix, for the textbook machine", {".json"}, "processors", read_cost_matrix},
      {"wfformat", "A WfCommons workflow", {".json"}, "workflow", read_wfformat, {"file_edges"}},
      {"saga",
       "A SAGA or DAGBench instance, for the textbook machine",
       {".json"},
       "task_graph",
       read_saga,
       {},
       "dependencies"},
      {"node-link", "NetworkX's node-link JSON, with weights", {".json"}, "", read_node_link, {}, "nodes"},
      {"pegasus", "A Pegasus 5 workflow", {".yml", ".yaml"}, "", read_pegasus_yaml, {"file_edges"}},
      {"dax", "A Pegasus workflow", {".xml", ".dax"}, "", read_dax, {"file_edges"}},
      {"dot", "A DOT graph with sizes or weights", {".dot", ".gv"}, "", read_dot, {"data_nodes"}},
      {"stg", "A graph of the Standard Task Graph set", {".stg"}, "", read_stg},
      {"starpu", "StarPU's tasks.rec", {".rec"}, "", read_starpu_tasks}};
  return formats;
}

std::vector<Parameter> list_graph_file_parameters() {
  auto parameters = list_cost_parameters();
  parameters.push_back({"format", "", "the file's format, if its extension does not identify it"});
  parameters.push_back({"file_edges", "",
                        "Pegasus, WfFormat: whether to infer missing edges from a file's producer to its consumers; by "
                        "default true, but false for a WfFormat file that declares edges"});
  parameters.push_back(
      {"data_nodes", "", "DOT: the shapes of nodes that are channels or data, such as point+circle; or none"});
  parameters.insert(parameters.end(),
                    {{"arrival_scale", "1", "jobs, SWF: multiplies every release time"},
                     {"count", "", "jobs: the number of arrivals; SWF: reads only the first jobs"},
                     {"mean_interarrival", "", "jobs: the mean time between Poisson arrivals"},
                     {"seed", "", "jobs: seed of the arrivals and the generated jobs; defaults to the run's seed"}});
  return parameters;
}

double parse_arrival_scale(const Options& options) { return options.number("arrival_scale", 0, 1e30); }

JobInfo read_job_info(const JsonView& job) {
  return {.name = job.find("name") ? read_json_id(job["name"]) : "",
          .release_time = job.find("release_time") ? job["release_time"].seconds() : 0,
          .user = job.find("user") ? read_json_id(job["user"]) : "",
          .requested_time = job.find("requested_time") ? job["requested_time"].seconds() : never};
}

Workload read_workload(const Spec& spec, ReadPurpose purpose, std::uint64_t seed) {
  const Options options(spec, list_graph_file_parameters());
  const GraphFile file{spec.name, read_text(spec.name), CostRule::parse_file_options(options), options, purpose, seed};
  const GraphFormat& format = select_format(file, options);
  if (file.text.find('\0') != std::string::npos) {
    throw InputError(fmt::format("{}: the file contains a NUL byte, so it is not a text file", file.name));
  }
  Workload workload = format.read(file);
  for (const GraphFormat& other : get_graph_formats()) {
    for (const std::string_view key : other.specific_keys) {
      if (!std::ranges::contains(format.specific_keys, key)) {
        append_unused_keys(workload.unused_keys, options, {key}, fmt::format("the file's format is {}", format.name));
      }
    }
  }
  return workload;
}

} // namespace schedlab
