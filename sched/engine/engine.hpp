#pragma once

#include "sched/engine/engine_event.hpp"
#include "sched/engine/executor.hpp"
#include "sched/engine/problem.hpp"
#include "sched/engine/record.hpp"

#include <memory>

namespace schedlab {

// The state machine that both back ends drive. A back end calls set_time(), reports events with handle_event(), and
// calls dispatch(), which issues commands; the first dispatch() starts the run. It owns no thread, lock or clock. A
// policy error throws a RunError that names the policy, after which the engine accepts no more events.
class Engine {
public:
  // Constructs the policy unless the problem is open, so a static policy plans here. The arguments must outlive the
  // engine.
  Engine(const Problem& problem, Executor& executor);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  void set_time(Seconds now);
  Seconds get_time() const;
  // Returns the task that finished, or no_task for another kind of event.
  Task handle_event(const EngineEvent& event);
  // Notifies the policy of the events since the last call, offers it the free slots, and issues commands.
  void dispatch();

  // dispatch() in steps. advance_to_offer() returns the worker whose slot is offered next, which must be passed to
  // make_offer() before any other call, or no_worker once the dispatch is complete.
  Worker advance_to_offer();
  // Asks the policy for a task for `worker`, and commits its answer.
  void make_offer(Worker worker);

  // The functions below change an open problem between two dispatches.

  // Constructs a policy for the tasks that have been submitted since the last dispatch, and for all later ones if the
  // graph is streamed. All other tasks must have finished. The policy's clock starts at 0.
  void start_policy();
  // Calls Policy::run_finished() unless it has been called. A closed problem and start_policy() do so themselves.
  void finish_policy();
  // Accepts a task that the graph and the costs have gained, and that is a successor of as many unfinished tasks.
  void submit_task(Task task, std::size_t predecessor_count);
  // The tasks that the policy knows to have finished. The caller clears the list, and may then reuse their ids.
  std::vector<Task>& get_retired_tasks();
  // Returns an id that no datum or private instance has. The caller describes it in the graph, and calls add_datum().
  Datum allocate_datum_id();
  void add_datum(Datum datum);
  // Frees the ids of `datum` and its private instances. A host write must be in progress.
  void remove_datum(Datum datum);
  // See CoherenceManager::try_begin_host_access(). No unfinished task may conflict with the access.
  bool try_begin_host_access(Datum datum, bool writes);
  // Whether a host access has requested a transfer or invalidated a replica since the last dispatch.
  bool has_undispatched_changes() const;
  void end_host_write(Datum datum);

  // Requests the transfer of every datum to its home memory. All tasks must have finished.
  void write_back_all_data();

  Context& get_context();
  // Returns whether every task has finished and no transfer is in flight.
  bool is_done() const;
  std::span<const Task> get_launched_tasks(Worker worker) const;
  std::vector<BufferLocation> list_valid_replicas() const;
  const Record& get_record() const;
  Record take_record();

private:
  class Core;
  std::unique_ptr<Core> core_;
};

} // namespace schedlab
