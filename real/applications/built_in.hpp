#pragma once

#include <schedlab/random.hpp>
#include <schedlab/workload.hpp>

#include <cmath>

namespace schedlab::applications {

enum class RunsOn : std::uint8_t { both, cpu };

// Declares a kernel whose code is in the kernel modules, which are loaded only when it first runs.
KernelHandle declare_built_in_kernel(Application& application, const std::string& name, const std::string& model,
                                     std::uint64_t size, RunsOn runs_on = RunsOn::both, double flops = 0);

// Returns 64 pseudo-random bits as a pure function of (stream, index), so that verification can regenerate inputs.
inline std::uint64_t hash_index(std::uint64_t stream, std::uint64_t index) {
  return Random((stream << 56U) + index * 0x2545F4914F6CDD1DULL).bits();
}
// Returns a pseudo-random value in [-1, 1) that a T represents exactly. It uses all bits of the mantissa, as computed
// values do, because a GPU's power depends on them.
template <class T = float> double sample_noise(std::uint64_t stream, std::uint64_t index) {
  constexpr unsigned bit_count = std::numeric_limits<T>::digits;
  return static_cast<double>(hash_index(stream, index) >> (64 - bit_count)) * std::numeric_limits<T>::epsilon() - 1;
}

// Returns the larger error, treating NaN as the largest value.
inline double max_error(double first, double second) { return std::isnan(first) || first > second ? first : second; }

// Throws a RunError unless `error`, which may be NaN, is within the tolerance.
void require_within(double error, double tolerance, const std::string& quantity);

} // namespace schedlab::applications
