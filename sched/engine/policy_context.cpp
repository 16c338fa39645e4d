#include "sched/engine/policy_context.hpp"

#include "sched/engine/feature_check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::uint64_t policy_stream = 4;

} // namespace

PolicyContext::PolicyContext(EngineState& state)
    : Context(state.policy_view.get_visible_graph(), state.policy_view.get_visible_machine(),
              state.problem.policy.options, Random(state.problem.settings.seed).stream(policy_stream),
              state.problem.settings.write_back),
      state_(state), eligibility_(state.problem.costs.get_eligibility()), estimator_(state.problem),
      worker_count_(machine().workers().size()), memory_count_(machine().memories().size()) {
  set_features(get_required_features(state.problem.graph, state.problem.machine));
}

void PolicyContext::deduplicate_inputs(Task task) {
  input_stamps_.resize(state_.problem.graph.data().size());
  const auto is_repeated = [&](const Access& access) {
    return needs_value(access.mode) &&
           std::exchange(input_stamps_[access.datum], deduplication_count_) == deduplication_count_;
  };
  const std::span<const Access> accesses = graph().accesses(task);
  ++deduplication_count_;
  if (std::ranges::any_of(accesses, is_repeated)) {
    ++deduplication_count_;
    std::vector<Access>& inputs = distinct_inputs_[task] = {};
    std::ranges::remove_copy_if(accesses, std::back_inserter(inputs), is_repeated);
  } else if (!distinct_inputs_.empty()) {
    distinct_inputs_.erase(task);
  }
}

void PolicyContext::reject_id(std::uint32_t id, const char* kind) const {
  state_.throw_policy_error(id == no_index ? fmt::format("passed no_{0} where a {0} is needed", kind)
                                           : fmt::format("named {} {}, which does not exist", kind, id));
}

// Calls `visit` once for each distinct datum whose value `task` needs.
template <class Visit> void PolicyContext::for_each_input(Task task, Visit visit) const {
  std::span<const Access> accesses = graph().accesses(check_id(task));
  if (!distinct_inputs_.empty()) [[unlikely]] {
    const auto distinct = distinct_inputs_.find(task);
    accesses = distinct == distinct_inputs_.end() ? accesses : distinct->second;
  }
  for (const auto [datum, mode] : accesses) {
    if (needs_value(mode)) {
      visit(datum);
    }
  }
}

Seconds PolicyContext::transfer_estimate(Datum datum, Memory from, Memory to) const {
  return state_.coherence.get_topology().compute_transfer_time(graph()[check_id(datum)], check_id(from), check_id(to));
}

Seconds PolicyContext::transfer_estimate(Datum datum, Memory to) const {
  return state_.coherence.estimate_transfer_time(check_id(datum), check_id(to));
}

Seconds PolicyContext::transfer_estimate(Task task, Worker worker) const {
  const Memory memory = machine().memory(check_id(worker));
  Seconds total = 0;
  for_each_input(task, [&](Datum datum) { total += state_.coherence.estimate_transfer_time(datum, memory); });
  return total;
}

Bytes PolicyContext::missing_bytes(Task task, Worker worker) const {
  QueuedTask queued{task};
  return cache_inputs(queued, machine().memory(check_id(worker)));
}

// Caches the task's inputs in `queued`, unless there are too many, and returns the bytes that `memory` lacks.
Bytes PolicyContext::cache_inputs(QueuedTask& queued, Memory memory) const {
  std::size_t count = 0;
  Bytes total = 0;
  for_each_input(queued.task, [&](Datum datum) {
    total += state_.coherence.get_missing_bytes(datum, memory);
    queued.noted[std::min(count++, queued.noted.size() - 1)] = datum;
  });
  queued.noted[0] = count > queued.noted.size() ? no_datum : queued.noted[0];
  return total;
}

std::size_t PolicyContext::least_missing(std::span<QueuedTask> tasks, Worker worker) const {
  const Memory memory = machine().memory(check_id(worker));
  const auto get_missing_bytes = [&](Datum datum) {
    return datum < graph().data().size() ? state_.coherence.get_missing_bytes(datum, memory) : 0;
  };
  std::size_t best_index = 0;
  Bytes min_bytes = unlimited;
  for (std::size_t index = 0; index < tasks.size() && min_bytes > 0; ++index) {
    const auto [first, second, third] = tasks[index].noted;
    const Bytes bytes = first == no_datum
                            ? cache_inputs(tasks[index], memory)
                            : get_missing_bytes(first) + get_missing_bytes(second) + get_missing_bytes(third);
    if (bytes < min_bytes) {
      min_bytes = bytes;
      best_index = index;
    }
  }
  return best_index;
}

Seconds PolicyContext::busy_until(Worker worker) const {
  if (state_.demands) [[unlikely]] {
    return compute_multicore_busy_time(check_id(worker));
  }
  Seconds end = std::min(now(), state_.pipelines.get_front_start_time(check_id(worker)) - clock_origin_);
  for (const Task task : state_.pipelines.get_committed_tasks(worker)) {
    end = std::max(now(), end + estimator_.estimate_duration(task, machine().class_of(worker)));
  }
  return end;
}

void PolicyContext::prefetch(Datum datum, Memory memory) {
  state_.coherence.prefetch(check_id(datum), check_id(memory));
  state_.record_decision(Decision::Kind::prefetch, datum, memory);
}

void PolicyContext::prefetch(Task task, Worker worker) {
  const Memory memory = machine().memory(check_id(worker));
  for_each_input(task, [&](Datum datum) { state_.coherence.prefetch(datum, memory); });
  state_.record_decision(Decision::Kind::prefetch_task, task, worker);
}

bool PolicyContext::take_back(Task task) {
  if (state_.is_selecting_victim) {
    state_.throw_policy_error("took a task back while choosing a victim");
  }
  if (state(task) != TaskState::committed) {
    return false;
  }
  constexpr std::size_t max_take_back_count = 1'000'000;
  if (++state_.take_back_count > max_take_back_count) {
    state_.throw_policy_error(fmt::format("stalled: it keeps taking back and committing task {}", graph().name(task)));
  }
  state_.record_decision(Decision::Kind::take_back, task);
  state_.pipelines.take_back(task, std::exchange(state_.task_workers[task], no_worker));
  if (state_.demands) {
    state_.demands->remove_task(task);
  }
  state_.task_states[task] = TaskState::ready;
  ++state_.ready_task_count;
  if (state_.sink != nullptr) {
    state_.sink->on_task_taken_back(task);
  }
  return true;
}

void PolicyContext::wake_at(Seconds time) {
  if (!std::isfinite(time)) {
    state_.throw_policy_error(fmt::format("asked to be woken at time {}", time));
  }
  ++state_.pending_timer_count;
  state_.record_decision(Decision::Kind::wake, no_index, no_index, std::max(time, now()));
  state_.executor.set_timer(clock_origin_ + std::max(time, now()));
}

void PolicyContext::set_reason(Task task, std::string_view reason) {
  check_id(task);
  if (state_.sink != nullptr) {
    state_.sink->on_reason(task, state_.now, reason);
  }
}

} // namespace schedlab
