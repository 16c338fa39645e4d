#pragma once

#include "traces/check.hpp"

#include <fmt/format.h>

#include <map>
#include <span>

namespace schedlab::check {

// The trace being checked and its verdict. operator() formats an id for a message.
struct CheckContext {
  const Trace& trace;
  Verdict& verdict;

  template <class... Arguments>
  void report_violation(Rule rule, fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    verdict.add_violation(rule, fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  std::string operator()(Task task) const { return fmt::format("task {} ({})", +task, trace.tasks[task].name); }
  std::string operator()(Task task, std::uint32_t attempt) const {
    return attempt == no_index ? (*this)(task) : fmt::format("attempt {} of {}", attempt, (*this)(task));
  }
  std::string operator()(const TaskExecution& execution) const { return (*this)(execution.task, execution.attempt); }
  std::string operator()(Datum datum) const { return fmt::format("datum {} ({})", +datum, trace.data[datum].name); }
  const std::string& operator()(Memory memory) const { return trace.memories[memory].name; }
  const std::string& operator()(Worker worker) const { return trace.workers[worker].name; }
};

// Precedence constraints among zero-duration tasks at one instant, where the times cannot show a contradiction.
class TieConstraints {
public:
  explicit TieConstraints(const Trace& trace)
      : trace_(trace), node_count_(static_cast<std::uint32_t>(trace.tasks.size())) {}

  // Requires every task in `before` to precede every task in `after`.
  void add_constraint(std::span<const Task> before, std::span<const Task> after);
  void check_acyclic(const CheckContext& context);

private:
  const Trace& trace_;
  std::uint32_t node_count_; // One node for each task, and one for each constraint between groups of tasks.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges_;
};

// A task's access to one datum. The accesses of one stage may run in any order, and stages run in sequence.
struct DatumUse {
  Task task;
  Memory memory;
  Seconds start;
  Seconds end;
  std::uint32_t stage = 0;
  bool reads = false;
  bool writes = false;
  bool commutes = false;
  std::uint32_t attempt = no_index; // An index into Trace::attempts, or no_index for the first completed execution.
};

// Sorts each stage by time. Returns whether every stage starts after the previous one has ended. `tie_constraints` may
// be null.
bool check_stages(const CheckContext& context, Datum datum, std::span<DatumUse> uses, TieConstraints* tie_constraints);

// Assigns `uses`, which are sorted by task, to stages. Returns whether the stages ran in sequence.
bool check_conflicts(const CheckContext& context, Datum datum, std::span<DatumUse> uses,
                     TieConstraints& tie_constraints);
// The tasks that access one datum in the modes that involve private instances, each in ascending order.
struct PrivateAccesses {
  std::vector<Task> merge_tasks;
  std::vector<Task> reduce_tasks;
  std::vector<Task> scratch_tasks;

  // Returns the first merge that is not before `task`, or no_task.
  Task find_next_merge(Task task) const;
};
// Like check_conflicts(), for a private instance.
bool check_private_uses(const CheckContext& context, Datum datum, std::span<DatumUse> uses,
                        const PrivateAccesses& origin_accesses, TieConstraints& tie_constraints);

// The allocations of replicas in the memories that have a finite capacity.
class Occupancy {
public:
  explicit Occupancy(const Trace& trace) : trace_(trace), changes_(trace.memories.size()) {}

  void add_allocation(Datum datum, Memory memory, Seconds from, Seconds to);
  // Adds a zero-duration allocation, which coexists with the others that have the same `owner`.
  void add_transient_allocation(Datum datum, Memory memory, Seconds time, std::uint64_t owner);
  void check_capacities(const CheckContext& context);

private:
  struct Change {
    Seconds time;
    std::uint64_t rank; // Orders simultaneous changes: releases, zero-duration allocations by owner, allocations.
    Datum datum;
  };

  const Trace& trace_;
  std::vector<std::vector<Change>> changes_;
};

// The events of one datum. The lists of integers are ascending indices into the lists of the trace.
struct DatumHistory {
  Datum datum;
  std::span<const DatumUse> uses;
  std::span<const std::uint32_t> transfers;
  std::span<const std::uint32_t> evictions;
  std::span<const std::uint32_t> host_accesses;
  std::span<const std::uint32_t> losses;
  std::span<const std::uint32_t> reloads;
  std::span<const std::vector<Seconds>> memory_losses; // See list_memory_losses(). Empty if there is none.
  Seconds required_until; // The final value must exist at this time, unless it is negative.
};

// Checks that repeated executions read the values of sequential execution, and that the uses of a datum do not
// conflict.
class ValueChecker {
public:
  explicit ValueChecker(const CheckContext& context);

  // `uses` are the first completed executions, in the stages of check_conflicts(). Adds the attempts, and replaces the
  // stages with the order of execution. Returns whether the rule holds.
  bool check_shared_datum(const DatumHistory& history, std::vector<DatumUse>& uses) const;
  // Like check_shared_datum(), for a private instance, whose `uses` need no stages.
  bool check_private_instance(Datum datum, std::vector<DatumUse>& uses, const PrivateAccesses& origin_accesses);
  // Checks that each execution of a merge received every contribution once. Call this last.
  void check_merges(const std::map<Datum, PrivateAccesses>& private_accesses);

private:
  const CheckContext& context_;
  std::multimap<Task, std::uint32_t> attempts_by_task_;
  std::map<Datum, std::vector<DatumUse>> private_uses_; // Those of the recomputations.
  // By merge task and attempt: the tasks whose contributions it read.
  std::map<std::pair<Task, std::uint32_t>, std::vector<Task>> merged_tasks_;
};

// Returns, by memory, the ascending times at which it loses its contents. They are all empty unless under lose_data.
std::vector<std::vector<Seconds>> list_memory_losses(const Trace& trace);

// Tracks the valid replicas of a datum through the run, and adds their allocations to `occupancy`.
void check_replicas(const CheckContext& context, const DatumHistory& history, Occupancy& occupancy);

// Compares the durations of a simulation with the machine and the costs that its trace embeds.
void check_durations(const CheckContext& context);

// Checks core sets, RAM demands and release times.
void check_demands(const CheckContext& context);
// Checks outages, and the causes of attempts and of lost data.
void check_failures(const CheckContext& context);
// These two compare a simulation with the workflow overheads and with the power model of its embedded machine.
void check_overheads(const CheckContext& context);
void check_energy(const CheckContext& context);

// Checks conflicts, replicas and capacities. Every task of the trace must have run.
void check_data(const CheckContext& context, TieConstraints& tie_constraints);

} // namespace schedlab::check
