#pragma once

#include <schedlab/csr_array.hpp>
#include <schedlab/ids.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

namespace schedlab {

enum class Mode : std::uint8_t {
  read,
  write, // Overwrites the whole datum, so it needs an allocation but no transfer.
  read_write,
  commute, // Read-write; consecutive commuting tasks run in any order, one at a time.
  reduce,  // Accumulates into a per-worker partial value; consecutive reducing tasks run concurrently.
  scratch, // A temporary buffer private to the worker. It has no value and creates no dependency.
  merge,   // Combines a reduction's partial values into the datum. Only GraphBuilder adds such accesses.
};

// Returns whether an access needs a valid replica of the datum in the worker's memory.
constexpr bool needs_value(Mode mode) {
  return mode == Mode::read || mode == Mode::read_write || mode == Mode::commute || mode == Mode::merge;
}
// Returns whether an access modifies the datum itself, rather than a private instance of it.
constexpr bool changes_value(Mode mode) {
  return mode == Mode::write || mode == Mode::read_write || mode == Mode::commute || mode == Mode::merge;
}
constexpr bool is_private(Mode mode) { return mode == Mode::reduce || mode == Mode::scratch; }

struct Access {
  Datum datum;
  Mode mode;
};

// The source of a kernel's duration. A task's duration is its kernel's duration times the task's `scale`.
enum class CostSource : std::uint8_t {
  model,   // The machine's measurements of `model` at `size`.
  seconds, // One second on the machine's reference core.
  flops,   // One floating-point operation.
  matrix,  // `costs`, one for each processor of the textbook machine; `never` forbids a processor.
};

struct KernelInfo {
  std::string name;
  CostSource source = CostSource::model;
  std::string model{};    // The key in a machine file, such as "sgemm_nt".
  std::uint64_t size = 0; // The problem size as one number, such as a tile's side or a block's row count.
  double flops = 0;       // Floating-point operations per task; 0 if unknown.
  bool on_cpu = true;
  bool on_cuda = true;
  double gpu_speedup = 1; // Relative to the reference core; used by CostSource::seconds and CostSource::flops.
  std::vector<Seconds> costs{};
};

struct DatumInfo {
  std::string name;
  Bytes bytes = 0;
  Memory home{0};           // Holds the initial value; no_memory when the first writer creates it.
  Seconds delay = -1;       // Transfer time between two processors of the textbook machine; negative if unspecified.
  Kernel merge = no_kernel; // Combines one partial value into the datum; required by Mode::reduce.
};

// The cores and RAM that a task holds while it runs. The cores are CPU workers of one memory.
struct TaskDemand {
  std::uint32_t min_cores = 1;
  std::uint32_t max_cores = 1; // Equals min_cores unless the task is moldable.
  bool is_moldable = false;    // The policy selects the core count, and the task's cost is its duration on one core.
  double serial_fraction = 0;  // The fraction of a moldable task's cost that more cores do not reduce.
  Bytes memory = 0;

  // Returns the ratio of the task's duration on `core_count` cores to its cost.
  double get_duration_factor(std::uint32_t core_count) const {
    return is_moldable && core_count > 1 ? serial_fraction + (1 - serial_fraction) / core_count : 1;
  }
  bool operator==(const TaskDemand&) const = default;
};

inline constexpr TaskDemand single_core_demand{};

// A set of tasks that arrive together. No dependency connects two jobs.
struct JobInfo {
  std::string name{};
  Seconds release_time = 0;
  std::string user{};             // The account that submitted the job; empty if unspecified.
  Seconds requested_time = never; // The user's estimate of the job's duration; `never` if unspecified.
};

// A directed acyclic graph of tasks over data. Ids follow submission order, which is a topological order, unless the
// graph is streamed.
class Graph {
public:
  using Indices = std::array<std::int32_t, 3>; // As in gemm(3,2,1); unused entries are negative.

  // In a policy's graph, tasks(), data() and jobs() span only the jobs that have arrived.
  IdRange<Task> tasks() const { return IdRange<Task>(std::min<std::size_t>(tasks_.size(), arrived_.task_end)); }
  IdRange<Datum> data() const { return IdRange<Datum>(std::min<std::size_t>(data_.size(), arrived_.datum_end)); }
  IdRange<Job> jobs() const { return IdRange<Job>(std::min(jobs_.size(), arrived_job_count_)); }
  IdRange<Kernel> kernels() const { return IdRange<Kernel>(kernels_.size()); }
  std::size_t edge_count() const { return predecessors_.get_value_count(); }

  // A streamed graph grows while its tasks run. A task's id is valid until Policy::finished() returns and is then
  // reused, as is the id of an unregistered datum. tasks() and data() span the ids that have been used so far,
  // successors() lists those submitted so far in submission order, and predecessors() throws a RunError.
  bool is_streamed() const { return is_streamed_; }

  const KernelInfo& operator[](Kernel kernel) const { return kernels_[kernel]; }
  const DatumInfo& operator[](Datum datum) const { return data_[datum]; }
  const JobInfo& operator[](Job job) const { return jobs_[job]; }

  // Whether the tasks are partitioned into jobs. Jobs are sorted by release time, and none is empty.
  bool has_jobs() const { return !jobs_.empty(); }
  // Returns no_job unless has_jobs().
  Job get_job(Task task) const { return task < task_jobs_.size() ? task_jobs_[task] : no_job; }
  IdRange<Task> get_tasks(Job job) const {
    return IdRange<Task>(job == 0 ? 0 : job_extents_[job - 1].task_end, job_extents_[job].task_end);
  }
  // Restricts tasks(), data() and jobs() to the first `count` jobs. The graph must have at least that many.
  void set_arrived_job_count(std::size_t count) {
    arrived_job_count_ = count;
    arrived_ = count == 0 ? JobExtent{} : job_extents_[count - 1];
  }

  // Whether some task can use more than one core.
  bool has_multicore_tasks() const { return has_multicore_tasks_; }
  bool has_memory_demands() const { return has_memory_demands_; }
  const TaskDemand& get_demand(Task task) const { return task < demands_.size() ? demands_[task] : single_core_demand; }
  // Whether some task's release time is positive.
  bool has_release_times() const { return !release_times_.empty(); }
  // Returns the time before which the task is not ready. It is at least the release time of the task's job.
  Seconds get_release_time(Task task) const { return task < release_times_.size() ? release_times_[task] : 0; }

  std::string name(Task task) const;
  Kernel kernel(Task task) const { return tasks_[task].kernel; }
  bool has_costs() const { return has_costs_; }
  // Returns the factor on the cost of the task's kernel. Throws a RunError on the result of clone_without_costs().
  double scale(Task task) const {
    if (!has_costs_) [[unlikely]] {
      reject_cost_access();
    }
    return tasks_[task].scale;
  }
  // Returns the priority that the workload assigned. Policies should call Context::priority(), which applies the run's
  // `priorities` setting.
  double priority(Task task) const { return tasks_[task].priority; }
  bool has_priorities() const { return has_priorities_; }
  Worker pinned(Task task) const { return tasks_[task].pinned; }
  const Indices& indices(Task task) const { return tasks_[task].indices; }

  // Returns the task's accesses in the order of the kernel's arguments.
  std::span<const Access> accesses(Task task) const { return accesses_[task]; }
  // Whether `task` combines the partial values of a reduction.
  bool is_merge(Task task) const { return !accesses(task).empty() && accesses(task).front().mode == Mode::merge; }
  // Predecessors and successors are sorted by id and have no duplicates.
  std::span<const Task> predecessors(Task task) const {
    if (is_streamed_) [[unlikely]] {
      reject_predecessor_access();
    }
    return predecessors_[task];
  }
  std::span<const Task> successors(Task task) const { return successors_[task]; }

  // Returns the names of the processors that KernelInfo::costs refers to; empty without CostSource::matrix kernels.
  const std::vector<std::string>& processors() const { return processors_; }
  // Returns the transfer rate of each ordered pair of processors(), by row; empty if all are 1. It divides
  // DatumInfo::delay.
  const std::vector<double>& get_processor_rates() const { return processor_rates_; }

  // Returns the same tasks, data and dependencies with nothing that states a duration: no scale, and no kernel's
  // `flops`, `gpu_speedup` or `costs`.
  Graph clone_without_costs() const;

private:
  friend class GraphBuilder;
  friend class GrowingGraph;

  [[noreturn]] static void reject_cost_access();
  [[noreturn]] static void reject_predecessor_access();

  // Unlike the rows of a CsrArray, these can be relocated one at a time.
  template <class T> struct Rows {
    struct Extent {
      std::uint32_t offset = 0;
      std::uint32_t size = 0;
    };
    std::span<const T> operator[](std::size_t row) const {
      return {values.data() + extents[row].offset, extents[row].size};
    }

    std::vector<Extent> extents;
    std::vector<T> values;
  };

  struct TaskInfo {
    double scale;
    double priority;
    Kernel kernel;
    Worker pinned;
    Indices indices;
    std::uint32_t name_end; // Offset into names_. The name starts at the previous task's name_end.
  };

  // The ends of the ids that a job and all earlier jobs use.
  struct JobExtent {
    std::uint32_t task_end = 0;
    std::uint32_t datum_end = 0;
  };

  std::vector<KernelInfo> kernels_;
  std::vector<DatumInfo> data_;
  std::vector<TaskInfo> tasks_;
  std::string names_;
  Rows<Access> accesses_;
  CsrArray<Task> predecessors_;
  Rows<Task> successors_;
  std::vector<std::string> processors_;
  std::vector<double> processor_rates_;
  // These two end at the last task whose value is not the default.
  std::vector<TaskDemand> demands_;
  std::vector<Seconds> release_times_;
  std::vector<JobInfo> jobs_;
  std::vector<JobExtent> job_extents_;
  std::vector<Job> task_jobs_;
  JobExtent arrived_{no_index, no_index};
  std::size_t arrived_job_count_ = no_index;
  bool has_multicore_tasks_ = false;
  bool has_memory_demands_ = false;
  bool has_priorities_ = false;
  bool has_costs_ = true;
  bool is_streamed_ = false;
};

} // namespace schedlab
