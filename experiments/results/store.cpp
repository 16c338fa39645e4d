#include "experiments/results/store.hpp"

#include "experiments/results/keys.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/files.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

fs::path get_lock_path(const fs::path& file) { return file.parent_path() / ("." + file.stem().string() + ".lock"); }

[[noreturn]] void throw_write_error(const fs::path& file, int error_number) {
  throw RunError(fmt::format("{}: cannot write: {}. The results so far are kept; run the same command again to finish",
                             file.string(), std::strerror(error_number)));
}

bool is_result_file(const fs::path& file) {
  const std::string name = file.filename().string();
  return name == "results.jsonl" || (name.starts_with("results-") && name.ends_with(".jsonl"));
}

// Returns whether `later` is a rerun of `earlier`. Both have the same slot.
bool is_rerun(const Result& earlier, const Result& later) {
  const Provenance& before = earlier.provenance;
  const Provenance& after = later.provenance;
  bool has_changed = before.build_hash != after.build_hash;
  for (const InputField& field : input_fields) {
    if (before.*field.hash != after.*field.hash) {
      if (!(before.*field.path).empty() && before.*field.path != after.*field.path) {
        return false; // It is another file with the same label.
      }
      has_changed = true;
    }
  }
  // Version 0.2.0 made a separate run for each value of a disabled setting.
  return has_changed || std::ranges::all_of(get_setting_table(), [&](const Setting& setting) {
           return setting.format_value(earlier.settings) == setting.format_value(later.settings);
         });
}

std::vector<fs::path> list_result_files(const fs::path& directory) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (is_result_file(entry.path())) {
      files.push_back(entry.path());
    }
  }
  if (error) {
    throw InputError(fmt::format("{}: cannot read: {}", directory.string(), error.message()));
  }
  std::ranges::sort(files);
  return files;
}

// The lines of one or more results files, each with its parsed result.
class ResultLines {
public:
  void read(const fs::path& file) {
    const std::string_view text = texts_.emplace_back(read_text(file));
    std::size_t line_number = 0;
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      ++line_number;
      const std::string_view line = trim_whitespace(text.substr(start, end - start));
      if (line.empty() || line.starts_with('#') || line.starts_with("//") ||
          (end == text.size() && is_truncated_result(line))) {
        continue;
      }
      try {
        Result result = parse_result(line);
        entries_.push_back({keys_.get_slot(result), line, std::move(result)});
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}:{}: {}", file.string(), line_number, error.what()));
      }
    }
  }

  // Calls visit(line, result, is_latest) for each line, sorted by slot and then by date.
  template <class Visit> void visit_in_order(Visit visit) {
    std::vector<Entry*> order;
    order.reserve(entries_.size());
    std::ranges::transform(entries_, std::back_inserter(order), [](Entry& entry) { return &entry; });
    const auto earlier = [](const Entry* left, const Entry* right) {
      return left->slot == right->slot ? left->result.provenance.date < right->result.provenance.date
                                       : is_naturally_less(left->slot, right->slot);
    };
    if (!std::ranges::is_sorted(order, earlier)) {
      std::ranges::stable_sort(order, earlier);
    }
    for (auto entry = order.begin(); entry != order.end(); ++entry) {
      const auto next = std::find_if(entry + 1, order.end(), [&](const Entry* later) {
        return later->slot != (*entry)->slot || is_rerun((*entry)->result, later->result);
      });
      visit((*entry)->line, (*entry)->result, next == order.end() || (*next)->slot != (*entry)->slot);
    }
  }

  std::size_t size() const { return entries_.size(); }

private:
  struct Entry {
    std::string slot;
    std::string_view line;
    Result result;
  };

  ResultKeys keys_;
  std::deque<std::string> texts_;
  std::deque<Entry> entries_;
};

class RequestedRuns {
public:
  explicit RequestedRuns(std::span<const Result> results) {
    for (const Result& result : results) {
      results_by_id_[result.provenance.id].push_back(&result);
    }
  }

  // Returns whether the run of `stored` is requested, but only under other values of `label=`.
  bool has_other_label_for(const Result& stored) {
    const auto match = results_by_id_.find(stored.provenance.id);
    if (match == results_by_id_.end()) {
      return false;
    }
    const auto has_same_slot = [&](const Result* other) {
      return std::tie(other->workload, other->machine, other->policy) ==
                 std::tie(stored.workload, stored.machine, stored.policy) ||
             keys_.get_slot(*other) == keys_.get_slot(stored);
    };
    return std::ranges::none_of(match->second, has_same_slot) &&
           std::ranges::any_of(match->second, [&](const Result* other) {
             return keys_.get_unlabelled_slot(*other) == keys_.get_unlabelled_slot(stored);
           });
  }

private:
  std::unordered_map<std::string_view, std::vector<const Result*>> results_by_id_;
  ResultKeys keys_;
};

// Opens `file` for appending. It removes a truncated last line, and terminates a complete one that lacks its newline.
FileDescriptor open_for_append(const fs::path& file) {
  FileDescriptor output(::open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (output.get() < 0) {
    throw_write_error(file, errno);
  }
  const std::string text = read_text(file);
  const std::string_view last_line = std::string_view(text).substr(text.rfind('\n') + 1);
  if (!last_line.empty()) {
    const auto start = static_cast<off_t>(fs::file_size(file) - last_line.size());
    if (is_truncated_result(last_line) ? ::ftruncate(output.get(), start) != 0 : !output.write("\n")) {
      throw_write_error(file, errno);
    }
  }
  return output;
}

void append_atomically(const FileDescriptor& output, const fs::path& file, std::string_view lines) {
  const off_t size = ::lseek(output.get(), 0, SEEK_END);
  if (!output.write(lines)) {
    const int error_number = errno;
    [[maybe_unused]] const int truncate_status =
        ::ftruncate(output.get(), size); // If this fails, readers skip the truncated line.
    throw_write_error(file, error_number);
  }
}

// Removes the temporary files that an AtomicFile leaves when its process is killed.
void remove_temporary_files(const fs::path& directory) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    if (entry.path().filename().string().starts_with(".schedlab-") && entry.path().extension() == ".tmp") {
      fs::remove(entry.path(), ignored);
    }
  }
}

} // namespace

std::vector<Result> read_results(const fs::path& source) {
  ResultLines lines;
  std::error_code ignored;
  if (fs::is_directory(source, ignored)) {
    for (const fs::path& file : list_result_files(source)) {
      lines.read(file);
    }
  } else {
    lines.read(source);
  }
  std::vector<Result> results;
  results.reserve(lines.size());
  lines.visit_in_order([&](std::string_view /*line*/, Result& result, bool is_latest) {
    if (is_latest) {
      results.push_back(std::move(result));
    }
  });
  return results;
}

void require_outside_results(const fs::path& output, const fs::path& directory) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(output), ignored);
  const fs::path root = fs::weakly_canonical(fs::absolute(directory) / "results.jsonl", ignored).parent_path();
  if (resolved == root ||
      (is_result_file(resolved) && (resolved.parent_path() == root || resolved.parent_path() == root / "superseded"))) {
    throw InputError(
        fmt::format("{}: the output would overwrite or corrupt the results in {}; choose another output path",
                    output.string(), directory.string()));
  }
  if (fs::is_directory(directory, ignored)) {
    require_distinct_output(output, list_result_files(directory));
  }
}

ResultStore::ResultStore(fs::path directory, const std::string& shard_name)
    : directory_(std::move(directory)),
      file_(directory_ / (shard_name.empty() ? "results.jsonl" : "results-" + shard_name + ".jsonl")),
      lock_(get_lock_path(file_)) {
  lock_.acquire("another schedlab that is writing " + file_.string());
  output_ = open_for_append(file_);
}

void ResultStore::append(const std::string& line) { append_atomically(output_, file_, line + '\n'); }

std::size_t ResultStore::compact(std::span<const Result> requested) {
  ResultLines lines;
  lines.read(file_);
  std::vector<std::pair<fs::path, FileLock>> shards;
  constexpr std::size_t max_shard_count = 512; // Each lock uses a file descriptor. Further shard files are not merged.
  const std::vector<fs::path> files = list_result_files(directory_);
  for (const fs::path& file : files) {
    if (file != file_ && shards.size() < max_shard_count) {
      if (FileLock lock(get_lock_path(file)); lock.try_acquire()) {
        lines.read(file);
        shards.emplace_back(file, std::move(lock));
      }
    }
  }
  if (shards.size() + 1 == files.size()) {
    remove_temporary_files(directory_ / "traces");
  }
  AtomicFile current(file_);
  std::string latest;
  std::string superseded;
  std::size_t replaced_count = 0;
  RequestedRuns requested_runs(requested);
  lines.visit_in_order([&](std::string_view line, const Result& result, bool is_latest) {
    is_latest = is_latest && !requested_runs.has_other_label_for(result);
    replaced_count += !is_latest && result.ok() ? 1 : 0;
    (is_latest ? latest : superseded).append(line) += '\n';
  });
  current.write(latest);
  if (!superseded.empty()) {
    const fs::path archive = directory_ / "superseded" / "results.jsonl";
    fs::create_directories(archive.parent_path());
    append_atomically(open_for_append(archive), archive, superseded);
  }
  current.commit();
  output_ = FileDescriptor(::open(file_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!shards.empty() && ::fsync(output_.get()) == 0) {
    for (const auto& [file, lock] : shards) {
      fs::remove(file);
    }
  }
  return replaced_count;
}

} // namespace schedlab
