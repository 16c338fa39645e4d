#include "experiments/runner/stages/input_files.hpp"

#include "policies/loader/schedule_file.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/plugin_file.hpp"
#include "sched/support/text.hpp"
#include "sched/workload/workload.hpp"

#include <poll.h>
#include <sys/inotify.h>

#include <algorithm>
#include <map>

namespace schedlab {

namespace fs = std::filesystem;

std::vector<fs::path> list_input_files(InputKind kind, const Spec& spec) {
  if (kind == InputKind::machine) {
    return list_machine_files(spec);
  }
  if (is_plugin(spec.name)) {
    return prepare_plugin(spec.name).sources;
  }
  if (kind == InputKind::policy && is_schedule_file(spec.name)) {
    return {spec.name};
  }
  return kind == InputKind::workload ? list_workload_files(spec) : std::vector<fs::path>();
}

std::vector<fs::path> list_parameter_files(const Spec& spec, std::span<const Parameter> declared) {
  std::vector<fs::path> files;
  if (!is_plugin(spec.name)) {
    return files;
  }
  std::map<std::string, std::string> values;
  for (const Parameter& parameter : declared) {
    values[to_lower_case(parameter.name)] = parameter.default_value;
  }
  for (const auto& [key, value] : spec.values) {
    values[to_lower_case(key)] = value;
  }
  std::error_code ignored; // Most values are not paths.
  for (const auto& [key, value] : values) {
    std::vector<fs::path> candidates{value};
    for (const fs::directory_entry& entry : fs::directory_iterator(value, ignored)) {
      candidates.push_back(entry.path());
    }
    std::ranges::sort(candidates);
    std::ranges::copy_if(candidates, std::back_inserter(files), [&](const fs::path& path) {
      return fs::is_regular_file(path, ignored) && ::access(path.c_str(), R_OK) == 0;
    });
  }
  return files;
}

std::string hash_files(std::span<const fs::path> files) {
  std::string digests;
  for (const fs::path& file : files) {
    digests += compute_file_digest(file);
  }
  return files.size() == 1 ? digests : compute_digest(digests);
}

void StaleReadDetector::watch(std::span<const ParameterFile> files) {
  for (const auto& [path, write_time] : files) {
    if (std::error_code ignored; fs::last_write_time(path, ignored) != write_time) {
      FileDescriptor events(::inotify_init1(IN_CLOEXEC));
      const bool is_watched = ::inotify_add_watch(events.get(), path.c_str(), IN_ACCESS | IN_CLOSE_NOWRITE) >= 0;
      watches_.emplace_back(path, is_watched ? std::move(events) : FileDescriptor());
    }
  }
}

fs::path StaleReadDetector::find_stale_read() const {
  for (const auto& [path, events] : watches_) {
    // A file that could not be watched counts as read.
    if (pollfd pending{events.get(), POLLIN, 0}; events.get() < 0 || ::poll(&pending, 1, 0) != 0) {
      return path;
    }
  }
  return {};
}

} // namespace schedlab
