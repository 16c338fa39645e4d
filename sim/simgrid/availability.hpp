#pragma once

#include "sched/engine/problem.hpp"
#include "sim/simgrid/platform.hpp"

namespace schedlab::sim {

// Applies a platform's profiles: a task runs at its host's varying speed, and the run fails if it needs a host or a
// link that is off or has speed 0, which SimGrid would ignore. A host that is off while idle keeps its data.
class Availability {
public:
  // `on_task_end` is called during a SimGrid step.
  Availability(const Problem& problem, Platform& platform, std::function<void(Worker)> on_task_end);
  Availability(const Availability&) = delete;
  Availability& operator=(const Availability&) = delete;
  ~Availability();

  // `duration` holds at the host's peak speed.
  void start_task(Task task, Worker worker, Seconds duration);
  void abort_task(Worker worker);
  // Returns whether the transfer can start.
  bool begin_transfer(Datum datum, Memory from, Memory to);
  void end_transfer(Memory from, Memory to, bool has_succeeded);
  // Returns the message of the first failure, or an empty string.
  const std::string& get_failure() const { return failure_; }

private:
  struct Execution {
    Task task = no_task;
    s4u::ExecPtr exec;
  };

  void handle_host_change(const s4u::Host& host);
  void handle_link_failure();
  void handle_completion(const s4u::Exec& exec);
  std::string describe_transfer(std::pair<Memory, Memory> route, Datum datum) const;
  void record_failure(std::string_view fault, std::string_view activity);

  const Problem& problem_;
  const Machine& machine_;
  Platform& platform_;
  std::function<void(Worker)> on_task_end_;
  std::vector<Execution> executions_; // By worker.
  std::map<std::pair<Memory, Memory>, Datum> transfers_;
  std::string failure_;
};

} // namespace schedlab::sim
