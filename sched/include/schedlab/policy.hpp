#pragma once

#include <schedlab/context.hpp>
#include <schedlab/error.hpp>
#include <schedlab/registration.hpp>
#include <schedlab/task_queue.hpp>

#include <memory>
#include <optional>

namespace schedlab {

// A scheduling policy: plain single-threaded code that holds ready tasks and hands them to workers.
//
// After each batch of events the engine calls finished() and ready() for the whole batch, then offers the free slots
// through next(), in rounds of one slot per worker: first to the workers that have just finished a task, then to the
// others by id. Rounds repeat until one commits nothing. No slot is offered while the policy holds no task.
class Policy {
public:
  using Task = schedlab::Task;
  using Worker = schedlab::Worker;
  using Datum = schedlab::Datum;
  using Memory = schedlab::Memory;
  using Seconds = schedlab::Seconds;
  using Job = schedlab::Job;
  using Features = schedlab::Features;

  // A policy that needs no kernel estimates redeclares this as false, and then needs no calibration for a real run.
  static constexpr bool uses_estimates = true;
  // A Runtime gives a policy that needs the whole graph its tasks in batches, with a new instance for each. A policy
  // that examines a task only from ready() to finished() redeclares this as false; one instance then receives the tasks
  // as they are submitted. See Graph::is_streamed().
  static constexpr bool needs_whole_graph = true;
  // A run that has any other feature is refused. A policy that does not need the whole graph handles release times and
  // jobs without declaring them.
  static constexpr Features features = Features::none;

  explicit Policy(Context& context) : context_(context) {}
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  virtual ~Policy() = default;

  // The task's predecessors have finished, the last on `released_by` (no_worker for a task that has none).
  virtual void ready(Task task, Worker released_by) = 0;
  // The worker has a free slot: commit a ready task to it, or leave it free.
  virtual std::optional<Task> next(Worker worker) = 0;

  virtual void finished(Task /*task*/, Worker /*worker*/) {}
  // A replica became valid in a memory, by a transfer or by a task's write.
  virtual void arrived(Datum /*datum*/, Memory /*memory*/) {}
  // A valid replica was selected for eviction, or was invalidated by a write in another memory.
  virtual void left(Datum /*datum*/, Memory /*memory*/) {}
  // Selects the datum to evict. Returning nothing is legal only for a prefetch, which then waits.
  virtual std::optional<Datum> victim(Memory /*memory*/, const Victims& victims) { return victims.first(); }

  // graph() has gained the tasks and data of `job`. This call precedes ready() for each of them.
  virtual void job_arrived(Job /*job*/) {}
  // `worker` is not offered from worker_down() until worker_up().
  virtual void worker_down(Worker /*worker*/) {}
  virtual void worker_up(Worker /*worker*/) {}
  // A failure has removed `task` from `worker`, for which next() had returned it. ready() will be called for it again.
  virtual void aborted(Task /*task*/, Worker /*worker*/) {}
  // Called once, after the last task and the last transfer of a complete run.
  virtual void run_finished() {}

protected:
  Context& context() const { return context_; }
  const Graph& graph() const { return context_.graph(); }
  const Machine& machine() const { return context_.machine(); }

private:
  Context& context_;
};

} // namespace schedlab
