#include "real/runtime/stream_backend.hpp"
#include "sim/simulator.hpp"

#include <mutex>

namespace schedlab::library {

namespace {

class SimulatedStreamBackend final : public StreamBackend {
public:
  SimulatedStreamBackend(TaskStream& stream, SubmissionQueue& queue, SpinLock& queue_mutex)
      : StreamBackend(stream, queue, queue_mutex), simulator_(stream.get_problem(), durations_) {
    stream.attach_engine(simulator_.get_engine(), *this);
  }

  void post_input(bool /*is_urgent*/) override {}

  bool wait_for_reply(const Reply& reply) override {
    const std::lock_guard lock(simulation_mutex_);
    return run_guarded([&] {
      {
        const std::lock_guard queue_lock(queue_mutex_);
        queue_.take_released_segment(stream_.get_input());
      }
      stream_.take_input();
      simulate_until([&] { return reply.is_done.load(); });
    });
  }

  void fail_run(std::exception_ptr error) override {
    const std::lock_guard lock(error_mutex_);
    error_ = error_ ? error_ : std::move(error);
    is_stopped_ = true;
  }

  // The kernels of the engine's tasks have been executed, so their simulation is completed.
  std::exception_ptr finish_run() override {
    const std::lock_guard lock(simulation_mutex_);
    run_guarded([&] {
      simulate_until([&] { return simulator_.get_engine().is_done(); });
      simulator_.get_engine().finish_policy();
    });
    is_stopped_ = true;
    simulator_.discard_commands();
    const std::lock_guard error_lock(error_mutex_);
    return error_;
  }

  NextStep finish_dispatch(bool /*has_urgent_input*/) override {
    stream_.retire_tasks();
    return stream_.serve_requests().needs_dispatch ? NextStep::dispatch : NextStep::wait;
  }

private:
  // Returns whether the run goes on.
  template <class Step> bool run_guarded(Step step) {
    try {
      if (!is_stopped_) {
        step();
      }
    } catch (...) {
      fail_run(std::current_exception());
    }
    return !is_stopped_;
  }

  template <class Predicate> void simulate_until(Predicate is_reached) {
    for (;; simulator_.advance_to_events()) {
      do {
        simulator_.get_engine().dispatch();
      } while (finish_dispatch(false) == NextStep::dispatch);
      if (is_reached()) {
        return;
      }
    }
  }

  const DurationModel durations_;
  std::mutex simulation_mutex_; // Guards the simulator and the stream.
  sim::Simulator simulator_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::atomic<bool> is_stopped_ = false;
};

} // namespace

std::unique_ptr<StreamBackend> make_simulated_stream_backend(TaskStream& stream, SubmissionQueue& queue,
                                                             SpinLock& queue_mutex) {
  return std::make_unique<SimulatedStreamBackend>(stream, queue, queue_mutex);
}

} // namespace schedlab::library
