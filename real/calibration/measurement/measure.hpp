#pragma once

#include "real/calibration/measurement/kernel_bench.hpp"
#include "real/calibration/measurement/links.hpp"

#include <schedlab/graph.hpp>

namespace schedlab {

struct KernelMeasurement {
  Timing timing;
  std::vector<std::string> warnings{}; // They report noise, and disagreement between workers of one class.
  std::vector<measure::Sample> samples{};
  Seconds episode_duration = 0; // An estimate of WorkerClassInfo::episode_duration, or 0.
};

// Times `kernels` on a worker class, in a random mix, until their estimates are stable. Each runs on clones of the
// initial operand values of its first task; no task of `graph` is run. Background transfers are added to `links`.
std::vector<KernelMeasurement> measure_kernels(const Graph& graph, const Program& program,
                                               std::span<const Kernel> kernels, const Machine& machine,
                                               WorkerClass worker_class, Hardware& hardware,
                                               measure::LinkSamples& links);

// The warm-ups run each kernel once on each eligible worker, on cloned operands, and one transfer on each route. First
// calls load libraries and create plans, and can take a thousand times as long as later ones.
void warm_up_kernels(const Graph& graph, const Program& program, const Machine& machine, Hardware& hardware);
void warm_up_synthetic_kernels(const Machine& machine, Hardware& hardware);
void warm_up_routes(const Machine& machine, Hardware& hardware);

// Takes the first samples of the links, fits them, adds the links that cards share, and sets Machine::copy_delays.
void measure_links(Machine& machine, Hardware& hardware, measure::LinkSamples& samples);
// Sets each class's delays, and Machine::decision_costs for every built-in policy. Call measure_links() first.
void measure_delays(Machine& machine, Hardware& hardware);

} // namespace schedlab
