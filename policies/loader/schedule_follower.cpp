#include "policies/loader/schedule_follower.hpp"

namespace schedlab {
namespace {

class ScheduleFollower final : public Policy {
public:
  ScheduleFollower(Context& context, Plan plan, bool prefetches)
      : Policy(context), plan_(std::move(plan)), prefetches_(prefetches), committed_counts_(plan_.size()) {
    for (const Worker worker : machine().workers()) {
      for (const Task task : plan_[worker]) {
        tasks_.resize(std::max<std::size_t>(tasks_.size(), task + 1));
        tasks_[task].workers.push_back(worker);
      }
    }
    if (!has_features(context.get_features(), Features::jobs)) {
      plan_transfers(graph().tasks());
    }
  }

  void job_arrived(Job job) override { plan_transfers(graph().get_tasks(job)); }
  void ready(Task /*task*/, Worker /*released_by*/) override {}

  // The engine holds a committed task until all its workers are idle.
  std::optional<Task> next(Worker worker) override {
    const Task task = get_next_task(worker);
    if (task >= graph().tasks().size() || context().state(task) != TaskState::ready) {
      return std::nullopt;
    }
    const std::vector<Worker>& workers = tasks_[task].workers;
    if (!std::ranges::all_of(workers, [&](Worker other) { return get_next_task(other) == task; })) {
      return std::nullopt;
    }
    for (const Worker other : workers) {
      ++committed_counts_[other];
      if (graph().get_demand(task).max_cores > 1) {
        context().add_worker(task, other);
      }
    }
    return task;
  }

  void finished(Task task, Worker /*worker*/) override {
    for (const auto& [datum, memory] : tasks_[task].outputs) {
      context().prefetch(datum, memory);
    }
  }

private:
  struct TaskEntry {
    std::vector<Worker> workers;
    std::vector<std::pair<Datum, Memory>> outputs; // The values that it writes, with the memory of each reader.
  };

  Task get_next_task(Worker worker) const {
    return committed_counts_[worker] < plan_[worker].size() ? plan_[worker][committed_counts_[worker]] : no_task;
  }

  void plan_transfers(IdRange<Task> tasks) {
    if (!prefetches_) {
      return;
    }
    writers_.resize(graph().data().size(), no_task);
    for (const Task task : tasks) {
      const Memory memory = machine().memory(tasks_[task].workers.front());
      for (const auto [datum, mode] : graph().accesses(task)) {
        if (needs_value(mode) && writers_[datum] == no_task) {
          context().prefetch(datum, memory);
        } else if (needs_value(mode)) {
          tasks_[writers_[datum]].outputs.emplace_back(datum, memory);
        }
      }
      for (const auto [datum, mode] : graph().accesses(task)) {
        writers_[datum] = changes_value(mode) ? task : writers_[datum];
      }
    }
  }

  Plan plan_;
  bool prefetches_;
  std::vector<std::size_t> committed_counts_; // By worker.
  std::vector<TaskEntry> tasks_;
  std::vector<Task> writers_; // By datum: the last of the tasks so far that writes it.
};

} // namespace

std::unique_ptr<Policy> make_schedule_follower(Context& context, Plan plan, bool prefetches) {
  return std::make_unique<ScheduleFollower>(context, std::move(plan), prefetches);
}

} // namespace schedlab
