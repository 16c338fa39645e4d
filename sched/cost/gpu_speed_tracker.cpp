#include "sched/cost/gpu_speed_tracker.hpp"

#include "sched/cost/gpu_streams.hpp"

#include <algorithm>

namespace schedlab {

GpuSpeedTracker::GpuSpeedTracker(const Machine& machine) {
  if (std::ranges::none_of(machine.class_list, [](const WorkerClassInfo& info) { return is_tracked(info); })) {
    return;
  }
  streams_.resize(machine.workers().size());
  for (std::vector<Worker>& workers : list_gpus(machine)) {
    if (const WorkerClassInfo& info = machine[machine.class_of(workers.front())]; is_tracked(info)) {
      for (const Worker worker : workers) {
        streams_[worker].gpu = static_cast<std::uint32_t>(gpus_.size());
      }
      gpus_.push_back({&info, std::move(workers)});
    }
  }
}

bool GpuSpeedTracker::begin_task(Worker worker, const Timing* timing, Seconds now) {
  return set_task(worker, true, timing, now);
}

bool GpuSpeedTracker::end_task(Worker worker, Seconds now) { return set_task(worker, false, nullptr, now); }

bool GpuSpeedTracker::set_task(Worker worker, bool is_running, const Timing* timing, Seconds now) {
  Gpu& gpu = gpus_[streams_[worker].gpu];
  bool is_alone = true;
  for (const Worker other : gpu.workers) {
    streams_[other].progress = other == worker ? 0 : get_progress(other, now);
    is_alone = is_alone && (other == worker || !streams_[other].is_running);
  }
  gpu.excess_energy =
      std::clamp(gpu.excess_energy + gpu.excess_power * (now - gpu.update_time), 0.0, gpu.info->burst_energy);
  gpu.update_time = now;
  streams_[worker].is_running = is_running;
  streams_[worker].timing = timing;
  update_speeds(gpu);
  return is_alone;
}

void GpuSpeedTracker::update_speeds(Gpu& gpu) {
  double total_occupancy = 0;
  for (const Worker worker : gpu.workers) {
    total_occupancy += streams_[worker].timing == nullptr ? 0 : streams_[worker].timing->occupancy;
  }
  const Watts idle_power = gpu.info->idle_power.value_or(0);
  Watts power = idle_power;
  for (const Worker worker : gpu.workers) {
    Stream& stream = streams_[worker];
    stream.slowdown = 1;
    if (const Timing* timing = stream.timing) {
      stream.slowdown = compute_stream_slowdown(*timing, std::max(0.0, total_occupancy - timing->occupancy));
      power += (timing->power.value_or(idle_power) - idle_power) / stream.slowdown;
    }
  }
  const Watts limit = gpu.info->power_limit.value_or(power);
  gpu.excess_power = power - limit;
  gpu.throttled_speed = power > limit ? (limit - idle_power) / (power - idle_power) : 1;
  gpu.throttle_time =
      power > limit ? gpu.update_time + (gpu.info->burst_energy - gpu.excess_energy) / gpu.excess_power : never;
}

Seconds GpuSpeedTracker::get_progress(Worker worker, Seconds now) const {
  const Stream& stream = streams_[worker];
  const Gpu& gpu = gpus_[stream.gpu];
  const Seconds throttled_time = stream.timing == nullptr ? 0 : std::max(0.0, now - gpu.throttle_time);
  return stream.progress + (now - gpu.update_time - throttled_time * (1 - gpu.throttled_speed)) / stream.slowdown;
}

Seconds GpuSpeedTracker::find_progress_time(Worker worker, Seconds progress) const {
  const Stream& stream = streams_[worker];
  const Gpu& gpu = gpus_[stream.gpu];
  const Seconds time = gpu.update_time + (progress - stream.progress) * stream.slowdown;
  return stream.timing == nullptr || time <= gpu.throttle_time
             ? time
             : gpu.throttle_time + (time - gpu.throttle_time) / gpu.throttled_speed;
}

} // namespace schedlab
