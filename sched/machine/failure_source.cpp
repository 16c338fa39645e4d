#include "sched/machine/failure_source.hpp"

#include <algorithm>
#include <utility>

namespace schedlab {
namespace {

constexpr std::uint64_t failure_stream = 0xfa11;

// Calls `visit` with the memory of `worker`, and with the RAM of its node if that is another.
void for_each_enclosing_memory(const Machine& machine, Worker worker, const auto& visit) {
  const Memory memory = machine.memory(worker);
  visit(memory);
  if (machine[memory].is_device()) {
    visit(machine[memory].host);
  }
}

} // namespace

FailureSource::FailureSource(const Machine& machine, std::uint64_t seed)
    : machine_(machine), outage_counts_(machine.workers().size()), up_counts_(machine.memories().size()),
      is_down_forever_(machine.workers().size()) {
  std::vector<std::vector<Worker>> workers_by_host(machine.memories().size());
  for (const Worker worker : machine.workers()) {
    workers_by_host[machine.ram(machine.memory(worker))].push_back(worker);
    for_each_enclosing_memory(machine, worker, [&](Memory memory) { ++up_counts_[memory]; });
  }
  const Random random = Random(seed).stream(failure_stream);
  const auto add_process = [&](std::vector<Worker> workers, std::uint32_t stream, const StateProfile* profile) {
    if (!workers.empty()) {
      processes_.push_back({std::move(workers), random.stream(stream), profile});
      schedule_change(static_cast<std::uint32_t>(processes_.size() - 1), 0);
    }
  };
  for (const StateProfile& profile : machine.state_profiles) {
    add_process(workers_by_host[profile.host], 0, &profile);
  }
  if (machine.failures.mtbf != never && machine.failures.unit == FailureUnit::host) {
    for (const Memory host : machine.memories()) {
      add_process(workers_by_host[host], host, nullptr);
    }
  } else if (machine.failures.mtbf != never) {
    for (const Worker worker : machine.workers()) {
      add_process({worker}, worker, nullptr);
    }
  }
  find_next_event();
}

FailureEvent FailureSource::pop_event() {
  FailureEvent event = std::move(next_event_);
  find_next_event();
  return event;
}

bool FailureSource::schedule_change(std::uint32_t index, Seconds now) {
  Process& process = processes_[index];
  Seconds time = never;
  if (process.profile == nullptr) {
    const RandomFailures& failures = machine_.failures;
    time = now + (process.is_up ? -failures.mtbf * std::log1p(-process.random.uniform()) : failures.repair_time);
  } else {
    // If no entry of a whole period reverses the state, it is constant from here on.
    const auto& changes = process.profile->changes;
    for (std::size_t step = 0; step < changes.size(); ++step) {
      const std::uint64_t cycle = process.change_count / changes.size();
      const StateProfile::Change& change = changes[process.change_count % changes.size()];
      ++process.change_count;
      if (change.is_up != process.is_up) {
        time = std::max(now, change.time + (cycle == 0 ? 0 : static_cast<double>(cycle) * process.profile->period));
        break;
      }
    }
  }
  if (time != never) {
    queue_.emplace(time, index);
  }
  return time != never;
}

FailureEvent FailureSource::apply_change(Process& process, Seconds time) {
  process.is_up = !process.is_up;
  FailureEvent event{time, process.is_up};
  for (const Worker worker : process.workers) {
    const bool was_up = outage_counts_[worker] == 0;
    process.is_up ? --outage_counts_[worker] : ++outage_counts_[worker];
    if (was_up == (outage_counts_[worker] == 0)) {
      continue;
    }
    event.workers.push_back(worker);
    for_each_enclosing_memory(machine_, worker, [&](Memory memory) {
      process.is_up ? ++up_counts_[memory] : --up_counts_[memory];
      if (up_counts_[memory] == 0) {
        event.memories.push_back(memory);
      }
    });
  }
  return event;
}

// A change has no effect while another process has the same workers down, which a profile may do forever.
void FailureSource::find_next_event() {
  next_event_ = {.time = never};
  while (!queue_.empty() && next_event_.workers.empty()) {
    const auto [time, index] = queue_.top();
    queue_.pop();
    Process& process = processes_[index];
    if (std::ranges::all_of(process.workers, [&](Worker worker) { return is_down_forever_[worker]; })) {
      continue;
    }
    if (FailureEvent event = apply_change(process, time); !event.workers.empty()) {
      next_event_ = std::move(event);
    }
    if (!schedule_change(index, time) && !process.is_up) {
      for (const Worker worker : process.workers) {
        is_down_forever_[worker] = true;
      }
    }
  }
}

} // namespace schedlab
