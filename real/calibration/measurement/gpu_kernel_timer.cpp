#include "real/calibration/measurement/kernel_timer.hpp"

#include "real/calibration/measurement/bench.hpp"
#include "real/calibration/measurement/sample_statistics.hpp"
#include "sched/cost/kernel_model.hpp"

#include <algorithm>

namespace schedlab::measure {
namespace {

constexpr std::size_t max_call_count = 32; // Per worker and round.
constexpr unsigned deep_lookahead = 2 * max_call_count;
constexpr Seconds max_round_duration = 20e-3;

// Runs rounds under several conditions in turn. The primary worker runs the kernels that lack samples. The others run
// kernels in the workload's proportions, so that the interference is that of a real run.
class GpuKernelTimer {
public:
  GpuKernelTimer(KernelBench& bench, std::span<const std::size_t> task_counts, const Machine& machine,
                 WorkerClass worker_class, LinkSamples& links)
      : bench_(bench), task_counts_(task_counts), machine_(machine), links_(links),
        workers_(list_class_workers(machine, worker_class)), queued_machine_(set_lookahead(machine, deep_lookahead)),
        unqueued_machine_(set_lookahead(machine, 1)), kernels_(task_counts_.size()) {
    Bytes max_footprint = 0;
    for (std::size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      warm_up_kernel(kernel);
      max_footprint = std::max(max_footprint, bench.get_footprint(kernel));
    }
    free_bytes_ = machine[machine.memory(workers_.front())].capacity;
    const bool has_traffic = free_bytes_ >= max_footprint + TrafficGenerator::max_bytes;
    free_bytes_ -= has_traffic ? TrafficGenerator::max_bytes : 0;
    for (const bool is_concurrent : {true, false}) {
      if (!is_concurrent || workers_.size() > 1) {
        conditions_.push_back({is_concurrent});
        if (has_traffic) {
          conditions_.insert(conditions_.end(), {{is_concurrent, {true, false, false}},
                                                 {is_concurrent, {false, true, false}},
                                                 {is_concurrent, {true, true, false}},
                                                 {is_concurrent, {false, false, workers_.size() > 1}}});
        }
      }
    }
    conditions_.push_back({.queued = false});
    for (Condition& condition : conditions_) {
      condition.samples.resize(kernels_.size());
    }
  }

  void run_until_stable() {
    constexpr double target_relative_error = 0.004;
    constexpr std::size_t target_sample_count = 8; // Per kernel and condition.
    constexpr std::size_t min_sample_count = 2;    // Applies once three times the budget has elapsed.
    const std::chrono::duration<double> budget(0.9 * static_cast<double>(kernels_.size()));
    const auto start = Clock::now();
    for (bool needs_samples = true; needs_samples;) {
      const bool is_over_budget = Clock::now() - start > budget;
      bool is_stable = true;
      for (std::size_t kernel = 0; kernel < kernels_.size() && is_stable; ++kernel) {
        is_stable = !kernels_[kernel].queued.empty() &&
                    compute_relative_error(fit_samples(0, kernels_[kernel].queued)) <= target_relative_error;
      }
      needs_samples = false;
      for (Condition& condition : conditions_) {
        if (const std::size_t sample_count = std::ranges::min(condition.samples);
            (!is_over_budget && !is_stable) ||
            sample_count < (Clock::now() - start > 3 * budget ? min_sample_count : target_sample_count)) {
          run_round(condition, is_over_budget);
          needs_samples = true;
        }
      }
    }
  }

  KernelMeasurement get_measurement(std::size_t kernel) const {
    const KernelState& state = kernels_[kernel];
    Timing timing = fit_samples(0, state.queued);
    std::vector<std::vector<Seconds>> rounds(round_count_);
    for (std::size_t index = 0; index < state.queued.size(); ++index) {
      rounds[state.round_indices[index]].push_back(remove_interference(timing, state.queued[index].observed));
    }
    timing.drift = estimate_drift(rounds, timing);
    std::vector<Seconds> launch_latencies;
    launch_latencies.reserve(state.unqueued.size());
    for (const Sample& sample : state.unqueued) {
      const auto [factor, added] = compute_interference_effect(timing, sample.observed.features);
      launch_latencies.push_back(sample.time_since_launch - timing.mean * factor - added);
    }
    timing.launch_latency = std::max(1e-9, compute_median(launch_latencies));
    const auto& [solo_times, concurrent_times] = state.submissions;
    timing.submission = summarize_samples(0, solo_times).mean;
    timing.contended =
        concurrent_times.empty() ? 0 : std::max(0.0, summarize_samples(0, concurrent_times).mean - timing.submission);
    return {.timing = std::move(timing), .samples = state.queued};
  }

private:
  struct Condition {
    bool is_concurrent = false;
    std::array<bool, 3> traffic{};
    bool queued = true;                 // If false, each call starts on an idle GPU.
    std::vector<std::size_t> samples{}; // By kernel.
  };

  struct KernelState {
    Seconds estimated_duration = never;
    Seconds submission = never;
    std::vector<Sample> queued;
    std::vector<std::size_t> round_indices; // Of each of `queued`.
    std::vector<Sample> unqueued;
    std::array<std::vector<Seconds>, 2> submissions; // Without and with concurrent workers.
  };

  void warm_up_kernel(std::size_t kernel) {
    BenchRound round;
    for (const Worker worker : workers_) {
      round.calls.push_back({worker, {{kernel}}});
    }
    KernelState& kernel_state = kernels_[kernel];
    for (int repeat = 0; repeat < 3; ++repeat) {
      for (const Sample& sample : bench_.run_round(queued_machine_, round).samples) {
        kernel_state.estimated_duration =
            std::min(kernel_state.estimated_duration, std::max(sample.observed.duration, 1e-7));
        kernel_state.submission = std::min(kernel_state.submission, sample.submission);
      }
    }
  }

  // Appends calls until their operands exceed the caches, within the limits of memory and `duration`. Returns their
  // estimated total duration.
  template <class Choose> Seconds add_calls(std::vector<KernelCall>& calls, Seconds duration, Choose choose) {
    constexpr Bytes max_bytes = Bytes{1} << 29U;
    Seconds time = 0;
    for (Bytes bytes = 0; calls.size() < max_call_count && time < duration && bytes < max_bytes;) {
      const std::size_t kernel = choose();
      bytes += bench_.get_footprint(kernel);
      if (bytes > free_bytes_ && !calls.empty()) {
        break;
      }
      calls.push_back({kernel, random_.bits()});
      time += kernels_[kernel].estimated_duration;
    }
    return time;
  }

  // Returns a hold time for which submission stays ahead of the GPU, even if the driver thread is slowed.
  Seconds compute_hold_time(std::span<const KernelCall> calls, bool is_concurrent) const {
    const double margin = is_concurrent ? 4 : 2;
    Seconds backlog = 0;
    Seconds hold_time = 0;
    for (const KernelCall& call : calls) {
      backlog += margin * kernels_[call.kernel].submission;
      hold_time = std::max(hold_time, backlog);
      backlog -= kernels_[call.kernel].estimated_duration / 2;
    }
    return hold_time + 50e-6;
  }

  void run_round(Condition& condition, bool is_over_budget) {
    std::swap(workers_.front(), workers_[random_.below(workers_.size())]);
    BenchRound round{.traffic = condition.traffic};
    std::vector<KernelCall> primary_calls;
    std::vector<std::size_t> planned_counts = condition.samples;
    round.duration = add_calls(primary_calls, max_round_duration, [&] {
      std::size_t kernel = static_cast<std::size_t>(std::ranges::min_element(planned_counts) - planned_counts.begin());
      if (const auto draw = random_.below(4); !primary_calls.empty() && !is_over_budget && draw < 2) {
        kernel = draw == 0 ? primary_calls.back().kernel : sample_kernel(task_counts_, random_);
      }
      ++planned_counts[kernel];
      return kernel;
    });
    round.calls.emplace_back(workers_.front(), std::move(primary_calls));
    for (const Worker worker : std::span(workers_).subspan(1, condition.is_concurrent ? workers_.size() - 1 : 0)) {
      add_calls(round.calls.emplace_back(worker, std::vector<KernelCall>()).second, round.duration,
                [&] { return sample_kernel(task_counts_, random_); });
    }
    for (const auto& [worker, calls] : round.calls) {
      round.hold_time =
          condition.queued ? std::max(round.hold_time, compute_hold_time(calls, condition.is_concurrent)) : 0;
    }
    round.duration *= 1.5; // Allows for the slowdown by interference.
    const auto [samples, transfers] = bench_.run_round(condition.queued ? queued_machine_ : unqueued_machine_, round);
    if (condition.is_concurrent || workers_.size() == 1) {
      links_.add_transfers(transfers);
    }
    for (const Sample& sample : samples) {
      KernelState& kernel_state = kernels_[sample.kernel];
      ++condition.samples[sample.kernel];
      (condition.queued ? kernel_state.queued : kernel_state.unqueued).push_back(sample);
      kernel_state.round_indices.resize(kernel_state.queued.size(), round_count_);
      kernel_state.submissions[condition.is_concurrent ? 1 : 0].push_back(sample.submission);
    }
    ++round_count_;
  }

  KernelBench& bench_;
  std::span<const std::size_t> task_counts_; // The workload's task count, by kernel.
  const Machine& machine_;
  LinkSamples& links_;
  std::vector<Worker> workers_;
  Machine queued_machine_;
  Machine unqueued_machine_;
  Bytes free_bytes_ = 0;
  std::size_t round_count_ = 0;
  std::vector<KernelState> kernels_;
  std::vector<Condition> conditions_;
  Random random_{1};
};

} // namespace

std::vector<KernelMeasurement> time_gpu_kernels(KernelBench& bench, std::span<const std::size_t> task_counts,
                                                const Machine& machine, WorkerClass worker_class, LinkSamples& links) {
  GpuKernelTimer timer(bench, task_counts, machine, worker_class, links);
  timer.run_until_stable();
  std::vector<KernelMeasurement> measurements;
  measurements.reserve(task_counts.size());
  for (std::size_t kernel = 0; kernel < task_counts.size(); ++kernel) {
    measurements.push_back(timer.get_measurement(kernel));
  }
  return measurements;
}

} // namespace schedlab::measure
