#include "real/execution/dispatcher.hpp"

#include "real/program/kernel_scope.hpp"
#include "real/topology/cores.hpp"

#include <fmt/format.h>

#include <sched.h>

#include <thread>

namespace schedlab::execution {

namespace {

using namespace std::chrono_literals;

// The passes that a worker runs for all workers before it returns to its own commands.
constexpr int max_combining_passes = 16;
// How long a worker with short tasks leaves its completion to the leader.
constexpr auto max_deferral = 12us;
// A leader with short tasks of its own serves the other workers this often, because that costs several cache misses.
constexpr auto combining_interval = 3us;
// Taking input moves many cache lines between cores. Unless it is urgent, or the engine has nothing else to do, it is
// done at most this often.
constexpr auto input_interval = 20us;
// An idle thread leaves input to the leader, unless that has not looked at it for this long.
constexpr auto max_input_neglect = 6us;
// How long the application's thread spins before it blocks.
constexpr auto waiter_spin_time = 100us;

// Implements a spin-wait loop. It yields periodically, in case the awaited thread shares the core.
class Spinner {
public:
  // Returns true if this iteration yielded.
  bool spin_once(bool must_yield) {
    constexpr unsigned spins_per_yield = 1024;
    if (++spin_count_ % spins_per_yield == 0 || must_yield) {
      std::this_thread::yield();
      return true;
    }
    pause_core();
    return false;
  }
  unsigned get_spin_count() const { return spin_count_; }
  // Returns the time since the first call.
  Clock::duration get_elapsed_time() {
    const auto now = Clock::now();
    start_ = start_.value_or(now);
    return now - start_.value();
  }

private:
  unsigned spin_count_ = 0;
  std::optional<Clock::time_point> start_;
};

// The commands of a GPU's streams all use the channel of the first.
EngineDriver::Channels make_channels(const Machine& machine, Hardware& hardware) {
  std::vector<std::size_t> capacities(machine.workers().size());
  for (const Worker worker : machine.workers()) {
    const std::size_t memory_count = machine.kind(worker) == WorkerKind::cuda ? machine.memories().size() : 0;
    capacities[worker] = memory_count * max_transfers_per_channel;
    // Aborted tasks stay in the channel while the worker gets new ones.
    capacities[hardware[worker].thread_owner] +=
        std::size_t{machine.lookahead(worker)} * (machine.has_failures() ? 2 : 1);
  }
  EngineDriver::Channels channels;
  channels.reserve(capacities.size());
  for (const std::size_t capacity : capacities) {
    channels.push_back(std::make_unique<WorkerChannel>(capacity));
  }
  return channels;
}

bool try_wake_worker(WorkerChannel& channel) {
  if (!channel.is_sleeping.exchange(false)) {
    return false;
  }
  channel.is_sleeping.notify_one();
  return true;
}

} // namespace

Dispatcher::Dispatcher(const Problem& problem, RunOwner& owner, Hardware& hardware, const Observers& observers)
    : problem_(problem), owner_(owner), channels_(make_channels(problem.machine, hardware)),
      thread_count_(hardware.get_thread_count()),
      has_spare_core_(thread_count_ < Cores::get_instance().get_core_count()),
      driver_(problem, owner, hardware, channels_, observers, is_stopped_) {}

WorkerChannel& Dispatcher::register_worker(Worker worker) {
  channels_[worker]->os_core = ::sched_getcpu();
  const std::lock_guard lock(mutex_);
  if (++registered_count_ == thread_count_) {
    state_changed_.notify_all();
  }
  return *channels_[worker];
}

void Dispatcher::wait_for_workers() {
  std::unique_lock lock(mutex_);
  state_changed_.wait(lock, [&] { return registered_count_ == thread_count_ || is_stopped(); });
}

void Dispatcher::wait_for_command(Worker worker) {
  constexpr unsigned uncounted_spin_count = 64; // A shorter wait does not update polling_count_.
  constexpr unsigned combining_spin_count = 256;
  WorkerChannel& channel = *channels_[worker];
  bool is_counted = false;
  InputWatch watch;
  for (Spinner spinner; !channel.commands.has_item() && !is_stopped();) {
    // Followers expect an idle leader to keep combining for a while.
    if (channel.has_short_tasks && !channel.is_follower && spinner.get_spin_count() < combining_spin_count) {
      channel.is_follower = leader_.load(std::memory_order_relaxed) != worker;
      if (!channel.is_follower && try_run_passes(worker)) {
        continue;
      }
    } else {
      poll_input(worker, watch);
    }
    const bool has_yielded = !channel.commands.has_item() && spinner.spin_once(shares_core_with_application(channel));
    if (!is_counted && (has_yielded || spinner.get_spin_count() == uncounted_spin_count)) {
      is_counted = true;
      ++polling_count_;
    }
    if (has_yielded && spinner.get_elapsed_time() > std::chrono::duration<double>(spin_time)) {
      sleep_until_woken(channel);
      spinner = {};
    }
  }
  if (is_counted && --polling_count_ == 0 && has_pending_input()) {
    wake_worker_for_input();
  }
}

// A waker changes the channel or the input, and then reads sleeping_count_ and polling_count_. This function changes
// those, and then reads the channel and the input. So one of the two sees the other's change.
void Dispatcher::sleep_until_woken(WorkerChannel& channel) {
  channel.is_sleeping.exchange(true);
  ++sleeping_count_;
  --polling_count_;
  if (!channel.commands.has_item() && !is_stopped() && !has_pending_input()) {
    channel.is_sleeping.wait(true);
  }
  channel.is_sleeping.store(false);
  ++polling_count_;
  --sleeping_count_;
}

void Dispatcher::flush_completions(Worker worker) {
  constexpr unsigned spins_per_clock_read = 8;
  WorkerChannel& channel = *channels_[worker];
  const bool defers = channel.has_short_tasks && channel.is_follower;
  bool is_due = !defers;
  for (Spinner spinner; !channel.is_flushed() && !is_stopped();) {
    if (is_due && try_run_passes(worker)) {
      return;
    }
    if (is_due && defers) { // The leader is in a long pass.
      is_due = false;
      spinner = {};
    }
    const bool has_yielded = spinner.spin_once(defers && shares_core_with_application(channel));
    if (defers && (has_yielded || spinner.get_spin_count() % spins_per_clock_read == 0)) {
      is_due = spinner.get_elapsed_time() > max_deferral;
    }
  }
  channel.is_follower = true;
}

void Dispatcher::poll_input(Worker worker, InputWatch& watch) {
  const std::uint32_t input_state = input_state_.load(std::memory_order_relaxed) & ~urgent_flag;
  if ((input_state & pending_flag) == 0) {
    return;
  }
  if (worker != no_worker && !channels_[worker]->is_follower) {
    channels_[worker]->is_follower = leader_.load(std::memory_order_relaxed) != worker;
  }
  if (worker == no_worker || channels_[worker]->is_follower) {
    const auto now = Clock::now();
    const std::pair state(input_state, heartbeat_count_.load(std::memory_order_relaxed));
    watch = watch.state == state ? watch : InputWatch{state, now};
    // A worker precedes the application's thread, which cannot be the leader for long.
    if (now - watch.start < (worker == no_worker ? 2 * max_input_neglect : max_input_neglect)) {
      return;
    }
    watch.start = now;
  }
  try_run_passes(worker);
}

bool Dispatcher::has_only_short_tasks() const {
  return std::ranges::none_of(
      channels_, [](const auto& channel) { return channel->had_long_task.load(std::memory_order_relaxed); });
}

void Dispatcher::raise_input_flags(std::uint32_t flags) {
  if (const int core = has_spare_core_ ? -2 : ::sched_getcpu();
      core != application_core_.load(std::memory_order_relaxed) && !KernelScope::is_active()) {
    application_core_.store(core, std::memory_order_relaxed);
  }
  if ((input_state_.fetch_or(flags) & pending_flag) == 0 && sleeping_count_.load() > 0 && polling_count_.load() == 0) {
    wake_worker_for_input();
  }
}

void Dispatcher::wake_worker_for_input() {
  for (std::size_t index = 0; index < channels_.size() && sleeping_count_.load() > 0; ++index) {
    if (channels_[index]->is_sleeping.load() && try_wake_worker(*channels_[index])) {
      return;
    }
  }
}

void Dispatcher::wait_for_flag(const std::atomic<bool>& flag) {
  constexpr unsigned spins_per_clock_read = 64;
  InputWatch watch;
  for (Spinner spinner; !flag.load(std::memory_order_acquire) && !is_stopped();) {
    poll_input(no_worker, watch);
    const bool has_yielded = spinner.spin_once(!has_spare_core_);
    // No worker takes the input while all of them run tasks, so this thread must not block before it is taken.
    if ((has_yielded || spinner.get_spin_count() % spins_per_clock_read == 0) &&
        spinner.get_elapsed_time() > waiter_spin_time && !has_pending_input()) {
      std::unique_lock lock(mutex_);
      ++blocked_waiter_count_;
      flag_set_.wait(lock, [&] { return flag.load() || is_stopped(); });
      --blocked_waiter_count_;
    }
  }
}

// Returns whether it has run a pass.
[[gnu::flatten]] bool Dispatcher::try_run_passes(Worker worker) {
  if (!engine_lock_.try_lock()) {
    return false;
  }
  const bool has_short_tasks = worker != no_worker && channels_[worker]->has_short_tasks;
  driver_.set_caller(worker, has_short_tasks);
  int pass_count = 0;
  while (run_pass(has_short_tasks ? PassKind::short_tasks : PassKind::ordinary) &&
         ++pass_count < max_combining_passes && driver_.has_other_busy_worker() &&
         !(has_short_tasks && channels_[worker]->commands.has_item())) {
  }
  if (pass_count == 0) {
    engine_lock_.unlock();
    return false;
  }
  if (worker != no_worker) {
    channels_[worker]->is_follower = false;
    leader_.store(worker, std::memory_order_relaxed);
  }
  if (driver_.get_recipients().empty() && !has_notification_ && !driver_.has_timers()) {
    engine_lock_.unlock();
  } else {
    unlock_engine(false);
  }
  return true;
}

// Passes the pending events and input to the engine, and dispatches. Returns false if there was nothing to do.
bool Dispatcher::run_pass(PassKind kind) {
  if (is_stopped()) {
    return false;
  }
  const bool is_local = kind == PassKind::short_tasks && pass_time_ - combining_time_ < combining_interval &&
                        driver_.collect_own_completions();
  const bool has_events = is_local || driver_.collect_completions() || kind == PassKind::timer;
  // This load follows the completions, so it sees the tasks that their kernels submitted.
  const std::uint32_t input_state = input_state_.load(std::memory_order_acquire);
  if (!has_events && (input_state & pending_flag) == 0) {
    return false;
  }
  const auto time = pass_time_ = Clock::now();
  combining_time_ = is_local ? combining_time_ : time;
  bool has_urgent_input = (input_state & urgent_flag) != 0;
  bool takes_input = false;
  if ((input_state & pending_flag) != 0) {
    const bool is_busy = kind == PassKind::short_tasks && has_events;
    takes_input = has_urgent_input || time - input_time_ > (is_busy ? input_interval : combining_interval);
    if (is_busy && time - heartbeat_time_ > max_input_neglect / 2) {
      heartbeat_time_ = time;
      heartbeat_count_.store(heartbeat_count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }
  }
  if (!has_events && !takes_input) {
    return false;
  }
  bool has_progressed = has_events;
  try {
    driver_.forward_events(time);
    for (auto step = RunOwner::NextStep::dispatch; step == RunOwner::NextStep::dispatch;) {
      driver_.dispatch();
      input_time_ = takes_input ? time : input_time_;
      if (std::exchange(takes_input, false) && owner_.try_take_input()) {
        has_urgent_input = false;
        has_progressed = true;
        continue;
      }
      step = owner_.finish_dispatch(has_urgent_input);
      if (step == RunOwner::NextStep::stop) {
        stop_run();
      }
    }
    driver_.finish_pass();
  } catch (...) {
    is_engine_usable_ = false;
    fail_run(std::current_exception());
  }
  return has_progressed || !driver_.get_recipients().empty() || has_notification_;
}

// Wake-ups make system calls, so they are deferred until the lock is released.
[[gnu::noinline]] void Dispatcher::unlock_engine(bool is_forced) {
  std::vector<Worker>& recipients = driver_.get_recipients();
  std::vector<Worker> sleeping_workers;
  if (!recipients.empty() && sleeping_count_.fetch_add(0) > 0) {
    std::ranges::copy_if(recipients, std::back_inserter(sleeping_workers),
                         [&](Worker other) { return channels_[other]->is_sleeping.load(); });
  }
  recipients.clear();
  const bool has_blocked_waiter = std::exchange(has_notification_, false) && blocked_waiter_count_.load() > 0;
  const std::optional<Clock::time_point> deadline = driver_.take_timer_deadline(is_forced);
  engine_lock_.unlock();

  for (const Worker other : sleeping_workers) {
    try_wake_worker(*channels_[other]);
  }
  if (has_blocked_waiter) {
    const std::lock_guard lock(mutex_);
    flag_set_.notify_all();
  }
  if (deadline) {
    const std::lock_guard lock(mutex_);
    timer_deadline_ = std::min(timer_deadline_.value_or(*deadline), *deadline);
    state_changed_.notify_all();
  }
}

void Dispatcher::run_timer_loop() {
  while (!is_stopped()) {
    engine_lock_.lock();
    driver_.set_caller(no_worker, false);
    run_pass(PassKind::timer);
    unlock_engine(true);
    std::unique_lock lock(mutex_);
    while (!is_stopped() && !(timer_deadline_ && *timer_deadline_ <= Clock::now())) {
      if (timer_deadline_) {
        state_changed_.wait_for(lock, *timer_deadline_ - Clock::now());
      } else {
        state_changed_.wait(lock);
      }
    }
    timer_deadline_.reset();
  }
}

[[gnu::noinline]] void Dispatcher::stop_run() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_.store(true);
    state_changed_.notify_all();
    flag_set_.notify_all();
  }
  for (const auto& channel : channels_) {
    try_wake_worker(*channel);
  }
}

void Dispatcher::record_failure(std::function<std::exception_ptr()> make_error) {
  {
    const std::lock_guard lock(mutex_);
    if (!make_error_) {
      make_error_ = std::move(make_error);
    }
  }
  stop_run();
}

[[gnu::noinline]] void Dispatcher::fail_run(std::exception_ptr error) {
  record_failure([error = std::move(error)] { return error; });
}

void Dispatcher::fail_task(Task task, Worker worker, const std::string& cause) {
  record_failure([=, &graph = problem_.graph, &machine = problem_.machine] {
    return std::make_exception_ptr(RunError(fmt::format("task {} (kernel {}) failed on {}: {}", graph.name(task),
                                                        graph[graph.kernel(task)].name, machine[worker].name, cause)));
  });
}

void Dispatcher::fail_run_with_suspects(const std::string& failure, std::function<bool(Worker)> is_suspect) {
  record_failure([this, failure, is_suspect = std::move(is_suspect)] {
    std::vector<std::string> names;
    for (const Worker worker : problem_.machine.workers()) {
      for (const Task task : is_suspect(worker) ? get_engine().get_launched_tasks(worker) : std::span<const Task>()) {
        names.push_back(fmt::format("{} (kernel {}) on {}", problem_.graph.name(task),
                                    problem_.graph[problem_.graph.kernel(task)].name, problem_.machine[worker].name));
      }
    }
    return std::make_exception_ptr(
        RunError(fmt::format("{}. Tasks in flight: {}. To identify the faulting task, run again on local:sync=true",
                             failure, names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")))));
  });
}

std::exception_ptr Dispatcher::finish_run() {
  const std::lock_guard engine_guard(engine_lock_); // A thread of the application may still be in a pass.
  // The tasks that were running when the run stopped count as finished.
  if (std::exchange(is_engine_usable_, false) && driver_.collect_completions()) {
    driver_.forward_events(Clock::now());
  }
  const std::lock_guard lock(mutex_);
  return make_error_ ? make_error_() : nullptr;
}

Record Dispatcher::take_record() {
  Record record = get_engine().take_record();
  record.planning_time = driver_.get_planning_time();
  record.engine_time = driver_.get_engine_time();
  return record;
}

} // namespace schedlab::execution
