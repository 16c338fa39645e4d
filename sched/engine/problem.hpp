#pragma once

#include "sched/cost/costs.hpp"

#include <schedlab/policy.hpp>
#include <schedlab/settings.hpp>

#include <functional>

namespace schedlab {

class EventSink;

// A policy's factory and parameter values.
struct PolicyChoice {
  std::string name;
  std::function<std::unique_ptr<Policy>(Context&)> make;
  Options options{};
  bool uses_estimates = true;
  std::string digest{}; // The digest of a plugin's code; empty for a built-in policy.
  bool needs_whole_graph = true;
  Features features = Features::none;
};

// Everything that a back end needs for one run.
struct Problem {
  const Graph& graph;
  const Machine& machine;
  const Costs& costs;
  PolicyChoice policy;
  RunSettings settings{};
  bool keep_events = true;
  // The graph and the costs start empty and grow while the engine runs; see Engine::submit_task(). The settings must
  // have exact estimates, the workload's priorities and no write-back.
  bool is_open = false;
  EventSink* sink = nullptr; // Receives the events unless keep_events is set.
};

} // namespace schedlab
