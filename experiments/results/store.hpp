#pragma once

#include "experiments/results/result.hpp"
#include "sched/support/file_lock.hpp"

#include <span>

namespace schedlab {

// Reads a results directory or one JSON Lines file. Returns the results that no rerun superseded, in an order
// independent of the execution order. A truncated last line is skipped; any other invalid line throws an InputError.
std::vector<Result> read_results(const std::filesystem::path& source);

// Throws an InputError if writing `output` would replace or add a results file of `directory`, which need not exist.
void require_outside_results(const std::filesystem::path& output, const std::filesystem::path& directory);

// A results directory that is open for writing. Each shard appends to its own file, because appends from two hosts can
// overwrite each other on a network file system.
class ResultStore {
public:
  // `shard_name` is empty for results.jsonl, or has the form "2-of-8". Blocks while another process writes the same
  // file.
  ResultStore(std::filesystem::path directory, const std::string& shard_name);

  // Appends `line` atomically. Throws a RunError on failure.
  void append(const std::string& line);
  // Sorts results.jsonl, merges the files of finished shards, and moves replaced results to superseded/.
  // That includes a result that one of `requested` repeats under another `label=`, unless it is requested too.
  // Returns how many successful results were replaced. Nothing may be appended afterwards.
  std::size_t compact(std::span<const Result> requested = {});

private:
  std::filesystem::path directory_;
  std::filesystem::path file_;
  FileLock lock_;
  FileDescriptor output_;
};

} // namespace schedlab
