#include "sched/engine/recovery.hpp"

#include <algorithm>
#include <ranges>

namespace schedlab {

Recovery::Recovery(EngineState& state, std::function<void(Task)> reopen_task)
    : state_(state), reopen_task_(std::move(reopen_task)), lineage_(state.problem.graph),
      variables_(lineage_.get_variable_count()), tasks_(state.problem.graph.tasks().size()) {
  for (VariableId variable = 0; variable < variables_.size(); ++variable) {
    std::vector<std::uint32_t>& counts = variables_[variable].pending_counts;
    counts.resize(2 * lineage_[variable].versions.size());
    for (std::uint32_t phase = 0; phase < counts.size(); ++phase) {
      counts[phase] = static_cast<std::uint32_t>(lineage_.get_phase_tasks(variable, phase).size());
    }
    advance_first_phase(variable);
  }
}

bool Recovery::is_runnable(Task task) const {
  return std::ranges::all_of(lineage_.get_uses(task), [&](const Lineage::Use& use) {
    const VariableState& variable = variables_[use.variable];
    return variable.first_phase == use.get_phase() && variable.late_task_count == 0 && !variable.is_stale;
  });
}

void Recovery::finish_task(Task task) {
  unmark_late(task);
  if (std::exchange(tasks_[task].must_repeat, false)) {
    reopen_task_(task);
    return;
  }
  tasks_[task].is_pending = false;
  for (const Lineage::Use& use : lineage_.get_uses(task)) {
    VariableState& variable = variables_[use.variable];
    if (use.writes) {
      variable.stored_version = use.version;
    }
    --variable.pending_counts[use.get_phase()];
    advance_first_phase(use.variable);
  }
}

void Recovery::abort_task(Task task) {
  unmark_late(task);
  tasks_[task].must_repeat = false;
  aborted_tasks_.push_back(task);
}

void Recovery::plan_recomputation(const CoherenceManager::Loss& loss) {
  std::vector<Task> launched_tasks;
  for (const Worker worker : state_.problem.machine.workers()) {
    std::ranges::copy(state_.pipelines.get_launched_tasks(worker), std::back_inserter(launched_tasks));
  }
  // A launched writer is overwriting the stored version, so its own version counts as stored until the plan is made.
  std::vector<std::pair<VariableId, std::uint32_t>> overwritten_versions;
  for (const Task task : launched_tasks) {
    for (const Lineage::Use& use : lineage_.get_uses(task)) {
      if (use.writes && !tasks_[task].must_repeat) {
        overwritten_versions.emplace_back(use.variable,
                                          std::exchange(variables_[use.variable].stored_version, use.version));
      }
    }
  }

  for (const Task task : std::exchange(aborted_tasks_, {})) {
    for (const Lineage::Use& use : lineage_.get_uses(task)) {
      const Lineage::Version& version = lineage_[use.variable].versions[use.version];
      if (use.writes && !version.reads_previous && !version.is_group) {
        lose_stored_version(use.variable);
      }
    }
    require_operands(task, false);
  }
  for (const Datum datum : loss.lost_values) {
    lose_stored_version(datum);
  }
  for (const Datum datum : loss.lost_partials) {
    lose_stored_version(lineage_.get_partial_set(datum));
  }
  while (!unchecked_tasks_.empty()) {
    const Task task = unchecked_tasks_.back();
    unchecked_tasks_.pop_back();
    require_operands(task, true);
  }
  required_versions_.clear();

  for (const auto& [variable, version] : std::views::reverse(overwritten_versions)) {
    if (variables_[variable].stored_version != no_version) {
      variables_[variable].stored_version = version;
    }
  }
  for (const Task task : launched_tasks) {
    mark_if_late(task);
  }
}

bool Recovery::is_needed(VariableId variable, std::uint32_t version) const {
  const auto& versions = lineage_[variable].versions;
  const auto will_any_launch = [&](const std::vector<Task>& tasks) {
    return std::ranges::any_of(tasks, [&](Task task) { return will_launch(task); });
  };
  return is_result(variable, version) || will_any_launch(versions[version].writers) ||
         will_any_launch(versions[version].readers) ||
         (version + 1 < versions.size() && versions[version + 1].reads_previous &&
          will_any_launch(versions[version + 1].writers));
}

// A result is a final value that no task reads, or that of a datum with a home. It is needed until its job ends, or
// until the run does if that includes the write-back.
bool Recovery::is_result(VariableId variable, std::uint32_t version) const {
  const Graph& graph = state_.problem.graph;
  const auto& versions = lineage_[variable].versions;
  if (version == 0 || version + 1 < versions.size() || lineage_.is_partial_set(variable) ||
      (!versions[version].readers.empty() && graph[Datum{variable}].home == no_memory)) {
    return false;
  }
  const Job job = graph.get_job(versions[version].writers.front());
  return job == no_job || state_.problem.settings.write_back || state_.record.job_ends[job] == never;
}

void Recovery::lose_stored_version(VariableId variable) {
  const std::uint32_t version = std::exchange(variables_[variable].stored_version, no_version);
  if (version == no_version) {
    return;
  }
  variables_[variable].is_stale = true;
  request_update(variable);
  for (const Task writer : lineage_[variable].versions[version].writers) {
    if (is_launched(writer)) {
      repeat_task(writer);
    }
  }
  if (is_needed(variable, version)) {
    require_version(variable, version);
  }
}

void Recovery::require_version(VariableId variable, std::uint32_t version) {
  if (variables_[variable].stored_version == version || !required_versions_.emplace(variable, version).second) {
    return;
  }
  if (version == 0) {
    lose_stored_version(variable);
    request_update(variable);
  }
  for (const Task writer : lineage_[variable].versions[version].writers) {
    repeat_task(writer);
  }
}

void Recovery::repeat_task(Task task) {
  if (will_launch(task)) {
    return;
  }
  unchecked_tasks_.push_back(task);
  if (is_launched(task)) {
    tasks_[task].must_repeat = true;
    return;
  }
  tasks_[task].is_pending = true;
  for (const Lineage::Use& use : lineage_.get_uses(task)) {
    VariableState& variable = variables_[use.variable];
    ++variable.pending_counts[use.get_phase()];
    variable.first_phase = std::min(variable.first_phase, use.get_phase());
  }
  reopen_task_(task);
}

void Recovery::require_operands(Task task, bool has_written) {
  for (const Lineage::Use& use : lineage_.get_uses(task)) {
    const std::uint32_t stored_version = variables_[use.variable].stored_version;
    if (use.writes && (use.version < stored_version || (use.version == stored_version && has_written))) {
      lose_stored_version(use.variable);
    }
    require_version(use.variable, use.version); // For a writer, this repeats the rest of its group.
    if (use.writes && variables_[use.variable].stored_version != use.version &&
        lineage_[use.variable].versions[use.version].reads_previous) {
      require_version(use.variable, use.version - 1);
    }
  }
}

void Recovery::mark_if_late(Task task) {
  for (const Lineage::Use& use : lineage_.get_uses(task)) {
    VariableState& variable = variables_[use.variable];
    const bool is_late = variable.is_stale || use.get_phase() > variable.first_phase;
    if (is_late && late_variables_[task].insert(use.variable).second) {
      ++variable.late_task_count;
    }
  }
}

void Recovery::unmark_late(Task task) {
  if (const auto entry = late_variables_.extract(task)) {
    for (const VariableId variable : entry.mapped()) {
      --variables_[variable].late_task_count;
      request_update(variable);
    }
  }
}

void Recovery::advance_first_phase(VariableId variable) {
  VariableState& state = variables_[variable];
  for (; state.first_phase < state.pending_counts.size() && state.pending_counts[state.first_phase] == 0;
       ++state.first_phase) {
    request_update(variable);
  }
}

void Recovery::request_update(VariableId variable) {
  if (!std::exchange(variables_[variable].needs_update, true)) {
    changed_variables_.push_back(variable);
  }
}

void Recovery::update_variables() {
  for (const VariableId variable : changed_variables_) {
    variables_[variable].needs_update = false;
    if (variables_[variable].late_task_count == 0) {
      update_variable(variable);
    }
  }
  changed_variables_.clear();
}

void Recovery::update_variable(VariableId variable) {
  VariableState& state = variables_[variable];
  const auto& [datum, versions] = lineage_[variable];
  // A recomputed version is obsolete once the next phase with a pending task follows the writers of its successor.
  const bool is_obsolete = state.stored_version != no_version && state.stored_version + 1 < versions.size() &&
                           state.first_phase > 2 * (state.stored_version + 1);
  if (std::exchange(state.is_stale, false) || is_obsolete) {
    state.stored_version = no_version;
    lineage_.is_partial_set(variable) ? state_.pipelines.discard_partials(datum) : state_.coherence.drop_datum(datum);
  }
  if (state.first_phase == state.pending_counts.size()) {
    return;
  }
  if (state.stored_version == no_version &&
      (state.first_phase == 1 || (state.first_phase == 2 && versions[1].reads_previous))) {
    state_.coherence.reload_datum(datum);
    state.stored_version = 0;
  }
  for (const Task task : lineage_.get_phase_tasks(variable, state.first_phase)) {
    if (std::exchange(tasks_[task].is_blocked, false)) {
      state_.released_tasks.emplace_back(task, no_worker);
    }
  }
}

} // namespace schedlab
