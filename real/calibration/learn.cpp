#include "real/calibration/learn.hpp"

#include "real/calibration/calibration.hpp"
#include "sched/cost/kernel_fit.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/cost/model_key.hpp"
#include "sched/engine/recorded_interference.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::size_t min_learned_sample_count = 5;

void validate_source_trace(const Trace& trace, const Machine& machine, const std::string& name) {
  if (trace.run.backend != "real") {
    throw InputError(fmt::format("{}: timings can be learnt only from a real run, but run.backend is '{}'", name,
                                 trace.run.backend));
  }
  if (trace.run.stand_ins) {
    throw InputError(name + ": timings cannot be learnt from a run of synthetic kernels (run.stand_ins is true)");
  }
  if (!trace.machine) {
    throw InputError(name + ": timings cannot be learnt from a trace without a machine description");
  }
  for (const char* key : {"cpu", "gpu", "split"}) {
    const auto recorded = trace.machine->provenance.find(key);
    const auto current = machine.provenance.find(key);
    if (recorded != trace.machine->provenance.end() && current != machine.provenance.end() &&
        recorded->second != current->second) {
      throw InputError(fmt::format("{}: its {} is '{}', and that of machine {} is '{}'", name, key, recorded->second,
                                   machine.name, current->second));
    }
  }
}

} // namespace

std::size_t learn_from_traces(Machine& machine, const std::vector<std::string>& trace_paths) {
  std::map<std::tuple<std::size_t, std::string, std::uint64_t>, std::vector<Observation>> samples;
  for (const std::string& name : trace_paths) {
    const Trace trace = read_trace(name);
    validate_source_trace(trace, machine, name);
    Machine recorded = trace.machine.value();
    std::vector<std::size_t> class_indices;
    for (WorkerClassInfo& workers : recorded.class_list) {
      const auto matching_class = std::ranges::find(machine.class_list, workers.name, &WorkerClassInfo::name);
      class_indices.push_back(static_cast<std::size_t>(matching_class - machine.class_list.begin()));
      workers.measured_workers = matching_class == machine.class_list.end() ? 1 : matching_class->measured_workers;
    }
    const std::vector<TaskRecord> records(trace.tasks.begin(), trace.tasks.end());
    const auto task_features =
        compute_recorded_interference(make_graph_from_trace(trace), recorded, records, trace.transfers);
    for (std::size_t index = 0; index < trace.tasks.size(); ++index) {
      const TraceTask& task = trace.tasks[index];
      const KernelInfo& kernel = trace.kernels[task.kernel];
      const bool is_merge = std::ranges::count(task.operands, Mode::merge, &Access::mode) > 0;
      if (task.has_run() && kernel.source == CostSource::model && !is_merge) {
        samples[{class_indices[recorded.class_of(task.worker)], kernel.model, kernel.size}].push_back(
            {task.end - task.start, task_features[index]});
      }
    }
  }
  // A kernel whose tasks have distinct arguments has one model for each, so its samples are counted together.
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> family_sample_counts;
  for (const auto& [key, observations] : samples) {
    family_sample_counts[{std::get<0>(key), get_model_family(std::get<1>(key))}] += observations.size();
  }
  std::size_t learnt_count = 0;
  for (const auto& [key, observations] : samples) {
    const auto& [worker_class, model, size] = key;
    const std::size_t sample_count = has_input_digest(model)
                                         ? family_sample_counts.at({worker_class, get_model_family(model)})
                                         : observations.size();
    if (sample_count < min_learned_sample_count || worker_class == machine.class_list.size()) {
      continue;
    }
    // A run does not vary the interference features independently, so their coefficients keep their previous values.
    WorkerClassInfo& workers = machine.class_list[worker_class];
    const auto& timings = workers.kernels[model];
    const auto previous = std::ranges::find(timings, size, &Timing::size);
    const Timing previous_timing = previous == timings.end() ? Timing() : *previous;
    std::vector<Seconds> durations;
    for (const Observation& observation : observations) {
      durations.push_back(remove_interference(previous_timing, observation));
    }
    Timing timing = summarize_samples(size, durations, previous_timing);
    if (timing.power && timing.mean > 0) { // The measured energy of a call stays the same.
      *timing.power *= previous_timing.mean / timing.mean;
    }
    add_timing(workers, model, std::move(timing));
    ++learnt_count;
  }
  if (learnt_count > 0) {
    machine.provenance["learnt"] = fmt::format("{} timings, from {} real traces", learnt_count, trace_paths.size());
  }
  return learnt_count;
}

} // namespace schedlab
