#include "experiments/runner/optimum/textbook_problem.hpp"

#include "sched/machine/textbook.hpp"
#include "sched/machine/topology.hpp"

#include <schedlab/writers.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

void require_textbook_model(const Spec& machine_spec, const Problem& problem) {
  if (!is_textbook_spec(machine_spec)) {
    throw InputError(
        fmt::format("policy optimal needs the machine textbook: its model lacks the link contention, memory "
                    "capacities and overheads that {} may have",
                    machine_spec.text()));
  }
  const Graph& graph = problem.graph;
  const Machine& machine = problem.machine;
  const auto has_mode = [&](Mode mode) {
    return std::ranges::any_of(
        graph.tasks(), [&](Task task) { return std::ranges::contains(graph.accesses(task), mode, &Access::mode); });
  };
  const bool has_pinned_task =
      std::ranges::any_of(graph.tasks(), [&](Task task) { return graph.pinned(task) != no_worker; });
  std::vector<std::string_view> names;
  for (const auto& [is_present, name] : std::initializer_list<std::pair<bool, std::string_view>>{
           {problem.settings.durations != Durations::mean, "sampled durations"},
           {problem.settings.write_back, "write_back"},
           {machine.has_failures(), "failures (mtbf)"},
           {machine.overheads.task_overhead != 0, "task_overhead"},
           {machine.overheads.dispatch_interval != 0, "dispatch_interval"},
           {graph.has_memory_demands() && machine[Memory{0}].ram_capacity != unlimited, "a memory capacity (ram)"},
           {has_mode(Mode::commute), "commuting accesses"},
           {has_mode(Mode::reduce), "reductions"},
           {has_pinned_task && count_processor_cores(machine) > 1, "tasks pinned to one core of a processor"}}) {
    if (is_present) {
      names.push_back(name);
    }
  }
  if (!names.empty()) {
    throw InputError(fmt::format("policy optimal does not model {}", fmt::join(names, ", ")));
  }
}

void require_solvable_size(const Problem& problem) {
  constexpr std::size_t max_task_count = 1000;
  constexpr std::size_t max_model_size = 200'000;
  const Graph& graph = problem.graph;
  if (graph.tasks().size() > max_task_count) {
    throw InputError(fmt::format("policy optimal takes at most {} tasks, and the workload has {}", max_task_count,
                                 graph.tasks().size()));
  }
  const std::size_t processor_count = problem.machine.memories().size();
  std::size_t size = graph.edge_count() * (problem.machine.ideal_rates.empty() ? 1 : processor_count);
  for (const Task task : graph.tasks()) {
    const TaskDemand& demand = graph.get_demand(task);
    size += std::min<std::size_t>(demand.max_cores - demand.min_cores + 1, count_processor_cores(problem.machine));
  }
  if (size * processor_count > max_model_size) {
    throw InputError(
        fmt::format("policy optimal takes at most {} combinations of a task or an edge with its processors "
                    "and core count, and this problem has {}",
                    max_model_size, size * processor_count));
  }
}

class TextbookDescriber {
public:
  explicit TextbookDescriber(const Problem& problem)
      : problem_(problem), graph_(problem.graph), machine_(problem.machine), topology_(machine_) {}

  nlohmann::json describe_problem(std::vector<std::string>& notes) const {
    nlohmann::json modes = nlohmann::json::array();
    nlohmann::json edges = nlohmann::json::array();
    LastWriterTracker writers(graph_);
    std::map<std::pair<Datum, Task>, std::size_t> reader_counts; // By value, which is a datum and its writer.
    for (const Task task : graph_.tasks()) {
      std::map<Task, std::vector<Datum>> inputs; // By writer; no_task has the initial values.
      for (const Task predecessor : graph_.predecessors(task)) {
        inputs.try_emplace(predecessor);
      }
      for (const Access& access : graph_.accesses(task)) {
        if (needs_value(access.mode)) {
          inputs[writers.get_writer(access)].push_back(access.datum);
          ++reader_counts[{access.datum, writers.get_writer(access)}];
        }
      }
      std::ranges::for_each(graph_.accesses(task), [&](const Access& access) { writers.record_access(access, task); });
      modes.push_back(describe_modes(task, inputs[no_task]));
      inputs.erase(no_task);
      for (const auto& [writer, data] : inputs) {
        edges.push_back({+writer, +task, describe_delay(data)});
      }
    }
    check_relays(reader_counts, notes);
    return {{"processor_count", machine_.memories().size()},
            {"core_count", count_processor_cores(machine_)},
            {"modes", std::move(modes)},
            {"edges", std::move(edges)}};
  }

private:
  // A mode is a processor, a core count, the duration there, and the earliest start that the release time and the
  // initial values allow. Those are sent when the task's job arrives.
  nlohmann::json describe_modes(Task task, const std::vector<Datum>& initial_values) const {
    const std::size_t core_count = count_processor_cores(machine_);
    const TaskDemand& demand = graph_.get_demand(task);
    const Seconds arrival = graph_.has_jobs() ? graph_[graph_.get_job(task)].release_time : 0;
    nlohmann::json modes = nlohmann::json::array();
    for (const Memory memory : machine_.memories()) {
      const Seconds cost = problem_.costs.get_mean_duration(task, Worker(memory * core_count));
      Seconds earliest_start = graph_.get_release_time(task);
      for (const Datum datum : initial_values) {
        earliest_start = std::max(earliest_start, arrival + get_transfer_time(datum, graph_[datum].home, memory));
      }
      for (auto count = demand.min_cores; cost != never && count <= demand.max_cores && count <= core_count; ++count) {
        modes.push_back({+memory, count, cost * demand.get_duration_factor(count), earliest_start});
      }
    }
    return modes;
  }

  // Returns the time to transfer all of `data` concurrently: one number, or a matrix if the pairs of processors differ.
  nlohmann::json describe_delay(const std::vector<Datum>& data) const {
    const auto get_delay = [&](Memory from, Memory to) {
      Seconds delay = 0;
      for (const Datum datum : data) {
        delay = std::max(delay, get_transfer_time(datum, from, to));
      }
      return delay;
    };
    const Seconds first_delay = machine_.memories().size() > 1 ? get_delay(Memory{0}, Memory{1}) : 0;
    if (machine_.ideal_rates.empty()) {
      return first_delay;
    }
    nlohmann::json matrix;
    bool is_uniform = true;
    for (const Memory from : machine_.memories()) {
      for (const Memory to : machine_.memories()) {
        matrix[+from][+to] = get_delay(from, to);
        is_uniform = is_uniform && (from == to || get_delay(from, to) == first_delay);
      }
    }
    return is_uniform ? nlohmann::json(first_delay) : matrix;
  }

  // The model sends a value directly from its writer. The engine takes it from the nearest replica, so a reader can
  // serve a later one, which is faster if the rates violate the triangle inequality.
  void check_relays(const std::map<std::pair<Datum, Task>, std::size_t>& reader_counts,
                    std::vector<std::string>& notes) const {
    const Seconds max_gain = reader_counts.empty() ? 0 : compute_max_relay_gain();
    for (const auto& [value, reader_count] : reader_counts) {
      const DatumInfo& datum = graph_[value.first];
      if (datum.delay <= 0 || datum.delay * max_gain <= machine_.ideal_path.latency) {
        continue;
      }
      if (reader_count > 1) {
        throw InputError(fmt::format("policy optimal does not model relayed transfers: datum {} has several readers, "
                                     "and processor_rates make its transfer faster through a third processor",
                                     datum.name));
      }
      notes.assign(1,
                   "the optimum is that of direct transfers; a policy that relays data through a third processor may "
                   "be faster");
    }
  }

  // Returns the most time that a path through a third processor saves on a delay of 1, without latency.
  Seconds compute_max_relay_gain() const {
    const auto get_time = [&](Memory from, Memory to) {
      return from == to ? 0 : 1 / get_ideal_rate(machine_, from, to);
    };
    Seconds max_gain = 0;
    for (const Memory from : IdRange<Memory>(machine_.ideal_rates.empty() ? 0 : machine_.memories().size())) {
      for (const Memory to : machine_.memories()) {
        for (const Memory relay : machine_.memories()) {
          max_gain = std::max(max_gain, get_time(from, to) - get_time(from, relay) - get_time(relay, to));
        }
      }
    }
    return max_gain;
  }

  Seconds get_transfer_time(Datum datum, Memory from, Memory to) const {
    return topology_.compute_transfer_time(graph_[datum], from, to);
  }

  const Problem& problem_;
  const Graph& graph_;
  const Machine& machine_;
  Topology topology_;
};

} // namespace

nlohmann::json describe_textbook_problem(const Spec& machine, const Problem& problem, std::vector<std::string>& notes) {
  require_textbook_model(machine, problem);
  require_solvable_size(problem);
  return TextbookDescriber(problem).describe_problem(notes);
}

} // namespace schedlab
