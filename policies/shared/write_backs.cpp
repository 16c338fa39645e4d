#include <schedlab/usable_workers.hpp>
#include <schedlab/write_backs.hpp>

#include <algorithm>

namespace schedlab {

WriteBacks::WriteBacks(const Context& context) : context_(context) { add_arrived_tasks(); }

void WriteBacks::add_arrived_tasks() {
  if (!context_.includes_write_back() || context_.machine().memories().size() == 1) {
    return;
  }
  const Graph& graph = context_.graph();
  const IdRange<Task> tasks(final_outputs_.get_row_count(), graph.tasks().size());
  last_writers_.resize(graph.data().size(), no_task);
  for (const Task task : tasks) {
    for (const auto [datum, mode] : graph.accesses(task)) {
      last_writers_[datum] = changes_value(mode) ? task : last_writers_[datum];
    }
  }
  for (const Task task : tasks) {
    for (const Access& access : graph.accesses(task)) {
      if (last_writers_[access.datum] == task) {
        last_writers_[access.datum] = no_task; // A task may list a datum twice.
        final_outputs_.append_value(access.datum);
      }
    }
    final_outputs_.close_row();
  }
  descendant_times_.resize(graph.tasks().size());
  for (std::size_t task = graph.tasks().size(); task-- > *tasks.begin();) {
    const Seconds level = descendant_times_[task] + estimate_min_duration(context_, Task(task));
    for (const Task predecessor : graph.predecessors(Task(task))) {
      descendant_times_[predecessor] = std::max(descendant_times_[predecessor], level);
    }
  }
}

Memory WriteBacks::get_destination(Datum datum) const {
  const Memory home = context_.graph()[datum].home;
  return home == no_memory ? Memory{0} : context_.machine().ram(home);
}

Seconds WriteBacks::estimate_time(Task task, Memory memory) const {
  Seconds total = 0;
  for (const Datum datum : get_final_outputs(task)) {
    const Seconds time = context_.transfer_estimate(datum, memory, get_destination(datum));
    total = context_.machine().network == Network::ideal ? std::max(total, time) : total + time;
  }
  return total;
}

Seconds WriteBacks::estimate_mean_time(Task task) const {
  if (get_final_outputs(task).empty()) {
    return 0;
  }
  Seconds total = 0;
  double worker_count = 0;
  for (const Worker worker : context_.candidates(task)) {
    if (const Seconds time = estimate_time(task, context_.machine().memory(worker)); time != never) {
      total += time;
      ++worker_count;
    }
  }
  return total / std::max(1.0, worker_count);
}

Seconds WriteBacks::compute_delay(Task task, Memory memory) const {
  return std::max(0.0, estimate_time(task, memory) - descendant_times_[task]);
}

} // namespace schedlab
