#include "sim/link_resources.hpp"
#include "sim/shared_resources.hpp"
#include "sim/simgrid/availability.hpp"
#include "sim/simgrid/guard.hpp"
#include "sim/simgrid/platform.hpp"

#include <deque>

namespace schedlab::sim {
namespace {

// Simulates a platform file in SimGrid, without actors: a transfer is a communication, and a task under a speed profile
// is an execution.
class SimGridResources final : public SharedResources {
public:
  SimGridResources(const Problem& problem, Completions& completions)
      : completions_(completions), platform_(Platform::get_instance(problem.machine)) {
    [[maybe_unused]] static const bool is_connected = (on_completion<s4u::Comm>(&handle_completion), true);
    if (platform_.has_profiles()) {
      availability_.emplace(problem, platform_, [this](Worker worker) { completions_.workers.push_back(worker); });
    }
  }

  SimGridResources(const SimGridResources&) = delete;
  SimGridResources& operator=(const SimGridResources&) = delete;
  // SimGrid prints a backtrace when a communication is freed in progress, so a failed run leaks those.
  ~SimGridResources() override {
    busy_owner = busy_owner == this ? nullptr : busy_owner;
    for (const Communication& communication : communications_) {
      if (communication.comm && communication.comm->get_state() == s4u::Activity::State::STARTED) {
        communication.comm->set_data(nullptr);
        communication.comm->add_ref();
      }
    }
  }

  bool has_profiles() const override { return availability_.has_value(); }

  void start_task(Task task, Worker worker, Seconds duration) override {
    if (availability_) {
      availability_->start_task(task, worker, duration);
    }
  }

  void abort_task(Worker worker) override {
    if (availability_) {
      availability_->abort_task(worker);
    }
  }

  void start_transfer(std::uint32_t channel, Datum datum, Memory from, Memory to, Bytes bytes) override {
    claim_clock();
    busy_owner = this;
    ++transfer_count_;
    while (communications_.size() <= channel) {
      communications_.push_back({&completions_, static_cast<std::uint32_t>(communications_.size())});
    }
    const auto start_communication = [&, &communication = communications_[channel]] {
      communication.comm = s4u::Comm::sendto_init(platform_.get_host(from), platform_.get_host(to));
      communication.comm->set_data(&communication);
      communication.comm->set_payload_size(bytes);
      start(*communication.comm);
    };
    if (!availability_ || availability_->begin_transfer(datum, from, to)) {
      if (const auto error = capture_simgrid_error(start_communication)) {
        throw RunError("SimGrid cannot start a transfer on this platform: " + *error);
      }
    }
  }

  void finish_transfer(std::uint32_t channel, Memory from, Memory to) override {
    s4u::Comm& comm = *communications_[channel].comm;
    comm.set_data(nullptr);
    busy_owner = --transfer_count_ == 0 ? nullptr : busy_owner;
    if (availability_) {
      availability_->end_transfer(from, to, comm.get_state() != s4u::Activity::State::FAILED);
    }
  }

  Step advance(Seconds due_time, Seconds deadline) override {
    check_availability();
    claim_clock();
    const Seconds previous_clock = clock_;
    platform_.step_until(std::max(origin_ + std::min(due_time, deadline), clock_));
    clock_ = s4u::Engine::get_clock();
    return {clock_ - origin_, origin_ + due_time <= clock_, clock_ != previous_clock};
  }

  bool has_completion_until(Seconds time) const override { return platform_.has_event_until(origin_ + time); }

  void check_availability() const override {
    if (availability_ && !availability_->get_failure().empty()) {
      throw RunError(availability_->get_failure());
    }
  }

private:
  struct Communication {
    Completions* completions;
    std::uint32_t channel;
    s4u::CommPtr comm{};
  };

  // Simulations may alternate on SimGrid's one clock, but not while one of them has a transfer in flight.
  void claim_clock() {
    if (busy_owner != nullptr && busy_owner != this) {
      throw RunError("SimGrid has one clock in a process, and another simulation on this platform has a transfer in "
                     "flight; let it wait for all its tasks first");
    }
    const Seconds clock = s4u::Engine::get_clock();
    origin_ += clock - std::exchange(clock_, clock);
  }

  // SimGrid calls this in the middle of a step, so the completion is only queued.
  static void handle_completion(const s4u::Comm& comm) {
    if (const auto* communication = comm.get_data<Communication>()) {
      communication->completions->channels.push_back(communication->channel);
    }
  }

  static inline const SimGridResources* busy_owner = nullptr;

  std::size_t transfer_count_ = 0; // In flight.
  Completions& completions_;
  Platform& platform_;
  Seconds origin_ = s4u::Engine::get_clock(); // SimGrid's clock at this run's time 0.
  Seconds clock_ = origin_;                   // SimGrid's clock after the last step.
  std::deque<Communication> communications_;  // By channel.
  std::optional<Availability> availability_;
};

} // namespace
} // namespace schedlab::sim

extern "C" void schedlab_make_shared_resources(const schedlab::Problem& problem,
                                               schedlab::sim::Completions& completions,
                                               std::unique_ptr<schedlab::sim::SharedResources>& result) {
  using namespace schedlab::sim;
  if (problem.machine.network == schedlab::Network::platform) {
    result = std::make_unique<SimGridResources>(problem, completions);
  } else {
    RateSolver& solver = Platform::get_instance(problem.machine).get_rate_solver();
    static const auto rates =
        std::make_shared<RateCache>(problem.machine, std::bind_front(&RateSolver::compute_rates, &solver));
    result = std::make_unique<LinkResources>(rates, completions);
  }
}

extern "C" void schedlab_get_rate_solver(const schedlab::Machine& machine, schedlab::sim::RateCache::Solve& result) {
  using namespace schedlab::sim;
  result = std::bind_front(&RateSolver::compute_rates, &Platform::get_instance(machine).get_rate_solver());
}
