#include "support/scripted.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

namespace schedlab::test {
namespace {

class RandomActionPolicy final : public Policy {
public:
  using Policy::Policy;

  void ready(Task task, Worker /*released_by*/) override {
    ready_tasks_.push_back(task);
    perform_random_action();
  }
  void finished(Task /*task*/, Worker /*worker*/) override { perform_random_action(); }
  void arrived(Datum datum, Memory memory) override { check_replica_event(datum, memory, true); }
  void left(Datum datum, Memory memory) override { check_replica_event(datum, memory, false); }

  std::optional<Task> next(Worker worker) override {
    perform_random_action();
    if (sample_index(8) == 0) {
      context().wake_at(context().now() + static_cast<double>(sample_index(3)));
      return std::nullopt;
    }
    if (ready_tasks_.empty()) {
      return std::nullopt;
    }
    std::swap(ready_tasks_[sample_index(ready_tasks_.size())], ready_tasks_.front());
    const auto task =
        std::ranges::find_if(ready_tasks_, [&](Task ready_task) { return context().can_run(ready_task, worker); });
    if (task == ready_tasks_.end()) {
      return std::nullopt;
    }
    const Task selected_task = *task;
    ready_tasks_.erase(task);
    select_random_cores(selected_task, worker);
    return selected_task;
  }

  std::optional<Datum> victim(Memory /*memory*/, const Victims& victims) override {
    Datum datum = victims.first();
    while (victims.after(datum) != no_datum && sample_index(3) != 0) {
      datum = victims.after(datum);
    }
    return victims.for_prefetch() && sample_index(4) == 0 ? std::nullopt : std::optional(datum);
  }

private:
  std::size_t sample_index(std::size_t count) const { return context().random().below(count); }

  // Leaves the choice to the engine in some cases, and otherwise may name workers that are busy.
  void select_random_cores(Task task, Worker worker) {
    const TaskDemand& demand = graph().get_demand(task);
    if (demand.max_cores == 1 || sample_index(3) == 0) {
      return;
    }
    const auto core_count =
        static_cast<std::uint32_t>(demand.min_cores + sample_index(demand.max_cores - demand.min_cores + 1));
    if (context().estimate_on_cores(task, worker, core_count) == never) {
      return;
    }
    context().set_core_count(task, core_count);
    const auto other = Worker(sample_index(machine().workers().size()));
    if (core_count > 1 && other != worker && machine().memory(other) == machine().memory(worker) &&
        context().is_up(other)) {
      context().add_worker(task, other);
    }
  }

  void perform_random_action() {
    if (machine().has_pstates() && context().can_set_pstate() && sample_index(4) == 0) {
      const auto memory = Memory(sample_index(machine().memories().size()));
      if (const std::size_t pstate_count = machine()[memory].pstates.size(); pstate_count > 0) {
        context().set_pstate(memory, static_cast<std::uint32_t>(sample_index(pstate_count)));
      }
    }
    if (graph().data().size() > 0 && sample_index(2) == 0) {
      context().prefetch(Datum(sample_index(graph().data().size())), Memory(sample_index(machine().memories().size())));
    }
    const auto committed = context().committed(Worker(sample_index(machine().workers().size())));
    if (!committed.empty() && sample_index(6) == 0) {
      const Task task = committed[sample_index(committed.size())];
      if (context().take_back(task)) {
        ready_tasks_.push_back(task);
      }
    }
  }

  void check_replica_event(Datum datum, Memory memory, bool is_present) {
    const auto [entry, added] = present_.try_emplace({datum, memory}, graph()[datum].home == memory);
    if (std::exchange(entry->second, is_present) == is_present) {
      throw std::logic_error("duplicate arrived() or left() notification");
    }
  }

  std::vector<Task> ready_tasks_;
  std::map<std::pair<Datum, Memory>, bool> present_;
};

} // namespace

PolicyChoice make_random_action_policy() {
  return {.name = "random_actions", .make = &make_policy<RandomActionPolicy>, .features = Features::all};
}

} // namespace schedlab::test
