#pragma once

#include "real/program/core_group.hpp"
#include "real/program/program.hpp"
#include "real/topology/gpu.hpp"
#include "sched/engine/engine_event.hpp"

namespace schedlab::execution {

// A task or a transfer with all its addresses, so that a worker never reads the graph, which may be growing.
struct Command {
  // All that a worker reads of a task without argument or operands. With a sequence number, it fills one cache line.
  struct Header {
    const KernelCode* code = nullptr; // Null for a task that does nothing.
    const detail::Buffer* buffers = nullptr;
    const std::type_info* argument_type = nullptr;
    Task task = no_task; // no_task for a transfer.
    Task id = no_task;   // The value of RunningTask::id().
    Graph::Indices indices{};
    std::uint32_t buffer_count = 0;
    std::uint8_t argument_size = 0;
    bool is_merge = false;
    bool has_identity_fills = false;
    bool has_group = false;
  };
  // A partial value that must be set to its reduction's identity before the task runs.
  struct IdentityFill {
    const Storage* storage;
    std::byte* address;
  };

  // Calls `call(RunningTask)` once, or for a merge once for each partial value.
  template <class Call>
  [[gnu::always_inline]] void for_each_call(Worker worker, detail::Locals& locals, Call call) const {
    const auto call_with_operands = [&](std::span<const detail::Buffer> operands) {
      call(RunningTask(header.id, header.indices, worker, operands,
                       {{argument.data(), header.argument_size}, header.argument_type}, locals));
    };
    const std::span operands(header.buffers, header.buffer_count);
    if (!header.is_merge) {
      call_with_operands(operands);
      return;
    }
    for (const detail::Buffer& partial : operands.subspan(1)) {
      call_with_operands(std::array{operands.front(), partial});
    }
  }
  std::span<const IdentityFill> get_identity_fills() const {
    return header.has_identity_fills ? identity_fills : std::span<const IdentityFill>();
  }

  Header header;
  std::array<std::byte, Argument::capacity> argument{};
  std::vector<detail::Buffer> buffers;
  std::vector<IdentityFill> identity_fills;
  detail::CoreGroup* group = nullptr; // These two are valid if Header::has_group is set.
  std::uint32_t core_index = 0;
  Worker stream = no_worker; // The worker of a task that is sent to a GPU's thread.

  std::uint32_t transfer_id = 0;
  Gpu::Queue transfer_queue{};
  Gpu::Transfer transfer{};
};

struct Completion {
  EngineEvent::Kind kind = EngineEvent::Kind::task_finished;
  std::uint32_t id = 0;
  Clock::time_point start{}; // Both times are unset if the task was not timed.
  Clock::time_point end{};
  Seconds submission = 0; // The time that the command occupied a GPU's driver thread.
};

} // namespace schedlab::execution
