#pragma once

#include "experiments/environment/action_policy.hpp"

namespace schedlab {

inline constexpr std::array node_feature_names{"is_waiting", "is_ready",          "is_active",   "is_finished",
                                               "duration",   "shortest_duration", "bottom_level"};
inline constexpr std::array worker_feature_names{"is_offered", "is_up", "is_gpu", "backlog"};

// Describes the whole task graph and every worker at an open decision.
class GraphObserver {
public:
  // Reads the edges again if a job has arrived since the last call.
  void update_edges(const Context& context);
  std::size_t get_edge_count() const { return edges_.size(); }

  // `endpoints` has a source and a target for each edge, and `times` its mean transfer time.
  void write_edges(const ActionPolicy& policy, std::int64_t* endpoints, float* times) const;
  // `rows` has node_feature_names.size() elements for each task.
  static void write_nodes(const ActionPolicy& policy, float* rows);
  static void write_workers(const ActionPolicy& policy, float* rows);

private:
  struct Edge {
    Task from;
    Task to;
    Seconds mean_time;
  };

  std::vector<Edge> edges_;
  std::size_t task_count_ = 0;
};

} // namespace schedlab
