#include <schedlab/error.hpp>
#include <schedlab/graph_builder.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace schedlab {
namespace {

void check_limit(double count, std::size_t limit, std::string_view item_name) {
  if (count > static_cast<double>(limit)) {
    throw InputError(fmt::format("the graph would have {:.0f} {}, above the limit of {}", count, item_name, limit));
  }
}

// Returns the cause for which `demand` is invalid, or an empty string.
std::string find_demand_error(const TaskDemand& demand) {
  if (demand.min_cores < 1 || demand.max_cores > max_task_cores) {
    return fmt::format("cores ({}) must be between 1 and {}", demand.min_cores < 1 ? 0 : demand.max_cores,
                       max_task_cores);
  }
  if (demand.min_cores > demand.max_cores) {
    return fmt::format("minimum cores ({}) must not exceed maximum cores ({})", demand.min_cores, demand.max_cores);
  }
  if (!demand.is_moldable && demand.min_cores != demand.max_cores) {
    return fmt::format("a range of cores ({} to {}) requires is_moldable", demand.min_cores, demand.max_cores);
  }
  if (std::isnan(demand.serial_fraction) || demand.serial_fraction < 0 || demand.serial_fraction > 1) {
    return fmt::format("serial_fraction ({}) must be between 0 and 1", demand.serial_fraction);
  }
  if (!demand.is_moldable && demand.serial_fraction != 0) {
    return fmt::format(
        R"(serial_fraction ({}) applies only to a moldable task, whose cores are {{"min": A, "max": B}})",
        demand.serial_fraction);
  }
  if (demand.memory > max_datum_bytes) {
    return fmt::format("memory ({} bytes) is above the limit of 1 PiB", demand.memory);
  }
  return {};
}

bool is_valid_release_time(Seconds time) { return std::isfinite(time) && time >= 0; }

} // namespace

void GraphBuilder::check_counts(double task_count, double datum_count) {
  check_limit(task_count, max_tasks, "tasks");
  check_limit(datum_count, max_data, "data");
}

void GraphBuilder::reserve(double task_count, double datum_count) {
  check_counts(task_count, datum_count);
  const auto count = static_cast<std::size_t>(task_count);
  graph_.tasks_.reserve(count);
  // Reserved pages that stay unused are never touched, so they consume no physical memory.
  constexpr std::size_t typical_operand_count = 3;
  graph_.accesses_.extents.reserve(count);
  graph_.accesses_.values.reserve(count * typical_operand_count);
  graph_.predecessors_.reserve(count, count * typical_operand_count);
  graph_.data_.reserve(static_cast<std::size_t>(datum_count));
  histories_.reserve(static_cast<std::size_t>(datum_count));
}

Kernel GraphBuilder::add_kernel(KernelInfo kernel) {
  graph_.kernels_.push_back(std::move(kernel));
  return Kernel(graph_.kernels_.size() - 1);
}

Datum GraphBuilder::add_datum(DatumInfo datum) {
  check_limit(static_cast<double>(graph_.data_.size() + 1), max_data, "data");
  if (datum.bytes > max_datum_bytes) {
    throw InputError(fmt::format("datum {} has {} bytes, above the limit of 1 PiB", datum.name, datum.bytes));
  }
  histories_.emplace_back().has_value = datum.home != no_memory;
  graph_.data_.push_back(std::move(datum));
  return Datum(graph_.data_.size() - 1);
}

void GraphBuilder::validate_task(const TaskSpec& task, std::span<const Access> accesses) const {
  if (task.kernel >= graph_.kernels_.size()) {
    throw InputError(
        fmt::format("task {}: kernel {} was never declared", graph_.tasks_.size(), std::size_t{task.kernel}));
  }
  const auto reject = [&](std::string_view cause) {
    const std::string name =
        task.name.empty() ? detail::format_task_name(graph_[task.kernel].name, task.indices) : std::string(task.name);
    throw InputError(fmt::format("task {}: {}", name, cause));
  };
  if (!std::isfinite(task.scale)) {
    reject(fmt::format("cost scale ({}) must be finite", task.scale));
  }
  if (task.scale < 0) {
    reject(fmt::format("cost scale ({}) must not be negative", task.scale));
  }
  if (!std::isfinite(task.priority)) {
    reject(fmt::format("priority ({}) must be finite", task.priority));
  }
  if (task.demand != single_core_demand) {
    if (const std::string cause = find_demand_error(task.demand); !cause.empty()) {
      reject(cause);
    }
  }
  if (!is_valid_release_time(task.release_time)) {
    reject(fmt::format("release_time ({}) must be finite and not negative", task.release_time));
  }
  for (const Task predecessor : task.after) {
    if (predecessor >= graph_.tasks_.size()) {
      reject(fmt::format("`after` lists task {}, which was not submitted before this task", std::size_t{predecessor}));
    }
  }
  for (const Access& access : accesses) {
    if (access.datum >= graph_.data_.size()) {
      reject(fmt::format("datum {} was never registered", std::size_t{access.datum}));
    }
  }
  detail::validate_accesses(
      accesses, [&](Datum datum) { return histories_[datum].has_value; },
      [&](Datum datum) { return graph_[datum].merge < graph_.kernels_.size(); },
      [&](const char* message, Datum datum) { reject(fmt::format(fmt::runtime(message), graph_[datum].name)); });
}

Task GraphBuilder::add_task(const TaskSpec& task, std::span<const Access> accesses) {
  validate_task(task, accesses);
  for (const Access& access : accesses) {
    add_synchronization_tasks(access);
  }
  const Task id{static_cast<std::uint32_t>(graph_.tasks_.size())};
  for (const Access& access : accesses) {
    record_access(access, id);
  }
  // A predecessor that was submitted after the barrier already depends on it.
  const auto derived_predecessors = graph_.predecessors_.get_open_row();
  if (last_barrier_ != no_task &&
      std::ranges::none_of(derived_predecessors, [&](Task other) { return other > last_barrier_ && other != id; })) {
    graph_.predecessors_.append_value(last_barrier_);
  }
  return append_task(task, accesses);
}

Task GraphBuilder::add_task_verbatim(const TaskSpec& task, std::span<const Access> accesses) {
  validate_task(task, accesses);
  for (const Access& access : accesses) {
    histories_[access.datum].has_value |= changes_value(access.mode);
  }
  return append_task(task, accesses);
}

// Adds the merge or barrier task that must precede a task with `access`.
void GraphBuilder::add_synchronization_tasks(const Access& access) {
  DatumHistory& history = histories_[access.datum];
  if (history.needs_merge(access.mode)) {
    add_merge_task(access.datum);
  } else if (history.needs_barrier(access.mode)) {
    history.group_predecessors = {add_barrier_task(history.group_predecessors)};
  }
}

void GraphBuilder::record_access(const Access& access, Task task) {
  if (access.mode == Mode::scratch) {
    return;
  }
  DatumHistory& history = histories_[access.datum];
  if (access.mode == Mode::reduce && history.mode != Mode::reduce) {
    open_reductions_.push_back(access.datum);
  }
  history.add_access(access.mode, task);
  graph_.predecessors_.append_values(history.group_predecessors);
  history.has_value = true;
}

void GraphBuilder::add_merge_task(Datum datum) {
  TaskSpec task{.kernel = graph_[datum].merge, .priority = -never, .scale = histories_[datum].merge_scale};
  for (const Task contributor : histories_[datum].group) {
    task.priority = std::max(task.priority, graph_.priority(contributor));
  }
  const Access access{datum, Mode::merge};
  record_access(access, Task(graph_.tasks_.size()));
  append_task(task, std::span(&access, 1));
}

Task GraphBuilder::add_barrier_task(std::span<const Task> after) {
  if (barrier_kernel_ == no_kernel) {
    barrier_kernel_ = add_kernel({.name = "barrier", .source = CostSource::seconds});
  }
  if (last_barrier_ != no_task) {
    graph_.predecessors_.append_value(last_barrier_);
  }
  TaskSpec join{.kernel = barrier_kernel_, .scale = 0, .after = after};
  for (const Task task : after) {
    join.priority = std::max(join.priority, graph_.priority(task));
  }
  return append_task(join, {});
}

void GraphBuilder::merge_open_reductions() {
  for (const Datum datum : std::exchange(open_reductions_, {})) {
    if (histories_[datum].mode == Mode::reduce) {
      add_merge_task(datum);
    }
  }
}

void GraphBuilder::barrier() {
  merge_open_reductions();
  const std::size_t job_start = graph_.has_jobs() ? *graph_.get_tasks(Job(graph_.jobs_.size() - 1)).begin() : 0U;
  const std::size_t first = last_barrier_ == no_task ? job_start : last_barrier_ + std::size_t{1};
  std::vector<bool> has_successor(graph_.tasks_.size() - first);
  for (std::size_t index = first; index < graph_.tasks_.size(); ++index) {
    for (const Task other : graph_.predecessors_[index]) {
      if (other >= first) {
        has_successor[other - first] = true;
      }
    }
  }
  std::vector<Task> exit_tasks;
  for (std::size_t index = 0; index < has_successor.size(); ++index) {
    if (!has_successor[index]) {
      exit_tasks.push_back(Task(first + index));
    }
  }
  if (!exit_tasks.empty()) {
    last_barrier_ = add_barrier_task(exit_tasks);
  }
}

// Appends a task whose derived predecessors are already in the open row of Graph::predecessors_.
Task GraphBuilder::append_task(const TaskSpec& task, std::span<const Access> accesses) {
  const Task id{static_cast<std::uint32_t>(graph_.tasks_.size())};
  auto& predecessors = graph_.predecessors_;
  predecessors.append_values(task.after);
  const std::span<Task> row = predecessors.get_open_row();
  std::sort(row.begin(), row.end());
  auto end = std::unique(row.begin(), row.end());
  if (end != row.begin() && *(end - 1) == id) { // A task that accesses one datum twice depends on itself.
    --end;
  }
  predecessors.truncate_open_row(static_cast<std::size_t>(end - row.begin()));
  auto& operands = graph_.accesses_.values;
  graph_.accesses_.extents.push_back(
      {static_cast<std::uint32_t>(operands.size()), static_cast<std::uint32_t>(accesses.size())});
  for (const Access& access : accesses) { // For short rows, this loop is faster than vector::insert().
    operands.push_back(access);
  }
  graph_.names_ += task.name;
  check_limit(static_cast<double>(id) + 1, max_tasks, "tasks");
  check_limit(static_cast<double>(predecessors.get_value_count()), max_edges, "edges");
  check_limit(static_cast<double>(operands.size()), max_edges, "operands");
  check_limit(static_cast<double>(graph_.names_.size()), no_index, "bytes of task names");

  predecessors.close_row();
  graph_.tasks_.push_back({task.scale, task.priority, task.kernel, task.pinned, task.indices,
                           static_cast<std::uint32_t>(graph_.names_.size())});
  graph_.has_priorities_ |= task.priority != 0;
  if (graph_.has_jobs() || task.release_time > 0 || task.demand != single_core_demand) [[unlikely]] {
    record_demand(task, id);
    record_job_membership(id);
  }
  return id;
}

void GraphBuilder::record_demand(const TaskSpec& task, Task id) {
  if (task.demand != single_core_demand) {
    graph_.demands_.resize(id);
    graph_.demands_.push_back(task.demand);
    graph_.has_multicore_tasks_ |= task.demand.max_cores > 1;
    graph_.has_memory_demands_ |= task.demand.memory > 0;
  }
  const Seconds release_time = std::max(task.release_time, graph_.has_jobs() ? graph_.jobs_.back().release_time : 0);
  if (release_time > 0) {
    graph_.release_times_.resize(id);
    graph_.release_times_.push_back(release_time);
  }
}

void GraphBuilder::record_job_membership(Task task) {
  if (!graph_.has_jobs()) {
    return;
  }
  const auto job = Job(graph_.jobs_.size() - 1);
  graph_.task_jobs_.push_back(job);
  if (const auto predecessors = graph_.predecessors_[task];
      !predecessors.empty() && graph_.get_job(predecessors.front()) != job) {
    throw InputError(fmt::format("task {} of job {} depends on task {} of job {}, but jobs must be independent",
                                 graph_.name(task), graph_[job].name, graph_.name(predecessors.front()),
                                 graph_[graph_.get_job(predecessors.front())].name));
  }
  Graph::JobExtent& extent = graph_.job_extents_.back();
  extent.task_end = task + 1;
  for (const Access& access : graph_.accesses(task)) {
    extent.datum_end = std::max(extent.datum_end, access.datum + 1);
  }
}

Job GraphBuilder::begin_job(JobInfo job) {
  close_job();
  const auto reject = [&](std::string_view cause) { throw InputError(fmt::format("job {}: {}", job.name, cause)); };
  if (!graph_.has_jobs() && !graph_.tasks_.empty()) {
    reject(fmt::format("task {} precedes the first job", graph_.name(Task{0})));
  }
  if (!is_valid_release_time(job.release_time)) {
    reject(fmt::format("release_time ({}) must be finite and not negative", job.release_time));
  }
  if (graph_.has_jobs() && job.release_time < graph_.jobs_.back().release_time) {
    reject(fmt::format("release_time ({}) precedes that of the previous job ({})", job.release_time,
                       graph_.jobs_.back().release_time));
  }
  if (std::isnan(job.requested_time) || job.requested_time < 0) {
    reject(fmt::format("requested_time ({}) must not be negative", job.requested_time));
  }
  last_barrier_ = no_task;
  graph_.job_extents_.push_back(graph_.has_jobs() ? graph_.job_extents_.back() : Graph::JobExtent{});
  graph_.jobs_.push_back(std::move(job));
  return Job(graph_.jobs_.size() - 1);
}

// Completes the tasks of the current job, or of a graph without jobs.
void GraphBuilder::close_job() {
  merge_open_reductions();
  if (graph_.has_jobs() && graph_.get_tasks(Job(graph_.jobs_.size() - 1)).size() == 0) {
    throw InputError(fmt::format("job {} has no task", graph_.jobs_.back().name));
  }
}

// A counting sort of the edges by their predecessor.
void GraphBuilder::compute_successors() {
  auto& [extents, successors] = graph_.successors_;
  extents.resize(graph_.tasks_.size());
  successors.resize(graph_.edge_count());
  for (const Task task : graph_.tasks()) {
    for (const Task predecessor : graph_.predecessors_[task]) {
      ++extents[predecessor].size;
    }
  }
  std::uint32_t offset = 0;
  for (const Task task : graph_.tasks()) {
    extents[task].offset = offset;
    offset += std::exchange(extents[task].size, 0);
    for (const Task predecessor : graph_.predecessors_[task]) {
      successors[extents[predecessor].offset + extents[predecessor].size++] = task;
    }
  }
}

Graph GraphBuilder::finish() {
  close_job();
  histories_ = {};
  if (barrier_kernel_ != no_kernel) {
    // The barrier kernel must not make a worker kind usable that can run no other kernel.
    const auto has_other_kernel = [&](bool KernelInfo::* has_implementation) {
      return std::ranges::count(graph_.kernels_, true, has_implementation) > 1;
    };
    KernelInfo& barrier = graph_.kernels_[barrier_kernel_];
    barrier.on_cuda = has_other_kernel(&KernelInfo::on_cuda);
    barrier.on_cpu = has_other_kernel(&KernelInfo::on_cpu) || !barrier.on_cuda;
  }
  compute_successors();
  Graph graph = std::move(graph_);
  *this = {};
  return graph;
}

} // namespace schedlab
