#include "real/calibration/measurement/power.hpp"

#include "real/calibration/measurement/bench.hpp"
#include "real/calibration/measurement/kernel_bench.hpp"
#include "real/topology/card_energy.hpp"
#include "sched/cost/gpu_streams.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace schedlab {
namespace {

constexpr Seconds power_loop_duration = 1;

// Returns the energy per byte above the idle power, averaged over both directions.
std::optional<Joules> measure_copy_energy(const Machine& machine, Worker worker, Hardware& hardware,
                                          const EnergyCounter& counter, Watts idle_power) {
  using measure::TrafficGenerator;
  const Memory memory = machine.memory(worker);
  const TrafficGenerator traffic(hardware, std::min(TrafficGenerator::max_bytes, machine[memory].capacity));
  const auto attachment = hardware[worker].gpu->attach_thread();
  const CardEnergyMeter meter(counter);
  const auto start = Clock::now();
  Bytes bytes = 0;
  for (const Route& route : machine.routes) {
    if ((route.from == 0 && route.to == memory) || (route.from == memory && route.to == 0)) {
      for (const auto& transfer : traffic.run_transfers(machine, std::array{&route}, nullptr, power_loop_duration)) {
        bytes += transfer.bytes;
      }
    }
  }
  const Seconds duration = compute_elapsed_time(start, Clock::now());
  return meter.finish_measurement(duration).transform(
      [&](Joules energy) { return std::max(0.0, energy - idle_power * duration) / static_cast<double>(bytes); });
}

} // namespace

bool measure_idle_power(Machine& machine, WorkerClass worker_class, Hardware& hardware) {
  const std::vector<Worker> workers = measure::list_class_workers(machine, worker_class);
  const EnergyCounter counter = open_energy_counter(hardware[workers.front()].card);
  if (!CardEnergyMeter(counter).measure_power(power_loop_duration / 2)) { // Earlier work leaves the counter meanwhile.
    return false;
  }
  const auto idle_power = CardEnergyMeter(counter).measure_power(power_loop_duration);
  if (!idle_power) {
    return false;
  }
  WorkerClassInfo& info = machine.class_list[worker_class];
  info.idle_power = *idle_power / static_cast<double>(workers.size());
  // The logical GPUs of a split card share one limit, which the model cannot express.
  if (const auto limit = read_power_limit(hardware[workers.front()].card); workers.size() == 1 && limit > idle_power) {
    info.power_limit = limit;
  }
  info.copy_energy = measure_copy_energy(machine, workers.front(), hardware, counter, *idle_power).value_or(0);
  return true;
}

std::optional<Watts> measure_kernel_power(const Graph& graph, const Program& program, Task task, const Timing& timing,
                                          Machine& machine, WorkerClass worker_class, Hardware& hardware) {
  constexpr Bytes cache_flush_bytes = Bytes{1} << 28U;
  constexpr Bytes max_clone_count = 32;
  constexpr unsigned loop_lookahead = 16;
  constexpr Seconds min_call_interval = 10e-6;
  measure::KernelBench bench(graph, program, std::span(&task, 1), hardware);
  WorkerClassInfo& info = machine.class_list[worker_class];
  measure::BenchLoop loop;
  std::ranges::copy_if(machine.workers(), std::back_inserter(loop.workers),
                       [&](Worker worker) { return machine.class_of(worker) == worker_class; });
  const Bytes footprint = std::max<Bytes>(bench.get_footprint(0), 1);
  const Bytes capacity = machine[machine.memory(loop.workers.front())].capacity / info.stream_count;
  if (capacity / footprint < 3 || timing.mean <= 0) {
    return std::nullopt;
  }
  const Seconds call_interval =
      std::max(timing.mean * compute_stream_slowdown(timing, (info.stream_count - 1) * timing.occupancy),
               info.stream_count * std::max(timing.submission, min_call_interval));
  const auto call_count = static_cast<std::size_t>(std::ceil(power_loop_duration / call_interval));
  loop.clone_count = std::min(
      {cache_flush_bytes / info.stream_count / footprint + 1, capacity / footprint - 2, max_clone_count, call_count});
  loop.pass_count = 1;
  const Machine queued_machine = measure::set_lookahead(machine, loop_lookahead);
  bench.run_loop(queued_machine, loop, [] {}); // First calls load libraries and create plans.
  loop.pass_count = (call_count + loop.clone_count - 1) / loop.clone_count;

  const EnergyCounter counter = open_energy_counter(hardware[loop.workers.front()].card);
  const Watts idle_power = info.idle_power.value();
  const auto worker_count = static_cast<double>(loop.workers.size());
  // Returns the energy of the loop above that at a constant `base_power` of each GPU.
  const auto measure_loop = [&](Watts base_power) {
    std::optional<CardEnergyMeter> meter;
    const Seconds duration = bench.run_loop(queued_machine, loop, [&] { meter.emplace(counter); });
    const Joules base_energy = base_power * duration * worker_count / info.stream_count;
    return meter.value().finish_measurement(duration).transform([&](Joules energy) { return energy - base_energy; });
  };
  const std::optional<Joules> total_energy = measure_loop(idle_power);
  loop.calls_kernel = false;
  const std::optional<Joules> reset_energy = bench.has_updated_operands() ? measure_loop(idle_power) : 0;
  if (!total_energy || !reset_energy) {
    return std::nullopt;
  }
  const double total_call_count = worker_count * static_cast<double>(loop.pass_count * loop.clone_count);
  const Joules call_energy = std::max(0.0, (*total_energy - *reset_energy) / total_call_count);
  if (info.power_limit && idle_power + call_energy * info.stream_count / call_interval > info.power_limit) {
    // The driver limits the mean power over about a second, so a shorter loop can exceed the limit.
    loop.calls_kernel = true;
    loop.pass_count = (loop.pass_count + 1) / 2;
    info.burst_energy = std::max(info.burst_energy, std::round(measure_loop(info.power_limit.value()).value_or(0)));
  }
  return idle_power + call_energy / timing.mean;
}

Record execute_with_energy(const Problem& problem, const Program& program, Hardware& hardware) {
  constexpr Seconds min_measured_makespan = 0.5;
  std::set<int> cards;
  for (const Worker worker : problem.machine.workers()) {
    if (hardware[worker].card >= 0) {
      cards.insert(hardware[worker].card);
    }
  }
  std::vector<CardEnergyMeter> meters;
  meters.reserve(cards.size());
  for (const int card : cards) {
    meters.emplace_back(open_energy_counter(card));
  }
  Record record = execute(problem, program, hardware, {}, hardware.has_gpus());
  if (meters.empty() || !record.failure.empty() || record.makespan < min_measured_makespan) {
    return record;
  }
  Joules total_energy = 0;
  for (const CardEnergyMeter& meter : meters) {
    const std::optional<Joules> energy = meter.finish_measurement(record.makespan);
    if (!energy) {
      return record;
    }
    total_energy += *energy;
  }
  record.energy.gpus = total_energy;
  return record;
}

} // namespace schedlab
