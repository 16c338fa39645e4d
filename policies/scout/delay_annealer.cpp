#include "delay_annealer.hpp"

#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab::scout {

DelayAnnealer::DelayAnnealer(const Context& context, const ProblemModel& model)
    : context_(context), model_(model), graph_(context.graph()), flow_(context), ends_(graph_.tasks().size()),
      free_times_(context.machine().workers().size()), is_moved_(ends_.size()) {
  const Machine& machine = context.machine();
  const bool has_uniform_delays = machine.network == Network::ideal && machine.ideal_rates.empty() &&
                                  machine.memories().size() > 1 && model.get_devices().empty();
  for (const Task task : graph_.tasks()) {
    for (const Dataflow::Edge& edge : flow_.into(task)) {
      inputs_.append_value({edge.from, has_uniform_delays ? flow_.cost(edge, Memory{0}, Memory{1}) : -1, &edge});
    }
    inputs_.close_row();
  }
}

Seconds DelayAnnealer::get_step_cost() const {
  return 5e-8 + 6e-9 * static_cast<double>(ends_.size() + inputs_.get_value_count()) +
         2e-10 * static_cast<double>(model_.get_usable_workers().size());
}

void DelayAnnealer::evaluate_state(State& state, Seconds limit) {
  const Machine& machine = model_.get_machine();
  const WriteBacks& write_backs = flow_.get_write_backs();
  std::ranges::fill(free_times_, 0);
  state.makespan = 0;
  for (const Task task : state.order) {
    const Worker worker = state.workers[task];
    const Memory memory = machine.memory(worker);
    Seconds start = free_times_[worker];
    for (const Input& input : inputs_[task]) {
      const bool is_initial = input.from == no_task;
      const Memory source =
          is_initial ? graph_[flow_.data(*input.edge).front()].home : machine.memory(state.workers[input.from]);
      const Seconds delay = input.delay < 0 ? flow_.cost(*input.edge, source, memory)
                                            : static_cast<double>(source != memory) * input.delay;
      start = std::max(start, (is_initial ? 0 : ends_[input.from]) + delay);
    }
    state.starts[task] = start;
    const Seconds end = start + model_.get_duration(task, machine.class_of(worker));
    free_times_[worker] = ends_[task] = end;
    state.makespan =
        std::max(state.makespan, end + (write_backs.empty() ? 0 : write_backs.estimate_time(task, memory)));
    if (state.makespan > limit) {
      state.makespan = never;
      return;
    }
  }
}

// Half of the results are the worker of a predecessor or successor.
Worker DelayAnnealer::select_other_worker(const State& state, Task task, Random& random) const {
  const auto predecessors = graph_.predecessors(task);
  const auto successors = graph_.successors(task);
  if (const std::size_t degree = predecessors.size() + successors.size(); degree > 0 && random.below(2) == 0) {
    const std::size_t index = random.below(degree);
    const Worker worker =
        state.workers[index < predecessors.size() ? predecessors[index] : successors[index - predecessors.size()]];
    if (worker != state.workers[task]) {
      return worker;
    }
  }
  const auto candidates = context_.candidates(task);
  const Worker worker = candidates[random.below(candidates.size() - 1)];
  return worker == state.workers[task] ? candidates.back() : worker;
}

// The ancestors or descendants of `task` that it would pass move with it.
void DelayAnnealer::move_in_order(State& state, Task task, std::size_t new_index) {
  const auto move_along = [&](auto first, const auto& last, bool is_later) {
    std::ranges::fill(is_moved_, 0);
    is_moved_[task] = 1;
    moved_tasks_.clear();
    auto output = first;
    for (; first != last; ++first) {
      if (is_moved_[*first] == 0) {
        *output++ = *first;
        continue;
      }
      moved_tasks_.push_back(*first);
      for (const Task relative : is_later ? graph_.successors(*first) : graph_.predecessors(*first)) {
        is_moved_[relative] = 1;
      }
    }
    std::ranges::copy(moved_tasks_, output);
  };
  const auto position = std::ranges::find(state.order, task);
  const auto target = state.order.begin() + static_cast<std::ptrdiff_t>(new_index);
  if (target > position) {
    move_along(position, target + 1, true);
  } else {
    move_along(std::reverse_iterator(position + 1), std::reverse_iterator(target), false);
  }
}

// Moves `task` to `worker`, with a random connected set of the ancestors or descendants, or both, on its old worker.
void DelayAnnealer::move_cluster(State& state, Task task, Worker worker, Random& random) const {
  const std::uint64_t excluded_direction = random.below(3);
  const Worker old_worker = std::exchange(state.workers[task], worker);
  for (std::vector<Task> stack{task}; !stack.empty() && worker != old_worker;) {
    const std::array neighbours{graph_.predecessors(stack.back()), graph_.successors(stack.back())};
    stack.pop_back();
    for (std::size_t direction = 0; direction < neighbours.size(); ++direction) {
      for (const Task neighbour : neighbours[direction]) {
        if (direction != excluded_direction && state.workers[neighbour] == old_worker && random.below(4) != 0) {
          state.workers[neighbour] = worker;
          stack.push_back(neighbour);
        }
      }
    }
  }
}

void DelayAnnealer::mutate_state(State& state, Random& random) {
  enum class Move : std::uint8_t { reorder, reassign, reassign_and_reorder, swap, swap_and_reorder, cluster, segment };
  const std::size_t task_count = state.order.size();
  const std::size_t index = random.below(task_count);
  const Task task = state.order[index];
  const Worker old_worker = state.workers[task];
  const auto move = static_cast<Move>(random.below(std::to_underlying(Move::segment) + 1));
  if (move == Move::reassign || move == Move::reassign_and_reorder) {
    state.workers[task] = select_other_worker(state, task, random);
  } else if (move == Move::swap || move == Move::swap_and_reorder) {
    Task other = task;
    for (int attempt = 0; attempt < 5 && state.workers[other] == old_worker; ++attempt) {
      other = state.order[random.below(task_count)];
    }
    std::swap(state.workers[task], state.workers[other]);
  } else if (move == Move::cluster) {
    move_cluster(state, task, select_other_worker(state, task, random), random);
  } else if (move == Move::segment) { // Two workers exchange their tasks in a range of the order.
    const Worker new_worker = select_other_worker(state, task, random);
    const std::size_t length = random.below(2) == 0 ? task_count : 1 + random.below(task_count / 2);
    for (const Task other : std::span(state.order).subspan(index, std::min(length, task_count - index))) {
      Worker& worker = state.workers[other];
      worker = worker == old_worker ? new_worker : worker == new_worker ? old_worker : worker;
    }
  }
  if (move == Move::reorder || move == Move::reassign_and_reorder || move == Move::swap_and_reorder) {
    move_in_order(state, task, random.below(task_count));
  }
}

// An insertion sort, because the order is nearly sorted. Being stable, it keeps the order topological.
void DelayAnnealer::sort_by_start(State& state) const {
  for (std::size_t end = 1; end < state.order.size(); ++end) {
    for (std::size_t index = end;
         index > 0 && is_clearly_less(state.starts[state.order[index]], state.starts[state.order[index - 1]]);
         --index) {
      std::swap(state.order[index], state.order[index - 1]);
    }
  }
}

Plan DelayAnnealer::improve_plan(const Plan& initial_plan, std::span<const Task> order, std::size_t step_count,
                                 Seconds lower_bound, Random& random) {
  State best{{order.begin(), order.end()}, std::vector<Worker>(order.size()), std::vector<Seconds>(order.size())};
  for (const Worker worker : context_.machine().workers()) {
    for (const Task task : initial_plan[worker]) {
      best.workers[task] = worker;
    }
  }
  evaluate_state(best, never);
  const std::size_t usable_worker_count = model_.get_usable_workers().size();
  const bool has_restricted_tasks =
      std::ranges::any_of(order, [&](Task task) { return context_.candidates(task).size() < usable_worker_count; });
  const auto is_feasible = [&](const State& state) {
    return !has_restricted_tasks ||
           std::ranges::all_of(order, [&](Task task) { return context_.can_run(task, state.workers[task]); });
  };
  // In each cycle, the temperature falls from 30% to 2% of the makespan per task, or to less if the steps are too few
  // to recover from that.
  constexpr std::size_t cycle_count = 3;
  const std::size_t cycle_length = step_count / cycle_count + 1;
  const double cooling_factor = std::pow(0.02 / 0.3, 1 / static_cast<double>(cycle_length));
  const auto task_count = static_cast<double>(order.size());
  const double step_fraction = std::min(1.0, static_cast<double>(step_count) / (20 * task_count * task_count));
  State current;
  State trial;
  Seconds temperature = 0;
  for (std::size_t step = 0; step < step_count && is_clearly_less(lower_bound, best.makespan); ++step) {
    if (step % cycle_length == 0) {
      current = best;
      temperature = 0.3 * std::sqrt(step_fraction) * (best.makespan - model_.get_start_delay()) / task_count;
    }
    temperature *= cooling_factor;
    trial = current;
    mutate_state(trial, random);
    if (!is_feasible(trial)) {
      continue;
    }
    evaluate_state(trial, current.makespan * (1 + relative_tolerance) - temperature * std::log(1 - random.uniform()));
    if (trial.makespan != never) {
      std::swap(current, trial);
      if (random.below(4) == 0) {
        sort_by_start(current);
      }
      if (is_clearly_less(current.makespan, best.makespan)) {
        best = current;
      }
    }
  }
  Plan plan(initial_plan.size());
  for (const Task task : best.order) {
    plan[best.workers[task]].push_back(task);
  }
  return plan;
}

} // namespace schedlab::scout
