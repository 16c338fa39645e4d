#include "sched/cost/interference.hpp"

#include "sched/cost/worker_groups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace schedlab {
namespace {

// Bounds the lookup time when data are small. Kernels on small data gain little from the cache.
constexpr std::size_t max_cache_entry_count = 64;

std::uint64_t make_cache_key(Datum datum, Memory memory) { return std::uint64_t{memory} << 32U | datum; }
std::uint64_t make_cache_key(Kernel kernel) { return std::uint64_t{no_index} << 32U | kernel; }

} // namespace

double compute_concurrency(const WorkerClassInfo& workers, int other_busy_count) {
  return workers.measured_workers <= 1 ? 1 : std::clamp(other_busy_count / (workers.measured_workers - 1.0), 0.0, 1.0);
}

InterferenceEffect compute_interference_effect(const Timing& timing, const InterferenceFeatures& features) {
  InterferenceEffect effect{std::lerp(timing.uncontended_factor, 1.0, features.concurrency),
                            timing.cold_cache_penalty * features.code_miss_fraction};
  for (std::size_t operand = 0; operand < std::min(timing.cache_savings.size(), features.operand_residencies.size());
       ++operand) {
    effect.factor -= timing.cache_savings[operand] * features.operand_residencies[operand];
  }
  effect.added = std::inner_product(timing.transfer_interference.begin(), timing.transfer_interference.end(),
                                    features.get_transfer_terms().begin(), effect.added);
  return {effect.factor / (timing.stream_slowdown * features.gpu_speed), effect.added / features.gpu_speed};
}

InterferenceTracker::Integrals InterferenceTracker::Group::compute_integrals(Seconds now) const {
  Integrals result = integrals;
  result[0] += compute_concurrency(*info, counts[0] - 1) * (now - update_time);
  for (std::size_t feature = 1; feature < result.size(); ++feature) {
    result[feature] += counts[feature] > 0 ? now - update_time : 0;
  }
  return result;
}

void InterferenceTracker::Group::add_to_count(std::size_t feature, int delta, Seconds now) {
  integrals = compute_integrals(now);
  update_time = now;
  counts[feature] += delta;
}

// A GPU's L2 cache has two partitions, each caching what its own multiprocessors read, so eviction begins at a reuse
// distance of half the capacity.
double InterferenceTracker::Group::get_residency(std::uint64_t key) const {
  Bytes reuse_distance = 0;
  for (const CacheEntry& entry : cache) {
    reuse_distance += entry.bytes;
    if (entry.key == key) {
      return std::clamp(3 - 4 * static_cast<double>(reuse_distance) / static_cast<double>(info->cache), 0.0, 1.0);
    }
  }
  return 0;
}

void InterferenceTracker::Group::touch_cache_entry(std::uint64_t key, Bytes bytes) {
  std::erase_if(cache, [key](const CacheEntry& entry) { return entry.key == key; });
  cache.insert(cache.begin(), {key, bytes});
  Bytes reuse_distance = 0;
  const auto first_evicted = std::ranges::find_if(cache, [&](const CacheEntry& entry) {
    return std::exchange(reuse_distance, reuse_distance + entry.bytes) > info->cache ||
           &entry == cache.data() + max_cache_entry_count;
  });
  cache.erase(first_evicted, cache.end());
}

InterferenceTracker::InterferenceTracker(const Graph& graph, const Machine& machine)
    : graph_(graph), machine_(machine), gpu_speeds_(machine), workers_(machine.workers().size()),
      cache_groups_(machine.memories().size(), no_index) {
  // Workers that were calibrated together interfere across their node. Others share only the cache of their memory.
  const auto get_location = [&](Worker worker) {
    const Memory memory = machine.memory(worker);
    return machine[machine.class_of(worker)].measured_workers > 1 ? machine.ram(memory) : memory;
  };
  for (const auto& [key, workers] : group_workers(machine, get_location)) {
    if (const WorkerClassInfo& info = machine[key.first]; has_interference_model(info)) {
      for (const Worker worker : workers) {
        workers_[worker].group = static_cast<std::uint32_t>(groups_.size());
      }
      groups_.push_back({&info});
    }
  }
  for (const Worker worker : machine.workers()) {
    if (const Memory memory = machine.memory(worker);
        machine[machine.class_of(worker)].cache > 0 && machine[memory].is_device()) {
      cache_groups_[memory] = workers_[worker].group;
    }
  }
}

void InterferenceTracker::begin_task(Task task, Worker worker, const Timing* timing, Seconds now) {
  RunningTask& running = workers_[worker];
  if (running.group == no_index) {
    return;
  }
  Group& group = groups_[running.group];
  const bool was_idle = !gpu_speeds_.is_tracked(worker) || gpu_speeds_.begin_task(worker, timing, now);
  group.add_to_count(0, was_idle ? 1 : 0, now);
  running = {running.group, true, now, group.integrals};
  if (group.info->cache == 0) {
    return;
  }
  const auto accesses = graph_.accesses(task);
  const Memory memory = machine_.memory(worker);
  running.initial_features.code_miss_fraction = 1 - group.get_residency(make_cache_key(graph_.kernel(task)));
  for (std::size_t operand = 0; operand < std::min(accesses.size(), InterferenceFeatures::max_operand_count);
       ++operand) {
    running.initial_features.operand_residencies[operand] =
        group.get_residency(make_cache_key(accesses[operand].datum, memory));
  }
  group.touch_cache_entry(make_cache_key(graph_.kernel(task)), 0);
  for (const Access& access : accesses) {
    group.touch_cache_entry(make_cache_key(access.datum, memory), graph_[access.datum].bytes);
  }
}

void InterferenceTracker::end_task(Worker worker, Seconds now) {
  if (RunningTask& running = workers_[worker]; std::exchange(running.is_running, false)) {
    const bool is_idle = !gpu_speeds_.is_tracked(worker) || gpu_speeds_.end_task(worker, now);
    groups_[running.group].add_to_count(0, is_idle ? -1 : 0, now);
  }
}

void InterferenceTracker::update_transfer_counts(Memory from, Memory to, Seconds now, int delta) {
  const std::uint32_t source = cache_groups_[from];
  const std::uint32_t target = cache_groups_[to];
  if (target != no_index) {
    groups_[target].add_to_count(source == target ? 3 : 1, delta, now);
  }
  if (source != no_index && source != target) {
    groups_[source].add_to_count(2, delta, now);
  }
}

void InterferenceTracker::end_transfer(Datum datum, Memory from, Memory to, Seconds now) {
  update_transfer_counts(from, to, now, -1);
  for (const Memory memory : {from, to}) {
    if (cache_groups_[memory] != no_index && datum < graph_.data().size()) {
      groups_[cache_groups_[memory]].touch_cache_entry(make_cache_key(datum, memory), graph_[datum].bytes);
    }
  }
}

InterferenceFeatures InterferenceTracker::get_features(Worker worker, Seconds now) const {
  const RunningTask& running = workers_[worker];
  InterferenceFeatures result = running.initial_features;
  result.concurrency = machine_[machine_.class_of(worker)].measured_workers <= 1 ? 1 : 0;
  if (running.is_running && now > running.start_time) {
    const Integrals integrals = groups_[running.group].compute_integrals(now);
    const auto get_time_average = [&](std::size_t feature) {
      return std::clamp((integrals[feature] - running.integrals[feature]) / (now - running.start_time), 0.0, 1.0);
    };
    result.concurrency = std::max(result.concurrency, get_time_average(0));
    result.transfer_overlaps = {get_time_average(1), get_time_average(2), get_time_average(3)};
    if (gpu_speeds_.is_tracked(worker)) {
      result.gpu_speed = gpu_speeds_.get_progress(worker, now) / (now - running.start_time);
    }
  }
  return result;
}

} // namespace schedlab
