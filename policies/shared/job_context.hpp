#pragma once

#include <schedlab/core_groups.hpp>
#include <schedlab/planner.hpp>

#include <map>

namespace schedlab {

// The worker time and the RAM that earlier plans have reserved.
struct Reservations {
  explicit Reservations(const Machine& machine);

  std::vector<Timeline> workers;
  std::vector<RamTimeline> rams; // By memory; only the entries of hosts are used.
};

// A copy of consecutive tasks and of their data, with ids from 0. Every task is rigid.
struct JobGraph {
  JobGraph(const Context& context, IdRange<Task> tasks, std::span<const std::uint32_t> core_counts);

  Graph job_graph;
  std::vector<Datum> original_data; // By datum of `job_graph`.
};

// Presents one job to a planning function as a whole graph. Its tasks are released now at the earliest, and cannot run
// on workers that are down unless no others can run them. A Planner on this context plans around `reservations`.
class JobContext final : private JobGraph, public Context {
public:
  // The slots from which Planner::plan() built `plan`.
  struct Schedule {
    Plan plan;
    std::vector<Task> placement_order;
    std::vector<Slot> slots;
    Planner::Helpers helpers;
  };

  // All reference arguments must outlive this object. `core_counts` has an entry for each of `tasks`.
  JobContext(Context& parent, IdRange<Task> tasks, std::span<const std::uint32_t> core_counts,
             const CoreGroups& core_groups, const Reservations& reservations);

  Task get_original(Task task) const { return Task(first_task_ + task); }
  Datum get_original(Datum datum) const { return original_data[datum]; }
  const CoreGroups& get_core_groups() const { return core_groups_; }
  const Reservations& get_reservations() const { return reservations_; }
  // Planner::plan() records its schedule here, because a Plan has neither times nor core sets.
  void record_schedule(Schedule schedule) const { schedule_ = std::move(schedule); }
  const Schedule& get_schedule() const { return schedule_; }

  bool can_run(Task task, Worker worker) const override { return std::ranges::binary_search(candidates(task), worker); }
  std::uint32_t group(Task task) const override { return groups_[task]; }
  std::uint32_t group_count() const override { return static_cast<std::uint32_t>(candidates_.size()); }
  std::span<const Worker> candidates(Task task) const override { return candidates_[groups_[task]]; }
  Seconds estimate(Task task, Worker worker) const override {
    return estimate_on_cores(task, worker, graph().get_demand(task).min_cores);
  }
  Seconds estimate_on_cores(Task task, Worker worker, std::uint32_t core_count) const override {
    return can_run(task, worker) ? parent_.estimate_on_cores(get_original(task), worker, core_count) : never;
  }
  double priority(Task task) const override { return parent_.priority(get_original(task)); }
  Seconds transfer_estimate(Datum datum, Memory from, Memory to) const override {
    return parent_.transfer_estimate(get_original(datum), from, to);
  }
  Seconds transfer_estimate(Datum datum, Memory to) const override {
    return parent_.transfer_estimate(get_original(datum), to);
  }
  Seconds transfer_estimate(Task task, Worker worker) const override {
    return parent_.transfer_estimate(get_original(task), worker);
  }
  bool holds(Memory memory, Datum datum) const override { return parent_.holds(memory, get_original(datum)); }
  bool expects(Memory memory, Datum datum) const override { return parent_.expects(memory, get_original(datum)); }
  Bytes missing_bytes(Task task, Worker worker) const override {
    return parent_.missing_bytes(get_original(task), worker);
  }
  std::size_t least_missing(std::span<QueuedTask> tasks, Worker worker) const override;
  Bytes free_bytes(Memory memory) const override { return parent_.free_bytes(memory); }
  Bytes get_free_ram(Memory memory) const override { return parent_.get_free_ram(memory); }
  bool is_up(Worker worker) const override { return parent_.is_up(worker); }
  std::optional<double> estimate_power(Task task, Worker worker) const override {
    return parent_.estimate_power(get_original(task), worker);
  }
  std::uint32_t get_pstate(Memory memory) const override { return parent_.get_pstate(memory); }
  bool can_set_pstate() const override { return parent_.can_set_pstate(); }
  Seconds busy_until(Worker worker) const override { return std::max(now(), reservations_.workers[worker].end()); }

  // No task of the job is committed while it is planned.
  TaskState state(Task /*task*/) const override { return TaskState::waiting; }
  Worker worker_of(Task /*task*/) const override { return no_worker; }
  std::span<const Task> committed(Worker /*worker*/) const override { return {}; }
  std::vector<Worker> get_workers(Task /*task*/) const override { return {}; }
  bool take_back(Task /*task*/) override { return false; }

  void prefetch(Datum datum, Memory memory) override { parent_.prefetch(get_original(datum), memory); }
  void prefetch(Task task, Worker worker) override { parent_.prefetch(get_original(task), worker); }
  void wake_at(Seconds time) override { parent_.wake_at(time); }
  void set_reason(Task task, std::string_view reason) override { parent_.set_reason(get_original(task), reason); }
  void set_pstate(Memory memory, std::uint32_t pstate) override { parent_.set_pstate(memory, pstate); }
  void set_core_count(Task /*task*/, std::uint32_t /*core_count*/) override { reject_core_selection(); }
  void add_worker(Task /*task*/, Worker /*worker*/) override { reject_core_selection(); }

private:
  [[noreturn]] static void reject_core_selection();
  std::vector<Worker> list_candidates(Task task) const;

  Context& parent_;
  Task first_task_;
  const CoreGroups& core_groups_;
  const Reservations& reservations_;
  std::vector<std::uint32_t> groups_;           // By task.
  std::vector<std::vector<Worker>> candidates_; // By group.
  mutable Schedule schedule_;
};

} // namespace schedlab
