#include "real/calibration/measurement/kernel_timer.hpp"

#include "real/calibration/measurement/bench.hpp"
#include "real/calibration/measurement/sample_statistics.hpp"
#include "sched/cost/kernel_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

namespace schedlab::measure {

namespace {

// On a virtual machine, kernels are slower in the first tens of milliseconds after the threads wake, so a round must be
// much longer than that.
constexpr Seconds cpu_round_duration = 0.12;

// Runs rounds in which all workers, or one, call kernels continuously for a fixed time. So a worker contributes samples
// in proportion to its speed, as it does under a dynamic policy.
class CpuKernelTimer {
public:
  CpuKernelTimer(KernelBench& bench, std::span<const std::size_t> task_counts, const Machine& machine,
                 WorkerClass worker_class)
      : bench_(bench), task_counts_(task_counts), machine_(set_lookahead(machine, 1)),
        workers_(list_class_workers(machine, worker_class)), estimates_(task_counts.size(), never),
        samples_(task_counts.size()), round_indices_(task_counts.size()) {
    for (std::vector<std::size_t>& counts : sample_counts_) {
      counts.resize(task_counts.size());
    }
    for (std::size_t kernel = 0; kernel < task_counts.size(); ++kernel) {
      BenchRound round;
      for (const Worker worker : workers_) {
        round.calls.push_back({worker, {{kernel}}});
      }
      update_estimates(bench_.run_round(machine_, round).samples);
    }
  }

  void run_until_stable() {
    constexpr std::size_t min_round_count = 16;
    constexpr std::size_t max_round_count = 48;
    const Seconds budget =
        3 + 6 / std::max(2.0, static_cast<double>(workers_.size())); // Each worker's episodes are independent.
    const auto start = Clock::now();
    for (bool is_stable = false; !is_stable;) {
      run_round(is_concurrent_.size() % 4 != 1 || workers_.size() == 1);
      const std::size_t round_count = is_concurrent_.size();
      const Seconds elapsed_time = compute_elapsed_time(start, Clock::now());
      round_interval_ = elapsed_time / static_cast<double>(round_count);
      is_stable = elapsed_time > budget || round_count == max_round_count ||
                  (round_count >= min_round_count && are_workers_steady());
    }
    constexpr std::size_t min_sample_count = 2;
    for (const bool is_concurrent : {true, workers_.size() == 1}) {
      while (std::ranges::min(sample_counts_[is_concurrent ? 1 : 0]) < min_sample_count) {
        run_round(is_concurrent);
      }
    }
  }

  KernelMeasurement get_measurement(std::size_t kernel) const {
    KernelMeasurement result{.timing = fit_samples(0, samples_[kernel]), .samples = samples_[kernel]};
    Timing& timing = result.timing;
    const BlockMeans blocks = compute_block_means(kernel, timing);
    std::vector<std::vector<Seconds>> rounds(is_concurrent_.size());
    std::vector<double> factors;
    factors.reserve(blocks.size());
    for (const auto& [key, mean] : blocks) {
      rounds[key.second].push_back(mean);
      factors.push_back(mean / timing.mean);
    }
    timing.drift = estimate_drift(rounds, timing);
    if (constexpr std::size_t min_block_count = 8; blocks.size() >= min_block_count) {
      timing.episode_factors = summarize_samples(0, factors).quantiles;
      if (kernel == find_main_kernel()) {
        result.episode_duration = round_interval_ / (1 - compute_autocorrelation(blocks));
      }
    }
    return result;
  }

private:
  // The mean duration of a kernel by worker and concurrent round.
  using BlockMeans = std::map<std::pair<Worker, std::size_t>, Seconds>;

  void update_estimates(std::span<const Sample> samples) {
    for (const Sample& sample : samples) {
      estimates_[sample.kernel] = std::min(estimates_[sample.kernel], std::max(sample.observed.duration, 1e-7));
    }
  }

  std::size_t find_main_kernel() const {
    return std::ranges::max(std::views::iota(std::size_t{0}, estimates_.size()), {}, [&](std::size_t kernel) {
      return estimates_[kernel] * static_cast<double>(task_counts_[kernel]);
    });
  }

  BlockMeans compute_block_means(std::size_t kernel, const Timing& timing) const {
    std::map<BlockMeans::key_type, std::vector<Seconds>> durations;
    for (std::size_t index = 0; index < samples_[kernel].size(); ++index) {
      const Sample& sample = samples_[kernel][index];
      if (const std::size_t round = round_indices_[kernel][index]; is_concurrent_[round]) {
        durations[{sample.worker, round}].push_back(remove_interference(timing, sample.observed));
      }
    }
    BlockMeans means;
    for (auto& [key, block] : durations) {
      if (const Seconds mean = summarize_samples(0, std::move(block)).mean; mean > 0) {
        means[key] = mean;
      }
    }
    return means;
  }

  // Returns the correlation between the means of one worker in consecutive rounds, limited to [0, 0.9].
  static double compute_autocorrelation(const BlockMeans& blocks) {
    const auto means = blocks | std::views::values;
    const double mean = std::reduce(means.begin(), means.end()) / static_cast<double>(blocks.size());
    double covariance = 0;
    double variance = 0;
    for (const auto& [key, first] : blocks) {
      if (const auto next = blocks.find({key.first, key.second + 1}); next != blocks.end()) {
        covariance += (first - mean) * (next->second - mean);
        variance += (std::pow(first - mean, 2) + std::pow(next->second - mean, 2)) / 2;
      }
    }
    return variance > 0 ? std::clamp(covariance / variance, 0.0, 0.9) : 0;
  }

  // A slow episode can outlast many rounds, so sampling ends early only if all workers and rounds agree.
  bool are_workers_steady() const {
    constexpr double max_variation = 0.02;
    const auto blocks = compute_block_means(find_main_kernel(), {});
    const auto means = blocks | std::views::values;
    if (blocks.size() < 2) {
      return false;
    }
    const Timing summary = summarize_samples(0, {means.begin(), means.end()});
    return summary.deviation <= max_variation * summary.mean;
  }

  // Returns calls whose operands exceed the caches. Every fourth is of the kernel with the fewest `planned_counts`, and
  // the others are in the workload's proportions.
  std::vector<KernelCall> plan_calls(std::vector<std::size_t>& planned_counts, Seconds duration) {
    constexpr std::size_t max_clone_count = 32;
    // Cores share the last-level cache, so fewer workers need more bytes each.
    const Bytes max_bytes = std::max(Bytes{1} << 25U, (Bytes{1} << 28U) / workers_.size());
    std::vector<KernelCall> calls;
    for (Bytes bytes = 0; calls.size() < max_clone_count && bytes < max_bytes && duration > 0;) {
      const std::size_t kernel =
          calls.size() % 4 == 0
              ? static_cast<std::size_t>(std::ranges::min_element(planned_counts) - planned_counts.begin())
              : sample_kernel(task_counts_, random_);
      ++planned_counts[kernel];
      bytes += bench_.get_footprint(kernel);
      duration -= estimates_[kernel];
      calls.push_back({kernel});
    }
    return calls;
  }

  void run_round(bool is_concurrent) {
    constexpr double max_round_call_count = 500; // Of each worker.
    std::vector<std::size_t>& sample_counts = sample_counts_[is_concurrent ? 1 : 0];
    std::vector<std::size_t> planned_counts = sample_counts;
    std::ranges::rotate(workers_, workers_.begin() + (is_concurrent ? 0 : 1));
    const auto workers = std::span(workers_).first(is_concurrent ? workers_.size() : 1);
    TimedRound round{.duration = cpu_round_duration};
    Seconds min_pass_duration = never;
    Seconds min_call_duration = never;
    for (const Worker worker : workers) {
      const auto& calls = round.calls.emplace_back(worker, plan_calls(planned_counts, round.duration)).second;
      Seconds pass_duration = 0;
      for (const KernelCall& call : calls) {
        pass_duration += estimates_[call.kernel];
      }
      min_pass_duration = std::min(min_pass_duration, pass_duration);
      min_call_duration = std::min(min_call_duration, pass_duration / static_cast<double>(calls.size()));
    }
    round.duration = std::min(round.duration, max_round_call_count * min_call_duration);
    round.pass_count = static_cast<std::size_t>(std::ceil(round.duration / min_pass_duration));
    const std::vector<Sample> samples = bench_.run_timed_round(machine_, round);
    update_estimates(samples);
    for (const Sample& sample : samples) {
      ++sample_counts[sample.kernel];
      samples_[sample.kernel].push_back(sample);
      round_indices_[sample.kernel].push_back(is_concurrent_.size());
    }
    is_concurrent_.push_back(is_concurrent);
  }

  KernelBench& bench_;
  std::span<const std::size_t> task_counts_;
  Machine machine_;
  std::vector<Worker> workers_;
  std::vector<Seconds> estimates_; // These three are by kernel.
  std::vector<std::vector<Sample>> samples_;
  std::vector<std::vector<std::size_t>> round_indices_;   // Of each sample.
  std::array<std::vector<std::size_t>, 2> sample_counts_; // By kernel, of one worker alone and of all.
  std::vector<bool> is_concurrent_;                       // By round.
  Seconds round_interval_ = 0;
  Random random_{1};
};

} // namespace

std::vector<KernelMeasurement> time_cpu_kernels(KernelBench& bench, std::span<const std::size_t> task_counts,
                                                const Machine& machine, WorkerClass worker_class) {
  CpuKernelTimer timer(bench, task_counts, machine, worker_class);
  timer.run_until_stable();
  std::vector<KernelMeasurement> measurements;
  measurements.reserve(task_counts.size());
  for (std::size_t kernel = 0; kernel < task_counts.size(); ++kernel) {
    measurements.push_back(timer.get_measurement(kernel));
  }
  return measurements;
}

} // namespace schedlab::measure
