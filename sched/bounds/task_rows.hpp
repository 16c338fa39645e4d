#pragma once

#include "sched/bounds/bound_costs.hpp"

#include <map>

namespace schedlab {

inline std::vector<double> count_workers_by_class(const Machine& machine) {
  std::vector<double> workers(machine.classes().size());
  for (const Worker worker : machine.workers()) {
    ++workers[machine.class_of(worker)];
  }
  return workers;
}

// Assigns tasks to rows by kernel, eligibility group and BoundCosts::get_shape_key().
class TaskRows {
public:
  TaskRows(const Graph& graph, const BoundCosts& costs)
      : graph_(graph), costs_(costs), eligibility_(costs.get_eligibility()),
        cached_rows_(graph.kernels().size(), {no_index, 0}) {}

  // Rows are numbered in order of appearance.
  std::uint32_t get_row(Task task) {
    auto& [group, row] = cached_rows_[graph_.kernel(task)];
    if (group != eligibility_.group(task) || !costs_.is_plain()) {
      group = eligibility_.group(task);
      row = rows_
                .try_emplace({graph_.kernel(task), group, costs_.get_shape_key(task)},
                             static_cast<std::uint32_t>(rows_.size()))
                .first->second;
    }
    return row;
  }

private:
  const Graph& graph_;
  const BoundCosts& costs_;
  const Eligibility& eligibility_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> cached_rows_; // By kernel: the latest group and its row.
  std::map<std::tuple<Kernel, std::uint32_t, BoundCosts::ShapeKey>, std::uint32_t> rows_;
};

} // namespace schedlab
