#include "experiments/search/instance_search.hpp"

#include "experiments/runner/optimum/optimum.hpp"
#include "experiments/search/interrupt_guard.hpp"
#include "policies/loader/load_policy.hpp"
#include "policies/loader/optimal_policy.hpp"
#include "policies/loader/schedule_file.hpp"
#include "sched/machine/catalogue.hpp"
#include "sched/support/child_call.hpp"
#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>

namespace schedlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstanceSchedule, makespan, slots)

namespace {

// What a child process shares with its parent, which can thus read the instance on which the child has died.
struct JobState {
  Instance current;
  ScoredInstance best;
  std::size_t instance_count = 0;
  bool is_complete = true; // False if the deadline has stopped the job.
};

class SharedJobStates {
public:
  explicit SharedJobStates(std::size_t count)
      : byte_count_(count * sizeof(JobState)),
        address_(::mmap(nullptr, byte_count_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (address_ == MAP_FAILED) {
      throw std::bad_alloc();
    }
  }
  SharedJobStates(const SharedJobStates&) = delete;
  SharedJobStates& operator=(const SharedJobStates&) = delete;
  ~SharedJobStates() { ::munmap(address_, byte_count_); }

  JobState& operator[](std::size_t job) const { return static_cast<JobState*>(address_)[job]; }

private:
  std::size_t byte_count_;
  void* address_;
};

struct InstanceFailure : RunError {
  InstanceFailure(const std::string& message, const Instance& failed_instance)
      : RunError(message), instance(failed_instance) {}
  Instance instance;
};

// An instance as the engine needs it.
class InstanceProblem {
public:
  explicit InstanceProblem(const Instance& instance)
      : workload_(make_instance_workload(instance)), machine_(load_machine({"textbook", {}}, workload_.graph)),
        costs_(workload_.graph, machine_) {}

  InstanceSchedule run_policy(const Spec& spec, const PolicyChoice& policy, bool keeps_slots) const {
    Problem problem{workload_.graph, machine_, costs_, policy, {}, keeps_slots};
    if (is_optimal_policy(spec)) {
      problem.policy = solve_optimum(spec, {"textbook", {}}, problem).policy;
    }
    const Record record = simulate(problem);
    if (!record.failure.empty()) {
      throw RunError(record.failure);
    }
    InstanceSchedule schedule{record.makespan};
    schedule.slots.reserve(record.tasks.size());
    for (const TaskRecord& task : record.tasks) {
      schedule.slots.emplace_back(+task.worker, task.start, task.end);
    }
    return schedule;
  }

private:
  Workload workload_;
  Machine machine_;
  Costs costs_;
};

// A job runs thousands of simulations in one process. Its result is then confirmed with a process for each run, as
// `schedlab run` has. If the two differ, a policy keeps state between runs, and all later runs are isolated.
class InstanceSearch {
public:
  explicit InstanceSearch(const InstanceSearchSpec& spec)
      : spec_(spec), policies_{load_policy(spec.policies[0]), load_policy(spec.policies[1])},
        states_(spec.limits.job_count) {}

  InstanceSearchOutcome run() {
    try {
      anneal_instances();
      outcome_.unshrunk = best_;
      shrink_best_instance();
      outcome_.instance = best_.instance;
      outcome_.schedules = run_isolated_policies(best_.instance);
    } catch (const InstanceFailure& failure) {
      return {.instance = failure.instance, .failure = failure.what()};
    }
    if (outcome_.schedules[0].makespan / outcome_.schedules[1].makespan != best_.ratio) {
      outcome_.is_repeatable = false;
      outcome_.notes.emplace_back("two runs of a policy on one instance have different makespans, so `schedlab run` "
                                  "may not reproduce the ratio");
    }
    return outcome_;
  }

private:
  Seconds get_elapsed_time() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  }

  std::array<InstanceSchedule, 2> run_isolated_policies(const Instance& instance) const {
    const InstanceProblem problem(instance);
    const auto run_policy = [&](std::size_t index) {
      const auto outcome = call_in_child(
          [&] { return problem.run_policy(spec_.policies[index], policies_[index], true); }, spec_.run_timeout);
      using Termination = ChildOutcome::Termination;
      if (!outcome.has_reply() && outcome.termination != Termination::input_error) {
        throw InstanceFailure(
            fmt::format("the run of policy {} {}{}{}", spec_.policies[index].text(),
                        outcome.termination == Termination::threw ? "failed: " : "", outcome.text,
                        outcome.termination == Termination::timed_out ? "; --time-limit raises it" : ""),
            instance);
      }
      return outcome.get_reply();
    };
    return {run_policy(0), run_policy(1)};
  }

  double compute_isolated_ratio(const Instance& instance) const {
    const auto [policy, baseline] = run_isolated_policies(instance);
    return policy.makespan / baseline.makespan;
  }

  // Must be called in a job's process. After `deadline`, it clears state.is_complete and returns 0.
  double compute_ratio(const Instance& instance, Seconds deadline, JobState& state) const {
    state.is_complete = get_elapsed_time() < deadline;
    if (!state.is_complete) {
      return 0;
    }
    state.current = instance;
    ++state.instance_count;
    if (isolates_runs_) {
      return compute_isolated_ratio(instance);
    }
    ::alarm(static_cast<unsigned>(std::ceil(std::min(2 * spec_.run_timeout, 1e9))));
    const InstanceProblem problem(instance);
    return problem.run_policy(spec_.policies[0], policies_[0], false).makespan /
           problem.run_policy(spec_.policies[1], policies_[1], false).makespan;
  }

  // Calls `work` for each job in a child process. Returns false if the jobs must be repeated with isolated runs.
  bool try_jobs(std::size_t job_count, const std::function<void(std::size_t, JobState&)>& work) {
    std::vector<ChildOutcome> outcomes(job_count);
    const auto run_job = [&](std::size_t job) {
      std::signal(SIGALRM, SIG_DFL);
      work(job, states_[job] = {});
      return std::string();
    };
    run_in_children(job_count, spec_.limits.job_count, never, run_job,
                    [&](std::size_t job, ChildOutcome outcome) { outcomes[job] = std::move(outcome); });
    for (std::size_t job = 0; job < job_count; ++job) {
      const JobState& state = states_[job];
      if (outcomes[job].termination != ChildOutcome::Termination::returned) {
        run_isolated_policies(state.current); // It throws if the failure recurs.
        if (isolates_runs_) {
          throw InstanceFailure(outcomes[job].text + " (a second run on the same instance did not fail)",
                                state.current);
        }
        return false;
      }
      if (!isolates_runs_ && state.best.ratio > 0 && compute_isolated_ratio(state.best.instance) != state.best.ratio) {
        return false;
      }
    }
    return true;
  }

  void run_jobs(std::size_t job_count, const std::function<void(std::size_t, JobState&)>& work) {
    while (!try_jobs(job_count, work)) {
      isolates_runs_ = true;
      outcome_.notes.emplace_back("a policy's run depends on earlier runs in its process, so each run has a process of "
                                  "its own, which is slower");
    }
  }

  // Starts from a random instance if the ratio of `current` is 0.
  ScoredInstance anneal_instance(ScoredInstance current, const InstanceSpace& space, std::size_t step_count,
                                 Seconds deadline, Random random, JobState& state) const {
    // The temperature is a relative change of the ratio. No single value suits every pair, so each job draws its own.
    const double initial_temperature = 0.2 * std::pow(0.03, random.uniform());
    ScoredInstance best = current;
    for (std::size_t step = 0; step < step_count && state.is_complete; ++step) {
      Instance trial = current.ratio > 0 ? current.instance : make_random_instance(space, random);
      // Several mutations at once cross the plateau on which both policies make the same schedule.
      do {
        mutate_instance(trial, space, random);
      } while (random.below(current.ratio > 1 ? 3 : 10) >= 2);
      const double ratio = compute_ratio(trial, deadline, state);
      const double temperature =
          initial_temperature * (1 - static_cast<double>(step) / static_cast<double>(step_count));
      if (ratio >= current.ratio * std::pow(1 - random.uniform(), temperature)) {
        current = {trial, ratio};
      }
      if (ratio >= best.ratio) {
        best = {trial, ratio};
      }
    }
    return best;
  }

  // Rounds grow, so that a slow policy completes some.
  std::size_t get_round_step_count() const {
    constexpr double initial_step_count = 10;
    constexpr double max_step_count = 5000;
    return static_cast<std::size_t>(std::min(max_step_count, initial_step_count * std::pow(1.25, outcome_.rounds)));
  }
  std::size_t get_shrink_step_count() const { return get_round_step_count() / 4; }

  // Half of the jobs start from the best instance, and half from a random one. An incomplete round is discarded, so
  // that the number of rounds determines the result.
  void run_round(Seconds deadline) {
    const Random random = Random(spec_.seed).stream(outcome_.rounds);
    const std::size_t job_count = spec_.limits.job_count;
    run_jobs(job_count, [&](std::size_t job, JobState& state) {
      const bool restarts = (job + outcome_.rounds) % 2 == 0;
      state.best = anneal_instance(restarts ? ScoredInstance{} : best_, spec_.space, get_round_step_count(), deadline,
                                   random.stream(job), state);
    });
    const std::span<const JobState> states(&states_[0], job_count);
    if (!std::ranges::all_of(states, &JobState::is_complete)) {
      return;
    }
    for (const JobState& state : states) {
      best_ = state.best.ratio >= best_.ratio ? state.best : best_;
      outcome_.instance_count += state.instance_count;
    }
    ++outcome_.rounds;
  }

  // Leaves the estimated time of shrinking, up to a third of the budget.
  Seconds get_annealing_deadline() const {
    const auto shrink_instance_count = static_cast<double>(1000 + 6 * get_shrink_step_count());
    const Seconds time_per_instance = get_elapsed_time() * spec_.limits.job_count /
                                      static_cast<double>(std::max<std::size_t>(1, outcome_.instance_count));
    return spec_.limits.budget - std::min(spec_.limits.budget / 3, 0.1 + shrink_instance_count * time_per_instance);
  }

  void anneal_instances() {
    run_round(never); // The search needs one instance.
    InterruptGuard interrupts;
    try {
      while (outcome_.rounds < spec_.limits.rounds && get_elapsed_time() < get_annealing_deadline() &&
             interrupts.get_signal() == 0) {
        run_round(get_annealing_deadline());
      }
    } catch (const RunError&) {
      if (interrupts.get_signal() == 0) {
        throw;
      }
    }
    interrupts.ignore_signals();
    outcome_.interrupt_signal = interrupts.get_signal();
  }

  void shrink_best_instance() {
    constexpr Seconds min_shrink_time = 1;
    const Seconds deadline =
        std::max(outcome_.interrupt_signal == 0 ? spec_.limits.budget : 0, get_elapsed_time() + min_shrink_time);
    const double min_ratio = best_.ratio - spec_.shrink_tolerance * std::max(0.0, best_.ratio - 1);
    run_jobs(1, [&](std::size_t, JobState& state) {
      const auto get_ratio = [&](const Instance& instance) { return compute_ratio(instance, deadline, state); };
      InstanceSpace space = spec_.space;
      // If no task can be removed as the instance is, annealing without one may recover the ratio.
      for (ScoredInstance trial = best_; trial.ratio >= min_ratio;) {
        state.best = shrink_instance(trial, space, min_ratio, get_ratio);
        if (state.best.instance.task_count <= 2) {
          return;
        }
        space.max_task_count = state.best.instance.task_count - 1;
        trial = anneal_instance(remove_least_relevant_task(state.best.instance, get_ratio), space,
                                get_shrink_step_count(), deadline, Random(spec_.seed), state);
      }
    });
    best_ = states_[0].best;
    if (!states_[0].is_complete) {
      outcome_.is_repeatable = false;
      outcome_.notes.emplace_back("the budget ended during shrinking, so the instance may not be minimal");
    }
  }

  const InstanceSearchSpec& spec_;
  std::array<PolicyChoice, 2> policies_;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now(); // After compiling plugins.
  SharedJobStates states_;
  bool isolates_runs_ = false;
  ScoredInstance best_;
  InstanceSearchOutcome outcome_;
};

} // namespace

InstanceSearchOutcome search_worst_instance(const InstanceSearchSpec& spec) {
  for (const Spec& policy : spec.policies) {
    if (is_schedule_file(policy.name)) {
      throw InputError(fmt::format("{} is a schedule of one workload, so it cannot run other instances", policy.name));
    }
  }
  return InstanceSearch(spec).run();
}

} // namespace schedlab
