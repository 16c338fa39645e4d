#include "account_queue.hpp"

#include <schedlab/usable_workers.hpp>

namespace schedlab {
namespace {

// Each job is an account, whose key is the core-seconds of its tasks that have yet to start.
class ShortestRemainingWork final : public Policy {
public:
  static constexpr Features features = Features::all;
  using Policy::Policy;

  void job_arrived(Job job) override {
    has_started_.resize(graph().tasks().size());
    for (const Task task : graph().get_tasks(job)) {
      add_work(task, 1);
    }
  }

  void ready(Task task, Worker /*released_by*/) override {
    if (graph().has_jobs() && has_started_[task]) { // The task runs again after a failure.
      add_work(task, 1);
    }
    queue_.push(task, graph().has_jobs() ? graph().get_job(task) : 0U);
  }

  std::optional<Task> next(Worker worker) override {
    const auto task = queue_.pop_runnable_on(worker);
    if (task && graph().has_jobs()) {
      has_started_[*task] = true;
      add_work(*task, -1);
    }
    return task;
  }

private:
  void add_work(Task task, double sign) {
    const Job job = graph().get_job(task);
    const Seconds work = estimate_min_duration(context(), task) * graph().get_demand(task).min_cores;
    queue_.set_key(job, queue_.get_key(job) + sign * work);
  }

  AccountQueue queue_{context()};
  std::vector<bool> has_started_;
};

SCHEDLAB_POLICY(ShortestRemainingWork, "srw",
                "Shortest remaining work: serves the job with the fewest core-seconds left to start");

} // namespace
} // namespace schedlab
