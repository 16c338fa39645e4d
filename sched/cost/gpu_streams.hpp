#pragma once

#include <schedlab/machine.hpp>

#include <algorithm>
#include <vector>

namespace schedlab {

inline constexpr unsigned max_stream_count = 16;

// Returns, by worker, the first stream of its GPU. That of a worker which is not one of several streams is itself.
std::vector<Worker> find_first_streams(const Machine& machine);

// Returns the streams of each GPU, by ascending first stream.
std::vector<std::vector<Worker>> list_gpus(const Machine& machine);

// These two convert between one worker for each GPU, and WorkerClassInfo::stream_count workers.
void add_streams(Machine& machine);
void remove_streams(Machine& machine);

// Returns the factor on the duration of a kernel beside other kernels whose occupancies add up to `other_occupancy`.
inline double compute_stream_slowdown(const Timing& timing, double other_occupancy) {
  return std::max(timing.occupancy + other_occupancy, 1 + timing.sensitivity * other_occupancy);
}

} // namespace schedlab
