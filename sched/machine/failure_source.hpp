#pragma once

#include <schedlab/machine.hpp>
#include <schedlab/random.hpp>

#include <queue>

namespace schedlab {

// Workers that go down or up together.
struct FailureEvent {
  Seconds time = 0;
  bool is_up = false;
  std::vector<Worker> workers{}; // In ascending order; never empty.
  // The memories that lose their contents under FailureModel::lose_data: each device whose last worker goes down, and
  // the RAM of each node whose last worker does.
  std::vector<Memory> memories{};
};

// Generates the failures and repairs of Machine::failures and Machine::state_profiles, in order of time. The sequence
// depends only on the machine and the seed, and may be endless. All workers are up before the first event.
class FailureSource {
public:
  // `machine` must outlive this object.
  FailureSource(const Machine& machine, std::uint64_t seed);

  // Returns `never` if there is no further event.
  Seconds get_next_time() const { return next_event_.time; }
  FailureEvent pop_event();

private:
  // A cause of outages of a set of workers: a state profile, or else the random failures of one unit.
  struct Process {
    std::vector<Worker> workers;
    Random random;
    const StateProfile* profile = nullptr;
    std::uint64_t change_count = 0; // The number of the profile's changes that have been applied.
    bool is_up = true;
  };
  using Entry = std::pair<Seconds, std::uint32_t>; // The time of a process's next change, and its index.

  // Returns whether the process has another change.
  bool schedule_change(std::uint32_t index, Seconds now);
  FailureEvent apply_change(Process& process, Seconds time);
  void find_next_event();

  const Machine& machine_;
  std::vector<Process> processes_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  std::vector<std::uint8_t> outage_counts_; // By worker: the processes that currently have it down.
  std::vector<std::uint32_t> up_counts_;    // By memory: its workers that are up, including those of its devices.
  std::vector<bool> is_down_forever_;       // By worker.
  FailureEvent next_event_;
};

} // namespace schedlab
