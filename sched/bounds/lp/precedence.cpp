#include "sched/bounds/lp/precedence.hpp"

#include "sched/bounds/lp/linear_program.hpp"
#include "sched/bounds/task_rows.hpp"

namespace schedlab {

std::optional<Seconds> solve_precedence_program(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                                                Seconds time_unit) {
  LinearProgram program;
  // Adds the row `earlier` <= `later`, where both are the columns of times.
  const auto add_order_row = [&](LinearProgram::Entries& earlier, LinearProgram::Entries& later) {
    const int row = program.add_row(-COIN_DBL_MAX, 0);
    earlier[row] = 1;
    later[row] = -1;
    return row;
  };
  LinearProgram::Entries makespan;
  for (const double worker_count : count_workers_by_class(machine)) {
    makespan[program.add_row(-COIN_DBL_MAX, 0)] = -worker_count; // The row's index is that of the class.
  }
  std::vector<LinearProgram::Entries> ends(graph.tasks().size());
  for (const Task task : graph.tasks()) {
    LinearProgram::Entries start;
    for (const Task predecessor : graph.predecessors(task)) {
      add_order_row(ends[predecessor], start);
    }
    if (graph.successors(task).empty()) {
      add_order_row(ends[task], makespan);
    }
    const int duration_row = add_order_row(start, ends[task]);
    const int assignment_row = program.add_row(1, 1);
    program.add_column(start);
    for (const WorkerClass worker_class : costs.get_eligibility().get_classes(task)) {
      program.add_column({{static_cast<int>(worker_class), costs.get_min_load(task, worker_class) / time_unit},
                          {duration_row, costs.get_min_duration(task, worker_class) / time_unit},
                          {assignment_row, 1}});
    }
  }
  for (const LinearProgram::Entries& end : ends) {
    program.add_column(end);
  }
  program.add_column(makespan, 1);
  return program.minimize().transform([&](double optimum) { return optimum * time_unit; });
}

} // namespace schedlab
