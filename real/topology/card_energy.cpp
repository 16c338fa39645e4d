#include "real/topology/card_energy.hpp"

#include "real/topology/cards.hpp"

#include <dlfcn.h>

#include <thread>
#include <utility>

namespace schedlab {
namespace {

// NVML is part of the driver, so it is loaded at run time. Each function returns 0 on success.
struct Nvml {
  int (*get_device)(const char* bus_id, void** device) = nullptr;
  int (*get_energy)(void* device, unsigned long long* millijoules) = nullptr;
  int (*get_power_limit)(void* device, unsigned* milliwatts) = nullptr;
};

std::optional<Nvml> load_nvml() {
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return std::nullopt;
  }
  const auto load_function = [&]<class Function>(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(::dlsym(library, name));
    return function != nullptr;
  };
  Nvml nvml;
  int (*initialize)() = nullptr;
  const bool is_loaded = load_function("nvmlInit_v2", initialize) &&
                         load_function("nvmlDeviceGetHandleByPciBusId_v2", nvml.get_device) &&
                         load_function("nvmlDeviceGetTotalEnergyConsumption", nvml.get_energy) &&
                         load_function("nvmlDeviceGetEnforcedPowerLimit", nvml.get_power_limit);
  return is_loaded && initialize() == 0 ? std::optional(nvml) : std::nullopt;
}

const std::optional<Nvml>& get_nvml() {
  static const std::optional<Nvml> nvml = load_nvml();
  return nvml;
}

} // namespace

std::optional<Watts> read_power_limit(int card) {
  const std::optional<Nvml>& nvml = get_nvml();
  void* device = nullptr;
  unsigned milliwatts = 0;
  if (!nvml || nvml->get_device(get_card(card).bus_id.c_str(), &device) != 0 ||
      nvml->get_power_limit(device, &milliwatts) != 0) {
    return std::nullopt;
  }
  return milliwatts / 1e3;
}

EnergyCounter open_energy_counter(int card) {
  const std::optional<Nvml>& nvml = get_nvml();
  void* device = nullptr;
  if (!nvml || nvml->get_device(get_card(card).bus_id.c_str(), &device) != 0) {
    return {};
  }
  const auto read_energy = [device, get_energy = nvml->get_energy]() -> std::optional<Joules> {
    unsigned long long millijoules = 0;
    return get_energy(device, &millijoules) == 0 ? std::optional(static_cast<double>(millijoules) / 1e3) : std::nullopt;
  };
  return read_energy() ? EnergyCounter(read_energy) : EnergyCounter();
}

CardEnergyMeter::CardEnergyMeter(EnergyCounter counter)
    : counter_(std::move(counter)), first_reading_(counter_ ? wait_for_update(0) : std::nullopt) {}

std::optional<CardEnergyMeter::Reading> CardEnergyMeter::wait_for_update(Seconds delay) const {
  constexpr std::chrono::seconds timeout(2);
  std::this_thread::sleep_for(std::chrono::duration<double>(delay));
  const auto deadline = Clock::now() + timeout;
  const std::optional<Joules> previous_energy = counter_();
  while (previous_energy && Clock::now() < deadline) {
    if (const std::optional<Joules> energy = counter_(); energy != previous_energy) {
      return energy.transform([](Joules value) { return Reading{Clock::now(), value}; });
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return std::nullopt;
}

std::optional<Joules> CardEnergyMeter::finish_measurement(Seconds duration) const {
  constexpr Seconds sensor_lag = 0.1; // An upper bound.
  constexpr Seconds min_idle_duration = 0.15;
  const auto last = first_reading_ ? wait_for_update(sensor_lag) : std::nullopt;
  const auto idle = last ? wait_for_update(min_idle_duration) : std::nullopt;
  if (!first_reading_ || !last || !idle) {
    return std::nullopt;
  }
  const Watts idle_power = (idle->energy - last->energy) / compute_elapsed_time(last->time, idle->time);
  const Seconds idle_duration = compute_elapsed_time(first_reading_->time, last->time) - duration;
  return last->energy - first_reading_->energy - idle_power * idle_duration;
}

std::optional<Watts> CardEnergyMeter::measure_power(Seconds duration) const {
  const auto last = first_reading_ ? wait_for_update(duration) : std::nullopt;
  if (!first_reading_ || !last) {
    return std::nullopt;
  }
  return (last->energy - first_reading_->energy) / compute_elapsed_time(first_reading_->time, last->time);
}

} // namespace schedlab
