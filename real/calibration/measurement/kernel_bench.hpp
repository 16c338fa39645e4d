#pragma once

#include "real/calibration/measurement/traffic.hpp"
#include "sched/cost/kernel_fit.hpp"
#include "sched/engine/record.hpp"

namespace schedlab::measure {

// One execution of a kernel on clones of its operands.
struct KernelCall {
  std::size_t kernel;           // An index into the bench's kernels.
  std::uint64_t reuse_mask = 0; // Bit i is set if read-only operand i reuses the clone of the worker's previous call.
};

// In a round, the workers initialise all their operands, pass a barrier, and then execute their calls.
struct BenchRound {
  std::vector<std::pair<Worker, std::vector<KernelCall>>> calls;
  Seconds hold_time = 0;         // GPUs are kept busy for this long, so that their calls are queued.
  std::array<bool, 3> traffic{}; // The background transfers of the first worker: from RAM, to RAM, from a peer.
  Seconds duration = 0;          // The duration of the background transfers.
};

// CPU workers cycle through their calls, and reset the operands that a call has updated after it. Each makes its first
// call, and then starts no other once `duration` has passed or `pass_count` is reached.
struct TimedRound {
  std::vector<std::pair<Worker, std::vector<KernelCall>>> calls{};
  Seconds duration = 0;
  std::size_t pass_count = 1;
};

struct Sample {
  std::size_t kernel;
  Worker worker;
  Observation observed;
  Seconds time_since_launch; // From the launch to the end.
  Seconds submission;
  Clock::time_point start;
};

struct RoundResult {
  std::vector<Sample> samples;
  std::vector<TransferSample> transfers;
};

// Each worker calls the bench's first kernel once on each clone of its operands in each pass. A pass begins by
// resetting the operands that the kernel updates, with copies within the GPU.
struct BenchLoop {
  std::vector<Worker> workers{};
  std::size_t clone_count = 1;
  std::size_t pass_count = 1;
  bool calls_kernel = true; // If false, the passes only reset the operands.
};

// Runs kernels on the real back end, each on clones of the initial operand values of one representative task.
class KernelBench {
public:
  KernelBench(const Graph& graph, const Program& program, std::span<const Task> representative_tasks,
              Hardware& hardware);

  Bytes get_footprint(std::size_t kernel) const { return kernels_[kernel].footprint; }
  RoundResult run_round(const Machine& machine, const BenchRound& round);
  std::vector<Sample> run_timed_round(const Machine& machine, const TimedRound& round);
  // Whether the result of a kernel depends on the previous value of an operand that it modifies.
  bool has_updated_operands() const;
  // Returns the loop's duration. `on_start` is called once the loop is prepared.
  Seconds run_loop(const Machine& machine, const BenchLoop& loop, const std::function<void()>& on_start);

private:
  struct KernelState {
    Task representative_task;
    std::vector<Access> operands;      // Access::datum is an index into source_data_.
    std::vector<Datum> source_indices; // The distinct indices in `operands`.
    Bytes footprint = 0;
  };
  struct RoundPlan;

  void add_kernels(RoundPlan& plan) const;
  void add_operand(KernelState& kernel_state, Datum datum, Mode mode, bool is_separate = false);
  std::vector<std::vector<Access>> add_operands(RoundPlan& plan, Worker worker,
                                                std::span<const KernelCall> calls) const;
  void add_call(RoundPlan& plan, Worker worker, std::size_t kernel, std::span<const Access> operands) const;
  void add_restore_task(RoundPlan& plan, Worker worker, Datum clone, Datum origin) const;
  Graph finish_plan(RoundPlan& plan);
  std::vector<Sample> collect_samples(const Graph& graph, const Machine& machine, const Record& record,
                                      Clock::time_point origin) const;
  void add_traffic(RoundPlan& plan, const Machine& machine, const BenchRound& round, Task after);

  const Graph& graph_;
  const Program& program_;
  Hardware& hardware_;
  std::vector<KernelState> kernels_;
  std::vector<Datum> source_data_;
  std::vector<bool> is_written_;
  std::vector<bool> is_updated_;
  Program initial_values_;
  std::shared_ptr<Slab> clone_slab_;
  std::optional<TrafficGenerator> traffic_;
};

} // namespace schedlab::measure
