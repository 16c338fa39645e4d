#include "tuning.hpp"

#include <algorithm>
#include <ranges>

namespace schedlab::scout {
namespace {

template <class Items> auto select_random(const Items& items, Random& random) {
  return *(items.begin() + random.below(items.size()));
}

// Returns the critical path of `schedule`, last task first. Each step goes to the previous task on the same worker if
// that delayed the start, and otherwise to the predecessor that ended last.
std::vector<Task> find_critical_tasks(const ProblemModel& model, const Schedule& schedule) {
  Plan plan(model.get_machine().workers().size());
  append_by_time(plan, schedule.order, schedule.slots);
  std::vector<Task> previous_on_worker(schedule.slots.size(), no_task);
  for (const std::vector<Task>& tasks : plan) {
    for (std::size_t index = 1; index < tasks.size(); ++index) {
      previous_on_worker[tasks[index]] = tasks[index - 1];
    }
  }
  const auto get_end = [&](Task task) { return task == no_task ? -never : schedule.slots[task].end; };
  const auto is_earlier = [](Seconds left, Seconds right) { return is_clearly_less(left, right); };
  std::vector<Task> path;
  for (Task task = *std::ranges::max_element(schedule.order, is_earlier, get_end); task != no_task;) {
    path.push_back(task);
    const auto parents = model.get_graph().predecessors(task);
    const Task parent = parents.empty() ? no_task : *std::ranges::max_element(parents, is_earlier, get_end);
    task = parent == no_task || (previous_on_worker[task] != no_task &&
                                 !is_earlier(get_end(previous_on_worker[task]), schedule.slots[task].start))
               ? previous_on_worker[task]
               : parent;
  }
  return path;
}

// Returns, by task, the latest start that would not delay the end of `schedule`, with each worker's order fixed.
std::vector<Seconds> compute_latest_starts(const ProblemModel& model, const Schedule& schedule) {
  const Machine& machine = model.get_machine();
  std::vector<Seconds> starts(schedule.slots.size());
  std::vector<Seconds> next_starts(machine.workers().size(), schedule.makespan);
  for (const Task task : std::views::reverse(schedule.order)) {
    const Slot& slot = schedule.slots[task];
    Seconds end = next_starts[slot.worker];
    for (const ProblemModel::Edge& edge : model.get_out_edges(task)) {
      const bool is_remote = machine.memory(schedule.slots[edge.to].worker) != machine.memory(slot.worker);
      end = std::min(end, starts[edge.to] - (is_remote ? edge.transfer_time : 0));
    }
    next_starts[slot.worker] = starts[task] = end - (slot.end - slot.start);
  }
  return starts;
}

} // namespace

std::vector<PlannerParameters> make_initial_parameters(const ProblemModel& model) {
  std::vector<PlannerParameters> parameter_sets;
  const auto make_block_parameters = [](double block_capacity_fraction) {
    return PlannerParameters{{.top_level_weight = 1,
                              .block_capacity_fraction = block_capacity_fraction,
                              .block_work_divisor = 0.7,
                              .slack_fraction = 0.5,
                              .inefficiency_weight = 8,
                              .read_transfer_weight = 1,
                              .update_transfer_weight = 2,
                              .block_affinity_weight = 200,
                              .colocation_weight = 1.5}};
  };
  const bool is_capacity_limited = std::ranges::any_of(model.get_devices(), [&](Worker device) {
    return model.is_capacity_limited(model.get_machine().memory(device));
  });
  if (is_capacity_limited) {
    parameter_sets = {make_block_parameters(0.6), make_block_parameters(0.3)};
  }
  parameter_sets.push_back({{.mean_duration_fraction = 0.05,
                             .top_level_weight = 0.3,
                             .slack_fraction = 0.7,
                             .inefficiency_weight = 12,
                             .read_transfer_weight = 2,
                             .update_transfer_weight = 3,
                             .colocation_weight = 1}});
  parameter_sets.push_back({{.mean_duration_fraction = 0.05,
                             .slack_fraction = 0.9,
                             .inefficiency_weight = 8,
                             .read_transfer_weight = 0.3,
                             .update_transfer_weight = 1.5,
                             .colocation_weight = 1}});
  parameter_sets.push_back({{.mean_duration_fraction = 1, .transfer_weight = 1}}); // HEFT's choices.
  parameter_sets.push_back({{.mean_duration_fraction = 0.2,
                             .transfer_weight = 1.5,
                             .inefficiency_weight = 2,
                             .read_transfer_weight = 8,
                             .update_transfer_weight = 8,
                             .colocation_weight = 1}});
  if (!is_capacity_limited && !model.get_devices().empty()) {
    parameter_sets.push_back(make_block_parameters(0.3));
  }
  if (model.has_transfers()) {
    for (const auto& [device_penalty, other_device_penalty] : {std::pair(0.0, 0.0), {0.0, 32.0}, {32.0, 0.0}}) {
      parameter_sets.push_back({{.transfer_weight = 0.1,
                                 .read_transfer_weight = 2,
                                 .update_transfer_weight = 4,
                                 .colocation_weight = 2,
                                 .device_penalty = device_penalty,
                                 .other_device_penalty = other_device_penalty,
                                 .other_node_penalty = 32}});
    }
  }
  return parameter_sets;
}

void mutate_weights(PlannerParameters& parameters, const ProblemModel& model, const Schedule& schedule,
                    Random& random) {
  struct Range {
    double PlannerWeights::* weight;
    double min;
    double max;
  };
  // The weights in general_ranges and penalty_ranges may also be set to 0.
  constexpr std::array general_ranges{Range{&PlannerWeights::mean_duration_fraction, 0.02, 1},
                                      Range{&PlannerWeights::transfer_weight, 0.1, 8},
                                      Range{&PlannerWeights::top_level_weight, 0.1, 4},
                                      Range{&PlannerWeights::slack_fraction, 0.1, 2},
                                      Range{&PlannerWeights::inefficiency_weight, 1, 64},
                                      Range{&PlannerWeights::read_transfer_weight, 0.2, 32},
                                      Range{&PlannerWeights::update_transfer_weight, 0.2, 64},
                                      Range{&PlannerWeights::colocation_weight, 0.2, 8},
                                      Range{&PlannerWeights::dfs_position_weight, 0.1, 64},
                                      Range{&PlannerWeights::previous_placement_weight, 0.2, 16}};
  constexpr std::array penalty_ranges{Range{&PlannerWeights::device_penalty, 0.1, 64},
                                      Range{&PlannerWeights::other_device_penalty, 0.1, 64},
                                      Range{&PlannerWeights::other_node_penalty, 0.1, 64}};
  constexpr std::array block_ranges{Range{&PlannerWeights::block_capacity_fraction, 0.1, 0.8},
                                    Range{&PlannerWeights::block_work_divisor, 0.25, 6},
                                    Range{&PlannerWeights::block_affinity_weight, 2, 500}};
  const bool uses_previous_placement = model.has_transfers() && random.below(3) == 0;
  if (uses_previous_placement) {
    parameters.previous_memories.clear();
    for (const Slot& slot : schedule.slots) {
      parameters.previous_memories.push_back(slot.worker == no_worker ? Memory{0}
                                                                      : model.get_machine().memory(slot.worker));
    }
    parameters.previous_placement_weight = parameters.previous_placement_weight == 0
                                               ? 0.5 * std::pow(16, random.uniform())
                                               : parameters.previous_placement_weight;
  }
  for (std::uint64_t count = (uses_previous_placement ? 0 : 1) + random.below(3); count > 0; --count) {
    const bool is_general = parameters.block_capacity_fraction == 0 || random.below(2) == 0;
    const bool has_penalties =
        parameters.device_penalty + parameters.other_device_penalty + parameters.other_node_penalty > 0;
    const auto [member, min, max] = !is_general                                 ? select_random(block_ranges, random)
                                    : random.below(has_penalties ? 3 : 16) == 0 ? select_random(penalty_ranges, random)
                                                                                : select_random(general_ranges, random);
    double& weight = parameters.*member;
    if (weight != 0 && random.below(4) != 0) {
      weight = std::clamp(weight * std::pow(max / min, random.uniform(-0.25, 0.25)), min, max);
    } else if (weight != 0 && is_general && random.below(3) == 0) {
      weight = 0;
    } else {
      weight = min * std::pow(max / min, random.uniform());
    }
  }
}

void mutate_tasks(PlannerParameters& parameters, const ProblemModel& model, const Schedule& schedule, Random& random) {
  parameters.rank_offsets.resize(schedule.slots.size());
  parameters.pinned_workers.resize(schedule.slots.size(), no_worker);
  const std::vector<Task> critical = find_critical_tasks(model, schedule);
  // Measured from the end of the first critical task, so that a long initial task does not set the size of the moves.
  const Seconds span = schedule.makespan - (critical.size() > 1 ? schedule.slots[critical.back()].end : 0);
  const auto can_run = [&](Task task, Worker worker) {
    return std::ranges::any_of(model.get_sites(task), [&](const ProblemModel::Site& site) {
      return std::ranges::binary_search(site.workers, worker);
    });
  };
  for (std::uint64_t count = 1 + random.below(2); count > 0; --count) {
    const bool is_critical = random.below(4) != 0;
    const Task task = select_random(is_critical ? critical : schedule.order, random);
    const Slot& slot = schedule.slots[task];
    const Seconds time_radius = span * std::pow(1.0 / static_cast<double>(critical.size()), random.uniform(0.2, 1.2));
    const std::uint64_t move = random.below(parameters.start_times.empty() ? 4 : 8);
    if (move < 2) {
      parameters.rank_offsets[task] += random.below(is_critical ? 4 : 2) == 0 ? -time_radius : time_radius;
      parameters.pinned_workers[task] = move == 0 ? no_worker : parameters.pinned_workers[task];
    } else if (move == 2) {
      parameters.pinned_workers[task] = select_random(select_random(model.get_sites(task), random).workers, random);
    } else if (move == 3) { // Moves the task to the worker of a predecessor or successor.
      const auto neighbours =
          random.below(2) == 0 ? model.get_graph().predecessors(task) : model.get_graph().successors(task);
      const Worker worker = neighbours.empty() ? no_worker : schedule.slots[select_random(neighbours, random)].worker;
      parameters.pinned_workers[task] = can_run(task, worker) ? worker : no_worker;
    } else if (move < 6) { // Swaps workers with a task that starts at a similar time.
      Task other = task;
      for (int attempt = 0; attempt < 64 && (schedule.slots[other].worker == slot.worker ||
                                             std::abs(schedule.slots[other].start - slot.start) > time_radius);
           ++attempt) {
        other = select_random(schedule.order, random);
      }
      if (can_run(task, schedule.slots[other].worker) && can_run(other, slot.worker)) {
        parameters.pinned_workers[task] = schedule.slots[other].worker;
        parameters.pinned_workers[other] = slot.worker;
      }
    } else { // Unpins all tasks that start at a similar time, or also those that start later.
      for (const Task other : schedule.order) {
        const Seconds time_difference = schedule.slots[other].start - slot.start;
        parameters.pinned_workers[other] =
            time_difference > -time_radius && (move == 6 || time_difference < time_radius)
                ? no_worker
                : parameters.pinned_workers[other];
      }
      parameters.rank_offsets[task] += time_radius;
    }
  }
}

PlannerParameters pin_to_schedule(PlannerParameters parameters, const Schedule& schedule) {
  parameters.rank_offsets.clear();
  parameters.pinned_workers.clear();
  parameters.start_times.clear();
  for (const Slot& slot : schedule.slots) {
    parameters.pinned_workers.push_back(slot.worker);
    parameters.start_times.push_back(slot.start);
  }
  return parameters;
}

PlannerParameters mutate_schedule(const PlannerParameters& parameters, const ProblemModel& model,
                                  const Schedule& schedule, Random& random) {
  PlannerParameters mutated = pin_to_schedule(parameters, schedule);
  const std::uint64_t move = random.below(6);
  if (move < 2) {
    mutate_tasks(mutated, model, schedule, random);
    return mutated;
  }
  // Tasks with slack move later in the order, so that critical ones get the workers and links first.
  const std::vector<Seconds> latest_starts = compute_latest_starts(model, schedule);
  const double fraction = random.uniform();
  for (const Task task : schedule.order) {
    mutated.start_times[task] = std::lerp(mutated.start_times[task], latest_starts[task], fraction);
  }
  if (move > 2) { // All tasks from some time on are placed again.
    const Seconds first_start = move == 3 ? 0 : schedule.slots[select_random(schedule.order, random)].start;
    for (const Task task : schedule.order) {
      if (!is_clearly_less(schedule.slots[task].start, first_start)) {
        mutated.pinned_workers[task] = no_worker;
      }
    }
    mutate_weights(mutated, model, schedule, random);
  }
  return mutated;
}

TuningResult tune_parameters(const ProblemModel& model, ListScheduler& scheduler, Random& random,
                             const std::vector<PlannerParameters>& initial_parameters, double max_effort) {
  const std::size_t max_pass_count = 40 + 2 * model.get_graph().tasks().size();
  const double initial_effort = scheduler.get_effort();
  TuningResult best;
  std::size_t pass_count = 0;
  const auto should_continue = [&] {
    return pass_count == 0 ||
           (pass_count < max_pass_count &&
            (scheduler.get_effort() - initial_effort) * (1 + 1 / static_cast<double>(pass_count)) < max_effort &&
            !best.schedule.order.empty() &&
            is_clearly_less(model.get_start_delay() + model.get_total_work() * 1.001, best.schedule.makespan));
  };
  const auto try_parameters = [&](PlannerParameters parameters) {
    Schedule schedule = scheduler.make_schedule(parameters, best.schedule.makespan * (1 + 1e-9));
    const bool is_better = pass_count++ == 0 || schedule.is_better_than(best.schedule);
    if (is_better) {
      best = {std::move(parameters), std::move(schedule)};
    }
    return is_better;
  };
  // A large machine makes each pass expensive, but is also where the choice of parameters matters most.
  constexpr std::size_t min_placement_budget = 100'000;
  for (const PlannerParameters& parameters : initial_parameters) {
    if (should_continue() || (pass_count + 1) * model.get_graph().tasks().size() <= min_placement_budget) {
      try_parameters(parameters);
    }
  }
  // Single tasks are mutated once mutating the weights no longer improves the schedule.
  constexpr int max_failure_count = 60;
  for (int failure_count = 0; failure_count < max_failure_count && should_continue();) {
    PlannerParameters parameters = best.parameters;
    mutate_weights(parameters, model, best.schedule, random);
    failure_count = try_parameters(std::move(parameters)) ? 0 : failure_count + 1;
  }
  while (should_continue()) {
    PlannerParameters parameters = best.parameters;
    mutate_tasks(parameters, model, best.schedule, random);
    try_parameters(std::move(parameters));
  }
  return best;
}

} // namespace schedlab::scout
