#pragma once

#include <schedlab/graph.hpp>

#include <optional>

namespace schedlab {

// Returns the floating-point operations of a task of `kernel`, or nothing if the workload does not state them.
inline std::optional<double> compute_task_flops(const KernelInfo& kernel, double scale) {
  return kernel.source == CostSource::flops ? std::optional(scale)
         : kernel.flops > 0 || scale == 0   ? std::optional(kernel.flops * scale)
                                            : std::nullopt;
}

// Sums the sizes of the distinct data that a task accesses.
class OperandByteCounter {
public:
  explicit OperandByteCounter(std::size_t datum_count) : stamps_(datum_count) {}

  // `data[datum]` must be a DatumInfo.
  template <class Data> double count_bytes(std::span<const Access> accesses, const Data& data) {
    ++stamp_;
    double bytes = 0;
    for (const Access& access : accesses) {
      bytes += stamps_[access.datum] == stamp_ ? 0 : static_cast<double>(data[access.datum].bytes);
      stamps_[access.datum] = stamp_;
    }
    return bytes;
  }

private:
  std::vector<std::uint32_t> stamps_; // By datum: the last call that counted it.
  std::uint32_t stamp_ = 0;
};

// The mean size of a set of tasks.
class MeanTaskSize {
public:
  void add_task(std::optional<double> flops, double bytes) {
    ++task_count_;
    has_all_flops_ = has_all_flops_ && flops;
    flops_ += flops.value_or(0);
    bytes_ += bytes;
  }
  void add_tasks(const MeanTaskSize& other) {
    task_count_ += other.task_count_;
    has_all_flops_ = has_all_flops_ && other.has_all_flops_;
    flops_ += other.flops_;
    bytes_ += other.bytes_;
  }

  // Returns nothing unless every task states its flops, and some task has any.
  std::optional<double> get_flops() const {
    return has_all_flops_ && flops_ > 0 ? std::optional(flops_ / task_count_) : std::nullopt;
  }
  // Returns nothing if no task accesses data that have a size.
  std::optional<double> get_bytes() const { return bytes_ > 0 ? std::optional(bytes_ / task_count_) : std::nullopt; }

private:
  double task_count_ = 0;
  double flops_ = 0;
  double bytes_ = 0;
  bool has_all_flops_ = true;
};

} // namespace schedlab
