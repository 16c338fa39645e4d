#pragma once

#include "sched/engine/engine_state.hpp"

// Validates the answers of a policy. Each function throws a RunError that names the policy and its error.
namespace schedlab {

// The policy has selected for `worker` a task that is not ready, or that cannot run there.
[[noreturn]] void reject_selected_task(const EngineState& state, Task task, Worker worker);

// Returns the policy's answer to Policy::victim(), and records it.
std::optional<Datum> select_victim(EngineState& state, Memory memory, const Victims& victims);

// No task runs and no event is pending, although not all of the `task_count` tasks have finished.
[[noreturn]] void reject_stall(const EngineState& state, std::size_t task_count);

} // namespace schedlab
