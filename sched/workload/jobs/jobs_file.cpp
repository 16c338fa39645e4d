#include "sched/workload/jobs/jobs_file.hpp"

#include "sched/support/files.hpp"
#include "sched/support/json_reader.hpp"
#include "sched/support/json_stream.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/readers/formats.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <unordered_map>

namespace schedlab {
namespace {

constexpr std::string_view jobs_format_name = "schedlab-jobs";

// Finds the top-level "format". It stops at a key under which another format has its tasks.
class JobsFormatDetector final : public JsonReader<JobsFormatDetector> {
public:
  template <class... Input> static bool detect_jobs_format(Input... input) {
    JobsFormatDetector detector;
    detector.parse(input...);
    return detector.is_jobs_format_;
  }

  template <class Value> void on_scalar(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      is_jobs_format_ |= is_at_format_ && value == jobs_format_name;
    }
  }
  bool on_key(const std::string& name) {
    const bool has_passed_format = std::exchange(is_at_format_, get_depth() == 1 && name == "format");
    return !has_passed_format && (get_depth() > 1 || (name != "tasks" && name != "data" && name != "workflow"));
  }
  static void on_open(Json::value_t /*type*/) {}
  static void on_close(Json::value_t /*type*/) {}
  // The reader of the file's format reports syntax errors.
  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) {
    return false;
  }

private:
  bool is_at_format_ = false;
  bool is_jobs_format_ = false;
};

Spec resolve_job_workload(const JsonView& workload, const std::filesystem::path& directory) {
  const std::string& text = workload.text();
  try {
    Spec spec = Spec::parse(text);
    const bool is_built_in = std::ranges::contains(get_workload_kinds(), to_lower_case(spec.name), &WorkloadKind::name);
    // A name that is neither built in nor a file stays as it is, so that the error suggests a built-in name.
    if (std::error_code ignored; !is_built_in && (spec.name.find_first_of("./") != std::string::npos ||
                                                  std::filesystem::exists(directory / spec.name, ignored))) {
      spec.name = (directory / spec.name).string();
    }
    return spec;
  } catch (const InputError& error) {
    workload.reject(error.what());
  }
}

JobsFile::Arrivals parse_arrivals(const JsonView& arrivals, std::size_t entry_count) {
  arrivals.reject_unknown_keys({"process", "mean_interarrival", "count", "scale"});
  const auto require_choice = [&](std::string_view key, const std::vector<std::string>& choices) {
    const std::string choice = to_lower_case(arrivals[key].text());
    if (!std::ranges::contains(choices, choice)) {
      arrivals[key].reject(format_unknown_name(key, choice, choices));
    }
    return choice;
  };
  require_choice("process", {"poisson"});
  const auto count = arrivals.find("count");
  if (count && count->integer(max_job_count) == 0) {
    count->reject("the count must be at least 1");
  }
  return {arrivals["mean_interarrival"].seconds(), count ? count->integer() : entry_count,
          arrivals.find("scale") && require_choice("scale", {"constant", "exponential"}) == "exponential"};
}

// Applies the keys `mean_interarrival` and `count`.
void apply_arrival_keys(JobsFile& file, const Options& options) {
  if (options.has("mean_interarrival")) {
    JobsFile::Arrivals arrivals = file.arrivals.value_or(JobsFile::Arrivals{.count = file.entries.size()});
    arrivals.mean_interarrival = options.seconds("mean_interarrival");
    file.arrivals = arrivals;
  }
  if (options.has("count") && file.arrivals) {
    file.arrivals->count = static_cast<std::size_t>(options.integer("count", 1, max_job_count));
  } else if (options.has("count")) {
    options.reject("count", "the file has no \"arrivals\"; add them, or the key mean_interarrival");
  }
}

} // namespace

bool is_jobs_document(std::string_view text) { return JobsFormatDetector::detect_jobs_format(text); }

JobsFile parse_jobs_file(std::string_view text, const std::string& path, const Options& options) {
  JobsFile file;
  const std::filesystem::path directory = std::filesystem::path(path).parent_path();
  std::unordered_map<std::string, std::uint32_t> workload_indices;
  const auto add_entry = [&](const JsonView& entry) {
    entry.reject_unknown_keys({"workload", "name", "release_time", "user", "requested_time"});
    if (file.entries.size() == max_job_count) {
      entry.reject(fmt::format("the job count is above the limit of {}", max_job_count));
    }
    const auto [position, is_new] =
        workload_indices.try_emplace(entry["workload"].text(), static_cast<std::uint32_t>(file.workloads.size()));
    if (is_new) {
      file.workloads.push_back(resolve_job_workload(entry["workload"], directory));
    }
    file.entries.push_back({position->second, read_job_info(entry)});
  };
  const Json document = stream_json(text, path, {{{"jobs"}, add_entry}});
  const JsonView root(document, path);
  root.check_format_version(jobs_format_name, 1);
  root.reject_unknown_keys({"format", "version", "name", "description", "jobs", "arrivals"});
  root["jobs"].items(); // The list is streamed, so this only checks its type.
  if (file.entries.empty()) {
    root["jobs"].reject("the list must not be empty");
  }
  if (const auto arrivals = root.find("arrivals")) {
    file.arrivals = parse_arrivals(*arrivals, file.entries.size());
  }
  apply_arrival_keys(file, options);
  return file;
}

std::optional<JobsFile> find_jobs_file(const Spec& spec) {
  const bool has_format = std::ranges::any_of(spec.values, [](const auto& entry) {
    return to_lower_case(entry.first) == "format" && to_lower_case(entry.second) == "jobs";
  });
  if (std::error_code ignored; (!has_format && !to_lower_case(spec.name).ends_with(".json")) ||
                               !std::filesystem::is_regular_file(spec.name, ignored)) {
    return std::nullopt;
  }
  std::ifstream stream(spec.name, std::ios::binary);
  try {
    if (!JobsFormatDetector::detect_jobs_format(std::istreambuf_iterator<char>(stream),
                                                std::istreambuf_iterator<char>())) {
      return std::nullopt;
    }
  } catch (const InputError&) { // The nesting is too deep, which the reader reports with the file's name.
    return std::nullopt;
  }
  return parse_jobs_file(read_text(spec.name), spec.name, Options(spec, list_graph_file_parameters()));
}

} // namespace schedlab
