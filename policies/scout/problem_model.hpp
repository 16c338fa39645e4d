#pragma once

#include "duration_table.hpp"

#include <schedlab/csr_array.hpp>
#include <schedlab/dataflow.hpp>

namespace schedlab::scout {

// scout's model of the tasks and workers. It references the context's graph but not the context, so under exact
// estimates it can be reused for several runs of one problem.
class ProblemModel {
public:
  // The workers of one class on one memory.
  struct Site {
    WorkerClass worker_class;
    Memory memory;
    std::vector<Worker> workers;
  };
  struct Edge {
    Task to;
    Seconds transfer_time; // The mean over pairs of workers.
  };

  explicit ProblemModel(const Context& context);

  const Graph& get_graph() const { return graph_; }
  const Machine& get_machine() const { return machine_; }
  // These functions return the sites where `task` can run, and the distinct memories of those sites.
  std::span<const Site> get_sites(Task task) const { return groups_[group_indices_[task]].sites; }
  std::span<const Memory> get_memories(Task task) const { return groups_[group_indices_[task]].memories; }
  std::span<const Edge> get_out_edges(Task task) const { return edges_[task]; }

  Seconds get_duration(Task task, WorkerClass worker_class) const {
    return durations_.get_duration(task, worker_class);
  }
  // Returns a worker's idle time between two consecutive tasks.
  Seconds get_overhead(WorkerClass worker_class) const {
    const WorkerClassInfo& workers = machine_[worker_class];
    return workers.lookahead > 1 ? workers.delays.gap : workers.delays.launch + workers.delays.completion;
  }
  // Returns the delay, in addition to get_overhead(), between a task's end and the start of a successor.
  Seconds get_successor_delay(WorkerClass worker_class) const {
    const Delays& delays = machine_[worker_class].delays;
    return std::max(0.0, delays.launch + delays.completion - get_overhead(worker_class));
  }
  // Returns the dual price of the class in the area LP: the whole-machine time that one second of the class is worth.
  double get_price(WorkerClass worker_class) const { return prices_[worker_class]; }
  Seconds get_min_duration(Task task) const { return summaries_[task].min_duration; }
  Seconds get_mean_duration(Task task) const { return summaries_[task].mean; }
  // Returns the duration of the graph's only entry task, which delays all other tasks equally, or 0 if there are
  // several.
  Seconds get_start_delay() const { return initial_task_ == no_task ? 0 : get_min_duration(initial_task_); }
  // Returns the task's minimal duration × price, or 0 for a sole entry task. The sum over all tasks is the area bound.
  Seconds get_work(Task task) const { return summaries_[task].work; }
  Seconds get_total_work() const { return total_work_; }
  // Returns the total work before `task` in a depth-first postorder from the exit tasks, an order in which values are
  // consumed soon after they are produced.
  Seconds get_dfs_position(Task task) const { return summaries_[task].dfs_position; }
  // Returns whether any usable worker is outside memory 0.
  bool has_transfers() const { return has_transfers_; }
  std::span<const Worker> get_usable_workers() const { return usable_workers_; }
  // Returns one usable worker per device.
  std::span<const Worker> get_devices() const { return devices_; }
  // Returns the minimum of the smallest device capacity and the total data size per device.
  double get_block_capacity() const { return block_capacity_; }
  // Returns whether `memory` is smaller than the total data size.
  bool is_capacity_limited(Memory memory) const { return static_cast<double>(machine_[memory].capacity) < data_bytes_; }

  const DurationTable& get_durations() const { return durations_; }
  // These functions expose the cells of the DurationTable.
  std::size_t get_cell_count() const { return durations_.get_cell_count(); }
  std::size_t get_cell(Task task, WorkerClass worker_class) const { return durations_.get_cell(task, worker_class); }
  // Multiplies each cell's durations by its entry of `factors`, and recomputes the derived values.
  void scale_durations(std::span<const double> factors);

private:
  struct Group {
    std::vector<Site> sites;
    std::vector<Memory> memories;
    std::vector<std::pair<Worker, double>> classes; // Per class: one worker, and the class's fraction of the workers.
  };
  struct Summary {
    Seconds min_duration;
    Seconds mean;
    Seconds work;
    Seconds dfs_position = 0;
  };

  Group make_group(std::span<const Worker> workers) const;
  void compute_summaries();
  void compute_dfs_positions();

  const Graph& graph_;
  Machine machine_;
  DurationTable durations_;
  std::vector<Worker> usable_workers_;
  std::vector<Group> groups_;
  std::vector<std::uint32_t> group_indices_;
  CsrArray<Edge> edges_;
  std::vector<double> prices_;
  std::vector<Summary> summaries_;
  Seconds total_work_ = 0;
  double data_bytes_ = 0;
  std::vector<Worker> devices_;
  double block_capacity_ = never;
  Task initial_task_ = no_task;
  bool has_transfers_ = false;
};

} // namespace schedlab::scout
