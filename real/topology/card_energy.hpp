#pragma once

#include "real/topology/gpu.hpp"

#include <schedlab/machine.hpp>

namespace schedlab {

// Returns the current value of a cumulative energy counter, or nothing if it cannot be read.
using EnergyCounter = std::function<std::optional<Joules>()>;

// Returns NVML's counter of `card`, or an empty function if the driver or the card has none.
EnergyCounter open_energy_counter(int card);

// Returns the power limit that the driver enforces on `card`, if NVML reports it.
std::optional<Watts> read_power_limit(int card);

// Measures the energy of one activity on a card. The counter is updated only about every 100 ms, so the meter reads it
// at an update before the activity and at one after it, and subtracts the idle power for the time outside the activity.
class CardEnergyMeter {
public:
  // Waits for the counter's next update. The activity must start soon afterwards.
  explicit CardEnergyMeter(EnergyCounter counter);

  // Returns the energy of an activity that lasted `duration` and has ended, or nothing if the counter failed. It takes
  // about 0.4 s, during which the card must be idle.
  std::optional<Joules> finish_measurement(Seconds duration) const;
  // Returns the mean power from the construction until at least `duration` from now.
  std::optional<Watts> measure_power(Seconds duration) const;

private:
  struct Reading {
    Clock::time_point time;
    Joules energy;
  };

  std::optional<Reading> wait_for_update(Seconds delay) const;

  EnergyCounter counter_;
  std::optional<Reading> first_reading_;
};

} // namespace schedlab
