#pragma once

#include <schedlab/features.hpp>
#include <schedlab/graph.hpp>
#include <schedlab/machine.hpp>
#include <schedlab/options.hpp>
#include <schedlab/random.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace schedlab {

class Policy;

enum class TaskState : std::uint8_t {
  waiting,   // A predecessor has not finished, or the release time has not come.
  ready,     // Held by the policy.
  committed, // Assigned to a worker and not yet launched. It can be taken back.
  launched,  // Issued to the back end.
  finished,
};

// A task in a policy's queue. Context::least_missing() caches the task's inputs in `noted`, because looking them up in
// a large graph touches one memory page per task.
struct QueuedTask {
  Task task;
  std::array<Datum, 3> noted{no_datum, no_datum, no_datum};
  std::uint64_t stamp = 0; // For the policy's use.
};

// A policy's queries and actions. It is the same on both back ends, and exposes estimates, never true durations.
class Context {
public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Unless the run's estimates are exact, graph() and machine() state no cost of a task or speed of a worker.
  const Graph& graph() const { return graph_; }
  const Machine& machine() const { return machine_; }
  // The values of the policy's declared parameters.
  const Options& options() const { return options_; }
  // Whether the makespan includes writing each modified datum back to its home memory.
  bool includes_write_back() const { return includes_write_back_; }
  // The features that the workload and the machine have. Features::data_loss is never included.
  Features get_features() const { return features_; }
  Seconds now() const { return now_; }
  Random& random() { return random_; }

  // Returns false if the kernel has no code for `worker`, `task` is pinned elsewhere, or its data do not fit there.
  virtual bool can_run(Task task, Worker worker) const = 0;
  // Tasks that can run on the same workers share a group; groups are numbered from 0.
  virtual std::uint32_t group(Task task) const = 0;
  virtual std::uint32_t group_count() const = 0;
  // Returns the workers that can run `task`, in ascending order. The result is never empty.
  virtual std::span<const Worker> candidates(Task task) const = 0;
  // Returns the estimated duration, or `never` if `task` cannot run on `worker`. It is the same on all eligible workers
  // of a class. For a moldable task it is the duration on TaskDemand::min_cores.
  virtual Seconds estimate(Task task, Worker worker) const = 0;
  // Returns the priority of `task`. A higher value should run first.
  virtual double priority(Task task) const = 0;

  // Returns the time of an uncontended transfer, staged through RAM if there is no direct route.
  virtual Seconds transfer_estimate(Datum datum, Memory from, Memory to) const = 0;
  // Returns the transfer time from the nearest valid replica, or 0 if expects(to, datum) or `datum` has no value yet.
  virtual Seconds transfer_estimate(Datum datum, Memory to) const = 0;
  // Returns the sum of transfer_estimate(datum, memory of `worker`) over the inputs of `task`.
  virtual Seconds transfer_estimate(Task task, Worker worker) const = 0;

  // Returns whether `memory` has a valid replica of `datum`.
  virtual bool holds(Memory memory, Datum datum) const = 0;
  // Returns whether a replica of `datum` in `memory` is valid, in transfer, or requested.
  virtual bool expects(Memory memory, Datum datum) const = 0;
  // Returns the total size of the inputs of `task` that have no valid replica in the memory of `worker`.
  virtual Bytes missing_bytes(Task task, Worker worker) const = 0;
  // Returns the index of the first task in `tasks` with minimal missing_bytes(), several times faster than one call per
  // task. `tasks` must not be empty.
  virtual std::size_t least_missing(std::span<QueuedTask> tasks, Worker worker) const = 0;
  virtual Bytes free_bytes(Memory memory) const = 0;

  virtual TaskState state(Task task) const = 0;
  // Returns the worker to which `task` was committed, or no_worker if it is waiting or ready.
  virtual Worker worker_of(Task task) const = 0;
  // Returns the committed and launched tasks of `worker`, in execution order.
  virtual std::span<const Task> committed(Worker worker) const = 0;
  // Returns the estimated end of the tasks of committed(worker), ignoring transfers, or now() if there are none.
  virtual Seconds busy_until(Worker worker) const = 0;

  // Requests a transfer of the current value of `datum`, queued behind the transfers that committed tasks need. Until
  // tasks have used the replica once per request, it is evicted last, and never for another prefetch. The request is
  // ignored while `datum` has no value or a task is about to modify it. A prefetch to RAM is an early write-back.
  virtual void prefetch(Datum datum, Memory memory) = 0;
  // Prefetches each input of the task.
  virtual void prefetch(Task task, Worker worker) = 0;
  // Returns a committed task to the policy, without calling Policy::ready(). The result is false if it is launched.
  virtual bool take_back(Task task) = 0;
  // Sets a timer: every free slot is offered again at `time`, even if no other event occurs.
  virtual void wake_at(Seconds time) = 0;
  // Attaches an explanation to the decision about `task`. It is kept only if the run records a trace.
  virtual void set_reason(Task task, std::string_view reason) = 0;

  // The next two apply to the next commit of a ready task. Its cores are the worker for which next() returns it, those
  // of add_worker(), and then the first to become idle among the workers of the same memory and class. By default, a
  // moldable task gets an equal share of the idle workers among the ready tasks.
  virtual void set_core_count(Task task, std::uint32_t core_count) = 0;
  virtual void add_worker(Task task, Worker worker) = 0;
  // Returns the workers that a committed or launched task holds so far, starting with worker_of(task).
  virtual std::vector<Worker> get_workers(Task task) const = 0;
  // Like estimate(), on `core_count` cores. Returns `never` if the task or the host does not allow that count.
  virtual Seconds estimate_on_cores(Task task, Worker worker, std::uint32_t core_count) const = 0;
  // Returns the RAM capacity of the node of `memory`, less the demands of its committed and launched tasks; at least 0.
  virtual Bytes get_free_ram(Memory memory) const = 0;
  virtual bool is_up(Worker worker) const = 0;

  // Returns the watts that `task` draws on `worker` at the current pstate, or nothing if the machine states no power.
  virtual std::optional<double> estimate_power(Task task, Worker worker) const = 0;
  virtual std::uint32_t get_pstate(Memory memory) const = 0;
  // Returns false in a real run.
  virtual bool can_set_pstate() const = 0;
  // Changes the speed and power of a host at once, also for its running tasks. Estimates remain those of its initial
  // pstate.
  virtual void set_pstate(Memory memory, std::uint32_t pstate) = 0;

protected:
  Context(const Graph& graph, const Machine& machine, Options options, Random random, bool includes_write_back)
      : graph_(graph), machine_(machine), options_(std::move(options)), random_(random),
        includes_write_back_(includes_write_back) {}
  virtual ~Context() = default;
  void set_now(Seconds now) { now_ = now; }
  void set_features(Features features) { features_ = features; }

private:
  friend std::unique_ptr<Policy> make_builtin_policy(Context& context, std::string_view spec);

  const Graph& graph_;
  const Machine& machine_;
  Options options_;
  Random random_;
  bool includes_write_back_;
  Features features_ = Features::none;
  Seconds now_ = 0;
};

// The eviction candidates of a memory, least recently used first. Data with a pending prefetch request come last.
class Victims {
public:
  virtual Datum first() const = 0;
  // Returns the candidate after `datum`, or no_datum after the last.
  virtual Datum after(Datum datum) const = 0;
  virtual bool contains(Datum datum) const = 0;
  // Returns whether the allocation is for a prefetch, which a policy may refuse, and not for a committed task.
  virtual bool for_prefetch() const = 0;

protected:
  ~Victims() = default;
};

} // namespace schedlab
