#pragma once

#include <schedlab/core_allocation.hpp>
#include <schedlab/policy.hpp>

#include <functional>

namespace schedlab {

// By worker: the tasks that it runs, in execution order.
using Plan = std::vector<std::vector<Task>>;

enum class Prefetch : std::uint8_t {
  none,  // Data are transferred when a committed task needs them, and eviction is LRU.
  ahead, // A value is prefetched to its consumers' memories once it exists, and eviction is by next use.
  timed, // Like `ahead`, with duration estimates to predict which worker needs its value first.
};

// Optional predictions from a planner that models links and memories.
struct Forecast {
  struct WriteBack {
    Datum datum; // The datum whose final value is evicted from a device that will not use it again.
    Task task;   // The task whose allocation causes the eviction.
  };
  std::vector<Seconds> starts{};        // Predicted start times by task; they order the prefetches.
  std::vector<WriteBack> write_backs{}; // These write-backs start early, when the links are idle.
};

class PlanDataManager;

// Executes a fixed plan. The run fails unless the plan lists each task once, on a worker that can run it, in an order
// consistent with the dependencies.
//
// Values are prefetched in the order in which a node needs them. The prefetch window of a finite memory is limited to
// its capacity.
class PlanFollower : public Policy {
public:
  PlanFollower(Context& context, Plan plan, Prefetch prefetch = Prefetch::timed, const Forecast& forecast = {});
  ~PlanFollower() override;

  void ready(Task task, Worker released_by) override;
  std::optional<Task> next(Worker worker) override;
  void finished(Task task, Worker worker) override;
  void arrived(Datum datum, Memory memory) override;
  void left(Datum datum, Memory memory) override;
  std::optional<Datum> victim(Memory memory, const Victims& victims) override;

protected:
  // Returns the next planned task of `worker`, ready or not, or no_task if none remains.
  Task upcoming(Worker worker) const {
    return committed_counts_[worker] < plan_[worker].size() ? plan_[worker][committed_counts_[worker]] : no_task;
  }

  // Returns the prefix of the plan that has been committed to each worker.
  Plan committed_plan() const;
  // Replaces the plan. `plan` must begin with committed_plan().
  void follow(Plan plan, const Forecast& forecast = {});

private:
  Prefetch prefetch_;
  Plan plan_;
  std::vector<std::uint32_t> committed_counts_;
  std::vector<bool> is_ready_;
  std::unique_ptr<PlanDataManager> data_manager_;
};

using PlanFunction = Plan (*)(Context&);

// Returns a PlanFollower of the plan, unless the run has one of the Features. Then `make_plan` is called for each job
// when it arrives, or once for a graph without jobs. Its context has only that job's tasks, with ids from 0 and with
// the core counts of `allocation`, and a Planner on that context plans around the earlier plans. The plan lists a task
// with several cores on one of its workers.
std::unique_ptr<Policy> make_static_policy(Context& context, std::function<Plan(Context&)> make_plan,
                                           CoreAllocation allocation);

// Makes a static policy from a planning function: `using Mine = StaticPolicy<plan_mine>;`. SCHEDLAB_POLICY and
// make_policy() create it through make_static_policy(); the constructor supports none of the Features.
template <PlanFunction make_plan, CoreAllocation allocation = CoreAllocation::mcpa>
class StaticPolicy final : public PlanFollower {
public:
  static constexpr Features features = Features::all;

  explicit StaticPolicy(Context& context) : PlanFollower(context, make_plan(context)) {}
  static std::unique_ptr<Policy> make_for_features(Context& context) {
    return make_static_policy(context, make_plan, allocation);
  }
};

} // namespace schedlab
