#pragma once

#include "real/calibration/measurement/measure.hpp"

namespace schedlab::measure {

// Returns the standard error of the mean, as a fraction of it.
double compute_relative_error(const Timing& timing);

Timing fit_samples(std::uint64_t size, std::span<const Sample> samples);

// Returns the relative standard deviation between the means of `rounds`, in excess of their sampling error.
double estimate_drift(std::span<const std::vector<Seconds>> rounds, const Timing& timing);

// Adds warnings about noise in the samples of `result`, and about workers that disagree.
void add_warnings(const Machine& machine, const std::string& label, KernelMeasurement& result);

} // namespace schedlab::measure
