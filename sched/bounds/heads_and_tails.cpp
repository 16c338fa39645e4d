#include "sched/bounds/heads_and_tails.hpp"

#include "sched/bounds/mandatory_transfers.hpp"
#include "sched/cost/worker_groups.hpp"
#include "sched/machine/topology.hpp"

#include <schedlab/writers.hpp>

#include <algorithm>
#include <cmath>

namespace schedlab {
namespace {

// The workers of one class on one memory; on a large machine, those of a class on any memory.
struct Site {
  WorkerClass worker_class;
  Memory memory;
};

// One end of a data dependency.
struct Dependency {
  Task neighbor;
  Datum datum;  // no_datum if the dependency carries no value.
  double bytes; // The size of the value. In a tail, it is divided among the readers.
};

class Sites {
public:
  Sites(const Graph& graph, const Machine& machine, const BoundCosts& costs)
      : graph_(graph), machine_(machine), costs_(costs), inbound_paths_(find_best_inbound_paths(machine)),
        worker_counts_(inbound_paths_.size()) {
    // Transfer times are omitted above this number of memories, and under a SimGrid platform's network model.
    constexpr std::size_t max_memory_count = 64;
    const bool distinguishes_memories =
        machine.memories().size() <= max_memory_count && machine.network != Network::platform;
    const auto get_location = [&](Worker worker) {
      return distinguishes_memories ? machine.memory(worker) : no_memory;
    };
    std::vector<std::size_t> worker_sites(machine.workers().size());
    for (const auto& [key, workers] : group_workers(machine, get_location)) {
      for (const Worker worker : workers) {
        worker_sites[worker] = sites_.size();
        ++worker_counts_[machine.memory(worker)];
      }
      sites_.push_back({key.first, key.second});
    }
    durations_.assign(graph.tasks().size() * size(), never);
    for (const Task task : graph.tasks()) {
      for (const Worker worker : costs.get_eligibility().candidates(task)) {
        durations_[task * size() + worker_sites[worker]] = costs.get_min_duration(task, machine.class_of(worker));
      }
    }
  }

  std::size_t size() const { return sites_.size(); }
  const Site& operator[](std::size_t site) const { return sites_[site]; }
  Seconds get_duration(Task task, std::size_t site) const { return durations_[task * size() + site]; }

  // Returns the least share of the workers of the site's memory that the task needs, in worker-seconds.
  Seconds get_work(Task task, std::size_t site) const {
    const Seconds duration = get_duration(task, site);
    const WorkerClass worker_class = sites_[site].worker_class;
    return duration != never && costs_.has_streams(worker_class) ? costs_.get_min_load(task, worker_class) : duration;
  }

  double get_worker_count(Memory memory) const { return worker_counts_[memory]; }

  // Returns a lower bound on the last hop of any transfer of `datum` into `to`.
  Seconds get_min_transfer_time(Datum datum, Memory from, Memory to) const {
    if (datum == no_datum || from == to || to == no_memory) {
      return 0;
    }
    const DatumInfo& info = graph_[datum];
    if (machine_.network == Network::ideal) {
      return compute_ideal_transfer_time(machine_, info, inbound_rates_[to]);
    }
    return inbound_paths_[to].bandwidth > 0 ? inbound_paths_[to].time(info.bytes) : 0;
  }

private:
  const Graph& graph_;
  const Machine& machine_;
  const BoundCosts& costs_;
  std::vector<Site> sites_;
  std::vector<Seconds> durations_;
  std::vector<Path> inbound_paths_;
  std::vector<double> inbound_rates_ = find_best_inbound_rates(machine_);
  std::vector<double> worker_counts_;
};

// Computes the head of each task on each site. With `is_forward` false, time is reversed and the heads are tails.
class HeadSweep {
public:
  // `transfer_rates` is from compute_max_transfer_rates(), or empty if transfers do not contend.
  HeadSweep(const Graph& graph, const Sites& sites, std::span<const double> prices, std::vector<double> transfer_rates,
            bool is_forward)
      : graph_(graph), sites_(sites), prices_(prices), transfer_rates_(std::move(transfer_rates)),
        is_forward_(is_forward), heads_(graph.tasks().size() * sites.size()), summaries_(graph.tasks().size()) {}

  Seconds get_head(Task task, std::size_t site) const { return heads_[task * sites_.size() + site]; }

  // `dependencies` must be sorted by `neighbor`.
  void visit_task(Task task, std::span<const Dependency> dependencies) {
    const Seconds release_time =
        is_forward_ ? std::max(graph_.get_release_time(task), compute_release_time(graph_.predecessors(task)))
                    : compute_release_time(graph_.successors(task));
    Summary& summary = summaries_[task];
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      Seconds& head = heads_[task * sites_.size() + site];
      const Seconds duration = sites_.get_duration(task, site);
      if (duration == never) {
        head = never;
        continue;
      }
      head = std::max(release_time, compute_data_ready_time(dependencies, sites_[site].memory));
      summary.head = std::min(summary.head, head);
      summary.end = std::min(summary.end, head + duration);
      summary.work =
          std::min(summary.work, prices_.empty() ? 0
                                                 : prices_[sites_[site].worker_class] * sites_.get_work(task, site) *
                                                       graph_.get_demand(task).min_cores);
    }
  }

private:
  struct Summary {
    Seconds head = never;
    Seconds end = never;
    Seconds work = never;
  };

  struct Placement {
    Task task;
    Seconds head = never; // `head`, `duration` and `work` apply if the task runs in the target memory.
    Seconds duration = never;
    Seconds work = never;
    Seconds remote_arrival = never;
    Seconds remote_end = never;
    double bytes = 0;
  };

  Seconds compute_release_time(std::span<const Task> tasks) {
    sorted_tasks_.assign(tasks.begin(), tasks.end());
    std::ranges::sort(sorted_tasks_, std::greater(), [&](Task task) { return summaries_[task].head; });
    Seconds time = 0;
    Seconds work = 0;
    for (const Task task : sorted_tasks_) {
      work += summaries_[task].work;
      time = std::max({time, summaries_[task].end, summaries_[task].head + work});
    }
    return time;
  }

  // Returns the earliest time at which all values of `dependencies` can be in `memory`. Each neighbor either runs
  // there, sharing that memory's workers, or runs elsewhere and its value is transferred.
  Seconds compute_data_ready_time(std::span<const Dependency> dependencies, Memory memory) {
    Seconds initial_arrival = 0;
    double initial_bytes = 0;
    placements_.clear();
    for (const Dependency& dependency : dependencies) {
      if (dependency.neighbor == no_task) {
        initial_arrival = std::max(
            initial_arrival, sites_.get_min_transfer_time(dependency.datum, graph_[dependency.datum].home, memory));
        initial_bytes += graph_[dependency.datum].home == memory ? 0 : dependency.bytes;
        continue;
      }
      Placement placement{.task = dependency.neighbor, .bytes = dependency.bytes};
      for (std::size_t site = 0; site < sites_.size(); ++site) {
        const Memory neighbor_memory = sites_[site].memory;
        const Seconds end = get_head(dependency.neighbor, site) + sites_.get_duration(dependency.neighbor, site);
        if (neighbor_memory == memory) {
          placement.head = std::min(placement.head, get_head(dependency.neighbor, site));
          placement.duration = std::min(placement.duration, sites_.get_duration(dependency.neighbor, site));
          placement.work = std::min(placement.work, sites_.get_work(dependency.neighbor, site));
        } else {
          placement.remote_end = std::min(placement.remote_end, end);
          placement.remote_arrival =
              std::min(placement.remote_arrival,
                       end + (is_forward_ ? sites_.get_min_transfer_time(dependency.datum, neighbor_memory, memory)
                                          : sites_.get_min_transfer_time(dependency.datum, memory, neighbor_memory)));
        }
      }
      if (!placements_.empty() && placements_.back().task == dependency.neighbor) {
        placements_.back().remote_arrival = std::max(placements_.back().remote_arrival, placement.remote_arrival);
        placements_.back().bytes += placement.bytes;
      } else {
        placements_.push_back(placement);
      }
    }
    // If one value is transferred, transferring all that would arrive earlier costs nothing more.
    std::ranges::sort(placements_, std::greater(), &Placement::remote_arrival);
    Seconds best = never;
    Seconds local_arrival = 0;
    Seconds min_head = never;
    Seconds work = 0;
    for (const Placement& placement : placements_) {
      best = std::min(best, std::max(local_arrival, placement.remote_arrival));
      min_head = std::min(min_head, placement.head);
      work += placement.work;
      local_arrival = std::max(
          {local_arrival, placement.head + placement.duration, min_head + work / sites_.get_worker_count(memory)});
    }
    const Seconds ready_time = std::max(initial_arrival, std::min(best, local_arrival));
    if (dependencies.size() < 2 || transfer_rates_.empty() || transfer_rates_[memory] == 0) {
      return ready_time;
    }
    return std::max({ready_time, initial_bytes / transfer_rates_[memory], compute_contended_ready_time(memory)});
  }

  // Each of `placements_` occupies either the workers of `memory` or its links. The later of their two finish times is
  // at least any weighted mean of both. This holds for each subset, of which those that start last are tried.
  Seconds compute_contended_ready_time(Memory memory) {
    const auto get_work = [&](const Placement& placement) { return placement.work / sites_.get_worker_count(memory); };
    const auto get_link_time = [&](const Placement& placement) { return placement.bytes / transfer_rates_[memory]; };
    Seconds total_work = 0;
    Seconds total_link_time = 0;
    for (const Placement& placement : placements_) {
      if (placement.duration != never && placement.remote_end != never) {
        total_work += get_work(placement);
        total_link_time += get_link_time(placement);
      }
    }
    const double work_weight = total_link_time > 0 ? total_link_time / (total_work + total_link_time) : 0;
    std::ranges::sort(placements_, std::greater(),
                      [](const Placement& placement) { return std::min(placement.head, placement.remote_end); });
    Seconds bound = 0;
    Seconds min_head = never;
    Seconds min_remote_end = never;
    Seconds work = 0;
    Seconds link_time = 0;
    Seconds mandatory_link_time = 0;
    Seconds weighted_time = 0;
    for (const Placement& placement : placements_) {
      if (placement.remote_end == never) {
        continue;
      }
      min_head = std::min(min_head, placement.head);
      min_remote_end = std::min(min_remote_end, placement.remote_end);
      work += get_work(placement);
      link_time += get_link_time(placement);
      const Seconds weighted_link_time = (1 - work_weight) * get_link_time(placement);
      if (placement.duration == never) {
        mandatory_link_time += get_link_time(placement);
        weighted_time += weighted_link_time;
        bound = std::max(bound, min_remote_end + mandatory_link_time);
      } else {
        weighted_time += std::min(work_weight * get_work(placement), weighted_link_time);
      }
      if (min_head != never) {
        // The first two terms apply if the links, or the workers, are unused and so have no finish time.
        bound = std::max(bound, std::min({min_head + work, min_remote_end + link_time,
                                          std::lerp(min_remote_end, min_head, work_weight) + weighted_time}));
      }
    }
    return bound;
  }

  const Graph& graph_;
  const Sites& sites_;
  std::span<const double> prices_;
  std::vector<double> transfer_rates_;
  bool is_forward_;
  std::vector<Seconds> heads_;
  std::vector<Summary> summaries_;
  std::vector<Task> sorted_tasks_;
  std::vector<Placement> placements_;
};

// Divides the size of each value among its entries in `readers`, because one transfer can serve all of them.
void divide_bytes_among_readers(std::span<Dependency> readers) {
  std::map<Datum, double> reader_counts;
  for (const Dependency& reader : readers) {
    ++reader_counts[reader.datum];
  }
  for (Dependency& reader : readers) {
    reader.bytes /= reader_counts[reader.datum];
  }
}

} // namespace

HeadsAndTails::HeadsAndTails(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                             bool has_link_contention, std::span<const double> prices)
    : class_count_(machine.classes().size()), times_(graph.tasks().size() * class_count_) {
  const Sites sites(graph, machine, costs);
  const auto compute_rates = [&](Memory Route::* endpoint) {
    return has_link_contention && machine.network == Network::links && sites[0].memory != no_memory
               ? compute_max_transfer_rates(machine, endpoint)
               : std::vector<double>();
  };
  HeadSweep heads(graph, sites, prices, compute_rates(&Route::to), true);
  HeadSweep tails(graph, sites, prices, compute_rates(&Route::from), false);
  LastWriterTracker writers(graph);
  std::vector<std::vector<Dependency>> readers(graph.tasks().size());
  std::vector<Dependency> inputs;
  for (const Task task : graph.tasks()) {
    inputs.clear();
    for (const Access& access : graph.accesses(task)) {
      if (needs_value(access.mode) && machine.memories().size() > 1 && sites[0].memory != no_memory) {
        const auto bytes = static_cast<double>(graph[access.datum].bytes);
        inputs.push_back({writers.get_writer(access), access.datum, bytes});
        // After a failure, a value may be recomputed in another memory instead of being transferred there.
        if (inputs.back().neighbor != no_task && !machine.has_failures()) {
          readers[inputs.back().neighbor].push_back({task, access.datum, bytes});
        }
      }
    }
    for (const Access& access : graph.accesses(task)) {
      writers.record_access(access, task);
    }
    std::ranges::sort(inputs, {}, [](const Dependency& input) { return std::pair(input.neighbor, input.datum); });
    inputs.erase(std::ranges::unique(inputs, {}, &Dependency::datum).begin(), inputs.end());
    heads.visit_task(task, inputs);
  }
  for (std::size_t index = graph.tasks().size(); index-- > 0;) {
    const Task task{static_cast<std::uint32_t>(index)};
    divide_bytes_among_readers(readers[task]);
    tails.visit_task(task, readers[task]);
    for (std::size_t site = 0; site < sites.size(); ++site) {
      Times& times = times_[task * class_count_ + sites[site].worker_class];
      times = {std::min(times.head, heads.get_head(task, site)),
               std::min(times.duration, sites.get_duration(task, site)),
               std::min(times.tail, tails.get_head(task, site)), costs.get_load_factor(task, sites[site].worker_class)};
    }
  }
}

Seconds HeadsAndTails::compute_longest_path() const {
  Seconds max_length = 0;
  for (const Task task : IdRange<Task>(times_.size() / class_count_)) {
    Seconds min_length = never;
    for (const Times& times : (*this)[task]) {
      min_length = std::min(min_length, times.head + times.duration + times.tail);
    }
    max_length = std::max(max_length, min_length);
  }
  return max_length;
}

} // namespace schedlab
