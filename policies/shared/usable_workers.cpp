#include <schedlab/usable_workers.hpp>

#include <algorithm>
#include <utility>

namespace schedlab {

std::vector<Worker> find_usable_workers(const Context& context) {
  const std::size_t worker_count = context.machine().workers().size();
  if (context.graph().is_streamed() || context.graph().has_jobs()) { // A later task may use any worker.
    return {context.machine().workers().begin(), context.machine().workers().end()};
  }
  std::vector<bool> is_group_seen(context.group_count());
  std::vector<bool> is_usable(worker_count);
  std::vector<Worker> workers;
  for (const Task task : context.graph().tasks()) {
    if (workers.size() == worker_count) {
      break;
    }
    if (const std::uint32_t group = context.group(task); !is_group_seen[group]) {
      is_group_seen[group] = true;
      for (const Worker worker : context.candidates(task)) {
        if (!is_usable[worker]) {
          is_usable[worker] = true;
          workers.push_back(worker);
        }
      }
    }
  }
  std::ranges::sort(workers);
  return workers;
}

Seconds estimate_min_duration(const Context& context, Task task) {
  Seconds duration = never;
  for (WorkerClass previous_class{no_index}; const Worker worker : context.candidates(task)) {
    if (const WorkerClass worker_class = context.machine().class_of(worker); worker_class != previous_class) {
      previous_class = worker_class;
      duration = std::min(duration, context.estimate(task, worker));
    }
  }
  return duration;
}

std::vector<unsigned> count_devices_by_link(const Context& context) {
  const Machine& machine = context.machine();
  std::vector<bool> is_usable(machine.memories().size());
  for (const Worker worker : find_usable_workers(context)) {
    is_usable[machine.memory(worker)] = true;
  }
  std::vector<unsigned> counts(machine.links.size());
  std::vector<Memory> last_device(counts.size(), no_memory); // A route may cross a link twice.
  for (const Route& route : machine.routes) {
    if (is_usable[route.to] && machine[route.to].host == route.from) {
      for (const std::uint32_t link : route.links) {
        counts[link] += std::exchange(last_device[link], route.to) != route.to ? 1 : 0;
      }
    }
  }
  return counts;
}

const std::vector<Worker>& AvailableWorkers::update_down_workers() {
  down_workers_.clear();
  std::ranges::copy_if(context_.machine().workers(), std::back_inserter(down_workers_),
                       [&](Worker worker) { return !context_.is_up(worker); });
  return down_workers_;
}

std::span<const Worker> AvailableWorkers::filter_candidates(Task task) {
  candidates_.clear();
  std::ranges::copy_if(context_.candidates(task), std::back_inserter(candidates_),
                       [&](Worker worker) { return context_.is_up(worker); });
  return candidates_.empty() ? context_.candidates(task) : candidates_;
}

} // namespace schedlab
