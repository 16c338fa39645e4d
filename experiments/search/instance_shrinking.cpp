#include "experiments/search/instance_shrinking.hpp"

namespace schedlab {
namespace {

class InstanceShrinker {
public:
  InstanceShrinker(ScoredInstance start, const InstanceSpace& space, double min_ratio,
                   const RatioFunction& compute_ratio)
      : current_(start), space_(space), min_ratio_(min_ratio), compute_ratio_(compute_ratio) {}

  ScoredInstance run() {
    do {
      while (remove_best_task() || remove_any_worker() || remove_edges()) {
      }
    } while (simplify_values());
    return current_;
  }

private:
  bool try_instance(const Instance& instance, double min_ratio) {
    const double ratio = compute_ratio_(instance);
    if (ratio >= min_ratio) {
      current_ = {instance, ratio};
    }
    return ratio >= min_ratio;
  }

  bool remove_best_task() {
    const ScoredInstance trial = remove_least_relevant_task(current_.instance, compute_ratio_);
    if (trial.ratio >= min_ratio_) {
      current_ = trial;
    }
    return trial.ratio >= min_ratio_;
  }

  bool remove_any_worker() {
    const std::size_t worker_count = current_.instance.worker_count;
    for (std::size_t worker = 0; worker_count > space_.min_worker_count && worker < worker_count; ++worker) {
      if (try_instance(remove_worker(current_.instance, worker), min_ratio_)) {
        return true;
      }
    }
    return false;
  }

  bool remove_edges() {
    bool is_removed = false;
    for (std::size_t task = 0; task < current_.instance.task_count; ++task) {
      for (std::size_t earlier = 0; earlier < task; ++earlier) {
        Instance trial = current_.instance;
        if (std::exchange(trial.delays[task][earlier], Instance::no_edge) != Instance::no_edge) {
          is_removed |= try_instance(trial, current_.ratio);
        }
      }
    }
    return is_removed;
  }

  // Replaces the value that `select` returns with the first simpler one that does not reduce the ratio.
  bool simplify_value(const std::function<int&(Instance&)>& select, int min_value, int max_value) {
    const int value = select(current_.instance);
    for (const int simpler : {min_value, max_value, value / 10 * 10, (value + 9) / 10 * 10}) {
      if (simpler == value || value < min_value) {
        return false;
      }
      Instance trial = current_.instance;
      select(trial) = simpler;
      if (simpler >= min_value && simpler <= max_value && try_instance(trial, current_.ratio)) {
        return true;
      }
    }
    return false;
  }

  bool simplify_values() {
    bool is_changed = false;
    for (std::size_t task = 0; task < current_.instance.task_count; ++task) {
      for (std::size_t column = 0; column < current_.instance.get_column_count(); ++column) {
        is_changed |=
            simplify_value([&](Instance& trial) -> int& { return trial.costs[task][column]; }, 1, space_.max_cost);
      }
      for (std::size_t earlier = 0; earlier < task; ++earlier) {
        is_changed |=
            simplify_value([&](Instance& trial) -> int& { return trial.delays[task][earlier]; }, 0, space_.max_delay);
      }
    }
    return is_changed;
  }

  ScoredInstance current_;
  const InstanceSpace& space_;
  double min_ratio_;
  const RatioFunction& compute_ratio_;
};

} // namespace

ScoredInstance remove_least_relevant_task(const Instance& instance, const RatioFunction& compute_ratio) {
  ScoredInstance best{};
  for (std::size_t task = 0; instance.task_count > 1 && task < instance.task_count; ++task) {
    for (const bool bridges_edges : {true, false}) {
      const Instance trial = remove_task(instance, task, bridges_edges);
      if (const double ratio = compute_ratio(trial); ratio > best.ratio) {
        best = {trial, ratio};
      }
    }
  }
  return best;
}

ScoredInstance shrink_instance(ScoredInstance start, const InstanceSpace& space, double min_ratio,
                               const RatioFunction& compute_ratio) {
  return InstanceShrinker(start, space, min_ratio, compute_ratio).run();
}

} // namespace schedlab
