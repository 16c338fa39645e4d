#include "experiments/search/instance_space.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <numeric>

namespace schedlab {
namespace {

// Returns the tasks `sources` of `instance`, in that order. An edge that would point backwards is dropped.
Instance select_tasks(const Instance& instance, const std::vector<std::size_t>& sources) {
  Instance result = instance;
  result.task_count = sources.size();
  for (std::size_t task = 0; task < sources.size(); ++task) {
    result.costs[task] = instance.costs[sources[task]];
    for (std::size_t earlier = 0; earlier < task; ++earlier) {
      result.delays[task][earlier] =
          sources[earlier] < sources[task] ? instance.delays[sources[task]][sources[earlier]] : Instance::no_edge;
    }
  }
  return result;
}

std::vector<std::size_t> list_instance_tasks(const Instance& instance) {
  std::vector<std::size_t> tasks(instance.task_count);
  std::iota(tasks.begin(), tasks.end(), 0);
  return tasks;
}

class InstanceMutator {
public:
  InstanceMutator(Instance& instance, const InstanceSpace& space, Random& random)
      : instance_(instance), space_(space), random_(random) {}

  // Returns false if the mutation that it has drawn does not apply to the instance.
  bool try_mutation() {
    const std::size_t task = random_.below(instance_.task_count);
    const std::size_t worker = random_.below(instance_.worker_count);
    const std::uint64_t percentile = random_.below(100);
    if (percentile < 35) {
      return change_value(instance_.costs[task][random_.below(instance_.get_column_count())], 1, space_.max_cost);
    }
    if (percentile < 75) {
      return change_edge(task, random_.below(instance_.task_count), percentile < 55);
    }
    if (percentile < 80) {
      return space_.heterogeneity == Heterogeneity::related &&
             change_value(instance_.slowdowns[worker], 1, InstanceSpace::max_slowdown);
    }
    if (percentile < 85) {
      return swap_with_previous_task(task);
    }
    if (percentile < 92) {
      return add_task(task, random_.below(2) == 0);
    }
    if (percentile < 96 && instance_.task_count > 1) {
      instance_ = remove_task(instance_, task, random_.below(2) == 0);
      return true;
    }
    if (percentile < 98 && instance_.worker_count > space_.min_worker_count) {
      instance_ = remove_worker(instance_, worker);
      return true;
    }
    return percentile >= 98 && add_worker();
  }

  // Inserts a task at the index `task`. It is a copy of the task that was there, or else is random.
  bool add_task(std::size_t task, bool is_copy) {
    if (instance_.task_count == space_.max_task_count) {
      return false;
    }
    std::vector<std::size_t> sources = list_instance_tasks(instance_);
    sources.insert(sources.begin() + static_cast<std::ptrdiff_t>(task), task);
    instance_ = select_tasks(instance_, sources);
    if (is_copy) {
      return true;
    }
    for (std::size_t column = 0; column < instance_.get_column_count(); ++column) {
      instance_.costs[task][column] = draw_value(1, space_.max_cost);
    }
    for (std::size_t other = 0; other < instance_.task_count; ++other) {
      constexpr double mean_new_edge_count = 1.5;
      const bool has_edge = random_.uniform() * static_cast<double>(instance_.task_count) < mean_new_edge_count;
      get_delay(task, other) = has_edge ? draw_value(0, space_.max_delay) : Instance::no_edge;
    }
    return true;
  }

  bool add_worker() {
    if (instance_.worker_count == space_.max_worker_count) {
      return false;
    }
    const std::size_t worker = instance_.worker_count++;
    instance_.slowdowns[worker] =
        space_.heterogeneity == Heterogeneity::related ? draw_value(1, InstanceSpace::max_slowdown) : 1;
    for (std::size_t task = 0; instance_.has_cost_matrix && task < instance_.task_count; ++task) {
      instance_.costs[task][worker] = draw_value(1, space_.max_cost);
    }
    return true;
  }

private:
  int& get_delay(std::size_t task, std::size_t other) {
    return instance_.delays[std::max(task, other)][std::min(task, other)];
  }

  // Worst cases combine extreme values with near ties, so the ends of the range and small values are frequent.
  int draw_value(int min_value, int max_value) {
    const double value_count = max_value - min_value + 1;
    switch (random_.below(4)) {
    case 0:
      return random_.below(2) == 0 ? min_value : max_value;
    case 1:
      return min_value + static_cast<int>(random_.uniform() * value_count);
    default:
      return min_value + static_cast<int>(std::pow(value_count + 1, random_.uniform())) - 1;
    }
  }

  bool change_value(int& value, int min_value, int max_value) {
    const int previous = value;
    if (random_.below(2) == 0) {
      value = draw_value(min_value, max_value);
    } else {
      const auto step = static_cast<int>(std::ceil(std::abs(random_.normal()) * (value + 1) / 8));
      value = std::clamp(random_.below(2) == 0 ? value - step : value + step, min_value, max_value);
    }
    return value != previous;
  }

  bool change_edge(std::size_t task, std::size_t other, bool keeps_shape) {
    if (task == other) {
      return false;
    }
    int& delay = get_delay(task, other);
    if (keeps_shape) {
      return delay != Instance::no_edge && change_value(delay, 0, space_.max_delay);
    }
    delay = delay == Instance::no_edge ? draw_value(0, space_.max_delay) : Instance::no_edge;
    return true;
  }

  // The order of the tasks decides ties, and the direction of new edges.
  bool swap_with_previous_task(std::size_t task) {
    if (task == 0) {
      return false;
    }
    std::vector<std::size_t> sources = list_instance_tasks(instance_);
    std::swap(sources[task - 1], sources[task]);
    instance_ = select_tasks(instance_, sources);
    return true;
  }

  Instance& instance_;
  const InstanceSpace& space_;
  Random& random_;
};

} // namespace

Instance make_random_instance(const InstanceSpace& space, Random& random) {
  Instance instance{.has_cost_matrix = space.heterogeneity == Heterogeneity::unrelated};
  InstanceMutator mutator(instance, space, random);
  const std::size_t worker_count =
      space.min_worker_count + random.below(space.max_worker_count - space.min_worker_count + 1);
  while (instance.worker_count < worker_count) {
    mutator.add_worker();
  }
  const std::size_t task_count = 2 + random.below(space.max_task_count - 1);
  while (instance.task_count < task_count) {
    mutator.add_task(instance.task_count, false);
  }
  return instance;
}

void mutate_instance(Instance& instance, const InstanceSpace& space, Random& random) {
  InstanceMutator mutator(instance, space, random);
  while (!mutator.try_mutation()) {
  }
}

Instance remove_task(const Instance& instance, std::size_t task, bool bridges_edges) {
  Instance bridged = instance;
  for (std::size_t later = task + 1; bridges_edges && later < instance.task_count; ++later) {
    for (std::size_t earlier = 0; instance.delays[later][task] != Instance::no_edge && earlier < task; ++earlier) {
      if (instance.delays[task][earlier] != Instance::no_edge) {
        bridged.delays[later][earlier] =
            std::max({instance.delays[later][earlier], instance.delays[later][task], instance.delays[task][earlier]});
      }
    }
  }
  std::vector<std::size_t> sources = list_instance_tasks(instance);
  std::erase(sources, task);
  return select_tasks(bridged, sources);
}

Instance remove_worker(Instance instance, std::size_t worker) {
  const auto remove_column = [&](auto& row) {
    std::shift_left(row.begin() + static_cast<std::ptrdiff_t>(worker), row.end(), 1);
  };
  remove_column(instance.slowdowns);
  if (instance.has_cost_matrix) {
    std::ranges::for_each(instance.costs, remove_column);
  }
  --instance.worker_count;
  return instance;
}

Workload make_instance_workload(const Instance& instance) {
  GraphBuilder builder;
  std::vector<std::string> processors(instance.worker_count);
  for (std::size_t worker = 0; worker < instance.worker_count; ++worker) {
    processors[worker] = fmt::format("P{}", worker + 1);
  }
  builder.set_processors(std::move(processors));
  std::vector<std::vector<Access>> accesses(instance.task_count);
  for (std::size_t task = 0; task < instance.task_count; ++task) {
    for (std::size_t later = task + 1; later < instance.task_count; ++later) {
      if (const int delay = instance.delays[later][task]; delay > 0) {
        const Datum datum = builder.add_datum({fmt::format("t{}->t{}", task + 1, later + 1), static_cast<Bytes>(delay),
                                               no_memory, static_cast<Seconds>(delay)});
        accesses[task].push_back({datum, Mode::write});
        accesses[later].push_back({datum, Mode::read});
      }
    }
    KernelInfo kernel{.name = fmt::format("t{}", task + 1), .source = CostSource::matrix};
    kernel.costs.resize(instance.worker_count);
    for (std::size_t worker = 0; worker < instance.worker_count; ++worker) {
      kernel.costs[worker] = instance.get_cost(task, worker);
    }
    std::vector<Task> predecessors;
    for (std::size_t earlier = 0; earlier < task; ++earlier) {
      if (instance.delays[task][earlier] != Instance::no_edge) {
        predecessors.push_back(Task(earlier));
      }
    }
    builder.add_task({.kernel = builder.add_kernel(std::move(kernel)), .after = predecessors}, accesses[task]);
  }
  return {builder.finish()};
}

} // namespace schedlab
