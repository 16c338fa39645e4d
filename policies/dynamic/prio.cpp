#include <schedlab/policy.hpp>

namespace schedlab {
namespace {

class Prio final : public Policy {
public:
  static constexpr bool uses_estimates = false;
  static constexpr bool needs_whole_graph = false;
  static constexpr Features features = Features::all;
  using Policy::Policy;
  void ready(Task task, Worker /*released_by*/) override { queue_.push(task, context().priority(task)); }
  std::optional<Task> next(Worker worker) override { return queue_.pop_runnable_on(worker); }

private:
  TaskQueue queue_{context()};
};

SCHEDLAB_POLICY(Prio, "prio", "One shared priority queue");

} // namespace
} // namespace schedlab
