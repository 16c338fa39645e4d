#pragma once

#include <schedlab/machine.hpp>

#include <filesystem>
#include <set>

namespace schedlab {

inline constexpr std::size_t max_platform_hosts = 100'000;

// The properties of a host that make_host_memory() reads.
inline constexpr std::array host_property_keys{"ram", "wattage_per_state", "wattage_off"};

// Returns the names of the profile files that a SimGrid platform refers to.
std::set<std::string> list_profile_names(const std::string& xml, const std::string& origin);

// Returns the values of the setting `path`, in which SimGrid searches for profiles.
std::vector<std::string> find_profile_directories(const std::string& xml, const std::string& origin);

// Returns the properties and elements of a platform that no simulation reads, such as disks.
std::set<std::string> find_unused_platform_attributes(const std::string& xml, const std::string& origin);

// Returns the highest factor of a speed profile, which is at least 1, and infinite if a profile is stochastic.
double compute_top_speed(const Machine& machine);

// Returns the deterministic state profiles of the machine's hosts.
std::vector<StateProfile> read_state_profiles(const Machine& machine);

// A machine's platform and profiles, written to a temporary directory for SimGrid to load. The staged file is
// sanitized: SimGrid's parser rejects a byte order mark, needs a DOCTYPE, and obeys settings that load plugins or write
// files.
class StagedPlatform {
public:
  explicit StagedPlatform(const Machine& machine);
  StagedPlatform(const StagedPlatform&) = delete;
  StagedPlatform& operator=(const StagedPlatform&) = delete;
  ~StagedPlatform();

  std::filesystem::path get_path() const { return directory_ / "platform.xml"; }
  // Returns a SimGrid `message` with the staged file names and line numbers replaced by the original ones.
  std::string translate_error(std::string message) const;

  bool has_profiles() const { return has_profiles_; }
  // Returns the clusters in which all hosts have equivalent routes.
  const std::set<std::string>& get_flat_clusters() const { return flat_clusters_; }
  // Returns the settings that were removed because they do not affect timing.
  const std::set<std::string>& get_ignored_settings() const { return ignored_settings_; }
  // Returns the settings that are passed to SimGrid.
  const std::set<std::string>& get_applied_settings() const { return applied_settings_; }

private:
  class Sanitizer;

  const Machine& machine_;
  std::filesystem::path directory_;
  std::vector<std::ptrdiff_t> offsets_; // By staged line: its byte offset in the original.
  std::vector<std::string> profiles_;   // The original name of each staged profile.
  bool has_profiles_ = false;
  std::set<std::string> flat_clusters_;
  std::set<std::string> ignored_settings_;
  std::set<std::string> applied_settings_;
};

} // namespace schedlab
