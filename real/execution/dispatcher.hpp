#pragma once

#include "real/execution/engine_driver.hpp"

#include <condition_variable>
#include <mutex>

namespace schedlab::execution {

// Decides which thread runs the engine, by flat combining: each worker pushes its completions, and the thread that
// holds the lock passes those of all workers to the engine. While tasks are short, the other threads defer to the one
// that last held it, the leader, so that the engine's state stays in one core's cache.
class Dispatcher {
public:
  // The arguments must outlive this object.
  Dispatcher(const Problem& problem, RunOwner& owner, Hardware& hardware, const Observers& observers);

  // Only before the first pass and after the worker threads have been joined may it be used without the lock.
  Engine& get_engine() { return driver_.get_engine(); }
  bool is_stopped() const { return is_stopped_.load(std::memory_order_acquire); }
  // Whether no worker's latest task was long. Any thread may call it.
  bool has_only_short_tasks() const;

  // A worker calls the next four functions on its own thread.
  WorkerChannel& register_worker(Worker worker);
  // Spins for `spin_time` and then sleeps, until `worker` has a command or the run has stopped.
  void wait_for_command(Worker worker);
  // Returns once the engine has consumed every completion that `worker` pushed.
  void flush_completions(Worker worker);
  // Remembers since when the current input has been neglected.
  struct InputWatch {
    std::pair<std::uint32_t, std::uint32_t> state{};
    Clock::time_point start{};
  };
  // Runs a pass if there is input that the leader does not take. The application's threads pass no_worker.
  void poll_input(Worker worker, InputWatch& watch);

  // The owner calls these two with the lock of its input held. Urgent input is taken in the next pass; other input is
  // collected for some microseconds.
  void post_input(bool is_urgent) {
    if (const std::uint32_t flags = is_urgent ? pending_flag | urgent_flag : pending_flag;
        (input_state_.load(std::memory_order_relaxed) & flags) != flags) {
      raise_input_flags(flags);
    }
  }
  void acknowledge_input() {
    input_state_.store((input_state_.load(std::memory_order_relaxed) | pending_flag | urgent_flag) + 1,
                       std::memory_order_relaxed);
  }
  // Returns once `flag` is set or the run has stopped. The owner sets it in a pass, and then calls notify_waiters().
  void wait_for_flag(const std::atomic<bool>& flag);
  void notify_waiters() { has_notification_ = true; }

  // These functions stop the run. The first failure is kept.
  void stop_run();
  void fail_run(std::exception_ptr error);
  void fail_run(const std::string& failure) { fail_run(std::make_exception_ptr(RunError(failure))); }
  void fail_task(Task task, Worker worker, const std::string& cause);
  // For a fault that cannot be attributed to one task. The failure lists the tasks in flight on the workers that
  // `is_suspect` accepts.
  void fail_run_with_suspects(const std::string& failure, std::function<bool(Worker)> is_suspect);

  void wait_for_workers();
  // Runs the first pass, and then fires timers until the run stops.
  void run_timer_loop();
  // Returns the run's failure, or null. The worker threads must have been joined.
  std::exception_ptr finish_run();
  Record take_record();

private:
  static constexpr std::uint32_t pending_flag = 1;
  static constexpr std::uint32_t urgent_flag = 2; // The higher bits count the inputs that have been taken.

  enum class PassKind : std::uint8_t { ordinary, short_tasks, timer };

  bool has_pending_input() const { return (input_state_.load() & pending_flag) != 0; }
  void raise_input_flags(std::uint32_t flags);
  void wake_worker_for_input();
  bool shares_core_with_application(const WorkerChannel& channel) const {
    return channel.os_core == application_core_.load(std::memory_order_relaxed);
  }
  void sleep_until_woken(WorkerChannel& channel);
  bool try_run_passes(Worker worker);
  bool run_pass(PassKind kind);
  void unlock_engine(bool is_forced);
  void record_failure(std::function<std::exception_ptr()> make_error);

  const Problem& problem_;
  RunOwner& owner_;
  EngineDriver::Channels channels_; // By Worker.
  const std::size_t thread_count_;
  const bool has_spare_core_; // Whether the application's thread can have a core without a worker.
  std::atomic<bool> is_stopped_ = false;
  std::atomic<int> application_core_ = -2; // Where the application last posted input, unless it has a spare core.
  alignas(cache_line_size) std::atomic<std::uint32_t> input_state_ = 0;
  alignas(cache_line_size) std::atomic<std::uint32_t> heartbeat_count_ = 0; // Advances while a leader postpones input.
  alignas(cache_line_size) std::atomic<int> polling_count_ = 0;             // Idle workers that poll for input.
  alignas(cache_line_size) std::atomic<int> sleeping_count_ = 0;
  std::atomic<int> blocked_waiter_count_ = 0;

  // engine_lock_ guards the members from here to driver_.
  alignas(cache_line_size) SpinLock engine_lock_;
  std::atomic<Worker> leader_ = no_worker;
  alignas(cache_line_size) Clock::time_point pass_time_;
  Clock::time_point combining_time_; // Of the last pass that looked at all workers.
  Clock::time_point input_time_;
  Clock::time_point heartbeat_time_;
  bool has_notification_ = false;
  bool is_engine_usable_ = true;
  EngineDriver driver_;

  alignas(cache_line_size) std::mutex mutex_; // Guards the members below.
  std::condition_variable state_changed_;
  std::condition_variable flag_set_;
  std::size_t registered_count_ = 0;
  std::optional<Clock::time_point> timer_deadline_;
  std::function<std::exception_ptr()> make_error_; // It may read the graph, so finish_run() calls it.
};

} // namespace schedlab::execution
