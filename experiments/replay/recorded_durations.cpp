#include "experiments/replay/recorded_durations.hpp"

#include "experiments/replay/recorded_times.hpp"
#include "sched/cost/interference.hpp"
#include "sched/engine/recorded_interference.hpp"
#include "traces/embedded_durations.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

constexpr WorkerClass no_class{no_index};

} // namespace

RecordedDurations::RecordedDurations(const Trace& trace, const Graph& graph, const Machine& recorded,
                                     const TraceEdits& edits, bool is_what_if)
    : trace_(trace), graph_(graph), recorded_(recorded), edits_(edits), is_what_if_(is_what_if),
      is_measured_(!has_modelled_durations(trace)),
      removes_interference_(is_what_if && is_measured_ && !has_availability_profiles(recorded)),
      recorded_costs_(graph, recorded), sources_(trace.tasks.size()) {
  compute_base_durations();
  for (const Task id : graph.tasks()) {
    if (const TraceTask& task = trace.tasks[id]; task.has_run() && task.scale > 0) {
      Sum& sum = sums_[{task.kernel, recorded.class_of(edits.timed_workers[id])}];
      sum.time += base_durations_[id];
      sum.scale += task.scale;
      ++sum.task_count;
    }
  }
}

// Inverts the simulator's interference model, so that a task takes its recorded time again under the same interference.
void RecordedDurations::compute_base_durations() {
  std::vector<InterferenceFeatures> interference;
  if (removes_interference_ && std::ranges::any_of(recorded_.class_list, has_interference_model)) {
    std::vector<TaskRecord> records(trace_.tasks.size());
    for (const Task id : graph_.tasks()) {
      if (const TraceTask& task = trace_.tasks[id]; task.has_run()) {
        records[id] = {.start = task.start, .end = task.end, .worker = edits_.timed_workers[id]};
      }
    }
    interference = compute_recorded_interference(graph_, recorded_, records, trace_.transfers);
  }
  std::optional<EmbeddedDurations> model;
  if (trace_.machine && !trace_.pstate_changes.empty()) {
    model.emplace(trace_);
  }
  base_durations_.resize(trace_.tasks.size());
  for (const Task id : graph_.tasks()) {
    const TraceTask& task = trace_.tasks[id];
    if (!task.has_run()) {
      continue;
    }
    const TaskExecution execution = get_execution(trace_, id);
    Seconds duration = model ? model->compute_nominal_duration(execution) : task.end - task.start;
    const WorkerClass worker_class = recorded_.class_of(edits_.timed_workers[id]);
    if (const Timing* timing = recorded_costs_.find_timing(id, worker_class);
        timing != nullptr && !interference.empty() && has_interference_model(recorded_[worker_class])) {
      const InterferenceEffect effect = compute_interference_effect(*timing, interference[id]);
      duration = effect.factor > 0 ? (duration - effect.added) / effect.factor : duration;
    }
    base_durations_[id] =
        std::max(0.0, duration) / count_kernel_executions(trace_, execution) / compute_core_factor(trace_, execution);
  }
}

void RecordedDurations::apply_to(Machine& target) {
  target_ = &target;
  target_costs_ = std::make_unique<Costs>(graph_, target);
  for (const WorkerClassInfo& info : target.class_list) {
    const auto match = std::ranges::find_if(recorded_.class_list, [&](const WorkerClassInfo& other) {
      return other.name == info.name && other.kind == info.kind;
    });
    recorded_classes_.push_back(
        match == recorded_.class_list.end() ? no_class : WorkerClass(match - recorded_.class_list.begin()));
  }
  std::vector<std::string> added_models;
  for (const MissingModel& missing : target_costs_->get_missing_models()) {
    const auto sum = sums_.find({missing.kernel, recorded_classes_[missing.worker_class]});
    if (sum == sums_.end()) {
      continue;
    }
    const KernelInfo& kernel = graph_[missing.kernel];
    auto& timings = target.class_list[missing.worker_class].kernels[kernel.model];
    const auto position = std::ranges::lower_bound(timings, kernel.size, {}, &Timing::size);
    if (position == timings.end() || position->size != kernel.size) {
      timings.insert(position, {kernel.size, sum->second.time / sum->second.scale, 0, sum->second.task_count});
      added_models.push_back(fmt::format("{} on {}", kernel.name, target[missing.worker_class].name));
    }
  }
  if (!added_models.empty()) {
    target.extrapolated.push_back(fmt::format("the models of {} are a trace's means", fmt::join(added_models, ", ")));
  }
}

bool RecordedDurations::differs_from_model() const {
  return !is_what_if_ || !target_costs_->get_missing_models().empty() ||
         std::ranges::contains(edits_.is_modelled, false);
}

RecordedDurations::Duration RecordedDurations::get_duration(Task id, Worker worker) {
  const TraceTask& task = trace_.tasks[id];
  const WorkerClass target_class = target_->class_of(worker);
  const WorkerClass recorded_class = recorded_classes_[target_class];
  const Seconds target_mean = target_costs_->get_mean_duration(id, target_class);
  Source& source = sources_[id];
  if (is_what_if_ && edits_.is_modelled[id] && target_mean != never) {
    source = Source::same_model;
    return {};
  }
  const bool has_recording = task.has_run() && recorded_.class_of(edits_.timed_workers[id]) == recorded_class;
  const auto sum = sums_.find({task.kernel, recorded_class});
  if (!has_recording && (sum == sums_.end() || !is_measured_)) {
    source = Source::model;
    return {};
  }
  source = has_recording ? Source::recording : Source::recorded_mean;
  const Seconds recorded_mean = recorded_costs_.get_mean_duration(id, recorded_class);
  // A new schedule may have another core count or pstate, which the simulator applies to a base duration.
  const bool is_scalable = (is_what_if_ && (trace_.get_details(id).demand.is_moldable || target_->has_pstates())) ||
                           !trace_.pstate_changes.empty();
  // Interference that no recorded model could remove must not be applied a second time.
  Duration duration{has_recording ? base_durations_[id] : sum->second.time / sum->second.scale * task.scale,
                    is_scalable || (removes_interference_ && (recorded_mean != never || target_mean == never))};
  if (!duration.is_base) {
    duration.value = has_recording ? get_exact_duration(task)
                                   : duration.value * count_kernel_executions(trace_, get_execution(trace_, id));
  }
  // Another machine's class may have the same name and another speed.
  if (target_mean == recorded_mean || target_mean == never ||
      (recorded_mean == never && target_->name == recorded_.name)) {
    return duration;
  }
  if (recorded_mean == never || recorded_mean == 0) {
    source = Source::model;
    return {};
  }
  source = Source::scaled_recording;
  return {duration.value * (target_mean / recorded_mean), duration.is_base};
}

std::vector<std::string> RecordedDurations::describe_sources() const {
  constexpr std::array<std::pair<Source, const char*>, 5> phrases{
      {{Source::recording, "took their recorded time"},
       {Source::recorded_mean, "moved to another class of worker, and took their kernel's recorded mean there"},
       {Source::scaled_recording, "took a recorded time scaled by the two machines' models"},
       {Source::model, "had no recording on their class of worker, and took the model's time"},
       {Source::same_model, "took the model's time, as in the recorded simulation"}}};
  std::vector<std::string> lines;
  for (const auto& [source, phrase] : phrases) {
    if (const auto count = std::ranges::count(sources_, source); count > 0) {
      lines.push_back(fmt::format("{} of {} tasks {}", count, sources_.size(), phrase));
    }
  }
  if (removes_interference_ && std::ranges::any_of(target_->class_list, has_interference_model)) {
    lines.emplace_back("recorded times are adjusted by the machine's model of interference between workers");
  }
  return lines;
}

} // namespace schedlab
