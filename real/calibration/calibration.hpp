#pragma once

#include "real/calibration/measurement/links.hpp"
#include "real/calibration/sample_table.hpp"
#include "sched/workload/workload.hpp"

namespace schedlab {

// Measures the kernels, links and delays of this machine.
class Calibration {
public:
  // The machine comes from describe_hardware(), or from an earlier calibration of the same hardware.
  explicit Calibration(Machine machine);

  // Kernels that are measured together on a class of workers.
  struct KernelSet {
    std::vector<Kernel> kernels;
    WorkerClass worker_class;
  };
  // Returns the kernels of `graph` for which `machine` has no timing at exactly their size.
  static std::vector<KernelSet> find_unmeasured_kernels(const Graph& graph, const Machine& machine);

  // Measures the links, the delays and the decision costs.
  void measure_machine();
  void measure_kernel_set(const Graph& graph, const Program& program, const KernelSet& kernel_set);
  // Measures the power of the kernels on a GPU class, which must have their timings, and once its idle power. It does
  // nothing for a CPU class, and adds a warning if NVML cannot measure the card.
  void measure_power(const Graph& graph, const Program& program, const KernelSet& kernel_set);

  Machine get_machine() const;
  std::vector<std::string> get_warnings() const;
  const SampleTable& get_samples() const { return samples_; }

private:
  Machine machine_;
  Hardware hardware_;
  measure::LinkSamples links_;
  bool has_measured_links_ =
      false; // If false, the links of the earlier calibration are kept, so that its results stay valid.
  bool has_measured_times_ = false;
  std::map<WorkerClass, bool> has_energy_counter_; // For each class that measure_power() has seen.
  std::vector<std::string> warnings_;
  SampleTable samples_;
};

// Adds `timing`, rounded, to the timings of `model`. It replaces any timing of the same size.
void add_timing(WorkerClassInfo& workers, const std::string& model, Timing timing);

} // namespace schedlab
