#pragma once

#include "sched/support/json.hpp"
#include "sched/workload/readers/cost_rule.hpp"
#include "sched/workload/workload.hpp"

namespace schedlab {

// A file that is only inspected may be ambiguous in ways that a run rejects.
enum class ReadPurpose : std::uint8_t { inspect, run };

struct GraphFile {
  std::string name;
  std::string text;
  CostRule rule;
  Options options;
  ReadPurpose purpose;
  std::uint64_t seed = 1;
};

struct GraphFormat {
  std::string_view name;
  std::string_view description;
  std::vector<std::string_view> extensions;
  std::string_view json_key; // A top-level key that identifies this JSON format.
  Workload (*read)(const GraphFile& file);
  std::vector<std::string_view> specific_keys{}; // The workload keys that only some formats take.
  // A top-level key that identifies this format in a document without the `json_key` of any format.
  std::string_view fallback_json_key{};
};

// The end of the message that refuses a file in an unknown format.
inline constexpr std::string_view python_conversion_hint =
    R"(to convert another format, load it into a networkx.DiGraph in Python and call )"
    R"(schedlab.Workload.from_networkx(graph, cost="weight", edge_time="weight").save("graph.json"))";

const std::vector<GraphFormat>& get_graph_formats();
// Returns all keys that a workload file takes.
std::vector<Parameter> list_graph_file_parameters();

// Reads the file that `spec` names. The key `format`, or else the file extension, selects the format.
Workload read_workload(const Spec& spec, ReadPurpose purpose, std::uint64_t seed = 1);

// Returns the value of the key `arrival_scale`.
double parse_arrival_scale(const Options& options);
// Reads the keys "name", "release_time", "user" and "requested_time", which are all optional.
JobInfo read_job_info(const JsonView& job);

Workload read_cost_matrix(const GraphFile& file);
Workload read_dax(const GraphFile& file);
Workload read_dot(const GraphFile& file);
Workload read_jobs(const GraphFile& file);
Workload read_node_link(const GraphFile& file);
Workload read_pegasus_yaml(const GraphFile& file);
Workload read_saga(const GraphFile& file);
Workload read_schedlab_graph(const GraphFile& file);
Workload read_starpu_tasks(const GraphFile& file);
Workload read_stg(const GraphFile& file);
Workload read_swf(const GraphFile& file);
Workload read_wfformat(const GraphFile& file);

} // namespace schedlab
