#include "real/calibration/calibration.hpp"

#include "real/calibration/measurement/measure.hpp"
#include "real/calibration/measurement/power.hpp"
#include "sched/cost/model_key.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/text.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace schedlab {
namespace {

// Four significant digits exceed the precision of a measurement, and keep machine files readable.
void round_to_four_digits(double& value) { value = parse_number(fmt::format("{:.4g}", value)); }

void round_to_four_digits(Delays& delays) {
  for (Seconds* delay :
       {&delays.launch, &delays.gap, &delays.completion, &delays.submission, &delays.collection, &delays.wake}) {
    round_to_four_digits(*delay);
  }
}

const Timing* find_timing(const WorkerClassInfo& workers, const std::string& model, std::uint64_t size) {
  const auto timings = workers.kernels.find(model);
  if (timings == workers.kernels.end()) {
    return nullptr;
  }
  const auto timing = std::ranges::find(timings->second, size, &Timing::size);
  return timing == timings->second.end() ? nullptr : &*timing;
}

// Each card is a worker class of its own. Adds a warning for each timing on which two cards of one model disagree.
void compare_cards(const Machine& machine, const WorkerClassInfo& first, const WorkerClassInfo& second,
                   std::vector<std::string>& warnings) {
  if (first.kind != WorkerKind::cuda || second.kind != WorkerKind::cuda ||
      machine.provenance.at("gpu").find(',') != std::string::npos) {
    return;
  }
  for (const auto& [model, timings] : first.kernels) {
    for (const Timing& timing : timings) {
      if (constexpr std::size_t min_sample_count = 8; has_input_digest(model) && timing.samples < min_sample_count) {
        continue; // A few samples of one of many variants differ by noise alone.
      }
      const Timing* other = find_timing(second, model, timing.size);
      if (other != nullptr && std::abs(other->mean - timing.mean) > 0.1 * timing.mean + 2e-6) {
        warnings.push_back(fmt::format("{} at size {}: identical cards disagree; {} takes {} and {} takes {}", model,
                                       timing.size, first.name, format_seconds(timing.mean), second.name,
                                       format_seconds(other->mean)));
      }
    }
  }
}

} // namespace

void add_timing(WorkerClassInfo& workers, const std::string& model, Timing timing) {
  for (double* value :
       {&timing.mean, &timing.deviation, &timing.uncontended_factor, &timing.launch_latency, &timing.submission,
        &timing.contended, &timing.cold_cache_penalty, &timing.drift, &timing.occupancy, &timing.sensitivity}) {
    round_to_four_digits(*value);
  }
  for (const std::span<double> values : {std::span<double>(timing.quantiles),
                                         {timing.transfer_interference},
                                         {timing.cache_savings},
                                         {timing.episode_factors}}) {
    std::ranges::for_each(values, [](double& value) { round_to_four_digits(value); });
  }
  if (timing.power) {
    round_to_four_digits(*timing.power);
  }
  std::vector<Timing>& timings = workers.kernels[model];
  std::erase_if(timings, [&](const Timing& other) { return other.size == timing.size; });
  const auto position = std::ranges::lower_bound(timings, timing.size, {}, &Timing::size);
  timings.insert(position, std::move(timing));
}

Calibration::Calibration(Machine machine) : machine_(std::move(machine)), hardware_(machine_) {}

std::vector<Calibration::KernelSet> Calibration::find_unmeasured_kernels(const Graph& graph, const Machine& machine) {
  std::vector<bool> is_used(graph.kernels().size());
  for (const Task task : graph.tasks()) {
    is_used[graph.kernel(task)] = true;
  }
  std::set<WorkerClass> classes;
  for (const Worker worker : machine.workers()) {
    classes.insert(machine.class_of(worker));
  }
  constexpr std::size_t max_family_count = 8; // Per set, because each holds a clone of its operands.
  std::vector<KernelSet> kernel_sets;
  for (const WorkerClass worker_class : classes) {
    const WorkerClassInfo& workers = machine[worker_class];
    std::set<std::pair<std::string, std::uint64_t>> selected_models;
    std::map<std::string_view, std::size_t> set_by_family;
    for (const Kernel kernel : graph.kernels()) {
      const KernelInfo& info = graph[kernel];
      if (is_used[kernel] && info.source == CostSource::model &&
          (workers.kind == WorkerKind::cpu ? info.on_cpu : info.on_cuda) &&
          find_timing(workers, info.model, info.size) == nullptr &&
          selected_models.emplace(info.model, info.size).second) {
        const auto [kernel_set, is_new] = set_by_family.try_emplace(get_model_family(info.model));
        if (is_new) {
          if (set_by_family.size() % max_family_count == 1) {
            kernel_sets.push_back({{}, worker_class});
          }
          kernel_set->second = kernel_sets.size() - 1;
        }
        kernel_sets[kernel_set->second].kernels.push_back(kernel);
      }
    }
  }
  return kernel_sets;
}

void Calibration::measure_machine() {
  has_measured_links_ = true;
  has_measured_times_ = true;
  measure_links(machine_, hardware_, links_);
  measure_delays(machine_, hardware_);
  round_to_four_digits(machine_.operand_cost);
  round_to_four_digits(machine_.copy_delays);
  for (WorkerClassInfo& workers : machine_.class_list) {
    round_to_four_digits(workers.delays);
    round_to_four_digits(workers.contention);
  }
  for (auto& [policy, cost] : machine_.decision_costs) {
    round_to_four_digits(cost);
  }
}

void Calibration::measure_kernel_set(const Graph& graph, const Program& program, const KernelSet& kernel_set) {
  has_measured_times_ = true;
  auto measured =
      measure_kernels(graph, program, kernel_set.kernels, machine_, kernel_set.worker_class, hardware_, links_);
  for (std::size_t index = 0; index < measured.size(); ++index) {
    auto& [timing, warnings, samples, episode_duration] = measured[index];
    if (Seconds& duration = machine_.class_list[kernel_set.worker_class].episode_duration; duration == 0) {
      duration = episode_duration;
      round_to_four_digits(duration);
    }
    samples_.add_samples(machine_, graph[kernel_set.kernels[index]], samples);
    add_timing(machine_.class_list[kernel_set.worker_class], graph[kernel_set.kernels[index]].model, std::move(timing));
    warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
  }
  if (machine_[kernel_set.worker_class].kind == WorkerKind::cpu) {
    machine_.provenance["blas"] = load_module_function<const char*()>("cpu_kernels", "schedlab_blas")();
  }
}

void Calibration::measure_power(const Graph& graph, const Program& program, const KernelSet& kernel_set) {
  WorkerClassInfo& workers = machine_.class_list[kernel_set.worker_class];
  if (workers.kind != WorkerKind::cuda) {
    return;
  }
  const auto [has_counter, is_new] = has_energy_counter_.try_emplace(kernel_set.worker_class);
  if (is_new && measure_idle_power(machine_, kernel_set.worker_class, hardware_)) {
    has_counter->second = true;
    round_to_four_digits(workers.idle_power.value());
    round_to_four_digits(workers.copy_energy);
  } else if (is_new) {
    warnings_.push_back(
        fmt::format("{}: NVML has no energy counter for the card, so its power is not measured", workers.name));
  }
  if (!has_counter->second) {
    return;
  }
  const auto get_timing = [&](Kernel kernel) -> const Timing& {
    return *find_timing(workers, graph[kernel].model, graph[kernel].size);
  };
  // A loop takes two seconds, so all variants of a user's kernel get the power of the longest.
  std::vector<Kernel> kernels = kernel_set.kernels;
  std::ranges::stable_sort(kernels, std::greater(), [&](Kernel kernel) { return get_timing(kernel).mean; });
  std::map<std::pair<std::string_view, std::uint64_t>, std::optional<Watts>> powers;
  for (const Kernel kernel : kernels) {
    const KernelInfo& info = graph[kernel];
    Timing timing = get_timing(kernel);
    const auto [power, is_first] =
        powers.try_emplace({get_model_family(info.model), has_input_digest(info.model) ? 0 : info.size});
    if (is_first) {
      const auto tasks = graph.tasks();
      const Task task = *std::ranges::find(tasks, kernel, [&](Task other) { return graph.kernel(other); });
      power->second = measure_kernel_power(graph, program, task, timing, machine_, kernel_set.worker_class, hardware_);
      hardware_.release_unused_slabs();
    }
    if (is_first && !power->second) {
      warnings_.push_back(
          fmt::format("{} at size {} on {}: its power could not be measured", info.model, info.size, workers.name));
    }
    timing.power = power->second;
    add_timing(workers, info.model, std::move(timing));
  }
}

Machine Calibration::get_machine() const {
  Machine machine = machine_;
  if (has_measured_links_) {
    links_.fit_links(machine);
    for (Link& link : machine.links) {
      for (double* value : {&link.bandwidth, &link.latency, &link.weight, &link.drift}) {
        round_to_four_digits(*value);
      }
    }
  }
  const std::string method = fmt::format("schedlab {} calibrate", get_version());
  const std::string date = fmt::format("{:%Y-%m-%d}", fmt::gmtime(std::time(nullptr)));
  if (has_measured_times_) {
    machine.provenance["method"] = method;
    machine.provenance["date"] = date;
  }
  if (std::ranges::contains(has_energy_counter_ | std::views::values, true)) {
    machine.provenance["power"] = fmt::format("NVML's energy counter, read by {} on {}", method, date);
  }
  return machine;
}

std::vector<std::string> Calibration::get_warnings() const {
  std::vector<std::string> all_warnings = warnings_;
  for (const Machine measured = get_machine(); const Link& link : measured.links) {
    if (has_measured_links_ && link.drift > 0.1) {
      all_warnings.push_back(
          fmt::format("link {}: the machine was noisy; its bandwidth varied by {:.0f}%", link.name, 100 * link.drift));
    }
  }
  for (const WorkerClassInfo& other : std::span(machine_.class_list).subspan(1)) {
    compare_cards(machine_, machine_.class_list.front(), other, all_warnings);
  }
  return all_warnings;
}

} // namespace schedlab
