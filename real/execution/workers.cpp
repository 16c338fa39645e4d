#include "real/execution/workers.hpp"

#include "real/program/kernel_scope.hpp"
#include "real/topology/cores.hpp"

#include <fmt/format.h>

namespace schedlab::execution {

namespace {

[[gnu::always_inline]] inline void fill_identities(const Command& command) {
  for (const auto [storage, address] : command.get_identity_fills()) {
    fill_identity(*storage, address);
  }
}

[[gnu::always_inline]] inline void call_kernel(const Command& command, Worker worker, detail::Locals& locals,
                                               detail::CoreGroup* group, std::uint32_t core_index) {
  if (const KernelCode* code = command.header.code) {
    command.for_each_call(worker, locals,
                          [&](const RunningTask& task) { code->cpu(CpuTask(task, group, core_index)); });
  }
}

// Returns the start of the task.
[[gnu::noinline]] Clock::time_point run_group_command(const Command& command, Worker worker, detail::Locals& locals) {
  if (command.core_index == 0) {
    fill_identities(command);
  }
  return command.group->run_on_core([&] { call_kernel(command, worker, locals, command.group, command.core_index); });
}

} // namespace

WorkerThreads::WorkerThreads(const Machine& machine, Hardware& hardware, Dispatcher& dispatcher, bool times_tasks)
    : machine_(machine), hardware_(hardware), dispatcher_(dispatcher), times_tasks_(times_tasks) {
  try {
    for (const Worker worker : machine.workers()) {
      if (hardware[worker].thread_owner == worker) {
        threads_.emplace_back([this, worker] { run_worker(worker); });
      }
    }
  } catch (const std::system_error& error) {
    dispatcher.fail_run(fmt::format("cannot start a worker's thread: {}", error.what()));
  }
  dispatcher.wait_for_workers();
}

void WorkerThreads::run_worker(Worker worker) {
  const KernelScope scope;
  try {
    Cores::get_instance().bind_current_thread(hardware_[worker].core);
    hardware_[worker].gpu ? run_gpu_worker(worker) : run_cpu_worker(worker);
  } catch (...) {
    dispatcher_.fail_run(fmt::format("{} failed: {}", machine_[worker].name, describe_current_exception()));
  }
}

void WorkerThreads::run_cpu_worker(Worker worker) {
  constexpr unsigned tasks_per_sample = 16;
  constexpr std::chrono::nanoseconds max_short_duration(1000);
  Dispatcher& dispatcher = dispatcher_;
  WorkerChannel& channel = dispatcher.register_worker(worker);
  detail::Locals& locals = hardware_[worker].locals;
  const bool times_tasks = times_tasks_;
  constexpr int max_long_sample_count = 3;
  int long_sample_count = max_long_sample_count;
  for (unsigned task_count = 0;; ++task_count) {
    if (!channel.commands.has_item()) {
      dispatcher.wait_for_command(worker);
    }
    if (dispatcher.is_stopped()) {
      return;
    }
    const Command& command = channel.commands.pop();
    const bool is_timed = times_tasks || long_sample_count > 0 || task_count % tasks_per_sample == 0;
    auto start = is_timed ? Clock::now() : Clock::time_point{};
    try {
      if (command.header.has_group) [[unlikely]] {
        start = run_group_command(command, worker, locals);
      } else {
        fill_identities(command);
        call_kernel(command, worker, locals, nullptr, 0);
      }
    } catch (...) {
      dispatcher.fail_task(command.header.task, worker, describe_current_exception());
      return;
    }
    const auto end = is_timed ? Clock::now() : start;
    // One long sample may be an interrupt, or a cache miss after a context switch.
    long_sample_count = end - start < max_short_duration ? 0 : std::min(long_sample_count + 1, max_long_sample_count);
    channel.classify_task(long_sample_count < max_long_sample_count);
    Completion& completion = channel.completions.reserve_item();
    completion.id = worker;
    completion.start = start;
    completion.end = end;
    channel.completions.publish_item();
    dispatcher.flush_completions(worker);
  }
}

std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "the kernel threw an exception that is not derived from std::exception";
  }
}

} // namespace schedlab::execution
