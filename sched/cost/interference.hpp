#pragma once

#include "sched/cost/gpu_speed_tracker.hpp"

#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>

#include <array>
#include <span>

namespace schedlab {

// The interference that a task experienced, each feature from 0 to 1. Timing holds the cost of each.
struct InterferenceFeatures {
  static constexpr std::size_t max_operand_count = 6;

  double concurrency = 0; // 0 if no other worker of the class was busy, 1 if as many as in calibration.
  // The fraction of the task's time that overlapped a transfer into, out of and within its GPU.
  std::array<double, 3> transfer_overlaps{};
  // The fraction of the kernel's code that had been evicted from the cache.
  double code_miss_fraction = 0;
  // The fraction of each operand that was in the cache.
  std::array<double, max_operand_count> operand_residencies{};
  // The task's mean speed under other streams and the power limit, as a fraction of its full speed.
  double gpu_speed = 1;

  // Returns the terms that Timing::transfer_interference multiplies.
  std::array<double, 4> get_transfer_terms() const {
    return {transfer_overlaps[0], transfer_overlaps[1], transfer_overlaps[2],
            concurrency * (transfer_overlaps[0] + transfer_overlaps[1])};
  }
};

// Returns InterferenceFeatures::concurrency while `other_busy_count` other workers of the class are busy.
double compute_concurrency(const WorkerClassInfo& workers, int other_busy_count);

// Returns whether the durations of a class depend on InterferenceFeatures.
inline bool has_interference_model(const WorkerClassInfo& workers) {
  return workers.measured_workers > 1 || workers.cache > 0 || GpuSpeedTracker::is_tracked(workers);
}

// The relative error in a task's duration within which a simulation applies interference.
inline constexpr double interference_tolerance = 1e-3;

// A kernel's duration is `factor` times its measured one, plus `added`.
struct InterferenceEffect {
  double factor;
  Seconds added;
};
InterferenceEffect compute_interference_effect(const Timing& timing, const InterferenceFeatures& features);

// Tracks the interference features of each worker's task. Calibration and simulation share this class, so that each
// cost is applied to the same feature that it was fitted to.
class InterferenceTracker {
public:
  InterferenceTracker(const Graph& graph, const Machine& machine);

  // `timing` is null for a stated cost.
  void begin_task(Task task, Worker worker, const Timing* timing, Seconds now);
  void end_task(Worker worker, Seconds now);
  void begin_transfer(Memory from, Memory to, Seconds now) { update_transfer_counts(from, to, now, 1); }
  void end_transfer(Datum datum, Memory from, Memory to, Seconds now);

  // Returns the features of the worker's task, averaged up to `now`. At the task's start, only the cache features are
  // known.
  InterferenceFeatures get_features(Worker worker, Seconds now) const;
  const GpuSpeedTracker& get_gpu_speeds() const { return gpu_speeds_; }

private:
  // Time integrals of the concurrency and of the three transfer overlaps.
  using Integrals = std::array<double, 4>;

  struct CacheEntry {
    std::uint64_t key;
    Bytes bytes;
  };

  // The cores of one class on one node, or the logical GPUs of one physical GPU.
  struct Group {
    const WorkerClassInfo* info = nullptr;
    std::array<int, 4> counts{}; // Busy cores or GPUs, and active transfers, indexed like Integrals.
    Integrals integrals{};
    Seconds update_time = 0;
    std::vector<CacheEntry> cache{}; // Most recently used first.

    Integrals compute_integrals(Seconds now) const;
    void add_to_count(std::size_t feature, int delta, Seconds now);
    double get_residency(std::uint64_t key) const;
    void touch_cache_entry(std::uint64_t key, Bytes bytes);
  };

  struct RunningTask {
    std::uint32_t group = no_index; // no_index if the class has no measured interference.
    bool is_running = false;
    Seconds start_time = 0;
    Integrals integrals{};
    InterferenceFeatures initial_features{};
  };

  void update_transfer_counts(Memory from, Memory to, Seconds now, int delta);

  const Graph& graph_;
  const Machine& machine_;
  GpuSpeedTracker gpu_speeds_;
  std::vector<Group> groups_;
  std::vector<RunningTask> workers_;
  std::vector<std::uint32_t> cache_groups_; // By memory: a group with a cache, or no_index.
};

} // namespace schedlab
