#include "real/calibration/measurement/kernel_timer.hpp"
#include "real/calibration/measurement/kernel_variants.hpp"
#include "real/calibration/measurement/measure.hpp"
#include "real/calibration/measurement/sample_statistics.hpp"
#include "real/calibration/measurement/stream_sharing.hpp"
#include "sched/cost/costs.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/cost/model_key.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace schedlab {
namespace {

// The variants of one kernel: the same code, with different sizes, arguments, indices or operand shapes.
struct Family {
  std::vector<std::size_t> positions; // Of the variants, in the `kernels` argument of measure_kernels().
  std::vector<Task> first_tasks;      // By variant.
  std::vector<std::size_t> task_counts;
  std::vector<std::vector<Observation>> observations; // By variant; empty if the only variant is fitted in full.
  const Timing* effects = nullptr;                    // Gives the interference terms of every variant.
};

std::vector<Family> group_into_families(const Graph& graph, std::span<const Kernel> kernels) {
  std::vector<std::size_t> task_counts(graph.kernels().size());
  std::vector<Task> first_tasks(task_counts.size());
  for (const Task task : graph.tasks()) {
    if (task_counts[graph.kernel(task)]++ == 0) {
      first_tasks[graph.kernel(task)] = task;
    }
  }
  std::vector<Family> families;
  std::map<std::string_view, std::size_t> family_indices;
  for (std::size_t position = 0; position < kernels.size(); ++position) {
    const Kernel kernel = kernels[position];
    const auto [entry, is_new] = family_indices.try_emplace(get_model_family(graph[kernel].model), families.size());
    Family& family = is_new ? families.emplace_back() : families[entry->second];
    family.positions.push_back(position);
    family.first_tasks.push_back(first_tasks[kernel]);
    family.task_counts.push_back(task_counts[kernel]);
  }
  return families;
}

// Returns the timing of another variant of `kernel`, or null if there is none or `kernel` itself is being remeasured.
const Timing* find_sibling_timing(const WorkerClassInfo& workers, const KernelInfo& kernel) {
  const std::string_view family = get_model_family(kernel.model);
  const auto sibling = workers.kernels.lower_bound(std::string(family));
  const auto own_timings = workers.kernels.find(kernel.model);
  if (!has_input_digest(kernel.model) || sibling == workers.kernels.end() ||
      get_model_family(sibling->first) != family || sibling->second.empty() ||
      (own_timings != workers.kernels.end() &&
       std::ranges::count(own_timings->second, kernel.size, &Timing::size) > 0)) {
    return nullptr;
  }
  return &sibling->second.front();
}

// Returns the variant at the median of the family's total work, ordered by duration.
std::size_t select_representative(const Family& family) {
  std::vector<std::pair<Seconds, std::size_t>> durations;
  Seconds remaining_work = 0;
  for (std::size_t variant = 0; variant < family.observations.size(); ++variant) {
    durations.emplace_back(std::ranges::min(family.observations[variant], {}, &Observation::duration).duration,
                           variant);
    remaining_work += durations.back().first * static_cast<double>(family.task_counts[variant]) / 2;
  }
  std::ranges::sort(durations);
  for (const auto& [duration, variant] : durations) {
    remaining_work -= duration * static_cast<double>(family.task_counts[variant]);
    if (remaining_work <= 0) {
      return variant;
    }
  }
  return 0;
}

Timing summarise_variant(std::uint64_t size, std::span<const Observation> observations, Timing effects) {
  // Variants share their code, but the cache model tracks each by itself and would charge all of them as cold.
  effects.cold_cache_penalty = 0;
  std::vector<Seconds> durations;
  for (const Observation& observation : observations) {
    durations.push_back(remove_interference(effects, observation));
  }
  return summarize_samples(size, std::move(durations), std::move(effects));
}

} // namespace

std::vector<KernelMeasurement> measure_kernels(const Graph& graph, const Program& program,
                                               std::span<const Kernel> kernels, const Machine& machine,
                                               WorkerClass worker_class, Hardware& hardware,
                                               measure::LinkSamples& links) {
  std::vector<Family> families = group_into_families(graph, kernels);
  std::vector<KernelMeasurement> results(kernels.size());
  // The full fit takes about a second, so it runs for one variant of each family.
  std::vector<std::size_t> fitted_positions;
  std::vector<KernelInfo> fitted_kernels;
  std::vector<Task> fitted_tasks;
  std::vector<std::size_t> fitted_task_counts;
  for (Family& family : families) {
    family.effects = find_sibling_timing(machine[worker_class], graph[kernels[family.positions.front()]]);
    if (family.effects != nullptr || family.positions.size() > 1) {
      family.observations =
          measure::sample_variants(graph, program, family.first_tasks, machine, worker_class, hardware);
    }
    if (family.effects == nullptr) {
      const std::size_t variant = select_representative(family);
      fitted_positions.push_back(family.positions[variant]);
      fitted_kernels.push_back(graph[kernels[fitted_positions.back()]]);
      fitted_tasks.push_back(family.first_tasks[variant]);
      fitted_task_counts.push_back(std::reduce(family.task_counts.begin(), family.task_counts.end()));
      family.effects = &results[fitted_positions.back()].timing;
    }
  }
  if (!fitted_tasks.empty()) {
    measure::KernelBench bench(graph, program, fitted_tasks, hardware);
    auto measurements = machine[worker_class].kind == WorkerKind::cpu
                            ? measure::time_cpu_kernels(bench, fitted_task_counts, machine, worker_class)
                            : measure::time_gpu_kernels(bench, fitted_task_counts, machine, worker_class, links);
    for (std::size_t index = 0; index < measurements.size(); ++index) {
      const KernelInfo& kernel = fitted_kernels[index];
      measurements[index].timing.size = kernel.size;
      measure::add_warnings(
          machine,
          fmt::format("{} at size {} on {}", get_model_name(kernel.model), kernel.size, machine[worker_class].name),
          measurements[index]);
    }
    if (machine[worker_class].stream_count > 1) {
      measure::measure_stream_sharing(bench, fitted_task_counts, machine, worker_class, measurements);
    }
    for (std::size_t index = 0; index < fitted_positions.size(); ++index) {
      results[fitted_positions[index]] = std::move(measurements[index]);
    }
  }
  for (const Family& family : families) {
    for (std::size_t variant = 0; variant < family.observations.size(); ++variant) {
      const std::size_t position = family.positions[variant];
      if (Timing& timing = results[position].timing; &timing != family.effects) {
        timing = summarise_variant(graph[kernels[position]].size, family.observations[variant], *family.effects);
      }
    }
  }
  hardware.release_unused_slabs();
  return results;
}

void warm_up_kernels(const Graph& graph, const Program& program, const Machine& machine, Hardware& hardware) {
  const Eligibility eligibility(graph, machine);
  std::set<std::pair<const KernelCode*, std::uint64_t>> warm_sizes; // Variants of one size share their warm-up.
  for (const Task task : graph.tasks()) {
    if (const Kernel kernel = graph.kernel(task);
        program.code[kernel] && warm_sizes.emplace(program.code[kernel].get(), graph[kernel].size).second) {
      measure::BenchRound round;
      for (const Worker worker : eligibility.candidates(task)) {
        round.calls.push_back({worker, {{0}}});
      }
      measure::KernelBench(graph, program, std::span(&task, 1), hardware).run_round(machine, round);
      hardware.release_unused_slabs();
    }
  }
}

} // namespace schedlab
