// Random programs with waits, acquisitions, unregistrations and nested submissions, against their sequential execution.
#include "sched/support/files.hpp"
#include "support/test.hpp"
#include "traces/check.hpp"

#include <schedlab/random.hpp>
#include <schedlab/runtime.hpp>

#ifdef SCHEDLAB_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

#include <thread>

using namespace schedlab;

namespace {

using Value = std::uint64_t;

// A task hashes its inputs into its outputs. It adds to those that commute or reduce, so their order is free.
struct Step {
  Value salt = 0;
  std::array<Mode, 3> modes{};
  std::uint8_t operand_count = 0;
  std::uint8_t depth = 0; // The tasks that it submits, one from another, on its first operand.
  Data<Value> first_operand{};
};

void execute_step(const Step& step, std::span<Value* const> operands) {
  Value hash = step.salt;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const bool is_input = step.modes[index] == Mode::read || step.modes[index] == Mode::read_write;
    hash = hash * 0x9E3779B97F4A7C15 + (is_input ? *operands[index] : 0);
  }
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (step.modes[index] == Mode::commute || step.modes[index] == Mode::reduce) {
      *operands[index] += hash;
    } else if (step.modes[index] != Mode::read) {
      *operands[index] = hash;
    }
  }
}

Step make_nested_step(const Step& parent) {
  return {parent.salt + 1, {Mode::read_write}, 1, static_cast<std::uint8_t>(parent.depth - 1), parent.first_operand};
}

using HostCode = std::function<void(const RunningTask&, std::span<Value* const>)>;

// Passes the first element of each operand to `code`. On a GPU, it transfers those to the host and back.
KernelCode make_kernel(const char* model, const HostCode& code, bool has_gpu_code) {
  KernelCode kernel{.name = model, .model = model, .size = 256};
  kernel.cpu = [code](const CpuTask& task) {
    std::array<Value*, 3> operands{};
    for (std::size_t index = 0; index < task.operand_count(); ++index) {
      operands[index] = reinterpret_cast<Value*>(task.untyped(index).data);
    }
    code(task, std::span(operands).first(task.operand_count()));
  };
  if (has_gpu_code) {
    kernel.cuda = [code]([[maybe_unused]] const CudaTask& task) {
#ifdef SCHEDLAB_HAS_CUDA
      std::array<Value, 3> values{};
      const std::array operands{values.data(), &values[1], &values[2]};
      const auto copy_value = [&](void* to, const void* from) {
        if (cudaMemcpyAsync(to, from, sizeof(Value), cudaMemcpyDefault, task.stream()) != cudaSuccess ||
            cudaStreamSynchronize(task.stream()) != cudaSuccess) {
          throw RunError("cannot transfer an operand");
        }
      };
      for (std::size_t index = 0; index < task.operand_count(); ++index) {
        copy_value(operands[index], task.untyped(index).data);
      }
      code(task, std::span(operands).first(task.operand_count()));
      for (std::size_t index = 0; index < task.operand_count(); ++index) {
        if (task.untyped(index).writable) {
          copy_value(task.untyped(index).data, operands[index]);
        }
      }
#endif
    };
  }
  return kernel;
}

struct Kernels {
  Kernels(Runtime& runtime, bool has_gpu_code) {
    const auto run_merge = [](const RunningTask&, std::span<Value* const> operands) { *operands[0] += *operands[1]; };
    const auto run_step = [this, &runtime](const RunningTask& task, std::span<Value* const> operands) {
      const auto argument = task.argument<Step>();
      if (argument.depth > 0) {
        runtime.submit(step, {read_write(argument.first_operand)}, {.argument = make_nested_step(argument)});
      }
      execute_step(argument, operands);
    };
    merge = runtime.kernel(make_kernel("dgemm_nt", run_merge, has_gpu_code));
    step = runtime.kernel(make_kernel("dgemm_nn", run_step, has_gpu_code));
  }

  KernelHandle step;
  KernelHandle merge;
};

// Performs each operation on the runtime and on a sequential model, and counts the values that differ.
class RandomProgram {
public:
  RandomProgram(Runtime& runtime, const Kernels& kernels, std::uint64_t seed)
      : runtime_(runtime), kernels_(kernels), random_(seed), variables_(3 + random_.below(6)) {}

  int count_mismatches(int operation_count) {
    std::ranges::for_each(variables_, [&](Variable& variable) { register_variable(variable); });
    const auto scratch_datum = runtime_.temporary<Value>("scratch", {element_count});
    for (int operation = 0; operation < operation_count; ++operation) {
      Variable& variable = variables_[random_.below(variables_.size())];
      switch (random_.below(40)) {
      case 0:
        runtime_.wait();
        break;
      case 1:
        runtime_.wait(std::exchange(group_, runtime_.group()));
        break;
      case 2:
        runtime_.barrier();
        break;
      case 3:
      case 4:
        check_by_reading(variable);
        break;
      case 5:
      case 6:
        check_by_writing(variable);
        break;
      case 7:
        unregister_variable(variable);
        register_variable(variable);
        break;
      default:
        submit_steps(scratch_datum);
      }
    }
    std::ranges::for_each(variables_, [&](Variable& variable) { check_by_reading(variable); });
    std::ranges::for_each(variables_, [&](Variable& variable) { unregister_variable(variable); });
    runtime_.unregister(scratch_datum);
    return mismatch_count_;
  }

private:
  static constexpr std::size_t element_count = 128;

  struct Variable {
    Data<Value> data;
    std::vector<Value> user_memory; // Empty if the runtime owns the memory.
    std::optional<Value> expected;
  };

  void register_variable(Variable& variable) {
    const Value value = random_.below(1000);
    variable = {.expected = value};
    if (const auto kind = random_.below(3); kind == 0) {
      variable.user_memory.assign(element_count, value);
      variable.data = runtime_.vector("user", variable.user_memory.data(), element_count);
    } else if (kind == 1) {
      variable.data =
          runtime_.allocate<Value>("owned", {element_count}, [=](HostView<Value> view) { view[0] = value; });
    } else {
      variable = {.data = runtime_.temporary<Value>("temporary", {element_count})};
    }
    runtime_.reduction(variable.data, kernels_.merge);
  }

  void unregister_variable(const Variable& variable) {
    runtime_.unregister(variable.data);
    mismatch_count_ += !variable.user_memory.empty() && variable.user_memory[0] != variable.expected ? 1 : 0;
  }

  void check_by_reading(const Variable& variable) {
    mismatch_count_ += variable.expected && runtime_.acquire_read(variable.data)[0] != variable.expected ? 1 : 0;
  }

  void check_by_writing(Variable& variable) {
    const auto view = runtime_.acquire(variable.data);
    mismatch_count_ += variable.expected && view[0] != variable.expected ? 1 : 0;
    variable.expected = view[0] = random_.below(1000);
  }

  void submit_steps(Data<Value> scratch_datum) {
    constexpr std::array modes{Mode::read, Mode::read, Mode::write, Mode::read_write, Mode::commute, Mode::reduce};
    Step step{.salt = random_.below(1000), .operand_count = static_cast<std::uint8_t>(random_.below(4))};
    const std::size_t first_index = random_.below(variables_.size());
    std::vector<Access> accesses;
    std::vector<Value*> operands;
    Value scratch_value = 0;
    for (std::size_t index = 0; index < step.operand_count; ++index) {
      Variable& variable = variables_[(first_index + index) % variables_.size()];
      if (index == 2 && random_.below(4) == 0) {
        accesses.push_back(scratch(scratch_datum));
        operands.push_back(&scratch_value);
      } else {
        accesses.push_back({variable.data.id, variable.expected ? modes[random_.below(modes.size())] : Mode::write});
        operands.push_back(&variable.expected.emplace(variable.expected.value_or(0)));
      }
      step.modes[index] = accesses.back().mode;
    }
    if (step.operand_count > 0 && step.modes[0] == Mode::read_write && random_.below(4) == 0) {
      step.depth = static_cast<std::uint8_t>(1 + random_.below(3));
      step.first_operand = variables_[first_index].data;
    }
    // Repetitions form groups that are large enough for a barrier and for pruning.
    for (auto count = step.depth == 0 && random_.below(12) == 0 ? 1 + random_.below(80) : 1; count > 0; --count) {
      runtime_.submit(kernels_.step, accesses,
                      {.argument = step,
                       .priority = static_cast<double>(random_.below(3)),
                       .group = random_.below(2) == 0 ? group_ : Group::none});
      execute_step(step, operands);
    }
    if (step.depth > 0) { // The host must wait, or its next tasks would race with the nested ones.
      while (step.depth > 0) {
        step = make_nested_step(step);
        execute_step(step, std::span(operands).first(1));
      }
      check_by_reading(variables_[first_index]);
    }
  }

  Runtime& runtime_;
  const Kernels& kernels_;
  Random random_;
  std::vector<Variable> variables_;
  Group group_ = runtime_.group();
  int mismatch_count_ = 0;
};

// Returns the text of the trace, which it checks, or nothing for a seed that runs without one.
std::string check_random_programs(RuntimeOptions options, std::uint64_t seed, std::size_t thread_count) {
  constexpr std::array policies{"eager", "lws", "dmda", "heft", "prio", "dmdas", "darts", "scout"};
  const test::TemporaryDirectory directory;
  options.policy = policies[seed % policies.size()];
  options.trace = seed % 3 == 0 ? "" : directory / "trace.json";
  options.window = std::array<std::size_t, 4>{0, 0, 3, 40}[seed % 4];
  INFO(options.machine << ", " << options.policy << ", seed " << seed);
  std::atomic<int> mismatch_count = 0;
  {
    Runtime runtime(options);
    const Kernels kernels(runtime, !runtime.workers(WorkerKind::cuda).empty());
    {
      std::vector<std::jthread> threads(thread_count - 1);
      for (std::size_t index = 0; index < threads.size(); ++index) {
        threads[index] = std::jthread([&, index] {
          mismatch_count += RandomProgram(runtime, kernels, seed << 8U | index).count_mismatches(200);
        });
      }
      mismatch_count += RandomProgram(runtime, kernels, seed).count_mismatches(200);
    }
    runtime.wait();
  }
  CHECK(mismatch_count == 0);
  if (options.trace.empty()) {
    return {};
  }
  const std::string violations = check_trace(read_trace(options.trace)).format_text();
  INFO(violations);
  CHECK(violations.empty());
  return read_text(options.trace);
}

std::uint64_t get_seed_count() {
  const char* text = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  return text == nullptr ? 28 : std::stoull(text);
}

} // namespace

TEST_CASE("random programs equal their sequential execution on real workers") {
  for (std::uint64_t seed = 1; seed <= get_seed_count(); ++seed) {
    check_random_programs({.backend = "real", .machine = "local:gpus=0"}, seed, seed % 5 == 0 ? 4 : 1);
  }
}

TEST_CASE("gpu: random programs equal their sequential execution on CPUs and two logical GPUs with little memory") {
  if (!test::has_gpu()) {
    return;
  }
  for (std::uint64_t seed = 1; seed <= get_seed_count() / 2; ++seed) {
    check_random_programs(
        {.machine = seed % 2 == 0 ? "local:cpus=1,split=2,gpu_memory=8KiB" : "local:cpus=1,streams=4,gpu_memory=8KiB"},
        seed, seed % 5 == 0 ? 4 : 1);
  }
}

TEST_CASE("random programs equal their sequential execution in simulation, which is deterministic") {
  if (!test::has_simulator()) {
    return;
  }
  for (std::uint64_t seed = 1; seed <= get_seed_count(); ++seed) {
    const RuntimeOptions options{.backend = "sim", .machine = "h100x4:cpus=1,gpu_memory=8KiB"};
    const bool is_repeatable = check_random_programs(options, seed, 1) == check_random_programs(options, seed, 1);
    CHECK(is_repeatable);
    if (seed % 5 == 0) {
      check_random_programs(options, seed, 3);
    }
  }
}
