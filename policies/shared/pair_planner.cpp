#include "policies/shared/pair_candidate.hpp"

#include <ranges>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace schedlab {

void PairCandidate::evaluate_options(const PairRule& rule, const Planner& planner) {
  Slot best_slot;
  Seconds best_duration = 0;
  Worker second_worker = no_worker;
  double best_cost = never;
  double second_cost = never;
  const auto compare_slot = [&](const Slot& slot, Seconds duration) {
    const double cost = rule.cost(slot);
    if (best_slot.worker == no_worker || is_clearly_less(cost, best_cost) ||
        (is_clearly_less(slot.end, best_slot.end) && !is_clearly_less(best_cost, cost))) {
      second_worker = std::exchange(best_slot, slot).worker;
      second_cost = std::exchange(best_cost, cost);
      best_duration = duration;
    } else if (cost < second_cost) {
      second_worker = slot.worker;
      second_cost = cost;
    }
  };
  const bool has_demand = planner.has_demand(task);
  for (const PairOption& option : options) {
    if (has_demand) {
      const Slot slot = planner.find_slot(task, option.workers, false);
      compare_slot(option.get_slot(slot.worker, slot.start), option.duration);
      continue;
    }
    for (const Worker worker : option.workers) {
      compare_slot(option.get_slot(worker, planner.last_end(worker)), option.duration);
    }
  }
  best = {best_slot.worker, best_slot.start, best_slot.start + best_duration};
  second = rule.uses_second && second_worker != no_worker ? second_worker : best.worker;
  urgency = rule.urgency(task, best_cost, second_cost);
  magnitude = std::max(get_finite_magnitude(best_slot.end), get_finite_magnitude(urgency.first));
}

namespace {

std::unique_ptr<CandidateIndex> make_candidate_index(const PairRule& rule, const Planner& planner) {
  if (rule.form == UrgencyForm::linear && (rule.uses_second || rule.assigns_all_workers)) {
    throw std::invalid_argument("a PairRule with UrgencyForm::linear cannot set uses_second or assigns_all_workers");
  }
  return rule.form == UrgencyForm::linear             ? make_linear_urgency_index(rule, planner)
         : rule.form == UrgencyForm::task_independent ? make_equal_task_index(rule, planner)
                                                      : nullptr;
}

class PairPlanner {
public:
  PairPlanner(const Context& context, const PairRule& rule)
      : context_(context), rule_(rule), planner_(context), has_demands_(has_binding_demands(context)),
        index_(has_demands_ ? nullptr : make_candidate_index(rule, planner_)),
        unplaced_parent_counts_(context.graph().tasks().size()), placement_passes_(context.machine().workers().size()),
        winners_(rule.assigns_all_workers ? placement_passes_.size() : 1) {
    for (const Task task : context.graph().tasks()) {
      if (unplaced_parent_counts_[task] == 0) {
        released_.push_back(task);
      }
      for (const Dataflow::Edge& edge : planner_.flow().out_of(task)) {
        ++unplaced_parent_counts_[edge.to];
      }
    }
  }

  Plan make_plan() {
    for (; has_candidates() || !released_.empty(); ++pass_) {
      if (!has_candidates() || !rule_.drains_ready_set) {
        std::ranges::for_each(released_, [&](Task task) { add_candidate(task); });
        released_.clear();
      }
      select_winners();
      place_winners();
    }
    return planner_.plan();
  }

private:
  bool has_candidates() const { return !scanned_.empty() || !indexed_.empty(); }

  std::vector<PairOption> list_options(Task task) const {
    const Machine& machine = context_.machine();
    const auto is_same_site = [&](Worker left, Worker right) {
      return machine.memory(left) == machine.memory(right) && machine.class_of(left) == machine.class_of(right);
    };
    std::vector<PairOption> options;
    for (const auto workers : std::views::chunk_by(context_.candidates(task), is_same_site)) {
      const Memory memory = machine.memory(workers.front());
      options.push_back({workers, planner_.data_ready(task, memory), context_.estimate(task, workers.front()),
                         planner_.flow().get_write_backs().estimate_delay(task, memory)});
    }
    return options;
  }

  void add_candidate(Task task) {
    constexpr std::size_t min_scanned_count = 16; // An index is slower than a scan for fewer candidates.
    PairCandidate candidate{.task = task, .options = list_options(task)};
    candidate.second = candidate.best.worker = candidate.options.front().workers.front();
    if (index_ && scanned_.size() >= min_scanned_count && index_->admit_candidate(candidate)) {
      index_->add_candidate(indexed_.emplace(task, std::move(candidate)).first->second);
    } else {
      scanned_.push_back(std::move(candidate));
    }
  }

  void select_winners() {
    const auto compare_with_winner = [&](PairCandidate& candidate) {
      // A candidate's choice changes only when its best or second-best worker receives a task.
      if (has_demands_ ||
          std::max(placement_passes_[candidate.best.worker], placement_passes_[candidate.second]) >= candidate.pass) {
        candidate.evaluate_options(rule_, planner_);
        candidate.pass = pass_;
      }
      PairCandidate*& winner = winners_[rule_.assigns_all_workers ? std::size_t{candidate.best.worker} : 0];
      if (winner == nullptr || candidate.is_more_urgent_than(*winner)) {
        winner = &candidate;
      }
    };
    std::ranges::for_each(scanned_, compare_with_winner);
    if (!indexed_.empty()) {
      contenders_.clear();
      index_->list_contenders(contenders_);
      for (PairCandidate* contender : contenders_) {
        compare_with_winner(*contender);
      }
    }
  }

  void place_winners() {
    scanned_winners_.clear();
    for (PairCandidate*& entry : winners_) {
      PairCandidate* winner = std::exchange(entry, nullptr);
      if (winner == nullptr) {
        continue;
      }
      if (const auto indexed = indexed_.find(winner->task); indexed != indexed_.end()) {
        place_candidate(*winner);
        index_->remove_candidate(*winner);
        indexed_.erase(indexed);
      } else {
        scanned_winners_.push_back(winner);
      }
    }
    // In descending order of address, so that removing one winner from scanned_ does not move another.
    std::ranges::sort(scanned_winners_, std::greater());
    for (PairCandidate* winner : scanned_winners_) {
      place_candidate(*winner);
      std::swap(*winner, scanned_.back());
      scanned_.pop_back();
    }
  }

  void place_candidate(PairCandidate& candidate) {
    if (has_demands_ && rule_.assigns_all_workers) { // Another winner of this pass may have taken its cores or RAM.
      candidate.evaluate_options(rule_, planner_);
    }
    planner_.place(candidate.task, candidate.best);
    placement_passes_[candidate.best.worker] = pass_;
    for (const Dataflow::Edge& edge : planner_.flow().out_of(candidate.task)) {
      if (--unplaced_parent_counts_[edge.to] == 0) {
        released_.push_back(edge.to);
      }
    }
  }

  const Context& context_;
  const PairRule& rule_;
  Planner planner_;
  bool has_demands_;                      // A placement can then change the slots on other workers.
  std::unique_ptr<CandidateIndex> index_; // Null for UrgencyForm::arbitrary, and if has_demands_.
  std::vector<std::uint32_t> unplaced_parent_counts_;
  std::vector<Task> released_;         // Tasks whose parents are all placed, and that are no candidates yet.
  std::vector<PairCandidate> scanned_; // The candidates that every pass compares.
  std::unordered_map<Task, PairCandidate> indexed_; // The candidates in index_.
  std::uint32_t pass_ = 1;
  std::vector<std::uint32_t> placement_passes_; // By worker: the pass of its latest placement, or 0.
  std::vector<PairCandidate*> winners_;         // By worker under PairRule::assigns_all_workers; otherwise one entry.
  std::vector<PairCandidate*> scanned_winners_;
  std::vector<PairCandidate*> contenders_;
};

} // namespace

Plan plan_by_pairs(const Context& context, const PairRule& rule) { return PairPlanner(context, rule).make_plan(); }

} // namespace schedlab
