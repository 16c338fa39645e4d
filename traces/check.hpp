#pragma once

#include "traces/trace.hpp"

namespace schedlab {

enum class Rule : std::uint8_t {
  reference,     // An index is out of range, or two fields disagree.
  incomplete,    // The run failed.
  missing_task,  // A task never ran, or its record is missing.
  time,          // An activity ends before it starts, or the makespan is wrong.
  placement,     // A task ran on an ineligible worker, or a transfer has no route.
  dependency,    // An explicit dependency, or one implied by conflicting accesses, is violated.
  overlap,       // Two tasks overlap on a worker.
  stale_read,    // A task, a transfer or the application read an invalid replica.
  eviction,      // An evicted replica was absent, in use, or the last valid one.
  capacity,      // The allocations in a memory exceed its capacity.
  reduction,     // A partial value was lost or merged twice.
  duration,      // A simulated task or transfer contradicts the embedded costs or machine.
  cores,         // The workers of an execution do not satisfy its task's demand for cores.
  ram,           // The memory demands of the running tasks exceed their host's RAM.
  release,       // A task or a job's datum is used before its release time.
  outage,        // A worker that is down does work, or an outage or a failed attempt lacks its cause.
  recomputation, // A recomputation lacks its cause, or a task reads another value than in sequential execution.
  energy,        // The stated energy or power contradicts the machine's power model.
  overhead,      // A start contradicts the machine's task_overhead or dispatch_interval.
};

const char* get_enum_name(Rule rule);

struct Violation {
  Rule rule;
  std::string message;
};

struct Verdict {
  static constexpr std::size_t max_violations_per_rule = 10;

  std::vector<Violation> violations; // At most `max_violations_per_rule` for each rule.
  std::size_t violation_count = 0;   // Includes the violations that are not listed.

  bool is_legal() const { return violation_count == 0; }
  bool has_violation(Rule rule) const;
  // Returns one line for each violation, or an empty string for a legal trace.
  std::string format_text() const;
  // Returns "ok", "illegal", or "incomplete" for a failed run that violates no other rule.
  const char* get_status() const;
  // Returns a one-line warning for commands that use the trace anyway, or an empty string for a legal trace.
  std::string format_warning() const;
  std::string format_json(const std::string& file) const;
  void add_violation(Rule rule, std::string message);
};

// Checks that `trace` is a complete and legal execution. The checker shares no logic with the engine or with
// GraphBuilder.
Verdict check_trace(const Trace& trace);

// Checks only that every index in `trace` is in range, which all users of a trace rely on.
Verdict check_references(const Trace& trace);

} // namespace schedlab
