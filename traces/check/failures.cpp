// The rules on outages, and on the events that only an outage can cause.
#include "traces/check/checker.hpp"
#include "traces/embedded_durations.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace schedlab::check {
namespace {

class FailureChecker {
public:
  explicit FailureChecker(const CheckContext& context)
      : context_(context), trace_(context.trace), outages_(trace_.workers.size()),
        loses_data_(trace_.run.settings.failure_model == FailureModel::lose_data) {
    for (const Outage& outage : trace_.outages) {
      outages_[outage.worker].push_back(outage);
      failure_times_.push_back(outage.down);
    }
    for (std::vector<Outage>& outages : outages_) {
      std::ranges::sort(outages, {}, [](const Outage& outage) { return std::pair(outage.down, outage.up); });
    }
    std::ranges::sort(failure_times_);
  }

  void check_all() const {
    if (!check_outage_order()) {
      return;
    }
    for (const TaskExecution& execution : list_executions(trace_)) {
      check_workers_are_up(execution);
      if (execution.attempt != no_index) {
        check_attempt(execution);
      }
    }
    check_losses();
    check_transfers();
    if (trace_.machine && trace_.run.backend == "sim") {
      check_repair_times(*trace_.machine);
      for (const StateProfile& profile : trace_.machine->state_profiles) {
        check_profile(*trace_.machine, profile);
      }
    }
  }

private:
  bool check_outage_order() const {
    const std::size_t initial_violation_count = context_.verdict.violation_count;
    for (const std::vector<Outage>& outages : outages_) {
      Seconds previous_up = 0;
      for (const Outage& outage : outages) {
        if (outage.up < outage.down || outage.down < previous_up) {
          context_.report_violation(Rule::outage, "the outage of {} from {} to {} {}", context_(outage.worker),
                                    outage.down, outage.up,
                                    outage.up < outage.down ? "ends before it begins" : "overlaps another");
        }
        previous_up = outage.up;
      }
    }
    return context_.verdict.violation_count == initial_violation_count;
  }

  // Returns the first outage of `worker` that begins before `end` and ends after `start`, or null.
  const Outage* find_outage(Worker worker, Seconds start, Seconds end) const {
    const auto outage = std::ranges::upper_bound(outages_[worker], start, {}, &Outage::up);
    return outage != outages_[worker].end() && outage->down < end ? &*outage : nullptr;
  }

  void check_workers_are_up(const TaskExecution& execution) const {
    const TaskRecord& record = *execution.record;
    execution.visit_workers([&](Worker worker) {
      // The first worker holds the task from its commit, and an outage would have aborted it.
      const bool is_committed = worker == record.worker && record.committed >= 0;
      const Seconds start = is_committed ? std::min(record.committed, record.start) : record.start;
      if (const Outage* outage = find_outage(worker, start, record.end)) {
        context_.report_violation(Rule::outage, "{} holds {} from {} to {}, and that is down from {} to {}",
                                  context_(execution), context_(worker), start, record.end, outage->down, outage->up);
      }
    });
  }

  bool has_data_loss_until(Seconds time) const {
    return loses_data_ && !failure_times_.empty() && failure_times_.front() <= time;
  }

  void check_attempt(const TaskExecution& execution) const {
    const TraceTask& task = trace_.tasks[execution.task];
    const TraceAttempt& attempt = trace_.attempts[execution.attempt];
    const auto is_shared = std::views::filter([&](Datum datum) { return trace_.data[datum].origin == no_datum; });
    if (!std::ranges::equal(attempt.reads | is_shared, task.reads | is_shared) ||
        !std::ranges::equal(attempt.writes | is_shared, task.writes | is_shared)) {
      context_.report_violation(Rule::reference, "the reads and writes of {} are not those of its task",
                                context_(execution));
    }
    const bool follows_completion = task.has_run() && task.end <= execution.start;
    const bool is_recomputation = !execution.has_failed || (follows_completion && task.start < execution.end);
    if (is_recomputation && (!follows_completion || !has_data_loss_until(execution.start))) {
      context_.report_violation(Rule::recomputation, "{} repeats its task at {}, before {}", context_(execution),
                                execution.start,
                                follows_completion ? "any failure under lose_data" : "the task has completed");
    }
    if (!execution.has_failed) {
      return;
    }
    bool has_cause = false;
    execution.visit_workers([&](Worker worker) {
      has_cause = has_cause || std::ranges::binary_search(outages_[worker], execution.end, {}, &Outage::down);
    });
    if (!has_cause) {
      context_.report_violation(Rule::outage, "{} fails at {}, when none of its workers goes down", context_(execution),
                                execution.end);
    }
  }

  void check_losses() const {
    for (const ReplicaRecord& loss : trace_.lost_replicas) {
      if (!has_data_loss_until(loss.time) && !std::ranges::binary_search(failure_times_, loss.time)) {
        context_.report_violation(Rule::outage, "{} is lost from {} at {}, when no worker goes down",
                                  context_(loss.datum), context_(loss.memory), loss.time);
      }
    }
    for (const ReplicaRecord& reload : trace_.reloads) {
      const bool is_home = reload.memory == trace_.data[reload.datum].home;
      if (!is_home || !has_data_loss_until(reload.time)) {
        context_.report_violation(Rule::recomputation, "{} is reloaded into {} at {}, {}", context_(reload.datum),
                                  context_(reload.memory), reload.time,
                                  is_home ? "before any failure under lose_data" : "which is not its home");
      }
    }
  }

  void check_transfers() const {
    const std::vector<std::vector<Seconds>> losses = list_memory_losses(trace_);
    for (std::size_t index = 0; index < trace_.transfers.size(); ++index) {
      const TransferRecord& transfer = trace_.transfers[index];
      for (const Memory memory : {transfer.from, transfer.to}) {
        const bool reads_home = memory == transfer.from && memory == trace_.data[transfer.datum].home;
        const auto loss = std::ranges::upper_bound(losses[memory], transfer.start);
        if (!reads_home && loss != losses[memory].end() && *loss < transfer.end) {
          context_.report_violation(Rule::outage, "transfer {} of {} ends at {}, although {} lost its contents at {}",
                                    index, context_(transfer.datum), transfer.end, context_(memory), *loss);
        }
      }
    }
  }

  void check_repair_times(const Machine& machine) const {
    if (!machine.state_profiles.empty()) {
      return;
    }
    for (const Outage& outage : trace_.outages) {
      const Seconds repair_time = machine.failures.repair_time;
      const Seconds end = std::min(outage.up, std::max(trace_.makespan, outage.down + repair_time));
      if (!machine.has_failures()) {
        context_.report_violation(Rule::outage, "{} goes down at {} on a machine that has no failures",
                                  context_(outage.worker), outage.down);
      } else if (std::abs(end - outage.down - repair_time) > get_duration_tolerance(machine, repair_time, end)) {
        context_.report_violation(Rule::outage, "{} is down from {} to {}, and repair_time is {}",
                                  context_(outage.worker), outage.down, outage.up, repair_time);
      }
    }
  }

  // Every interval in which `profile` has its host down must lie within an outage of each of the host's workers.
  void check_profile(const Machine& machine, const StateProfile& profile) const {
    std::vector<Worker> workers;
    std::ranges::copy_if(machine.workers(), std::back_inserter(workers),
                         [&](Worker worker) { return machine.ram(machine.memory(worker)) == profile.host; });
    const auto covers_interval = [&](Seconds down, Seconds up) {
      const Seconds tolerance = get_duration_tolerance(machine, 0, up);
      return up - down <= 2 * tolerance || std::ranges::all_of(workers, [&](Worker worker) {
               const Outage* outage = find_outage(worker, down + tolerance, down + tolerance);
               const bool is_covered = outage != nullptr && outage->up >= up - tolerance;
               if (!is_covered) {
                 context_.report_violation(Rule::outage,
                                           "the state profile has {} down from {} to {}, and no outage covers that",
                                           context_(worker), down, up);
               }
               return is_covered;
             });
    };
    // Each period has an outage or repeats the previous one, so more periods than this would show nothing new.
    const std::size_t period_count = profile.period == never ? 1 : trace_.outages.size() + 2;
    Seconds down = never;
    for (std::size_t period = 0; period < period_count; ++period) {
      for (const StateProfile::Change& change : profile.changes) {
        const Seconds offset = period == 0 ? 0 : static_cast<double>(period) * profile.period;
        const Seconds time = std::min(offset + change.time, trace_.makespan);
        if (change.is_up && down < time && !covers_interval(down, time)) {
          return;
        }
        down = change.is_up ? never : std::min(down, time);
      }
    }
    if (profile.period == never && down < trace_.makespan) {
      covers_interval(down, trace_.makespan);
    }
  }

  const CheckContext& context_;
  const Trace& trace_;
  std::vector<std::vector<Outage>> outages_; // By worker, in order of time.
  std::vector<Seconds> failure_times_;       // The beginnings of all outages, ascending.
  bool loses_data_;
};

} // namespace

std::vector<std::vector<Seconds>> list_memory_losses(const Trace& trace) {
  std::vector<std::vector<Seconds>> losses(trace.memories.size());
  if (trace.run.settings.failure_model != FailureModel::lose_data) {
    return losses;
  }
  const auto visit_memories = [&](Worker worker, auto visit) {
    const Memory memory = trace.workers[worker].memory;
    visit(memory);
    if (trace.get_ram(memory) != memory) {
      visit(trace.get_ram(memory));
    }
  };
  std::vector<int> up_counts(trace.memories.size());
  for (const Worker worker : IdRange<Worker>(trace.workers.size())) {
    visit_memories(worker, [&](Memory memory) { ++up_counts[memory]; });
  }
  // Among simultaneous changes, this order counts only the losses that every order has.
  enum class ChangeKind : std::uint8_t { repair, instant_outage, failure };
  std::vector<std::tuple<Seconds, ChangeKind, Worker>> changes;
  for (const Outage& outage : trace.outages) {
    changes.emplace_back(outage.down, outage.down == outage.up ? ChangeKind::instant_outage : ChangeKind::failure,
                         outage.worker);
    if (outage.down != outage.up) {
      changes.emplace_back(outage.up, ChangeKind::repair, outage.worker);
    }
  }
  std::ranges::sort(changes);
  // The workers of a host go down together, so the instant outages of one time all begin before any of them ends.
  const auto is_same_group = [](const auto& a, const auto& b) {
    return std::get<Seconds>(a) == std::get<Seconds>(b) && std::get<ChangeKind>(a) == std::get<ChangeKind>(b);
  };
  for (const auto group : std::views::chunk_by(changes, is_same_group)) {
    for (const auto& [time, kind, worker] : group) {
      visit_memories(worker, [&](Memory memory) {
        up_counts[memory] += kind == ChangeKind::repair ? 1 : -1;
        if (up_counts[memory] == 0) {
          losses[memory].push_back(time);
        }
      });
    }
    for (const auto& [time, kind, worker] : group) {
      visit_memories(worker, [&](Memory memory) { up_counts[memory] += kind == ChangeKind::instant_outage ? 1 : 0; });
    }
  }
  return losses;
}

void check_failures(const CheckContext& context) {
  const Trace& trace = context.trace;
  if (!trace.outages.empty() || !trace.attempts.empty() || !trace.lost_replicas.empty() || !trace.reloads.empty() ||
      (trace.machine && trace.machine->has_failures())) {
    FailureChecker(context).check_all();
  }
}

} // namespace schedlab::check
