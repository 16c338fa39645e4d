#include "sched/bounds/linear_bounds.hpp"

#include "sched/bounds/lp/precedence.hpp"
#include "sched/bounds/lp/traffic.hpp"
#include "sched/bounds/task_rows.hpp"
#include "sched/cost/longest_paths.hpp"

#include <schedlab/class_prices.hpp>
#include <schedlab/error.hpp>
#include <schedlab/tolerance.hpp>

#include <ClpSimplex.hpp>

#include <map>
#include <numeric>

namespace schedlab {
namespace {

// Minimizes the makespan (column 0), subject to each class's load (the first rows) and each added path being at most
// the makespan. The tasks of a kernel share their variables while the same paths contain them, which keeps the LP
// small.
class AreaProgram {
public:
  AreaProgram(const Graph& graph, const Machine& machine, const BoundCosts& costs)
      : graph_(graph), costs_(costs), rows_(graph, costs), worker_counts_(count_workers_by_class(machine)),
        task_blocks_(graph.tasks().size()), weights_(graph.tasks().size()) {
    for (const Task task : graph.tasks()) {
      for (const WorkerClass worker_class : costs_.get_eligibility().get_classes(task)) {
        weights_[task] += costs.get_min_duration(task, worker_class);
      }
      time_unit_ += weights_[task] / static_cast<double>(weights_.size());
    }
    time_unit_ = time_unit_ > 0 ? time_unit_ : 1;
    model_.setLogLevel(0);
    model_.resize(static_cast<int>(worker_counts_.size()), 0);
    std::vector<int> load_rows(worker_counts_.size());
    std::iota(load_rows.begin(), load_rows.end(), 0);
    std::vector<double> coefficients;
    for (const int load_row : load_rows) {
      model_.setRowBounds(load_row, -COIN_DBL_MAX, 0);
      coefficients.push_back(-worker_counts_[load_row]);
    }
    model_.addColumn(static_cast<int>(load_rows.size()), load_rows.data(), coefficients.data(), 0, COIN_DBL_MAX, 1);
    std::vector<Block> blocks;
    for (const Task task : graph.tasks()) {
      task_blocks_[task] = rows_.get_row(task);
      if (task_blocks_[task] == blocks.size()) {
        blocks.push_back({task});
      }
      Block& block = blocks[task_blocks_[task]];
      block.representative = weights_[task] > weights_[block.representative] ? task : block.representative;
      block.weight += weights_[task];
      ++block.task_count;
    }
    add_blocks(blocks);
  }

  // Returns the optimum before any path is added.
  Seconds solve_area() {
    constexpr std::size_t max_cold_start_block_count = 1000;
    if (blocks_.size() > max_cold_start_block_count) {
      set_initial_basis();
      model_.primal();
    } else {
      model_.dual();
    }
    if (!model_.isProvenOptimal()) {
      throw RunError("Clp could not solve the area LP");
    }
    return model_.objectiveValue() * time_unit_;
  }

  // Adds the longest path and solves again, until no path is longer than `bounds.iterative`, the total effort reaches
  // its limit, or this call has read about `max_entry_count` matrix entries. The limits are not on wall time, so that
  // the result is reproducible.
  void add_violated_paths(LinearBounds& bounds, double max_entry_count) {
    constexpr double max_effort = 3e8;
    constexpr int max_pivot_count = 20'000;
    model_.setMaximumIterations(max_pivot_count);
    std::vector<Task> path;
    for (double entry_count = 0; !bounds.has_converged && effort_ < max_effort && entry_count < max_entry_count;) {
      if (compute_longest_path(path) <= bounds.iterative * (1 + 1e-6)) {
        bounds.has_converged = true;
        return;
      }
      add_path(path);
      model_.dual();
      if (!model_.isProvenOptimal()) {
        effort_ = max_effort;
        return;
      }
      bounds.iterative = std::max(bounds.iterative, model_.objectiveValue() * time_unit_);
      const double step_count = 10.0 + model_.numberIterations();
      entry_count += step_count * model_.getNumElements();
      effort_ += step_count * (model_.numberRows() + model_.numberColumns()) +
                 static_cast<double>(graph_.edge_count() + graph_.tasks().size());
    }
  }

  Seconds get_time_unit() const { return time_unit_; }

  std::vector<double> get_prices() const {
    std::vector<double> prices;
    prices.reserve(worker_counts_.size());
    for (std::size_t load_row = 0; load_row < worker_counts_.size(); ++load_row) {
      prices.push_back(std::max(0.0, -model_.dualRowSolution()[load_row]));
    }
    return prices;
  }

private:
  // Stores the longest path under the current solution in `path`, and returns its length.
  Seconds compute_longest_path(std::vector<Task>& path) {
    std::vector<double> time_ratios(blocks_.size());
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      const Block& block = blocks_[index];
      for_each_column(block, [&](int column, WorkerClass /*worker_class*/, double time_ratio) {
        time_ratios[index] +=
            block.weight > 0 ? time_ratio * model_.primalColumnSolution()[column] * time_unit_ / block.weight : 0;
      });
    }
    std::vector<Seconds> durations(weights_.size());
    for (const Task task : graph_.tasks()) {
      durations[task] = weights_[task] * time_ratios[task_blocks_[task]];
    }
    std::vector<Seconds> ends = std::move(durations); // The LP ignores release times.
    for (const Task task : graph_.tasks()) {
      ends[task] += get_max_time(graph_.predecessors(task), ends);
    }
    const auto find_latest = [&](std::span<const Task> tasks) {
      return tasks.empty() ? no_task : *std::ranges::max_element(tasks, {}, [&](Task task) { return ends[task]; });
    };
    const auto last = Task(std::ranges::max_element(ends) - ends.begin());
    path.clear();
    for (Task task = last; task != no_task; task = find_latest(graph_.predecessors(task))) {
      path.push_back(task);
    }
    return ends[last];
  }

  void add_path(std::span<const Task> path) {
    std::map<std::uint32_t, std::vector<Task>> path_tasks; // By block.
    for (const Task task : path) {
      path_tasks[task_blocks_[task]].push_back(task);
    }
    std::vector<std::size_t> path_blocks;
    std::vector<Block> new_blocks;
    for (const auto& [index, tasks] : path_tasks) {
      path_blocks.push_back(index);
      if (tasks.size() < blocks_[index].task_count) {
        path_blocks.back() = blocks_.size() + new_blocks.size();
        new_blocks.push_back(split_block(blocks_[index], tasks, path_blocks.back()));
      }
    }
    add_blocks(new_blocks);
    std::vector<int> columns{0};
    std::vector<double> values{-1};
    for (const std::size_t index : path_blocks) {
      blocks_[index].path_rows.push_back(model_.numberRows());
      for_each_column(blocks_[index], [&](int column, WorkerClass /*worker_class*/, double time_ratio) {
        columns.push_back(column);
        values.push_back(time_ratio);
      });
    }
    model_.addRow(static_cast<int>(columns.size()), columns.data(), values.data(), -COIN_DBL_MAX, 0);
  }

  // Tasks that share their variables. Each column is the weight assigned to one class, and `row` sums the columns.
  struct Block {
    Task representative;
    Seconds weight = 0;
    std::size_t task_count = 0;
    int row = 0;
    int first_column = 0;
    std::vector<int> path_rows{}; // The rows of the added paths that contain the tasks.
  };

  // Moves `tasks` from `block` to the returned block, whose index will be `new_index`.
  Block split_block(Block& block, std::span<const Task> tasks, std::size_t new_index) {
    Block part{.representative = block.representative, .task_count = tasks.size(), .path_rows = block.path_rows};
    for (const Task task : tasks) {
      part.weight += weights_[task];
      task_blocks_[task] = static_cast<std::uint32_t>(new_index);
    }
    block.task_count -= part.task_count;
    block.weight = std::max(0.0, block.weight - part.weight);
    model_.setRowBounds(block.row, block.weight / time_unit_, block.weight / time_unit_);
    return part;
  }

  // Calls `visit(column, worker_class, time_ratio)`, where `time_ratio` is the duration of one unit of weight.
  template <class Visit> void for_each_column(const Block& block, Visit visit) {
    int column = block.first_column;
    const Seconds weight = weights_[block.representative];
    for (const WorkerClass worker_class : costs_.get_eligibility().get_classes(block.representative)) {
      visit(column++, worker_class,
            weight > 0 ? costs_.get_min_duration(block.representative, worker_class) / weight : 0);
    }
  }

  // Assigns each block to its cheapest class at near-optimal prices. From an empty basis, the solver would need a pivot
  // for each block, and each pivot takes time linear in their number.
  void set_initial_basis() {
    const std::size_t class_count = worker_counts_.size();
    std::vector<Seconds> work(blocks_.size() * class_count, never);
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      const Block& block = blocks_[index];
      for_each_column(block, [&](int /*column*/, WorkerClass worker_class, double time_ratio) {
        work[index * class_count + worker_class] =
            block.weight * time_ratio * costs_.get_load_factor(block.representative, worker_class);
      });
    }
    const std::vector<double> prices = compute_class_prices(work, worker_counts_);
    std::vector<Seconds> loads(class_count); // For one worker of each class.
    model_.createStatus();
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      const auto block_work = std::span(work).subspan(index * class_count, class_count);
      int best_column = 0;
      WorkerClass best{no_index};
      for_each_column(blocks_[index], [&](int column, WorkerClass worker_class, double /*time_ratio*/) {
        const double cost = prices[worker_class] * block_work[worker_class];
        const double min_cost = best == no_index ? never : prices[best] * block_work[best];
        if (is_clearly_less(cost, min_cost) ||
            (!is_clearly_less(min_cost, cost) && loads[worker_class] < loads[best])) {
          best_column = column;
          best = worker_class;
        }
      });
      loads[best] += block_work[best] / worker_counts_[best];
      model_.setColumnStatus(best_column, ClpSimplex::basic);
      model_.setRowStatus(blocks_[index].row, ClpSimplex::atLowerBound);
    }
    model_.setColumnStatus(0, ClpSimplex::basic);
    model_.setRowStatus(static_cast<int>(std::ranges::max_element(loads) - loads.begin()), ClpSimplex::atUpperBound);
  }

  void add_blocks(std::span<const Block> blocks) {
    std::vector<double> totals;
    std::vector<CoinBigIndex> starts{0};
    std::vector<int> rows;
    std::vector<double> values;
    for (Block block : blocks) {
      block.row = model_.numberRows() + static_cast<int>(totals.size());
      block.first_column = model_.numberColumns() + static_cast<int>(starts.size()) - 1;
      totals.push_back(block.weight / time_unit_);
      for_each_column(block, [&](int /*column*/, WorkerClass worker_class, double time_ratio) {
        rows.insert(rows.end(), {static_cast<int>(worker_class), block.row});
        values.insert(values.end(), {time_ratio * costs_.get_load_factor(block.representative, worker_class), 1});
        rows.insert(rows.end(), block.path_rows.begin(), block.path_rows.end());
        values.resize(rows.size(), time_ratio);
        starts.push_back(static_cast<CoinBigIndex>(rows.size()));
      });
      blocks_.push_back(block);
    }
    const std::vector<CoinBigIndex> empty(totals.size() + 1);
    model_.addRows(static_cast<int>(totals.size()), totals.data(), totals.data(), empty.data(), nullptr, nullptr);
    model_.addColumns(static_cast<int>(starts.size()) - 1, nullptr, nullptr, nullptr, starts.data(), rows.data(),
                      values.data());
  }

  const Graph& graph_;
  const BoundCosts& costs_;
  TaskRows rows_;
  std::vector<double> worker_counts_;
  std::vector<std::uint32_t> task_blocks_;
  std::vector<Seconds> weights_; // A task's durations, summed over the classes.
  std::vector<Block> blocks_;
  Seconds time_unit_ = 0; // The solver's tolerances are absolute, so coefficients must be near 1.
  double effort_ = 0;     // Mainly the sum, over the pivots of add_violated_paths(), of the rows and columns.
  ClpSimplex model_;
};

} // namespace

extern "C" void schedlab_linear_bounds(const Graph& graph, const Machine& machine, const BoundCosts& costs,
                                       bool includes_write_back, LinearBounds& bounds) {
  AreaProgram program(graph, machine, costs);
  const Seconds area = program.solve_area();
  bounds = {area, area, false, program.get_prices(), area, area};
  compute_traffic_bounds(graph, machine, costs, includes_write_back, bounds);

  // Adding paths is fast if few of them matter, but the number that matter can be exponential. The LP of all edges
  // takes about quadratic time, so it is solved after as much work on paths has not sufficed.
  constexpr double max_precedence_program_size = 30'000;
  const auto size = static_cast<double>(graph.edge_count() + graph.tasks().size());
  if (size <= max_precedence_program_size) {
    program.add_violated_paths(bounds, size * size);
    const auto optimum =
        bounds.has_converged ? std::nullopt : solve_precedence_program(graph, machine, costs, program.get_time_unit());
    bounds.has_converged |= optimum.has_value();
    bounds.iterative = std::max(bounds.iterative, optimum.value_or(0));
  }
  program.add_violated_paths(bounds, never);
}

} // namespace schedlab
