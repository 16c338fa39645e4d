#pragma once

#include <schedlab/ids.hpp>

#include <sys/types.h>

#include <functional>
#include <string>

namespace schedlab {

// How a function ended in another process.
struct ChildOutcome {
  enum class Termination : std::uint8_t { returned, input_error, threw, died, timed_out };

  Termination termination;
  // The function's result, its exception's message, or a predicate such as "was killed by signal 11".
  std::string text;

  // Returns the function's result, or rethrows its exception. If the process died or timed out, throws a RunError that
  // starts with `subject`.
  const std::string& value(const std::string& subject) const;
};

// Calls `function` in this process, and returns its result or its std::exception.
ChildOutcome catch_errors(const std::function<std::string()>& function);
// Calls `function` in this process, with stdout redirected to stderr as in a child. An exception that is not a
// std::exception aborts.
ChildOutcome capture_outcome(const std::function<std::string()>& function) noexcept;

// These functions fork, to isolate work that may crash, hang, or leave SimGrid or CUDA in an unusable state. The caller
// must have no other thread and no CUDA context; a library function uses SubprocessFunction instead. A child's stdout
// goes to stderr, and no child outlives its parent. `timeout` is wall time per child, and may be `never`.
// child_call.hpp has versions for results other than text.

// Replaces fork(), for a process whose interpreter must prepare for it.
void set_fork_function(pid_t (*function)());

ChildOutcome run_in_child(const std::function<std::string()>& function, Seconds timeout);

// Runs function(0) to function(count - 1), each in its own child, and calls `on_completion` as each child ends.
void run_in_children(std::size_t count, unsigned max_concurrency, Seconds timeout,
                     const std::function<std::string(std::size_t)>& function,
                     const std::function<void(std::size_t, ChildOutcome)>& on_completion);

struct JobOutcome {
  ChildOutcome outcome;
  bool is_worker_reusable = true; // False if the job has left state that could affect a later job of its group.
};

struct WorkerJobs {
  std::size_t count;
  // Runs a job in a worker. It must not run a user's code, except in a nested run_in_child().
  std::function<JobOutcome(std::size_t)> run;
  std::function<void(std::size_t, ChildOutcome)> on_completion;
  // Jobs of different groups never share a worker, so the jobs of a group should be consecutive.
  std::function<std::size_t(std::size_t)> get_group = [](std::size_t) { return std::size_t{0}; };
};

// Runs the jobs in long-lived children, each of which takes ranges of consecutive jobs. `timeout` applies to each job.
// A worker is replaced after any job that does not return, so a crash or a timeout affects only that job.
void run_in_workers(const WorkerJobs& jobs, unsigned max_concurrency, Seconds timeout);

} // namespace schedlab
