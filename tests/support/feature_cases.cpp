#include "support/scripted.hpp"

#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab::test {
namespace {

// Every task's memory demand fits on every host.
constexpr Bytes min_ram_capacity = 4;

std::uint32_t count_cores(const Machine& machine, Memory memory) {
  return static_cast<std::uint32_t>(std::ranges::count_if(machine.workers(), [&](Worker worker) {
    return machine.memory(worker) == memory && machine.kind(worker) == WorkerKind::cpu;
  }));
}

TaskDemand sample_demand(Random& random, const Machine& machine, const Graph& graph, Task task) {
  TaskDemand demand;
  if (graph.is_merge(task) || graph[graph.kernel(task)].name == "barrier") {
    return demand;
  }
  demand.memory = random.below(2) == 0 ? 0 : random.below(min_ram_capacity + 1);
  std::uint32_t max_core_count = 0;
  for (const Memory memory : machine.memories()) {
    if (graph.pinned(task) == no_worker || machine.memory(graph.pinned(task)) == memory) {
      max_core_count = std::max(max_core_count, count_cores(machine, memory));
    }
  }
  if (max_core_count == 0 || !graph[graph.kernel(task)].on_cpu || random.below(2) == 0) {
    return demand;
  }
  demand.min_cores = 1 + static_cast<std::uint32_t>(random.below(max_core_count));
  demand.is_moldable = random.below(2) == 0;
  demand.max_cores = demand.min_cores + (demand.is_moldable ? static_cast<std::uint32_t>(random.below(4)) : 0);
  demand.serial_fraction = demand.is_moldable ? random.uniform() : 0;
  return demand;
}

// Appends `part` to `builder`. `edit_task` may change the specification of each task.
template <class EditTask> void append_graph(const Graph& part, GraphBuilder& builder, EditTask edit_task) {
  const std::size_t first_kernel = builder.graph().kernels().size();
  const std::size_t first_datum = builder.graph().data().size();
  const std::size_t first_task = builder.graph().tasks().size();
  for (const Kernel kernel : part.kernels()) {
    builder.add_kernel(part[kernel]);
  }
  for (const Datum datum : part.data()) {
    DatumInfo info = part[datum];
    info.name = fmt::format("d{}", first_datum + datum);
    info.merge = info.merge == no_kernel ? no_kernel : Kernel(first_kernel + info.merge);
    builder.add_datum(info);
  }
  for (const Task task : part.tasks()) {
    std::vector<Task> predecessors;
    std::ranges::transform(part.predecessors(task), std::back_inserter(predecessors),
                           [&](Task other) { return Task(first_task + other); });
    std::vector<Access> accesses;
    std::ranges::transform(part.accesses(task), std::back_inserter(accesses), [&](const Access& access) {
      return Access{Datum(first_datum + access.datum), access.mode};
    });
    TaskSpec spec{.kernel = Kernel(first_kernel + part.kernel(task)),
                  .indices = {static_cast<int>(first_task + task), -1, -1},
                  .priority = part.priority(task),
                  .scale = part.scale(task),
                  .pinned = part.pinned(task),
                  .after = predecessors};
    edit_task(task, spec);
    builder.add_task_verbatim(spec, accesses);
  }
}

Graph make_feature_graph(Random& random, const Machine& machine, Seconds time_unit) {
  const auto sample_time = [&](std::size_t limit) { return time_unit * static_cast<double>(random.below(limit)); };
  const bool has_demands = random.below(4) != 0;
  const bool has_task_release_times = random.below(3) == 0;
  const std::size_t job_count = random.below(4);
  GraphBuilder builder;
  Seconds release_time = 0;
  for (std::size_t job = 0; job < std::max<std::size_t>(job_count, 1); ++job) {
    if (job_count > 0) {
      release_time += sample_time(2) * static_cast<double>(random.below(20));
      builder.begin_job({.name = fmt::format("job{}", job),
                         .release_time = release_time,
                         .user = fmt::format("user{}", random.below(2))});
    }
    const Graph part = make_random_graph(random, machine, {.max_task_count = job_count > 1 ? 14U : 30U});
    append_graph(part, builder, [&](Task task, TaskSpec& spec) {
      spec.demand = has_demands ? sample_demand(random, machine, part, task) : TaskDemand();
      spec.release_time = has_task_release_times && random.below(4) == 0 ? sample_time(40) : 0;
    });
  }
  return builder.finish();
}

void add_power_model(Random& random, Machine& machine) {
  for (const Memory memory : machine.memories()) {
    if (MemoryInfo& host = machine.memory_list[memory]; !host.is_device()) {
      host.pstates = {
          {1, HostWattage{100, 120, 200}}, {0.5, HostWattage{80, 85, 110}}, {1.25, HostWattage{110, 140, 290}}};
      host.off_power = random.uniform(0, 10);
      host.core_count = count_cores(machine, memory) + 1;
    }
  }
  machine.top_speed = 1.25;
  machine.class_list[1].idle_power = 50;
  machine.class_list[1].busy_power = 300;
  machine.class_list[1].copy_energy = 1e-3;
}

void add_failures(Random& random, Machine& machine, Seconds time_unit, std::size_t task_count) {
  const auto sample_time = [&](std::size_t limit) { return time_unit * static_cast<double>(random.below(limit)); };
  if (random.below(2) == 0) {
    // Under lose_data, the expected makespan grows exponentially with the work between two failures.
    machine.failures = {time_unit * static_cast<double>(4 * task_count + 60) * random.uniform(0.5, 2),
                        sample_time(3) * 4, random.below(2) == 0 ? FailureUnit::worker : FailureUnit::host};
  }
  for (const Memory memory : machine.memories()) {
    if (!machine[memory].is_device() && random.below(3) != 0) {
      StateProfile& profile = machine.state_profiles.emplace_back(StateProfile{memory});
      Seconds time = 0;
      for (std::size_t count = 1 + random.below(5); count > 0; --count) {
        time += sample_time(task_count + 2);
        profile.changes.push_back({time, false});
        time += time_unit + sample_time(6);
        profile.changes.push_back({time, true});
      }
    }
  }
}

} // namespace

FeatureCase make_feature_case(std::uint64_t seed, Seconds time_unit) {
  Random random(seed);
  Machine machine = make_random_machine(random);
  machine.network = Network::ideal;
  machine.links.clear();
  machine.routes.clear();
  machine.ideal_path = {random.below(2) == 0 ? 0 : 1e-4, 1e6};
  for (MemoryInfo& memory : machine.memory_list) {
    memory.ram_capacity = memory.is_device() ? unlimited : min_ram_capacity + random.below(5);
  }
  Graph graph = make_feature_graph(random, machine, time_unit);
  if (random.below(2) == 0) {
    cap_memories(random, graph, machine);
  }
  if (random.below(4) != 0) {
    add_power_model(random, machine);
  }
  if (random.below(4) != 0) {
    add_failures(random, machine, time_unit, graph.tasks().size());
  }
  machine.validate();
  const RunSettings settings{.seed = seed,
                             .write_back = random.below(3) == 0,
                             .failure_model = random.below(3) == 0 ? FailureModel::keep_data : FailureModel::lose_data};
  return {std::move(machine), std::move(graph), settings};
}

} // namespace schedlab::test
