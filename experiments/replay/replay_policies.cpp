#include "experiments/replay/replay_policies.hpp"

#include "traces/analysis/causes.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

namespace schedlab {
namespace {

class ScriptPolicy final : public Policy {
public:
  ScriptPolicy(Context& context, const Trace& trace)
      : Policy(context), trace_(trace), decisions_(trace.decisions), commit_times_(trace.tasks.size()),
        has_finished_(trace.tasks.size()) {
    repeat_logged_actions();
  }

  void ready(Task /*task*/, Worker /*released_by*/) override { repeat_logged_actions(); }
  void finished(Task task, Worker /*worker*/) override {
    if (!has_finished_[task] && !is_same_time(commit_times_[task], trace_.tasks[task].committed)) {
      throw RunError("committed a task at another time than the recorded one");
    }
    has_finished_[task] = true;
    repeat_logged_actions();
  }
  void arrived(Datum /*datum*/, Memory /*memory*/) override { repeat_logged_actions(); }
  void left(Datum /*datum*/, Memory /*memory*/) override { repeat_logged_actions(); }
  void job_arrived(Job /*job*/) override { repeat_logged_actions(); }
  void worker_down(Worker /*worker*/) override { repeat_logged_actions(); }
  void worker_up(Worker /*worker*/) override { repeat_logged_actions(); }
  void aborted(Task /*task*/, Worker /*worker*/) override { repeat_logged_actions(); }
  void run_finished() override { repeat_logged_actions(); }

  std::optional<Task> next(Worker worker) override {
    const Decision* result = repeat_logged_actions();
    if (result != nullptr && (result->kind != Kind::commit || result->where != worker)) {
      throw RunError("diverged from the recorded decisions");
    }
    if (result == nullptr) {
      return std::nullopt;
    }
    commit_times_.at(result->what) = context().now();
    const Task task{result->what};
    if (const std::string& reason = trace_.get_details(task).reason;
        !reason.empty() && is_same_time(context().now(), trace_.tasks[task].committed)) {
      context().set_reason(task, reason);
    }
    return task;
  }
  std::optional<Datum> victim(Memory /*memory*/, const Victims& victims) override {
    const Decision* result = repeat_logged_actions();
    if (result == nullptr) {
      return victims.first();
    }
    return result->kind == Kind::evict ? std::optional(Datum{result->what}) : std::nullopt;
  }

private:
  using Kind = Decision::Kind;

  // Repeats the actions that were logged in this call. Returns the decision that is the call's result, or null.
  const Decision* repeat_logged_actions() {
    const Decision* result = nullptr;
    for (++call_count_; !decisions_.empty() && decisions_[0].call == call_count_; decisions_ = decisions_.subspan(1)) {
      const Decision& decision = decisions_[0];
      if (decision.kind == Kind::prefetch) {
        context().prefetch(Datum{decision.what}, Memory{decision.where});
      } else if (decision.kind == Kind::prefetch_task) {
        context().prefetch(Task{decision.what}, Worker{decision.where});
      } else if (decision.kind == Kind::take_back) {
        context().take_back(Task{decision.what});
      } else if (decision.kind == Kind::wake) {
        context().wake_at(decision.time);
      } else if (decision.kind == Kind::set_core_count) {
        context().set_core_count(Task{decision.what}, decision.where);
      } else if (decision.kind == Kind::add_worker) {
        context().add_worker(Task{decision.what}, Worker{decision.where});
      } else if (decision.kind == Kind::set_pstate) {
        context().set_pstate(Memory{decision.what}, decision.where);
      } else {
        result = &decision;
      }
    }
    return result;
  }

  const Trace& trace_;
  std::span<const Decision> decisions_;
  std::vector<Seconds> commit_times_; // By task.
  std::vector<bool> has_finished_;    // By task.
  std::uint64_t call_count_ = 0;
};

class RecordedPlanPolicy final : public PlanFollower {
public:
  RecordedPlanPolicy(Context& context, Plan plan, const Trace& trace)
      : PlanFollower(context, std::move(plan), Prefetch::none), prefetches_(trace.memories.size()),
        evictions_(trace.memories.size()), awaiting_arrival_(trace.memories.size()) {
    collect_prefetches(trace);
    collect_evictions(trace);
    for (const Memory memory : machine().memories()) {
      issue_prefetches(memory);
    }
  }

  void finished(Task task, Worker /*worker*/) override {
    if (auto node = awaiting_task_.extract(task)) {
      std::ranges::for_each(node.mapped(), [this](Memory memory) { issue_prefetches(memory); });
    }
  }

  void arrived(Datum /*datum*/, Memory memory) override {
    for (const Memory waiting_memory : std::exchange(awaiting_arrival_[memory], {})) {
      issue_prefetches(waiting_memory);
    }
  }

  std::optional<Datum> victim(Memory memory, const Victims& victims) override {
    auto& list = evictions_[memory];
    const auto is_obsolete_eviction = [&](const RecordedEviction& eviction) {
      return (eviction.next_use != no_task && is_finished(eviction.next_use)) ||
             (eviction.last_use != no_task && is_finished(eviction.last_use) &&
              !context().expects(memory, eviction.datum));
    };
    // A bounded window keeps the time linear if the run has diverged from the recording.
    constexpr std::size_t window_size = 32;
    for (std::size_t index = 0; index < std::min(window_size, list.size());) {
      const RecordedEviction eviction = list[index];
      const bool is_due = is_finished(eviction.last_use) && victims.contains(eviction.datum);
      if (const bool is_obsolete = is_obsolete_eviction(eviction); is_due || is_obsolete) {
        list.erase(list.begin() + static_cast<std::ptrdiff_t>(index));
        if (!is_obsolete) {
          return eviction.datum;
        }
      } else {
        ++index;
      }
    }
    return victims.for_prefetch() ? std::nullopt : std::optional(victims.first());
  }

private:
  struct RecordedPrefetch {
    Seconds request_time;
    Datum datum;
    Task consumer;
    std::array<Task, 3> triggers;
    // The last transfer to end before the request, since a policy may prefetch on arrivals.
    const TransferRecord* previous_transfer;
  };
  struct RecordedEviction {
    Datum datum;
    Task last_use; // The datum's uses in that memory, before and after the eviction.
    Task next_use;
  };

  bool is_finished(Task task) const { return task == no_task || context().state(task) == TaskState::finished; }

  void collect_prefetches(const Trace& trace) {
    const CauseIndex causes(trace);
    for (std::uint32_t index = 0; index < trace.transfers.size(); ++index) {
      const TransferRecord& transfer = trace.transfers[index];
      const Task consumer = causes.find_consumer(index);
      // A prefetch that a task came to wait for is recorded as a demand, and another tool's trace may label none.
      const Seconds request_time = transfer.requested >= 0 ? transfer.requested : transfer.start;
      const Seconds committed = consumer == no_task ? 0 : trace.tasks[consumer].committed;
      const bool is_early = transfer.cause == TransferCause::demand && (committed < 0 || request_time < committed);
      if (transfer.datum < graph().data().size() && (transfer.cause == TransferCause::prefetch || is_early)) {
        prefetches_[transfer.to].push_back({request_time, transfer.datum, consumer,
                                            causes.find_triggers(index, request_time),
                                            causes.find_last_transfer(request_time)});
      }
    }
    for (auto& list : prefetches_) {
      std::ranges::stable_sort(list, {}, &RecordedPrefetch::request_time);
    }
  }

  void collect_evictions(const Trace& trace) {
    std::map<std::pair<Datum, Memory>, std::vector<Task>> users;
    for (const EvictionRecord& eviction : trace.evictions) {
      users[{eviction.datum, eviction.memory}];
    }
    for (const Task task : graph().tasks()) {
      for (const Access& access : graph().accesses(task)) {
        if (const auto list = users.find({access.datum, trace.get_task_memory(trace.tasks[task])});
            list != users.end()) {
          list->second.push_back(task);
        }
      }
    }
    const auto get_end = [&](Task task) { return trace.tasks[task].end; };
    for (auto& [replica, list] : users) {
      std::ranges::stable_sort(list, {}, get_end);
    }
    for (const EvictionRecord& eviction : trace.evictions) {
      if (eviction.datum < graph().data().size()) {
        const auto& list = users[{eviction.datum, eviction.memory}];
        const auto next = std::ranges::upper_bound(list, eviction.time, {}, get_end);
        evictions_[eviction.memory].push_back(
            {eviction.datum, next == list.begin() ? no_task : *std::prev(next), next == list.end() ? no_task : *next});
      }
    }
  }

  void issue_prefetches(Memory memory) {
    for (auto& list = prefetches_[memory]; !list.empty(); list.pop_front()) {
      const RecordedPrefetch& next = list.front();
      if (next.consumer != no_task && context().state(next.consumer) >= TaskState::launched) {
        continue;
      }
      if (const auto* trigger = std::ranges::find_if_not(next.triggers, [&](Task task) { return is_finished(task); });
          trigger != next.triggers.end()) {
        awaiting_task_[*trigger].push_back(memory);
        return;
      }
      if (const TransferRecord* transfer = next.previous_transfer;
          transfer != nullptr && transfer->datum < graph().data().size() &&
          context().expects(transfer->to, transfer->datum) && !context().holds(transfer->to, transfer->datum)) {
        awaiting_arrival_[transfer->to].push_back(memory);
        return;
      }
      if (!context().expects(memory, next.datum)) {
        context().prefetch(next.datum, memory);
      }
    }
  }

  std::vector<std::deque<RecordedPrefetch>> prefetches_; // By memory, in the recorded order.
  std::vector<std::deque<RecordedEviction>> evictions_;
  std::vector<std::vector<Memory>> awaiting_arrival_;
  std::unordered_map<Task, std::vector<Memory>> awaiting_task_;
};

} // namespace

bool is_same_time(Seconds left, Seconds right) {
  // A trace of version 0.2.0 has the rounding errors of SimGrid's lazy network model too.
  constexpr double max_relative_error = 1e-12;
  return std::abs(left - right) <= max_relative_error * std::max(left, right);
}

PolicyChoice make_script_policy(const Trace& trace) {
  return {.name = "replay",
          .make = [&trace](Context& context) { return std::make_unique<ScriptPolicy>(context, trace); },
          .uses_estimates = false,
          .features = Features::all};
}

PolicyChoice make_plan_policy(const Trace& trace, Plan plan, bool uses_recorded_transfers) {
  const bool has_prefetches = std::ranges::count(trace.transfers, TransferCause::prefetch, &TransferRecord::cause) > 0;
  return {.name = "replay",
          .make = [&trace, plan = std::move(plan), uses_recorded_transfers,
                   has_prefetches](Context& context) -> std::unique_ptr<Policy> {
            if (uses_recorded_transfers) {
              return std::make_unique<RecordedPlanPolicy>(context, plan, trace);
            }
            return std::make_unique<PlanFollower>(context, plan, has_prefetches ? Prefetch::ahead : Prefetch::none);
          },
          .uses_estimates = false};
}

PolicyChoice make_static_policy(Plan plan, bool has_estimates) {
  return {.name = "replay",
          .make =
              [plan = std::move(plan), has_estimates](Context& context) {
                return std::make_unique<PlanFollower>(context, plan, has_estimates ? Prefetch::timed : Prefetch::ahead);
              },
          .uses_estimates = false};
}

} // namespace schedlab
