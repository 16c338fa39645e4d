#pragma once

#include <schedlab/core_groups.hpp>
#include <schedlab/dataflow.hpp>
#include <schedlab/plan.hpp>
#include <schedlab/ram_timeline.hpp>
#include <schedlab/timeline.hpp>

#include <functional>
#include <unordered_map>

namespace schedlab {

struct Slot {
  Worker worker = no_worker;
  Seconds start = never;
  Seconds end = never;
};

// Appends `tasks` to their workers' lists in `plan`, by start time. `tasks` must be in a topological order, and `slots`
// is indexed by task.
void append_by_time(Plan& plan, std::span<const Task> tasks, std::span<const Slot> slots);

// Builds a Plan task by task, in the model of the list-scheduling literature: a worker runs one task at a time, and a
// value reaches another memory after the uncontended transfer time. Link contention and the capacity for data are
// ignored. A task starts no earlier than its release time, and holds its minimum cores and its RAM.
class Planner {
public:
  using Helpers = std::unordered_map<Task, std::vector<Worker>>; // A task's workers other than that of its slot.

  explicit Planner(const Context& context);

  const Dataflow& flow() const { return flow_; }
  // Returns the slot of `task`, whose worker is no_worker until the task is placed.
  const Slot& operator[](Task task) const { return slots_[task]; }
  Seconds last_end(Worker worker) const {
    return std::max(timelines_[worker].end(), reserved_ == nullptr ? 0 : (*reserved_)[worker].end());
  }
  // Returns whether the slots of `task` depend on more than one worker's timeline: on its cores, or on the RAM.
  bool has_demand(Task task) const { return core_groups_ && context_.graph().get_demand(task) != single_core_demand; }

  // Returns whether the worker of `slot` is free throughout it.
  bool is_idle(const Slot& slot) const {
    return find_first_fit(slot.worker, slot.start, slot.end - slot.start) == slot.start;
  }

  // Returns when all inputs of `task` would be in `memory`, or its release time if that is later. Predecessors that are
  // not placed are ignored.
  Seconds data_ready(Task task, Memory memory) const;
  // Returns the earliest slot for `task` on `worker`, which must be able to run it. The slot may be in an idle gap.
  Slot slot_on(Task task, Worker worker) const;
  // Returns the slot with minimal end + penalty; ties go to the lowest worker id. `penalties` is indexed by worker, or
  // empty. A penalty is at least the task's WriteBacks::estimate_delay().
  Slot earliest_finish(Task task, std::span<const Seconds> penalties = {}) const;
  // Returns the earliest slot from `min_start` on one of `workers`, which must be ascending and share a memory and a
  // class. Unless `inserts`, the slot follows all tasks of its cores.
  Slot find_slot(Task task, std::span<const Worker> workers, bool inserts, Seconds min_start = 0) const;
  // Returns the best of the slots that find_slot() finds among the task's candidates, as earliest_finish() does.
  Slot find_earliest_slot(Task task, bool inserts, std::span<const Seconds> penalties = {}) const;

  // A task with several cores also gets the first other workers of the slot's memory and class that are idle.
  void place(Task task, const Slot& slot);
  // remember() sets a checkpoint, and undo() reverts all placements since that checkpoint.
  void remember();
  void undo();

  Plan plan() const;

private:
  // The constraints on a task's start from its initial values and from the predecessors placed before the checkpoint.
  struct InputSummary {
    Seconds release_time = 0;         // The latest end of those predecessors.
    std::vector<Seconds> ready_times; // By memory.
  };

  // Returns when the data of `edge` are in `memory`, or 0 if its source is a task that is not placed.
  Seconds compute_arrival(const Dataflow::Edge& edge, Memory memory) const;
  void add_input(InputSummary& summary, const Dataflow::Edge& edge) const;
  // Returns null if the edges of `task` are faster to scan than the placements since the checkpoint.
  const InputSummary* find_input_summary(Task task) const;
  Seconds get_penalty(Task task, Worker worker, std::span<const Seconds> penalties) const {
    return std::max(penalties.empty() ? 0 : penalties[worker],
                    flow_.get_write_backs().estimate_delay(task, context_.machine().memory(worker)));
  }
  // Like Timeline::first_fit(), for an interval that is also free of reservations.
  Seconds find_first_fit(Worker worker, Seconds ready, Seconds duration) const {
    const Seconds start = timelines_[worker].first_fit(ready, duration);
    return reserved_ == nullptr ? start : skip_reservations(worker, start, duration);
  }
  Seconds skip_reservations(Worker worker, Seconds start, Seconds duration) const;
  // Returns the core group of `worker`, without the other workers that are down if `core_count` are up.
  std::vector<Worker> list_usable_cores(Worker worker, std::size_t core_count) const;
  void occupy_worker(Worker worker, const Slot& slot);
  void occupy_demand(Task task, const Slot& slot);
  void undo_worker(Worker worker);

  const Context& context_;
  Dataflow flow_;
  std::vector<Slot> slots_;
  std::vector<Timeline> timelines_;
  std::vector<Task> placed_;
  std::optional<std::size_t> checkpoint_;
  std::vector<bool> is_modified_; // By worker: whether its timeline has changed since the checkpoint.
  // Tentative placements query a task once for each of its predecessors, so tasks with many of them have a summary.
  std::unordered_map<Task, InputSummary> input_summaries_;
  std::size_t summarized_count_ = 0; // The length of the prefix of placed_ that input_summaries_ includes.
  const std::vector<Timeline>* reserved_ = nullptr; // By worker: the plans of earlier jobs.
  // These four are empty unless a task has several cores, or a memory demand on a machine with limited RAM.
  std::optional<CoreGroups> core_groups_;
  Helpers helpers_;
  std::vector<RamTimeline> rams_;                           // By memory.
  std::unordered_map<Memory, RamTimeline> checkpoint_rams_; // The states at the checkpoint of those that have changed.
};

// Returns whether a task has several cores, or a memory demand on a machine with limited RAM.
bool has_binding_demands(const Context& context);

// A property of a PairRule that lets plan_by_pairs() skip most ready tasks. It does not change the plan.
enum class UrgencyForm : std::uint8_t {
  // Planning takes O(tasks × ready tasks).
  arbitrary,
  // `urgency` ignores its task. Ready tasks with equal durations count as one, unless their data arrive at different
  // times after their best workers are free.
  task_independent,
  // `cost` is the slot's start or end, and `urgency` returns (f(task) - best, g(task)). The rule sets neither
  // `uses_second` nor `assigns_all_workers`. Planning takes O(tasks × log(ready tasks)).
  linear,
};

// A selection rule that compares every (ready task, worker) pair before each placement.
struct PairRule {
  // Returns the cost of a slot, which must not decrease when the slot starts later. Ties go to the earliest end, then
  // to the lowest worker id. The slot's end includes WriteBacks::estimate_delay().
  std::function<double(const Slot&)> cost;
  // Returns a task's urgency from the costs of its best and second-best slots (`never` if there is no second). The most
  // urgent task is placed in its best slot. Ties are broken by the pair's second member, then by the lowest id.
  std::function<std::pair<double, double>(Task, double best, double second)> urgency;
  bool uses_second = false;
  // Whether a task that becomes ready waits until all tasks of the current ready set are placed.
  bool drains_ready_set = false;
  // Whether one pass places the most urgent task of each best worker, and not only the most urgent of all.
  bool assigns_all_workers = false;
  UrgencyForm form = UrgencyForm::arbitrary;
};

inline const Parameter ready_set_parameter{
    "ready_set", "incremental",
    "incremental: a task competes as soon as its parents are placed; batch: only once the ready set is empty"};
inline bool is_batch_variant(const Options& options) {
  return options.choice(ready_set_parameter.name, {"incremental", "batch"}) == "batch";
}

// Builds a plan with `rule`. Tasks are appended, never inserted into gaps.
Plan plan_by_pairs(const Context& context, const PairRule& rule);

} // namespace schedlab
