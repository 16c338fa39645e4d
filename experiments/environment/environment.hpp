#pragma once

#include "experiments/environment/action_policy.hpp"
#include "experiments/runner/sweep.hpp"

namespace schedlab {

class InputCache;

// docs/python.md defines the rewards.
enum class Reward : std::uint8_t { elapsed_time, idle_time, makespan, mean_flow_time, energy };

// Episodes of reinforcement learning: each is one simulation, stepped by the actions of an ActionPolicy.
class Environment {
public:
  // `sweep` has one machine and one value of each setting. An episode's seed selects one of its workloads. Throws an
  // InputError if an input is invalid, or a setting or key can have no effect.
  Environment(Sweep sweep, std::size_t candidate_limit, Reward reward);
  // Repeats the episode's actions on a new simulation, which shares the inputs.
  Environment(const Environment& other);
  Environment& operator=(const Environment&) = delete;
  ~Environment();

  // Starts the run that has this seed on the command line.
  void reset(std::uint64_t seed);
  // Returns the reward. An illegal action throws an InputError, and changes nothing.
  double step(std::int64_t action);

  bool has_episode() const { return episode_ != nullptr; }
  bool is_done() const { return is_done_; }
  // Throws an InputError unless a decision is open.
  void require_decision() const;
  std::size_t get_action_count() const { return candidate_limit_ + 1; }
  std::size_t get_worker_count() const { return worker_count_; }
  // Whether clones can run concurrently, each always on the same thread.
  bool supports_threads() const { return !uses_platform_file_; }

  // The remaining members require has_episode().
  ActionPolicy& get_policy() const { return *policy_; }
  Seconds get_makespan() const;
  std::uint64_t get_seed() const { return run_spec_.settings.seed; }
  const Input& get_workload() const { return run_spec_.workload; }
  const std::vector<std::int64_t>& get_actions() const { return actions_; }

private:
  struct Episode;

  const Costs& load_instance(std::uint64_t seed);
  void advance_to_decision();
  // Returns the sum of the episode's rewards so far.
  double compute_return() const;

  std::vector<Input> workloads_;
  RunSpec run_spec_;
  std::size_t candidate_limit_;
  Reward reward_;
  std::size_t worker_count_ = 0;
  bool reads_files_ = false;
  bool uses_platform_file_ = false;
  std::shared_ptr<InputCache> inputs_; // Shared with clones, until either loads another instance.
  std::unique_ptr<Episode> episode_;
  ActionPolicy* policy_ = nullptr;
  std::vector<std::int64_t> actions_;
  bool is_done_ = false;
  Seconds reward_unit_ = 1;
  double return_ = 0;
};

} // namespace schedlab
