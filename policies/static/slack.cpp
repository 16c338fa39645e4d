#include <schedlab/planner.hpp>
#include <schedlab/tolerance.hpp>

#include <algorithm>
#include <map>

namespace schedlab {
namespace {

// A plan with its times. Paths follow the dependencies and the order of the tasks on each worker.
struct TimedPlan {
  Plan plan;
  std::vector<Slot> slots;
  std::vector<Seconds> tails; // By task: the longest path from its start to the end of the run.
  Seconds makespan = 0;
  Joules energy = 0; // Above the idle energy, of the tasks that have a power estimate.
};

std::optional<Joules> estimate_energy(const Context& context, Task task, Worker worker) {
  const std::optional<Watts> power = context.estimate_power(task, worker);
  return power ? std::optional(*power * context.estimate(task, worker)) : std::nullopt;
}

// Returns the slot of least energy that ends by `latest_end`, or else the slot that ends first.
Slot find_cheapest_slot(const Context& context, const Planner& planner, Task task, Seconds latest_end) {
  Slot best_slot = planner.earliest_finish(task);
  std::optional<Joules> min_energy =
      latest_end > best_slot.end ? estimate_energy(context, task, best_slot.worker) : std::nullopt;
  for (const Worker worker : min_energy ? context.candidates(task) : std::span<const Worker>()) {
    if (const auto energy = estimate_energy(context, task, worker); energy && energy < min_energy) {
      if (const Slot slot = planner.slot_on(task, worker); slot.end <= latest_end) {
        best_slot = slot;
        min_energy = energy;
      }
    }
  }
  return best_slot;
}

// Places the tasks of `order` in turn. With no `latest_ends`, this is HEFT.
TimedPlan make_timed_plan(const Context& context, std::vector<Task> order, std::span<const Seconds> latest_ends) {
  const Machine& machine = context.machine();
  Planner planner(context);
  TimedPlan result{.slots = std::vector<Slot>(order.size()), .tails = std::vector<Seconds>(order.size())};
  for (const Task task : order) {
    result.slots[task] = find_cheapest_slot(context, planner, task, latest_ends.empty() ? 0 : latest_ends[task]);
    planner.place(task, result.slots[task]);
    result.energy += estimate_energy(context, task, result.slots[task].worker).value_or(0);
  }
  result.plan = planner.plan();
  std::ranges::stable_sort(order, {}, [&](Task task) { return std::pair(planner[task].start, planner[task].end); });
  std::ranges::reverse(order);
  std::vector<Seconds> worker_tails(machine.workers().size());
  for (const Task task : order) {
    const auto [worker, start, end] = result.slots[task];
    const Seconds write_back_time = planner.flow().get_write_backs().estimate_delay(task, machine.memory(worker));
    Seconds tail = std::max(worker_tails[worker], write_back_time);
    for (const Dataflow::Edge& edge : planner.flow().out_of(task)) {
      const Memory target = machine.memory(result.slots[edge.to].worker);
      tail = std::max(tail, planner.flow().cost(edge, machine.memory(worker), target) + result.tails[edge.to]);
    }
    result.tails[task] = end - start + tail;
    worker_tails[worker] = result.tails[task];
    result.makespan = std::max(result.makespan, end + write_back_time);
  }
  return result;
}

struct SlackPlan {
  TimedPlan timed;
  Seconds deadline;
};

// Spends a fraction of each task's slack in HEFT's plan on a worker that needs less energy. The moved tasks delay
// others, so several fractions are tried, and the plan of least energy that meets the deadline is kept.
SlackPlan plan_with_slack(const Context& context) {
  const Dataflow flow(context);
  const std::vector<Task> order = priority_order(flow, upward_ranks(flow, mean_costs(context)));
  const TimedPlan heft = make_timed_plan(context, order, {});
  SlackPlan result{heft, heft.makespan * (1 + context.options().number("extension", 0, 1000))};
  for (const double fraction : heft.energy > 0 ? std::vector{0.25, 0.5, 1.0} : std::vector<double>()) {
    std::vector<Seconds> latest_ends(order.size());
    for (const Task task : order) {
      const Slot& slot = heft.slots[task];
      latest_ends[task] = slot.end + fraction * (result.deadline - slot.start - heft.tails[task]);
    }
    if (TimedPlan candidate = make_timed_plan(context, order, latest_ends);
        candidate.makespan <= result.deadline * (1 + relative_tolerance) && candidate.energy < result.timed.energy) {
      result.timed = std::move(candidate);
    }
  }
  return result;
}

// Returns the pstate that does the work of `busy_count` cores with the least energy, at `min_speed_factor` or faster.
// With no busy core, it is the pstate of least power.
std::uint32_t select_pstate(const MemoryInfo& host, std::size_t busy_count, double min_speed_factor) {
  // Slower pstates are Batsim's sleep states, which take a time to enter and to leave that is not modelled.
  constexpr double min_running_speed_factor = 0.01;
  const auto find_cheapest_pstate = [&](double min_factor, const auto& get_cost) {
    std::uint32_t best_pstate = host.initial_pstate;
    for (std::uint32_t pstate = 0; pstate < host.pstates.size(); ++pstate) {
      if (host.pstates[pstate].speed_factor >= std::max(min_factor, min_running_speed_factor) &&
          get_cost(host.pstates[pstate]) < get_cost(host.pstates[best_pstate])) {
        best_pstate = pstate;
      }
    }
    return best_pstate;
  };
  const auto get_idle_power = [](const PowerState& state) { return state.wattage.value().idle; };
  const std::uint32_t idle_pstate = find_cheapest_pstate(0, get_idle_power);
  if (busy_count == 0) {
    return idle_pstate;
  }
  const double load = std::min(1.0, static_cast<double>(busy_count) / host.core_count);
  return find_cheapest_pstate(min_speed_factor, [&](const PowerState& state) {
    const HostWattage& wattage = state.wattage.value();
    const Watts power = wattage.epsilon + load * (wattage.all_cores - wattage.epsilon);
    return (power - get_idle_power(host.pstates[idle_pstate])) / state.speed_factor;
  });
}

// Slack reclamation: each task may be slowed by the factor by which its whole path to the
// end of the run could be, so later tasks keep their share of the slack.
class Slack final : public PlanFollower {
public:
  static constexpr Features features = Features::release_times;

  explicit Slack(Context& context) : Slack(context, plan_with_slack(context)) {}

  std::optional<Task> next(Worker worker) override {
    const std::optional<Task> task = PlanFollower::next(worker);
    if (task && controls_pstate(worker)) {
      const Memory host = machine().memory(worker);
      Seconds start = context().busy_until(worker);
      for (const Dataflow::Edge& edge : flow_.into(*task)) {
        const bool is_initial = edge.from == no_task;
        const Memory source =
            is_initial ? graph()[flow_.data(edge).front()].home : machine().memory(plan_.timed.slots[edge.from].worker);
        start = std::max(start, (is_initial ? 0 : ends_[edge.from]) + flow_.cost(edge, source, host));
      }
      const Seconds remaining_time = (plan_.deadline - start) * (1 + relative_tolerance);
      const Seconds tail = plan_.timed.tails[*task];
      min_speed_factors_[host][*task] = tail < remaining_time ? tail / remaining_time : 1;
      update_pstate(host);
    }
    return task;
  }

  void finished(Task task, Worker worker) override {
    PlanFollower::finished(task, worker);
    ends_[task] = context().now();
    if (controls_pstate(worker)) {
      min_speed_factors_[machine().memory(worker)].erase(task);
      update_pstate(machine().memory(worker));
    }
  }

private:
  Slack(Context& context, SlackPlan plan)
      : PlanFollower(context, plan.timed.plan), plan_(std::move(plan)), flow_(context), ends_(graph().tasks().size()),
        min_speed_factors_(machine().memories().size()) {
    for (const Worker worker : machine().workers()) {
      if (controls_pstate(worker)) {
        update_pstate(machine().memory(worker));
      }
    }
  }

  bool controls_pstate(Worker worker) const {
    return machine().kind(worker) == WorkerKind::cpu && machine()[machine().memory(worker)].has_wattages() &&
           context().can_set_pstate();
  }

  void update_pstate(Memory host) {
    double min_speed_factor = 0;
    for (const auto& [task, factor] : min_speed_factors_[host]) {
      min_speed_factor = std::max(min_speed_factor, factor);
    }
    const std::uint32_t pstate = select_pstate(machine()[host], min_speed_factors_[host].size(), min_speed_factor);
    if (pstate != context().get_pstate(host)) {
      context().set_pstate(host, pstate);
    }
  }

  SlackPlan plan_;
  Dataflow flow_;
  std::vector<Seconds> ends_;                             // By finished task.
  std::vector<std::map<Task, double>> min_speed_factors_; // By host, for each of its committed tasks.
};

SCHEDLAB_POLICY(Slack, "slack", "Static: HEFT, whose slack is spent on workers and pstates that need less energy",
                {"extension", "0", "fraction by which the makespan may exceed that of HEFT's plan"});

} // namespace
} // namespace schedlab
