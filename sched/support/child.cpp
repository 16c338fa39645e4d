#include "sched/support/child.hpp"

#include "sched/support/descriptor.hpp"
#include "sched/support/heap.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <list>
#include <map>

namespace schedlab {
namespace {

using Termination = ChildOutcome::Termination;

pid_t (*fork_function)() = ::fork;

Seconds read_steady_clock() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int check_system_call(int result, const char* call_name) {
  if (result < 0) {
    throw RunError(fmt::format("cannot start a process: {}: {}", call_name, std::strerror(errno)));
  }
  return result;
}

// Blocks the signals that would terminate this process, so that they take effect after its children are reaped.
class DeferredSignals {
public:
  DeferredSignals() {
    sigset_t fatal_signals;
    ::sigemptyset(&fatal_signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      struct sigaction action{};
      ::sigaction(signal, nullptr, &action);
      if (action.sa_handler == SIG_DFL) {
        ::sigaddset(&fatal_signals, signal);
      }
    }
    std::signal(SIGCHLD, SIG_DFL); // If a launcher left SIGCHLD ignored, waitpid() would return no status.
    signal_descriptor_ = FileDescriptor(check_system_call(::signalfd(-1, &fatal_signals, SFD_CLOEXEC), "signalfd"));
    ::sigprocmask(SIG_BLOCK, &fatal_signals, &previous_mask_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { ::sigprocmask(SIG_SETMASK, &previous_mask_, nullptr); }

  // SIGTERM must terminate a worker, even if a launcher left it ignored or blocked.
  void restore_in_child() const {
    std::signal(SIGTERM, SIG_DFL);
    sigset_t mask = previous_mask_;
    ::sigdelset(&mask, SIGTERM);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  }
  int get_descriptor() const { return signal_descriptor_.get(); }

private:
  sigset_t previous_mask_{};
  FileDescriptor signal_descriptor_;
};

// The half-open range of job indices that a child receives at once.
struct JobRange {
  std::size_t begin;
  std::size_t end;
};

// What a child does after a job.
enum class NextAction : std::uint8_t { run_next_job, await_range, exit };

// The header of the message that a child sends for each job. ChildOutcome::text follows it.
struct MessageHeader {
  std::size_t text_size;
  Termination termination;
  NextAction next_action;
};

// A worker returns the rest of its range after this time, so that slow jobs spread over all workers.
constexpr Seconds range_time_slice = 0.02;
constexpr std::size_t max_range_size = 128;

template <class Value> std::string_view view_bytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Function> JobOutcome catch_job_errors(const Function& function) {
  try {
    return function();
  } catch (const InputError& error) {
    return {{Termination::input_error, error.what()}};
  } catch (const std::bad_alloc&) {
    return {{Termination::threw, "out of memory"}};
  } catch (const std::exception& error) {
    return {{Termination::threw, error.what()}};
  }
}

// The main function of a child. `noexcept` aborts on any other exception, which would unwind into the parent's code.
[[noreturn]] void serve_jobs(const WorkerJobs& jobs, JobRange range, const FileDescriptor& socket) noexcept {
  for (Seconds start_time = read_steady_clock();;) {
    const auto [outcome, is_reusable] = catch_job_errors([&] { return jobs.run(range.begin++); });
    MessageHeader header{};
    header.text_size = outcome.text.size();
    header.termination = outcome.termination;
    if (!is_reusable || outcome.termination != Termination::returned) {
      header.next_action = NextAction::exit;
    } else if (range.begin == range.end || read_steady_clock() - start_time > range_time_slice) {
      header.next_action = NextAction::await_range;
    }
    std::fflush(nullptr);
    if (!socket.write(std::string(view_bytes(header)) + outcome.text) || header.next_action == NextAction::exit) {
      ::_exit(0);
    }
    if (header.next_action == NextAction::await_range) {
      if (::recv(socket.get(), &range, sizeof range, MSG_WAITALL) != sizeof range) {
        ::_exit(1);
      }
      start_time = read_steady_clock();
    }
  }
}

// A forked child. It leads a process group, so that its descendants are killed with it.
class Child {
public:
  // `kill_signal` terminates the child, also if its parent exits.
  Child(const WorkerJobs& jobs, JobRange range, Seconds timeout, int kill_signal, const DeferredSignals& signals)
      : jobs_(jobs), range_(range), group_(jobs.get_group(range.begin)), timeout_(timeout), kill_signal_(kill_signal) {
    std::array<int, 2> sockets{};
    check_system_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), "socketpair");
    socket_ = FileDescriptor(sockets[0]);
    const FileDescriptor child_socket(sockets[1]);
    const pid_t parent_id = ::getpid();
    std::fflush(nullptr);
    pid_ = check_system_call(fork_function(), "fork");
    ::setpgid(pid_, pid_);
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, kill_signal);
      if (::getppid() != parent_id) {
        ::_exit(1);
      }
      socket_ = FileDescriptor();
      std::signal(SIGTTOU, SIG_IGN); // The child writes to the terminal from a background process group.
      signals.restore_in_child();
      ::dup2(STDERR_FILENO, STDOUT_FILENO);
      serve_jobs(jobs, range, child_socket);
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (is_alive()) {
      reap();
    }
  }

  bool is_alive() const { return pid_ != 0; }
  bool is_busy() const { return is_alive() && is_busy_; }
  int get_socket() const { return socket_.get(); }
  std::size_t get_group() const { return group_; }
  Seconds get_deadline() const { return job_start_time_ + timeout_; }
  // Returns the jobs of the last range that have no outcome.
  JobRange get_remaining_range() const { return range_; }
  // The size doubles while the child completes its ranges, and restarts at 1 when it does not.
  std::size_t get_next_range_size() const {
    return range_.begin == range_.end ? std::min(2 * range_size_, max_range_size) : 1;
  }

  // If the child has died, the next read_outcomes() reports that.
  void assign_range(JobRange range) {
    range_ = range;
    range_size_ = range.end - range.begin;
    is_busy_ = true;
    job_start_time_ = read_steady_clock();
    ::send(socket_.get(), &range, sizeof range, MSG_NOSIGNAL);
  }

  // Reads one block from the socket, and reports each job that has ended.
  void read_outcomes() {
    std::array<char, 1U << 16U> block;
    const ssize_t size = ::read(socket_.get(), block.data(), block.size());
    if (size <= 0) {
      return report_outcome({Termination::died, describe_exit(reap())});
    }
    buffer_.append(block.data(), static_cast<std::size_t>(size));
    std::string_view unread = buffer_;
    for (MessageHeader header{}; is_busy() && unread.size() >= sizeof header;) {
      std::memcpy(&header, unread.data(), sizeof header);
      if (unread.size() - sizeof header < header.text_size) {
        break;
      }
      job_start_time_ = read_steady_clock();
      is_busy_ = header.next_action == NextAction::run_next_job;
      if (header.next_action == NextAction::exit) {
        reap();
      }
      report_outcome({header.termination, std::string(unread.substr(sizeof header, header.text_size))});
      unread.remove_prefix(sizeof header + header.text_size);
    }
    buffer_.erase(0, buffer_.size() - unread.size());
  }

  void kill_on_timeout() {
    reap();
    report_outcome({Termination::timed_out, fmt::format("exceeded the time limit of {}", format_seconds(timeout_))});
  }

private:
  static std::string describe_exit(int status) {
    if (!WIFSIGNALED(status)) {
      return fmt::format("exited early, with status {}", WEXITSTATUS(status));
    }
    const int signal = WTERMSIG(status);
    return fmt::format("was killed by signal {} ({}){}", signal, ::strsignal(signal),
                       signal == SIGKILL ? ", possibly out of memory" : "");
  }

  void report_outcome(ChildOutcome outcome) { jobs_.on_completion(range_.begin++, std::move(outcome)); }

  // Kills the process group and returns the wait status. A child that is already exiting keeps its own status.
  int reap() {
    ::kill(-pid_, kill_signal_);
    ::kill(pid_, SIGCONT); // A stopped process keeps SIGTERM pending.
    int status = 0;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
  }

  const WorkerJobs& jobs_;
  JobRange range_; // Its first job is in progress if is_busy().
  std::size_t range_size_ = range_.end - range_.begin;
  std::size_t group_;
  Seconds timeout_;
  Seconds job_start_time_ = read_steady_clock();
  int kill_signal_;
  bool is_busy_ = true;
  pid_t pid_ = 0;
  FileDescriptor socket_;
  std::string buffer_; // The bytes of an incomplete message.
};

// The jobs that no child has, in index order.
class PendingJobs {
public:
  explicit PendingJobs(const WorkerJobs& jobs) : jobs_(jobs) { add_range({0, jobs.count}); }

  bool empty() const { return count_ == 0; }
  std::size_t get_count() const { return count_; }
  std::size_t get_next_group() const { return jobs_.get_group(range_ends_.begin()->first); }

  void add_range(JobRange range) {
    if (range.begin != range.end) {
      range_ends_.emplace(range.begin, range.end);
      count_ += range.end - range.begin;
    }
  }

  // Removes the first job, and consecutive ones of its group up to a total of `max_size`.
  JobRange take_range(std::size_t max_size) {
    const std::size_t group = get_next_group();
    const auto [begin, available_end] = *range_ends_.begin();
    range_ends_.erase(begin);
    count_ -= available_end - begin;
    std::size_t end = begin + 1;
    while (end < std::min(available_end, begin + max_size) && jobs_.get_group(end) == group) {
      ++end;
    }
    add_range({end, available_end});
    return {begin, end};
  }

private:
  const WorkerJobs& jobs_;
  std::map<std::size_t, std::size_t> range_ends_; // By the begin of each range.
  std::size_t count_ = 0;
};

// Blocks until a socket is readable or a child times out. Returns a poll entry for each child, in order.
std::vector<pollfd> poll_children(const std::list<Child>& children, const DeferredSignals& signals) {
  std::vector<pollfd> poll_entries;
  poll_entries.reserve(children.size() + 1);
  for (const Child& child : children) {
    poll_entries.push_back({child.get_socket(), POLLIN, 0});
  }
  poll_entries.push_back({signals.get_descriptor(), POLLIN, 0});
  const Seconds deadline = std::ranges::min_element(children, {}, &Child::get_deadline)->get_deadline();
  constexpr Seconds max_poll_timeout = 3600;
  const Seconds poll_timeout = std::clamp(deadline - read_steady_clock(), 0.0, max_poll_timeout);
  while (::poll(poll_entries.data(), poll_entries.size(), static_cast<int>(std::ceil(poll_timeout * 1e3))) < 0 &&
         errno == EINTR) {
  }
  if (poll_entries.back().revents != 0) {
    throw RunError("interrupted");
  }
  return poll_entries;
}

void dispatch_jobs(const WorkerJobs& jobs, unsigned max_concurrency, Seconds timeout, int kill_signal) {
  const DeferredSignals signals;
  PendingJobs pending(jobs);
  std::list<Child> children;
  while (!pending.empty() || !children.empty()) {
    while (!pending.empty() && children.size() < max_concurrency) {
      children.emplace_back(jobs, pending.take_range(1), timeout, kill_signal, signals);
    }
    const std::vector<pollfd> poll_entries = poll_children(children, signals);
    const Seconds time = read_steady_clock();
    auto entry = poll_entries.begin();
    for (auto child = children.begin(); child != children.end(); ++entry) {
      if (entry->revents != 0) {
        child->read_outcomes();
      } else if (time >= child->get_deadline()) {
        child->kill_on_timeout();
      }
      if (!child->is_busy()) {
        pending.add_range(child->get_remaining_range());
        if (child->is_alive() && !pending.empty() && pending.get_next_group() == child->get_group()) {
          const std::size_t fair_share = pending.get_count() / max_concurrency / 2;
          child->assign_range(pending.take_range(std::min(child->get_next_range_size(), fair_share)));
        }
      }
      child = child->is_busy() ? std::next(child) : children.erase(child);
    }
  }
}

} // namespace

const std::string& ChildOutcome::value(const std::string& subject) const {
  if (termination == Termination::input_error) {
    throw InputError(text);
  }
  if (termination != Termination::returned) {
    throw RunError(termination == Termination::threw ? text : subject + " " + text);
  }
  return text;
}

void set_fork_function(pid_t (*function)()) { fork_function = function; }

ChildOutcome catch_errors(const std::function<std::string()>& function) {
  return catch_job_errors([&] { return JobOutcome{{Termination::returned, function()}}; }).outcome;
}

ChildOutcome capture_outcome(const std::function<std::string()>& function) noexcept {
  std::fflush(stdout);
  const FileDescriptor original_stdout(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  ChildOutcome outcome = catch_errors(function);
  std::fflush(stdout);
  ::dup2(original_stdout.get(), STDOUT_FILENO);
  return outcome;
}

// On SIGTERM, a nested run_in_child() kills its own child's process group before the worker terminates.
void run_in_workers(const WorkerJobs& jobs, unsigned max_concurrency, Seconds timeout) {
  WorkerJobs worker_jobs = jobs;
  worker_jobs.run = [&, is_first_job = true](std::size_t index) mutable {
    // By default, malloc returns each small job's memory to the kernel, and the next job faults it in again.
    if (std::exchange(is_first_job, false)) {
      reduce_heap_page_faults();
    }
    return jobs.run(index);
  };
  dispatch_jobs(worker_jobs, max_concurrency, timeout, SIGTERM);
}

void run_in_children(std::size_t count, unsigned max_concurrency, Seconds timeout,
                     const std::function<std::string(std::size_t)>& function,
                     const std::function<void(std::size_t, ChildOutcome)>& on_completion) {
  const auto run_job = [&](std::size_t index) { return JobOutcome{{Termination::returned, function(index)}, false}; };
  dispatch_jobs({count, run_job, on_completion}, max_concurrency, timeout, SIGKILL);
}

ChildOutcome run_in_child(const std::function<std::string()>& function, Seconds timeout) {
  ChildOutcome result{};
  run_in_children(
      1, 1, timeout, [&](std::size_t) { return function(); },
      [&](std::size_t, ChildOutcome outcome) { result = std::move(outcome); });
  return result;
}

} // namespace schedlab
