// The rule that every execution reads the value that its task reads in sequential execution, also after a rollback.
#include "traces/check/checker.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

namespace schedlab::check {
namespace {

// A stage of the accesses to a datum in submission order.
struct AccessStage {
  std::uint32_t input = no_index; // The stage that writes the value which this one reads; no_index for the initial one.
  std::size_t size = 0;
  Task first_task = no_task;
};

// Identifies the current value of a datum by the writers that have produced it.
class Version {
public:
  explicit Version(std::span<const AccessStage> stages) : stages_(stages) {}

  bool is_output_of(std::uint32_t stage) const {
    return stage == stage_ && (stage == no_index || writers_.size() == stages_[stage].size);
  }
  bool is_input_of(const DatumUse& use) const {
    return !use.reads || is_output_of(stages_[use.stage].input) ||
           (use.commutes && use.stage == stage_ && !writers_.contains(use.task));
  }
  void apply_use(const DatumUse& use) {
    if (use.writes) {
      if (use.stage != stage_ || !use.commutes) {
        writers_.clear();
      }
      stage_ = use.stage;
      writers_.insert(use.task);
    }
  }
  void reload() { stage_ = no_index; }
  std::string describe(const CheckContext& context) const {
    return stage_ == no_index ? "its initial value" : "the output of " + context(*writers_.rbegin());
  }

private:
  std::span<const AccessStage> stages_;
  std::uint32_t stage_ = no_index;
  std::set<Task> writers_;
};

const TaskRecord& get_use_record(const Trace& trace, const DatumUse& use) {
  return use.attempt == no_index ? trace.tasks[use.task] : trace.attempts[use.attempt].record;
}

// Applies `uses` until one reads a wrong value. Returns that use, or null.
const DatumUse* apply_uses(Version& version, std::span<const DatumUse> uses) {
  for (const DatumUse& use : uses) {
    if (!version.is_input_of(use)) {
      return &use;
    }
    version.apply_use(use);
  }
  return nullptr;
}

// Returns whether `use` has zero duration and was launched before its instant, and so before any rollback at it.
bool is_launched_before_instant(const Trace& trace, const DatumUse& use) {
  const Seconds launched = get_use_record(trace, use).launched;
  return use.start == use.end && launched >= 0 && launched < use.start;
}

// Applies the zero-duration `uses` of one instant, and a reload if `has_reload`. Those that were launched earlier come
// first, and the others follow the reload in submission order. If that is illegal, a rollback occurred among them:
// those that the current value satisfies are moved before it.
const DatumUse* apply_instant(const Trace& trace, Version& version, std::span<DatumUse> uses, bool has_reload) {
  const auto first_late =
      std::ranges::find_if_not(uses, [&](const DatumUse& use) { return is_launched_before_instant(trace, use); });
  if (const DatumUse* use = apply_uses(version, {uses.begin(), first_late})) {
    return use;
  }
  uses = {first_late, uses.end()};
  std::size_t early_count = 0;
  if (uses.size() > 1 || has_reload) {
    Version trial = version;
    if (has_reload) {
      trial.reload();
    }
    if (apply_uses(trial, uses) != nullptr) {
      for (auto use = uses.begin(); use != uses.end(); ++use) {
        if (use->reads && version.is_input_of(*use)) {
          version.apply_use(*use);
          std::rotate(uses.begin() + static_cast<std::ptrdiff_t>(early_count), use, use + 1);
          ++early_count;
        }
      }
    }
  }
  if (has_reload) {
    version.reload();
  }
  return apply_uses(version, uses.subspan(early_count));
}

DatumUse make_attempt_use(const Trace& trace, DatumUse use, std::uint32_t index) {
  const TraceAttempt& attempt = trace.attempts[index];
  use.attempt = index;
  use.memory = trace.workers[attempt.record.worker].memory;
  use.start = attempt.record.start;
  use.end = attempt.record.end;
  use.writes = use.writes && !attempt.has_failed; // A failed attempt has no effect on data.
  return use;
}

} // namespace

ValueChecker::ValueChecker(const CheckContext& context) : context_(context) {
  const Trace& trace = context.trace;
  for (std::uint32_t index = 0; index < trace.attempts.size(); ++index) {
    const TraceAttempt& attempt = trace.attempts[index];
    attempts_by_task_.emplace(attempt.task, index);
    for (const auto* data : {&attempt.reads, &attempt.writes}) {
      for (const Datum datum : *data) {
        if (attempt.has_failed || trace.data[datum].origin == no_datum) {
          continue;
        }
        std::vector<DatumUse>& uses = private_uses_[datum];
        if (uses.empty() || uses.back().attempt != index) {
          uses.push_back(make_attempt_use(trace, {.task = attempt.task}, index));
        }
        (data == &attempt.reads ? uses.back().reads : uses.back().writes) = true;
      }
    }
  }
}

bool ValueChecker::check_shared_datum(const DatumHistory& history, std::vector<DatumUse>& uses) const {
  const Trace& trace = context_.trace;
  std::vector<AccessStage> stages;
  std::uint32_t last_writing_stage = no_index;
  for (std::size_t index = 0, first_count = uses.size(); index < first_count; ++index) {
    const DatumUse use = uses[index];
    if (use.stage == stages.size()) {
      stages.push_back({last_writing_stage, 0, use.task});
      last_writing_stage = use.writes ? use.stage : last_writing_stage;
    }
    ++stages.back().size;
    for (auto [entry, end] = attempts_by_task_.equal_range(use.task); entry != end; ++entry) {
      if (const DatumUse repeated = make_attempt_use(trace, use, entry->second); repeated.reads || repeated.writes) {
        uses.push_back(repeated);
      }
    }
  }
  std::ranges::sort(uses, {}, [&](const DatumUse& use) {
    return std::tuple(use.start, use.end > use.start, !is_launched_before_instant(trace, use), use.stage, use.end,
                      use.writes, use.task);
  });
  std::vector<Seconds> reload_times;
  std::ranges::transform(history.reloads, std::back_inserter(reload_times),
                         [&](std::uint32_t index) { return trace.reloads[index].time; });
  std::ranges::sort(reload_times, std::greater{});

  Version version(stages);
  for (const auto group : std::views::chunk_by(
           uses, [](const DatumUse& a, const DatumUse& b) { return a.start == b.end && a.end == b.start; })) {
    const DatumUse& first = group.front();
    bool has_reload = false;
    for (; !reload_times.empty() && reload_times.back() <= first.start; reload_times.pop_back()) {
      if (reload_times.back() < first.end) {
        version.reload();
      } else {
        has_reload = true;
      }
    }
    if (const DatumUse* use = apply_instant(trace, version, group, has_reload)) {
      const std::uint32_t input = stages[use->stage].input;
      context_.report_violation(Rule::recomputation, "{} reads {} at {} and needs {}, but the datum holds {}",
                                context_(use->task, use->attempt), context_(history.datum), use->start,
                                input == no_index ? "its initial value"
                                                  : "the output of " + context_(stages[input].first_task),
                                version.describe(context_));
      return false;
    }
  }
  if (!reload_times.empty()) {
    version.reload();
  }
  if (history.required_until >= 0 && !version.is_output_of(last_writing_stage)) {
    context_.report_violation(Rule::recomputation, "{} is a result, and ends as {}, which is not its final value",
                              context_(history.datum), version.describe(context_));
    return false;
  }
  // Consecutive readers form a stage, and so do consecutive writers that commute.
  std::uint32_t stage = 0;
  std::uint32_t previous_submission_stage = 0;
  for (std::size_t index = 0; index < uses.size(); ++index) {
    DatumUse& use = uses[index];
    const bool is_same_stage = index > 0 && use.stage == previous_submission_stage &&
                               use.writes == uses[index - 1].writes && (!use.writes || use.commutes);
    stage += is_same_stage ? 0 : 1;
    previous_submission_stage = std::exchange(use.stage, stage);
  }
  return check_stages(context_, history.datum, uses, nullptr);
}

bool ValueChecker::check_private_instance(Datum datum, std::vector<DatumUse>& uses,
                                          const PrivateAccesses& origin_accesses) {
  const Trace& trace = context_.trace;
  std::ranges::copy(private_uses_[datum], std::back_inserter(uses));
  std::ranges::stable_sort(uses, {}, [&](const DatumUse& use) {
    return std::tuple(use.start, use.end, origin_accesses.find_next_merge(use.task), !use.writes,
                      get_use_record(trace, use).order);
  });
  const std::size_t initial_violation_count = context_.verdict.violation_count;
  std::vector<Task> contributors;
  for (auto&& [index, use] : std::views::enumerate(uses)) {
    use.stage = static_cast<std::uint32_t>(index);
    if (use.writes ? get_use_record(trace, use).worker != trace.data[datum].worker
                   : origin_accesses.find_next_merge(use.task) != use.task) {
      context_.report_violation(Rule::reduction, "{} may not access the private {}", context_(use.task, use.attempt),
                                context_(datum));
    } else if (use.writes) {
      contributors.resize(use.reads ? contributors.size() : 0);
      contributors.push_back(use.task);
    } else {
      std::ranges::copy(std::exchange(contributors, {}), std::back_inserter(merged_tasks_[{use.task, use.attempt}]));
    }
  }
  return check_stages(context_, datum, uses, nullptr) && context_.verdict.violation_count == initial_violation_count;
}

void ValueChecker::check_merges(const std::map<Datum, PrivateAccesses>& private_accesses) {
  for (const auto& [datum, accesses] : private_accesses) {
    auto first = accesses.reduce_tasks.begin();
    for (const Task merge : accesses.merge_tasks) {
      const std::span expected(first, std::ranges::lower_bound(accesses.reduce_tasks, merge));
      first += std::ssize(expected);
      const auto check_merge = [&](std::uint32_t attempt) {
        std::vector<Task>& merged = merged_tasks_[{merge, attempt}];
        std::ranges::sort(merged);
        if (!std::ranges::equal(merged, expected)) {
          context_.report_violation(Rule::reduction, "{} does not merge each of the {} contributions to {} once",
                                    context_(merge, attempt), expected.size(), context_(datum));
        }
      };
      check_merge(no_index);
      for (auto [entry, end] = attempts_by_task_.equal_range(merge); entry != end; ++entry) {
        if (!context_.trace.attempts[entry->second].has_failed) {
          check_merge(entry->second);
        }
      }
    }
  }
}

} // namespace schedlab::check
