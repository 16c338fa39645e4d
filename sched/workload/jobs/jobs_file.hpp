#pragma once

#include <schedlab/graph.hpp>
#include <schedlab/options.hpp>

#include <optional>

namespace schedlab {

inline constexpr std::size_t max_job_count = 10'000'000;

// The content of a document with the format `schedlab-jobs`, after the keys of its spec are applied.
struct JobsFile {
  struct Entry {
    std::uint32_t workload = 0; // The index in `workloads`.
    JobInfo job{};              // The name is empty unless the file states one.
  };
  struct Arrivals {
    Seconds mean_interarrival = 0;
    std::size_t count = 0;
    bool has_exponential_scale = false; // Each job's costs are multiplied by an exponential variate with mean 1.
  };

  std::vector<Spec> workloads; // Distinct, with paths resolved against the file's directory.
  std::vector<Entry> entries;
  std::optional<Arrivals> arrivals;
};

// Returns whether the JSON document `text` has the format `schedlab-jobs`. It parses only the start of a large graph.
bool is_jobs_document(std::string_view text);
// `options` has the keys of list_graph_file_parameters().
JobsFile parse_jobs_file(std::string_view text, const std::string& path, const Options& options);
// Parses the file that `spec` names. Returns nothing if that is not a regular file in the jobs format.
std::optional<JobsFile> find_jobs_file(const Spec& spec);

} // namespace schedlab
