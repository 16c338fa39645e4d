#include "policies/shared/job_context.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::size_t min_summarized_input_count = 16;

} // namespace

void append_by_time(Plan& plan, std::span<const Task> tasks, std::span<const Slot> slots) {
  Plan appended(plan.size());
  for (const Task task : tasks) {
    appended[slots[task].worker].push_back(task);
  }
  // The order of a zero-duration task and its neighbours depends on ties between times, across all workers.
  std::vector<Seconds> times;
  if (std::ranges::any_of(tasks, [&](Task task) { return !is_clearly_less(slots[task].start, slots[task].end); })) {
    for (const Slot& slot : slots) {
      times.insert(times.end(), {slot.start, slot.end});
    }
    merge_ties(times);
  }
  const auto get_interval = [&](Task task) {
    return times.empty() ? std::pair(slots[task].start, slots[task].end)
                         : std::pair(times[2 * std::size_t{task}], times[2 * std::size_t{task} + 1]);
  };
  for (const Worker worker : IdRange<Worker>(plan.size())) {
    // Stable, because zero-length tasks at one instant may depend on each other.
    std::ranges::stable_sort(appended[worker], {}, get_interval);
    plan[worker].insert(plan[worker].end(), appended[worker].begin(), appended[worker].end());
  }
}

Planner::Planner(const Context& context)
    : context_(context), flow_(context), slots_(context.graph().tasks().size()),
      timelines_(context.machine().workers().size()), is_modified_(timelines_.size()) {
  const auto* job = dynamic_cast<const JobContext*>(&context);
  reserved_ = job == nullptr ? nullptr : &job->get_reservations().workers;
  if (has_binding_demands(context)) {
    core_groups_ = job == nullptr ? CoreGroups(context.machine()) : job->get_core_groups();
    rams_ = job == nullptr ? Reservations(context.machine()).rams : job->get_reservations().rams;
  }
}

Seconds Planner::compute_arrival(const Dataflow::Edge& edge, Memory memory) const {
  if (edge.from == no_task) {
    return (reserved_ == nullptr ? 0 : context_.now()) +
           flow_.cost(edge, context_.graph()[flow_.data(edge).front()].home, memory);
  }
  const Slot& source = slots_[edge.from];
  return source.worker == no_worker ? 0
                                    : source.end + flow_.cost(edge, context_.machine().memory(source.worker), memory);
}

void Planner::add_input(InputSummary& summary, const Dataflow::Edge& edge) const {
  if (edge.from != no_task) {
    summary.release_time = std::max(summary.release_time, slots_[edge.from].end);
  }
  for (const Memory memory : context_.machine().memories()) {
    summary.ready_times[memory] = std::max(summary.ready_times[memory], compute_arrival(edge, memory));
  }
}

void Planner::remember() {
  checkpoint_ = placed_.size();
  for (; summarized_count_ < placed_.size(); ++summarized_count_) {
    input_summaries_.erase(placed_[summarized_count_]);
    for (const Dataflow::Edge& edge : flow_.out_of(placed_[summarized_count_])) {
      const auto inputs = flow_.into(edge.to);
      if (inputs.size() < min_summarized_input_count || slots_[edge.to].worker != no_worker) {
        continue;
      }
      const auto [entry, is_new] = input_summaries_.try_emplace(edge.to);
      if (is_new) {
        entry->second.ready_times.resize(context_.machine().memories().size());
        for (const Dataflow::Edge& initial : std::ranges::equal_range(inputs, no_task, {}, &Dataflow::Edge::from)) {
          add_input(entry->second, initial);
        }
      }
      add_input(entry->second, edge);
    }
  }
}

const Planner::InputSummary* Planner::find_input_summary(Task task) const {
  constexpr std::size_t edges_per_search = 4; // A binary search takes as long as this many calls of compute_arrival().
  const std::size_t input_count = flow_.into(task).size();
  if (input_count < std::max(min_summarized_input_count, edges_per_search * (placed_.size() - summarized_count_))) {
    return nullptr;
  }
  const auto entry = input_summaries_.find(task);
  return entry == input_summaries_.end() ? nullptr : &entry->second;
}

Seconds Planner::data_ready(Task task, Memory memory) const {
  const auto inputs = flow_.into(task);
  Seconds ready = 0;
  const auto include_edges = [&](std::span<const Dataflow::Edge> edges) {
    for (const Dataflow::Edge& edge : edges) {
      ready = std::max(ready, compute_arrival(edge, memory));
    }
  };
  if (const InputSummary* summary = find_input_summary(task)) {
    ready = summary->ready_times[memory];
    for (const Task source : std::span(placed_).subspan(summarized_count_)) {
      include_edges(std::ranges::equal_range(inputs, source, {}, &Dataflow::Edge::from));
    }
  } else {
    include_edges(inputs);
  }
  return std::max(ready, context_.graph().get_release_time(task));
}

Slot Planner::slot_on(Task task, Worker worker) const {
  if (has_demand(task)) {
    return find_slot(task, std::span(&worker, 1), true);
  }
  const Seconds duration = context_.estimate(task, worker);
  const Seconds start = find_first_fit(worker, data_ready(task, context_.machine().memory(worker)), duration);
  return {worker, start, start + duration};
}

Slot Planner::earliest_finish(Task task, std::span<const Seconds> penalties) const {
  if (has_demand(task)) {
    return find_earliest_slot(task, true, penalties);
  }
  const Machine& machine = context_.machine();
  // A lower bound on the start, which prunes workers.
  const Seconds release_time = [&] {
    if (const InputSummary* summary = find_input_summary(task)) {
      return summary->release_time;
    }
    Seconds latest = 0;
    for (const Task predecessor : context_.graph().predecessors(task)) {
      latest = slots_[predecessor].worker == no_worker ? latest : std::max(latest, slots_[predecessor].end);
    }
    return latest;
  }();
  Slot best;
  Seconds min_cost = never;
  // Consecutive workers of one class share `duration`, and those of one memory share `ready`.
  WorkerClass worker_class{no_index};
  Memory memory = no_memory;
  Seconds duration = 0;
  Seconds ready = 0;
  for (const Worker worker : context_.candidates(task)) {
    if (machine.class_of(worker) != worker_class) {
      worker_class = machine.class_of(worker);
      duration = context_.estimate(task, worker);
    }
    const Seconds penalty = get_penalty(task, worker, penalties);
    if (release_time + duration + penalty >= min_cost && best.worker != no_worker) {
      continue;
    }
    if (machine.memory(worker) != memory) {
      memory = machine.memory(worker);
      ready = data_ready(task, memory);
    }
    const Seconds start = find_first_fit(worker, ready, duration);
    if (best.worker == no_worker || is_clearly_less(start + duration + penalty, min_cost)) {
      best = {worker, start, start + duration};
      min_cost = best.end + penalty;
    }
  }
  return best;
}

void Planner::occupy_worker(Worker worker, const Slot& slot) {
  if (checkpoint_ && !is_modified_[worker]) {
    is_modified_[worker] = true;
    timelines_[worker].remember();
  }
  timelines_[worker].occupy(slot.start, slot.end);
}

void Planner::place(Task task, const Slot& slot) {
  if (has_demand(task)) {
    occupy_demand(task, slot);
  }
  occupy_worker(slot.worker, slot);
  slots_[task] = slot;
  placed_.push_back(task);
}

void Planner::undo_worker(Worker worker) {
  if (is_modified_[worker]) {
    is_modified_[worker] = false;
    timelines_[worker].undo();
  }
}

void Planner::undo() {
  for (const std::size_t kept_count = checkpoint_.value_or(placed_.size()); placed_.size() > kept_count;
       placed_.pop_back()) {
    undo_worker(std::exchange(slots_[placed_.back()], {}).worker);
    if (const auto helpers = helpers_.empty() ? Helpers::node_type() : helpers_.extract(placed_.back())) {
      std::ranges::for_each(helpers.mapped(), [&](Worker helper) { undo_worker(helper); });
    }
  }
  while (!checkpoint_rams_.empty()) {
    const auto ram = checkpoint_rams_.extract(checkpoint_rams_.begin());
    rams_[ram.key()] = std::move(ram.mapped());
  }
  checkpoint_.reset();
}

Plan Planner::plan() const {
  Plan plan(timelines_.size());
  append_by_time(plan, placed_, slots_);
  if (reserved_ != nullptr) {
    dynamic_cast<const JobContext&>(context_).record_schedule({plan, placed_, slots_, helpers_});
  }
  return plan;
}

} // namespace schedlab
