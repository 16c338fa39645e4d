#include "experiments/environment/environment.hpp"

#include "experiments/runner/input_cache.hpp"
#include "experiments/runner/stages/key_usage.hpp"
#include "sched/engine/job_metrics.hpp"
#include "sim/simulator.hpp"

#include <fmt/format.h>

#include <mutex>
#include <numeric>

namespace schedlab {

struct Environment::Episode {
  explicit Episode(Problem owned_problem) : problem(std::move(owned_problem)) {}

  Problem problem;
  DurationModel durations;
  sim::Simulator simulator{problem, durations};
};

Environment::Environment(Sweep sweep, std::size_t candidate_limit, Reward reward)
    : workloads_(sweep.workloads), candidate_limit_(candidate_limit), reward_(reward) {
  constexpr std::size_t max_candidate_limit = 100'000;
  if (candidate_limit == 0 || candidate_limit > max_candidate_limit) {
    throw InputError(fmt::format("candidate_limit ({}) must be from 1 to {}", candidate_limit, max_candidate_limit));
  }
  sweep.policies = {Spec{"environment", {}}};
  const RunList runs(std::move(sweep));
  if (runs.size() != workloads_.size()) {
    throw InputError("an environment takes one machine, and one value of each setting");
  }
  run_spec_ = runs[0];
  KeyUsage usage;
  for (std::size_t index = 0; index < workloads_.size(); ++index) {
    const Costs& costs = load_instance(index);
    const Workload& workload = inputs_->load_workload(run_spec_);
    usage.add_run(run_spec_, compute_problem_traits(run_spec_, workload, costs), &runs.get_sweep());
    reads_files_ |= !list_workload_files(run_spec_.workload.spec).empty() || has_loading_side_effects(run_spec_);
    uses_platform_file_ = costs.get_machine().network == Network::platform;
    worker_count_ = std::max(worker_count_, costs.get_machine().workers().size());
    if (reward == Reward::mean_flow_time && !workload.graph.has_jobs()) {
      throw InputError(fmt::format("reward mean_flow_time needs jobs, and {} has none", run_spec_.workload.label));
    }
    if (reward == Reward::energy && !costs.get_machine().has_power_model()) {
      throw InputError(fmt::format("reward energy needs a power model, and {} has none", run_spec_.machine.label));
    }
  }
  usage.report();
}

Environment::Environment(const Environment& other)
    : workloads_(other.workloads_), run_spec_(other.run_spec_), candidate_limit_(other.candidate_limit_),
      reward_(other.reward_), worker_count_(other.worker_count_), reads_files_(other.reads_files_),
      uses_platform_file_(other.uses_platform_file_), inputs_(other.inputs_) {
  if (other.has_episode()) {
    reset(other.get_seed());
    for (const std::int64_t action : other.actions_) {
      step(action);
    }
  }
}

Environment::~Environment() = default;

const Costs& Environment::load_instance(std::uint64_t seed) {
  if (!inputs_ || (inputs_.use_count() > 1 && seed != get_seed())) {
    inputs_ = std::make_shared<InputCache>();
  }
  run_spec_.settings.seed = seed;
  run_spec_.workload = workloads_[seed % workloads_.size()];
  static std::mutex loader_mutex; // File readers and plugins may have global state.
  const std::unique_lock lock = reads_files_ ? std::unique_lock(loader_mutex) : std::unique_lock<std::mutex>();
  const Costs& costs = inputs_->load_costs(run_spec_, true);
  require_models(run_spec_, costs, true);
  return costs;
}

void Environment::reset(std::uint64_t seed) {
  episode_.reset();
  actions_.clear();
  const Costs& costs = load_instance(seed);
  const auto make_policy = [this](Context& context) {
    auto policy = std::make_unique<ActionPolicy>(context, candidate_limit_);
    policy_ = policy.get();
    return policy;
  };
  episode_ = std::make_unique<Episode>(
      Problem{inputs_->load_workload(run_spec_).graph,
              costs.get_machine(),
              costs,
              {.name = "environment", .make = make_policy, .features = ActionPolicy::features},
              run_spec_.settings,
              false});
  advance_to_decision();
  if (is_done_) {
    episode_.reset();
    throw InputError(fmt::format("{} has no task to schedule", run_spec_.workload.label));
  }
  reward_unit_ = policy_->get_makespan_unit();
  return_ = 0;
}

void Environment::require_decision() const {
  if (!has_episode() || is_done_) {
    throw InputError(has_episode() ? "the episode has ended; call reset()" : "there is no episode; call reset()");
  }
}

double Environment::step(std::int64_t action) {
  require_decision();
  policy_->apply_action(action);
  actions_.push_back(action);
  advance_to_decision();
  const double previous_return = std::exchange(return_, compute_return());
  return return_ - previous_return;
}

// A failed simulation cannot continue, so an exception ends the episode.
void Environment::advance_to_decision() try {
  sim::Simulator& simulator = episode_->simulator;
  Worker worker = actions_.empty() ? simulator.advance_to_offer() : policy_->get_worker();
  for (bool is_decided = !actions_.empty(); worker != no_worker; is_decided = false) {
    if (!is_decided && policy_->open_decision(worker)) {
      break;
    }
    simulator.get_engine().make_offer(worker);
    worker = simulator.advance_to_offer();
  }
  is_done_ = worker == no_worker;
  if (is_done_) {
    policy_->close_decision();
  }
} catch (...) {
  episode_.reset();
  throw;
}

Seconds Environment::get_makespan() const { return episode_->simulator.get_engine().get_record().makespan; }

double Environment::compute_return() const {
  const Engine& engine = episode_->simulator.get_engine();
  const Record& record = engine.get_record();
  const Seconds time = is_done_ ? record.makespan : engine.get_time();
  switch (reward_) {
  case Reward::elapsed_time:
    return -time / reward_unit_;
  case Reward::idle_time:
    return (std::reduce(record.busy.begin(), record.busy.end()) / static_cast<double>(record.busy.size()) - time) /
           reward_unit_;
  case Reward::makespan:
    return is_done_ ? -record.makespan : 0;
  case Reward::mean_flow_time:
    return is_done_ ? -compute_job_metrics(episode_->problem, record).mean_flow_time.value() : 0;
  case Reward::energy:
    return is_done_ ? -record.energy.get_total().value() : 0;
  }
  return 0;
}

} // namespace schedlab
