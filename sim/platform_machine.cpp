#include "sched/machine/platform_loader.hpp"

#include "sched/machine/common_keys.hpp"
#include "sched/support/digest.hpp"
#include "sched/support/files.hpp"
#include "sched/support/subprocess.hpp"
#include "sched/support/text.hpp"
#include "sim/platform_power.hpp"
#include "sim/platform_text.hpp"
#include "sim/simulate.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fnmatch.h>

#include <algorithm>
#include <mutex>
#include <numeric>

namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlatformHost, name, speeds, pstate, cores, role, properties)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlatformSurvey, hosts, ignored_settings, link_idle_powers)

namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_platform_core_count = 1'000'000;
constexpr Seconds platform_load_timeout = 120;

// Returns the file of each profile, by its name in the platform. A profile is searched for beside the platform, and
// then in the directories of the setting `path`, which are relative to the platform or else to the working directory.
std::map<std::string, fs::path> locate_profiles(const fs::path& platform, const std::string& xml) {
  const std::set<std::string> names = list_profile_names(xml, platform.string());
  std::map<std::string, fs::path> files;
  if (names.empty()) {
    return files;
  }
  std::vector<fs::path> directories{platform.parent_path()};
  for (const std::string& directory : find_profile_directories(xml, platform.string())) {
    directories.push_back(platform.parent_path() / directory);
    directories.emplace_back(directory);
  }
  for (const std::string& name : names) {
    const auto directory = std::ranges::find_if(directories, [&](const fs::path& candidate) {
      std::error_code error;
      return fs::is_regular_file(candidate / name, error);
    });
    if (directory == directories.end()) {
      throw InputError(fmt::format("{}: its profile {} is not a file{}", platform.string(),
                                   (directories.front() / name).string(),
                                   directories.size() > 1 ? ", and is in no directory of the setting 'path'" : ""));
    }
    files[name] = *directory / name;
  }
  return files;
}

// Without a role, Batsim's master is the host named "master_host".
bool is_master_host(const PlatformHost& host) {
  return host.role.empty() ? host.name == "master_host" : to_lower_case(host.role) == "master";
}

// Batsim runs no jobs on its master and storage hosts.
bool is_compute_host(const PlatformHost& host) {
  return !is_master_host(host) && to_lower_case(host.role) != "storage";
}

struct PlatformSource {
  std::string name;
  std::string xml;
  std::map<std::string, std::string> profiles;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlatformSource, name, xml, profiles)

PlatformSurvey survey_platform_source(const PlatformSource& source) {
  return survey_platform(
      {.name = source.name, .network = Network::platform, .platform = source.xml, .profiles = source.profiles});
}

// SimGrid loads one platform per process, and aborts on some invalid ones.
const SubprocessFunction survey_platform_in_subprocess("survey_platform", &survey_platform_source);

// Starting SimGrid in a subprocess takes longer than a small simulation, so each process caches its first surveys.
PlatformSurvey get_cached_survey(const PlatformSource& source) {
  constexpr std::size_t max_cached_survey_count = 64;
  static std::mutex mutex;
  static std::map<std::string, PlatformSurvey> surveys_by_digest;
  const std::string source_digest = compute_digest(encode_message(source));
  if (const std::scoped_lock lock(mutex); surveys_by_digest.contains(source_digest)) {
    return surveys_by_digest.at(source_digest);
  }
  PlatformSurvey survey =
      survey_platform_in_subprocess.parse_file(source, platform_load_timeout, source.name, "SimGrid");
  if (const std::scoped_lock lock(mutex); surveys_by_digest.size() < max_cached_survey_count) {
    surveys_by_digest.emplace(source_digest, survey);
  }
  return survey;
}

void select_hosts(std::vector<PlatformHost>& hosts, const Options& options) {
  const std::string& pattern = options.text("match");
  const auto is_excluded = [&](const PlatformHost& host) {
    return host.name != pattern && ::fnmatch(pattern.c_str(), host.name.c_str(), 0) != 0;
  };
  if (std::ranges::all_of(hosts, is_excluded)) {
    options.reject("match", fmt::format("no host's name matches '{}'; the first is '{}'", pattern, hosts.front().name));
  }
  std::erase_if(hosts, is_excluded);
  if (options.has("home")) {
    const auto home = std::ranges::find(hosts, options.text("home"), &PlatformHost::name);
    if (home == hosts.end()) {
      std::vector<std::string> names;
      std::ranges::transform(hosts, std::back_inserter(names), &PlatformHost::name);
      options.reject("home", format_unknown_name("host", options.text("home"), names));
    }
    std::rotate(hosts.begin(), home, home + 1);
  } else if (const auto home = std::ranges::find_if_not(hosts, is_master_host); home != hosts.end()) {
    std::rotate(hosts.begin(), home, home + 1);
  }
  if (const auto compute_count = std::ranges::count_if(hosts, is_compute_host);
      compute_count > 0 && options.has("hosts")) {
    auto remaining_count = options.integer("hosts", 1, compute_count);
    const auto last = std::ranges::find_if(
        hosts, [&](const PlatformHost& host) { return is_compute_host(host) && --remaining_count == 0; });
    hosts.erase(last + 1, hosts.end());
  }
}

void select_initial_pstate(std::vector<PlatformHost>& hosts, const Options& options) {
  const auto pstate = static_cast<std::uint32_t>(options.integer("pstate", 0, no_index));
  bool has_pstates = false;
  for (PlatformHost& host : hosts) {
    if (host.speeds.size() > 1) {
      if (pstate >= host.speeds.size()) {
        options.reject("pstate", fmt::format("the value ({}) must be from 0 to {} on host '{}'", pstate,
                                             host.speeds.size() - 1, host.name));
      }
      host.pstate = pstate;
      has_pstates = true;
    }
  }
  if (!has_pstates) {
    options.reject("pstate", "no selected host has several pstates");
  }
}

void add_power_notes(Machine& machine) {
  std::vector<std::string_view> names;
  for (const MemoryInfo& memory : machine.memory_list) {
    if (!memory.has_wattages()) {
      names.emplace_back(memory.name);
    }
  }
  if (machine.has_power_model() && !names.empty()) {
    machine.notes.push_back(
        fmt::format("the energy excludes {} of {} hosts, which have no wattage_per_state; the first is '{}'",
                    names.size(), machine.memory_list.size(), names.front()));
  }
}

void add_hosts(Machine& machine, const std::vector<PlatformHost>& hosts, const Options& options) {
  const auto max_cores_per_host =
      options.has("cpus") ? static_cast<unsigned>(options.integer("cpus", 1, max_platform_core_count)) : no_index;
  std::map<double, WorkerClass> classes_by_speed;
  std::vector<std::string_view> service_hosts;
  for (const PlatformHost& host : hosts) {
    const auto memory = Memory(machine.memory_list.size());
    try {
      machine.memory_list.push_back(make_host_memory(host));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", machine.name, error.what()));
    }
    if (!is_compute_host(host)) {
      service_hosts.emplace_back(host.name);
      continue;
    }
    const unsigned core_count = std::min(host.cores, max_cores_per_host);
    if (machine.worker_list.size() + core_count > max_platform_core_count) {
      throw InputError(
          fmt::format("{}: the selected hosts exceed the limit of {} cores", machine.name, max_platform_core_count));
    }
    const double speed = host.get_speed();
    if (!(speed > 0) || speed == never) {
      throw InputError(
          fmt::format("{}: the speed of host '{}' ({}) must be finite and above zero; match= can exclude the host",
                      machine.name, host.name, speed));
    }
    const auto [class_entry, is_new] = classes_by_speed.try_emplace(speed, WorkerClass(classes_by_speed.size()));
    if (is_new) {
      machine.class_list.push_back({.name = fmt::format("{} flop/s", speed), .speed = speed});
    }
    for (unsigned core = 0; core < core_count; ++core) {
      machine.worker_list.push_back(
          {host.cores == 1 ? host.name : fmt::format("{}/{}", host.name, core), class_entry->second, memory});
    }
  }
  if (machine.worker_list.empty()) {
    throw InputError(fmt::format("{}: every selected host is a Batsim master or storage host, which runs no tasks: {}",
                                 machine.name, fmt::join(service_hosts, ", ")));
  }
  if (!service_hosts.empty()) {
    machine.notes.push_back(
        fmt::format("Batsim master and storage hosts run no tasks: {}", fmt::join(service_hosts, ", ")));
  }
}

Machine read_platform(const fs::path& file, const Options& options) {
  Machine machine{.name = file.string(),
                  .description = "A SimGrid platform",
                  .reference_speed = options.number("reference_speed", 1e-9, 1e30),
                  .network = Network::platform,
                  .platform = read_text(file)};
  for (const auto& [name, profile] : locate_profiles(file, machine.platform)) {
    machine.profiles[name] = read_text(profile);
  }
  PlatformSurvey survey = get_cached_survey({machine.name, machine.platform, machine.profiles});
  if (survey.hosts.empty()) {
    throw InputError(fmt::format("{}: the platform has no hosts", machine.name));
  }
  if (!survey.ignored_settings.empty()) {
    machine.notes.push_back(
        fmt::format("these platform settings have no effect: {}", fmt::join(survey.ignored_settings, ", ")));
  }
  if (const auto attributes = find_unused_platform_attributes(machine.platform, machine.name); !attributes.empty()) {
    machine.notes.push_back(fmt::format("these platform attributes have no effect: {}", fmt::join(attributes, ", ")));
  }
  select_hosts(survey.hosts, options);
  if (options.has("pstate")) {
    select_initial_pstate(survey.hosts, options);
  }
  add_hosts(machine, survey.hosts, options);
  if (!survey.link_idle_powers.empty()) {
    machine.platform_link_power = std::accumulate(survey.link_idle_powers.begin(), survey.link_idle_powers.end(), 0.0);
  }
  add_power_notes(machine);
  machine.state_profiles = read_state_profiles(machine);
  apply_common_keys(machine, options);
  machine.name = file.filename().string();
  machine.validate();
  attach_platform(machine);
  return machine;
}

std::vector<fs::path> list_platform_files(const fs::path& file) {
  std::vector<fs::path> files{file};
  for (const auto& profile : locate_profiles(file, read_text(file))) {
    files.push_back(profile.second);
  }
  return files;
}

const RegisterPlatformLoader platform_loader({&read_platform, &list_platform_files, &attach_platform});

} // namespace
} // namespace schedlab
