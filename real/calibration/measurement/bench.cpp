#include "real/calibration/measurement/bench.hpp"

#include "real/program/synthetic_kernels.hpp"
#include "sched/cost/gpu_streams.hpp"

#include <algorithm>
#include <numeric>

namespace schedlab::measure {
namespace {

class InOrderPolicy final : public Policy {
public:
  explicit InOrderPolicy(Context& context) : Policy(context), remaining_(machine().workers().size()) {
    for (std::size_t index = graph().tasks().size(); index-- > 0;) {
      remaining_[context.candidates(Task(index)).front()].push_back(Task(index));
    }
  }
  void ready(Task /*task*/, Worker /*released_by*/) override {}
  std::optional<Task> next(Worker worker) override {
    std::vector<Task>& tasks = remaining_[worker];
    if (tasks.empty() || context().state(tasks.back()) != TaskState::ready) {
      return std::nullopt;
    }
    const Task task = tasks.back();
    tasks.pop_back();
    return task;
  }

private:
  std::vector<std::vector<Task>> remaining_; // By Worker, in reverse order.
};

} // namespace

Record run_in_order(const Graph& graph, const Program& program, const Machine& machine, Hardware& hardware,
                    Clock::time_point* origin) {
  const Costs costs(graph, machine);
  Record record = execute({graph, machine, costs, {"measurement", &make_policy<InOrderPolicy>}}, program, hardware,
                          {.measures_engine_time = true, .origin = origin});
  if (!record.failure.empty()) {
    throw RunError(record.failure);
  }
  return record;
}

Machine set_lookahead(Machine machine, unsigned lookahead) {
  for (WorkerClassInfo& workers : machine.class_list) {
    workers.lookahead = lookahead;
  }
  return machine;
}

std::size_t sample_kernel(std::span<const std::size_t> task_counts, Random& random) {
  std::size_t task = random.below(std::reduce(task_counts.begin(), task_counts.end()));
  std::size_t kernel = 0;
  for (; task >= task_counts[kernel]; ++kernel) {
    task -= task_counts[kernel];
  }
  return kernel;
}

std::vector<Worker> list_class_workers(const Machine& machine, WorkerClass worker_class) {
  const std::vector<Worker> first_streams = find_first_streams(machine);
  std::vector<Worker> workers;
  std::ranges::copy_if(machine.workers(), std::back_inserter(workers), [&](Worker worker) {
    return machine.class_of(worker) == worker_class && first_streams[worker] == worker;
  });
  return workers;
}

void occupy_gpu(const CudaTask& task, Seconds duration) { launch_synthetic_kernel(task, {}, duration, nullptr); }

} // namespace schedlab::measure
