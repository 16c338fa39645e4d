#pragma once

#include <schedlab/machine.hpp>

#include <span>
#include <vector>

namespace schedlab {

// Tracks the progress of the kernels on GPUs whose streams slow each other, or that have a power limit.
class GpuSpeedTracker {
public:
  explicit GpuSpeedTracker(const Machine& machine);

  static bool is_tracked(const WorkerClassInfo& workers) { return workers.stream_count > 1 || workers.power_limit; }
  bool is_tracked(Worker worker) const { return !streams_.empty() && streams_[worker].gpu != no_index; }

  // The other functions require a tracked worker. A task without `timing` has a stated cost, and runs at full speed.
  // These two return whether the GPU runs no other task.
  bool begin_task(Worker worker, const Timing* timing, Seconds now);
  bool end_task(Worker worker, Seconds now);

  std::span<const Worker> get_streams(Worker worker) const { return gpus_[streams_[worker].gpu].workers; }
  // Returns the time in which the worker's task would have reached its state at `now` at full speed.
  Seconds get_progress(Worker worker, Seconds now) const;
  // Returns when get_progress() reaches `progress` if no task begins or ends on the GPU.
  Seconds find_progress_time(Worker worker, Seconds progress) const;

private:
  struct Stream {
    std::uint32_t gpu = no_index;
    bool is_running = false;
    const Timing* timing = nullptr;
    double slowdown = 1;  // By the other streams.
    Seconds progress = 0; // At Gpu::update_time.
  };

  struct Gpu {
    const WorkerClassInfo* info;
    std::vector<Worker> workers;
    Seconds update_time = 0;
    Joules excess_energy = 0;      // Drawn above the power limit, and not yet made up for.
    Watts excess_power = 0;        // The demand at full speed, minus the power limit.
    Seconds throttle_time = never; // When the power limit takes effect.
    double throttled_speed = 1;
  };

  bool set_task(Worker worker, bool is_running, const Timing* timing, Seconds now);
  void update_speeds(Gpu& gpu);

  std::vector<Stream> streams_; // By worker; empty if none is tracked.
  std::vector<Gpu> gpus_;
};

} // namespace schedlab
