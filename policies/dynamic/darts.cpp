#include <schedlab/policy.hpp>
#include <schedlab/tolerance.hpp>

#include <algorithm>

namespace schedlab {
namespace {

// Gonthier, Marchal and Thibault, 2022: a GPU selects a datum to load, and plans the tasks that miss only that datum.
class Darts final : public Policy {
public:
  static constexpr Features features = Features::all;

  explicit Darts(Context& context) : Policy(context) {
    std::ranges::copy_if(machine().workers(), std::back_inserter(gpus_),
                         [&](Worker worker) { return machine().kind(worker) == WorkerKind::cuda; });
    add_tasks(graph().tasks());
  }

  void job_arrived(Job job) override { add_tasks(graph().get_tasks(job)); }

  // A task whose inputs are all on one GPU is planned on that GPU immediately.
  void ready(Task task, Worker /*released_by*/) override {
    if (has_finished_[task]) { // Its output was lost.
      has_finished_[task] = false;
      add_to_input_counts(remaining_reads_, task, 1);
    }
    Worker best = no_worker;
    for (const Worker gpu : gpus_) {
      const InputCounts inputs = classify_inputs(task, gpu);
      if (inputs.present_count > 0 && inputs.missing_count == 0 && context().can_run(task, gpu) &&
          context().is_up(gpu) && (best == no_worker || planned_[gpu].size() < planned_[best].size())) {
        best = gpu;
      }
    }
    best == no_worker ? ready_queue_.push(task, context().priority(task)) : plan_task(task, best);
  }

  std::optional<Task> next(Worker worker) override {
    if (machine().kind(worker) == WorkerKind::cpu) {
      return ready_queue_.pop_runnable_on(worker);
    }
    while (planned_[worker].size() < depth_ && ready_queue_.peek_runnable_on(worker)) {
      plan_next_tasks(worker);
    }
    return planned_[worker].empty() ? std::nullopt : std::optional(planned_[worker].pop_front());
  }

  void finished(Task task, Worker worker) override {
    has_finished_[task] = true;
    add_to_input_counts(remaining_reads_, task, -1);
    remove_planned_uses(task, worker);
  }

  void aborted(Task task, Worker worker) override { remove_planned_uses(task, worker); }

  void worker_down(Worker worker) override {
    while (!planned_[worker].empty()) {
      const Task task = planned_[worker].pop_front();
      remove_planned_uses(task, worker);
      ready_queue_.push(task, context().priority(task));
    }
  }

  // Selects the datum with the fewest planned uses; ties go to one with no remaining reads, then to the least recently
  // used.
  std::optional<Datum> victim(Memory memory, const Victims& victims) override {
    const auto get_victim_key = [&](Datum datum) {
      return std::pair(planned_uses_[memory][datum], remaining_reads_[datum] > 0);
    };
    Datum best = victims.first();
    std::size_t visited_count = 0;
    for (Datum datum = best; datum != no_datum && get_victim_key(best).second && visited_count++ < window_;
         datum = victims.after(datum)) {
      best = get_victim_key(datum) < get_victim_key(best) ? datum : best;
    }
    if (get_victim_key(best).first == 0) {
      return best;
    }
    if (victims.for_prefetch()) {
      return std::nullopt;
    }
    best = find_last_needed_victim(memory, victims).value_or(best);
    sift_planned_tasks(memory, [&](Task task) {
      const bool uses_victim = std::ranges::count(graph().accesses(task), best, &Access::datum) > 0;
      if (uses_victim) {
        add_to_input_counts(planned_uses_[memory], task, -1);
        ready_queue_.push(task, context().priority(task));
      }
      return uses_victim;
    });
    return best;
  }

private:
  struct InputCounts {
    int present_count = 0; // Includes the inputs of planned tasks.
    int missing_count = 0;
    Datum last_missing = no_datum;
  };

  void add_tasks(IdRange<Task> tasks) {
    const std::size_t datum_count = graph().data().size();
    has_finished_.resize(graph().tasks().size());
    remaining_reads_.resize(datum_count);
    enabled_work_.resize(datum_count);
    for (const Worker gpu : gpus_) {
      planned_uses_[machine().memory(gpu)].resize(datum_count);
    }
    for (const Task task : tasks) {
      add_to_input_counts(remaining_reads_, task, 1);
    }
  }

  void remove_planned_uses(Task task, Worker worker) {
    if (machine().kind(worker) == WorkerKind::cuda) {
      add_to_input_counts(planned_uses_[machine().memory(worker)], task, -1);
    }
  }

  InputCounts classify_inputs(Task task, Worker gpu) const {
    const Memory memory = machine().memory(gpu);
    InputCounts inputs;
    for (const auto [datum, mode] : graph().accesses(task)) {
      if (needs_value(mode) && datum != inputs.last_missing) {
        const bool is_present = planned_uses_[memory][datum] > 0 || context().expects(memory, datum);
        ++(is_present ? inputs.present_count : inputs.missing_count);
        inputs.last_missing = is_present ? inputs.last_missing : datum;
      }
    }
    return inputs;
  }

  void add_to_input_counts(std::vector<int>& counts, Task task, int increment) const {
    for (const auto [datum, mode] : graph().accesses(task)) {
      counts[datum] += needs_value(mode) ? increment : 0;
    }
  }

  void plan_task(Task task, Worker gpu) {
    planned_[gpu].push(task);
    add_to_input_counts(planned_uses_[machine().memory(gpu)], task, 1);
    context().prefetch(task, gpu);
  }

  // Plans the tasks whose only missing input is the datum that enables the most work per byte. If no task misses
  // exactly one input, plans the first task with the fewest missing inputs.
  void plan_next_tasks(Worker gpu) {
    Task fallback_task = no_task;
    int min_missing_count = std::numeric_limits<int>::max();
    std::size_t visited_count = 0;
    tasks_missing_one_input_.clear();
    ready_queue_.sift_runnable_on(
        gpu, classify_inputs(ready_queue_.peek_runnable_on(gpu).value(), gpu).missing_count == 0 ? 1 : window_,
        [&](Task task) {
          const InputCounts inputs = classify_inputs(task, gpu);
          fallback_task = inputs.missing_count < min_missing_count ? task : fallback_task;
          min_missing_count = std::min(min_missing_count, inputs.missing_count);
          if (inputs.missing_count == 1) {
            tasks_missing_one_input_.emplace_back(task, inputs.last_missing);
            enabled_work_[inputs.last_missing] += context().estimate(task, gpu);
          }
          ++visited_count;
          return false;
        });
    const auto best = std::ranges::max_element(
        tasks_missing_one_input_, [](double left, double right) { return is_clearly_less(left, right); },
        [&](const auto& entry) {
          return enabled_work_[entry.second] / static_cast<double>(graph()[entry.second].bytes + 1);
        });
    selected_tasks_.assign(min_missing_count == 1 ? 0 : 1, fallback_task);
    for (const auto& [task, datum] : tasks_missing_one_input_) {
      enabled_work_[datum] = 0;
      if (min_missing_count == 1 && datum == best->second) {
        selected_tasks_.push_back(task);
      }
    }
    std::size_t removed_count = 0;
    ready_queue_.sift_runnable_on(gpu, visited_count, [&](Task task) {
      const bool is_selected = removed_count < selected_tasks_.size() && task == selected_tasks_[removed_count];
      removed_count += is_selected ? 1 : 0;
      return is_selected;
    });
    for (const Task task : selected_tasks_) {
      plan_task(task, gpu);
    }
  }

  template <class Predicate> void sift_planned_tasks(Memory memory, Predicate should_remove) {
    for (const Worker gpu : gpus_) {
      planned_[gpu].sift(machine().memory(gpu) == memory ? window_ : 0, should_remove);
    }
  }

  std::optional<Datum> find_last_needed_victim(Memory memory, const Victims& victims) {
    std::vector<Datum> needed;
    sift_planned_tasks(memory, [&](Task task) {
      for (const auto [datum, mode] : graph().accesses(task)) {
        if (needs_value(mode) && victims.contains(datum) && std::ranges::count(needed, datum) == 0) {
          needed.push_back(datum);
        }
      }
      return false;
    });
    return needed.empty() ? std::nullopt : std::optional(needed.back());
  }

  std::size_t window_ = context().options().integer("window", 1, no_index);
  std::size_t depth_ = context().options().integer("depth", 1, no_index);
  TaskQueue ready_queue_{context()};
  std::vector<Worker> gpus_;
  std::vector<TaskList> planned_{machine().workers().size()};
  std::vector<std::vector<int>> planned_uses_{machine().memories().size()}; // By memory and datum.
  std::vector<int> remaining_reads_;                                        // By datum.
  std::vector<Seconds> enabled_work_;                                       // By datum.
  std::vector<bool> has_finished_;                                          // By task.
  std::vector<std::pair<Task, Datum>> tasks_missing_one_input_;
  std::vector<Task> selected_tasks_;
};

SCHEDLAB_POLICY(
    Darts, "darts",
    "A GPU loads the datum that enables the most work per byte, and evicts the one with the fewest planned uses",
    {"depth", "4", "tasks that a GPU keeps planned and prefetched"},
    {"window", "1024", "ready tasks (by priority) and eviction candidates that one decision examines"});

} // namespace
} // namespace schedlab
