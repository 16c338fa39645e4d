#include "real/calibration/sample_table.hpp"

#include "sched/support/csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace schedlab {

void SampleTable::add_samples(const Machine& machine, const KernelInfo& kernel,
                              std::span<const measure::Sample> samples) {
  for (const measure::Sample& sample : samples) {
    const auto& [duration, features] = sample.observed;
    fmt::format_to(std::back_inserter(rows_), "{},{},{},{:.9f},{:.6g},{:.4g},{:.3g},{:.3g},{:.3g},{:.3g}\n",
                   escape_csv_field(kernel.model), kernel.size, escape_csv_field(machine[sample.worker].name),
                   compute_elapsed_time(origin_, sample.start), duration, sample.submission, features.concurrency,
                   fmt::join(features.transfer_overlaps, ","), features.code_miss_fraction,
                   fmt::join(features.operand_residencies, ","));
  }
}

std::string SampleTable::format_csv() const {
  std::string header = "model,size,worker,start,duration,submission,concurrency,in,out,within,code_miss";
  for (std::size_t operand = 0; operand < InterferenceFeatures::max_operand_count; ++operand) {
    header += fmt::format(",cached{}", operand);
  }
  return header + '\n' + rows_;
}

} // namespace schedlab
