#include <schedlab/policy.hpp>
#include <schedlab/usable_workers.hpp>

#include <algorithm>

namespace schedlab {
namespace {

class RandomWorker final : public Policy {
public:
  static constexpr bool needs_whole_graph = false;
  static constexpr Features features = Features::all;
  using Policy::Policy;

  void ready(Task task, Worker /*released_by*/) override {
    constexpr Seconds min_duration = 1e-300; // Keeps the speed of a zero-length task finite.
    const auto workers = available_workers_.list_candidates(task);
    double total_speed = 0;
    cumulative_speeds_.clear();
    for (const Worker worker : workers) {
      cumulative_speeds_.push_back(total_speed += 1 / std::max(min_duration, context().estimate(task, worker)));
    }
    const auto selected = std::ranges::lower_bound(cumulative_speeds_, context().random().uniform() * total_speed);
    queues_[workers[selected - cumulative_speeds_.begin()]].push(task);
  }

  std::optional<Task> next(Worker worker) override {
    return queues_[worker].empty() ? std::nullopt : std::optional(queues_[worker].pop_front());
  }

  void worker_down(Worker /*worker*/) override { reassign_tasks(); }
  void worker_up(Worker /*worker*/) override { reassign_tasks(); }

private:
  void reassign_tasks() {
    for (const Worker worker : available_workers_.update_down_workers()) {
      for (TaskList queue = std::exchange(queues_[worker], {}); !queue.empty();) {
        ready(queue.pop_front(), no_worker);
      }
    }
  }

  AvailableWorkers available_workers_{context()};
  std::vector<TaskList> queues_{machine().workers().size()};
  std::vector<double> cumulative_speeds_;
};

SCHEDLAB_POLICY(RandomWorker, "random",
                "Assigns a ready task to a random worker, with probability proportional to its speed");

} // namespace
} // namespace schedlab
