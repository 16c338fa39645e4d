#include "real/calibration/measurement/stream_sharing.hpp"

#include "real/calibration/measurement/bench.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/cost/stream_fit.hpp"

#include <algorithm>

namespace schedlab::measure {

namespace {

constexpr std::size_t max_calls_per_stream = 12;

// Plans rounds that alternate between one kernel on all streams, one kernel on each, and the workload's mix.
class StreamRoundPlanner {
public:
  StreamRoundPlanner(const KernelBench& bench, std::span<const std::size_t> task_counts,
                     std::span<const Timing> timings, std::span<const Worker> streams, Bytes capacity)
      : bench_(bench), task_counts_(task_counts), timings_(timings), streams_(streams),
        max_bytes_(std::min(capacity / 2, Bytes{1} << 32U)) {}

  BenchRound plan_round(std::size_t index) {
    constexpr Seconds max_work = 5e-3; // Of each stream.
    const std::size_t stream_count = index / 3 % 2 == 0 ? streams_.size() : 2 + random_.below(streams_.size() - 1);
    const std::size_t common_kernel = index / 6 % timings_.size();
    BenchRound round{.hold_time = 100e-6};
    for (const Worker stream : streams_.first(stream_count)) {
      const std::size_t own_kernel = index % 3 == 0 ? common_kernel : random_.below(timings_.size());
      std::vector<KernelCall>& calls = round.calls.emplace_back(stream, std::vector<KernelCall>()).second;
      Bytes bytes = 0;
      for (Seconds work = 0; calls.size() < max_calls_per_stream && work < max_work;) {
        const std::size_t kernel = index % 3 == 2 ? sample_kernel(task_counts_, random_) : own_kernel;
        bytes += bench_.get_footprint(kernel);
        if (bytes > max_bytes_ / stream_count && !calls.empty()) {
          break;
        }
        calls.push_back({kernel, random_.bits()});
        work += timings_[kernel].mean;
        round.hold_time += 1.25 * timings_[kernel].submission;
      }
    }
    return round;
  }

  // Returns a round without a hold, in which half of the calls are of `kernel`.
  BenchRound plan_steady_round(std::size_t kernel) {
    BenchRound round = plan_round(2);
    round.hold_time = 0;
    for (auto& [stream, calls] : round.calls) {
      for (std::size_t index = 0; index < calls.size(); index += 2) {
        calls[index].kernel = kernel;
      }
    }
    return round;
  }

private:
  const KernelBench& bench_;
  std::span<const std::size_t> task_counts_;
  std::span<const Timing> timings_;
  std::span<const Worker> streams_;
  Bytes max_bytes_;
  Random random_{2};
};

// A new thread's first submissions take several times as long as later ones. And while the GPU is ahead of the thread,
// each submission also records a start event.
void measure_steady_submission(KernelBench& bench, StreamRoundPlanner& planner, const Machine& machine,
                               std::span<Timing> timings) {
  constexpr std::size_t rounds_per_kernel = 4;
  constexpr std::size_t min_sample_count = 8;
  std::vector<std::vector<Seconds>> submissions(timings.size());
  for (std::size_t index = 0; index < rounds_per_kernel * timings.size(); ++index) {
    std::vector<Sample> samples = bench.run_round(machine, planner.plan_steady_round(index % timings.size())).samples;
    std::ranges::sort(samples, {}, &Sample::start);
    for (const Sample& sample : std::span(samples).subspan(samples.size() / 4)) {
      submissions[sample.kernel].push_back(sample.submission);
    }
  }
  for (std::size_t kernel = 0; kernel < timings.size(); ++kernel) {
    if (submissions[kernel].size() >= min_sample_count) {
      timings[kernel].submission = summarize_samples(0, submissions[kernel]).mean;
    }
  }
}

} // namespace

void measure_stream_sharing(KernelBench& bench, std::span<const std::size_t> task_counts, const Machine& machine,
                            WorkerClass worker_class, std::span<KernelMeasurement> measurements) {
  const Worker first_stream = list_class_workers(machine, worker_class).front();
  const auto gpus = list_gpus(machine);
  const std::vector<Worker>& streams =
      *std::ranges::find(gpus, first_stream, [](const auto& gpu) { return gpu.front(); });
  const Machine queued_machine = set_lookahead(machine, 2 * max_calls_per_stream);
  std::vector<Timing> timings;
  timings.reserve(measurements.size());
  for (const KernelMeasurement& measurement : measurements) {
    BenchRound warm_up;
    for (const Worker stream : streams) {
      warm_up.calls.push_back({stream, {{timings.size()}}});
    }
    bench.run_round(queued_machine, warm_up);
    timings.push_back(measurement.timing);
  }

  StreamRoundPlanner planner(bench, task_counts, timings, streams, machine[machine.memory(first_stream)].capacity);
  const std::size_t min_round_count = 6 * timings.size();
  const auto deadline = Clock::now() + std::chrono::milliseconds(300) * timings.size();
  std::vector<std::vector<StreamObservation>> rounds;
  while (rounds.size() < min_round_count || (rounds.size() < 5 * min_round_count && Clock::now() < deadline)) {
    const std::vector<Sample> samples = bench.run_round(queued_machine, planner.plan_round(rounds.size())).samples;
    std::vector<StreamObservation>& observations = rounds.emplace_back();
    for (const Sample& sample : samples) {
      const Timing& timing = timings[sample.kernel];
      const auto [factor, added] = compute_interference_effect(timing, sample.observed.features);
      const Seconds start = compute_elapsed_time(samples.front().start, sample.start);
      observations.push_back({sample.kernel, start, start + sample.observed.duration, timing.mean * factor + added});
      measurements[sample.kernel].samples.push_back(sample);
    }
  }
  fit_stream_sharing(timings, rounds);
  measure_steady_submission(bench, planner, machine, timings);
  for (std::size_t kernel = 0; kernel < timings.size(); ++kernel) {
    measurements[kernel].timing = std::move(timings[kernel]);
  }
}

} // namespace schedlab::measure
