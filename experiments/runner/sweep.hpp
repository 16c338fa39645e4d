#pragma once

#include "experiments/runner/run.hpp"

#include <map>

namespace schedlab {

inline constexpr std::size_t max_sweep_runs = 10'000'000;

enum class TraceMode : std::uint8_t { none, plain, compressed };

// A set of seeds in ascending order, stored as ranges.
class SeedSet {
public:
  // Each of `texts` is N or FIRST..LAST.
  explicit SeedSet(const std::vector<std::string>& texts);

  std::size_t size() const { return size_; }
  std::uint64_t operator[](std::size_t index) const;

private:
  std::map<std::size_t, std::uint64_t>
      first_seeds_; // The first seed of each range, by the index of that seed in the set.
  std::size_t size_ = 0;
};

// The experiment that a config file and command-line flags describe. No list contains duplicates.
struct Sweep {
  std::vector<Input> workloads;
  std::vector<Input> machines; // If this is empty, a sweep with real runs defaults to `local`.
  std::vector<Input> policies;
  std::vector<BackendKind> backends{BackendKind::sim};
  SeedSet seeds{std::vector<std::string>{"1"}};
  // The validated values of the settings other than the seed, by Setting::name. An absent setting has its default.
  std::map<std::string, std::vector<std::string>, std::less<>> settings;
  std::uint32_t repeat_count = 1; // The number of executions of each real run.
  unsigned draw_count = 0;        // See RunSpec::draw_count.
  Seconds time_limit = default_time_limit;
  TraceMode traces = TraceMode::none;
  bool always_calibrate = false; // If true, real runs calibrate the machine even if their policies use no estimates.
  std::filesystem::path output_directory;
  std::filesystem::path config_file; // Empty if flags alone describe the sweep.

  // Sets a key of the config format, named by its singular, to values written as on the command line. Paths and globs
  // are relative to `base_directory`. Throws an InputError for an invalid value.
  void set(const std::string& key, const std::vector<std::string>& values,
           const std::filesystem::path& base_directory = {});
  void set_inputs(const std::string& key, const std::vector<Spec>& specs,
                  const std::filesystem::path& base_directory = {});
};

// Reads a file in the "schedlab-config" format that describes one sweep.
Sweep read_config(const std::filesystem::path& file);
// Reads a config file, and returns one sweep for each entry of "cases", or one sweep if it has no "cases". `defaults`
// supplies the keys that the file does not set.
std::vector<Sweep> read_cases(const std::filesystem::path& file, const Sweep& defaults);

// The Cartesian product of a sweep's lists, computed on demand. Simulations precede real runs. The policy varies
// fastest and the repeat slowest. Each repeat rotates the order of the policies, so that performance drift favours
// none. A setting is not crossed with the values that disable it: exact estimates give one run for all values of
// estimate_error.
class RunList {
public:
  // Throws an InputError if the sweep lacks an input or is too large.
  explicit RunList(Sweep sweep);

  const Sweep& get_sweep() const { return sweep_; }
  std::size_t size() const { return simulation_count_ + real_run_count_; }
  std::size_t get_simulation_count() const { return simulation_count_; }

  // The position of a run in the sweep. `workload`, `machine` and `policy` are indices into the sweep's lists.
  struct Coordinates {
    BackendKind backend;
    std::size_t workload;
    std::size_t machine;
    std::size_t policy;
    RunSettings settings;
    std::uint32_t repeat;
  };
  Coordinates get_coordinates(std::size_t index) const;
  RunSpec operator[](std::size_t index) const;

private:
  Sweep sweep_;
  std::vector<RunSettings> simulated_settings_; // The distinct combinations of the settings except the seed.
  std::vector<RunSettings> real_settings_;
  std::size_t simulation_count_ = 0;
  std::size_t real_run_count_ = 0;
};

} // namespace schedlab
