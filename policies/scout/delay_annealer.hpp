#pragma once

#include "problem_model.hpp"

#include <schedlab/planner.hpp>

namespace schedlab::scout {

// Simulated annealing in the delay model, in which a value reaches another memory after a fixed time. That model is
// exact on the machine `textbook`, and an evaluation is about 100 times faster than a dry run.
class DelayAnnealer {
public:
  // The arguments must outlive this object.
  DelayAnnealer(const Context& context, const ProblemModel& model);

  // Returns the estimated planning time of one step.
  Seconds get_step_cost() const;
  // Returns the best plan that `step_count` steps from `initial_plan` find. It stops at `lower_bound`. `order` must be
  // a topological order of all tasks that agrees with `initial_plan`.
  Plan improve_plan(const Plan& initial_plan, std::span<const Task> order, std::size_t step_count, Seconds lower_bound,
                    Random& random);

private:
  struct State {
    std::vector<Task> order;     // Topological. Each worker runs its tasks in this order.
    std::vector<Worker> workers; // By task.
    std::vector<Seconds> starts; // By task.
    Seconds makespan = never;
  };
  struct Input {
    Task from;
    Seconds delay; // Negative if it depends on the pair of memories.
    const Dataflow::Edge* edge;
  };

  // Sets the start times and the makespan of `state`. The makespan is `never` if it exceeds `limit`.
  void evaluate_state(State& state, Seconds limit);
  void mutate_state(State& state, Random& random);
  Worker select_other_worker(const State& state, Task task, Random& random) const;
  void move_in_order(State& state, Task task, std::size_t new_index);
  void move_cluster(State& state, Task task, Worker worker, Random& random) const;
  void sort_by_start(State& state) const;

  const Context& context_;
  const ProblemModel& model_;
  const Graph& graph_;
  Dataflow flow_;
  CsrArray<Input> inputs_; // By task.
  // The remaining members are scratch space.
  std::vector<Seconds> ends_;       // By task.
  std::vector<Seconds> free_times_; // By worker.
  std::vector<std::uint8_t> is_moved_;
  std::vector<Task> moved_tasks_;
};

} // namespace schedlab::scout
