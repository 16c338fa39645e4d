#include "experiments/search/search.hpp"

#include "experiments/runner/stages/key_usage.hpp"
#include "experiments/search/annealing.hpp"
#include "experiments/search/interrupt_guard.hpp"
#include "sched/bounds/all_bounds.hpp"
#include "sched/bounds/bounds.hpp"
#include "sched/engine/feature_check.hpp"
#include "sched/engine/policy_registry.hpp"
#include "sched/support/child_call.hpp"
#include "sched/support/text.hpp"
#include "sim/simulate.hpp"

#include <fmt/format.h>

#include <sys/time.h>

#include <algorithm>
#include <chrono>

namespace schedlab {
namespace {

// This policy runs if no starting policy has finished before its timeout. It is the fastest of them to simulate.
constexpr const char* fallback_policy = "prio";
// The starting policies and the bound get this much time even from a smaller budget.
constexpr Seconds min_setup_timeout = 1;
// One starting policy, or the bound, may take this fraction of the budget.
constexpr double max_setup_job_fraction = 0.25;

// Makes SIGALRM end the calling process after `timeout`.
void set_process_timeout(Seconds timeout) {
  constexpr Seconds max_timeout = 1e8;
  if (timeout < max_timeout) {
    const auto microseconds = static_cast<std::int64_t>(std::max(1.0, std::ceil(timeout * 1e6)));
    const itimerval timer{.it_interval = {}, .it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    std::signal(SIGALRM, SIG_DFL);
    ::setitimer(ITIMER_REAL, &timer, nullptr);
  }
}

// The search keeps two incumbents: one with unpinned tasks, whose mutations have global effects, and one with pinned
// tasks, whose mutations stay local. In each round, every job anneals from one of them.
class Search {
public:
  Search(const RunSpec& request, const SearchLimits& limits)
      : request_(request), limits_(limits), workload_(load_workload(request.workload.spec, request.settings.seed)),
        machine_(load_run_machine(request, workload_, true)), costs_(workload_.graph, machine_),
        problem_{workload_.graph, machine_, costs_, {}, request.settings} {
    require_models(request, costs_, true);
    if (const Features features = get_required_features(workload_.graph, machine_); features != Features::none) {
      throw InputError(fmt::format("{} on {}: search does not handle {}; compare policies with `schedlab run` instead",
                                   request.workload.label, request.machine.label, describe_features(features)));
    }
    require_effective_keys(request, workload_, costs_);
    if (requires_simgrid(machine_)) {
      preload_simulator();
    }
  }

  SearchOutcome run() {
    run_baselines();
    const Seconds bound = compute_bound();
    Seconds last_report_time = 0;
    while (outcome_.rounds < limits_.rounds && !should_stop(limits_.budget) &&
           get_best_makespan() > bound * (1 + 1e-6)) {
      run_round();
      if (constexpr Seconds period = 5; get_elapsed_time() >= last_report_time + period) {
        last_report_time = get_elapsed_time();
        fmt::print(stderr, "after {:.0f} s: {}, {:.3f} times the bound\n", last_report_time,
                   format_seconds(get_best_makespan()), get_best_makespan() / bound);
      }
    }
    interrupts_.ignore_signals();
    outcome_.interrupt_signal = interrupts_.get_signal();
    const bool is_improved = get_best_candidate().makespan < outcome_.baseline_makespan;
    problem_.policy = is_improved ? make_search_policy(get_best_candidate().parameters)
                                  : choose_builtin_policy(Spec::parse(outcome_.baseline));
    outcome_.result = parse_child_result(
        request_, run_in_child([&] { return format_result_line(run_problem(request_, workload_, problem_)); }, never));
    outcome_.result.lower_bound = std::max(outcome_.result.lower_bound, bound);
    std::ranges::copy(notes_, std::back_inserter(outcome_.result.notes));
    return outcome_;
  }

private:
  Seconds get_elapsed_time() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  }
  const Candidate& get_best_candidate() const { return pinned_.makespan <= unpinned_.makespan ? pinned_ : unpinned_; }
  Seconds get_best_makespan() const { return std::min(get_best_candidate().makespan, outcome_.baseline_makespan); }

  bool should_stop(Seconds deadline) const { return get_elapsed_time() >= deadline || interrupts_.get_signal() != 0; }

  // Runs work(0) to work(count - 1) in child processes, and returns their results by index, so that the order in which
  // they end cannot matter. A result is empty if its job has passed `timeout` or `deadline`, or was interrupted.
  template <class Reply>
  std::vector<std::optional<Reply>> run_jobs(std::size_t count, Seconds timeout, Seconds deadline,
                                             const std::function<Reply(std::size_t)>& work) const {
    std::vector<std::optional<Reply>> results(count);
    if (should_stop(deadline)) {
      return results;
    }
    const auto run_job = [&](std::size_t index) {
      set_process_timeout(deadline - get_elapsed_time());
      return work(index);
    };
    const auto store_result = [&](std::size_t index, const CallOutcome<Reply>& outcome) {
      using Termination = ChildOutcome::Termination;
      if (outcome.termination != Termination::timed_out &&
          (outcome.termination != Termination::died || get_elapsed_time() < deadline)) {
        results[index] = outcome.get_reply("a search process");
      }
    };
    try {
      call_in_children(count, limits_.job_count, timeout, run_job, store_result);
    } catch (const RunError&) {
      if (interrupts_.get_signal() == 0) {
        throw;
      }
    }
    return results;
  }

  template <class Reply>
  std::vector<std::optional<Reply>> run_setup_jobs(std::size_t count, const std::function<Reply(std::size_t)>& work) {
    return run_jobs(count, std::max(min_setup_timeout, max_setup_job_fraction * limits_.budget),
                    std::max(min_setup_timeout, limits_.budget), work);
  }

  // Uses a child process, because the LP solver's BLAS may start threads.
  Seconds compute_bound() {
    const std::optional<Seconds> bound = run_setup_jobs<Seconds>(1, [&](std::size_t) {
      return get_tightest_bound(compute_all_bounds(workload_.graph, machine_, costs_, request_.settings.write_back));
    })[0];
    if (bound) {
      return *bound;
    }
    notes_.emplace_back(
        "the LP bounds did not finish within the search's time limit; `schedlab bound` may give a tighter lower bound");
    return compute_simulation_bounds(problem_).get_tightest_bound();
  }

  // The search needs one schedule, so neither the budget nor a pending signal stops this run.
  void run_fallback_policy() {
    if (interrupts_.get_signal() != 0) {
      interrupts_.ignore_signals();
    }
    outcome_.baseline = fallback_policy;
    const auto run_policy = [&] { return record_policy(problem_, choose_builtin_policy({fallback_policy, {}})); };
    pinned_ = call_in_child(run_policy, never).get_reply("a search process");
  }

  void run_baselines() {
    std::vector<std::string> names{"heft",       "peft",  "cpop", "dmdas", "dmdar",
                                   "heteroprio", "darts", "prio", "lws",   "scout"};
    constexpr std::size_t max_pairs_for_slow_policies = 100'000;
    if (workload_.graph.tasks().size() * machine_.workers().size() <= max_pairs_for_slow_policies) {
      names.insert(names.end(), {"lookahead", "etf", "dls", "minmin", "maxmin", "sufferage"});
    }
    auto results = run_setup_jobs<Candidate>(names.size() + 1, [&](std::size_t index) {
      return index < names.size() ? record_policy(problem_, choose_builtin_policy({names[index], {}}))
                                  : make_tuned_candidate(problem_, Random(request_.settings.seed));
    });
    std::vector<std::string> skipped_names;
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!results[index]) {
        skipped_names.push_back(names[index]);
      } else if (Candidate& candidate = results[index].value(); candidate.makespan < pinned_.makespan) {
        outcome_.baseline = names[index];
        pinned_ = std::move(candidate);
      }
    }
    if (skipped_names.size() == names.size()) {
      run_fallback_policy();
      std::erase(skipped_names, fallback_policy);
    }
    outcome_.baseline_makespan = pinned_.makespan;
    if (results.back().has_value()) {
      unpinned_ = results.back().value();
    }
    outcome_.is_repeatable = skipped_names.empty() && results.back().has_value();
    if (!skipped_names.empty()) {
      notes_.push_back(fmt::format("these starting policies did not finish within the search's time limit: {}",
                                   fmt::join(skipped_names, ", ")));
    }
    static_cast<scout::PlannerWeights&>(pinned_.parameters) = unpinned_.parameters;
    pinned_.makespan = never; // Executing the recorded order as a plan may give a different makespan.
  }

  void run_round() {
    constexpr std::size_t placements_per_round = 200'000;
    const std::size_t step_count =
        std::max<std::size_t>(4, placements_per_round / (workload_.graph.tasks().size() + 100));
    // Rounds without improvement raise the temperature, to escape a local optimum.
    const double temperature_scale = std::clamp(static_cast<double>(stagnant_round_count_) / 4, 1.0, 8.0);
    const Seconds previous_makespan = get_best_makespan();
    const auto is_unpinned = [&](std::size_t job) { return (job + outcome_.rounds) % 2 == 0; };
    const Random random = Random(request_.settings.seed).stream(outcome_.rounds);
    auto results = run_jobs<Candidate>(limits_.job_count, never, limits_.budget, [&](std::size_t job) {
      const bool restarts_from_unpinned =
          !is_unpinned(job) && unpinned_.makespan < std::min(pinned_.makespan, outcome_.baseline_makespan);
      Candidate start = is_unpinned(job)         ? unpinned_
                        : restarts_from_unpinned ? record_policy(problem_, make_search_policy(unpinned_.parameters))
                                                 : pinned_;
      if (restarts_from_unpinned) {
        static_cast<scout::PlannerWeights&>(start.parameters) = unpinned_.parameters;
      }
      return anneal_candidate(problem_, start, step_count, temperature_scale, random.stream(job));
    });
    // An incomplete round is discarded, so that the number of rounds determines the result.
    if (!std::ranges::all_of(results, &std::optional<Candidate>::has_value)) {
      return;
    }
    for (std::size_t job = 0; job < results.size(); ++job) {
      Candidate& incumbent = is_unpinned(job) ? unpinned_ : pinned_;
      if (Candidate& candidate = results[job].value(); candidate.makespan <= incumbent.makespan) {
        incumbent = std::move(candidate);
      }
    }
    stagnant_round_count_ = get_best_makespan() < previous_makespan ? 0 : stagnant_round_count_ + 1;
    ++outcome_.rounds;
    outcome_.schedules += step_count * results.size();
  }

  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  const RunSpec& request_;
  SearchLimits limits_;
  Workload workload_;
  Machine machine_;
  Costs costs_;
  Problem problem_;
  InterruptGuard interrupts_;
  std::vector<std::string> notes_;
  Candidate unpinned_;
  Candidate pinned_;
  SearchOutcome outcome_;
  std::size_t stagnant_round_count_ = 0;
};

} // namespace

SearchOutcome search_best_schedule(const RunSpec& request, const SearchLimits& limits) {
  return Search(request, limits).run();
}

} // namespace schedlab
