// Collects the history of each datum, and checks the order of the tasks that access it.
#include "traces/check/checker.hpp"

#include <schedlab/csr_array.hpp>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace schedlab::check {
namespace {

// Integers grouped by datum in CSR form. Each group keeps the order in which `visit` yields its items.
using DatumGroups = CsrArray<std::uint32_t>;

template <class Event> DatumGroups group_events_by_datum(const Trace& trace, const std::vector<Event>& events) {
  return DatumGroups::group_by_row(trace.data.size(), [&](auto add) {
    for (std::uint32_t index = 0; index < events.size(); ++index) {
      add(events[index].datum, index);
    }
  });
}

// An access is encoded as task * access_kind_count + AccessKind.
enum AccessKind : std::uint8_t { reading, writing, commuting, access_kind_count };

DatumGroups group_accesses_by_datum(const Trace& trace) {
  return DatumGroups::group_by_row(trace.data.size(), [&](auto add) {
    for (std::uint32_t id = 0; id < trace.tasks.size(); ++id) {
      const TraceTask& task = trace.tasks[id];
      for (const Datum datum : task.reads) {
        add(datum, id * access_kind_count + reading);
      }
      for (const Datum datum : task.writes) {
        add(datum, id * access_kind_count + writing);
      }
      for (const Access& operand : task.operands) {
        if (operand.mode == Mode::commute) {
          add(operand.datum, id * access_kind_count + commuting);
        }
      }
    }
  });
}

void decode_uses(const Trace& trace, std::span<const std::uint32_t> codes, std::vector<DatumUse>& uses) {
  uses.clear();
  for (const std::uint32_t code : codes) {
    const Task id{code / access_kind_count};
    if (uses.empty() || uses.back().task != id) {
      const TraceTask& task = trace.tasks[id];
      uses.push_back({id, trace.get_task_memory(task), task.start, task.end});
    }
    DatumUse& use = uses.back();
    (code % access_kind_count == reading   ? use.reads
     : code % access_kind_count == writing ? use.writes
                                           : use.commutes) = true;
  }
}

// Checks that the `reads` and `writes` of a task agree with its `operands`.
void check_operands(const CheckContext& context, Task id) {
  const Trace& trace = context.trace;
  const TraceTask& task = trace.tasks[id];
  enum AccessFlag : std::uint8_t { reads_value = 1, writes_value = 2, uses_private_instance = 4 };
  std::map<Datum, unsigned> expected_flags;
  std::map<Datum, unsigned> actual_flags;
  for (const auto& [datum, mode] : task.operands) {
    expected_flags[datum] |= (needs_value(mode) ? reads_value : 0) | (changes_value(mode) ? writes_value : 0) |
                             (is_private(mode) ? uses_private_instance : 0);
  }
  for (const Datum datum : task.reads) {
    if (trace.data[datum].origin == no_datum) {
      actual_flags[datum] |= reads_value;
    }
  }
  for (const Datum datum : task.writes) {
    const TraceDatum& info = trace.data[datum];
    if (info.origin == no_datum) {
      actual_flags[datum] |= writes_value;
    } else if (info.worker == task.worker) {
      actual_flags[info.origin] ^= uses_private_instance;
    }
  }
  if (expected_flags != actual_flags) {
    context.report_violation(Rule::reference, "the reads and writes of {} disagree with its operands on {}",
                             context(id), context(task.worker));
  }
}

// Returns the time until which the final value of a datum must exist under lose_data, or -1 if it is not a result.
// `uses` are sorted by task.
Seconds find_result_deadline(const Trace& trace, Datum datum, std::span<const DatumUse> uses,
                             std::span<const Seconds> job_ends) {
  const bool is_written = std::ranges::any_of(uses, &DatumUse::writes);
  if (trace.run.status != "ok" || trace.data[datum].origin != no_datum || !is_written ||
      (trace.data[datum].home == no_memory && !uses.back().writes)) {
    return -1;
  }
  const Job job = trace.get_details(uses.back().task).job;
  return job == no_job ? trace.makespan : job_ends[job];
}

} // namespace

Task PrivateAccesses::find_next_merge(Task task) const {
  const auto found = std::ranges::lower_bound(merge_tasks, task);
  return found == merge_tasks.end() ? no_task : *found;
}

bool check_stages(const CheckContext& context, Datum datum, std::span<DatumUse> uses, TieConstraints* tie_constraints) {
  const std::size_t initial_violation_count = context.verdict.violation_count;
  const auto check_order = [&](const DatumUse& first, const DatumUse& second) {
    if (second.start < first.end) {
      context.report_violation(Rule::dependency, "{} starts at {}, before {} ends at {}, and they conflict on {}",
                               context(second.task, second.attempt), second.start, context(first.task, first.attempt),
                               first.end, context(datum));
    }
  };
  thread_local std::vector<Task> previous_stage;
  thread_local std::vector<Task> current_stage;
  previous_stage.clear();
  const DatumUse* previous_stage_last = nullptr;
  for (auto first = uses.begin(); first != uses.end();) {
    const auto end = std::find_if(first, uses.end(), [&](const DatumUse& use) { return use.stage != first->stage; });
    std::sort(first, end, [](const DatumUse& a, const DatumUse& b) {
      return std::tie(a.start, a.end, a.task) < std::tie(b.start, b.end, b.task);
    });
    const DatumUse* last = nullptr;
    current_stage.clear();
    for (const DatumUse& use : std::span(first, end)) {
      if (previous_stage_last != nullptr) {
        check_order(*previous_stage_last, use);
      }
      if (last != nullptr && use.writes) {
        check_order(*last, use);
      }
      last = last == nullptr || use.end > last->end ? &use : last;
      current_stage.push_back(use.task);
    }
    if (tie_constraints != nullptr) {
      tie_constraints->add_constraint(previous_stage, current_stage);
    }
    std::swap(previous_stage, current_stage);
    previous_stage_last = last;
    first = end;
  }
  return context.verdict.violation_count == initial_violation_count;
}

bool check_conflicts(const CheckContext& context, Datum datum, std::span<DatumUse> uses,
                     TieConstraints& tie_constraints) {
  for (std::size_t index = 1; index < uses.size(); ++index) {
    const DatumUse& previous = uses[index - 1];
    DatumUse& use = uses[index];
    const bool is_same_stage = (!previous.writes && !use.writes) || (previous.commutes && use.commutes);
    use.stage = previous.stage + (is_same_stage ? 0 : 1);
  }
  return check_stages(context, datum, uses, &tie_constraints);
}

bool check_private_uses(const CheckContext& context, Datum datum, std::span<DatumUse> uses,
                        const PrivateAccesses& origin_accesses, TieConstraints& tie_constraints) {
  const Trace& trace = context.trace;
  const auto find_next_merge = [&](Task task) { return origin_accesses.find_next_merge(task); };
  const auto is_reduction = [&](const DatumUse& use) {
    return std::ranges::binary_search(origin_accesses.reduce_tasks, use.task);
  };
  const bool is_scratch = std::ranges::none_of(uses, is_reduction);
  // Between two merges, the worker's tasks access the instance in execution order.
  std::ranges::stable_sort(uses, {}, [&](const DatumUse& use) {
    return std::tuple(is_scratch ? no_task : find_next_merge(use.task), !use.writes, use.start, use.end,
                      trace.tasks[use.task].order, use.reads);
  });
  const std::size_t initial_violation_count = context.verdict.violation_count;
  const DatumUse* unmerged = nullptr; // The latest contribution to a partial value that no merge has read.
  const auto report_unmerged = [&] {
    context.report_violation(Rule::reduction, "the contribution of {} to {} is never merged", context(unmerged->task),
                             context(datum));
  };
  std::uint32_t stage = 0;
  for (DatumUse& use : uses) {
    use.stage = stage++;
    const bool continues_partial_value =
        unmerged != nullptr && use.reads && find_next_merge(use.task) == find_next_merge(unmerged->task);
    if (unmerged != nullptr && !continues_partial_value) {
      report_unmerged();
    }
    const bool is_allowed =
        use.writes ? is_reduction(use) || std::ranges::binary_search(origin_accesses.scratch_tasks, use.task)
                   : find_next_merge(use.task) == use.task;
    if (!is_allowed || (use.writes && trace.tasks[use.task].worker != trace.data[datum].worker)) {
      context.report_violation(Rule::reduction, "{} may not access the private {}", context(use.task), context(datum));
    } else if (use.reads && !continues_partial_value) {
      context.report_violation(Rule::reduction, "{} reads {}, which is empty or was merged before", context(use.task),
                               context(datum));
    }
    unmerged = use.writes && is_reduction(use) ? &use : nullptr;
  }
  if (unmerged != nullptr) {
    report_unmerged();
  }
  return check_stages(context, datum, uses, &tie_constraints) &&
         context.verdict.violation_count == initial_violation_count;
}

void check_data(const CheckContext& context, TieConstraints& tie_constraints) {
  const Trace& trace = context.trace;
  std::map<Datum, PrivateAccesses> private_accesses;
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    if (!trace.tasks[id].operands.empty()) {
      check_operands(context, id);
    }
    for (const Access& operand : trace.tasks[id].operands) {
      if (operand.mode == Mode::merge) {
        private_accesses[operand.datum].merge_tasks.push_back(id);
      } else if (operand.mode == Mode::reduce) {
        private_accesses[operand.datum].reduce_tasks.push_back(id);
      } else if (operand.mode == Mode::scratch) {
        private_accesses[operand.datum].scratch_tasks.push_back(id);
      }
    }
  }
  const DatumGroups accesses = group_accesses_by_datum(trace);
  const DatumGroups transfers = group_events_by_datum(trace, trace.transfers);
  const DatumGroups evictions = group_events_by_datum(trace, trace.evictions);
  const DatumGroups host_accesses = group_events_by_datum(trace, trace.host_accesses);
  const bool has_failures =
      !trace.outages.empty() || !trace.attempts.empty() || !trace.lost_replicas.empty() || !trace.reloads.empty();
  const bool has_data_loss = has_failures && trace.run.settings.failure_model == FailureModel::lose_data;
  const DatumGroups losses = has_failures ? group_events_by_datum(trace, trace.lost_replicas) : DatumGroups();
  const DatumGroups reloads = has_failures ? group_events_by_datum(trace, trace.reloads) : DatumGroups();
  const auto memory_losses = has_data_loss ? list_memory_losses(trace) : std::vector<std::vector<Seconds>>();
  const std::vector<Seconds> job_ends = compute_job_ends(trace);
  ValueChecker value_checker(context);
  Occupancy occupancy(trace);
  std::vector<DatumUse> uses;
  for (const Datum datum : IdRange<Datum>(trace.data.size())) {
    decode_uses(trace, accesses[datum], uses);
    DatumHistory history{datum,         {}, transfers[datum], evictions[datum], host_accesses[datum], {}, {},
                         memory_losses, -1};
    if (has_failures) {
      history.losses = losses[datum];
      history.reloads = reloads[datum];
      history.required_until = find_result_deadline(trace, datum, uses, job_ends);
    }
    bool is_ordered = false;
    if (const Datum origin = trace.data[datum].origin; origin == no_datum) {
      is_ordered = check_conflicts(context, datum, uses, tie_constraints) &&
                   (!has_failures || value_checker.check_shared_datum(history, uses));
    } else if (has_data_loss) {
      is_ordered = value_checker.check_private_instance(datum, uses, private_accesses[origin]);
    } else {
      is_ordered = check_private_uses(context, datum, uses, private_accesses[origin], tie_constraints);
    }
    if (is_ordered) {
      history.uses = uses;
      check_replicas(context, history, occupancy);
    }
  }
  if (has_data_loss) {
    value_checker.check_merges(private_accesses);
  }
  occupancy.check_capacities(context);
}

} // namespace schedlab::check
