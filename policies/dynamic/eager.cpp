#include <schedlab/policy.hpp>

namespace schedlab {
namespace {

class Eager final : public Policy {
public:
  static constexpr bool uses_estimates = false;
  static constexpr bool needs_whole_graph = false;
  static constexpr Features features = Features::all;
  using Policy::Policy;
  void ready(Task task, Worker /*released_by*/) override { queue_.push(task); }
  std::optional<Task> next(Worker worker) override { return queue_.pop_runnable_on(worker); }

private:
  TaskQueue queue_{context()};
};

SCHEDLAB_POLICY(Eager, "eager", "One shared FIFO queue");

} // namespace
} // namespace schedlab
