#pragma once

#include <schedlab/access_history.hpp>

#include <initializer_list>
#include <string_view>

namespace schedlab {

inline constexpr std::size_t max_tasks = 50'000'000;
inline constexpr std::size_t max_data = 50'000'000;
inline constexpr std::size_t max_edges = 1'000'000'000;
inline constexpr Bytes max_datum_bytes = Bytes{1} << 50U;
inline constexpr std::uint32_t max_task_cores = 1U << 24U;

struct TaskSpec {
  Kernel kernel;
  Graph::Indices indices{-1, -1, -1};
  std::string_view name{}; // If empty, the name is the kernel's name followed by the indices.
  double priority = 0;     // Higher runs first.
  double scale = 1;
  Worker pinned = no_worker;
  std::span<const Task> after{}; // Explicit predecessors, in addition to those derived from the accesses.
  TaskDemand demand{};
  Seconds release_time = 0; // Absolute. If it precedes the release time of the task's job, that applies instead.
};

// Builds a graph in submission order, and derives the dependencies that preserve sequential consistency.
// It inserts a merge task after each reduction. It inserts a zero-duration `barrier` task for barrier(), and between
// two large groups of tasks, which would otherwise need a quadratic number of edges.
class GraphBuilder {
public:
  // Throws an InputError if `task_count` or `datum_count` exceeds its limit. The counts may be estimates.
  static void check_counts(double task_count, double datum_count);
  // Calls check_counts(), and reserves storage.
  void reserve(double task_count, double datum_count = 0);
  void set_processors(std::vector<std::string> names) { graph_.processors_ = std::move(names); }
  // See Graph::get_processor_rates().
  void set_processor_rates(std::vector<double> rates) { graph_.processor_rates_ = std::move(rates); }
  // Assigns the tasks that are added from now on to a new job. The first call must precede all tasks, and release times
  // must not decrease. Throws an InputError otherwise.
  Job begin_job(JobInfo job);

  Kernel add_kernel(KernelInfo kernel);
  Datum add_datum(DatumInfo datum);
  // Sets the scale of the tasks that merge into `datum`. The default is 1.
  void set_merge_scale(Datum datum, double scale) { histories_[datum].merge_scale = scale; }
  void set_merge(Datum datum, Kernel merge) { graph_.data_[datum].merge = merge; }
  Task add_task(const TaskSpec& task, std::span<const Access> accesses = {});
  Task add_task(const TaskSpec& task, std::initializer_list<Access> accesses) {
    return add_task(task, std::span(accesses.begin(), accesses.size()));
  }
  // Adds a task whose only predecessors are `task.after`, to restore a graph whose edges, merges and barriers are
  // known.
  Task add_task_verbatim(const TaskSpec& task, std::span<const Access> accesses);
  // Makes every later task depend on every earlier task, within the current job if there is one.
  void barrier();

  // Returns the partial graph. Graph::successors() must not be called on it; finish() computes the successors.
  const Graph& graph() const { return graph_; }
  Graph finish();

private:
  struct DatumHistory : detail::AccessHistory<Task> {
    double merge_scale = 1;
    bool has_value = false;
  };

  void validate_task(const TaskSpec& task, std::span<const Access> accesses) const;
  void add_synchronization_tasks(const Access& access);
  void record_access(const Access& access, Task task);
  void add_merge_task(Datum datum);
  void merge_open_reductions();
  void close_job();
  void record_job_membership(Task task);
  void record_demand(const TaskSpec& task, Task id);
  void compute_successors();
  Task add_barrier_task(std::span<const Task> after);
  Task append_task(const TaskSpec& task, std::span<const Access> accesses);

  Graph graph_;
  std::vector<DatumHistory> histories_;
  std::vector<Datum> open_reductions_;
  Kernel barrier_kernel_ = no_kernel;
  Task last_barrier_ = no_task;
};

} // namespace schedlab
