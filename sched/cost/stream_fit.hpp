#pragma once

#include <schedlab/machine.hpp>

#include <span>
#include <vector>

namespace schedlab {

// One execution of a kernel on a GPU with several streams.
struct StreamObservation {
  std::size_t kernel; // An index into the timings.
  Seconds start;
  Seconds end;
  Seconds solo_duration; // The duration that the model gives it without other streams.
};

// Sets the occupancy and the sensitivity of each of `timings`. Each of `rounds` holds all kernels that ran on one GPU
// in an interval.
void fit_stream_sharing(std::span<Timing> timings, std::span<const std::vector<StreamObservation>> rounds);

} // namespace schedlab
