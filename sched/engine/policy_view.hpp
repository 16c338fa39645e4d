#pragma once

#include "sched/engine/problem.hpp"

#include <optional>

namespace schedlab {

// The graph and the machine that a policy's Context refers to. They state no cost beyond what Context::estimate
// returns, so true costs are unreachable unless the estimates are exact. Future speed changes, failures and jobs are
// always withheld.
class PolicyView {
public:
  // `problem` must outlive this object.
  explicit PolicyView(const Problem& problem);

  const Graph& get_visible_graph() const { return redacted_graph_ ? *redacted_graph_ : original_graph_; }
  const Machine& get_visible_machine() const { return redacted_machine_ ? *redacted_machine_ : original_machine_; }
  // The graph must have jobs.
  void set_arrived_job_count(std::size_t count) { redacted_graph_.value().set_arrived_job_count(count); }

private:
  const Graph& original_graph_;
  const Machine& original_machine_;
  std::optional<Graph> redacted_graph_;
  std::optional<Machine> redacted_machine_;
};

} // namespace schedlab
