#pragma once

#include "real/calibration/measurement/kernel_bench.hpp"

#include <string>

namespace schedlab {

// The raw samples of a calibration, as CSV.
class SampleTable {
public:
  void add_samples(const Machine& machine, const KernelInfo& kernel, std::span<const measure::Sample> samples);
  std::string format_csv() const;

private:
  Clock::time_point origin_ = Clock::now();
  std::string rows_;
};

} // namespace schedlab
