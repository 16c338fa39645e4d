#pragma once

#include <schedlab/error.hpp>
#include <schedlab/graph.hpp>

#include <optional>
#include <span>

namespace schedlab {

// The location of one replica.
struct BufferLocation {
  Datum datum;
  Worker owner = no_worker; // Set for a worker's private instance of a reduced or scratch datum.
  Memory memory{0};
  Bytes offset = 0; // The offset in a device's arena.
};

struct Operand {
  BufferLocation location;
  Mode mode;
  bool needs_identity_fill = false; // A partial value that must be set to the reduction's identity first.
};

// A worker runs its commands in order, one at a time.
struct RunCommand {
  Task task;
  Worker worker;
  // The task's accesses in order, then, for a merge, the partial values. Valid until the task is reported finished.
  std::span<const Operand> operands;
};

// One active and one queued transfer keep a link busy while the engine handles the completion of the first.
inline constexpr std::uint32_t max_transfers_per_channel = 2;

// A channel runs its commands in order, one at a time, except on an ideal network.
struct TransferCommand {
  std::uint32_t id;      // Dense, and reused once the transfer is reported finished.
  std::uint32_t channel; // Dense; one for each ordered pair of memories.
  BufferLocation from;
  BufferLocation to;
  Bytes bytes;
};

// The part of a back end that executes the engine's commands. Its methods must not call the engine.
class Executor {
public:
  virtual void issue_task(const RunCommand& command) = 0;
  virtual void issue_transfer(const TransferCommand& command) = 0;
  virtual void set_timer(Seconds time) = 0;

  // Runs a task on command.worker and on `helpers`, all of which are idle. One event reports its end, for
  // command.worker. `helpers` is valid until then.
  virtual void issue_multicore_task(const RunCommand& /*command*/, std::span<const Worker> /*helpers*/) {
    throw InputError("this back end cannot run multi-core tasks");
  }
  // Drops the launched tasks of `worker`, which then have no effect on data and are not reported. Returns the start of
  // the first, or `never` if it has not started. Returns nothing, and changes nothing, if it is too late for that; a
  // dispatch must then follow, in which the engine tries again.
  virtual std::optional<Seconds> try_abort_tasks(Worker /*worker*/) {
    throw InputError("this back end cannot inject failures");
  }
  // The transfer must still be reported finished, but must not write its destination.
  virtual void cancel_transfer(std::uint32_t /*id*/) {}
  // Writes the initial value of a datum to `location`, which is in a RAM.
  virtual void reload_datum(const BufferLocation& /*location*/) {}
  // Whether Record::energy comes from the machine's power model.
  virtual bool models_energy() const { return true; }
  virtual bool can_set_pstate() const { return false; }
  // Makes `factor` divide the durations on the CPU workers of `memory`, also the rest of their running tasks. Requires
  // can_set_pstate().
  virtual void set_speed_factor(Memory /*memory*/, double /*factor*/) {}

protected:
  ~Executor() = default;
};

} // namespace schedlab
