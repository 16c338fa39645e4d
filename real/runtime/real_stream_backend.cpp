#include "real/execution/workers.hpp"
#include "real/runtime/stream_backend.hpp"

namespace schedlab::library {

namespace {

class RealStreamBackend final : public StreamBackend {
public:
  RealStreamBackend(TaskStream& stream, SubmissionQueue& queue, SpinLock& queue_mutex, Hardware& hardware)
      : StreamBackend(stream, queue, queue_mutex), dispatcher_(stream.get_problem(), *this, hardware, observers_) {
    const Problem& problem = stream.get_problem();
    stream.attach_engine(dispatcher_.get_engine(), *this);
    workers_.emplace(problem.machine, hardware, dispatcher_, problem.sink != nullptr);
    timer_thread_ = std::jthread([this] { dispatcher_.run_timer_loop(); });
  }
  ~RealStreamBackend() override { dispatcher_.stop_run(); }

  void post_input(bool is_urgent) override { dispatcher_.post_input(is_urgent); }
  bool wait_for_reply(const Reply& reply) override {
    dispatcher_.wait_for_flag(reply.is_done);
    return reply.is_done && !dispatcher_.is_stopped();
  }
  bool has_only_short_tasks() const override { return dispatcher_.has_only_short_tasks(); }
  void fail_run(std::exception_ptr error) override { dispatcher_.fail_run(std::move(error)); }
  std::exception_ptr finish_run() override {
    workers_.reset();
    timer_thread_.join();
    std::exception_ptr error = dispatcher_.finish_run();
    try {
      if (!error && dispatcher_.get_engine().is_done()) {
        dispatcher_.get_engine().finish_policy();
      }
    } catch (...) {
      error = std::current_exception();
    }
    return error;
  }

  bool try_take_input() override {
    // The application holds the mutex for most of a submission, and may also have been descheduled with it.
    constexpr int max_attempt_count = 32;
    for (int attempt_count = 1; !queue_mutex_.try_lock(); ++attempt_count) {
      if (attempt_count == max_attempt_count) {
        return false;
      }
      pause_core();
    }
    queue_.take_released_segment(stream_.get_input());
    dispatcher_.acknowledge_input();
    queue_mutex_.unlock();
    stream_.retire_tasks();
    stream_.take_input();
    return true;
  }

  NextStep finish_dispatch(bool has_urgent_input) override {
    stream_.retire_tasks();
    if (has_urgent_input) { // It may hold a task that a finished task has submitted.
      return NextStep::wait;
    }
    const auto [has_replied, needs_dispatch] = stream_.serve_requests();
    if (has_replied) {
      dispatcher_.notify_waiters();
    }
    return needs_dispatch ? NextStep::dispatch : NextStep::wait;
  }

private:
  const Observers observers_;
  execution::Dispatcher dispatcher_;
  std::optional<execution::WorkerThreads> workers_;
  std::jthread timer_thread_;
};

} // namespace

std::unique_ptr<StreamBackend> make_real_stream_backend(TaskStream& stream, SubmissionQueue& queue,
                                                        SpinLock& queue_mutex, Hardware& hardware) {
  return std::make_unique<RealStreamBackend>(stream, queue, queue_mutex, hardware);
}

} // namespace schedlab::library
