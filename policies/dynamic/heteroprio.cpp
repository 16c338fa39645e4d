#include <schedlab/graph_builder.hpp>
#include <schedlab/policy.hpp>
#include <schedlab/tolerance.hpp>
#include <schedlab/usable_workers.hpp>

#include <algorithm>
#include <bit>
#include <tuple>

namespace schedlab {
namespace {

// Beaumont, Eyraud-Dubois and Kumar, 2017. The paper aborts a task that a slow worker runs too long. A kernel cannot
// be aborted here, so a slow worker declines such a task beforehand.
class HeteroPrio final : public Policy {
public:
  static constexpr Features features = Features::all;

  explicit HeteroPrio(Context& context) : Policy(context) { add_tasks(graph().tasks()); }

  void job_arrived(Job job) override { add_tasks(graph().get_tasks(job)); }

  void ready(Task task, Worker /*released_by*/) override {
    if (std::exchange(tasks_[task].has_finished, false)) { // Its output was lost.
      remaining_work_ += tasks_[task].machine_work;
    }
    queue_.push(task, tasks_[task].rank);
    get_backlog(task) += tasks_[task].preferred_kind_work;
  }

  std::optional<Task> next(Worker worker) override {
    const bool is_gpu = machine().kind(worker) == WorkerKind::cuda;
    const auto task = is_gpu ? queue_.peek_runnable_on(worker) : queue_.peek_last_runnable_on(worker);
    if (!task || (tasks_[*task].prefers_gpu != is_gpu && would_delay_end(*task, worker)) ||
        has_faster_idle_worker(*task, worker)) {
      return std::nullopt;
    }
    get_backlog(*task) -= tasks_[*task].preferred_kind_work;
    return is_gpu ? queue_.pop_runnable_on(worker) : queue_.pop_last_runnable_on(worker);
  }

  void finished(Task task, Worker worker) override {
    tasks_[task].has_finished = true;
    remaining_work_ -= tasks_[task].machine_work;
    if (has_both_kinds_ && context().committed(worker).empty() && !queue_.peek_runnable_on(worker)) {
      take_back_task_for(worker);
    }
  }

private:
  struct TaskProfile {
    double rank = 0;
    Seconds min_duration = 0;
    Seconds preferred_kind_work = 0; // The duration if the task were divided among the workers of its preferred kind.
    Seconds machine_work = 0;        // The duration if the task were divided among all workers.
    bool prefers_gpu = false;
    bool has_finished = false;
    Seconds level = 0; // The longest path from the task's start to an exit, with minimum durations.
  };

  void add_tasks(IdRange<Task> tasks) {
    const Task first = *tasks.begin();
    tasks_.resize(first + tasks.size());
    std::vector<double> accelerations(tasks.size());
    std::ranges::transform(tasks, accelerations.begin(), [&](Task task) { return profile_task(task); });
    merge_ties(accelerations);
    std::vector<std::tuple<double, double, double, Task>> order; // From the queue's CPU end to its GPU end.
    order.reserve(tasks.size());
    for (const Task task : tasks) {
      const double sign = tasks_[task].prefers_gpu ? 1 : -1;
      order.emplace_back(accelerations[task - first], sign * context().priority(task),
                         -sign * static_cast<double>(task), task);
    }
    std::ranges::sort(order);
    for (std::size_t index = 0; index < order.size(); ++index) {
      TaskProfile& profile = tasks_[std::get<Task>(order[index])];
      const auto position = static_cast<double>(index);
      // Among equal accelerations, an earlier job is closer to the end of the faster kind of worker.
      const double job_offset =
          profile.prefers_gpu ? static_cast<double>(max_tasks - tasks_.size()) : static_cast<double>(first);
      profile.rank = graph().has_jobs()
                         ? quantize_acceleration(std::get<0>(order[index])) * max_tasks + job_offset + position
                         : position;
    }
    for (std::size_t task = tasks_.size(); task-- > first;) {
      for (const Task successor : graph().successors(Task(task))) {
        tasks_[task].level = std::max(tasks_[task].level, tasks_[successor].level);
      }
      tasks_[task].level += tasks_[task].min_duration;
    }
  }

  // Returns an integer below 2^27 that grows with `acceleration`, to about six digits. Its product with max_tasks is
  // exact in a double.
  static double quantize_acceleration(double acceleration) {
    return (std::bit_cast<std::uint32_t>(static_cast<float>(acceleration)) + 8U) >> 4U;
  }

  // Fills the task's entry of tasks_, and returns its acceleration factor: minimal CPU duration / minimal GPU duration.
  double profile_task(Task task) {
    std::array<Seconds, 2> best{never, never};
    std::array<double, 2> rate{};
    for (const Worker worker : context().candidates(task)) {
      const std::size_t kind = machine().kind(worker) == WorkerKind::cuda ? 1 : 0;
      const Seconds duration = context().estimate(task, worker);
      best[kind] = std::min(best[kind], duration);
      rate[kind] += 1 / duration;
    }
    const double core_count = graph().get_demand(task).min_cores;
    const double acceleration = best[0] == best[1] ? 1 : best[0] / best[1];
    const std::size_t preferred_kind = is_clearly_less(best[1], best[0]) ? 1 : 0;
    tasks_[task] = {0, best[preferred_kind], core_count / rate[preferred_kind], core_count / (rate[0] + rate[1]),
                    preferred_kind == 1};
    remaining_work_ += tasks_[task].machine_work;
    return acceleration;
  }

  bool has_usable_worker(WorkerKind kind) const {
    return std::ranges::any_of(find_usable_workers(context()),
                               [&](Worker worker) { return machine().kind(worker) == kind; });
  }

  Seconds& get_backlog(Task task) { return backlogs_[tasks_[task].prefers_gpu ? 1 : 0]; }

  // Returns when a worker of the task's preferred kind could start it, after its committed tasks and its share of the
  // other ready tasks that prefer that kind.
  Seconds estimate_preferred_start(Task task) {
    Seconds earliest = never;
    Seconds total = 0;
    double worker_count = 0;
    for (const Worker worker : context().candidates(task)) {
      if ((machine().kind(worker) == WorkerKind::cuda) == tasks_[task].prefers_gpu && context().is_up(worker)) {
        const Seconds busy_until = context().busy_until(worker);
        earliest = std::min(earliest, busy_until);
        total += busy_until;
        ++worker_count;
      }
    }
    if (worker_count == 0) {
      return never;
    }
    const Seconds other_work = std::max(0.0, get_backlog(task) - tasks_[task].preferred_kind_work);
    return std::min(earliest + other_work * worker_count, total / worker_count + other_work);
  }

  // Returns whether the preferred kind would finish `task` sooner than `slow_worker`, and the task's longest path from
  // `slow_worker` would end after the remaining work.
  bool would_delay_end(Task task, Worker slow_worker) {
    const Seconds end = context().busy_until(slow_worker) + context().estimate(task, slow_worker);
    const Seconds min_duration = tasks_[task].min_duration;
    return is_clearly_less(context().now() + remaining_work_, end + tasks_[task].level - min_duration) &&
           is_clearly_less(estimate_preferred_start(task) + min_duration, end);
  }

  // Returns whether `worker` is busy and an idle worker would finish `task` sooner. The paper assigns only to idle
  // workers, whereas a worker with a lookahead above 1 is offered tasks while it is busy.
  bool has_faster_idle_worker(Task task, Worker worker) const {
    if (!has_both_kinds_ || context().committed(worker).empty()) {
      return false;
    }
    const Seconds end = context().busy_until(worker) + context().estimate(task, worker);
    return std::ranges::any_of(context().candidates(task), [&](Worker other) {
      return context().committed(other).empty() && context().is_up(other) &&
             is_clearly_less(context().now() + context().estimate(task, other), end);
    });
  }

  void take_back_task_for(Worker idle_worker) {
    Task best = no_task;
    for (const Worker other : machine().workers()) {
      if (machine().kind(other) == machine().kind(idle_worker)) {
        continue;
      }
      Seconds end = context().now();
      for (const Task task : context().committed(other)) {
        end = std::min(end + context().estimate(task, other), context().busy_until(other));
        if (context().state(task) == TaskState::committed &&
            is_clearly_less(context().now() + context().estimate(task, idle_worker), end) &&
            (best == no_task || context().priority(task) > context().priority(best))) {
          best = task;
        }
      }
    }
    if (best != no_task && context().take_back(best)) {
      ready(best, no_worker);
    }
  }

  std::vector<TaskProfile> tasks_;
  TaskQueue queue_{context()};
  std::array<Seconds, 2> backlogs_{};
  Seconds remaining_work_ = 0;
  bool has_both_kinds_ = has_usable_worker(WorkerKind::cpu) && has_usable_worker(WorkerKind::cuda);
};

SCHEDLAB_POLICY(HeteroPrio, "heteroprio", "GPUs take the most accelerated ready tasks, and CPUs the least");

} // namespace
} // namespace schedlab
